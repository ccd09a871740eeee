"""The user's own tables about items: names and embeddings."""

import numpy as np
import pandas as pd

from lird_tf.config import Config
from lird_tf.data.table import Table, read_table
from lird_tf.errors import InputError, listing


def read_names(config: Config, item_ids: list[str]) -> list[str]:
    """Returns a name for each row. An item without one goes by its id."""
    if not config.items:
        return item_ids
    table = read_table(config.items)
    ids, names = _ids(table, config), table.find("name")
    if names is None:
        raise table.missing("name", "rename the column of names")
    known = {item: name for item, name in zip(ids, names, strict=True) if item and name}
    if known.keys().isdisjoint(item_ids):
        raise InputError(f"{config.items} names no item of the log, whose ids look like {listing(item_ids[1:4])}")
    return [known.get(item, item) for item in item_ids]


def read_embeddings(config: Config, item_ids: list[str]) -> np.ndarray:
    """Returns the vectors by row, [I, D]. One common factor gives them a mean length of 1, as the networks expect."""
    table = read_table(config.embeddings)
    ids = _ids(table, config)
    cells = table.cells.drop(columns=ids.name)
    if cells.shape[1] != config.item_dim:
        raise InputError(f"{table.source} has {cells.shape[1]} numbers an item; set --item_dim={cells.shape[1]}")
    vectors = cells.apply(pd.to_numeric, errors="coerce").to_numpy(np.float32)
    for bad, why in (
        (~np.isfinite(vectors).all(1), "a cell is not a number"),
        (ids.duplicated(), "the item comes twice"),
    ):
        if bad.any():
            raise InputError(f"{table.source}, row {cells.index[bad.argmax()]}: {why}")
    rows = pd.Index(ids).get_indexer(item_ids[1:])
    if (rows < 0).any():
        raise InputError(f"{table.source} has no vector for {listing(np.array(item_ids[1:])[rows < 0], 3)}; add them")
    length = np.linalg.norm(vectors[rows], axis=1).mean()
    return np.pad(vectors[rows] / (length or 1), ((1, 0), (0, 0)))


def _ids(table: Table, config: Config) -> pd.Series:
    ids = table.find("item", config.item_col if config.item_col in table.cells.columns else "")
    if ids is None:
        raise table.missing("item", "rename the column of item ids")
    return ids

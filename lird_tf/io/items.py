"""What the user tells about items: names, embeddings and lists of ids."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from lird_tf.config import Config
from lird_tf.errors import InputError, listing
from lird_tf.io.roles import Roles
from lird_tf.io.table import Table, distinct, mask, numbers, read_table


def logged_names(table: Table, roles: Roles, config: Config) -> dict[str, str]:
    """Each item's commonest name in the log. Of equally common names, the first wins."""
    if "name" not in roles.columns:
        return {}
    (item, ids), (name, names) = (distinct(table.columns[roles.columns[role]]) for role in ("item", "name"))
    named = mask(pc.not_equal(names, ""))[name]
    pairs, counts = np.unique(item[named].astype(np.int64) << 32 | name[named], return_counts=True)
    order = np.lexsort((-counts, pairs >> 32))
    best = order[np.diff(pairs[order] >> 32, prepend=-1) > 0]
    if not config.name_col and counts[best].sum() < counts.sum() / 2:  # These name customers or reviews, not items.
        return {}
    return dict(zip(ids.take(pairs[best] >> 32).to_pylist(), names.take(pairs[best] % 2**32).to_pylist(), strict=True))


def read_names(config: Config, item_ids: list[str], logged: dict[str, str]) -> list[str]:
    """Returns a name for each row: from --items, or else from the log, or else the id."""
    known = {}
    if config.items:
        table, column, ids = _read(config.items, config)
        names = table.named(config.name_col)
        if names is None and config.name_col and not logged:
            raise table.missing(config.name_col, "correct --name_col")
        if names is None and (names := table.usual("name", (column,))) is None:
            raise table.missing("name", "name it with --name_col")
        known = {item: name for item, name in zip(ids, table.columns[names].to_pylist(), strict=True) if item and name}
        if known.keys().isdisjoint(item_ids):
            raise InputError(f"{config.items} names no item of the log, whose ids look like {listing(item_ids[1:4])}")
    return ["", *(known.get(item) or logged.get(item, item) for item in item_ids[1:])]


def read_embeddings(config: Config, item_ids: list[str]) -> np.ndarray:
    """Returns the vectors by row, [I, D]. One common factor gives them a mean length of 1, as the networks expect."""
    table, column, ids = _read(config.embeddings, config)
    others = [at for at, name in enumerate(table.names) if at != column and (name or not table.equals(at, "").all())]
    if len(others) != config.item_dim:
        raise InputError(f"{table.source} has {len(others)} numbers an item; set --item_dim={len(others)}")
    vectors = np.empty((len(ids), len(others)), np.float32)
    for place, at in enumerate(others):
        values = numbers(table.columns[at])
        if (wrong := ~(np.abs(values) < 1e18)).any():
            raise table.mistake(wrong, at, "the cell {} is not a number of a usable size; correct it")
        vectors[:, place] = values
    if (wrong := pd.Index(ids).duplicated()).any():
        raise table.mistake(wrong, column, "the item {} comes twice; keep one row")
    rows = pd.Index(ids).get_indexer(item_ids[1:])
    if (rows < 0).any():
        raise InputError(f"{table.source} has no vector for {listing(np.array(item_ids[1:])[rows < 0], 3)}; add them")
    length = np.linalg.norm(vectors[rows], axis=1).mean()
    return np.pad(vectors[rows] / (length or 1), ((1, 0), (0, 0)))


def read_ids(path: str, config: Config) -> list[str]:
    """The distinct ids of a file that has one id a line, or of a table with an item column."""
    return [item for item in dict.fromkeys(_read(str(path), config, bare_ids=True)[2]) if item]


def _read(source: str, config: Config, bare_ids: bool = False) -> tuple[Table, int, list[str]]:
    """The table, its item column and the ids in it. --columns is about the log alone."""
    table = read_table(source, replace(config, columns=""), bare_ids)
    column = table.named(config.item_col)
    if column is None and (column := table.usual("item")) is None:
        raise table.missing("item", "give the column of item ids that name")
    table.check_ids(column, *distinct(table.columns[column]))
    return table, column, table.columns[column].to_pylist()

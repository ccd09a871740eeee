"""What the user tells about items: names, embeddings and lists of ids."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from lird_tf.config import Config
from lird_tf.errors import InputError, listing
from lird_tf.io.roles import Roles
from lird_tf.io.table import Table, distinct, mask, matches, numbers, read_table

_BETWEEN = r"[|,;\s]+"
_VECTOR = rf"^\[?\s*-?\d[\d.eE+-]*(({_BETWEEN}-?\d[\d.eE+-]*){{2,}}|[|\s][\d.eE+-]+|, [\d.eE+-]+)\s*\]?$"


def logged_names(table: Table, roles: Roles) -> dict[str, str]:
    """Each item's commonest name in the log. Of equally common names, the first wins."""
    if "name" not in roles.columns:
        return {}
    (item, ids), (name, names) = (distinct(table.columns[roles.columns[role]]) for role in ("item", "name"))
    named = mask(pc.not_equal(names, ""))[name]
    pairs, counts = np.unique(item[named].astype(np.int64) << 32 | name[named], return_counts=True)
    order = np.lexsort((-counts, pairs >> 32))
    best = order[np.diff(pairs[order] >> 32, prepend=-1) > 0]
    return dict(zip(ids.take(pairs[best] >> 32).to_pylist(), names.take(pairs[best] % 2**32).to_pylist(), strict=True))


def read_names(config: Config, item_ids: list[str], logged: dict[str, str]) -> list[str]:
    """Returns a name for each row: from --items, or else from the log, or else the id."""
    known = {}
    if config.items:
        table, column, ids = _read(config.items, config, config.item_columns)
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
    listed = [at for at in others if matches(table.columns[at][:1], _VECTOR).any()]
    vectors = _unpacked(table, listed[0]) if len(listed) == 1 else _side_by_side(table, others)
    if vectors.shape[1] != config.item_dim:
        raise InputError(f"{table.source} has {vectors.shape[1]} numbers an item; set --item_dim={vectors.shape[1]}")
    if (wrong := pd.Index(ids).duplicated()).any():
        raise table.mistake(wrong, column, "the item {} comes twice; keep one row")
    rows = pd.Index(ids).get_indexer(item_ids[1:])
    if (rows < 0).any():
        raise InputError(f"{table.source} has no vector for {listing(np.array(item_ids[1:])[rows < 0], 3)}; add them")
    length = np.linalg.norm(vectors[rows], axis=1).mean()
    return np.pad(vectors[rows] / (length or 1), ((1, 0), (0, 0)))


def _side_by_side(table: Table, columns: list[int]) -> np.ndarray:
    vectors = np.empty((len(table), len(columns)), np.float32)
    for place, at in enumerate(columns):
        vectors[:, place] = _usable(table, at, numbers(table.columns[at]))
    return vectors


def _unpacked(table: Table, column: int) -> np.ndarray:
    """Each cell is a whole vector."""
    cells = pc.split_pattern_regex(pc.utf8_trim(table.columns[column], "[] "), _BETWEEN)
    lengths = pc.list_value_length(cells).to_numpy()
    if (wrong := lengths != lengths[0]).any():
        raise table.mistake(wrong, column, f"the vector {{}} needs {lengths[0]} numbers, as the first has")
    return _usable(table, column, numbers(pc.list_flatten(cells)).reshape(len(table), -1)).astype(np.float32)


def _usable(table: Table, column: int, values: np.ndarray) -> np.ndarray:
    if (wrong := ~(np.abs(values) < 1e18).reshape(len(table), -1).all(1)).any():
        raise table.mistake(wrong, column, "the cell {} is not a number of a usable size; correct it")
    return values


def read_ids(path: str, config: Config) -> list[str]:
    """The distinct ids of a file that has one id a line, or of a table with an item column."""
    return [item for item in dict.fromkeys(_read(str(path), config, bare_ids=True)[2]) if item]


def _read(source: str, config: Config, columns: str = "", bare_ids: bool = False) -> tuple[Table, int, list[str]]:
    """The table, its item column and the ids in it. --columns is about the log alone."""
    try:
        table = read_table(source, replace(config, columns=columns), bare_ids)
    except InputError as error:
        raise InputError(str(error).replace("--columns", "--item_columns")) from None
    column = table.named(config.item_col)
    if column is None and (column := table.usual("item")) is None:
        cure = " or, if the file has no header, name all columns, as in --item_columns=item,name,genres"
        raise table.missing("item", "give the column of item ids that name" + cure * (source == config.items))
    table.check_ids(column, *distinct(table.columns[column]))
    return table, column, table.columns[column].to_pylist()

"""The feedback and the quantity of a row become its level."""

import numpy as np

from lird_tf.config import Config
from lird_tf.errors import listing
from lird_tf.io.names import plain
from lird_tf.io.table import Table, distinct, matches, numbers
from lird_tf.rewards import RATINGS, USUAL, Rewards, with_usual_words


def read_levels(table: Table, column: int | None, config: Config) -> tuple[np.ndarray, str]:
    """Returns each row's level, and the text of `--rewards` that gives it."""
    if column is None:
        text = config.rewards or USUAL
        return np.full(len(table), Rewards.parse(text).live_level("click"), np.int8), text
    codes, values = distinct(table.columns[column])
    labels, amounts, name = values.to_pylist(), numbers(values), table.names[column]
    rated = amounts[~np.isnan(amounts)]
    is_rating = plain(name) in ("rating", "ratings", "stars") and len(rated) and 0.5 <= rated.min() <= rated.max() <= 5
    text = config.rewards or (RATINGS if is_rating else with_usual_words(labels))
    rewards = Rewards.parse(text)
    levels = [rewards.level(label if np.isnan(code) else code) for label, code in zip(labels, amounts, strict=True)]
    if None in levels:
        raise table.mistake(
            codes == levels.index(None),
            column,
            f"--rewards gives no reward to {{}}. The column {name!r} holds {listing(sorted(labels))}; give each one, "
            "as in --rewards=view:1,buy:5 or, for ratings, 4+:1,5+:5; or leave rows out by --where; "
            "or, if this is not feedback, set --feedback_col=none",
        )
    return np.array(levels, np.int8)[codes], text


def read_quantities(table: Table, column: int) -> np.ndarray:
    """Returns the sign of each row's quantity. A blank counts as 1."""
    codes, values = distinct(table.columns[column])
    grouped = r"[\d,.'\p{Z}]*"  # Only the sign counts, so it does not matter what 1,200 means.
    amounts = np.where(matches(values, rf"(?i)^(|na|nan|n/a|null|none|[1-9]{grouped})$"), 1, numbers(values))
    amounts[matches(values, rf"^([-−]\d{grouped}|\d{grouped}-|\(\d{grouped}\))$")] = -1
    if (wrong := np.isnan(amounts)).any():
        raise table.mistake(
            wrong[codes], column, "the quantity {} is no number; correct it, or set --quantity_col=none"
        )
    return np.sign(amounts).astype(np.int8)[codes]

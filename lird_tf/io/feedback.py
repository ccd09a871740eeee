"""The feedback and the quantity of a row become its level."""

import re
from typing import NamedTuple

import numpy as np

from lird_tf.config import Config
from lird_tf.errors import listing
from lird_tf.io.names import RATING_NAMES, plain
from lird_tf.io.table import Table, distinct, matches, numbers
from lird_tf.rewards import RATINGS, USUAL, Rewards, with_usual_words

YES, NO = r"(?i)^(1|1\.0|true|t|yes|y)$", r"(?i)^(0|0\.0|false|f|no|n)$"
FEWEST_GRADES = 4  # Fewer numbers are codes, as for a skip, a click and an order.


class Feedback(NamedTuple):
    level: np.ndarray
    rewards: str  # The text of --rewards that gives these levels.
    rated: bool = False  # Whether the values are grades on a scale.
    says_shown: bool = False  # Whether a skip's label tells only that the item was shown.


def read_levels(table: Table, column: int | None, config: Config) -> Feedback:
    if column is None:
        text = config.rewards or USUAL
        return Feedback(np.full(len(table), Rewards.parse(text).live_level("click"), np.int8), text)
    codes, values = distinct(table.columns[column])
    labels, amounts, name = values.to_pylist(), numbers(values), table.names[column]
    grades, named_rating = amounts[~np.isnan(amounts)], plain(name) in RATING_NAMES
    text = config.rewards or with_usual_words(labels)
    if not config.rewards and named_rating and len(grades) and 0.5 <= grades.min() <= grades.max() <= 5:
        text = RATINGS
    if not config.rewards and "click" in plain(name) and matches(values, f"{YES}|{NO}").all():
        answers = sorted(zip(matches(values, YES).tolist(), labels, strict=True))
        text = ",".join(f"{label}:{yes:d}" for yes, label in answers) if answers[-1][0] else "0:0,1:1"
    rewards = Rewards.parse(text)
    found = [rewards.level(label if np.isnan(code) else code) for label, code in zip(labels, amounts, strict=True)]
    if None in found:
        raise table.mistake(
            codes == found.index(None),
            column,
            f"--rewards gives no reward to {{}}. The column {name!r} holds {listing(sorted(labels))}; give each one, "
            "as in --rewards=view:1,buy:5 or, for ratings, 4+:1,5+:5; or leave rows out by --where; "
            "or, if this is not feedback, set --feedback_col=none",
        )
    levels = np.array(found, np.int8)
    if not levels.any():
        text = f"--rewards={text} makes {{}} a skip, like all of the column {name!r}"
        cure = "give other --rewards, or set --feedback_col=none to take every row for a click"
        raise table.mistake(codes >= 0, column, f"{text}; {cure}")
    is_graded = np.isfinite(amounts)[codes].mean() > 0.5
    rated = is_graded and (named_rating or _is_scale(grades, levels[~np.isnan(amounts)]))
    skips = " ".join(label for label, level in zip(labels, levels, strict=True) if not level)
    return Feedback(levels[codes], text, bool(rated), bool(re.search("(?i)impr|show|view|display|expos|serve", skips)))


def _is_scale(grades: np.ndarray, levels: np.ndarray) -> bool:
    """Rewards rise with a scale. Codes may do so too, but then 0 alone is a skip."""
    rising = (np.diff(levels[np.argsort(grades)]) >= 0).all()
    return bool(len(set(grades)) >= FEWEST_GRADES and rising and set(grades[levels == 0]) != {0})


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

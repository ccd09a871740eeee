"""A log is of positives, of ratings or of impressions. Most of its users' rows decide, or else `--log_kind`."""

from enum import StrEnum

import numpy as np

from lird_tf.errors import InputError
from lird_tf.io.rows import Rows


class Kind(StrEnum):
    POSITIVES = "positives"  # What users took. Simulators get sampled skips.
    RATINGS = "ratings"  # What users took, and liked or not. A low rating is a skip.
    IMPRESSIONS = "impressions"  # What users were shown, and took or not.


FEWEST_SKIPS = {Kind.RATINGS: 0.05, Kind.IMPRESSIONS: 0.1}  # Of the average user's rows.


def decide(rows: Rows, rated: bool, flag: str) -> Kind:
    """Each user counts once, so no bot decides."""
    skip = rows.level == 0
    if not skip.any() and flag in FEWEST_SKIPS:
        raise InputError(f"--log_kind={flag} needs rows with the reward 0; correct --rewards, or drop --log_kind")
    if skip.all():
        raise InputError("the log has only skips: no row has both an item and a reward above 0; check --item_col")
    if flag != "auto":
        return Kind(flag)
    kind = Kind.RATINGS if rated else Kind.IMPRESSIONS
    has_skips = skip.any() and np.mean(np.bincount(rows.user, skip) / np.bincount(rows.user)) >= FEWEST_SKIPS[kind]
    return kind if has_skips else Kind.POSITIVES

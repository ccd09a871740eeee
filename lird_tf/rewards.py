"""What `--rewards` means: feedback values become levels, and each level has a reward."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from lird_tf.errors import InputError

MOST_LEVELS = 10
USUAL = "skip:0,click:1,order:5"
RATINGS = "4+:1,5+:5"
_WORDS = {
    0: "skip skipped impression shown ignore ignored noclick",
    1: "click clicked clickout clickoutitem selectitem view viewed views pv pageview viewitem productview detail",
    2: "cart carts addtocart addedtocart addcart fav favorite favourite like liked wishlist addtowishlist",
    5: "order ordered orders purchase purchased buy bought transaction",
}
USUAL_REWARDS = {word: reward for reward, words in _WORDS.items() for word in words.split()}


@dataclass(frozen=True)
class Rewards:
    """Level 0 is a skip. The positive rewards, in rising order, are levels 1 and up."""

    labels: dict[str | float, float]
    thresholds: dict[float, float]
    values: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> "Rewards":
        """Reads `label:reward` pairs. The label `4+` stands for the ratings from 4 to the next threshold."""
        labels: dict[str | float, float] = {}
        thresholds: dict[float, float] = {}
        for pair in (text or USUAL).split(","):
            label, _, amount = (part.strip() for part in pair.rpartition(":"))
            reward, key, threshold = _key(amount), _key(label), _key(label.removesuffix("+"))
            if not label or isinstance(reward, str) or reward < 0:
                raise InputError(f"--rewards: {pair!r} is not label:reward with a reward of 0 or more, as in click:1")
            if label.endswith("+") and isinstance(threshold, float):
                kept = thresholds.setdefault(threshold, reward)
            else:
                kept = labels.setdefault(key, reward)
            if kept != reward:
                raise InputError(f"--rewards gives {label!r} two different rewards")
        values = tuple(sorted({0.0, *labels.values(), *thresholds.values()}))
        if not 2 <= len(values) <= MOST_LEVELS:
            raise InputError(f"--rewards needs between 1 and {MOST_LEVELS - 1} different rewards above 0")
        return cls(labels, thresholds, values)

    def level(self, feedback: object) -> int | None:
        """The level of a label, code or rating, or None if it has none."""
        key = _key(str(feedback))
        if key in self.labels:
            return self.values.index(self.labels[key])
        if self.thresholds and isinstance(key, float):
            reached = [threshold for threshold in self.thresholds if key >= threshold]
            return self.values.index(self.thresholds[max(reached)]) if reached else 0
        return 0 if key == "skip" else None

    def live_level(self, feedback: object) -> int | None:
        """In a live session, click and order also stand for the lowest and the highest positive level."""
        level = self.level(feedback)
        return {"click": 1, "order": len(self.values) - 1}.get(str(feedback)) if level is None else level


def usual_reward(label: str) -> int | None:
    return USUAL_REWARDS.get(re.sub(r"[ _-]", "", label).casefold())


def with_usual_words(labels: Iterable[str]) -> str:
    """The default text of `--rewards` for a log with these labels."""
    found = {label.casefold(): reward for label in labels if (reward := usual_reward(label)) is not None}
    more = sorted(found.keys() - Rewards.parse(USUAL).labels.keys(), key=lambda label: (found[label], label))
    return ",".join([USUAL, *(f"{label}:{found[label]}" for label in more)])


def _key(text: str) -> str | float:
    """Makes `4` equal to `4.0`, and `Click ` to `click`."""
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    return text.strip().casefold()

"""From live feedback to levels, by one rule in Python and in an export."""

import re
from bisect import bisect_right

import numpy as np

from lird_tf.errors import InputError
from lird_tf.nets.graph import Tensor, tf
from lird_tf.rewards import USUAL_REWARDS, Rewards
from lird_tf.serving.ids import hash_table

UNKNOWN = -2
_SEPARATORS = "[ _-]"
_NUMBER = r"[+-]?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,2})?"


class FeedbackLevels:
    """A run takes the labels, codes and ratings of its `--rewards`, and also the words that need no such flag.

    Of those, a click is the lowest positive level and an order the highest. A cart is the highest that earns no more.
    """

    def __init__(self, rewards: str) -> None:
        self._rewards = parsed = Rewards.parse(rewards)
        self.expected = f"skip, click, order, another usual word, or in {rewards}"
        values, labels = parsed.values, parsed.labels
        self._labels = {label: values.index(labels[label]) for label in labels if isinstance(label, str)}
        by_reward = {0: 0, 1: 1, max(USUAL_REWARDS.values()): len(values) - 1}
        self._words = {
            word: by_reward.get(reward, max(bisect_right(values, reward) - 1, 1))
            for word, reward in USUAL_REWARDS.items()
        } | {re.sub(_SEPARATORS, "", label): level for label, level in self._labels.items()}

    def __call__(self, feedback: object) -> int:
        text = (feedback.decode(errors="replace") if isinstance(feedback, bytes) else str(feedback)).strip().casefold()
        if re.fullmatch(_NUMBER, text):
            level = self._rewards.level(text)
        else:
            level = self._labels.get(text, self._words.get(re.sub(_SEPARATORS, "", text)))
        if level is None:
            raise InputError(f"the feedback {feedback!r:.80} is not {self.expected}")
        return level

    def in_graph(self, text: Tensor) -> Tensor:
        """The text is stripped. UNKNOWN where `__call__` would refuse it."""
        text, rewards = self._casefolded(text), self._rewards
        is_number = tf.strings.regex_full_match(text, _NUMBER)
        number = tf.strings.to_number(tf.where_v2(is_number, text, "0"), tf.float64)
        by_number = tf.fill(tf.shape(text), 0 if rewards.thresholds else UNKNOWN)
        for threshold, reward in sorted(rewards.thresholds.items()):
            by_number = tf.where_v2(number >= np.float64(threshold), rewards.values.index(reward), by_number)
        for code, reward in rewards.labels.items():
            if isinstance(code, float):
                by_number = tf.where_v2(tf.equal(number, np.float64(code)), rewards.values.index(reward), by_number)
        levels = _lookup(self._words, tf.strings.regex_replace(text, _SEPARATORS, ""))
        if self._labels:
            exact = _lookup(self._labels, text)
            levels = tf.where_v2(exact > UNKNOWN, exact, levels)
        return tf.where_v2(is_number, by_number, levels)

    def _casefolded(self, text: Tensor) -> Tensor:
        """TensorFlow can only lower a text, which leaves letters such as ß. Only those of the labels matter."""
        text, known = tf.strings.lower(text, "utf-8"), " ".join(self._labels)
        for letter in map(chr, range(0x10000)):
            if letter == letter.lower() != letter.casefold() and letter.casefold() in known:
                text = tf.strings.regex_replace(text, letter, letter.casefold())
        return text


def _lookup(levels: dict[str, int], text: Tensor) -> Tensor:
    return hash_table([key.encode() for key in levels], list(levels.values()), UNKNOWN).lookup(text)

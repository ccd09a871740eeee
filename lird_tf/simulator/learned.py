"""The learned simulator: an ensemble of response models that answers by its mean and pays by its minimum."""

import numpy as np

from lird_tf import records
from lird_tf.data.dataset import NEWEST_LISTS, Dataset
from lird_tf.data.state import EXAMPLE_STATE, UNSEEN, State
from lird_tf.nets.graph import Frozen, Function, Tensor, ints, new_session, tf
from lird_tf.randomness import Rng, draw
from lird_tf.records import Arrays
from lird_tf.simulator import response
from lird_tf.simulator.response import Belief
from lird_tf.simulator.simulator import Response, list_reward


class LearnedModel:
    """A simulated user has the taste that the members infer from that user's whole log.

    The policy does not know this taste and cannot change it much, so it has to find it, as it must with real users.
    """

    def __init__(self, members: list[Arrays], data: Dataset) -> None:
        config, events = data.config, data.shown.events
        self._timeline, self._config = data.shown, config
        # Under a split by time, a training episode must not know the user's held-out sessions.
        self._user_and_part = events.user * 3 + data.part[events.session]
        self._sess = new_session()
        self._frozen = [Frozen(self._sess, "member", member) for member in members]
        self.load(members)

        def terms(state: State, items: Tensor) -> list[response.Terms]:
            now = response.moment(state, items)
            return [response.terms(frozen.params, now) for frozen in self._frozen]

        def ask(beliefs: list[Belief], state: State, items: Tensor) -> Tensor:
            return tf.stack([response.chances(*pair) for pair in zip(beliefs, terms(state, items), strict=True)])

        def tell(beliefs: list[Belief], state: State, items: Tensor, levels: Tensor) -> list[Belief]:
            return [response.update(*pair, levels) for pair in zip(beliefs, terms(state, items), strict=True)]

        examples = (self._priors(0), EXAMPLE_STATE, ints(config.list_len))
        self._ask = Function(self._sess, "ask", ask, *examples)
        self._tell = Function(self._sess, "tell", tell, *examples, ints(config.list_len))
        self._sess.graph.finalize()

    def load(self, members: list[Arrays]) -> None:
        self._members = members
        self._last: tuple[bytes, list[Belief]] = (b"", [])
        for frozen, member in zip(self._frozen, members, strict=True):
            frozen.load(member)

    def _priors(self, count: int) -> list[Belief]:
        return [response.prior(member, count) for member in self._members]

    def _read(self, first: np.ndarray, end: np.ndarray, wanted: np.ndarray) -> tuple[list[Belief], np.ndarray]:
        """Follows users through their logged lists. Returns the last beliefs, and predictions for the wanted lists."""
        beliefs = self._priors(len(first))
        predicted = np.zeros((len(beliefs), len(wanted), self._config.list_len), np.float32)
        for step in range((end - first).max()):
            live = np.flatnonzero(first + step < end)
            numbers = first[live] + step
            lists = records.take(self._timeline.lists, numbers)
            state = self._timeline.states(lists.start, width=response.PAST)
            inputs = ([records.take(belief, live) for belief in beliefs], state, lists.items)
            if (asked := np.isin(numbers, wanted)).any():
                predicted[:, np.searchsorted(wanted, numbers[asked])] = 1 - self._ask(*inputs)[..., 0][:, asked]
            for belief, new in zip(beliefs, self._tell(*inputs, lists.levels), strict=True):
                belief.mean[live], belief.covariance[live] = new
        return beliefs, predicted

    def predict(self, lists: np.ndarray) -> np.ndarray:
        return self.predict_by_member(lists).mean(0)

    def predict_by_member(self, lists: np.ndarray) -> np.ndarray:
        """The lists rise. Each is predicted from up to 2 × NEWEST_LISTS lists of its user before it."""
        user_first, _ = self._timeline.spans(self._timeline.events.user, lists)
        stretch = (lists - user_first) // NEWEST_LISTS
        last = np.diff(user_first + stretch, append=-1) != 0
        first = (user_first + np.maximum(stretch - 1, 0) * NEWEST_LISTS)[last]
        return self._read(first, lists[last] + 1, lists)[1]

    def begin(self, starts: np.ndarray) -> list[Belief]:
        """Only a whole batch is remembered. Rounding follows the batch, and a resumed run must round alike."""
        if self._last[0] != starts.tobytes():
            first, _ = self._timeline.spans(self._timeline.events.user, starts)
            _, end = self._timeline.spans(self._user_and_part, starts)
            self._last = starts.tobytes(), self._read(np.maximum(first, end - NEWEST_LISTS), end, starts[:0])[0]
        return self._last[1]

    def respond(self, hidden: list[Belief], state: State, items: np.ndarray, rng: Rng) -> tuple[Response, list[Belief]]:
        """The reward is the least that any member expects, which has less noise than the drawn feedback."""
        chances = self._ask(hidden, state, items)  # [members, B, K, L]
        levels = np.where(items > 0, draw(chances.mean(0), rng), UNSEEN)
        reward = list_reward(chances @ np.array(self._config.reward_values), self._config.sigma).min(0)
        return Response(levels, reward), self._tell(hidden, state, items, levels)

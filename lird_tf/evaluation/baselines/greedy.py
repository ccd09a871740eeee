"""Greedy on a learned model of the user: the K items that it expects most from, one by one."""

from lird_tf.data.state import EXAMPLE_STATE, State
from lird_tf.features import session
from lird_tf.nets.graph import Frozen, Function, Tensor, ints, new_session, tf
from lird_tf.nets.rows import allowed_items, lookup
from lird_tf.nets.selection import best_columns, select
from lird_tf.simulator.filtering import Memory

CANDIDATES = 256


class Greedy:
    """A Policy that follows a session with the session features of LIRD's."""

    def __init__(self, parameters: session.Parameters, item_rows: int, list_len: int) -> None:
        sess, self._item_rows, self._list_len = new_session(), item_rows, list_len
        self._session = features = session.SessionFeatures(Frozen(sess, "session", parameters).params)
        self.begin = Function(sess, "begin", features.begin, EXAMPLE_STATE)
        self.observe = Function(
            sess, "observe", features.observe, features.example_memory, EXAMPLE_STATE, ints(0), ints(0)
        )
        self.act = Function(sess, "act", self._act, EXAMPLE_STATE, features.example_memory)

    def _act(self, state: State, memory: Memory) -> Tensor:
        scores = self._session.retrieval_score(memory, tf.range(self._item_rows)[None])
        rows = best_columns(scores, allowed_items(state.barred, self._item_rows), min(CANDIDATES, self._item_rows))
        worth = self._session.signals(memory, state, rows)["worth"][:, :, 0]
        return lookup(rows, select([worth] * self._list_len, rows > 0))

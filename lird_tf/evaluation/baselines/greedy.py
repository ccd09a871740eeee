"""Greedy on a learned model of the user: the K items that it expects most from, one by one."""

from lird_tf.data.state import EXAMPLE_STATE, State
from lird_tf.features import guide
from lird_tf.nets.graph import Frozen, Function, Tensor, ints, new_session, tf
from lird_tf.nets.rows import allowed_items, lookup
from lird_tf.nets.selection import REMOVED, select

CANDIDATES = 256


class Greedy:
    """A Policy that follows a session with the session features of LIRD's."""

    def __init__(self, parameters: guide.Parameters, item_rows: int, list_len: int) -> None:
        sess, memory = new_session(), guide.EXAMPLE_MEMORY
        self._item_rows, self._list_len = item_rows, list_len
        self._session = guide.SessionFeatures(Frozen(sess, "session", parameters).params)
        self.begin = Function(sess, "begin", self._session.begin, EXAMPLE_STATE)
        self.observe = Function(sess, "observe", self._session.observe, memory, EXAMPLE_STATE, ints(0), ints(0))
        self.act = Function(sess, "act", self._act, EXAMPLE_STATE, memory)

    def _act(self, state: State, memory: guide.Memory) -> Tensor:
        scores = self._session.retrieval_score(memory, state, tf.range(self._item_rows)[None])
        scores = tf.where_v2(allowed_items(state.barred, self._item_rows), scores, REMOVED)
        best, rows = tf.nn.top_k(scores, min(CANDIDATES, self._item_rows))
        rows = tf.pad(rows * tf.cast(best > REMOVED, tf.int32), [[0, 0], [1, 0]])
        signals, _ = self._session.read(memory, state, rows)
        return lookup(rows, select([signals["worth"][:, :, 0]] * self._list_len, rows > 0))

"""Graph builders that read a session's feedback through one response model, the guide.

The guide follows the session from its start and knows only what a live recommender would know.
"""

from lird_tf.data.state import LONG_AGO, RECENT, UNSEEN, State
from lird_tf.nets.graph import Params, Tensor, present, tf
from lird_tf.simulator import response
from lird_tf.simulator.response import Belief

SIGNALS = 7
WORTH = 2  # The place of the expected reward among them.
COMPANY = 5
CONTEXT = LONG_AGO + 12


def first_belief(params: Params, state: State) -> Belief:
    """The prior, after the newest positives of the history."""
    count, recent = tf.shape(state.history)[0], tf.ensure_shape(state.history[:, :RECENT], [None, RECENT])
    prior = Belief(
        tf.tile(params["prior_mean"][None], [count, 1]), tf.tile(params["prior_covariance"][None], [count, 1, 1])
    )
    given = response.Terms(tf.gather(params["taste"], recent), tf.gather(params["bias"], recent), present(recent), None)
    return response.update(prior, given, tf.where_v2(recent > 0, 1, UNSEEN))


def next_belief(params: Params, belief: Belief, state: State, items: Tensor, levels: Tensor) -> Belief:
    """An item that the log never had teaches nothing."""
    given = response.terms(params, response.moment(state, items))
    return response.update(belief, given, tf.where_v2(items > 0, levels, UNSEEN))


def promise(params: Params, belief: Belief, state: State, pool: Tensor) -> Tensor:
    """A cheap measure, from 0 to 1, of how the appeal of items [B or 1, P] compares with the best. Shape [B, P]."""
    taste = belief.mean + response.craving(params, state.history[:, :RECENT])
    appeal = tf.matmul(taste[:, None], tf.gather(params["taste"], pool), transpose_b=True)[:, 0]
    liked = tf.sigmoid((appeal + tf.gather(params["bias"], pool)) / 4)
    return liked / (tf.reduce_max(liked, 1, keepdims=True) + 1e-9)


def read(params: Params, belief: Belief, state: State, candidates: Tensor, worths: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the candidates' signals [B, C, SIGNALS], and the session's context [B, CONTEXT].

    The signals: the chance that the item is liked; the load of newest positives like it; its expected reward;
    what showing it would teach; and the chance times three measures of how much more of the same it would be.
    """
    now = response.moment(state, candidates)
    taste, offset = response.appeal(params, now)
    variance = response.spread(belief, taste)
    liked = response.liking(belief, taste, offset, variance) * present(candidates)
    worth = liked * tf.reduce_sum(response.grades(params, now) * worths, 2)
    lesson = 4 * liked * (1 - liked) * (1 - response.softening(variance))

    kinds, recent_kinds = tf.gather(params["kind"], candidates), tf.gather(params["kind"], now.recent)
    # By the end of the next list, the recent positives will be older and some newer ones will stand before them.
    fresh = response.freshness(params, now.recent, tf.minimum(now.ages + 1, LONG_AGO))
    newest = fresh * tf.sigmoid(5.5 - tf.range(RECENT, dtype=tf.float32))
    weights = tf.stack([newest, fresh], 2) / 3
    near, load = tf.unstack(response.likeness(kinds, recent_kinds) @ weights, axis=2)
    signals = tf.stack([liked, near, worth, lesson, liked * near, liked * load, liked * near * near], 2)

    mass = tf.reduce_sum(liked, 1) + 1e-3
    best = tf.nn.top_k(liked, min(16, liked.shape[1])).values
    summary = [
        response.engagement(params, now.recent, now.ages),
        tf.log(tf.linalg.trace(belief.covariance) / tf.linalg.trace(params["prior_covariance"]) + 1e-3) / 2,
        tf.log1p(mass) / 3,
        tf.norm(tf.reduce_sum(liked[:, :, None] * kinds, 1), axis=1) / mass,
        best[:, 0],
        tf.reduce_mean(best, 1),
        tf.reduce_sum(fresh, 1) / 6,
        tf.reduce_sum(liked * load, 1) / mass,
        tf.reduce_max(load, 1),
        tf.reduce_max(near, 1),
        tf.reduce_max(liked * tf.exp(-3 * near), 1),
    ]
    return signals, tf.concat([tf.stack(summary, 1), tf.one_hot(now.ages[:, 0], LONG_AGO + 1)], 1)


def company(liked: Tensor, near: Tensor, crowd: Tensor) -> list[Tensor]:
    """What an item's place in the list adds to its vector: COMPANY tensors, each shaped like `crowd`.

    `crowd` is the number of positives expected from the items like it that stand before it in the list.
    """
    rivalry, total = liked * crowd, near + crowd / 3
    return [
        rivalry / 2,
        rivalry * crowd / 6,
        rivalry * near,
        liked * tf.tanh(2 * crowd),
        liked * tf.sigmoid(8 * (total - 1)),
    ]

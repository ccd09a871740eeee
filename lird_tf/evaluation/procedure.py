"""The method's test procedure: learning goes on within a session, and the trained state comes back before the next."""

from collections.abc import Iterable

from lird_tf import records
from lird_tf.agent.trainer import Episode, Trainer
from lird_tf.evaluation.arena import Arena
from lird_tf.nets.graph import Session, tf
from lird_tf.simulator.play import Played


def play_learning(sess: Session, trainer: Trainer, arena: Arena, sessions: Iterable[int]) -> Played:
    """The trained state is the networks, their targets, the optimisers' slots, replay and the count of updates."""
    variables = sess.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)
    trained = {one.initializer.inputs[1]: value for one, value in zip(variables, sess.run(variables), strict=True)}
    updates, played = trainer.updates, []
    for session in sessions:
        with trainer.replay.borrowed(arena.lists):
            played.append(arena.play_some(Episode(trainer), slice(session, session + 1)))
        sess.run([one.initializer for one in variables], trained)
        trainer.updates = updates
    return records.join(played)

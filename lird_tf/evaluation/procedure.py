"""The method's test procedure: learning goes on within a session, and the trained state comes back before the next."""

from collections.abc import Iterable

from lird_tf import records
from lird_tf.agent.trainer import Trainer
from lird_tf.evaluation.evaluator import Evaluator
from lird_tf.nets.graph import Session, tf
from lird_tf.simulator.rollout import Trajectory


def rollout_learning(sess: Session, trainer: Trainer, evaluator: Evaluator, numbers: Iterable[int]) -> Trajectory:
    """The trained state is the networks, their targets, the optimisers' slots, replay and the count of updates."""
    variables = sess.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)
    trained = {one.initializer.inputs[1]: value for one, value in zip(variables, sess.run(variables), strict=True)}
    updates, trajectories = trainer.updates, []
    for number in numbers:
        session = evaluator.sessions(slice(number, number + 1))
        with trainer.replay.borrowed(evaluator.lists):
            trainer.run(session, trainer.greedy)
        trajectories.append(session.trajectory)
        sess.run([one.initializer for one in variables], trained)
        trainer.updates = updates
    return records.join(trajectories)

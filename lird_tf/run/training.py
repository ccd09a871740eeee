"""A whole run: the stages, DDPG, the choice of what ships, and the report."""

from typing import Any

import numpy as np

from lird_tf.agent.ddpg import Agent
from lird_tf.agent.policy import Policy
from lird_tf.agent.warm_start import fit_tables
from lird_tf.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from lird_tf.evaluation import fidelity, held_out, shipping
from lird_tf.evaluation.rollout import Arena
from lird_tf.nets.graph import Session, new_session, tf
from lird_tf.randomness import generator, subset
from lird_tf.run import report
from lird_tf.run.checkpoints import BEST, LAST, WARM_START, Checkpoints
from lird_tf.run.folder import RunFolder
from lird_tf.run.loop import Trainer
from lird_tf.run.stages import Fitted, fit_stages
from lird_tf.simulator.simulator import Simulator

CHECKS = 5  # How often in a run the policy is saved and, where there is a judge, judged.


def run(data: Dataset, folder: RunFolder) -> None:
    config = data.config
    print(f"Repeats: {config.repeats}. DDPG: {config.episodes:,} sessions of {config.episode_len} lists.", flush=True)
    fitted = fit_stages(data, folder)
    with new_session() as sess:
        policy = Policy(sess, fitted.policy, config)
        agent = Agent(sess, policy, config)
        rule = shipping.Rule(sess, policy, fitted.models, data) if config.warm_start else None
        checkpoints = Checkpoints(sess, folder)
        sess.run(tf.global_variables_initializer())
        sess.graph.finalize()

        metrics: dict[str, Any] = {"shipped": "ddpg", "checkpoint": LAST}
        if rule:
            checkpoints.save(WARM_START)
            before = rule.measure()
        metrics["updates"] = _ddpg(sess, agent, fitted, data, folder, checkpoints)
        if rule:
            checkpoints.restore(BEST)
            verdict = shipping.decide(before, rule.measure(), data.log.has_skips)
            name = WARM_START if verdict.objections else BEST
            metrics |= {"shipped": name, "checkpoint": name, "rule": verdict}
            checkpoints.restore(name)
        print("Measuring on held-out data.", flush=True)
        metrics["fidelity"] = fidelity.measure(fitted.models, data)
        metrics["held_out"] = held_out.compare(policy, data)
        examples = report.examples(policy, data)

    refitted = {"tables": fit_tables(data, TRAIN, VALIDATION, TEST)} if config.warm_start else {}
    folder.write_parts("policy.npz", fitted.policy | refitted)
    folder.write_json("items.json", {"ids": data.log.item_ids, "names": data.names})
    folder.write_text("report.txt", report.write(metrics, examples, data))
    folder.write_json("metrics.json", report.plain(metrics))  # Last, because it marks the run as finished.


def _ddpg(
    sess: Session, agent: Agent, fitted: Fitted, data: Dataset, folder: RunFolder, checkpoints: Checkpoints
) -> int:
    """Trains, and keeps the last policy and the one that the judge liked best. Returns the number of updates."""
    config, starts = data.config, data.lists(TRAIN)
    simulator = Simulator(fitted.models[config.simulator], data.shown, starts, config, data.item_rows - 1)
    trainer = Trainer(agent, simulator, config, fitted.reward_unit)
    if config.replay_from_log:
        trainer.remember_log(data.shown, subset(generator(config.seed, "replay"), starts, config.replay_size))
    judge = Arena(fitted.models["judge"], data, "choosing", 128) if config.warm_start else None
    for stale in folder.path.glob("events.out.tfevents.*"):  # Of an interrupted attempt, which this one repeats.
        stale.unlink()
    best, checks = -np.inf, 0
    with tf.summary.FileWriter(str(folder.path.resolve()), sess.graph) as writer:
        for done in trainer.rounds():
            scalars = done.scalars
            if (due := done.episodes * CHECKS // config.episodes) > checks:
                checks = due
                checkpoints.save(LAST)
                if judge:
                    scalars["return/judge"] = judge.play(agent.policy).returns.mean()
                    if scalars["return/judge"] > best:
                        best = scalars["return/judge"]
                        checkpoints.save(BEST)
            values = [tf.Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
            writer.add_summary(tf.Summary(value=values), done.updates)
    return trainer.updates

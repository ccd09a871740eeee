"""A whole run: the stages, DDPG, the choice of what ships, and the report."""

from typing import Any

from lird_tf.agent.ddpg import Agent
from lird_tf.agent.policy import save_policy
from lird_tf.agent.warm_start import fit_tables
from lird_tf.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from lird_tf.evaluation import fidelity, shipping
from lird_tf.evaluation.baselines.tuning import compare_held_out
from lird_tf.nets.graph import new_session, tf
from lird_tf.policy.loaded import LoadedPolicy
from lird_tf.policy.saved import SavedPolicy
from lird_tf.simulator.external import EnvironmentUsers
from lird_tf.storage import policies
from lird_tf.storage.checkpoints import Checkpoints
from lird_tf.storage.folder import RunFolder
from lird_tf.training import plots, report
from lird_tf.training.board import Board
from lird_tf.training.ddpg_stage import DdpgStage
from lird_tf.training.stages import Stages, one_blas_thread


@one_blas_thread
def run(data: Dataset, folder: RunFolder, environment: EnvironmentUsers | None = None) -> None:
    config, stages = data.config, Stages(data, folder, data.config.reuse, environment)
    episodes = config.rounds * config.parallel_sessions
    print(f"Repeats: {config.repeats}. DDPG: {episodes:,} sessions of {config.episode_len} lists.", flush=True)
    user_models, parts = stages.user_models(), stages.policy
    with new_session() as sess, Board(folder) as board:
        agent, rule = Agent(sess, parts, config), None
        board.graph(sess.graph)
        if config.has_rule:
            judge, simulator = (stages.simulator(name, VALIDATION) for name in ("judge", config.simulator))
            rule = shipping.Rule(sess, agent, judge, simulator, data)
        checkpoints = Checkpoints(sess, folder)
        sess.run(tf.global_variables_initializer())
        sess.graph.finalize()

        stage = DdpgStage(agent, stages, data, folder, checkpoints)
        numbers, updates = stage.run(board), stage.trainer.updates
        del stage  # Its replay is the largest thing in memory.
        print("Measuring on held-out data.", flush=True)
        last, saved = save_policy(parts, agent.actor.values(), config), {}
        for name, number in numbers.items():
            checkpoints.restore(number)
            saved[name] = last.with_weights("actor", agent.actor.values())
        loaded = {name: LoadedPolicy(policy, config.list_len) for name, policy in saved.items()}

        metrics: dict[str, Any] = {"shipped": "ddpg", "updates": updates, "episodes": episodes, "checkpoints": numbers}
        if rule:
            warm, ddpg = (rule.measure(loaded[name]) for name in ("warm_start", "ddpg"))
            metrics["rule"] = verdict = shipping.decide(warm, ddpg, data.log.has_impressions, environment is not None)
            metrics["shipped"] = "warm_start" if verdict.objections else "ddpg"
        shipped = metrics["shipped"] if "ddpg" in saved else "ddpg_last"
        numbers["shipped"], saved["shipped"] = numbers[shipped], saved[shipped]
        metrics["fidelity"] = fidelity.measure(user_models, data)
        metrics["held_out"] = compare_held_out(loaded[shipped], data)
        examples = report.examples(loaded[shipped], data)
        del loaded

        board.table("lists/examples", ("after", "show"), examples, updates)
        board.image("simulators/calibration", plots.calibration(metrics["fidelity"]), updates)
        ndcg = {name: result.ndcg for name, result in metrics["held_out"].items()}
        board.image("comparison/held_out", plots.comparison({"NDCG on held-out logged events": ndcg}), updates)
        board.hparams(config, ndcg["LIRD"].mean, updates)
        board.projector(stages.embeddings, data)

    policies.write(folder, _finish(saved, data))
    folder.write_text("report.txt", report.write(metrics, examples, data))
    folder.write_json("metrics.json", metrics)  # Last, because it marks the run as finished.


def _finish(saved: dict[str, SavedPolicy], data: Dataset) -> dict[str, policies.Finished]:
    """Once the figures are measured, popularity and co-occurrence may learn from held-out users too."""
    tables = fit_tables(data, TRAIN, VALIDATION, TEST) if data.config.has_shortlist else {}
    return {name: policies.Finished(policy.with_weights("tables", tables), policy) for name, policy in saved.items()}

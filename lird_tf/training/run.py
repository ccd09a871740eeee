"""A whole run: the stages, DDPG, the choice of what ships, and the report."""

from functools import cache
from typing import Any

from lird_tf.agent.policy import save_policy
from lird_tf.agent.session_agent import make_agent
from lird_tf.agent.supervised import fit_tables
from lird_tf.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from lird_tf.evaluation import fidelity
from lird_tf.evaluation.baselines.tuning import compare_held_out
from lird_tf.nets.graph import new_session, tf
from lird_tf.policy.loaded import LoadedPolicy
from lird_tf.policy.saved import SavedPolicy
from lird_tf.simulator.external import EnvironmentUsers
from lird_tf.storage import policies
from lird_tf.storage.checkpoints import Checkpoints
from lird_tf.storage.folder import RunFolder
from lird_tf.training import choice, plots, report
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
        agent = make_agent(sess, parts, config)
        board.graph(sess.graph)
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

        @cache
        def loaded(name: str) -> LoadedPolicy:
            if name == "habits":  # It is fitted only if the rule asks for it.
                saved[name], numbers[name] = save_policy(stages.habits, stages.habits.warm_start or {}, config), 0
            return LoadedPolicy(saved[name], config.list_len)

        metrics: dict[str, Any] = {"shipped": "ddpg", "updates": updates, "episodes": episodes, "checkpoints": numbers}
        if config.has_rule:
            metrics["rule"] = choice.choose(loaded, stages, data)
            metrics["shipped"] = metrics["rule"].shipped
        shipped = metrics["shipped"] if "ddpg" in saved else "ddpg_last"
        metrics["held_out"] = compare_held_out(loaded(shipped), data)
        examples = report.examples(loaded(shipped), data)
        numbers["shipped"], saved["shipped"] = numbers[shipped], saved[shipped]
        loaded.cache_clear()
        metrics["fidelity"] = fidelity.measure(user_models, data, TEST)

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
    readers = {name for name, policy in saved.items() if any(path.startswith("tables/") for path in policy.weights)}
    tables = fit_tables(data, TRAIN, VALIDATION, TEST) if readers else {}
    return {
        name: policies.Finished(policy.with_weights("tables", tables if name in readers else {}), policy)
        for name, policy in saved.items()
    }

"""A whole run: the stages, DDPG, the choice of what ships, and the report."""

from typing import Any

from lird_tf.agent.ddpg import Agent
from lird_tf.agent.warm_start import fit_tables
from lird_tf.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from lird_tf.evaluation import fidelity, shipping
from lird_tf.evaluation.baselines.tuning import compare_held_out
from lird_tf.nets.graph import new_session, tf
from lird_tf.storage.checkpoints import Checkpoints
from lird_tf.storage.folder import RunFolder
from lird_tf.training import plots, report
from lird_tf.training.board import Board
from lird_tf.training.ddpg_stage import DdpgStage
from lird_tf.training.stages import fit_stages, one_blas_thread


@one_blas_thread
def run(data: Dataset, folder: RunFolder) -> None:
    config = data.config
    episodes = config.rounds * config.parallel_sessions
    print(f"Repeats: {config.repeats}. DDPG: {episodes:,} sessions of {config.episode_len} lists.", flush=True)
    fitted = fit_stages(data, folder, config.reuse)
    with new_session() as sess, Board(folder) as board:
        agent = Agent(sess, fitted.policy, config)
        board.graph(sess.graph)
        rule = shipping.Rule(sess, agent, fitted.models, data) if config.warm_start else None
        checkpoints = Checkpoints(sess, folder)
        sess.run(tf.global_variables_initializer())
        sess.graph.finalize()

        stage = DdpgStage(agent, fitted, data, folder, checkpoints)
        numbers, updates = stage.run(board), stage.trainer.updates
        del stage  # Its replay is the largest thing in memory.
        print("Measuring on held-out data.", flush=True)
        metrics: dict[str, Any] = {"shipped": "ddpg", "updates": updates, "episodes": episodes, "checkpoints": numbers}
        actors, measured = {}, {}
        for name, number in numbers.items():
            checkpoints.restore(number)
            actors[name] = agent.actor.values()
            if rule and name != "ddpg_last":
                measured[name] = rule.measure()
        if rule:
            metrics["rule"] = verdict = shipping.decide(
                measured["warm_start"], measured["ddpg"], data.log.has_impressions
            )
            metrics["shipped"] = "warm_start" if verdict.objections else "ddpg"
        shipped = metrics["shipped"] if rule else "ddpg_last"
        numbers["shipped"], actors["shipped"] = numbers[shipped], actors[shipped]
        checkpoints.restore(numbers["shipped"])
        metrics["fidelity"] = fidelity.measure(fitted.models, data)
        metrics["held_out"] = compare_held_out(agent.policy.first_lists, data)
        examples = report.examples(agent.policy, data)

        board.table("lists/examples", ("after", "show"), examples, updates)
        board.image("simulators/calibration", plots.calibration(metrics["fidelity"]), updates)
        ndcg = {name: result.ndcg for name, result in metrics["held_out"].items()}
        board.image("comparison/held_out", plots.comparison({"NDCG on held-out logged events": ndcg}), updates)
        board.hparams(config, ndcg["LIRD"].mean, updates)
        board.projector(fitted.policy["items"]["embeddings"], data)

    refitted = {"tables": fit_tables(data, TRAIN, VALIDATION, TEST)} if config.warm_start else {}
    folder.write_parts("policy.npz", fitted.policy | refitted | {f"actor/{name}": actors[name] for name in actors})
    folder.write_text("report.txt", report.write(metrics, examples, data))
    folder.write_json("metrics.json", metrics)  # Last, because it marks the run as finished.

"""`--mode=test`: a trained run beside the baselines, in simulated sessions and on held-out logged events."""

from dataclasses import asdict
from typing import Any

from lird_tf.agent.session_agent import make_agent
from lird_tf.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from lird_tf.evaluation.baselines.tuning import Tuner
from lird_tf.evaluation.evaluator import Evaluator
from lird_tf.evaluation.held_out import QUERIES, HeldOut
from lird_tf.evaluation.metrics import Scores, estimate
from lird_tf.evaluation.procedure import rollout_learning
from lird_tf.nets.graph import new_session
from lird_tf.options import Options
from lird_tf.policy.loaded import LoadedPolicy
from lird_tf.progress import steps
from lird_tf.simulator.rollout import Trajectory
from lird_tf.storage import policies
from lird_tf.storage.checkpoints import Checkpoints
from lird_tf.storage.folder import FORMAT, RunFolder
from lird_tf.training import plots
from lird_tf.training.board import Board
from lird_tf.training.ddpg_stage import make_trainer
from lird_tf.training.stages import Stages, one_blas_thread
from lird_tf.training.tables import aligned, paired_rows, summarise

TUNING_SESSIONS = 64


@one_blas_thread
def run(data: Dataset, folder: RunFolder, options: Options) -> None:
    config, stages = data.config, Stages(data, folder, data.config.reuse)
    embeddings, judge = stages.embeddings, "judge" if options.judge == "learned" else options.judge
    short, long = (-(-items // config.list_len) for items in (options.short_session, options.long_session))
    evaluator = Evaluator(stages.simulator(judge, TEST), data, "test", options.test_sessions, long)
    held_out, simulated, logged = HeldOut(data, TEST, QUERIES, "test"), {}, {}

    had_environment = config.simulator == "environment"
    metrics = folder.read_json("metrics.json")
    obstacles = {
        "its environment is not at hand": had_environment,
        "an earlier version trained it": folder.format() != FORMAT,
        "the log's habits have no critic": {"shipped": metrics["shipped"]}.get(options.policy, options.policy)
        == "habits",
    }
    if not options.frozen and (reason := next(filter(obstacles.get, obstacles), None)):
        print(f"This run cannot go on learning, because {reason}. Its frozen policy is tested.", flush=True)
    elif not options.frozen:
        simulated["LIRD"] = _while_learning(data, folder, stages, evaluator, options)
    policy = LoadedPolicy(policies.read(folder, options.policy, "evaluated"), config.list_len)
    simulated["LIRD, frozen"], logged["LIRD, frozen"] = evaluator.rollout(policy), held_out.score(policy, embeddings)

    if names := options.baseline_names():
        validation = Evaluator(stages.simulator(judge, VALIDATION), data, "tuning", TUNING_SESSIONS, long)
        simulator = stages.simulator("learned" if had_environment else config.simulator, TRAIN)
        tuner = Tuner(data, embeddings, lambda: stages.session_features, simulator, validation)
        for index in steps("Baselines", len(names)):
            for_sessions, for_events = tuner.tune(names[index])
            simulated[names[index]] = evaluator.rollout(for_sessions)
            logged[names[index]] = held_out.score(for_events, embeddings)

    scores = {
        "short": {name: evaluator.score(own, short, embeddings) for name, own in simulated.items()},
        "long": {name: evaluator.score(own, long, embeddings) for name, own in simulated.items()},
        "logged": logged,
    }
    source = _source(data, options)
    titles = {
        "short": f"Short sessions of {short * config.list_len} items: {source}",
        "long": f"Long sessions of {long * config.list_len} items: {source}",
        "logged": "The next list, against what test users really took",
    }
    _write(folder, titles, scores, options, metrics["updates"])


def _while_learning(
    data: Dataset, folder: RunFolder, stages: Stages, evaluator: Evaluator, options: Options
) -> Trajectory:
    numbers, parts = folder.read_json("metrics.json")["checkpoints"], stages.policy
    with new_session() as sess:
        trainer = make_trainer(make_agent(sess, parts, data.config), stages, data)
        checkpoints = Checkpoints(sess, folder)
        sess.graph.finalize()
        trainer.resume(checkpoints.restore(numbers["ddpg_last"]))
        checkpoints.restore(numbers[options.policy])
        return rollout_learning(sess, trainer, evaluator, steps("Test sessions", options.test_sessions))


def _source(data: Dataset, options: Options) -> str:
    if options.judge != "learned":
        trained_on = ", on which LIRD trained" if options.judge == data.config.simulator else ""
        return f"estimates by the {options.judge} cosine simulator{trained_on}"
    helped = data.config.judges_checkpoints and data.config.simulator != "environment"
    chose = ", which helped to choose LIRD's checkpoint" if helped else ""
    return f"estimates by the judge simulator{chose}" + ("" if data.log.has_skips else ", fitted to sampled skips")


def _write(
    folder: RunFolder, titles: dict[str, str], scores: dict[str, dict[str, Scores]], options: Options, step: int
) -> None:
    results: dict[str, Any] = {"options": asdict(options), "updates": step}
    text, panels = "", {}
    with Board(folder) as board:
        for key, by_policy in scores.items():
            main, reference = "NDCG" if key == "logged" else "return", next(iter(by_policy))
            results[key] = {"title": titles[key], "against": reference, "policies": summarise(by_policy)}
            header, *rows = paired_rows(by_policy, main)
            text += f"\n{titles[key]}\n{aligned([header, *rows])}\n"
            board.table(f"test/{key}", header, [*rows, [titles[key]]], step)
            where = "held-out logged events" if key == "logged" else f"{key} sessions (simulator's estimate)"
            panels[f"{main}, {where}"] = {
                name: estimate(own.values[main], own.users) for name, own in by_policy.items()
            }
        board.image("comparison/test", plots.comparison(panels), step)
    folder.write_text("test.txt", text + "\nIntervals are 95%, by user. Each baseline was tuned on validation data.\n")
    folder.write_json("test.json", results)

"""`--mode=test`: a trained run beside the baselines, in simulated sessions and on held-out logged events."""

from dataclasses import asdict
from functools import partial
from typing import Any

from lird_tf.agent.ddpg import Agent
from lird_tf.agent.policy import Follower
from lird_tf.data.dataset import TEST, VALIDATION, Dataset
from lird_tf.evaluation.arena import Arena
from lird_tf.evaluation.baselines.tuning import Tuner, first_lists
from lird_tf.evaluation.held_out import QUERIES, HeldOut
from lird_tf.evaluation.metrics import Scores, estimate
from lird_tf.evaluation.procedure import play_learning
from lird_tf.nets.graph import new_session
from lird_tf.options import Options
from lird_tf.progress import steps
from lird_tf.storage.checkpoints import Checkpoints
from lird_tf.storage.folder import RunFolder
from lird_tf.training import plots
from lird_tf.training.board import Board
from lird_tf.training.ddpg_stage import make_trainer
from lird_tf.training.stages import fit_stages, one_blas_thread
from lird_tf.training.tables import aligned, paired_rows, summarise

TUNING_SESSIONS = 64


@one_blas_thread
def run(data: Dataset, folder: RunFolder, options: Options) -> None:
    config, metrics = data.config, folder.read_json("metrics.json")
    fitted = fit_stages(data, folder, config.reuse, testing=True)
    embeddings, judge = fitted.policy["items"]["embeddings"], "judge" if options.judge == "learned" else options.judge
    short, long = (-(-items // config.list_len) for items in (options.short_session, options.long_session))
    arena = Arena(fitted.models[judge], data, TEST, "test", options.test_sessions, long)
    held_out, played, logged = HeldOut(data, TEST, QUERIES, "test"), {}, {}

    with new_session() as sess:
        agent = Agent(sess, fitted.policy, config)
        checkpoints = Checkpoints(sess, folder)
        sess.graph.finalize()
        if not options.frozen:
            trainer = make_trainer(agent, fitted, data)
            trainer.resume(checkpoints.restore(metrics["checkpoints"]["ddpg_last"]))
        checkpoints.restore(metrics["checkpoints"][options.policy])
        if not options.frozen:
            played["LIRD"] = play_learning(sess, trainer, arena, steps("Test sessions", options.test_sessions))
        played["LIRD, frozen"] = arena.play(Follower(agent.policy))
        logged["LIRD, frozen"] = held_out.score(agent.policy.first_lists, embeddings)

    if names := options.baseline_names():
        validation = Arena(fitted.models[judge], data, VALIDATION, "tuning", TUNING_SESSIONS, long)
        tuner = Tuner(data, embeddings, fitted.guide, fitted.models[config.simulator], validation)
        for index in steps("Baselines", len(names)):
            for_sessions, for_events = tuner.tune(names[index])
            played[names[index]] = arena.play(for_sessions)
            logged[names[index]] = held_out.score(partial(first_lists, for_events), embeddings)

    scores = {
        "short": {name: arena.score(own, short, embeddings) for name, own in played.items()},
        "long": {name: arena.score(own, long, embeddings) for name, own in played.items()},
        "logged": logged,
    }
    source = _source(data, options)
    titles = {
        "short": f"Short sessions of {short * config.list_len} items: {source}",
        "long": f"Long sessions of {long * config.list_len} items: {source}",
        "logged": "The next list, against what test users really took",
    }
    _write(folder, titles, scores, options, metrics["updates"])


def _source(data: Dataset, options: Options) -> str:
    if options.judge != "learned":
        trained_on = ", on which LIRD trained" if options.judge == data.config.simulator else ""
        return f"estimates by the {options.judge} cosine simulator{trained_on}"
    chose = ", which helped to choose LIRD's checkpoint" if data.config.warm_start else ""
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

"""The DDPG stage of a run: rounds, checks, checkpoints, and resuming to the very same parameters."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from lird_tf.agent.ddpg import Agent
from lird_tf.agent.trainer import Learner, Trainer
from lird_tf.data.dataset import TRAIN, VALIDATION, Dataset
from lird_tf.errors import InputError
from lird_tf.evaluation.evaluator import Evaluator
from lird_tf.evaluation.held_out import HeldOut
from lird_tf.progress import steps
from lird_tf.randomness import generator, subset
from lird_tf.records import Parts
from lird_tf.storage.checkpoints import Checkpoints
from lird_tf.storage.folder import RunFolder
from lird_tf.training.board import Board
from lird_tf.training.choice import logged_worth
from lird_tf.training.stages import Stages

JUDGED_LISTS = 6400  # At each check, if no user leaves.
ABOUT = 0.1  # A check has few sessions, so a lead of less than this share is mostly noise.
SAVE_SECONDS = 30  # When a checkpoint is saved changes no result.


class Best(NamedTuple):
    """The latest checkpoint that the judge finds about as good as any."""

    number: int
    judged: float  # The highest return so far.

    def after(self, number: int, scalars: dict[str, float]) -> "Best":
        judged = scalars.get("return/judge")
        if judged is None or judged < self.judged - ABOUT * abs(self.judged):
            return self
        return Best(number, max(judged, self.judged))


def make_trainer(agent: Learner, stages: Stages, data: Dataset) -> Trainer:
    config, starts = data.config, data.lists(TRAIN)
    trainer = Trainer(agent, stages.simulator(config.simulator, TRAIN), config, stages.reward_unit)
    if config.replay_from_log:
        trainer.store_log(data.shown, subset(generator(config.seed, "replay"), starts, config.replay_size))
    return trainer


def is_check(number: int) -> bool:
    """Rounds 2, 4, 6, 8, 12, 16, 24 and so on. They do not depend on --episodes, so a run can be continued."""
    return number % 2 == 0 and number // (number & -number) in (1, 3)


class DdpgStage:
    def __init__(
        self, agent: Agent, stages: Stages, data: Dataset, folder: RunFolder, checkpoints: Checkpoints
    ) -> None:
        self._agent, self._config, self._folder, self._checkpoints = agent, data.config, folder, checkpoints
        self.trainer, self._best = make_trainer(agent, stages, data), Best(0, -np.inf)
        self._held_out = HeldOut(data, VALIDATION, 1000, "checks")
        self._judge, sessions = None, int(np.clip(JUDGED_LISTS // data.config.episode_len, 32, 256))
        if data.config.judges_checkpoints:
            self._judge = Evaluator(stages.simulator("judge", VALIDATION), data, "choosing", sessions, whole=True)
        self._saved: list[int] = []
        self._logged = {"length/log": logged_worth(data).length} if data.log.has_impressions else {}

    def run(self, board: Board) -> dict[str, int]:
        """Trains from the newest whole checkpoint. Returns the checkpoint of each policy."""
        trainer, total = self.trainer, self._config.rounds
        self._resume(board)
        saved_at = time.monotonic()
        with _stop_requests() as stop:
            for _ in steps("DDPG", total, trainer.rounds):
                started, before = time.perf_counter(), trainer.updates
                scalars = trainer.run_round()
                scalars["speed/updates_a_second"] = (trainer.updates - before) / (time.perf_counter() - started)
                if check := is_check(trainer.rounds):
                    scalars |= self._check(board)
                    self._best = self._best.after(trainer.rounds, scalars)
                board.scalars(scalars, trainer.updates)
                if check or stop.is_set() or trainer.rounds == total or time.monotonic() > saved_at + SAVE_SECONDS:
                    board.flush()
                    self._save()
                    saved_at = time.monotonic()
                if stop.is_set():
                    raise KeyboardInterrupt
        last = {} if is_check(total) else self._check(board)
        board.scalars(last, trainer.updates)
        config, best = self._config, self._best.after(total, last).number if self._judge else total
        kept = {"warm_start": config.warm_start, "ddpg": config.warm_start or self._judge, "ddpg_last": True}
        return {name: number for name, number in zip(kept, (0, best, total), strict=True) if kept[name]}

    def _resume(self, board: Board) -> None:
        checkpoints = self._checkpoints
        for number in checkpoints.numbers():
            progress = checkpoints.progress(number)
            if progress and checkpoints.progress(int(progress["best"]["number"])) and checkpoints.progress(0):
                print(f"Resuming after round {number:,} of {self._config.rounds:,}.", flush=True)
                self.trainer.resume(checkpoints.restore(number))
                self._best = Best(int(progress["best"]["number"]), float(progress["best"]["judged"]))
                self._saved = [number, self._best.number]
                board.forget_after(self.trainer.updates)
                return
            print(f"The checkpoint of round {number:,} is damaged, or needs one that is; going back.", flush=True)
        board.forget_after(-1)
        board.scalars(self._check(board), 0)
        self._save()

    def _check(self, board: Board) -> dict[str, float]:
        agent = self._agent
        board.histograms({"actor": agent.actor.values(), "critic": agent.critic.values()}, self.trainer.updates)
        scores = self._held_out.score(agent.policy)
        scalars = {"held_out/ndcg": float(scores.values["NDCG"].mean()), "held_out/coverage": scores.coverage}
        if self._judge:
            judged = self._judge.rollout(agent.policy)
            scalars |= {"return/judge": float(judged.returns.mean()), "length/judge": float(judged.lengths.mean())}
        return scalars | self._logged

    def _save(self) -> None:
        """Keeps the start, this and the one before, the best of each, and those of a finished run that goes on."""
        best: Parts = {"best": {name: np.array(value) for name, value in self._best._asdict().items()}}
        self._checkpoints.save(self.trainer.rounds, self.trainer.progress() | best)
        self._saved = [self.trainer.rounds, self._best.number, *self._saved[:2]]
        finished = []
        with suppress(InputError):
            finished = self._folder.read_json("metrics.json")["checkpoints"].values()
        self._checkpoints.keep_only([0, *self._saved, *finished])


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM asks to stop after this round. A second one stops at once."""
    stop = threading.Event()

    def request(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, request) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

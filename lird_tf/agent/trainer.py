"""The training procedure: sessions against the Simulator fill replay, and updates learn from it."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from lird_tf import records
from lird_tf.agent.ddpg import Choice
from lird_tf.agent.noise import OrnsteinUhlenbeck
from lird_tf.agent.policy import Follower
from lird_tf.agent.replay import Replay, Transition
from lird_tf.config import Config
from lird_tf.data.state import HISTORY, State, advance, resize
from lird_tf.data.timeline import Timeline
from lird_tf.errors import InputError
from lird_tf.nets.graph import Function, Parts
from lird_tf.randomness import generator
from lird_tf.simulator.play import Played, play
from lird_tf.simulator.simulator import Simulator, Step, level_reward


class Learner(Protocol):
    """DDPG's Agent, or the item-wise DQN."""

    policy: Any
    noise_dim: int
    look: Function
    explore: Function
    update: Function


class Script(NamedTuple):
    """What was shown in one round. Played again, it gives the same transitions."""

    added_before: int
    choices: list[Choice]


class Trainer:
    """A round is one batch of sessions, side by side."""

    def __init__(self, agent: Learner, simulator: Simulator, config: Config, reward_unit: float = 1.0) -> None:
        self.agent, self._simulator, self.config, self.unit = agent, simulator, config, reward_unit
        self.replay = Replay(config.replay_size, config.priority_alpha, config.priority_beta)
        self.rounds = self.updates = 0
        self._scripts: deque[Script] = deque()

    def remember_log(self, timeline: Timeline, lists: np.ndarray) -> None:
        """Puts logged lists into replay. Their picks are item rows, so the item space must be the catalogue."""
        for part in records.chunks(len(lists), 4096):
            logged = records.take(timeline.lists, lists[part])
            state = timeline.states(logged.start, self.config.repeats)
            later = advance(state, logged.items, logged.levels, self.config.repeats)
            now, later = self.agent.look(state, ()), self.agent.look(later, ())
            reward = level_reward(logged.levels, self.config) / self.unit
            self.remember(Transition(now, logged.items, reward, later, 0 * reward, logged.levels))

    def remember(self, transition: Transition) -> None:
        """Replay has rows of one size, so a view keeps as many barred items as a training episode can have."""
        if hasattr(transition.view, "barred"):
            shown = self.config.episode_len * self.config.list_len
            width = {"always": 0, "session": shown, "never": shown + HISTORY}[self.config.repeats]
            now, later = (
                view._replace(barred=resize(view.barred[:, ::-1], width))
                for view in (transition.view, transition.next_view)
            )
            transition = transition._replace(view=now, next_view=later)
        self.replay.add(transition)

    def learn(self) -> tuple[float, float]:
        """One update. Returns the critic's loss and its mean Q."""
        sample = self.replay.sample(self.config.batch_size, generator(self.config.seed, "update", self.updates))
        update = self.agent.update(sample.transitions, sample.importance)
        if not np.isfinite(update.critic_loss):
            raise InputError(
                f"the critic's loss is not finite at update {self.updates}; lower --critic_lr or the rewards"
            )
        self.replay.prioritise(sample.slots, update.errors)
        self.updates += 1
        return update.critic_loss, update.mean_q

    def play_round(self) -> dict[str, float]:
        """Returns the round's scalars, by their tags."""
        episode = Episode(self, generator(self.config.seed, "noise", self.rounds))
        self._scripts.append(Script(self.replay.added, episode.choices))
        played = self._play(episode)
        while len(self._scripts) > 1 and self.replay.added - self._scripts[1].added_before >= self.config.replay_size:
            self._scripts.popleft()
        scalars = {"return/simulator": played.returns.mean()}
        if episode.learned:
            loss, q_value = np.mean(episode.learned, 0)
            realised = played.rewards[played.items.any(2)].mean() / max(1 - self.config.gamma, 1e-3)
            scalars |= {"loss/critic": loss, "q/predicted": q_value * self.unit, "q/realised": realised}
        return scalars

    def _play(self, episode: "Episode") -> Played:
        config, luck = self.config, generator(self.config.seed, "episode", self.rounds)
        self.rounds += 1
        starts = self._simulator.draw_starts(luck, config.parallel_sessions)
        return play(episode, self._simulator, starts, config.episode_len, luck)

    def progress(self) -> Parts:
        """All that `resume` needs besides the networks. The scripts stand for replay, which is 200 times their size."""
        choices = [choice for script in self._scripts for choice in script.choices]
        first = self._scripts[0].added_before if self._scripts else self.replay.added
        return {
            "counts": {"rounds": np.array(self.rounds), "updates": np.array(self.updates), "first": np.array(first)},
            "replay": self.replay.bookkeeping(),
            "scripts": {
                "lengths": np.array([len(script.choices) for script in self._scripts], int),
                "choices": np.array(choices, np.int32),
            },
        }

    def resume(self, progress: Parts) -> None:
        counts, (lengths, choices) = progress["counts"], progress["scripts"].values()
        self.rounds, self.updates = int(counts["rounds"]) - len(lengths), int(counts["updates"])
        self.replay.added = int(counts["first"])
        for length, end in zip(lengths, np.cumsum(lengths), strict=True):
            self._scripts.append(Script(self.replay.added, [Choice(*pair) for pair in choices[end - length : end]]))
            self._play(Episode(self, script=iter(self._scripts[-1].choices)))
        self.replay.restore(progress["replay"])


class Episode(Follower):
    """A Player that remembers and learns. It explores if it has a generator. With a script, it only remembers."""

    def __init__(
        self, trainer: Trainer, rng: np.random.Generator | None = None, script: Iterator[Choice] | None = None
    ) -> None:
        super().__init__(trainer.agent.policy)
        self._trainer, self._agent, self._rng, self._script = trainer, trainer.agent, rng, script
        self.choices: list[Choice] = []
        self.learned: list[tuple[float, float]] = []

    def begin(self, state: State) -> None:
        super().begin(state)
        config, self._shape = self._trainer.config, (len(state.history), self._agent.noise_dim)
        self._view: Any = self._agent.look(state, self.belief)
        if self._rng:
            self._noise = OrnsteinUhlenbeck(self._shape, config.noise, config.noise_theta, self._rng)

    def lists(self, state: State) -> np.ndarray:
        noise = self._noise.sample(self._rng) if self._rng else np.zeros(self._shape)
        self.choices.append(next(self._script) if self._script else self._agent.explore(self._view, noise))
        return self.choices[-1].items

    def hear(self, state: State, items: np.ndarray, step: Step) -> None:
        super().hear(state, items, step)
        trainer, live = self._trainer, items.any(1)
        now, self._view = self._view, self._agent.look(step.state, self.belief)
        reward, done = step.reward / trainer.unit, step.done.astype(np.float32)
        transition = Transition(now, self.choices[-1].picks, reward, self._view, done, step.levels)
        trainer.remember(transition if live.all() else records.take(transition, np.flatnonzero(live)))
        if not self._script and len(trainer.replay) >= trainer.config.batch_size:
            self.learned += [trainer.learn() for _ in range(trainer.config.updates_per_step)]

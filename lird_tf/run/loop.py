"""The training procedure: sessions against the Simulator fill replay, and updates learn from it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.agent.ddpg import Agent
from lird_tf.agent.noise import OrnsteinUhlenbeck
from lird_tf.agent.replay import Replay, Transition
from lird_tf.config import Config
from lird_tf.data.state import HISTORY, State, advance, resize
from lird_tf.data.timeline import Timeline
from lird_tf.errors import InputError
from lird_tf.progress import steps
from lird_tf.randomness import generator
from lird_tf.simulator.simulator import Simulator, level_reward


class Round(NamedTuple):
    """One batch of sessions, played side by side."""

    episodes: int  # So far.
    updates: int  # So far.
    scalars: dict[str, float]


class Trainer:
    def __init__(self, agent: Agent, simulator: Simulator, config: Config, reward_unit: float = 1.0) -> None:
        self._agent, self._simulator, self._config, self._unit = agent, simulator, config, reward_unit
        self.replay = Replay(config.replay_size, config.priority_alpha, config.priority_beta)
        self.updates = 0

    def remember_log(self, timeline: Timeline, lists: np.ndarray) -> None:
        """Puts logged lists into replay. Their picks are item rows, so the item space must be the catalogue."""
        for part in records.chunks(len(lists), 4096):
            logged = records.take(timeline.lists, lists[part])
            state = timeline.states(logged.start, self._config.repeats)
            later = advance(state, logged.items, logged.levels, self._config.repeats)
            reward = level_reward(logged.levels, self._config) / self._unit
            self.replay.add(Transition(self._look(state, ()), logged.items, reward, self._look(later, ()), 0 * reward))

    def rounds(self) -> Iterator[Round]:
        config = self._config
        for index in steps("DDPG", -(-config.episodes // config.parallel_sessions)):
            sessions = min(config.parallel_sessions, config.episodes - index * config.parallel_sessions)
            scalars = self._play(index, sessions)
            yield Round(index * config.parallel_sessions + sessions, self.updates, scalars)

    def _play(self, index: int, sessions: int) -> dict[str, float]:
        config, agent, simulator = self._config, self._agent, self._simulator
        rng = generator(config.seed, "episode", index)
        state = simulator.reset(rng, sessions)
        belief = agent.policy.begin(state)
        view = self._look(state, belief)
        noise = OrnsteinUhlenbeck((sessions, agent.actor.a_dim), config.noise, config.noise_theta, rng)
        earned, learned = 0.0, []
        for step in range(config.episode_len):
            live = ~simulator.done
            if not live.any():
                break
            rng = generator(config.seed, "step", index * config.episode_len + step)
            choice = agent.explore(view, noise.sample(rng))
            outcome = simulator.step(choice.items, rng)
            belief, state = agent.policy.hear(belief, state, choice.items, outcome.levels), outcome.state
            later = self._look(state, belief)
            transition = Transition(
                view, choice.picks, outcome.reward / self._unit, later, outcome.done.astype(np.float32)
            )
            self.replay.add(transition if live.all() else records.take(transition, live))
            view, earned = later, earned + outcome.reward.mean()
            if len(self.replay) >= config.batch_size:
                learned += [self._learn() for _ in range(config.updates_per_step)]
        scalars = {"return/exploring": float(earned)}
        if learned:
            scalars["critic/loss"], scalars["critic/mean_q"] = np.mean(learned, 0)
        return scalars

    def _learn(self) -> tuple[float, float]:
        sample = self.replay.sample(self._config.batch_size, generator(self._config.seed, "update", self.updates))
        update = self._agent.update(sample.transitions, sample.importance)
        if not np.isfinite(update.critic_loss):
            raise InputError(
                f"the critic's loss is not finite at update {self.updates}; lower --critic_lr or the rewards"
            )
        self.replay.prioritise(sample.slots, update.errors)
        self.updates += 1
        return update.critic_loss, update.mean_q

    def _look(self, state: State, belief: Any) -> Any:
        """Replay has rows of one size, so a view's barred items are padded to the most that an episode can have."""
        view, config = self._agent.look(state, belief), self._config
        if not hasattr(view, "barred"):
            return view
        shown = config.episode_len * config.list_len
        return view._replace(
            barred=resize(view.barred, {"always": 0, "session": shown, "never": shown + HISTORY}[config.repeats])
        )

"""The training procedure: sessions against the Simulator fill replay, and updates learn from it."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from lird_tf import records
from lird_tf.agent.ddpg import Choice, Update
from lird_tf.agent.noise import OrnsteinUhlenbeck
from lird_tf.agent.replay import Replay, Transition
from lird_tf.agent.spaces import Observation, Space
from lird_tf.config import Config
from lird_tf.data.state import advance
from lird_tf.data.timeline import Timeline
from lird_tf.errors import InputError
from lird_tf.nets.graph import Function
from lird_tf.randomness import generator
from lird_tf.records import Parts
from lird_tf.simulator.rollout import NoMemory, Policy, Sessions
from lird_tf.simulator.simulator import Simulator, level_reward


class Learner(Protocol):
    """DDPG's Agent, or the item-wise DQN."""

    space: Space
    policy: Policy
    noise_dim: int
    observation: Function  # (state, memory) → Observation
    explore: Function  # (observation, noise) → Choice
    update: Function  # (transitions, importance) → Update


class Script(NamedTuple):
    """What was shown in one round, in each of its sessions. Shown again, it gives the same transitions."""

    added_before: int
    choices: list[Choice]


class Trainer:
    """A round is one batch of sessions, side by side."""

    def __init__(self, agent: Learner, simulator: Simulator, config: Config, reward_unit: float = 1.0) -> None:
        self.agent, self._simulator, self.config, self.unit = agent, simulator, config, reward_unit
        self.replay = Replay(config.replay_size, config.priority_alpha, config.priority_beta)
        self.rounds = self.updates = 0
        self._scripts: deque[Script] = deque()

    def run(self, sessions: Sessions, act: Callable[[Observation], Choice], learn: bool = True) -> list[Update]:
        """The paper's loop. `Agent._update` has the inside of an update."""
        if not sessions:
            return []
        agent, config, count, stored = self.agent, self.config, len(sessions), 0
        updates: list[Update] = []
        memory = agent.policy.begin(sessions.state)
        observation = agent.observation(sessions.state, memory)
        while sessions:
            # Act: the actor's K weight vectors pick the list a.
            state, choice = sessions.state, act(observation)
            # Step: the Simulator answers with r, and the positives move s to s′.
            step = sessions.step(choice.items)
            memory = agent.policy.observe(memory, state, choice.items, step.levels)
            later = agent.observation(step.state, memory)
            # Store (s, a, r, s′).
            reward = step.reward / self.unit
            self.store(Transition(observation, choice.picks, reward, later, step.ending, step.levels, choice.greedy))
            # Update the critic, then the actor along the critic's gradient, and move both targets.
            if learn and len(self.replay) >= config.batch_size:
                stored += len(reward)
                updates += [self.update() for _ in range(stored * config.updates_per_step // count - len(updates))]
            memory, observation = sessions.still_live((memory, later))
        return updates

    def update(self) -> Update:
        """One update, on a prioritised sample of replay."""
        sample = self.replay.sample(self.config.batch_size, generator(self.config.seed, "update", self.updates))
        update = self.agent.update(sample.transitions, sample.importance)
        if not np.isfinite(update.critic_loss):
            raise InputError(
                f"the critic's loss is not finite at update {self.updates}; lower --critic_lr or the rewards"
            )
        self.replay.prioritise(sample.slots, update.errors)
        self.updates += 1
        return update

    def store(self, transition: Transition) -> None:
        now, later = map(self.agent.space.for_replay, (transition.observation, transition.next_observation))
        self.replay.add(transition._replace(observation=now, next_observation=later))

    def store_log(self, timeline: Timeline, lists: np.ndarray) -> None:
        """Puts logged lists into replay. Their picks are item rows, so the item space must be the catalogue."""
        for part in records.chunks(len(lists), 4096):
            logged = records.take(timeline.lists, lists[part])
            state = timeline.states(logged.start, self.config.repeats)
            later = advance(state, logged.items, logged.levels, self.config.repeats)
            now, later = (self.agent.observation(one, NoMemory()) for one in (state, later))
            reward = level_reward(logged.levels, self.config) / self.unit
            self.store(Transition(now, logged.items, reward, later, 0 * reward, logged.levels, logged.items))

    def greedy(self, observation: Observation) -> Choice:
        """Acts without noise."""
        return self.agent.explore(observation, np.zeros((len(observation.recent), self.agent.noise_dim)))

    def run_round(self) -> dict[str, float]:
        """Explores and learns in new sessions. Returns the round's scalars, by their tags."""
        config, rng = self.config, generator(self.config.seed, "noise", self.rounds)
        noise = OrnsteinUhlenbeck(
            (config.parallel_sessions, self.agent.noise_dim), config.noise, config.noise_theta, rng
        )
        sessions, script = self._next_sessions(), Script(self.replay.added, [])

        def explore(observation: Observation) -> Choice:
            choice = self.agent.explore(observation, noise.sample(rng)[sessions.live])
            of_all = np.zeros((len(choice), config.parallel_sessions, config.list_len), np.int32)
            of_all[:, sessions.live] = choice
            script.choices.append(Choice(*of_all))
            return choice

        updates = self.run(sessions, explore)
        self._scripts.append(script)
        while len(self._scripts) > 1 and self.replay.added - self._scripts[1].added_before >= config.replay_size:
            self._scripts.popleft()
        trajectory = sessions.trajectory
        scalars = {"return/simulator": trajectory.returns.mean(), "length/simulator": trajectory.lengths.mean()}
        if updates:
            loss, q_value = np.mean([(update.critic_loss, update.mean_q) for update in updates], 0)
            # A list's mean reward, over the share of value that the discount and leaving take at each step.
            lists = trajectory.lengths.sum()
            kept = config.gamma * (1 - trajectory.terminated.sum() / lists)
            realised = trajectory.returns.sum() / lists / max(1 - kept, 1e-3)
            scalars |= {"loss/critic": loss, "q/predicted": q_value * self.unit, "q/realised": realised}
        return scalars

    def _next_sessions(self) -> Sessions:
        config, rng = self.config, generator(self.config.seed, "episode", self.rounds)
        self.rounds += 1
        starts = self._simulator.draw_starts(rng, config.parallel_sessions)
        return Sessions(self._simulator, starts, config.episode_len, rng)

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
            self._scripts.append(Script(self.replay.added, [Choice(*one) for one in choices[end - length : end]]))
            self._repeat(self._scripts[-1])
        self.replay.restore(progress["replay"])

    def _repeat(self, script: Script) -> None:
        sessions, choices = self._next_sessions(), iter(script.choices)

        def act(_: Observation) -> Choice:
            choice = next(choices, None)
            if choice is None or not np.array_equal(np.flatnonzero(choice.items.any(1)), sessions.live):
                raise InputError(
                    "the users now answer the same seeds otherwise, so the run cannot go on; give a new run_dir"
                )
            return records.take(choice, sessions.live)

        self.run(sessions, act, learn=False)

"""What is fitted before DDPG. Each stage is kept in the run folder under a key of all that it depends on."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from lird_tf import records
from lird_tf.agent.policy import PolicyParts
from lird_tf.agent.shortlist import History, ShortlistParts
from lird_tf.agent.supervised import Supervised
from lird_tf.agent.warm_start import WarmStart, fit_habits, fit_on_impressions, fit_warm_start, habits_size
from lird_tf.data.dataset import TRAIN, Dataset
from lird_tf.errors import InputError
from lird_tf.features import history, session
from lird_tf.nets.skipgram import fit_embeddings
from lird_tf.records import Parts, Record
from lird_tf.simulator.cosine import MOST_RECORDS, CosineModel
from lird_tf.simulator.external import EnvironmentSimulator, EnvironmentUsers
from lird_tf.simulator.fitting import fit_models
from lird_tf.simulator.learned import LearnedModel
from lird_tf.simulator.simulator import FittedUserModel, Simulator
from lird_tf.storage.folder import FORMAT, RunFolder

# With more threads, rounding would follow the number of cores, and idle ones would spin against TensorFlow's.
one_blas_thread = threadpool_limits.wrap(limits=1, user_api="blas")
# The settings on which stages depend, beside the data, the seed and the size of an embedding.
_USER_MODEL = ("list_len", "reward_values", "simulator_steps")
_SUPERVISED = ("list_len", "weights_len", "gru_units", "gru_activation", "repeats", "unit_length")


class _Items(NamedTuple):
    embeddings: np.ndarray


class Stages:
    """A stage is fitted, or read back, when it is first asked for. All learn from training users alone.

    `environment` plays the users, in training and as the judge, of a run that trains against one.
    """

    def __init__(
        self, data: Dataset, folder: RunFolder, reuse: str = "", environment: EnvironmentUsers | None = None
    ) -> None:
        self._data, self._config, self._folder, self._reuse = data, data.config, folder, reuse
        self.environment = environment

    def _parts(self, name: str, settings: tuple[str, ...], fit: Callable[[], Parts]) -> Parts:
        key = FORMAT, self._data.digest, *(getattr(self._config, one) for one in ("seed", "item_dim", *settings))
        return self._folder.stage(name, key, fit, self._reuse)

    def _record(self, name: str, settings: tuple[str, ...], kind: type[Record], fit: Callable[[], Record]) -> Record:
        return records.restore(kind, self._parts(name, settings, lambda: {name: records.flatten(fit())})[name])

    @cached_property
    def embeddings(self) -> np.ndarray:
        data, config = self._data, self._config

        def fit() -> _Items:
            if data.own_embeddings is not None:
                return _Items(data.own_embeddings)
            return _Items(fit_embeddings(data.positives(TRAIN), data.item_rows, config.item_dim, config.seed))

        return self._record("embeddings", (), _Items, fit).embeddings

    @cached_property
    def _learned(self) -> dict[str, LearnedModel]:
        data, names = self._data, [f"member{number}" for number in range(self._config.ensemble)]
        settings = (*_USER_MODEL, "ensemble")
        fitted = self._parts(
            "simulators", settings, lambda: fit_models(data, self.embeddings, [*names, "judge"], "Simulators")
        )
        return {
            "learned": LearnedModel([fitted[name] for name in names], data),
            "judge": LearnedModel([fitted["judge"]], data),
        }

    @property
    def judge(self) -> LearnedModel:
        return self._learned["judge"]

    def user_model(self, name: str) -> FittedUserModel:
        """By the names that --simulator takes, and "judge"."""
        if name in MOST_RECORDS:
            return CosineModel(name, self._data.shown, self._data.lists(TRAIN), self.embeddings, self._config)
        if name not in ("learned", "judge"):
            raise InputError(f"there is no simulator {name!r}, only learned, judge, {', '.join(MOST_RECORDS)}")
        return self._learned[name]

    def user_models(self) -> dict[str, FittedUserModel]:
        """Those that training needs, and those that cost nothing to fit."""
        config = self._config
        learned = not self.environment and (
            config.simulator == "learned" or config.judges_checkpoints or config.has_rule
        )
        return {name: self.user_model(name) for name in (*(self._learned if learned else ()), *MOST_RECORDS)}

    def simulator(self, name: str, part: int) -> Simulator:
        """Sessions of the users of a part of the log, played by the user model of this name."""
        data, config = self._data, self._config
        if self.environment and name in ("environment", "judge"):
            return EnvironmentSimulator(self.environment, config)
        return Simulator(self.user_model(name), data.shown, data.lists(part), config, data.item_rows - 1)

    @cached_property
    def session_features(self) -> session.Parameters:
        return self._record(
            "session_features", _USER_MODEL, session.Parameters, lambda: session.fit(self._data, self.embeddings)
        )

    @cached_property
    def warm_start(self) -> WarmStart:
        data = self._data
        if not data.log.has_impressions:
            return self._record("warm_start", _SUPERVISED, WarmStart, lambda: fit_warm_start(data, self.embeddings))
        return self._record(
            "warm_start", (*_SUPERVISED, *_USER_MODEL), WarmStart,
            lambda: fit_on_impressions(data, self.embeddings, self.session_features),
        )  # fmt: skip

    @cached_property
    def policy(self) -> PolicyParts:
        if not self._config.has_shortlist:
            return PolicyParts(self.embeddings)
        log, features, (fit, reads_history) = self._data.log, self.session_features, self.warm_start
        shortlist = ShortlistParts(
            features, History(fit.tables, fit.affinities) if reads_history else None,
            history.shortlist_size(self._data.item_rows, self._config.list_len), log.has_sessions, log.has_impressions,
        )  # fmt: skip
        return PolicyParts(self.embeddings, shortlist, fit.actor if self._config.warm_start else None)

    @cached_property
    def habits(self) -> PolicyParts:
        """The policy that keeps to the log's own habits. Its `warm_start` is all of its actor."""
        data = self._data
        fit = self._record("habits", _SUPERVISED, Supervised, lambda: fit_habits(data, self.embeddings))
        shortlist = ShortlistParts(
            self.session_features, History(fit.tables, fit.affinities), habits_size(data), data.log.has_sessions,
            by_session=False, sampled=True,
        )  # fmt: skip
        return PolicyParts(self.embeddings, shortlist, fit.actor)

    @property
    def reward_unit(self) -> float:
        """DDPG learns from rewards divided by this. `--pull` is a price in positives, so with it that is one."""
        return session.mean_positive(self._data) if self._config.warm_start else 1.0

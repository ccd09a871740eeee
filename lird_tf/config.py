"""The settings of a run. Each field is also a flag, and carries its help text and its bounds."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from lird_tf.errors import InputError
from lird_tf.rewards import Rewards

EXAMPLE_LOG = "example:groceries"
FILES, LOG, SHAPE, SIMULATOR, NETWORKS, DDPG = (
    "Files",
    "Reading the log",
    "Split, states and lists",
    "Simulator",
    "Networks",
    "DDPG",
)


def setting(
    group: str, default: Any, text: str, within: tuple[float, float] | None = None, choices: tuple[str, ...] = ()
) -> Any:
    return field(default=default, metadata={"group": group, "help": text, "within": within, "choices": choices})


def check_bounds(settings: Any) -> None:
    for one in fields(settings):
        value, within, choices = getattr(settings, one.name), one.metadata["within"], one.metadata["choices"]
        if within and not (math.isfinite(value) and within[0] <= value <= within[1]):
            raise InputError(f"--{one.name}={value} must be between {within[0]:.10g} and {within[1]:.10g}")
        if choices and value not in choices:
            raise InputError(f"--{one.name}={value!r} must be one of {', '.join(choices)}")


@dataclass(frozen=True)
class Config:
    log: str = setting(
        FILES, "", f"The event log: CSV, TSV, JSON Lines or Parquet; a folder or a glob; or {EXAMPLE_LOG}."
    )
    run_dir: str = setting(FILES, "", "The folder that receives the run.")
    items: str = setting(FILES, "", "A table of item names, with the columns item and name.")
    embeddings: str = setting(FILES, "", "A table of your own item vectors: item, then --item_dim columns of numbers.")
    reuse: str = setting(FILES, "", "A run, or a folder of runs. Stages are copied where log and settings agree.")

    user_col: str = setting(LOG, "", "The column of user ids, if it is not user.")
    item_col: str = setting(LOG, "", "The column of item ids, if it is not item.")
    time_col: str = setting(
        LOG, "", "The column of times, or two, as in Date,Time. Without one, the file's order counts."
    )
    feedback_col: str = setting(LOG, "", "The column of feedback, if it is not feedback. Without one, rows are clicks.")
    session_col: str = setting(LOG, "", "The column of visits or baskets. Without one, a user is one session.")
    list_col: str = setting(LOG, "", "The column that joins rows shown together, if it is not list.")
    position_col: str = setting(LOG, "", "The column of places in a shown list. Without one, the rows' order counts.")
    quantity_col: str = setting(LOG, "", "The column of quantities, if it is not quantity. Returns are left out.")
    shown_col: str = setting(LOG, "", "The column that holds the shown list, a|b|c, beside the item that was taken.")
    name_col: str = setting(LOG, "", "The column of item names, in --items or else in the log.")
    columns: str = setting(LOG, "", "The names of the columns of a file without a header, as in user,item,time.")
    item_columns: str = setting(LOG, "", "The same for --items, as in item,name,genres.")
    log_kind: str = setting(
        LOG, "auto", "What the rows are: items that users took, rated or were shown. auto follows most of the rows.",
        choices=("auto", "positives", "ratings", "impressions"),
    )  # fmt: skip
    encoding: str = setting(LOG, "utf-8", "The encoding of text files.")
    where: str = setting(LOG, "", "Keeps the rows that pass, as in: Item != NONE and Price > 0. It may be repeated.")
    anonymous: str = setting(LOG, "", "More user ids that stand for nobody, as in 0,-1. Blank, null and guest do.")
    time_format: str = setting(LOG, "", "The format of times that are neither numbers nor ISO 8601, as in %m-%d.")
    rewards: str = setting(
        LOG,
        "",
        "The reward of each label or code, as in skip:0,click:1,order:5; 0 is a skip. "
        "Ratings take thresholds: 4+:1,5+:5. Without it, usual words and ratings have defaults.",
    )

    split: str = setting(
        SHAPE, "users", "Hold out a fifth of the users, or the last 30% of sessions by time.", choices=("users", "time")
    )
    repeats: str = setting(
        SHAPE, "auto", "When an item may come back: never, in a later session, or always. auto follows the log.",
        choices=("auto", "never", "session", "always"),
    )  # fmt: skip
    seed: int = setting(SHAPE, 0, "The same seed gives the same run.", (0, 2**32 - 1))
    weights_len: int = setting(SHAPE, 12, "N, the number of items in a state.", (1, 200))
    item_dim: int = setting(SHAPE, 30, "The size of an item's embedding.", (1, 2048))
    list_len: int = setting(SHAPE, 4, "K, the number of items in a list.", (1, 100))

    simulator: str = setting(
        SIMULATOR, "learned", "A learned ensemble, or a cosine form. lird_tf.train(env) sets environment.",
        choices=("learned", "grouped", "per_record", "reference", "environment"),
    )  # fmt: skip
    alpha: float = setting(SIMULATOR, 0.2, "The weight of the state in a cosine simulator's similarity.", (0, 1))
    sigma: float = setting(SIMULATOR, 0.9, "The discount from one position of a list to the next.", (0, 1))
    ensemble: int = setting(SIMULATOR, 1, "The number of learned models to train against. The judge is extra.", (1, 16))
    simulator_steps: int = setting(SIMULATOR, 0, "Steps to fit each learned model. 0 follows the log.", (0, 1e7))

    actor: str = setting(NETWORKS, "gru", "A GRU, or position weights and the top K.", choices=("gru", "pooled"))
    critic: str = setting(
        NETWORKS, "per_item", "A GRU with a term for each item, a GRU with 2 hidden layers, or an LSTM with 4.",
        choices=("per_item", "gru", "lstm"),
    )  # fmt: skip
    gru_units: int = setting(NETWORKS, 32, "The size of the recurrent state of actor and critic.", (1, 4096))
    gru_activation: str = setting(NETWORKS, "tanh", "The activation of a GRU's new state.", choices=("tanh", "relu"))
    warm_start: bool = setting(
        NETWORKS, True, "Start the actor from a supervised fit, and hold it near that by --pull."
    )
    item_space: str = setting(
        NETWORKS, "auto", "Pick from a shortlist with signals from a customer's long history, or from all embeddings. "
        "auto is shortlist with a warm start.", choices=("auto", "shortlist", "catalogue"),
    )  # fmt: skip
    weight_length: str = setting(
        NETWORKS, "auto", "Whether the actor's weight vectors have length 1. auto is free with a warm start.",
        choices=("auto", "free", "unit"),
    )  # fmt: skip

    episodes: int = setting(DDPG, 0, "Sessions to train on, rounded up to whole batches. 0 follows the log.", (0, 1e9))
    episode_len: int = setting(DDPG, 0, "Lists in a simulated session. 0 follows the log.", (0, 10_000))
    random_lists: int = setting(
        DDPG, 50_000, "For lird_tf.train(env): the lists that a random policy shows first, to make a log.", (1, 1e8)
    )
    parallel_sessions: int = setting(DDPG, 128, "Sessions simulated side by side.", (1, 4096))
    updates_per_step: int = setting(DDPG, 3, "Updates after each step of those sessions; fewer as they end.", (1, 1000))
    batch_size: int = setting(DDPG, 128, "Transitions in an update.", (1, 8192))
    gamma: float = setting(DDPG, -1.0, "The discount from one list to the next. -1 follows the log.", (-1, 1))
    tau: float = setting(DDPG, 0.05, "The share by which an update moves the target networks.", (0, 1))
    actor_lr: float = setting(DDPG, 1e-3, "The actor's learning rate.", (0, 1))
    critic_lr: float = setting(DDPG, 2e-3, "The critic's learning rate.", (0, 1))
    pull: float = setting(
        DDPG,
        0.0,
        "The price, in positives, of an item that the warm start finds e times less likely. 0 follows the log.",
        (0, 100),
    )
    noise: float = setting(
        DDPG,
        0.1,
        "The exploration noise, as a share of a weight vector's length or, on a shortlist, of a positive.",
        (0, 10),
    )
    noise_theta: float = setting(
        DDPG, 1.0, "How fast Ornstein-Uhlenbeck noise forgets. 1 is independent noise.", (0, 1)
    )
    replay_size: int = setting(DDPG, 50_000, "Transitions that replay holds.", (1, 1e7))
    replay_from_log: bool = setting(DDPG, False, "Fill replay with the log's transitions first. Needs --nowarm_start.")
    priority_alpha: float = setting(DDPG, 0.6, "How strongly replay follows priorities. 0 is uniform.", (0, 1))
    priority_beta: float = setting(DDPG, 1.0, "How fully importance weights undo the priorities.", (0, 1))
    checkpoint: str = setting(
        DDPG, "auto", "DDPG's policy is the latest checkpoint near the judge's best, or the last. "
        "auto is judged with a warm start.", choices=("auto", "judged", "last"),
    )  # fmt: skip
    ship: str = setting(
        DDPG, "auto", "Ship what the rule allows, or DDPG's policy unchecked. auto is rule with a warm start.",
        choices=("auto", "rule", "ddpg"),
    )  # fmt: skip

    def __post_init__(self) -> None:
        check_bounds(self)
        Rewards.parse(self.rewards)
        if -1 < self.gamma < 0:
            raise InputError(f"--gamma={self.gamma} must be between 0 and 1, or -1 to follow the log")
        if self.replay_size < self.batch_size:
            raise InputError(f"--replay_size={self.replay_size} must be at least --batch_size={self.batch_size}")
        catalogue = "--nowarm_start" if self.warm_start else "--item_space=catalogue"
        if self.has_shortlist and self.actor == "pooled":
            raise InputError(f"--actor=pooled weighs embeddings alone, so it needs {catalogue}")
        if self.has_shortlist and self.replay_from_log:
            raise InputError(f"--replay_from_log needs {catalogue}, because logged lists fall outside the shortlist")
        if self.warm_start and not self.has_shortlist:
            raise InputError("--item_space=catalogue needs --nowarm_start, because the warm start ranks a shortlist")
        if self.has_rule and not self.warm_start:
            raise InputError("--ship=rule needs --warm_start, which the rule falls back on")

    def _is(self, value: str, with_warm_start: str) -> bool:
        return self.warm_start if value == "auto" else value == with_warm_start

    @property
    def has_shortlist(self) -> bool:
        return self._is(self.item_space, "shortlist")

    @property
    def unit_length(self) -> bool:
        return not self._is(self.weight_length, "free")

    @property
    def judges_checkpoints(self) -> bool:
        return self._is(self.checkpoint, "judged")

    @property
    def has_rule(self) -> bool:
        return self._is(self.ship, "rule")

    @property
    def rounds(self) -> int:
        return -(-self.episodes // self.parallel_sessions)

    @property
    def reward_values(self) -> tuple[float, ...]:
        return Rewards.parse(self.rewards).values

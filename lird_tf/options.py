"""The flags of the modes other than training. They are no part of a run's settings."""

from dataclasses import dataclass

from lird_tf.config import check_bounds, setting
from lird_tf.errors import InputError

USING, TESTING, RECOMMENDING, SWEEPING = "Using a run", "--mode=test", "--mode=recommend", "--mode=sweep"
POLICIES = ("shipped", "warm_start", "ddpg", "ddpg_last", "habits")
BASELINES = ("random", "popularity", "own frequency", "EASE", "greedy", "CF", "FM", "DNN", "RNN", "DQN")


@dataclass(frozen=True)
class Options:
    policy: str = setting(
        USING, "shipped", "The policy to use; ddpg is the checkpoint that the judge chose.", choices=POLICIES
    )
    output: str = setting(
        USING, "", "A new file for check or recommend, or a new folder for export (RUN_DIR/export/N)."
    )
    format: str = setting(
        USING, "auto", "The form of that file. auto follows its name, as in lists.csv.gz.",
        choices=("auto", "table", "csv", "tsv", "jsonl", "parquet"),
    )  # fmt: skip

    test_sessions: int = setting(TESTING, 100, "Simulated sessions of test users.", (2, 100_000))
    short_session: int = setting(TESTING, 20, "Items shown in a short session.", (1, 100_000))
    long_session: int = setting(TESTING, 100, "Items shown in a long session.", (1, 100_000))
    frozen: bool = setting(TESTING, False, "Test only the frozen policy, which does not learn within a session.")
    judge: str = setting(
        TESTING, "learned", "The user model of the test sessions. learned is one that was held out of training.",
        choices=("learned", "grouped", "per_record", "reference"),
    )  # fmt: skip
    baselines: str = setting(TESTING, "all", f"all, none, or some of: {','.join(BASELINES)}.")
    against: str = setting(TESTING, "", "With a later --log: another run, to score on the same events.")

    user: str = setting(RECOMMENDING, "", "One user of the log. Without this or --history, all users.")
    history: str = setting(RECOMMENDING, "", 'Item ids, oldest first, as a CSV row: bread,"milk, whole".')
    exclude: str = setting(RECOMMENDING, "", "Item ids that may not be shown, as a CSV row.")
    available: str = setting(RECOMMENDING, "", "A file of the only item ids that may be shown.")

    vary: str = setting(SWEEPING, "", "A flag and its values, as in gamma=0,0.9 or rewards=A|B. It may be repeated.")
    jobs: int = setting(SWEEPING, 0, "Runs at a time on this machine. 0 is one for each core.", (0, 1024))
    ray_address: str = setting(SWEEPING, "", "A running Ray cluster to use instead. Its nodes must share --run_dir.")

    def __post_init__(self) -> None:
        check_bounds(self)
        if self.short_session > self.long_session:
            raise InputError(f"--short_session={self.short_session} is longer than --long_session={self.long_session}")
        self.baseline_names()

    def baseline_names(self) -> list[str]:
        wanted = {name.strip().casefold().replace("_", " ") for name in self.baselines.split(",")}
        if unknown := wanted - {"all", "none", *map(str.casefold, BASELINES)}:
            raise InputError(f"--baselines has no {min(unknown)!r}; give all, none, or some of {','.join(BASELINES)}")
        return [name for name in BASELINES if wanted & {"all", name.casefold()}]

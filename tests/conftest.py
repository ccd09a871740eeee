import os
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import bait_world
import grocery_world
import pandas as pd
import pytest
from hypothesis import settings

from lird_tf import Config, Recommender, flags, main
from lird_tf.data.dataset import load_dataset
from lird_tf.nets.graph import new_session
from lird_tf.storage.folder import RunFolder
from lird_tf.training.stages import Stages
from lird_tf.training.start import train_run

settings.register_profile("seeded", derandomize=True, database=None, max_examples=40, deadline=None)
settings.load_profile("seeded")


@pytest.fixture
def sess():
    with new_session() as session:
        yield session


@pytest.fixture(scope="session")
def shop_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "events.csv"
    grocery_world.make_log(users=1000).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def shop_config(shop_log):
    """The defaults, but for the length of a list."""
    return Config(log=str(shop_log), run_dir=str(shop_log.with_name("run")), list_len=grocery_world.LIST_LEN)


@pytest.fixture(scope="session")
def shop_data(shop_config):
    return load_dataset(shop_config)


@pytest.fixture(scope="session")
def shop_run(shop_log, shop_config):
    train_run(shop_config)
    return shop_log.with_name("run")


@pytest.fixture(scope="session")
def shop_stages(shop_data, shop_run):
    return Stages(shop_data, RunFolder(shop_run))


@pytest.fixture(scope="session")
def bait_config(tmp_path_factory):
    """The defaults, on a smaller budget."""
    folder = tmp_path_factory.mktemp("bait")
    bait_world.make_log(users=2000).to_csv(folder / "log.csv", index=False)
    files = {"log": str(folder / "log.csv"), "run_dir": str(folder / "run")}
    return Config(**files, list_len=bait_world.LIST_LEN, weights_len=2, simulator_steps=200, episodes=2048)


@pytest.fixture(scope="session")
def bait_run(bait_config):
    train_run(bait_config)
    return Path(bait_config.run_dir)


@pytest.fixture(scope="session")
def purchases(tmp_path_factory):
    """A log of positives only, in baskets."""
    log, path = grocery_world.make_log(users=60), tmp_path_factory.mktemp("purchases") / "log.csv"
    log = log[log.feedback != "skip"].assign(session=log.list // 5).drop_duplicates(["user", "session", "item"])
    log[["user", "session", "item", "time"]].to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def positives_config(purchases):
    """Replay is smaller than the run, so that resuming has to rebuild one that has wrapped around."""
    small = {"weights_len": 2, "simulator_steps": 10, "parallel_sessions": 8, "batch_size": 16, "replay_size": 100}
    return Config(log=str(purchases), run_dir=str(purchases.with_name("run")), episodes=72, **small)


@pytest.fixture(scope="session")
def positives_run(positives_config):
    """A short run of the default method, whose policy reads long histories through its tables."""
    train_run(positives_config)
    return Path(positives_config.run_dir)


@pytest.fixture(scope="session")
def paper_run(purchases, tmp_path_factory):
    """A short run of paper.cfg, whose items have awkward names."""
    folder = tmp_path_factory.mktemp("paper")
    names = pd.DataFrame({"item": grocery_world.ITEMS, "name": grocery_world.AWKWARD * 4})
    names.to_csv(folder / "names.csv", index=False)
    words = [f"--log={purchases}", f"--run_dir={folder / 'run'}", f"--items={folder / 'names.csv'}", "--episodes=6"]
    train_run(flags.parse(["--flagfile=paper", *words, "--weights_len=3", "--batch_size=8"]).config)
    return folder / "run"


@pytest.fixture
def lird(capsys):
    """Runs a command line in this process, and returns what it printed."""

    def run(*words):
        capsys.readouterr()
        main.dispatch(flags.parse(list(words)))
        return capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def shop_model(shop_run):
    return Recommender.load(shop_run)

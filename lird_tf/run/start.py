"""The way into a run. All that can be wrong with the user's input is found here, before TensorFlow loads."""

from lird_tf.config import Config
from lird_tf.data.dataset import load_dataset
from lird_tf.errors import InputError
from lird_tf.run.folder import RunFolder


def train(config: Config) -> str:
    """Trains into the run folder, unless that run is finished already. Returns its report."""
    if not config.log or not config.run_dir:
        raise InputError("give --log, the event log, and --run_dir, the folder for the run; see --help")
    if config.reuse:
        RunFolder(config.reuse).config()
    data, folder = load_dataset(config), RunFolder(config.run_dir)
    with folder.claim(data.config, data.digest(data.names)):
        print(data.log.summary, flush=True)
        if folder.finished:
            print(f"{folder.path} holds this run, finished. Its report:")
        else:
            from lird_tf.run.training import run

            run(data, folder)
        return folder.read_text("report.txt")

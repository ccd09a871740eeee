"""`--mode=train`."""

from lird_tf.flags import Command
from lird_tf.training.start import train_run


def train_command(command: Command) -> None:
    print(train_run(command.config))

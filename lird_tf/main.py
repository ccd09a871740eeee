"""The command line: flags in, one call out."""

import logging
import os
import sys

from absl import app
from absl.flags import FLAGS

from lird_tf import flags
from lird_tf.config import Config
from lird_tf.errors import InputError


def _parse(argv: list[str]) -> Config:
    if len(argv) == 1 or {"-h", "--help", "--helpshort", "--helpfull"} & set(argv):
        print(flags.help_text())
        sys.exit(0)
    FLAGS.mark_as_parsed()
    return flags.parse(argv[1:])


def _train(config: Config) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # tf.compat.v1 warns of its own deprecated insides, which a user can do nothing about.
    logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)
    from lird_tf.run.start import train  # After the flags are checked and the environment is set.

    print(train(config))


def main() -> None:
    try:
        app.run(_train, flags_parser=_parse)
    except (InputError, OSError) as error:
        sys.exit(f"lird: {error}")
    except KeyboardInterrupt:
        sys.exit("lird: interrupted; the same command goes on from the finished stages")


if __name__ == "__main__":
    main()

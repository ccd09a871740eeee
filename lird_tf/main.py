"""The command line: flags in, one call out."""

import gc
import importlib
import io
import logging
import os
import signal
import sys

from absl import app
from absl.flags import FLAGS

from lird_tf import flags
from lird_tf.errors import InputError
from lird_tf.quiet import quiet_tensorflow


def _parse(argv: list[str]) -> flags.Command:
    if len(argv) == 1 or {"-h", "--help", "--helpshort", "--helpfull"} & set(argv):
        print(flags.help_text())
        sys.exit(0)
    FLAGS.mark_as_parsed()
    return flags.parse(argv[1:])


def dispatch(command: flags.Command) -> None:
    if not command.run_dir and command.mode != "check":
        raise InputError("give --run_dir, the folder of the run; see --help")
    # Imported once the flags are checked. Each mode checks its files before it imports TensorFlow.
    getattr(importlib.import_module(f"lird_tf.cli.{command.mode}"), f"{command.mode}_command")(command)


def _run(command: flags.Command) -> None:
    quiet_tensorflow()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger().setLevel(logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    dispatch(command)
    gc.freeze()  # Else Python walks all of TensorFlow's objects once more at exit.


def main() -> None:
    try:
        app.run(_run, flags_parser=_parse)
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (InputError, OSError) as error:
        sys.exit(f"lird: {error}")
    except KeyboardInterrupt:
        print("lird: interrupted; the same command goes on from what is saved", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()

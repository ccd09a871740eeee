"""Between a Config and its flags: the command line, flagfiles and `--help`."""

import difflib
import itertools
import textwrap
from dataclasses import fields
from pathlib import Path
from typing import Any

from absl import flags

from lird_tf.config import Config
from lird_tf.errors import InputError, first_line

USAGE = """\
Trains a LIRD recommender on an event log.

  lird --log=events.csv --run_dir=runs/shop
  lird --flagfile=flags/groceries.cfg [--flag=value ...]

A log needs the column item, and user or session; time, feedback and list are optional.
A flagfile has one flag a line. Later flags win. --noNAME turns a switch off.
--mode=train is the default mode."""

_DEFINE: dict[type, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_bool,
}


def parse(words: list[str]) -> Config:
    values = flags.FlagValues()
    flags.DEFINE_enum("mode", "train", ["train"], "What to do.", flag_values=values)
    for setting in fields(Config):
        _DEFINE[type(setting.default)](setting.name, setting.default, setting.metadata["help"], flag_values=values)
    try:
        stray = values(["lird", *_expand(words, ())])[1:]
    except flags.UnrecognizedFlagError as error:
        close = difflib.get_close_matches(error.flagname, list(values), 1)
        cure = f"did you mean --{close[0]}?" if close else "see --help"
        raise InputError(f"there is no flag {'--' + error.flagname!r}; {cure}") from None
    except flags.Error as error:
        raise InputError(first_line(error)) from None
    if stray:
        raise InputError(f"{stray[0]!r} is not a flag; write flags as --name=value")
    return Config(**{setting.name: getattr(values, setting.name) for setting in fields(Config)})


def _expand(words: list[str], parents: tuple[Path, ...]) -> list[str]:
    """Replaces each flagfile by its flags. absl's reader takes a BOM or an indented comment for an argument."""
    expanded, remaining = [], iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            expanded.append(word)
            continue
        path = (parents[-1].parent if parents else Path()) / (value if equals else next(remaining, ""))
        if path.resolve() in parents:
            raise InputError(f"the flagfile {path} includes itself")
        expanded += _expand(_read(path), (*parents, path.resolve()))
    return expanded


def _read(path: Path) -> list[str]:
    try:
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except OSError as error:
        raise InputError(f"cannot read the flagfile {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"the flagfile {path} is not UTF-8; save it as UTF-8") from None
    words = []
    for number, line in enumerate(lines, 1):
        if line.startswith("--"):
            name, equals, value = (part.strip() for part in line.partition("="))
            quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
            words.append(name + equals + (value[1:-1] if quoted else value))
        elif line and not line.startswith(("#", "//")):
            raise InputError(f"{path}, line {number}: {line!r} is not a flag; write it as --name=value")
    return words


def as_flagfile(config: Config) -> str:
    return "".join(f"--{setting.name}={getattr(config, setting.name)}\n" for setting in fields(config))


def help_text() -> str:
    lines = [USAGE]
    for group, settings in itertools.groupby(fields(Config), lambda setting: setting.metadata["group"]):
        lines.append(f"\n{group}")
        for setting in settings:
            choices = setting.metadata["choices"]
            text = setting.metadata["help"] + (f" ({'|'.join(choices)})" if choices else "")
            lines.append(f"  --{setting.name}={setting.default}")
            lines.append(textwrap.fill(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 6))
    return "\n".join(lines)

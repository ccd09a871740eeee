"""Between settings and their flags: the command line, flagfiles and `--help`."""

import difflib
import itertools
import os
import re
import textwrap
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from lird_tf.config import FILES, LOG, Config
from lird_tf.errors import InputError, first_line
from lird_tf.options import RECOMMENDING, SWEEPING, TESTING, USING, Options

USAGE = """\
LIRD turns an event log into a recommender of whole lists.

  lird --mode=check --log=events.csv             how the log is read; --output=FILE gets its events
  lird --log=events.csv --run_dir=runs/shop      train; the same command resumes
  lird --mode=test --run_dir=runs/shop           compare with baselines; --log=NEWER scores later events
  lird --mode=recommend --run_dir=runs/shop      lists for all users, --user or --history
  lird --mode=export --run_dir=runs/shop         a SavedModel for TF Serving
  lird --mode=sweep --log=events.csv --run_dir=runs/sweep --vary=seed=0,1,2

A log needs the column item, and user or session; time, feedback and list are optional.
Usual names, such as user_id and timestamp, need no flag; --ROLE_col=none ignores a column.
--flagfile=FILE reads one flag a line; groceries, paper and reference name the bundled files.
Later flags win. --noNAME turns a switch off."""

MODES = {
    "check": (),
    "train": (),
    "test": (USING, TESTING),
    "recommend": (USING, RECOMMENDING),
    "export": (USING,),
    "sweep": (USING, TESTING, SWEEPING),
}
_WRITERS = {"output": ["check", "recommend", "export"], "format": ["check", "recommend"]}
SETTINGS = {one.name: one for one in (*fields(Config), *fields(Options))}
_JOINERS = {"where": " and ", "vary": "\n"}  # Flags that may be repeated.
_DEFINE: dict[type, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_bool,
}


class Command(NamedTuple):
    mode: str
    settings: dict[str, Any]  # The fields of Config that were given.
    options: Options
    given: frozenset[str]

    @property
    def run_dir(self) -> str:
        return self.settings.get("run_dir", "")

    @property
    def config(self) -> Config:
        return Config(**self.settings)

    def reading(self, trained: Config) -> Config:
        """A run's settings, with the given flags for reading a log. Other settings cannot change after training."""
        free = {
            name: value for name, value in self.settings.items() if SETTINGS[name].metadata["group"] in (FILES, LOG)
        }
        for name, value in self.settings.items():
            follows_log = value == SETTINGS[name].default and value in (0, -1, "auto")
            if name not in free and name != "episodes" and not follows_log and value != getattr(trained, name):
                raise InputError(f"the run was trained with --{name}={getattr(trained, name)}; drop --{name}={value}")
        return replace(trained, **free)


def parse(words: list[str]) -> Command:
    values = flags.FlagValues()
    flags.DEFINE_enum("mode", "train", list(MODES), "What to do.", flag_values=values)
    for name, one in SETTINGS.items():
        define: Any = flags.DEFINE_multi_string if name in _JOINERS else _DEFINE[type(one.default)]
        define(name, one.default, one.metadata["help"], flag_values=values)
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
    given: dict[str, Any] = {name: values[name].value for name in SETTINGS if values[name].present}
    given |= {name: value.lower() for name, value in given.items() if SETTINGS[name].metadata["choices"]}
    given |= {name: joiner.join(filter(None, given[name])) for name, joiner in _JOINERS.items() if name in given}
    options = {one.name: given[one.name] for one in fields(Options) if one.name in given}
    for name in options:
        modes = [mode for mode, groups in MODES.items() if SETTINGS[name].metadata["group"] in groups]
        modes = _WRITERS.get(name, modes)
        if values.mode not in modes:
            raise InputError(f"--{name} needs --mode={' or '.join(modes)}")
    settings = {name: value for name, value in given.items() if name not in options}
    if values.mode in ("check", "train"):
        Config(**settings)  # A bad value is refused before anything is imported.
    return Command(values.mode, settings, Options(**options), frozenset(given))


def _expand(words: list[str], parents: tuple[Path, ...]) -> list[str]:
    """Replaces each flagfile by its flags. absl's reader takes a BOM or an indented comment for an argument."""
    expanded, remaining = [], iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            expanded.append(word)
            continue
        named = Path(os.path.expanduser(value if equals else next(remaining, "")))
        path = (parents[-1].parent if parents else Path()) / named
        if not path.is_file() and named.parent == Path():
            path = _bundled(named.name) or path
        if path.resolve() in parents:
            raise InputError(f"the flagfile {path} includes itself")
        expanded += _expand(_read(path), (*parents, path.resolve()))
    return expanded


def _bundled(name: str) -> Path | None:
    """An installed package holds the flagfiles; a checkout has them beside it."""
    package = Path(__file__).parent
    files = (
        folder / f"{name.removesuffix('.cfg')}.cfg" for folder in (package / "flagfiles", package.parent / "flags")
    )
    return next(filter(Path.is_file, files), None)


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
            words.append(_flag(line, f"{path}, line {number}"))
        elif line and not line.startswith(("#", "//")):
            raise InputError(f"{path}, line {number}: {line!r} is not a flag; write it as --name=value")
    return words


def _flag(line: str, place: str) -> str:
    """A comment may follow a flag, but after free text without quotes it could be part of the value."""
    if quoted := re.fullmatch(r"""([^\s=]+)\s*=\s*(["'])(.*)\2(\s+#.*)?""", line):
        return f"{quoted[1].lower()}={quoted[3]}"
    flag, *comment = re.split(r"\s#", line, maxsplit=1)
    name, equals, value = (part.strip() for part in flag.partition("="))
    one = SETTINGS.get(name.lower().lstrip("-"))
    if comment and one and one.type is str and not one.metadata["choices"]:
        raise InputError(f"{place}: put the value of {name} in quotes, to show whether the # starts a comment")
    return name.lower() + equals + value


def as_flagfile(config: Config) -> str:
    """Quotes keep a value whole that has a #, or spaces or quotes at its ends."""
    values = {one.name: str(getattr(config, one.name)) for one in fields(config)}
    return "".join(
        f'--{name}="{value}"\n' if value != value.strip(" '\"") or "#" in value else f"--{name}={value}\n"
        for name, value in values.items()
    )


def help_text() -> str:
    lines = [USAGE]
    for group, settings in itertools.groupby(SETTINGS.values(), lambda one: one.metadata["group"]):
        lines.append(f"\n{group}")
        for one in settings:
            choices = one.metadata["choices"]
            text = one.metadata["help"] + (f" ({'|'.join(choices)})" if choices else "")
            lines.append(f"  --{one.name}={one.default}")
            lines.append(textwrap.fill(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 6))
    return "\n".join(lines)

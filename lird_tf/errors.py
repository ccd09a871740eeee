"""The one exception that stands for a user's mistake."""

from collections.abc import Iterable


class InputError(ValueError):
    """A flag, file or argument is wrong. The message is one line that names the cause and the cure."""


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quotes values for a message. `repr` keeps line breaks and control codes out of it."""
    quoted = [repr(str(value)[:60]) for value in values]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def printable(text: str) -> str:
    """A user's text that cannot break a line or send codes to a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def first_line(error: Exception) -> str:
    """The gist of a library's exception, safe to print."""
    return repr(str(error).strip().partition("\n")[0][:200])[1:-1]

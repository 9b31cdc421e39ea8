"""What the library raises and warns with."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Notify = Callable[[str], None]
"""Takes news of slow work, such as a download."""
_AT_COMMAND_LINE = ContextVar("at_command_line", default=False)


class CrfnerError(ValueError):
    """A fault in the user's input or request. The message gives the place, cause and remedy."""


class CrfnerWarning(UserWarning):
    """Input that was repaired, or a request that will probably not do what the user hopes."""


def error_at(path: str | os.PathLike[str], line: int | None, cause: str) -> CrfnerError:
    """An error that opens with `path:line:`, which editors and terminals can follow."""
    place = os.fspath(path) if line is None else f"{os.fspath(path)}:{line}"
    return CrfnerError(f"{place}: {cause}")


def warn(message: str | CrfnerError) -> None:
    """It is reported at the line that called the function which warns."""
    warnings.warn(str(message), CrfnerWarning, stacklevel=3)


def not_installed(error: ModuleNotFoundError) -> CrfnerError:
    """For an install that was made without all of crfner's dependencies."""
    package = (error.name or "").partition(".")[0]
    return CrfnerError(
        f"this needs the package {package}, which is not installed; install crfner with its "
        "dependencies (in a clone: pip install .)"
    )


def option(name: str, value: object = None) -> str:
    """An option as this user would write it, for a message. `name` is the Python keyword.

    ("keep_longest", True) is --keep-longest in a command, and keep_longest=True in a program.
    """
    if not _AT_COMMAND_LINE.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = f"--{name.replace('_', '-')}"
    return flag if value is None or value is True else f"{flag} {value}"


@contextmanager
def at_command_line() -> Iterator[None]:
    """Within this, messages name flags."""
    token = _AT_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _AT_COMMAND_LINE.reset(token)

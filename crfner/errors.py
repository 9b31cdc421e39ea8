"""What the library raises and warns with."""

import os


class CrfnerError(ValueError):
    """A fault in the user's input or request. The message gives the place, cause and remedy."""


class CrfnerWarning(UserWarning):
    """Input that was repaired, or a request that will probably not do what the user hopes."""


def error_at(path: str | os.PathLike[str], line: int | None, cause: str) -> CrfnerError:
    """An error that opens with `path:line:`, which editors and terminals can follow."""
    place = os.fspath(path) if line is None else f"{os.fspath(path)}:{line}"
    return CrfnerError(f"{place}: {cause}")

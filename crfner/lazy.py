"""Work that is put off until it is needed, so that a short command starts quickly."""

import functools
import re
import sys
from typing import TYPE_CHECKING, Any, cast

# `functools.cached_property` as Python 3.12 has it, without a lock. In 3.11 all instances share one
# lock. If a process forks while another thread is working such a property out, the child waits for
# that lock for ever. So what tagging uses is defined with this.
if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value


class _Pattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        """Each method is kept, so only its first call comes here."""
        if name.startswith("_"):
            raise AttributeError(name)
        method = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, method)
        return method


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`, but compiled when one of its methods is first used.

    Compiling takes up to 3 ms, and a command uses few of the patterns that it imports.
    """
    return cast(re.Pattern[str], _Pattern(pattern, flags))


class HasNative:
    """For a class whose cached property `native` is the engine's copy, which cannot be pickled."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "native"}

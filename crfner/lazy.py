"""`functools.cached_property` as Python 3.12 has it, without a lock.

In 3.11 all instances share one lock. If a process forks while another thread is working such a
property out, the child waits for that lock for ever. So what tagging uses is defined with this.
"""

import functools
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value

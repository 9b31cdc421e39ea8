"""A template says which views are joined into one attribute, and where they are read.

lower @ -2..2          the word at each of five offsets, with weights for each offset
lower lower @ -1 0     two words in a row, starting one back, and starting here
lower _ lower @ -1     the words on either side; _ skips a token
lower+shape            two views of one token; without @ the offset is 0
lower @ any 1..4       a bag: the word at any of these offsets, with one set of weights
lower @ elsewhere -1   the word before, wherever else this token's word stands in its document
"""

import re
from dataclasses import dataclass

from crfner.errors import CrfnerError

MAX_OFFSET = 20
_OFFSETS = re.compile(r"([-+]?\d{1,9})(?:\.\.([-+]?\d{1,9}))?")

Pattern = tuple[tuple[str, int], ...]
"""Each view's name, and how far after the pattern's first token it is read."""


@dataclass(frozen=True)
class Template:
    text: str
    pattern: Pattern
    offsets: tuple[int, ...]
    pooled: bool
    elsewhere: bool = False

    @classmethod
    def parse(cls, text: str) -> "Template":
        views, _, where = text.partition("@")
        pattern = tuple(
            (name, distance)
            for distance, token in enumerate(views.split())
            for name in token.split("+")
            if token != "_"
        )
        words = where.replace(",", " ").split()
        elsewhere = words[:1] == ["elsewhere"]
        words = words[elsewhere:] or ["0"]
        pooled = words[0] == "any"
        spans = [_OFFSETS.fullmatch(word) for word in words[pooled:]]
        if not pattern or pattern[0][1] or not spans or not all(spans):
            raise CrfnerError(f'cannot read the template {text!r}; write, say, "lower @ -2..2"')
        ends = [(int(span[1]), int(span[2] or span[1])) for span in spans if span]
        if any(not -MAX_OFFSET <= low <= high <= MAX_OFFSET - pattern[-1][1] for low, high in ends):
            raise CrfnerError(f"the offsets of {text!r} must rise, and stay within ±{MAX_OFFSET}")
        offsets = sorted({offset for low, high in ends for offset in range(low, high + 1)})
        return cls(text, pattern, tuple(offsets), pooled, elsewhere)

    @property
    def slots(self) -> int:
        """How many rows of weights each value has."""
        return 1 if self.pooled else len(self.offsets)

    @property
    def reach(self) -> int:
        return max(-self.offsets[0], self.offsets[-1] + self.pattern[-1][1], self.pattern[-1][1])

    def label(self, slot: int) -> str:
        """How the attributes of a slot are named: lower[-1]|lower[0]."""
        first, last = (
            (self.offsets[0], self.offsets[-1]) if self.pooled else (self.offsets[slot],) * 2
        )
        return "elsewhere:" * self.elsewhere + "|".join(
            f"{name}[{first + distance}{f'..{last + distance}' if self.pooled else ''}]"
            for name, distance in self.pattern
        )

"""Noticing text in a script that a model has hardly seen, in which it will find next to nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

import regex

from crfner.errors import warn

_SAMPLE_WORDS, _SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 5000, 16, 100
# Of the letters in a vocabulary. One of characters has a whole alphabet among thousands of Han.
_SEEN_IN_WORDS, _SEEN_IN_CHARACTERS = 0.02, 0.005
_FEWEST_LETTERS, _LEAST_SHARE = 10, 0.25  # of the input, in texts that are mostly in such a script


@cache
def _script(name: str) -> re.Pattern[str] | None:
    with suppress(regex.error):
        return regex.compile(rf"\p{{Script={name}}}")
    return None


@cache
def script_of(character: str) -> str | None:
    """Unicode's Script property, of a letter that has a script of its own.

    `regex` can test for a script, but not name one. So the candidates are from the letter's name.
    """
    if not character.isalpha():
        return None
    words = unicodedata.name(character, "").title().split()
    names = ["Han", *words[:2], " ".join(words[:2]), " ".join(words[:3]), "Canadian Aboriginal"]
    return next((name for name in names if (own := _script(name)) and own.match(character)), None)


def _letters(text: str) -> Counter[str]:
    """How many it has of each script."""
    counts = Counter[str]()
    for character, count in Counter(text).items():
        if script := script_of(character):
            counts[script] += count
    return counts


def seen_scripts(vocabulary: Iterable[str], by_character: bool) -> list[str]:
    """The commonest first."""
    words = list(vocabulary)
    counts = _letters("".join(words[:: 1 + len(words) // _SAMPLE_WORDS]))
    least = counts.total() * (_SEEN_IN_CHARACTERS if by_character else _SEEN_IN_WORDS)
    return [script for script, count in counts.most_common() if count >= least]


class ScriptWatch:
    """Looks at a sample of each batch of one input, and warns at most once."""

    def __init__(self, seen: Sequence[str]) -> None:
        self._seen, self._done = seen, not seen
        self._letters, self._foreign = 0, Counter[str]()

    def check(self, texts: Sequence[str]) -> None:
        if self._done:
            return
        for text in texts[:: 1 + len(texts) // _SAMPLE_TEXTS]:
            counts = _letters(text[:: 1 + len(text) // _SAMPLE_CHARACTERS])
            foreign = Counter({name: n for name, n in counts.items() if name not in self._seen})
            self._letters += counts.total()
            if 2 * foreign.total() > counts.total():
                self._foreign += foreign
        if self._foreign.total() >= max(_FEWEST_LETTERS, _LEAST_SHARE * self._letters):
            self._done = True
            warn(
                f"much of the text is in the {self._foreign.most_common(1)[0][0]} script, which "
                f"the model has hardly seen (it was trained on {', '.join(self._seen)}); its "
                "answers for that text will be poor"
            )

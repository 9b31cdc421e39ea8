"""Noticing text in a script that a model has hardly seen, in which it will find next to nothing."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from crfner.errors import warn
from crfner.lazy import cached_property

_SAMPLE_WORDS, _SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 5000, 16, 100
# Of the letters in a vocabulary. One of characters has a whole alphabet among thousands of Han.
_SEEN_IN_WORDS, _SEEN_IN_CHARACTERS = 0.02, 0.005
_FEWEST_LETTERS, _LEAST_SHARE = 10, 0.25  # of the input, in texts that are mostly in such a script


@cache
def _script(name: str) -> re.Pattern[str] | None:
    import regex  # slow to import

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
    if character.isascii():
        return "Latin"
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


class ScriptWatch:
    """Looks at a sample of each batch of one input, and warns at most once."""

    def __init__(self, vocabulary: Iterable[str], by_character: bool) -> None:
        """The `vocabulary` is the model's."""
        words = list(vocabulary)
        self._sample = "".join(words[:: 1 + len(words) // _SAMPLE_WORDS])
        self._least_seen = _SEEN_IN_CHARACTERS if by_character else _SEEN_IN_WORDS
        # This alone settles the commonest case, without the script of every letter in the sample.
        plain = sum(map(self._sample.count, string.ascii_lowercase))
        self._knows_ascii = plain >= self._least_seen * len(self._sample)
        self._letters, self._foreign, self._done = 0, Counter[str](), False

    @cached_property
    def seen(self) -> list[str]:
        """The scripts of the vocabulary, commonest first."""
        counts = _letters(self._sample)
        least = counts.total() * self._least_seen
        return [script for script, count in counts.most_common() if count >= least]

    def _is_foreign(self, script: str) -> bool:
        if script == "Latin" and self._knows_ascii:
            return False
        return bool(self.seen) and script not in self.seen

    def check(self, texts: Sequence[str]) -> None:
        if self._done:
            return
        for text in texts[:: 1 + len(texts) // _SAMPLE_TEXTS]:
            counts = _letters(text[:: 1 + len(text) // _SAMPLE_CHARACTERS])
            foreign = Counter({name: n for name, n in counts.items() if self._is_foreign(name)})
            self._letters += counts.total()
            if 2 * foreign.total() > counts.total():
                self._foreign += foreign
        if self._foreign.total() >= max(_FEWEST_LETTERS, _LEAST_SHARE * self._letters):
            self._done = True
            warn(
                f"much of the text is in the {self._foreign.most_common(1)[0][0]} script, which "
                f"the model has hardly seen (it was trained on {', '.join(self.seen)}); its "
                "answers for that text will be poor"
            )

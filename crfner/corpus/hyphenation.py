"""Mending words that a hyphen broke at the end of a line.

The hyphen is dropped (Tarn-wick), unless the word has one of its own (Anna-Lise, low-lying). What
shows that is a list of *forms* in lower case: "low-lying" for one word, "-based" and "anti-" for
parts of many, and "- und" for a word that follows a hanging hyphen, as in "Nord- und Südamerika".
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from itertools import chain

from crfner.corpus.marks import Change
from crfner.corpus.sentence import UNSPACED

MAX_FORMS = 2000
_SOFT = "\N{SOFT HYPHEN}"
BROKEN_WORD = re.compile(f"([-{_SOFT}])[ \t]*+(?:\r\n?|\n)[ \t]*+")
_LONGEST_PART = 40
_LEAST_PARTNERS = 2


@cache
def _word() -> re.Pattern[str]:
    import regex

    return regex.compile(r"[\p{L}\p{M}\p{N}]*+")


def _pairs(text: str, joint: str) -> Iterator[tuple[str, str]]:
    """The words on either side of each `joint`, where there are two."""
    for found in re.finditer(joint, text):
        if all(pair := _beside(text, *found.span())):
            yield pair[0].lower(), pair[1].lower()


def _beside(text: str, start: int, end: int) -> tuple[str, str]:
    before = _word().match(text[max(0, start - _LONGEST_PART) : start][::-1])
    after = _word().match(text, end, end + _LONGEST_PART)
    assert before and after  # the pattern matches nothing too
    return before[0][::-1], after[0]


def hyphenated_forms(text: str, split: bool) -> tuple[str, ...]:
    """Those of a corpus. `text` has a space where it was cut, and a tab for any other white space.
    `split` says whether the corpus makes a token of the hyphen in a word."""
    words = Counter(text.lower().split())
    pairs = Counter(_pairs(text, "-| - " if split else "-"))
    pairs = Counter({p: n for p, n in pairs.items() if n > words["".join(p)]})
    # A spaced dash looks like a hyphen that was split off, and may stand beside any common word.
    bound = {word for word, n in Counter(chain(*pairs)).items() if not split or 5 * n > words[word]}
    hanging = set(_pairs(text, "-(?<![A-Z]{2}-) | -\t"))  # but not -RRB-
    solid = "\n{}\n".format("\n".join(filter(str.isalpha, words)))
    forms: list[str] = []
    # A part must have more partners with a hyphen than without, or Mary-land would keep one.
    for partners, form, joined in (
        (Counter(second for _, second in hanging), "- {}", "{}\n"),
        (Counter(second for _, second in pairs if second in bound), "-{}", "{}\n"),
        (Counter(first for first, _ in pairs if first in bound), "{}-", "\n{}"),
    ):
        forms += [
            form.format(part)
            for part, n in partners.most_common(MAX_FORMS // 10)
            if n >= _LEAST_PARTNERS and n > solid.count(joined.format(part)) - (part in words)
        ]
    forms += ["-".join(pair) for pair, _ in pairs.most_common()]
    return tuple(sorted([form for form in forms if not re.search(r"\d", form)][:MAX_FORMS]))


def mended_words(text: str, forms: Collection[str]) -> Iterator[Change]:
    """The changes that make each broken word whole again."""
    own: set[tuple[str, str]] | None = None
    for found in BROKEN_WORD.finditer(text):
        (start, end), soft = found.span(), found[1] == _SOFT
        before, after = _beside(text, start, end)
        first, second = before.lower(), after.lower()
        spaced = before and after and not UNSPACED.search(before[-1] + after[0])
        # A capital opens a new part of the word, unless the word is all in capitals.
        in_capitals = len(before) > 1 and before.isupper() and after.isupper()
        goes_on = spaced and (in_capitals or not after[0].isupper())
        goes_on = goes_on and not (before[-1].isdigit() or after[0].isdigit())
        if soft:
            yield start, end if goes_on else start + 1, ""
        elif spaced and f"- {second}" in forms:
            yield start + 1, end, " "
        elif spaced:
            own = set(_pairs(text, "-")) if own is None else own
            listed = any(form in forms for form in (f"{first}-{second}", f"{first}-", f"-{second}"))
            # No typesetter leaves one letter behind, so e-mail and T-shirt keep their hyphens.
            kept = not goes_on or listed or (first, second) in own or len(before) == 1
            yield start + kept, end, ""

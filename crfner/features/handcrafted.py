"""The built-in views of a token's text.

Stored models name these views, so what one returns must never change. Add another instead. The
functions here define them, and csrc/views.h works the same values out for most words.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import NamedTuple

from crfner.bundled import bundled_folder
from crfner.features import _views
from crfner.features.repeats import recurrence
from crfner.features.stream import Guess
from crfner.features.views import ColumnView, View, WordView

_REPEAT = re.compile(r"(.)(?=\1)", re.DOTALL)
_FIFTH_REPEAT = re.compile(r"(.)(?=\1{4})", re.DOTALL)
_DIGIT = re.compile(r"\d")
_URL = re.compile(r"(?:https?://|www\.)\S", re.IGNORECASE)
_HUMPS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_HOST = r"(?:[^\s.@/:]++\.)+"
# The first that matches a whole token names its kind. Each must pass may_have_kind in csrc/views.h.
_KINDS = {
    "email": rf"[^\s@]++@{_HOST}[^\s\d.@]{{2,}}",
    "ip": r"\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?",
    "link": rf"{_HOST}(?:[a-z]{{2,6}}/\S*|com|org|net|edu|gov)",
    "date": r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?",
    "time": r"\d\d?(?::\d\d){1,2}(?:[ap]m)?|\d\d?[ap]m",
    "phone": r"(?!\d{4}-\d{4}$)[+(]{0,2}(?:\d\)?[-/]?){6,14}\d|\+?\d{2,4}(?:\.\d{2,4}){1,3}\.\d{4}",
}
_KIND = re.compile("(?ai)" + "|".join(f"(?P<{name}>{kind})" for name, kind in _KINDS.items()))
_LONGEST_OF_A_KIND = 254  # the limit of an e-mail address
_SIZED = re.compile(r"(prefix|suffix|grams|column)([1-9][0-9]?)")


def plain_lower(word: str) -> str:
    """Lower case, with full-width and other compatibility forms made plain."""
    return word.lower() if word.isascii() else unicodedata.normalize("NFKC", word).lower()


def lower(word: str) -> str:
    return "http://" if len(word) > 8 and _URL.match(word) else plain_lower(word)


_recent_lower = lru_cache(2**14)(lower)  # each view asks about the same words beyond ASCII


class _Classes(dict[int, str]):
    """A table for str.translate that fills itself in."""

    def __missing__(self, point: int) -> str:
        if 0x4E00 <= point <= 0x9FFF:  # as below, but quicker for the thousands in a Chinese text
            return self.setdefault(point, "Cjk")
        character = unicodedata.normalize("NFKC", chr(point))[0]
        category = unicodedata.category(character)
        by_category = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "d", "So": "☺", "Sk": "☺"}
        if category == "Lo":  # no case: the script is the best clue there is
            shape = unicodedata.name(character, "?")[:3].title()
        else:
            shape = "" if category[0] == "M" else by_category.get(category, character)
        if point < 0x10000:  # a bound on the table's size
            self[point] = shape
        return shape


_CLASSES = _Classes()


def shape(word: str) -> str:
    """I-10 is X-d, and McKinney XxXx."""
    if word.isascii():
        if word.isalpha() and word.islower():
            return "x"
        return _REPEAT.sub("", word[:40].translate(_CLASSES))[:8]
    if len(word) == 1:
        return _CLASSES[ord(word)]
    classes = [name for character in word[:40] if (name := _CLASSES[ord(character)])]
    return "".join([c for c, last in zip(classes, ["", *classes], strict=False) if c != last][:8])


def long_shape(word: str) -> str:
    """I-10 is X-dd, and McKinney XxXxxxx: runs are cut at four."""
    return _FIFTH_REPEAT.sub("", word[:16].translate(_CLASSES))


def digits(word: str) -> str | None:
    """The word with its digits made 0, if it has any: fm0000."""
    return None if word.isalpha() or not _DIGIT.search(word) else _DIGIT.sub("0", lower(word))


def tweet(word: str) -> str | None:
    if len(word) > 1 and word[0] in "@#":
        return "handle" if word[0] == "@" else "hashtag"
    return "url" if len(word) > 4 and _URL.match(word) else "retweet" if word == "RT" else None


def humps(word: str) -> list[str] | None:
    """The words run together in a hashtag or name: #MeyerlandFlood."""
    if word.islower() and word.isalpha():
        return None
    parts = [] if _URL.match(word) else _HUMPS.findall(word[:60])
    return [part.lower() for part in parts[:6]] if len(parts) > 1 or word[:1] in "@#" else None


def token_kind(word: str) -> str | None:
    """An e-mail address, a link, an IP address, a date, a time or a telephone number."""
    if _URL.match(word):
        return "link"
    found = _KIND.fullmatch(word) if len(word) <= _LONGEST_OF_A_KIND else None
    return found.lastgroup if found else None


@cache
def bundled_lists() -> dict[str, list[str]]:
    """The words of each bundled list, by its name."""
    paths = sorted(bundled_folder("lexicons").glob("*.txt"))
    return {path.stem: path.read_text("utf-8").split() for path in paths}


@cache
def bundled_abbreviations() -> dict[str, str]:
    lines = (bundled_folder("lexicons") / "abbreviations.tsv").read_text("utf-8").splitlines()
    return dict(line.split("\t") for line in lines)


def case(word: str) -> str:
    return "upper" if word.isupper() else "title" if word[:1].isupper() else "other"


def _marked(view: Callable[[str], str]) -> Callable[[str], str]:
    """A view of case has values of its own for a word whose case was guessed."""
    return lambda word: view(word) + word.case_mark if isinstance(word, Guess) else view(word)


_PER_WORD: dict[str, Callable[[str], object]] = {
    "bias": lambda word: "1",
    "word": lambda word: word.case_mark if isinstance(word, Guess) else word,
    "lower": lower,
    "shape": _marked(shape),
    "longshape": _marked(long_shape),
    "digits": digits,
    "length": lambda word: str(min(len(word), 12)),
    "case": _marked(case),
    "tweet": tweet,
    "humps": humps,
    "tokenkind": token_kind,
}


def _grams(size: int, word: str) -> list[str]:
    padded = f"<{lower(word)[:16]}>"
    return list(dict.fromkeys(padded[i : i + size] for i in range(len(padded) - size + 1)))


_OF_SIZE: dict[str, Callable[[int, str], object]] = {
    "prefix": lambda size, word: lower(word)[:size] if len(word) >= size else None,
    "suffix": lambda size, word: lower(word)[-size:] if len(word) >= size else None,
    "grams": _grams,
}
_RULE_NAMES = (*_PER_WORD, *_OF_SIZE, "listed")  # in the order of csrc/views.h


class Rule(NamedTuple):
    """A built-in view as the C takes it."""

    number: int
    size: int
    function: Callable[[str], object]
    listed: dict[str, int] = {}  # noqa: RUF012 (it is only read)


@dataclass(frozen=True)
class BuiltInView(WordView):
    rule: Rule

    @property
    def gives_lists(self) -> bool:
        return _RULE_NAMES[self.rule.number] in ("humps", "grams", "listed")


def listed_view(lists_of: Mapping[str, list[str]]) -> BuiltInView:
    """The lists that hold a word in lower case, without any full stops at its end."""

    def function(word: str) -> list[str] | None:
        return lists_of.get(plain_lower(word).rstrip("."))

    longest = max((len(word.encode("utf-8", "surrogatepass")) for word in lists_of), default=0)
    rule = Rule(_RULE_NAMES.index("listed"), longest, function, dict.fromkeys(lists_of, 0))
    return BuiltInView(lambda words: list(map(function, words)), rule)


def built_in_view(name: str) -> View | None:
    if name == "recurrence":
        return recurrence
    if name in _PER_WORD:
        rule = Rule(_RULE_NAMES.index(name), 0, _PER_WORD[name])
    elif sized := _SIZED.fullmatch(name):
        kind, size = sized[1], int(sized[2])
        if kind == "column":
            return ColumnView(size)
        rule = Rule(_RULE_NAMES.index(kind), size, partial(_OF_SIZE[kind], size))
    else:
        return None
    return BuiltInView(lambda words: _views.describe(rule, _recent_lower, tuple(words)), rule)


BUILT_IN_NAMES = (*_PER_WORD, "recurrence", "prefixN", "suffixN", "gramsN", "columnN")

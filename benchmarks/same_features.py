"""The features of crfner's default model, as a careful user of python-crfsuite would make them.

Whatever depends on one word is worked out once and remembered, and attributes are short byte
strings, which CRFsuite takes fastest. Nothing of crfner is imported, so none is in its memory.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

_EDGE, _BAG, _NEAR = "⟨edge⟩", 4, range(-2, 3)
_URL = re.compile(r"(?:https?://|www\.)\S", re.IGNORECASE)
_HUMPS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_DIGIT, _RUN, _LONG_RUN = re.compile(r"\d"), re.compile(r"(.)\1+"), re.compile(r"(.)\1{4,}")
_GUESSED = re.compile(r"\((?:usual|new)\)")  # how crfner marks a word whose case it guessed
_HOST = r"(?:[^\s.@/:]++\.)+"
_TOKEN_KIND = re.compile(
    rf"(?ai)(?P<email>[^\s@]++@{_HOST}[^\s\d.@]{{2,}})"
    r"|(?P<ip>\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?)"
    rf"|(?P<link>(?:https?://|www\.)\S+|{_HOST}(?:[a-z]{{2,6}}/\S*|com|org|net|edu|gov))"
    r"|(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?)"
    r"|(?P<time>\d\d?(?::\d\d){1,2}(?:[ap]m)?|\d\d?[ap]m)"
    r"|(?P<phone>(?!\d{4}-\d{4}$)[+(]{0,2}(?:\d\)?[-/]?){6,14}\d"
    r"|\+?\d{2,4}(?:\.\d{2,4}){1,3}\.\d{4})"
)
_CATEGORIES = {"Lu": "X", "Ll": "x", "Nd": "d", "Sk": "☺", "So": "☺"}
_CLASSES = {n: _CATEGORIES.get(unicodedata.category(chr(n)), chr(n)) for n in range(0x530)}
_OWN = ["bias", "word", "longshape", "digits", "tokenkind", "humps"]
_OWN += [f"{end}{size}" for end in ("prefix", "suffix") for size in (2, 3, 4)]
_OFFSETS = {"lower": _NEAR, "shape": _NEAR, "lists.name": _NEAR, "tweet": (-1, 0, 1)}
_OFFSETS |= dict.fromkeys(_OWN, (0,))
_PAIRS = [("lower", "lower"), ("shape", "shape"), ("lower", "shape"), ("shape", "lower")]
_BAGS, _TRIPLE = ("lower[-4..-1]", "lower[1..4]"), "shape[-1]|shape[0]|shape[1]"
_JOINED = [(f"{a}[{at}]|{b}[{at + 1}]", a, b, at) for a, b in _PAIRS for at in (-1, 0)]
# crfner's name for each kind of attribute. Here, an attribute's first byte says its kind.
_KINDS = [f"{view}[{at}]" for view, offsets in _OFFSETS.items() for at in offsets]
_KINDS += [*_BAGS, _TRIPLE, *(kind for kind, *_ in _JOINED)]
_CODES = {kind: bytes([number]) for number, kind in enumerate(_KINDS, 1)}
_READINGS = {
    view: [(_NEAR.index(at), _CODES[f"{view}[{at}]"]) for at in offsets]
    for view, offsets in _OFFSETS.items()
}
Features = Callable[[Sequence[str]], list[list[bytes]]]


def _views(word: str, lists: dict[str, list[str]]) -> dict[str, Iterable[str]]:
    is_url, classes = _URL.match(word), word[:40].translate(_CLASSES)
    lower = "http://" if is_url and len(word) > 8 else word.lower()
    views: dict[str, Iterable[str]] = {
        "bias": ["1"],
        "word": [word],
        "lower": [lower],
        "shape": [_RUN.sub(r"\1", classes)[:8]],
        "longshape": [_LONG_RUN.sub(r"\1\1\1\1", classes[:16])],
        "lists.name": lists.get(lower.rstrip("."), ()),
    }
    for size in range(2, min(4, len(word)) + 1):
        views[f"prefix{size}"], views[f"suffix{size}"] = [lower[:size]], [lower[-size:]]
    if word.isalpha() and word.islower():
        return views
    if _DIGIT.search(word):
        views["digits"] = [_DIGIT.sub("0", lower)]
    if found := _TOKEN_KIND.fullmatch(word):
        views["tokenkind"] = [str(found.lastgroup)]
    if len(word) > 1 and word[0] in "@#":
        views["tweet"] = ["handle" if word[0] == "@" else "hashtag"]
    elif is_url or word == "RT":
        views["tweet"] = ["url" if is_url else "retweet"]
    if not is_url and (len(parts := _HUMPS.findall(word[:60])) > 1 or word[0] in "@#"):
        views["humps"] = [part.lower() for part in parts[:6]]
    return views


class _Word(NamedTuple):
    near: tuple[list[bytes], ...]
    """For each offset of _NEAR, the attributes of a token that has this word there."""
    in_bag_before: bytes
    in_bag_after: bytes
    lower: bytes
    shape: bytes

    @classmethod
    def of(cls, views: dict[str, Iterable[str]]) -> "_Word":
        near: tuple[list[bytes], ...] = tuple([] for _ in _NEAR)
        for view, values in views.items():
            for value in map(str.encode, values):
                for place, code in _READINGS[view]:
                    near[place].append(code + value)
        lower, shape = ("".join(views[view]).encode() for view in ("lower", "shape"))
        return cls(near, *(_CODES[bag] + lower for bag in _BAGS), lower, shape)


def load_features() -> Features:
    """A function from a sentence's tokens to their attributes, which has yet to meet a word."""
    lists: dict[str, list[str]] = {}
    for path in sorted((Path(__file__).resolve().parents[1] / "lexicons").glob("*.txt")):
        for word in path.read_text("utf-8").split():
            lists.setdefault(word, []).append(path.stem)
    described = cache(lambda word: _Word.of(_views(word, lists)))
    edges = [_Word.of({view: [_EDGE] for view in _OFFSETS if view not in _OWN})] * _BAG

    def features(tokens: Sequence[str]) -> list[list[bytes]]:
        near, before, after, lower, shape = zip(
            *edges, *map(described, tokens), *edges, strict=True
        )
        views, places = {"lower": lower, "shape": shape}, range(_BAG, _BAG + len(tokens))
        code = _CODES[_TRIPLE]
        joined = [[b"%b%b|%b|%b" % (code, shape[i - 1], shape[i], shape[i + 1]) for i in places]]
        for kind, first, second, at in _JOINED:
            code, left, right = (
                _CODES[kind],
                views[first][_BAG + at :],
                views[second][_BAG + at + 1 :],
            )
            joined.append(
                [code + a + b"|" + b for a, b, _ in zip(left, right, tokens, strict=False)]
            )
        return [
            [
                *near[i - 2][0],
                *near[i - 1][1],
                *near[i][2],
                *near[i + 1][3],
                *near[i + 2][4],
                *before[i - _BAG : i],
                *after[i + 1 : i + 1 + _BAG],
                *own,
            ]
            for i, own in zip(places, zip(*joined, strict=True), strict=True)
        ]

    return features


def check_same(
    attributes: Callable[[Sequence[str]], list[dict[str, float]]], sentences: list[list[str]]
) -> None:
    """Fail unless these are the features that a model's `attributes` gives, of those it knows.

    Left out are sentences whose case crfner guesses, and those beyond ASCII, which it folds.
    """
    features, tokens = load_features(), []
    for words in sentences:
        found = attributes(words)
        if "".join(words).isascii() and not _GUESSED.search(str(found)):
            for word, ours, theirs in zip(words, found, features(words), strict=True):
                named = {f"{_KINDS[name[0] - 1]}={name[1:].decode()}" for name in theirs}
                tokens.append((word, set(ours), named))
    known = set().union(*(ours for _, ours, _ in tokens))
    if not known:
        raise RuntimeError("there is no sentence on which to compare the features")
    for word, ours, theirs in tokens:
        if different := sorted(ours ^ (theirs & known)):
            raise RuntimeError(f"CRFsuite's features are not crfner's: {different} at {word!r}")

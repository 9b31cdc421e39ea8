"""The built-in views in plain Python. Stored models depend on these exact values."""

import re
import unicodedata
from functools import partial
from itertools import groupby

from crfner.features.stream import Guess

_URL = re.compile(r"(?:https?://|www\.)\S", re.IGNORECASE)
_HOST = r"(?:[^\s.@/:]++\.)+"
# The first that matches a whole token names its kind.
KINDS = {
    "email": rf"[^\s@]++@{_HOST}[^\s\d.@]{{2,}}",
    "ip": r"\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?",
    "link": rf"{_HOST}(?:[a-z]{{2,6}}/\S*|com|org|net|edu|gov)",
    "date": r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?",
    "time": r"\d\d?(?::\d\d){1,2}(?:[ap]m)?|\d\d?[ap]m",
    "phone": r"(?!\d{4}-\d{4}$)[+(]{0,2}(?:\d\)?[-/]?){6,14}\d|\+?\d{2,4}(?:\.\d{2,4}){1,3}\.\d{4}",
}
_KIND = re.compile("(?ai)" + "|".join(f"(?P<{name}>{kind})" for name, kind in KINDS.items()))
_SHAPES = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "d", "So": "☺", "Sk": "☺"}


def plain_lower(word):
    return unicodedata.normalize("NFKC", word).lower()


def lower(word):
    return "http://" if len(word) > 8 and _URL.match(word) else plain_lower(word)


def _class_of(character):
    plain = unicodedata.normalize("NFKC", character)[0]
    category = unicodedata.category(plain)
    if category == "Lo":
        return unicodedata.name(plain, "?")[:3].title()
    return "" if category[0] == "M" else _SHAPES.get(category, plain)


def shape(word):
    """I-10 is X-d, and McKinney XxXx."""
    classes = filter(None, map(_class_of, word[:40]))
    return "".join([name for name, _ in groupby(classes)][:8])


def long_shape(word):
    """I-10 is X-dd, and McKinney XxXxxxx: runs are cut at four."""
    return re.sub(r"(?s)(.)(?=\1{4})", "", "".join(map(_class_of, word[:16])))


def digits(word):
    return re.sub(r"\d", "0", lower(word)) if re.search(r"\d", word) else None


def tweet(word):
    if len(word) > 1 and word[0] in "@#":
        return "handle" if word[0] == "@" else "hashtag"
    return "url" if _URL.match(word) else "retweet" if word == "RT" else None


def humps(word):
    """The words run together in a hashtag or name: #MeyerlandFlood."""
    if word.islower() and word.isalpha():
        return None
    parts = [] if _URL.match(word) else re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", word[:60])
    return [part.lower() for part in parts[:6]] if len(parts) > 1 or word[:1] in "@#" else None


def token_kind(word):
    if _URL.match(word):
        return "link"
    found = _KIND.fullmatch(word) if len(word) <= 254 else None
    return found and found.lastgroup


def case(word):
    return "upper" if word.isupper() else "title" if word[:1].isupper() else "other"


def prefix(size, word):
    return lower(word)[:size] if len(word) >= size else None


def suffix(size, word):
    return lower(word)[-size:] if len(word) >= size else None


def grams(size, word):
    padded = f"<{lower(word)[:16]}>"
    return list(dict.fromkeys(padded[i : i + size] for i in range(len(padded) - size + 1)))


def list_names(lists, word):
    return [name for name, words in lists.items() if plain_lower(word).rstrip(".") in words]


def list_class(lists, word):
    return "+".join(list_names(lists, word)) or shape(word)


def _marked(view):
    """A view of case has values of its own for a word whose case was guessed."""
    return lambda word: view(word) + word.case_mark if isinstance(word, Guess) else view(word)


VIEWS = {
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
    **{
        f"{view.__name__}{size}": partial(view, size)
        for view in (prefix, suffix, grams)
        for size in (1, 3, 9)
    },
}

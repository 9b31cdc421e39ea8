"""What the engine asks about a character beyond ASCII, once, when it first meets it.

So the C holds none of Unicode's tables, and agrees with the Python that it runs in.
"""

import re
import unicodedata
from functools import cache
from typing import Any, NoReturn

from crfner.corpus.marks import changes_to, form_of
from crfner.errors import CrfnerError

# Character classes for the `regex` package, which knows Unicode's properties.
_EXTENDER = r"\p{M}\p{Emoji_Modifier}\u200c\u200d\U000e0020-\U000e007f"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
# What csrc/engine/token_rules.h asks of a character, in the order of their bits.
_CLASSES = (
    rf"[[\p{{L}}\p{{Nl}}]--[{_UNSPACED}]]",
    r"\d",
    r"[\p{M}\u00ad\u200c\u200d]",
    r"\s",
    f"[{_UNSPACED}]",
    r"\p{Katakana}",
    r"[\p{Katakana}ーｰﾞﾟ\p{M}]",
    f"[{_EXTENDER}]",
    r"\p{Extended_Pictographic}",
    r"\p{Regional_Indicator}",
    r"[\p{Latin}\p{Greek}\p{Cyrillic}]",
    r"\p{M}",
    r"\p{Lu}",
    r"\p{Ll}",
    r"\p{L}",
    r"\w",
)

_SHAPES = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "d", "So": "☺", "Sk": "☺"}
_SIGMA = "\N{GREEK CAPITAL LETTER SIGMA}"  # whose small letter is another at the end of a word
# The vowels and final consonants of Hangul and Kirat Rai, which compose with the letter before.
_COMPOSING = re.compile("[\u1160-\u11ff\U00016d40-\U00016d7f]")


@cache
def _class_patterns() -> list[Any]:
    import regex

    return [regex.compile(pattern, regex.VERSION1) for pattern in _CLASSES]


def classes_of(character: str) -> int:
    # As in marks.py, the patterns keep the GIL.
    found = (pattern.match(character, concurrent=False) for pattern in _class_patterns())
    return sum(1 << bit for bit, match in enumerate(found) if match)


def _needs_context(character: str) -> bool:
    """Whether a word's plain lower case can differ from that of its characters, one by one."""
    parts = unicodedata.normalize("NFKD", character)
    attaches = unicodedata.category(parts[0])[0] == "M" and not "\ufe00" <= character <= "\ufe0f"
    return attaches or _SIGMA in parts or bool(_COMPOSING.match(parts))


def traits_of(character: str) -> int:
    """The bits are as in csrc/engine/text.h."""
    answers = (
        character.isalpha(),
        character.islower(),
        character.isupper(),
        unicodedata.category(character) == "Lt",
        character.isdecimal(),
        character.isdigit(),
        character.isalnum() and not character.isdecimal(),
        character != character.lower(),
        character != character.upper(),
        _needs_context(character),
    )
    return sum(1 << bit for bit, answer in enumerate(answers) if answer)


def plain_lower(word: str) -> str:
    """Lower case, with full-width and other compatibility forms made plain."""
    return word.lower() if word.isascii() else unicodedata.normalize("NFKC", word).lower()


def compact(word: str) -> str:
    """As `plain_lower`, with one kind of apostrophe. Some spacing accents decompose into a space
    and a mark, so spaces are dropped."""
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFKC", word).replace(" ", "").replace("’", "'").lower()


def case_key(word: str) -> str:
    """The same in every case, also for German's ß and Turkish's two kinds of i."""
    return word.lower() if word.isascii() else word.upper().casefold().replace("\u0307", "")


def shape_of(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character)[0]
    category = unicodedata.category(plain)
    if category == "Lo":  # no case: the script is the best clue there is
        return unicodedata.name(plain, "?")[:3].title()
    return "" if category[0] == "M" else _SHAPES.get(category, plain)


SPELLINGS = (str.lower, plain_lower, compact, str.casefold, case_key, str.title, shape_of)


def spellings_of(character: str) -> list[str]:
    """As parts of a word beyond ASCII."""
    return ["" if own is compact and character == " " else own(character) for own in SPELLINGS]


def refuse_token(token: object) -> NoReturn:
    raise CrfnerError(f"tokens must be strings, and {token!r} is not")


def prepare() -> None:
    """Compile the patterns that these answers need, so that no call to a model waits for that."""
    classes_of("é")
    changes_to("e\u0301 ", True)
    for character in "’\xa0":
        form_of(character)

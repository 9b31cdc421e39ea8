"""The invisible marks and typographic forms that text is read without.

Which characters those are comes from Unicode's own tables. csrc/engine/cleaning.c replaces each
character that has one plain form wherever it stands, and asks about the stretches that remain.
"""

import unicodedata
from functools import cache, lru_cache
from typing import Any

Change = tuple[int, int, str]
"""The characters from one offset up to another, and what is read in their place."""

_ASK, _ATTACHED = -1, -2  # as in cleaning.c
_LONGEST_KEPT = 16  # of the stretches whose changes are remembered
# The kinds of decomposition that change only how a character is drawn. The others would turn
# Acme™ into AcmeTM, and Smith² into Smith2.
_DRAWN = {"wide", "narrow", "noBreak", "small", "vertical", "font"}
_DRAWN |= {"initial", "medial", "final", "isolated"}
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}--\p{Mongolian}]"
_JOINER = r"\p{Join_Control}"
_EMOJI = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}]"
_COMBINES = rf"[[\P{{ccc=0}}\p{{NFC_Quick_Check=Maybe}}\p{{Grapheme_Extend}}]--{_INVISIBLE}]"
_STRAY = f"{_INVISIBLE}{{0,8}}"
_PATTERNS = {
    "drawn": r"[\p{Zs}\p{Radical}\p{P}]",
    "emoji": _EMOJI,
    "hyphen": r"[\p{Dash}&&[\p{Hyphen}\p{Sm}\N{FIGURE DASH}\N{EN DASH}]]",
    "quote": r"\p{Quotation_Mark}",
    "asked": rf"[{_INVISIBLE}\p{{NFC_Quick_Check=Maybe}}\N{{EN DASH}}]",
    "invisible": _INVISIBLE,
    # The last character of a stretch is there only to show what follows.
    "piece": rf"""(?sx) (?=..) (?:
        (?P<kept>
            (?<=\p{{ccc=Virama}}{_STRAY}) {_JOINER} | {_JOINER} (?=\p{{ccc=Virama}})
          | (?<=\p{{Joining_Type=D}}\p{{Joining_Type=T}}{{0,8}}) {_JOINER} (?={_STRAY}\p{{L}})
          | (?<={_EMOJI}{_STRAY}) \u200d (?={_STRAY}{_EMOJI})
          | (?<={_EMOJI}{_STRAY}) [\p{{Emoji_Component}}&&\p{{Cf}}--\u200d]  # the tags of a flag
          | (?<=[\p{{So}}\p{{Han}}{_EMOJI}]) \p{{Variation_Selector}}
          | \p{{Variation_Selector}} (?=\p{{Me}})
          | \xad (?=[\r\n])  # it may break a word
          # Between two words, as in London–Paris, a dash is no hyphen.
          | (?<=\p{{L}}[\p{{M}}{_INVISIBLE}]{{0,8}}) \N{{EN DASH}} (?={_STRAY}\p{{L}})
        )
      | {_INVISIBLE}
        # A character with its accents. Composing a longer run of them would take quadratic time.
      | [^\s\x1c-\x1f] (?:{_STRAY}{_COMBINES}(?=.)){{0,30}}
    )""",
}


@cache
def _pattern(name: str) -> Any:
    """Give its methods concurrent=False. Otherwise each lets go of the GIL for a microsecond, and
    then waits far longer for another thread to give it back."""
    import regex

    return regex.compile(_PATTERNS[name], regex.VERSION1)


def _has(name: str, text: str) -> bool:
    return _pattern(name).search(text, concurrent=False) is not None


def _plain(character: str) -> str:
    """Its plain form, which for a ligature is several characters."""
    name = unicodedata.name(character, "")
    if not character.isalpha() and _has("hyphen", character) and "SCRIPT" not in name:
        return "-"
    if "QUOTATION MARK" in name and _has("quote", character):
        return "'" if "SINGLE" in name else '"'
    if character == "\N{MODIFIER LETTER APOSTROPHE}":
        return "'"
    kind, *points = unicodedata.decomposition(character).split() or [""]
    if kind == "<compat>":
        drawn = "LIGATURE" in name or _has("drawn", character)
    else:
        drawn = kind[1:-1] in _DRAWN
    if not drawn or _has("emoji", character):
        normal = unicodedata.normalize("NFC", character)
        return character if normal == character else "".join(map(_plain, normal))
    plain = "".join(_plain(chr(int(point, 16))) for point in points)
    return character if " " in plain and plain != " " else plain


def form_of(character: str) -> int:
    """The code point to read wherever this character stands, if there is one."""
    plain = _plain(character)
    if len(plain) > 1 or _has("asked", character + plain):
        return _ASK
    return _ATTACHED if unicodedata.combining(character) else ord(plain)


def visible(text: str) -> str:
    """Without any invisible character, even a joiner."""
    return text if text.isascii() else _pattern("invisible").sub("", text, concurrent=False)


@lru_cache(2**12)
def _changes_to(stretch: str, expands: bool) -> list[Change]:
    changes = []
    for piece in _pattern("piece").finditer(stretch, concurrent=False):
        if piece.lastgroup != "kept":
            plain = unicodedata.normalize("NFC", "".join(map(_plain, visible(piece[0]))))
            if plain != piece[0] and (expands or len(plain) <= len(piece[0])):
                changes.append((piece.start(), piece.end(), plain))
    return changes


def changes_to(stretch: str, expands: bool) -> list[Change]:
    """Without `expands`, a character whose plain form is several, such as a ligature, is kept."""
    work = _changes_to if len(stretch) <= _LONGEST_KEPT else _changes_to.__wrapped__
    return work(stretch, expands)

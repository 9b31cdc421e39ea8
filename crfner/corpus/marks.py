"""Reading text without its invisible marks and typographic forms, and the way back to its offsets.

Which characters those are comes from Unicode's own tables. csrc/marks.h replaces each character
that has one plain form wherever it stands, and asks this module about the stretches that remain.
"""

import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from itertools import chain, compress, filterfalse, pairwise
from operator import not_
from typing import NamedTuple

from crfner.corpus import _tokenizer
from crfner.corpus.cut import Cut, Numbers

Change = tuple[int, int, str]
"""The characters from one offset up to another, and what is read in their place."""
Changes = dict[int, list[Change]]
"""Those of each text that has any, in order, by its index."""

_ASK, _ATTACHED = -1, -2  # as in csrc/marks.h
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
def _pattern(name: str) -> re.Pattern[str]:
    import regex

    return regex.compile(_PATTERNS[name], regex.VERSION1)


def _plain(character: str) -> str:
    """Its plain form, which for a ligature is several characters."""
    name = unicodedata.name(character, "")
    if not character.isalpha() and _pattern("hyphen").match(character) and "SCRIPT" not in name:
        return "-"
    if "QUOTATION MARK" in name and _pattern("quote").match(character):
        return "'" if "SINGLE" in name else '"'
    if character == "\N{MODIFIER LETTER APOSTROPHE}":
        return "'"
    kind, *points = unicodedata.decomposition(character).split() or [""]
    if kind == "<compat>":
        drawn = "LIGATURE" in name or bool(_pattern("drawn").match(character))
    else:
        drawn = kind[1:-1] in _DRAWN
    if not drawn or _pattern("emoji").match(character):
        normal = unicodedata.normalize("NFC", character)
        return character if normal == character else "".join(map(_plain, normal))
    plain = "".join(_plain(chr(int(point, 16))) for point in points)
    return character if " " in plain and plain != " " else plain


def _form_of(character: str) -> int:
    """The code point to read wherever this character stands, if there is one."""
    plain = _plain(character)
    if len(plain) > 1 or _pattern("asked").search(character + plain):
        return _ASK
    return _ATTACHED if unicodedata.combining(character) else ord(plain)


def visible(text: str) -> str:
    """Without any invisible character, even a joiner."""
    return text if text.isascii() else _pattern("invisible").sub("", text)


class _Stretches(dict[str, list[Change]]):
    """The changes to a stretch of text, as a table that fills itself in."""

    def __init__(self, expands: bool) -> None:
        self._expands = expands

    def __missing__(self, stretch: str) -> list[Change]:
        changes = []
        for piece in _pattern("piece").finditer(stretch):
            if piece.lastgroup != "kept":
                plain = unicodedata.normalize("NFC", "".join(map(_plain, visible(piece[0]))))
                if plain != piece[0] and (self._expands or len(plain) <= len(piece[0])):
                    changes.append((*piece.span(), plain))
        if len(stretch) <= 16 and len(self) < 50_000:  # a bound on the table's size
            self[stretch] = changes
        return changes


_STRETCHES = {expands: _Stretches(expands) for expands in (False, True)}


def changed(text: str, changes: Sequence[Change]) -> str:
    parts: list[str] = []
    done = 0
    for start, end, plain in changes:
        parts += text[done:start], plain
        done = end
    return "".join(parts) + text[done:]


def _move_back(edges: Numbers, first: int, last: int, changes: Sequence[Change]) -> list[int]:
    """Make one text's edges count its characters before the changes. Even edges are starts.

    Returns those that lie inside one character's plain form, as between the stops of an ellipsis.
    """
    at, shift, inside = bisect_left(edges, changes[0][0], first, last), 0, []
    for start, end, plain in changes:
        opening = start - shift
        # What was dropped at a token's edge is no part of that token.
        while at < last and edges[at] < opening + (at % 2 or plain != ""):
            edges[at] += shift
            at += 1
        while at < last and edges[at] < opening + len(plain):
            inside.append(at)
            at += 1
        shift += end - start - len(plain)
    for rest in range(at, last):
        edges[rest] += shift
    return inside


class Cleaned(NamedTuple):
    """Texts as they are read, and as they were written."""

    texts: Sequence[str]
    written: Sequence[str]
    steps: tuple[Changes, ...] = ()
    """What led from those to these. A change of one character for another need not be listed."""

    def then(self, changes: Changes) -> "Cleaned":
        if not changes:
            return self
        texts = list(self.texts)
        for index, own in changes.items():
            texts[index] = changed(texts[index], own)
        return Cleaned(texts, self.written, (*self.steps, changes))

    def located(self, cut: Cut) -> tuple[Cut, Cut]:
        """A cut of the clean texts, and the same tokens in the written ones. Tokens that share a
        written character are made one, since no offset could tell them apart."""
        if self.texts is self.written:
            return cut, cut
        edges, lengths, inside = cut.edges[:], cut.lengths[:], []
        for changes in reversed(self.steps):
            for index, own in changes.items():
                first, last = cut.starts[index : index + 2]
                if found := _move_back(edges, 2 * first, 2 * last, own):
                    inside += found
                    lengths[index] -= len(found) // 2
        if inside:
            cut, edges = (
                Cut(cut.texts, lengths, _without(cut.edges, inside)),
                _without(edges, inside),
            )
        return cut, Cut(tuple(self.written), lengths, edges)


def _without(numbers: Numbers, indices: Sequence[int]) -> Numbers:
    kept = array(numbers.typecode)
    for before, after in pairwise([-1, *indices, len(numbers)]):
        kept += numbers[before + 1 : after]
    return kept


def cleaned(texts: Sequence[str], expands: bool = True) -> Cleaned:
    """Without `expands`, a character whose plain form is several, such as a ligature, is kept."""
    indices = list(compress(range(len(texts)), map(not_, map(str.isascii, texts))))
    if not indices:
        return Cleaned(texts, texts)
    beyond_ascii = tuple(map(texts.__getitem__, indices))
    found = _tokenizer.plain(beyond_ascii, _form_of, _STRETCHES[expands].__getitem__)
    if not found:
        return Cleaned(texts, texts)
    plain, changes = list(texts), {}
    for index, text, stretches in found:
        plain[indices[index]] = text
        if stretches:
            changes[indices[index]] = [
                (at + start, at + end, new) for at, own in stretches for start, end, new in own
            ]
    return Cleaned(plain, texts).then(changes)


def clean_characters(text: str) -> str:
    """With only those plain forms that leave every character in its place."""
    found = _tokenizer.plain((text,), _form_of, None)
    return found[0][1] if found else text


def clean_tokens(sentences: Sequence[Sequence[str]], expands: bool) -> Sequence[Sequence[str]]:
    """Each token is cleaned by itself. One of which nothing would be left stays as it is."""
    unusual = _tokenizer.unusual(tuple(sentences), _form_of)
    if not unusual:
        return sentences
    listed = (sentences[index] for index in unusual if not isinstance(sentences[index], str))
    words = tuple(filterfalse(str.isascii, set(chain.from_iterable(listed))))
    each = zip(words, cleaned(words, expands).texts, strict=True)
    forms = {word: plain for word, plain in each if plain and plain != word}
    result = list(sentences)
    for index in unusual:
        own = sentences[index]
        result[index] = (
            clean_characters(own) if isinstance(own, str) else tuple(map(forms.get, own, own))
        )
    return result

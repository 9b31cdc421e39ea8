"""From entities given by character offsets to tokens and spans."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from crfner.corpus.formats.segmented import UNSPACED
from crfner.corpus.formats.source import Source, quoted
from crfner.corpus.sentence import Sentence, Span
from crfner.corpus.tokenizer import Tokenizer

Offsets = tuple[tuple[int, int], ...]


class Mark(NamedTuple):
    """An entity as an annotation tool exports it."""

    start: int
    end: int
    type: str
    text: str | None = None


class MarkedText(NamedTuple):
    line: int
    text: str
    marks: Sequence[Mark]
    offsets: Offsets | None = None
    """The tool's own tokens, if it has any."""


def locate(tokens: Iterable[str], text: str) -> Offsets | None:
    """Where the tokens lie in the text, if they and white space are all of it."""
    offsets, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        end = start + len(token)
        offsets.append((start, end))
    return None if text[end:].strip() else tuple(offsets)


def _recounted(marked: MarkedText, widths: Iterable[int]) -> list[Mark]:
    """The marks of a tool that counted each character as `widths` says; -1 is no character."""
    places = {place: index for index, place in enumerate(accumulate(widths, initial=0))}
    return [
        m._replace(start=places.get(m.start, -1), end=places.get(m.end, -1)) for m in marked.marks
    ]


def _as_given(marked: MarkedText) -> list[Mark]:
    return list(marked.marks)


def _in_utf16(marked: MarkedText) -> list[Mark]:
    if marked.text.isascii():
        return list(marked.marks)
    return _recounted(marked, (1 + (character > "\uffff") for character in marked.text))


def _without_returns(marked: MarkedText) -> list[Mark]:
    if "\r\n" not in marked.text:
        return list(marked.marks)
    return _recounted(marked, (a + b != "\r\n" for a, b in pairwise(marked.text + " ")))


def _inclusive(marked: MarkedText) -> list[Mark]:
    return [mark._replace(end=mark.end + 1) for mark in marked.marks]


Counting = Callable[[MarkedText], list[Mark]]
_COUNTINGS: dict[Counting, str] = {
    _as_given: "",
    _in_utf16: "offsets were read as UTF-16 units, in which JavaScript counts an emoji twice",
    _without_returns: "offsets were read as counting a Windows line end once",
    _inclusive: "end offsets fall one short of the word boundary, so were read as inclusive",
}


def _inside_word(text: str, place: int) -> bool:
    """Between letters of a spaced script. A capital opens a word, as in #PrayForHouston."""
    pair = text[place - 1 : place + 1] if 0 < place < len(text) else ""
    if pair.isalpha():
        return not UNSPACED.search(pair) and not (pair[0].islower() and pair[1].isupper())
    return pair.isdigit()


def _is_possible(text: str, mark: Mark) -> bool:
    def visible(mention: str) -> str:
        return re.sub(r"\\n|\s", "", mention)  # Label Studio spells out line ends

    in_range = 0 <= mark.start < mark.end <= len(text)
    return in_range and (
        not mark.text or visible(mark.text) == visible(text[mark.start : mark.end])
    )


def _misfits(marked: MarkedText, counting: Counting) -> int:
    text = marked.text
    return sum(
        not _is_possible(text, mark)
        or _inside_word(text, mark.start)
        or _inside_word(text, mark.end)
        or text[mark.start].isspace()
        or text[mark.end - 1].isspace()
        for mark in counting(marked)
    )


def _usual_counting(texts: Sequence[MarkedText]) -> Counting:
    """How a file counts. Another way must fit far better wherever it makes a difference."""
    for counting in list(_COUNTINGS)[1:]:
        affected = [marked for marked in texts if counting(marked) != list(marked.marks)]
        before = sum(_misfits(marked, _as_given) for marked in affected)
        if before and 4 * sum(_misfits(marked, counting) for marked in affected) < before:
            return counting
    return _as_given


def _true_marks(source: Source, marked: MarkedText, usual: Counting) -> list[Mark]:
    # An entity's own text settles the matter; without it, only the file's habit can.
    quoting = all(mark.text for mark in marked.marks)
    for counting in [usual, *(_COUNTINGS if quoting else ())]:
        marks = counting(marked)
        if all(_is_possible(marked.text, mark) for mark in marks):
            if marks != list(marked.marks):
                source.repair(marked.line, _COUNTINGS[counting])
            return marks
    start, end, _, mention = next(
        given
        for given, mark in zip(marked.marks, usual(marked), strict=True)
        if not _is_possible(marked.text, mark)
    )
    if mention and 0 <= start < end <= len(marked.text):
        cause = f"hold {quoted(marked.text[start:end])}, not the entity's text {quoted(mention)}"
    else:
        cause = f"are no span of a text of {len(marked.text)} characters"
    raise source.error(marked.line, f"the offsets {start} to {end} {cause}; correct them")


def _tidy_marks(source: Source, marked: MarkedText, marks: Iterable[Mark]) -> list[Mark]:
    text, tidy = marked.text, set()
    for start, end, entity_type, _ in marks:
        mention = text[start:end]
        if mention.isspace():
            source.repair(marked.line, "an entity of only white space was dropped")
            continue
        if mention != mention.strip():
            source.repair(marked.line, "white space at the edge of an entity was left out of it")
            start, end = end - len(mention.lstrip()), start + len(mention.rstrip())
        if (mark := Mark(start, end, entity_type)) in tidy:
            source.repair(marked.line, "an entity that is listed twice was read once")
        tidy.add(mark)
    ordered = sorted(tidy)
    for a, b in pairwise(ordered):
        if b.start < a.end:
            first, second = (f"{quoted(text[m.start : m.end])} ({m.type})" for m in (a, b))
            remedy = "a token can be in only one entity, so remove one of them"
            raise source.error(marked.line, f"{first} and {second} overlap; {remedy}")
    return ordered


def _sentence(
    source: Source, marked: MarkedText, marks: list[Mark], tokenizer: Tokenizer
) -> Sentence:
    text = marked.text
    edges = sorted({edge for mark in marks for edge in (mark.start, mark.end)})
    offsets: list[tuple[int, int]] = []
    for start, end in marked.offsets or tokenizer.offsets(text):
        cuts = edges[bisect_left(edges, start + 1) : bisect_left(edges, end)]
        if any(_inside_word(text, cut) for cut in cuts):
            cause = "an entity's boundary is inside a word, which was split there"
            source.repair(marked.line, cause)
        offsets += [(a, b) for a, b in pairwise([start, *cuts, end]) if not text[a:b].isspace()]
    source.check_length(marked.line, len(offsets))
    starts = [start for start, _ in offsets]
    spans = (Span(bisect_left(starts, m.start), bisect_left(starts, m.end), m.type) for m in marks)
    tokens = tuple(text[start:end] for start, end in offsets)
    return Sentence(tokens, tuple(spans), text=text, offsets=tuple(offsets), line=marked.line)


def _with_one_spelling(source: Source, texts: Sequence[MarkedText]) -> list[MarkedText]:
    """Of types that differ only in case, the commonest spelling stands for them all."""
    usual: dict[str, str] = {}
    for name, _ in Counter(mark.type for marked in texts for mark in marked.marks).most_common():
        usual.setdefault(name.casefold(), name)

    def respelled(line: int, mark: Mark) -> Mark:
        name = usual[mark.type.casefold()]
        if name != mark.type:
            source.repair(line, f"the type {quoted(mark.type)} was read as {quoted(name)}")
        return mark._replace(type=name)

    return [t._replace(marks=[respelled(t.line, mark) for mark in t.marks]) for t in texts]


def sentences_from_marks(source: Source, texts: Sequence[MarkedText]) -> list[Sentence]:
    """Tokenise the texts, cutting tokens wherever an entity starts or ends inside one."""
    texts = _with_one_spelling(source, texts)
    usual = _usual_counting(texts)
    sample = "".join("".join(marked.text[:1000].split()) for marked in texts[:1000])
    tokenizer = Tokenizer(by_character=2 * len(UNSPACED.findall(sample)) > len(sample))
    return [
        _sentence(source, m, _tidy_marks(source, m, _true_marks(source, m, usual)), tokenizer)
        for m in texts
    ]

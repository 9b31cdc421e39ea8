"""From entities given by character offsets to tokens and spans."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from crfner.corpus.nesting import divided, in_order
from crfner.corpus.sentence import UNKNOWN, UNSPACED, Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import option
from crfner.formats.source import Source, quoted
from crfner.formats.tags import keep_longest
from crfner.limits import MAX_SENTENCE_TOKENS

Offsets = tuple[tuple[int, int], ...]

# What offsets can count, and how a report says so. Where two fit equally, the earlier is taken.
COUNTINGS = {
    "characters": "characters",
    "utf16": "UTF-16 units, in which JavaScript counts an emoji twice",
    "crlf": "characters, with a Windows line end as one",
    "graphemes": "graphemes, in which a letter or emoji and its marks are one",
    "inclusive": "characters with an inclusive end, one short of the word boundary",
    "tokens": "tokens",
    "tokens-inclusive": "tokens with an inclusive end",
}

_WORDS = Tokenizer.new(by_space=True)


class Mark(NamedTuple):
    """An entity as an annotation tool exports it."""

    start: int
    end: int
    type: str
    text: str | None = None
    entity: int = 0
    """Where it is a part of an entity, a number from 1 that it shares with the other parts."""


class MarkedText(NamedTuple):
    line: int
    text: str
    marks: Sequence[Mark]
    tokens: Sequence[str] = ()
    """The file's own, if it has any."""
    offsets: Offsets | None = None
    """Where they lie in the text, if they do."""
    is_raw: bool = True
    """False where the text is only the tokens, joined by spaces."""

    @classmethod
    def of_tokens(cls, line: int, tokens: Sequence[str], marks: Sequence[Mark]) -> "MarkedText":
        starts = accumulate((len(token) + 1 for token in tokens), initial=0)
        offsets = tuple((start, end - 1) for start, end in pairwise(starts))
        return cls(line, " ".join(tokens), marks, tokens, offsets, is_raw=False)


def _without_bom(text: str) -> str:
    """brat's offsets count a byte-order mark, but it is no token."""
    return f" {text[1:]}" if text.startswith("\ufeff") else text


def locate(tokens: Iterable[str], text: str) -> Offsets | None:
    """Where the tokens lie in the text, if they and white space are all of it."""
    offsets, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or _without_bom(text[end:start]).strip():
            return None
        end = start + len(token)
        offsets.append((start, end))
    return None if text[end:].strip() else tuple(offsets)


def widths(text: str, counting: str) -> Iterable[int]:
    """How many units each character counts for."""
    if counting == "utf16":
        return (1 + (character > "\uffff") for character in text)
    if counting == "crlf":
        return (a + b != "\n\r" for a, b in zip(text, " " + text, strict=False))
    import regex

    return (index == 0 for match in regex.findall(r"\X", text) for index in range(len(match)))


def _recounted(marked: MarkedText, counting: str) -> MarkedText:
    """The text with marks that count characters, given what they count now. -1 is no place."""
    text, last = marked.text, counting.endswith("inclusive")
    if counting.startswith("tokens"):
        tokens = marked.tokens or text.split()
        if (offsets := locate(tokens, text) if marked.is_raw else marked.offsets) is None:
            return _recounted(MarkedText.of_tokens(marked.line, tokens, marked.marks), counting)
        starts = {index: start for index, (start, _) in enumerate(offsets)}
        ends = {index + 1: end for index, (_, end) in enumerate(offsets)}
    elif last or counting == "characters" or (text.isascii() and "\r" not in text):
        return marked._replace(marks=[m._replace(end=m.end + last) for m in marked.marks])
    else:
        places = accumulate(widths(text, counting), initial=0)
        starts = ends = {place: index for index, place in enumerate(places)}
    marks = [
        mark._replace(start=starts.get(mark.start, -1), end=ends.get(mark.end + last, -1))
        for mark in marked.marks
    ]
    return marked._replace(marks=marks)


def _inside_word(text: str, place: int) -> bool:
    """Between letters of a spaced script. A capital opens a word, as in #PrayForHouston."""
    pair = text[place - 1 : place + 1] if 0 < place < len(text) else ""
    if pair and all(unicodedata.category(character)[0] in "LM" for character in pair):
        opens = pair[0] == "\ufe0f" or (pair[0].islower() and pair[1].isupper())
        return not opens and not (UNSPACED.search(pair) and pair[1].isalpha())
    return pair.isdigit()


def _is_possible(text: str, mark: Mark) -> bool:
    def visible(mention: str) -> str:
        # Label Studio spells out line ends.
        return unicodedata.normalize("NFC", re.sub(r"\\n|\s", "", mention))

    in_range = 0 <= mark.start < mark.end <= len(text)
    return in_range and (
        not mark.text or visible(mark.text) == visible(text[mark.start : mark.end])
    )


def _impossible(marked: MarkedText) -> list[int]:
    return [index for index, mark in enumerate(marked.marks) if not _is_possible(marked.text, mark)]


def _misfits(marked: MarkedText) -> int:
    """How many entities are not whole words."""
    text, edges = marked.text, {edge for token in marked.offsets or () for edge in token}
    return sum(
        not _is_possible(text, mark)
        or any(e not in edges if edges else _inside_word(text, e) for e in (mark.start, mark.end))
        or text[mark.start].isspace()
        or text[mark.end - 1].isspace()
        for mark in marked.marks
    )


def _usual_counting(source: Source, texts: Sequence[MarkedText], expected: str) -> str:
    """How a file counts. Another way must fit far better wherever it makes a difference."""
    texts = [marked for marked in texts if marked.marks]
    as_expected = [_recounted(marked, expected) for marked in texts]
    rivals: Iterable[str] = COUNTINGS
    if not any(map(_misfits, as_expected)):  # in a script without spaces, these may fit as well
        rivals = () if expected.startswith("tokens") else ("utf16", "graphemes")
    trials = []
    for counting in rivals:
        pairs = zip(as_expected, (_recounted(marked, counting) for marked in texts), strict=True)
        changed = [(old, new) for old, new in pairs if old != new]
        if (
            changed
            and sum(len(_impossible(new)) - len(_impossible(old)) for old, new in changed) <= 0
        ):
            before, after = (sum(map(_misfits, side)) for side in zip(*changed, strict=True))
            trials.append((counting, changed[0][0].line, before, after))
    if gains := {name: before - after for name, _, before, after in trials if 4 * after < before}:
        return max(gains, key=gains.__getitem__)
    for counting, line, before, after in trials:
        doubt = f"the offsets could count {COUNTINGS[expected]} or {COUNTINGS[counting]}"
        remedy = f"give {option('offsets', expected)} or {option('offsets', counting)}"
        if before == after == 0:
            source.note(line, f"{doubt}, and were read as the first; to settle it, {remedy}")
        elif 2 * after <= before and not all(mark.text for t in texts for mark in t.marks):
            raise source.error(line, f"{doubt}; {remedy}")
    return expected


def _check_end_is_exclusive(source: Source, texts: Sequence[MarkedText]) -> None:
    """Token offsets always fall on whole words, so ask unless one token more is plainly wrong."""
    longer = [_recounted(marked, "tokens-inclusive") for marked in texts if marked.marks]
    if not longer or any(map(_impossible, longer)):
        return
    mentions = [m.text[mark.start : mark.end].split() for m in longer for mark in m.marks]
    overlong = sum(
        not words
        or not any(map(str.isalnum, words[-1]))
        or (words[0][0].isupper() and words[-1].islower())
        for words in mentions
    )
    if 10 * overlong <= len(mentions):
        doubt = f"the first entity could end with or before {quoted(mentions[0][-1:])[1:-1]}"
        remedy = f"give {option('offsets', 'tokens-inclusive')} or {option('offsets', 'tokens')}"
        raise source.error(longer[0].line, f"{doubt}; {remedy}")


def _in_characters(source: Source, marked: MarkedText, usual: str, expected: str) -> MarkedText:
    # An entity's own text settles the matter; without it, only the file's habit can.
    quoting = not source.options.offsets and all(mark.text for mark in marked.marks)
    for counting in [usual, *(COUNTINGS if quoting else ())]:
        if not _impossible(recounted := _recounted(marked, counting)):
            if counting != expected and recounted.marks != _recounted(marked, expected).marks:
                cause = f"offsets were read as counting {COUNTINGS[counting]}"
                source.repair(marked.line, cause)
            return recounted
    start, end, _, mention, _ = marked.marks[_impossible(_recounted(marked, usual))[0]]
    if mention and usual == "characters" and 0 <= start < end <= len(marked.text):
        cause = f"hold {quoted(marked.text[start:end])}, not the entity's text {quoted(mention)}"
    else:
        cause = f"are no span of a text of {len(marked.text)} characters, counted in {usual}"
    remedy = f"correct them, or say what they count with {option('offsets')}"
    raise source.error(marked.line, f"the offsets {start} to {end} {cause}; {remedy}")


def _join_parts(source: Source, marked: MarkedText) -> tuple[list[Mark], list[list[Mark]]]:
    """The continuous entities, and the parts of each other one.

    Parts with only white space between them are one: brat splits an entity at each line end.
    """
    entities = defaultdict[int, list[Mark]](list)
    for mark in sorted((mark for mark in marked.marks if mark.entity), key=lambda m: m.start):
        parts = entities[mark.entity]
        if parts and not marked.text[parts[-1].end : mark.start].strip():
            parts[-1] = parts[-1]._replace(end=max(parts[-1].end, mark.end))
        elif marked.text[mark.start : mark.end].strip():
            parts.append(mark)
    whole = [mark for mark in marked.marks if not mark.entity]
    gapped = [parts for parts in entities.values() if len(parts) > 1]
    for _ in gapped:
        source.note(
            marked.line, "a discontinuous entity is not learnt, and scores count it as a miss"
        )
    return whole + [parts[0] for parts in entities.values() if len(parts) == 1], gapped


def _tidy_spans(source: Source, marked: MarkedText, marks: Iterable[Mark]) -> Sequence[Span]:
    """The entities as spans of characters, in order."""
    text = marked.text
    tidy: dict[Span, None] = {}
    for start, end, entity_type, *_ in marks:
        mention = text[start:end]
        if mention.isspace():
            source.repair(marked.line, "an entity of only white space was dropped")
            continue
        if mention != mention.strip():
            source.repair(marked.line, "white space at the edge of an entity was left out of it")
            start, end = end - len(mention.lstrip()), start + len(mention.rstrip())
        if not mention.isascii() and (shown := _WORDS.offsets(text[start:end])):
            start, end = start + shown[0][0], start + shown[-1][1]  # less invisible marks
        if (span := Span(start, end, entity_type)) in tidy:
            source.repair(marked.line, "an entity that is listed twice was read once")
        tidy[span] = None
    if source.options.keep_longest:
        unknown = [span for span in tidy if span.type == UNKNOWN]
        known = (span for span in tidy if span.type != UNKNOWN)
        return in_order((*keep_longest(source, marked.line, known), *unknown))
    return in_order(tidy)


def _sentence(source: Source, marked: MarkedText, tokenizer: Tokenizer) -> Sentence:
    text, (whole, gapped) = marked.text, _join_parts(source, marked)
    entities = [_tidy_spans(source, marked, marks) for marks in (whole, *gapped)]
    edges = sorted({edge for span in chain(*entities) for edge in span[:2]})
    offsets: list[tuple[int, int]] = []
    if len(text) > MAX_SENTENCE_TOKENS and not marked.offsets:
        source.check_length(marked.line, tokenizer.cut([text], MAX_SENTENCE_TOKENS + 1).lengths[0])
    for start, end in marked.offsets or tokenizer.offsets(_without_bom(text)):
        cuts = edges[bisect_left(edges, start + 1) : bisect_left(edges, end)]
        if any(_inside_word(text, cut) for cut in cuts):
            source.repair(marked.line, "an entity's boundary is inside a word, and was kept there")
        offsets += [(a, b) for a, b in pairwise([start, *cuts, end]) if text[a:b].strip()]
    source.check_length(marked.line, len(offsets))
    starts = [start for start, _ in offsets]
    spans, *discontinuous = (
        tuple(Span(bisect_left(starts, a), bisect_left(starts, b), name) for a, b, name in each)
        for each in entities
    )
    tokens = tuple(text[start:end] for start, end in offsets)
    outer, inner, crossing = divided(spans)
    sentence = Sentence(
        tokens,
        outer,
        line=marked.line,
        discontinuous=tuple(discontinuous),
        inner=inner,
        crossing=crossing,
    )
    return replace(sentence, text=text, offsets=tuple(offsets)) if marked.is_raw else sentence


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


def _with_one_order(texts: list[MarkedText]) -> list[MarkedText]:
    """Of two entities with one extent, the outer is of the type that the file usually lists first.

    Annotators mark them in either order, and a model could not learn both.
    """
    lateness = Counter[str]()
    for marked in texts:
        first_types: dict[tuple[int, int], str] = {}
        for start, end, name, *_ in marked.marks:
            if (first := first_types.setdefault((start, end), name)) != name:
                lateness.update({first: -1, name: 1})
    if not lateness:
        return texts
    return [
        t._replace(marks=sorted(t.marks, key=lambda m: (lateness[m.type], m.type))) for t in texts
    ]


def sentences_from_marks(
    source: Source, texts: Sequence[MarkedText], custom: str | None = None
) -> list[Sentence]:
    """Tokenise the texts, cutting tokens wherever an entity starts or ends inside one.

    `custom` is what offsets count in the tool that wrote the file, where that is known.
    """
    texts = _with_one_spelling(source, texts)
    texts = texts if source.options.keep_longest else _with_one_order(texts)
    has_text = any(marked.is_raw for marked in texts)
    expected = source.options.offsets or custom or ("characters" if has_text else "tokens")
    usual = source.options.offsets or _usual_counting(source, texts, expected)
    if usual == "tokens" and not source.options.offsets:
        _check_end_is_exclusive(source, texts)
    sample = "".join("".join(marked.text[:1000].split()) for marked in texts[:1000])
    tokenizer = Tokenizer(by_character=2 * len(UNSPACED.findall(sample)) > len(sample))
    return [_sentence(source, _in_characters(source, t, usual, expected), tokenizer) for t in texts]

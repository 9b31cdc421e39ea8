"""Segmented text: a sentence a line, with white space or a mark such as | between its words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from crfner.corpus.sentence import UNSPACED, WORD, Document, Sentence, Span
from crfner.formats.layout import DOCUMENT_MARKER, is_comment, is_element, mark_document
from crfner.formats.source import Record, Source, is_blank, quoted
from crfner.lazy import lazy_pattern

_SEPARATORS = "|/｜\u200b"
# <NE> in the Thai BEST corpus, <s> around a sentence, and a pronunciation as in 地{de5}/u.
_INLINE = lazy_pattern(r"</?(NE|AB|POEM|s)>(?![/_])|(?<=\w)\{[a-z]+[0-9]\}(?=/)")
_TAGGED = lazy_pattern(rf"{UNSPACED.pattern}+[/_(]\w")  # 靠(VC), 船/名詞
# 19980101-01-001-002/m in the People's Daily corpus, or any short code before a tab.
_LINE_ID = lazy_pattern(r"\s*((?:[A-Za-z]*[0-9]+[-_.]?){3,}+(?:/m)?\s|[\w.:-]*[0-9]\t)", re.ASCII)
# [中国/ns 政府/n]nt. A bracket that is a word has a space or its own tag after it.
_COMPOUND = lazy_pattern(r"(?<!\S)(\[*)\[(?![\s/])([^\[\]]*[\s/][^\[\]]*+)(?<!\s)\]/?[a-z]+\b")


@lru_cache(maxsize=2**16)
def _word(start: int, end: int) -> Span:
    """A million words lie at only a few thousand places, so they share their spans."""
    return Span(start, end, WORD)


def segmented_sentence(
    words: Sequence[str], line: int = 0, document: Document | None = None
) -> Sentence:
    ends = list(accumulate(map(len, words)))
    return Sentence(
        "".join(words), tuple(map(_word, [0, *ends], ends)), line=line, document=document
    )


def _has_line_ids(lines: Sequence[str]) -> bool:
    ids = {match[1] for match in map(_LINE_ID.match, lines) if match}
    return len(ids) > max(0.9 * len(lines), 1) or any(re.search("-.*/m", each) for each in ids)


def without_markup(
    source: Source, lines: Iterable[tuple[int, str]], report: bool = True
) -> Iterator[tuple[int, str]]:
    """The lines that hold words, less their ids and the brackets around compounds."""
    has_ids = _has_line_ids([line for _, line in source.sample() if not is_blank(line)])
    for number, written in lines:
        line = written
        if (
            is_element(line)
            or is_comment(line, is_labelled=True)
            or line.startswith(DOCUMENT_MARKER)
        ):
            line = ""
            if report:
                mark_document(source, number, written)
        if has_ids and (match := _LINE_ID.match(line)):
            line = line[match.end() :]
        if "<" in line or "{" in line:
            line = _INLINE.sub("", line)
        while "]" in line and (unbracketed := _COMPOUND.sub(r"\1\2", line)) != line:
            line = unbracketed
        if report and line != written:
            source.note(
                number, "markup, such as a line's id or a compound's brackets, was left out"
            )
        if not is_blank(line):
            yield number, line


def _gap(source: Source) -> str:
    """A mark separates words if most lines have it, and it is about as common as white space."""
    sample = [line for _, line in without_markup(source, source.sample(), report=False)]
    mark = max(_SEPARATORS, key="".join(sample).count)
    common = 2 * "".join(sample).count(mark) >= sum(len(line.split()) - 1 for line in sample)
    return mark if common and 2 * sum(mark in line for line in sample) > len(sample) else " "


def looks_segmented(source: Source) -> bool:
    """Short runs of a script that is written without spaces, several to a line."""
    gap, sample = _gap(source), without_markup(source, source.sample(), report=False)
    lines = [line.replace(gap, " ").split() for _, line in sample]
    words = [word for line in lines for word in line]
    unspaced = [word for word in words if UNSPACED.search(word)]
    short = sum(map(len, unspaced)) <= 6 * len(unspaced)
    return short and 3 * len(unspaced) > len(words) >= 2 * len(lines)


def read_segmented(source: Source) -> Iterator[Record]:
    sample = [items for _, line in source.sample() if len(items := line.split()) > 1]
    tagged = [item for items in sample for item in items if _TAGGED.match(item)]
    if 2 * len(tagged) > max(sum(map(len, sample)), len(source.sample())):
        cause = f"its words carry tags that crfner cannot tell from text, as in {quoted(tagged[0])}"
        raise source.error(None, f"{cause}; remove them, or write them as word/TAG in ASCII")
    gap = _gap(source)
    for number, line in without_markup(source, source.short_lines()):
        if gap != " ":
            source.note(number, f"{gap!r} was read as the gap between words")
        if words := line.replace(gap, " ").split():
            source.check_length(number, sum(map(len, words)))
            yield Record(segmented_sentence(words, number, source.document_at(number)))

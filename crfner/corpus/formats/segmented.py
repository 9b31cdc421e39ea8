"""Segmented text: a sentence a line, with any white space between its words."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from crfner.corpus.formats.source import Record, Source
from crfner.corpus.sentence import WORD, Sentence, Span

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han: the scripts that put no spaces between words.
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)


@lru_cache(maxsize=2**16)
def _word(start: int, end: int) -> Span:
    """A million words lie at only a few thousand places, so they share their spans."""
    return Span(start, end, WORD)


def segmented_sentence(words: Sequence[str], line: int = 0) -> Sentence:
    ends = list(accumulate(map(len, words)))
    return Sentence("".join(words), tuple(map(_word, [0, *ends], ends)), line=line)


def looks_segmented(source: Source) -> bool:
    """Short runs of a script that is written without spaces, several to a line."""
    lines = [words for _, line in source.peek() if (words := line.split())]
    words = [word for line in lines for word in line]
    unspaced = [word for word in words if UNSPACED.search(word)]
    return 3 * len(unspaced) > len(words) >= 2 * len(lines) and sum(map(len, unspaced)) <= 6 * len(
        unspaced
    )


def read_segmented(source: Source) -> Iterator[Record]:
    for number, line in source:
        if words := line.split():
            source.check_length(number, sum(map(len, words)))
            yield Record(segmented_sentence(words, number))

"""word/TAG text: a sentence a line. The last slash separates, so 1/2/B-QTY is the token 1/2."""

import re
from collections.abc import Iterator, Sequence
from operator import methodcaller

from crfner.corpus.formats.source import Record, Source, quoted
from crfner.corpus.formats.tags import are_tags, is_integer
from crfner.corpus.sentence import Sentence

_SEPARATORS = "/|_"
_PART_OF_SPEECH = re.compile(r"[A-Za-z$]{1,6}(\][a-z]+)?|[^\w\s]{1,2}")


def _sampled_items(source: Source) -> list[str]:
    return [item for _, line in source.peek() for item in line[:10_000].split()[:100]]


def _separator(items: Sequence[str]) -> str:
    return max(_SEPARATORS, key=lambda separator: sum(separator in item[1:] for item in items))


def _sampled_tags(source: Source) -> list[str]:
    """What follows the last separator of each item; "" for an item with none."""
    items = _sampled_items(source)
    parts = map(methodcaller("rpartition", _separator(items)), items)
    return [tag if token else "" for token, _, tag in parts]


def _has_tags(source: Source) -> bool:
    tags = _sampled_tags(source)
    filled = list(filter(None, tags))
    return len(filled) > 0.7 * len(tags) and are_tags(filled)


def _has_parts_of_speech(source: Source) -> bool:
    tags = _sampled_tags(source)
    matching = sum(bool(_PART_OF_SPEECH.fullmatch(tag)) for tag in tags)
    return matching > max(2, 0.95 * len(tags)) and not are_tags(tags) and "O" not in tags


def looks_slashed(source: Source) -> bool:
    tags = _sampled_tags(source)
    numbered = len(tags) > 2 and all(map(is_integer, tags))
    return numbered or _has_tags(source) or _has_parts_of_speech(source)


def read_slash(source: Source) -> Iterator[Record]:
    """Parts of speech, as in the People's Daily corpus, are an input column and no entities."""
    parts_of_speech = _has_parts_of_speech(source)
    sample = _sampled_items(source)
    separator = _separator(sample)
    has_column = separator == "|" and all(item[1:].count("|") > 1 for item in sample)
    for number, line in source:
        rows = []
        for item in line.split():
            row = item.rsplit(separator, 1 + has_column)  # spaCy writes word|POS|TAG
            if len(row) < 2 + has_column or not all(row):
                cause = f"{quoted(item)} has no tag; write it as word{separator}TAG"
                raise source.error(number, cause)
            if parts_of_speech:  # People's Daily brackets compounds: [中国/ns 政府/n]nt
                row[0] = row[0].removeprefix("[") or row[0]
                row[-1] = row[-1].partition("]")[0] or row[-1]
            rows.append(row)
        source.check_length(number, len(rows))
        if rows:
            tokens, *columns = (tuple(map(source.share, c)) for c in zip(*rows, strict=True))
            tags = None if parts_of_speech else columns.pop()
            yield Record(Sentence(tokens, columns=tuple(columns), line=number), tags)

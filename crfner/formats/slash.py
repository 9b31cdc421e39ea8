"""word/TAG text: a sentence a line. The last slash separates, so 1/2/B-QTY is the token 1/2."""

from collections.abc import Iterator, Sequence

from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import Sentence
from crfner.formats.segmented import without_markup
from crfner.formats.source import Record, Source, quoted
from crfner.formats.tags import are_tags
from crfner.lazy import lazy_pattern

_SEPARATORS = "/|_"
_PART_OF_SPEECH = lazy_pattern(r"[A-Za-z$]{1,6}[0-9]?|[^\w\s]{1,2}")


def _sample(source: Source) -> tuple[list[str], str]:
    """The first items, and what separates their words from their tags."""
    lines = without_markup(source, source.sample(), report=False)
    items = [item for _, line in lines for item in line.split(maxsplit=100)[:100]]
    return items, max(_SEPARATORS, key=lambda mark: sum(mark in item[1:] for item in items))


def sampled_tags(source: Source) -> list[str]:
    """What follows the last separator of each item; "" for an item with none."""
    items, separator = _sample(source)
    return [tag if token else "" for token, _, tag in (i.rpartition(separator) for i in items)]


def are_parts_of_speech(tags: Sequence[str]) -> bool:
    matching = sum(bool(_PART_OF_SPEECH.fullmatch(tag)) for tag in tags)
    return matching > max(2, 0.7 * len(tags)) and not are_tags(tags) and "O" not in tags


def read_slash(source: Source) -> Iterator[Record]:
    """Parts of speech, as in the People's Daily corpus, are an input column and no entities."""
    untagged = source.options.scheme != PLAIN and are_parts_of_speech(sampled_tags(source))
    items, separator = _sample(source)
    has_column = separator == "|" and all(item[1:].count("|") > 1 for item in items)
    for number, line in without_markup(source, source.short_lines()):
        rows = []
        for item in line.split():
            row = item.rsplit(separator, 1 + has_column)  # spaCy writes word|POS|TAG
            if len(row) < 2 + has_column or not all(row):
                cause = f"{quoted(item)} has no tag; write it as word{separator}TAG"
                raise source.error(number, cause)
            rows.append(row)
        source.check_length(number, len(rows))
        tokens, *columns = (tuple(map(source.share, c)) for c in zip(*rows, strict=True))
        tags = None if untagged else columns.pop()
        document = source.document_at(number)
        yield Record(Sentence(tokens, (), tuple(columns), line=number, document=document), tags)

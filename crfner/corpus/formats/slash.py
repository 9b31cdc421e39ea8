"""word/TAG text: a sentence a line. The last slash separates, so 1/2/B-QTY is the token 1/2."""

import re
from collections.abc import Iterator

from crfner.corpus.formats.source import Record, Source, quoted
from crfner.corpus.formats.tags import are_tags, is_integer
from crfner.corpus.sentence import Sentence

_ITEM = re.compile(r"\S+")
_PART_OF_SPEECH = re.compile(r"[A-Za-z$]{1,6}(\][a-z]+)?|[^\w\s]{1,2}")


def _sampled_tags(source: Source) -> list[str]:
    """What follows the last slash of each item; "" for an item with none."""
    items = (item for _, line in source.peek() for item in _ITEM.findall(line[:10_000])[:100])
    return [tag if token else "" for token, _, tag in (item.rpartition("/") for item in items)]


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
    for number, line in source:
        tokens, tags = [], []
        for item in _ITEM.findall(line):
            token, _, tag = item.rpartition("/")
            if not token or not tag:
                raise source.error(number, f"{quoted(item)} has no tag; write it as word/TAG")
            if parts_of_speech:  # People's Daily brackets compounds: [中国/ns 政府/n]nt
                token, tag = token.removeprefix("[") or token, tag.partition("]")[0] or tag
            tokens.append(source.share(token))
            tags.append(source.share(tag))
        source.check_length(number, len(tokens))
        if tokens and parts_of_speech:
            yield Record(Sentence(tuple(tokens), columns=(tuple(tags),), line=number))
        elif tokens:
            yield Record(Sentence(tuple(tokens), line=number), tags)

"""Files with several columns of tags, and entities that overlap."""

import re
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence

from crfner.corpus.schemes import OUTSIDE, spans_from_tags
from crfner.corpus.sentence import Span
from crfner.formats.source import Source

_TYPED = re.compile(r"[BIESLUM]-(\S.*)")
_PHRASES = {"NP", "VP", "PP", "NC", "VC", "PC"}


def layer_kind(column: Sequence[str]) -> str | None:
    """Whether a column tags "entities" or syntactic "chunks". Other columns are None."""
    values = [value for value in column if value not in ("_", "-", "*", "")]
    types = [match[1] for match in map(_TYPED.fullmatch, values) if match]
    outside = values.count(OUTSIDE)
    bare_types = 5 * outside >= len(values) > 0 and all(v == OUTSIDE or v[1:] for v in values)
    if 2 * (len(types) + outside) <= len(values) and not bare_types:
        return None
    return "chunks" if _PHRASES.intersection(types) else "entities"


def choose_layers(
    source: Source, columns: Mapping[int, Sequence[str]], numbered: bool = False
) -> tuple[int, ...]:
    """Which of a file's columns of tags to read. The last, unless several hold entities."""
    kinds = {index: layer_kind(column) for index, column in columns.items()}
    layers = [i for i in kinds if kinds[i] == "entities"] or [i for i in kinds if kinds[i]]
    spans = {index: set(spans_from_tags(columns[index])) for index in layers}
    filled = [index for index in layers if spans[index]]
    if source.options.keep_longest and layers:
        return tuple(layers)
    # GermEval numbers its tokens, and puts the outer layer first and nested entities after it.
    outer_first = numbered and all(len(spans[i]) <= len(spans[layers[0]]) for i in layers)
    chosen = layers[0 if outer_first else -1] if layers else list(columns)[-1]
    if len(layers) < 2 or filled == [chosen]:
        return (chosen,)
    found = f"has tags in columns {', '.join(str(index + 1) for index in layers)}"
    # conlleval's layout has gold and then predicted tags, which agree as nested layers never do.
    gold, predicted = spans[layers[-2]], spans[layers[-1]]
    agree = 4 * len(gold & predicted) > min(len(gold), len(predicted)) and len(layers) == 2
    if source.labelled and filled and not (outer_first or agree):
        remedy = "choose one with --label-column, or take the outer entities with --keep-longest"
        raise source.error(None, f"{found}; {remedy}")
    cause = f"{found}, of which column {chosen + 1} was read; --label-column chooses another"
    source.note(source.first_line()[0], cause)
    return (chosen,)


def keep_longest(source: Source, line: int, spans: Iterable[Span]) -> tuple[Span, ...]:
    """Spans in order, without overlaps. Of two equally long ones, the first is kept."""
    kept: list[Span] = []
    for span in sorted(dict.fromkeys(spans), key=lambda span: (span.start - span.end, span.start)):
        place = bisect(kept, span)
        neighbours = kept[max(place - 1, 0) : place + 1]
        if any(other.start < span.end and span.start < other.end for other in neighbours):
            source.note(line, "an entity that overlaps one at least as long was left out")
        else:
            kept.insert(place, span)
    return tuple(kept)

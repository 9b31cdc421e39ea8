"""Files with several columns of tags."""

from collections.abc import Mapping, Sequence

from crfner.corpus.schemes import OUTSIDE, PLAIN, spans_from_tags
from crfner.corpus.sentence import UNKNOWN, Span
from crfner.errors import option
from crfner.formats.source import Source, Use
from crfner.formats.tags import are_tags
from crfner.lazy import lazy_pattern

_TYPED = lazy_pattern(r"[BIESLUM]-(\S.*)")
_PHRASES = {"NP", "VP", "PP", "NC", "VC", "PC"}


def layer_kind(column: Sequence[str]) -> str | None:
    """Whether a column tags "entities" or syntactic "chunks". Other columns are None."""
    values = [value for value in column if value not in ("_", "-", "*", "", UNKNOWN)]
    if not values and UNKNOWN in column:
        return "entities"
    types = [match[1] for match in map(_TYPED.fullmatch, values) if match]
    outside = values.count(OUTSIDE)
    bare_types = 5 * outside >= len(values) > 0 and all(v == OUTSIDE or v[1:] for v in values)
    if 2 * (len(types) + outside) <= len(values) and not bare_types:
        return None
    return "chunks" if _PHRASES.intersection(types) else "entities"


def _spans(column: Sequence[str]) -> set[Span]:
    return set(spans_from_tags([OUTSIDE if tag == UNKNOWN else tag for tag in column]))


def _nest(columns: Sequence[set[Span]]) -> bool:
    """Whether columns are layers, and not two opinions or two grains of the same entities.

    Nearly every entity of the others overlaps one of the fullest column's, and is no copy of it.
    """
    fullest, *others = sorted(columns, key=len, reverse=True)
    covered = {index for start, end, _ in fullest for index in range(start, end)}
    rest = set[Span]().union(*others)
    nested = sum(not covered.isdisjoint(range(start, end)) for start, end, _ in rest - fullest)
    alike = {span[:2] for span in rest} & {span[:2] for span in fullest}
    return nested >= 0.9 * len(rest) and 2 * len(alike) <= len(fullest)


def repeats_tags(source: Source, gold: Sequence[str], predicted: Sequence[str]) -> bool:
    """Whether two columns agree as gold tags and predictions do, and nested layers never."""
    if source.options.scheme == PLAIN:
        return 4 * sum(map(str.__eq__, gold, predicted)) > len(gold)
    if not (are_tags(gold) and are_tags(predicted)):
        return False
    wanted, found = _spans(gold), _spans(predicted)
    return 4 * len(wanted & found) > min(len(wanted), len(found))


def gold_or_predicted(source: Source, last: int) -> int:
    """Which to read of the column of predictions, `last`, and the gold one before it."""
    source.is_predicted = source.use is Use.PREDICTIONS
    chosen = last if source.is_predicted else last - 1
    cause = f"has gold tags and predictions in columns {last} and {last + 1}"
    remedy = f"{option('label_column')} chooses another"
    source.note(source.first_line()[0], f"{cause}, and column {chosen + 1} was read; {remedy}")
    return chosen


def choose_layers(
    source: Source, columns: Mapping[int, Sequence[str]], numbered: bool = False
) -> tuple[int, ...]:
    """Which of a file's columns of tags to read: all that are layers of nested entities."""
    kinds = {index: layer_kind(column) for index, column in columns.items()}
    layers = [i for i in kinds if kinds[i] == "entities"] or [i for i in kinds if kinds[i]]
    if len(layers) < 2 or source.options.keep_longest:
        return tuple(layers) or (list(columns)[-1],)
    spans = [_spans(columns[index]) for index in layers]
    counts = list(map(len, spans))
    found = f"has tags in columns {', '.join(str(index + 1) for index in layers)}"
    # GermEval numbers its tokens, and puts the outer layer first and nested entities after it.
    outer_first = numbered and counts[0] == max(counts)
    only_last = counts[-1] == sum(counts) > 0 and source.use is Use.PREDICTIONS
    # An empty last column could be the predictions of a model that found nothing.
    is_doubtful = source.use is Use.PREDICTIONS and not (counts[1] or numbered)
    is_unknown = not any(counts) and UNKNOWN in columns[layers[0]]
    if (counts[0] or is_unknown) and not is_doubtful and _nest(spans):
        if source.labelled and (any(counts[1:]) or not numbered):
            cause = f"{found}, which were read as layers of nested entities"
            source.note(source.first_line()[0], f"{cause}; {option('label_column')} chooses one")
        return tuple(layers)
    if source.labelled and not (outer_first or only_last):
        remedy = f"take the outer entities with {option('keep_longest', True)}"
        found += ", which show no nesting"
        choice = f"choose one with {option('label_column')}, or several as in 2,3"
        raise source.error(None, f"{found}; {choice}, or {remedy}")
    chosen = layers[0 if outer_first else -1]
    if sum(counts) > counts[layers.index(chosen)]:
        cause = f"{found}, of which column {chosen + 1} was read"
        source.note(source.first_line()[0], f"{cause}; {option('label_column')} chooses another")
    return (chosen,)

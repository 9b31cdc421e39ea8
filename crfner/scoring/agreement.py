"""How far annotations of one text agree, by token and by entity."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

from crfner.corpus.schemes import tags_from_spans
from crfner.corpus.sentence import Sentence, Span
from crfner.scoring.counts import count_spans
from crfner.scoring.mistakes import overlapping


def cohen_kappa(first: Sequence[str], second: Sequence[str]) -> float | None:
    """(observed - chance) / (1 - chance); None if both use one and the same tag throughout."""
    total = len(first)
    observed = sum(a == b for a, b in zip(first, second, strict=True))
    ours, theirs = Counter(first), Counter(second)
    chance = sum(times * theirs[tag] for tag, times in ours.items())
    return None if chance == total**2 else (observed * total - chance) / (total**2 - chance)


def _mean(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None


class _Gapped(NamedTuple):
    """A discontinuous entity. It sorts as a Span does, and equals only one with the same parts."""

    start: int
    end: int
    type: str
    parts: tuple[Span, ...]


def _entities(sentence: Sentence, unknown: set[int]) -> list[Any]:
    gapped = (_Gapped(p[0].start, p[-1].end, p[0].type, p) for p in sentence.discontinuous)
    entities: list[Span | _Gapped] = [*sentence.all_spans, *gapped]
    return [each for each in entities if not unknown.issuperset(range(each.start, each.end))]


def _tags(sentence: Sentence, unknown: set[int]) -> list[str]:
    tags = tags_from_spans(sentence.spans, len(sentence.tokens))
    return [tag for index, tag in enumerate(tags) if index not in unknown]


def _describe(sentence: Sentence, entity: Span | _Gapped) -> dict[str, Any]:
    parts = entity.parts if isinstance(entity, _Gapped) else (entity,)
    gap = "" if isinstance(sentence.tokens, str) else " "
    text = " … ".join(gap.join(sentence.mention(part)) for part in parts)
    return {"start": entity.start, "end": entity.end, "type": entity.type, "text": text}


def _disagreements(
    sentences: Sequence[Sentence], entities: Sequence[Sequence[list[Any]]]
) -> list[dict[str, Any]]:
    """Each stretch of text marked in more than one way, with every annotation's spans in it."""
    found = []
    for index, (sentence, *versions) in enumerate(zip(sentences, *entities, strict=True)):
        marked = list(map(set, versions))
        for chain in overlapping(set.union(*marked) - set.intersection(*marked)):
            spans = [[_describe(sentence, span) for span in chain if span in own] for own in marked]
            found.append({"sentence": index, "line": sentence.line, "spans": spans})
    return found


def agreement(annotations: Sequence[Sequence[Sentence]]) -> dict[str, Any]:
    """Kappa on outermost IOB2 tags and entity F1 for each pair of annotations, numbered from 0.

    Kappa is flattered by the many O tags. F1 counts only entities, and is the same whichever of a
    pair is taken as gold. Both are None for a pair that marked nothing. Tokens that any
    annotation leaves unknown count for none, nor do entities that lie wholly on them.
    """
    unknown = [
        {i for each in versions for start, end, _ in each.unknown for i in range(start, end)}
        for versions in zip(*annotations, strict=True)
    ]
    tags = [[tag for own in map(_tags, each, unknown) for tag in own] for each in annotations]
    spans = [list(map(_entities, sentences, unknown)) for sentences in annotations]
    pairs: list[dict[str, Any]] = []
    for first, second in combinations(range(len(annotations)), 2):
        counts = count_spans(spans[first], spans[second])
        pairs.append(
            {
                "first": first,
                "second": second,
                "kappa": cohen_kappa(tags[first], tags[second]),
                "f1": counts.micro.f1 if counts.types else None,
                "types": {name: score.f1 for name, score in counts.by_type.items()},
            }
        )
    return {
        "kappa": _mean([pair["kappa"] for pair in pairs]),
        "f1": _mean([pair["f1"] for pair in pairs]),
        "pairs": pairs,
        "disagreements": _disagreements(annotations[0], spans),
    }

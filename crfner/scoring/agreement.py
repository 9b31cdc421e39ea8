"""How far annotations of one text agree, by token and by entity."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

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


def _describe(sentence: Sentence, span: Span) -> dict[str, Any]:
    mention = sentence.tokens[span.start : span.end]
    return {**span._asdict(), "text": mention if isinstance(mention, str) else " ".join(mention)}


def _disagreements(annotations: Sequence[Sequence[Sentence]]) -> list[dict[str, Any]]:
    """Each stretch of text marked in more than one way, with every annotation's spans in it."""
    found = []
    for index, versions in enumerate(zip(*annotations, strict=True)):
        marked = [set(version.all_spans) for version in versions]
        for chain in overlapping(set.union(*marked) - set.intersection(*marked)):
            spans = [
                [_describe(versions[0], span) for span in chain if span in own] for own in marked
            ]
            found.append({"sentence": index, "line": versions[0].line, "spans": spans})
    return found


def agreement(annotations: Sequence[Sequence[Sentence]]) -> dict[str, Any]:
    """Kappa on outermost IOB2 tags and entity F1 for each pair of annotations, numbered from 0.

    Kappa is flattered by the many O tags. F1 counts only entities, and is the same whichever of a
    pair is taken as gold. Both are None for a pair that marked nothing.
    """
    tags = [
        [tag for each in sentences for tag in tags_from_spans(each.spans, len(each.tokens))]
        for sentences in annotations
    ]
    spans = [[sentence.all_spans for sentence in sentences] for sentences in annotations]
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
        "disagreements": _disagreements(annotations),
    }

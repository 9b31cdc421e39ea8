"""Every measure of one system's output on one test set, as the object that `--json` prints."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from crfner.corpus.nesting import is_flat, outermost
from crfner.corpus.parts import sizes
from crfner.corpus.sentence import Sentence, Span
from crfner.errors import option, warn
from crfner.scoring.counts import Counts, Score, count
from crfner.scoring.mistakes import confusion, count_kinds, find_mistakes
from crfner.scoring.seen import Seen
from crfner.scoring.subsets import (
    mention_subsets,
    names_and_nominals,
    score_subsets,
    subset_score,
)


def _of_any_task(gold: Sequence[Sentence], counts: Counts, seen: Seen | None) -> dict[str, Any]:
    scores = {**counts.to_json(), "size": sizes(gold), "resampled": counts.units.name}
    if seen is not None and (copies := seen.copies(gold)).any():
        scores["copies"] = int(copies.sum())
        scores["without_copies"] = counts.select(~copies).micro.to_json()
    return scores


def _of_nesting(gold: Sequence[Sentence], predicted: Sequence[Sequence[Span]]) -> dict[str, Any]:
    """Nothing where both sides are flat. An inner entity is recalled in whichever layer."""
    scores: dict[str, Any] = {}
    if crossing := sum(len(sentence.crossing) for sentence in gold):
        scores["crossing"] = crossing
    if inner := sum(len(sentence.inner) for sentence in gold):
        pairs = zip(gold, predicted, strict=True)
        correct = sum(len(set(s.inner).intersection(found)) for s, found in pairs)
        scores["inner"] = {"recall": correct / inner, "gold": inner, "correct": correct}
    if scores or not all(map(is_flat, predicted)):
        flat = [replace(sentence, inner=(), crossing=()) for sentence in gold]
        scores["outermost"] = count(flat, list(map(outermost, predicted))).micro.to_json()
    return scores


def evaluate(
    gold: Sequence[Sentence],
    predicted: Sequence[Sequence[Span]],
    *,
    subsets: bool = False,
    seen: Seen | None = None,
) -> dict[str, Any]:
    """Entity scores. The subsets that depend on the training data need `seen`."""
    counts, mistakes = count(gold, predicted), find_mistakes(gold, predicted)
    scores = _of_any_task(gold, counts, seen)
    scores |= {kind: part.micro.to_json() for kind, part in names_and_nominals(counts).items()}
    scores |= {"errors": count_kinds(mistakes), "confusion": confusion(counts, mistakes)}
    right_ends = counts.micro.correct + scores["errors"]["type"]
    scores["untyped"] = counts.micro._replace(correct=right_ends).to_json()
    overlaps = counts.micro.correct + sum(mistake.overlaps for mistake in mistakes)
    scores["overlap"] = counts.micro._replace(correct=overlaps).to_json()
    if discontinuous := sum(len(sentence.discontinuous) for sentence in gold):
        scores["discontinuous"] = discontinuous
    scores |= _of_nesting(gold, predicted)
    scores |= _left_out(gold, predicted, counts)
    if subsets:
        scores["subsets"] = score_subsets(gold, predicted, counts, seen)
    return scores


def evaluate_segmentation(
    gold: Sequence[Sentence],
    predicted: Sequence[Sequence[Span]],
    *,
    subsets: bool = False,
    seen: Seen | None = None,
) -> dict[str, Any]:
    """The SIGHAN bakeoff's measures. A word is out of vocabulary (OOV) if training lacked it.

    A rate over no words is None.
    """
    counts = count(gold, predicted)
    scores = _of_any_task(gold, counts, seen)
    if seen is not None:
        parts = mention_subsets(gold, predicted, counts, seen)
        known, unknown = parts["seen"].micro, parts["unseen"].micro
        scores["oov_rate"] = unknown.gold / counts.micro.gold if counts.micro.gold else None
        scores["oov_recall"] = unknown.recall if unknown.gold else None
        scores["iv_recall"] = known.recall if known.gold else None
        if subsets:
            scores["subsets"] = {"without_copies": subset_score(counts, ~seen.copies(gold))}
    return scores


def evaluate_tags(
    gold: Sequence[Sentence],
    predicted: Sequence[Sequence[Span]],
    *,
    subsets: bool = False,
    seen: Seen | None = None,
) -> dict[str, Any]:
    """Accuracy, and each tag's scores. A word is known if training had it, in the same case.

    An accuracy over no tokens is None.
    """
    counts = count(gold, predicted)
    scores = {"accuracy": counts.micro.recall, **_of_any_task(gold, counts, None)}
    scores["confusion"] = confusion(counts, find_mistakes(gold, predicted))
    scores |= _left_out(gold, predicted, counts)
    right = [set(s.spans) <= set(own) for s, own in zip(gold, predicted, strict=True) if s.spans]
    share = sum(right) / len(right) if right else None
    scores["whole_records"] = {"accuracy": share, "records": len(right), "correct": sum(right)}
    if seen is not None:
        parts = mention_subsets(gold, predicted, counts, seen)
        known, unknown = parts["seen"].micro, parts["unseen"].micro
        scores |= {"known_words": _accuracy(known), "unknown_words": _accuracy(unknown)}
        if (copies := seen.copies(gold)).any():
            scores["copies"] = int(copies.sum())
            scores["without_copies"] = _accuracy(counts.select(~copies).micro)
    return scores


def _left_out(
    gold: Sequence[Sentence], predicted: Sequence[Sequence[Span]], counts: Counts
) -> dict[str, Any]:
    if not any(sentence.is_incomplete for sentence in gold):
        return {}
    return {
        "left_out": sum(map(len, predicted)) - counts.micro.predicted,
        "unlabelled_types": sorted({t for s in gold for t in s.unlabelled_types or ()}),
    }


def _accuracy(score: Score) -> dict[str, Any]:
    accuracy = score.recall if score.gold else None
    return {"accuracy": accuracy, "tokens": score.gold, "correct": score.correct}


def warn_of_foreign_types(scores: Mapping[str, Any]) -> None:
    """A score of zero usually means two names for one type, or the wrong file."""
    gold = [name for name, score in scores["types"].items() if score["gold"]]
    predicted = [name for name, score in scores["types"].items() if score["predicted"]]
    if not gold:
        message = "the gold data has no entities, so every score is 0"
    elif predicted and set(gold).isdisjoint(predicted):
        message = (
            f"no predicted type ({', '.join(predicted)}) is a gold type ({', '.join(gold)}), "
            f"so every score is 0; rename them with {option('map', 'FROM=TO')}"
        )
    else:
        return
    if "accuracy" in scores:
        message += f"; is {option('label_column')} right?"
    warn(message)

"""Scores on the easy and hard parts of a test set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crfner.corpus.complexity import complexity, longest_entity
from crfner.corpus.incomplete import judged
from crfner.corpus.sentence import Sentence, Span
from crfner.scoring.counts import Counts, count_spans
from crfner.scoring.seen import Seen

LONGEST_SHORT_ENTITY = 4
_KINDS_OF_MENTION = {"names": ".NAM", "nominals": ".NOM"}


def sentence_subsets(gold: Sequence[Sentence], seen: Seen | None = None) -> dict[str, np.ndarray]:
    """Masks over `gold`. As in Chen et al. (2022), the first four hold only labelled sentences."""
    lengths = np.array([longest_entity(sentence) for sentence in gold], int)
    has_clue = np.array([complexity(sentence) > 0 for sentence in gold], bool)
    masks = {
        "short": (lengths > 0) & (lengths <= LONGEST_SHORT_ENTITY),
        "long": lengths > LONGEST_SHORT_ENTITY,
        "simple": (lengths > 0) & ~has_clue,
        "complex": has_clue,
    }
    if seen is not None:
        masks["without_copies"] = ~seen.copies(gold)
    return masks


def mention_subsets(
    gold: Sequence[Sentence], predicted: Sequence[Sequence[Span]], counts: Counts, seen: Seen
) -> dict[str, Counts]:
    """Gold and predicted mentions alike, divided by whether training had a mention of that text."""
    wanted_old = seen.known(gold, [sentence.all_spans for sentence in gold])
    found_old = seen.known(gold, list(map(judged, gold, predicted)))
    old = count_spans(wanted_old, found_old).of_types(counts.types)
    return {"seen": old, "unseen": replace(counts, table=counts.table - old.table)}


def names_and_nominals(counts: Counts) -> dict[str, Counts]:
    """Weibo NER's two kinds of mention; nothing unless every type is marked as one of them."""
    suffixes = tuple(_KINDS_OF_MENTION.values())
    if not counts.types or not all(name.endswith(suffixes) for name in counts.types):
        return {}
    return {
        kind: counts.of_types([name for name in counts.types if name.endswith(suffix)])
        for kind, suffix in _KINDS_OF_MENTION.items()
    }


def subset_score(counts: Counts, mask: np.ndarray) -> dict[str, Any]:
    return {"sentences": int(mask.sum()), "micro": counts.select(mask).micro.to_json()}


def score_subsets(
    gold: Sequence[Sentence],
    predicted: Sequence[Sequence[Span]],
    counts: Counts,
    seen: Seen | None = None,
) -> dict[str, dict[str, Any]]:
    scores = {
        name: subset_score(counts, mask) for name, mask in sentence_subsets(gold, seen).items()
    }
    if seen is not None:
        for name, part in mention_subsets(gold, predicted, counts, seen).items():
            with_gold = int(part.table[:, :, 0].any(axis=1).sum())
            scores[name] = {"sentences": with_gold, "micro": part.micro.to_json()}
    return scores

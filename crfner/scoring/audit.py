"""What would spoil an experiment on a set of files: copies, conflicts, missing and rare types."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from crfner.corpus.corpus import Corpus
from crfner.corpus.incomplete import type_counts
from crfner.corpus.parts import items_of
from crfner.corpus.sentence import Span
from crfner.scoring.seen import Seen
from crfner.text.located import located_spans

RARE_BELOW = 10
_EXAMPLES = 3


def training_first(corpora: Sequence[Corpus]) -> list[Corpus]:
    """The training file is the first with "train" in its name, or else the first of all."""
    return sorted(corpora, key=lambda corpus: "train" not in os.path.basename(corpus.path).lower())


def overlaps(corpora: Sequence[Corpus]) -> list[dict[str, Any]]:
    """For each pair, how much of the later file is in the earlier: sentences, and mentions."""
    seen = [Seen.of(corpus) for corpus in corpora[:-1]]
    found = []
    for earlier, later in combinations(range(len(corpora)), 2):
        corpus = corpora[later]
        copies = [s for s, old in zip(corpus, seen[earlier].copies(corpus), strict=True) if old]
        spans = [sentence.all_spans for sentence in corpus]
        known, total = sum(map(len, seen[earlier].known(corpus, spans))), sum(map(len, spans))
        found.append(
            {
                "file": corpus.path,
                "other": corpora[earlier].path,
                "sentences": len(copies),
                "sentence_rate": len(copies) / len(corpus),
                "spans_in_copies": sum(len(sentence.all_spans) for sentence in copies),
                "seen_mention_rate": known / total if total else None,
                "first_line": copies[0].line if copies else None,
            }
        )
    return found


def conflicts(corpora: Sequence[Corpus]) -> list[list[str]]:
    """For each sentence that is labelled in several ways, where each way first appears."""
    ways: dict[str, dict[tuple[Span, ...], str]] = {}
    by_text = all(sentence.has_text for corpus in corpora for sentence in corpus)
    for corpus in corpora:
        for sentence in corpus:
            # The tokens of raw text were cut at its labels, so two labellings may differ in them.
            text = sentence.located[0] if by_text else "\x1f".join(sentence.tokens)
            spans = located_spans(sentence) if by_text else sentence.all_spans
            place = f"{sentence.source or corpus.path}:{sentence.line}"
            ways.setdefault(text, {}).setdefault(spans, place)
    return [list(places.values()) for places in ways.values() if len(places) > 1]


def _listed(types: Counter[str], names: Sequence[str]) -> str:
    return ", ".join(f"{name} ({types[name]})" for name in sorted(names))


def _type_warnings(corpora: Sequence[Corpus]) -> Iterator[str]:
    train, trained = corpora[0], type_counts(corpora[0])
    for corpus in corpora[1:]:
        types = type_counts(corpus)
        if missing := [name for name in types if name not in trained]:
            yield (
                f"{corpus.path} has types that {train.path} lacks, so a model cannot learn them: "
                + _listed(types, missing)
            )
    if rare := [name for name, times in trained.items() if times < RARE_BELOW]:
        yield (
            f"{train.path} has types too rare to learn or score reliably: {_listed(trained, rare)}"
        )


def audit(corpora: Sequence[Corpus]) -> dict[str, Any]:
    """The overlap between files, their conflicting sentences, and a warning for each fault.

    The first corpus is the one for training.
    """
    shared, conflicting = overlaps(corpora), conflicts(corpora)
    items = {corpus.path: items_of(corpus) for corpus in corpora}
    warnings = [
        f"{pair['file']} shares {pair['sentences']:,} of its {items[pair['file']]} "
        f"({pair['sentence_rate']:.1%}, the first at line {pair['first_line']}) with "
        f"{pair['other']}; the score without copies is the one for new text"
        for pair in shared
        if pair["sentences"]
    ]
    if conflicting:
        examples = "; ".join(" and ".join(places[:2]) for places in conflicting[:_EXAMPLES])
        warnings.append(
            f"duplicate {items_of(corpora[0])} have conflicting labels "
            f"({len(conflicting):,} in all), as at {examples}"
        )
    if corpora[0].format != "segmented":
        warnings += _type_warnings(corpora)
    return {"overlap": shared, "conflicts": conflicting, "warnings": warnings}

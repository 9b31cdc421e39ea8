"""What is trained on and what is scored: held-out parts, folds, and smaller training sets."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from crfner.corpus.copies import wording
from crfner.corpus.corpus import Corpus
from crfner.corpus.parts import FEWEST_DOCUMENTS, Units, counted, items_of, sizes
from crfner.corpus.sentence import Document, Sentence, Span
from crfner.errors import CrfnerError, error_at, option, warn
from crfner.text.breaks import sentence_starts

CROSS_VALIDATED = "cross-validated"
USUAL_FOLDS = 5
_PARTS = 10  # each held-out set is one of so many
_LONGEST_RUN, _FEWEST_RUNS = 25, 100
_COMMON = 20  # a type in so many units is missing from a fold's training only if they are sorted


class Split(NamedTuple):
    train: Sequence[Sentence]
    scored: Mapping[str, Sequence[Sentence]]
    """By name, such as "dev" and "test"."""


def check_labelled(corpora: Mapping[str, Corpus]) -> None:
    for corpus in corpora.values():
        if not any(sentence.spans for sentence in corpus):
            raise error_at(corpus.path, None, "has no entities, so nothing can be learnt or scored")


def _sentences_of(document: Sentence) -> Iterator[Sentence]:
    """Of raw text. No entity is cut."""
    text, offsets = document.located
    extents = [(span,) for span in document.all_spans] + list(document.discontinuous)
    inside = {gap for parts in extents for gap in range(parts[0].start + 1, parts[-1].end)}
    starts = [start for start in sentence_starts(document) if start not in inside]

    def moved(spans: Sequence[Span], first: int, last: int) -> tuple[Span, ...]:
        own = spans[bisect_left(spans, (first,)) : bisect_left(spans, (last,))]
        return tuple(Span(start - first, end - first, name) for start, end, name in own)

    for first, last in pairwise([*starts, len(offsets)]):
        begin = offsets[first][0]
        yield replace(
            document.mapped(partial(moved, first=first, last=last)),
            tokens=document.tokens[first:last],
            columns=tuple(column[first:last] for column in document.columns),
            text=text[begin : offsets[last - 1][1]],
            offsets=tuple((start - begin, end - begin) for start, end in offsets[first:last]),
        )


def _divisible(
    corpus: Sequence[Sentence], fewest: int = FEWEST_DOCUMENTS
) -> tuple[list[Sentence], Units]:
    """The sentences and their units. A few raw texts are first cut into their sentences, so that
    these can make blocks."""
    documents = sizes(corpus).get("documents", fewest)
    sentences = [
        piece
        for each in corpus
        for piece in (_sentences_of(each) if documents < fewest and each.offsets else [each])
    ]
    units = Units.of(sentences, fewest)
    if units.name != "blocks":
        return list(corpus), Units.of(corpus, fewest)
    cause = "has only" if documents < fewest else "lies mostly in one of its"
    warn(
        f"the corpus {cause} {counted(documents, 'documents')}, so it is divided into long blocks "
        "instead. Blocks of one document share its names, so new documents may score lower"
    )
    return sentences, units


def _groups(sentences: Sequence[Sentence], units: Units) -> list[list[int]]:
    """The indices of each unit, and of all later text with the same wording.

    Whole documents are compared whole, or a common line such as "Thanks" would join them all.
    """
    owners: dict[str | Document, int] = {}
    groups: dict[int, list[int]] = {}
    for number, unit in enumerate(units.ranges):
        for indices in ([index] for index in unit) if units.name == "blocks" else [list(unit)]:
            text = " ".join(sentences[i].text or " ".join(sentences[i].tokens) for i in indices)
            keys: list[str | Document] = [wording(text) or text]
            document = sentences[indices[0]].document
            if units.name == "documents" and document and document.name:
                keys.insert(0, document)  # the records of one document may lie apart in their file
            owner = next((owners[key] for key in keys if key in owners), number)
            owners |= {key: owner for key in keys if key not in owners}
            groups.setdefault(owner, []).extend(indices)
    return list(groups.values())


def _dealt(count: int) -> list[int]:
    """A part for each of so many neighbours. They go in short runs, and each round of runs gives
    one to every part, in a shuffled order that no pattern in the file can keep step with."""
    run = max(1, min(_LONGEST_RUN, count // _FEWEST_RUNS))
    parts, random = min(_PARTS, count), np.random.default_rng(0)
    rounds = [random.permutation(parts) for _ in range(0, count, run * parts)]
    return np.repeat(rounds, run)[:count].tolist()


def hold_out(corpus: Corpus, names: Sequence[str]) -> dict[str, Corpus]:
    """A tenth of the corpus under each name, and the rest as "train". It is the same every time.

    Single sentences would share their names with their neighbours in training, and one long block
    might be a single topic. So each tenth is short runs of units from all through the corpus.
    Units with and without entities are dealt apart, so each part gets both.
    """
    sentences, units = _divisible(corpus)
    corpus = replace(corpus, sentences=sentences)
    groups = _groups(sentences, units)
    labelled = [group for group in groups if any(corpus[index].spans for index in group)]
    unlabelled = [group for group in groups if not any(corpus[index].spans for index in group)]
    if len(labelled) <= len(names):
        options = " and ".join(map(option, names))
        items = "documents" if units.name == "documents" else items_of(corpus)
        cause = f"has too few distinct labelled {items} ({len(labelled)}) to hold any out"
        raise error_at(corpus.path, None, f"{cause}; label more, or give {options}")
    chosen: dict[str, list[int]] = {name: [] for name in ("train", *names)}
    for alike in (labelled, unlabelled):
        parts = _dealt(len(alike)) if len(alike) > len(names) else [len(names)] * len(alike)
        for group, part in zip(alike, parts, strict=True):
            chosen[names[part] if part < len(names) else "train"] += group
    return {
        name: corpus.part(sorted(indices), f"the {name} part of {corpus.path}")
        for name, indices in chosen.items()
    }


def _runs(groups: Sequence[Sequence[int]], folds: int) -> list[int]:
    """A fold for each group, such that folds are runs of about equal length and none is empty."""
    size, placed, fold_of = sum(map(len, groups)), 0, [-1]
    for index, group in enumerate(groups):
        lowest = folds - len(groups) + index
        fold_of.append(min(max(placed * folds // size, lowest), fold_of[-1] + 1))
        placed += len(group)
    return fold_of[1:]


def fold_splits(corpus: Sequence[Sentence], folds: int) -> list[Split]:
    """Hold out each of `folds` runs of the corpus in turn, as neighbours share their names."""
    sentences, units = _divisible(corpus, folds)
    groups = _groups(sentences, units)
    if not 2 <= folds <= len(groups):
        found = counted(len(groups), f"distinct {items_of(sentences)}")
        raise CrfnerError(f"{found} cannot fill {folds} folds; use fewer, or a dev set")
    fold_of = _runs(groups, folds)
    types = [
        {span.type for index in group for span in sentences[index].all_spans} for group in groups
    ]
    in_all = Counter(name for own in types for name in own)
    in_fold = Counter((f, name) for f, own in zip(fold_of, types, strict=True) for name in own)
    if any(times == in_all[name] >= _COMMON for (_, name), times in in_fold.items()):
        # The corpus is sorted by label, and a run would be scored on a type that was never taught.
        fold_of = [fold % folds for fold in _runs(groups, min(len(groups), _PARTS * folds**2))]
    place = {index: fold for fold, group in zip(fold_of, groups, strict=True) for index in group}

    def chosen(fold: int, held: bool) -> list[Sentence]:
        return [each for index, each in enumerate(sentences) if (place[index] == fold) == held]

    return [Split(chosen(f, False), {CROSS_VALIDATED: chosen(f, True)}) for f in range(folds)]


def splits_of(corpora: Mapping[str, Corpus], folds: int | None = None) -> list[Split]:
    """Train on "train" and score the others. With `folds`, or without "dev", cross-validate."""
    check_labelled(corpora)
    scored = {name: corpus for name, corpus in corpora.items() if name != "train"}
    if folds is None and "dev" in scored:
        return [Split(corpora["train"], scored)]
    return fold_splits([*corpora["train"], *scored.get("dev", ())], folds or USUAL_FOLDS)


def samples(corpus: Sequence[Sentence], shares: Sequence[float], seed: int) -> list[list[Sentence]]:
    """Each share of the units with entities, and of the rest. Larger shares hold smaller."""
    sentences, units = _divisible(corpus)
    ranges = units.ranges
    kinds: dict[bool, list[range]] = {True: [], False: []}
    for index in np.random.default_rng(seed).permutation(len(ranges)).tolist():
        kinds[any(sentences[i].spans for i in ranges[index])].append(ranges[index])

    def sample(share: float) -> list[Sentence]:
        kept = [unit for alike in kinds.values() for unit in alike[: math.ceil(share * len(alike))]]
        return [sentences[index] for index in sorted(i for unit in kept for i in unit)]

    return [list(corpus) if share == 1 else sample(share) for share in shares]

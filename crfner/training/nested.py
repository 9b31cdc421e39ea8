"""What the inner chain of `crfner.model.inner` is trained on, and how it is stored afterwards.

Every entity of the corpus is one sequence. Its labels are the entities directly within it or, if
there is none, the entity itself. That asks much the same of both chains, so the inner one starts
from a share of the outer one's weights, and knows names that it has never seen nested.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crfner.corpus.incomplete import is_complete, labelling_nesting
from crfner.corpus.nesting import with_parents
from crfner.corpus.sentence import UNKNOWN, Sentence, Span
from crfner.crf.design import Design
from crfner.crf.gold import by_gold
from crfner.crf.rows import padded, ranges, starts_of
from crfner.crf.weights import StateWeights
from crfner.errors import warn
from crfner.model.inner import InnerChain, context_rows, contexts
from crfner.model.tasks import Task
from crfner.text.batch import Batch
from crfner.text.labelled import Labelled
from crfner.training.data import EncodedCorpus, TrainingData, Weights
from crfner.training.gold import gold_and_sets
from crfner.training.twins import Twins

_SHARE = 0.5


class _Entity(NamedTuple):
    sentence: int
    span: Span
    depth: int
    inside: Sentence
    """Its tokens, labelled with the entities directly within it."""


def _entities_of(index: int, sentence: Sentence) -> Iterator[_Entity]:
    within: dict[Span, list[Span]] = {}
    depths = {}
    for span, around in with_parents(sentence.all_spans):
        if not around or span.end <= around[-1].end:
            within[span], depths[span] = [], len(around)
            if around:
                within[around[-1]].append(span)
    gaps = {token for start, end, _ in sentence.gaps for token in range(start, end)}
    for span, children in within.items():
        first, last, _ = span
        inside = Sentence(
            sentence.tokens[first:last],
            tuple(Span(start - first, end - first, name) for start, end, name in children),
            unknown=tuple(
                Span(i, i + 1, UNKNOWN) for i in range(last - first) if first + i in gaps
            ),
            unlabelled_types=sentence.unlabelled_types,
        )
        yield _Entity(index, span, depths[span], inside)


def _gold(task: Task, entities: Sequence[_Entity]) -> tuple[np.ndarray, np.ndarray | None]:
    """An entity that holds no known one, but may hold an unknown one, is allowed both."""
    insides = [entity.inside for entity in entities]
    lengths = [len(inside.tokens) for inside in insides]
    gold, sets = gold_and_sets(task, insides)
    wholes = ((Span(0, n, e.span.type),) for e, n in zip(entities, lengths, strict=True))
    itself = task.encode(list(map(Sentence, (inside.tokens for inside in insides), wholes)))
    is_last = np.repeat([not inside.spans for inside in insides], lengths)
    either = is_last & np.repeat([inside.is_incomplete for inside in insides], lengths)
    if sets is not None and either.any():
        single = np.eye(len(task), dtype=bool)
        pairs, codes = np.unique([gold[either], itself[either]], axis=1, return_inverse=True)
        itself[either] = ~(len(sets) + codes.reshape(-1))
        sets = np.vstack([sets, by_gold(single, sets)[pairs[0]] | single[pairs[1]]])
    return np.where(is_last, itself, gold), sets


def _design(design: Design, task: Task, sentences: np.ndarray, spans: Sequence[Span]) -> Design:
    """Of those spans of those sentences. The context's attributes follow the design's own."""
    kind_of = {name: kind for kind, name in enumerate(task.types)}
    begins, lengths, kinds = np.array([(a, b - a, kind_of[name]) for a, b, name in spans]).T
    tokens = ranges(design.starts[sentences] + begins, lengths)
    counts, added = np.diff(design.offsets)[tokens], contexts(lengths, kinds) + design.attributes
    ids = design.ids[ranges(design.offsets[tokens], counts)]
    return Design(
        design.attributes + context_rows(task),
        starts_of(lengths),
        np.concatenate([[0], np.cumsum(counts + added.shape[1])]),
        np.insert(ids, counts.cumsum().repeat(added.shape[1]), added.reshape(-1)),
        blocks=tuple(block._replace(rows=block.rows[tokens]) for block in design.blocks),
    )


def _with_twins(
    data: TrainingData, entities: Sequence[_Entity], gold: np.ndarray
) -> tuple[Design, Twins | None]:
    """The entities' design. Each has a twin if its sentence has."""
    sentences, spans = np.array([e.sentence for e in entities]), [e.span for e in entities]
    if data.twins is None:
        return _design(data.train.design, data.task, sentences, spans), None
    design, _, originals = data.twins
    twinned = np.flatnonzero(np.isin(sentences, originals))
    twins = design.sentences - len(originals) + originals.searchsorted(sentences[twinned])
    spans += [spans[index] for index in twinned]
    both = _design(design, data.task, np.concatenate([sentences, twins]), spans)
    again = gold[ranges(both.starts[twinned], np.diff(both.starts)[twinned])]
    return both.part(0, len(entities)), Twins(both, np.concatenate([gold, again]), twinned)


def _start(data: TrainingData, outer: Weights) -> Weights:
    """A share of the outer weights, with whatever the inner chain of a continued model adds."""
    attributes, rows, labels = data.space.attributes, context_rows(data.task), len(data.task)
    first = np.pad(np.arange(attributes, dtype=np.int32), (0, rows), constant_values=-1)
    last = np.pad(np.arange(rows, dtype=np.int32), (attributes, 0), constant_values=-1)
    states, earlier = outer.states.taken(first), data.start_inner
    states.values[:] *= earlier.share if earlier else _SHARE
    if earlier is None:
        return Weights(states, np.float32(_SHARE) * outer.transitions)
    context = StateWeights.whole(padded(earlier.context, labels), labels).taken(last)
    return Weights(states.plus(earlier.weights.taken(first)).plus(context), earlier.transitions)


class InnerData(NamedTuple):
    data: TrainingData
    entities: Sequence[_Entity]

    @classmethod
    def of(cls, data: TrainingData, outer: Weights) -> "InnerData | None":
        """None for a corpus in which nothing is nested."""
        pieces = data.train.sentences
        if not any(piece.inner for piece in pieces):
            return None
        files = {s.source for s in pieces} if is_complete(pieces) else labelling_nesting(pieces)
        entities = [
            entity
            for index, piece in enumerate(pieces)
            if piece.spans and piece.source in files
            for entity in _entities_of(index, piece)
        ]
        gold, sets = _gold(data.task, entities)
        design, twins = _with_twins(data, entities, gold)
        given = [entity.inside for entity in entities]
        batch = Batch(given, [s.tokens for s in given], range(len(given)), [False] * len(given))
        train, start = EncodedCorpus(Labelled(given, batch), design), _start(data, outer)
        own = replace(data, train=train, gold=gold, sets=sets, twins=twins, dev=None, start=start)
        return cls(own, entities)

    def chain(self, trained: Weights, outer: Weights) -> InnerChain:
        """The trained weights, as what they add to the share of the outer ones."""
        task, attributes, earlier = (
            self.data.task,
            self.data.space.attributes,
            self.data.start_inner,
        )
        share = earlier.share if earlier else _SHARE
        own = trained.states.taken(np.arange(attributes, dtype=np.int32))
        doubles = frozenset(
            (task.types.index(span.type), task.types.index(child.type))
            for _, span, _, inside in self.entities
            for child in inside.spans
            if child[:2] == (0, len(inside.tokens))
        )
        return InnerChain(
            share,
            own.plus(outer.states, -share),
            trained.states.rows(slice(attributes, None))[:, : len(task)],
            trained.transitions,
            max(earlier.depth if earlier else 0, *(entity.depth for entity in self.entities)),
            doubles.union(earlier.doubles if earlier else ()),
        )


def carried_over(inner: InnerChain, sources: np.ndarray, task: Task) -> InnerChain:
    """With zeros for the attributes and types that are new. `sources` are the old attributes."""

    def grown(old: np.ndarray, rows: int) -> np.ndarray:
        return np.pad(old, [(0, rows - len(old)), (0, len(task) - old.shape[1])])

    return replace(
        inner,
        weights=inner.weights.taken(sources, len(task)),
        context=grown(inner.context, context_rows(task)),
        transitions=grown(inner.transitions, len(task)),
    )


def warn_if_nested(sentences: Sequence[Sentence], trainer: str) -> None:
    """For a trainer that has no inner chain."""
    if inner := sum(len(sentence.inner) for sentence in sentences):
        warn(
            f"{trainer} learns only the outermost entities, and not the {inner:,} within them. "
            "Scores are over all entities, so they count such entities as misses"
        )

"""Choosing the texts that a tagger would learn most from, if someone labelled them.

A token's doubt is one minus the probability of its likeliest label. A text is worth the sum of the
doubts of its distinct words. A word counts more if it is in doubt in many texts, since one label
then settles them all, and half as much each time that a chosen text has it, which gives variety.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from crfner.corpus.copies import NearCopies, Words, words_of
from crfner.corpus.sentence import Sentence
from crfner.formats.streaming import Passage
from crfner.model.tagger import Tagger
from crfner.text.labelled import Labelled

_LEAST_DOUBT = 0.01  # a word with less is ignored, so that length alone is worth nothing
_TELLING_TOKENS = 6
_SHORTLIST, _SHORTLIST_PER_CHOICE = 10_000, 20


class _Candidate(NamedTuple):
    document: Passage
    doubts: dict[str, float]
    """Of each word in doubt, where it is most so."""

    @property
    def total_doubt(self) -> float:
        return sum(self.doubts.values())


def _split(tagger: Tagger, documents: Sequence[Passage]) -> Labelled:
    return Labelled.of([each.unlabelled(tagger.tokenizer) for each in documents], tagger.splitter)


def _texts(split: Labelled, index: int) -> list[Sentence]:
    """A document, and those of its sentences that are too long to recur by chance."""
    pieces = split.pieces[slice(*split.batch.firsts[index : index + 2])]
    return [split.given[index], *(p for p in pieces if len(p.tokens) >= _TELLING_TOKENS)]


def _candidates(
    tagger: Tagger, documents: Sequence[Passage], excluded: NearCopies
) -> Iterator[tuple[Words, _Candidate]]:
    """Those documents that have tokens, were not trained on, and are not needed for scoring."""
    split, seen = _split(tagger, documents), tagger.seen
    batch, pieces = split.batch, split.pieces
    scores, starts = tagger.scored(batch.sentences, batch.columns, tagger.documents(batch))
    token_doubts = iter((1 - tagger.decoder.marginals(scores, starts).max(axis=1)).tolist())
    trained_on = seen.copies(pieces)
    for index, (first, last) in enumerate(pairwise(batch.firsts)):
        tokens = [token for piece in pieces[first:last] for token in piece.tokens]
        doubts: dict[str, float] = {}
        for word, doubt in zip(map(str.lower, tokens), token_doubts, strict=False):
            if doubt > doubts.get(word, _LEAST_DOUBT):
                doubts[word] = doubt
        texts = _texts(split, index)
        barred = seen.holds_out(texts) or any(words_of(text.tokens) in excluded for text in texts)
        if tokens and not barred and not trained_on[first:last].all():
            yield words_of(tokens), _Candidate(documents[index], doubts)


def _shortlist(
    tagger: Tagger, batches: Iterable[Sequence[Passage]], size: int, excluded: NearCopies
) -> dict[Words, _Candidate]:
    """The most doubtful texts, so that memory does not grow with the input."""
    kept: dict[Words, _Candidate] = {}
    for batch in batches:
        for words, candidate in _candidates(tagger, batch, excluded):
            kept.setdefault(words, candidate)
        if len(kept) > 2 * size:
            kept = dict(heapq.nlargest(size, kept.items(), lambda item: item[1].total_doubt))
    return kept


def suggest(
    tagger: Tagger,
    batches: Iterable[Sequence[Passage]],
    number: int,
    exclude: Iterable[Sequence[Passage]] = (),
) -> list[Passage]:
    """Up to `number` documents, the most useful first, of which no two are near copies.

    None is a near copy of a text in the batches of `exclude`, or shares a sentence with one.
    """
    excluded = NearCopies(
        words_of(text.tokens)
        for split in (_split(tagger, batch) for batch in exclude)
        for index in range(len(split.given))
        for text in _texts(split, index)
    )
    size = max(_SHORTLIST, _SHORTLIST_PER_CHOICE * number)
    candidates = list(_shortlist(tagger, batches, size, excluded).items())
    by_word = Counter[str]()
    for _, candidate in candidates:
        by_word.update(candidate.doubts)
    weights = {word: 1 + math.log1p(total) for word, total in by_word.items()}

    def place_in_queue(index: int) -> tuple[float, int]:
        doubts = candidates[index][1].doubts
        return -sum(doubt * weights[word] for word, doubt in doubts.items()), index

    # A text's worth only falls, so it is worked out again only when it reaches the queue's head.
    queue = sorted(map(place_in_queue, range(len(candidates))))
    chosen: list[Passage] = []
    taken = NearCopies()
    while queue and len(chosen) < number:
        _, index = stale = heapq.heappop(queue)
        words, candidate = candidates[index]
        if (fresh := place_in_queue(index)) != stale:
            heapq.heappush(queue, fresh)
        elif words not in taken:
            chosen.append(candidate.document)
            taken.add(words)
            for word in candidate.doubts:
                weights[word] /= 2
    return chosen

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
from crfner.formats.streaming import Passage
from crfner.model.tagger import Tagger
from crfner.text.labelled import Labelled

_LEAST_DOUBT = 0.01  # a word with less is ignored, so that length alone is worth nothing
_SHORTLIST, _SHORTLIST_PER_CHOICE = 10_000, 20


class _Candidate(NamedTuple):
    document: Passage
    doubts: dict[str, float]
    """Of each word in doubt, where it is most so."""

    @property
    def total_doubt(self) -> float:
        return sum(self.doubts.values())


def _candidates(tagger: Tagger, documents: Sequence[Passage]) -> Iterator[tuple[Words, _Candidate]]:
    """Those documents that have tokens and were not trained on."""
    split = Labelled.of([each.unlabelled(tagger.tokenizer) for each in documents], tagger.splitter)
    batch, pieces = split.batch, split.pieces
    scores, stream = tagger.scored(batch.sentences, batch.columns)
    chances = tagger.decoder.marginals(scores, stream.starts)
    token_doubts = iter((1 - chances.max(axis=1)).tolist())
    trained_on = tagger.seen.copies(pieces)
    for document, (first, last) in zip(documents, pairwise(batch.firsts), strict=True):
        tokens = [token for piece in pieces[first:last] for token in piece.tokens]
        doubts: dict[str, float] = {}
        for word, doubt in zip(map(str.lower, tokens), token_doubts, strict=False):
            if doubt > doubts.get(word, _LEAST_DOUBT):
                doubts[word] = doubt
        if tokens and not trained_on[first:last].all():
            yield words_of(tokens), _Candidate(document, doubts)


def _shortlist(
    tagger: Tagger, batches: Iterable[Sequence[Passage]], size: int
) -> dict[Words, _Candidate]:
    """The most doubtful texts, so that memory does not grow with the input."""
    kept: dict[Words, _Candidate] = {}
    for batch in batches:
        for words, candidate in _candidates(tagger, batch):
            kept.setdefault(words, candidate)
        if len(kept) > 2 * size:
            kept = dict(heapq.nlargest(size, kept.items(), lambda item: item[1].total_doubt))
    return kept


def suggest(tagger: Tagger, batches: Iterable[Sequence[Passage]], number: int) -> list[Passage]:
    """Up to `number` documents, the most useful first, of which no two are near copies."""
    size = max(_SHORTLIST, _SHORTLIST_PER_CHOICE * number)
    candidates = list(_shortlist(tagger, batches, size).items())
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

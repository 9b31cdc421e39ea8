"""Learning, from a tagger's own corpus, where the words of a script without spaces begin."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from crfner.archive import Tree
from crfner.corpus.sentence import WORD, Sentence, Span, checksum, is_by_character
from crfner.corpus.tokenizer import Tokenizer
from crfner.features.resource import Units
from crfner.lazy import cached_property
from crfner.model.predictor import Model
from crfner.model.segmenter import Segmenter
from crfner.model.tasks import WordTask
from crfner.scoring.seen import Seen
from crfner.text.regrouping import long_tokens
from crfner.text.splitter import Splitter
from crfner.text.unspaced import (
    LEAST_SHARE,
    MARK,
    SPACE_TOKENS,
    UNSPACED_KINDS,
    Words,
    is_of_phrases,
    is_unspaced,
    kinds_of,
)
from crfner.training.corpus import TrainingCorpus

Trainer = Callable[[list[Sentence], Segmenter | None], Segmenter]
"""Trains on segmented text, continuing from a segmenter if it is given one."""
_SAMPLE_SENTENCES = 1000
_READER = Tokenizer.new()
_LEAST_SHOWN = 0.01  # of the sentences; the rest may be raw text, such as a teacher has labelled
_LEAST_SPACES = 0.01  # of the tokens


@dataclass(eq=False)
class _Pending:
    """A segmenter that is trained when it is first used, which in most studies is never."""

    sentences: Sequence[Sentence]
    space: str | None
    train: Trainer
    earlier: Segmenter | None

    @cached_property
    def segmenter(self) -> Segmenter:
        in_words = filter(_shows_words, self.sentences)
        text = [piece for each in in_words for piece in _segmented(each, self.space)]
        return replace(self.train(text, self.earlier), seen=Seen.of(()))

    def word_starts(self, pieces: list[str]) -> np.ndarray:
        return self.segmenter.word_starts(pieces)

    def to_tree(self) -> Tree:
        return self.segmenter.to_tree()


def _stretches(sentence: Sentence, space: str | None) -> Iterator[list[str]]:
    """The words between one real space and the next."""
    words: list[str] = []
    offsets = sentence.offsets if sentence.has_text else None
    for index, token in enumerate(sentence.tokens):
        if token == space or (offsets and offsets[index][0] > offsets[index - 1][1]):
            yield words
            words = []
        if token != space:
            words += token.split()
    yield words


def _segmented(sentence: Sentence, space: str | None) -> Iterator[Sentence]:
    for words in _stretches(sentence, space):
        if is_unspaced(text := "".join(words)):
            extents = pairwise(accumulate(map(len, words), initial=0))
            yield Sentence(text, tuple(Span(start, end, WORD) for start, end in extents))


def _shows_words(sentence: Sentence) -> bool:
    """Not if its tokens are only what reading made of raw text: cut by rule, and at entities."""
    if not sentence.has_text:
        return True
    if is_by_character([sentence]):
        return False
    (text, offsets), at_entities = sentence.located, {e for s in sentence.spans for e in s[:2]}
    by_rule = {start for start, _ in _READER.offsets(text)}
    return any(
        (start not in by_rule and index not in at_entities)
        or not by_rule.isdisjoint(range(start + 1, end))
        for index, (start, end) in enumerate(offsets)
        if is_unspaced(sentence.tokens[index])
    )


def _joining(sentences: Sequence[Sentence]) -> set[str]:
    words = {token for sentence in sentences for token in sentence.tokens}
    pairs = {pair for word in words for pair in pairwise(kinds_of(word).replace(MARK, ""))}
    return {kind for pair in pairs if UNSPACED_KINDS & set(pair) for kind in pair} - UNSPACED_KINDS


def _learnt_words(
    sentences: Sequence[Sentence], tokenizer: Tokenizer, train: Trainer, earlier: Words | None
) -> Words | None:
    """`earlier` are those of a model to continue. A corpus that has nothing to add keeps them."""
    sample = sentences[:: 1 + len(sentences) // _SAMPLE_SENTENCES]
    counts = Counter(token for sentence in sample for token in sentence.tokens)
    unspaced = {token: count for token, count in counts.items() if is_unspaced(token)}
    if sum(unspaced.values()) <= LEAST_SHARE * counts.total():
        return earlier
    shown = [is_unspaced("".join(each.tokens)) and _shows_words(each) for each in sample]
    if is_by_character(sample) or sum(shown) <= _LEAST_SHOWN * len(sample):
        return earlier or (Words(space=" ") if is_of_phrases(counts.elements()) else None)
    commonest = max(sorted(SPACE_TOKENS), key=counts.__getitem__)
    space = commonest if counts[commonest] > _LEAST_SPACES * counts.total() else None
    before = earlier or Words()
    if earlier and not earlier.finder:  # its weights are for letters, not words
        return earlier
    assert before.finder is None or isinstance(before.finder, Segmenter)
    clean = tokenizer.clean_tokens([sentence.tokens for sentence in sentences])
    sentences = [replace(each, tokens=own) for each, own in zip(sentences, clean, strict=True)]
    joining = "".join(sorted(_joining(sentences).union(before.joining)))
    return Words(_Pending(sentences, space, train, before.finder), joining, space or before.space)


def with_units(
    splitter: Splitter, corpus: TrainingCorpus, init: Model | None, train: Trainer
) -> Splitter:
    """With what the corpus adds to `init`'s knowledge of words, or of tokens among characters."""
    if corpus.task is WordTask:
        return splitter
    if not splitter.tokenizer.by_character:
        words = _learnt_words(
            corpus.sentences, splitter.tokenizer, train, init.words if init else None
        )
        if words is None or words.finder:
            return replace(splitter, words=words)
        if splitter.keeps_tokens or (init and not init.words):
            return splitter  # it goes on reading whole tokens
        return replace(splitter, words=words, long_tokens=SPACE_TOKENS)
    known = (init.long_tokens if init else None) or frozenset()
    if corpus.tokenizer.by_character or not corpus.task.splits_text:
        known |= long_tokens(splitter.tokenizer.clean_tokens([each.tokens for each in corpus]))
    return replace(splitter, long_tokens=known)


def word_units(splitter: Splitter) -> Units | None:
    """How the text of lexicons and of vectors is split into the corpus's words."""
    if (words := splitter.words) is None:
        return None
    finder, learnt_from = words.finder, []
    if isinstance(finder, _Pending):
        learnt_from.append(checksum(finder.sentences))
        finder = finder.earlier
    if isinstance(finder, Segmenter):
        learnt_from.append(finder.provenance["data"])
    return Units("word", [splitter.tokenizer.to_json(), *learnt_from], splitter.split)


def finished(words: Words | None) -> Words | None:
    """For a model to keep: with the segmenter trained, and without the corpus."""
    if words and isinstance(words.finder, _Pending):
        return replace(words, finder=words.finder.segmenter)
    return words

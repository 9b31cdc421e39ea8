"""Given tokens that are not a model's own: words for a model of characters, and the reverse.

Such a sentence is read in the model's tokens. The batch moves what is found back onto its own.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace

from crfner.corpus.cut import Cut
from crfner.corpus.sentence import Offsets, Sentence
from crfner.text.batch import Batch, as_sentence
from crfner.text.located import holders
from crfner.text.unspaced import is_unspaced

_FEWEST_CHARACTERS = 6  # a shorter sentence may well be of words that have one character each


def long_tokens(sentences: Iterable[Sentence]) -> frozenset[str]:
    """Those of more than one character."""
    return frozenset(token for each in sentences for token in each.tokens if len(token) > 1)


def _given(batch: Batch) -> dict[int, Sequence[str]]:
    """The tokens of each input that keeps its own."""
    kept = (index for index, raw in enumerate(batch.raw) if not raw)
    return {index: batch.sentences[batch.firsts[index]] for index in kept}


def as_characters(batch: Batch, whole: Container[str]) -> Batch:
    """With each given word read as its characters, unless it is among the `whole` ones."""

    def characters(sentence: Sentence) -> Offsets:
        text, offsets = sentence.located
        found: list[tuple[int, int]] = []
        for token, (start, end) in zip(sentence.tokens, offsets, strict=True):
            own = [(at, at + 1) for at in range(start, end) if not text[at].isspace()]
            found += own if own and token not in whole else [(start, end)]
        return found

    of_words = (
        index
        for index, tokens in _given(batch).items()
        if len("".join(tokens)) > len(tokens) and any(len(t) > 1 and t not in whole for t in tokens)
    )
    return _read_as(batch, {i: characters(as_sentence(batch.inputs[i])) for i in of_words})


def as_words(batch: Batch, cut: Callable[[Sequence[str]], Cut]) -> Batch:
    """With each sentence that was given as the characters of a script without spaces in words."""
    texts = {
        index: text
        for index, tokens in _given(batch).items()
        if len(text := "".join(tokens)) == len(tokens) >= _FEWEST_CHARACTERS
        and all(tokens)
        and is_unspaced(text)
    }
    if not texts:
        return batch
    words, found = cut(list(texts.values())), {}
    for number, index in enumerate(texts):
        own = as_sentence(batch.inputs[index]).located[1]
        found[index] = [(own[start][0], own[end - 1][1]) for start, end in words.offsets(number)]
    return _read_as(batch, found)


def _read_as(batch: Batch, regrouped: dict[int, Offsets]) -> Batch:
    """Each of those inputs with the tokens that lie at those offsets in its text."""
    if not regrouped:
        return batch
    sentences, columns = list(batch.sentences), list(batch.columns)
    for index, offsets in regrouped.items():
        (text, given), at = as_sentence(batch.inputs[index]).located, batch.firsts[index]
        sentences[at] = [text[start:end] for start, end in offsets]
        if columns:
            sources = holders(given, offsets)
            columns[at] = [[column[source] for source in sources] for column in columns[at]]
    return replace(batch, sentences=sentences, columns=columns, regrouped=regrouped)

"""Given tokens that are not a model's own: words for a model of characters, and the reverse.

Such a sentence is read in the model's tokens. The batch moves what is found back onto its own.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from crfner.corpus.cut import Cut
from crfner.corpus.sentence import Offsets
from crfner.text.batch import Batch, as_sentence
from crfner.text.located import holders
from crfner.text.unspaced import is_unspaced

Sentences = Sequence[Sequence[str]]
Cutter = Callable[[Sequence[str]], tuple[Cut, Cut]]
"""Gives the tokens as they are read, and as they were written."""
Regrouped = dict[int, Offsets]
"""By the index of an input, where the tokens that are read in place of its own lie in its text."""
_FEWEST_CHARACTERS = 6  # a shorter sentence may well be of words that have one character each


def long_tokens(sentences: Sentences) -> frozenset[str]:
    """Those of more than one character."""
    return frozenset(token for tokens in sentences for token in tokens if len(token) > 1)


def _given(batch: Batch) -> dict[int, Sequence[str]]:
    """The tokens of each input that keeps its own."""
    kept = (index for index, raw in enumerate(batch.raw) if not raw)
    return {index: batch.sentences[batch.firsts[index]] for index in kept}


def finer(batch: Batch, cut: Cutter, whole: Container[str]) -> Regrouped:
    """Each given word is cut by itself, unless it is among the `whole` ones."""
    found: Regrouped = {}
    for index, tokens in _given(batch).items():
        if isinstance(tokens, str) or len("".join(tokens)) <= len(tokens):
            continue
        if all(len(token) < 2 or token in whole for token in tokens):
            continue
        text, given = as_sentence(batch.inputs[index]).located
        parts, offsets = cut([text[start:end] for start, end in given])[1], []
        for number, (token, (start, end)) in enumerate(zip(tokens, given, strict=True)):
            own = [] if token in whole else parts.offsets(number)
            offsets += [(start + a, start + b) for a, b in own] or [(start, end)]
        found[index] = offsets
    return found


def coarser(batch: Batch, cut: Cutter) -> Regrouped:
    """A sentence that was given as the characters of a script without spaces is cut as text."""
    texts = {
        index: text
        for index, tokens in _given(batch).items()
        if len(text := "".join(tokens)) == len(tokens) >= _FEWEST_CHARACTERS
        and all(tokens)
        and is_unspaced(text)
    }
    if not texts:
        return {}
    words, found = cut(list(texts.values()))[1], Regrouped()
    for number, index in enumerate(texts):
        own = as_sentence(batch.inputs[index]).located[1]
        found[index] = [(own[start][0], own[end - 1][1]) for start, end in words.offsets(number)]
    return found


def read_as(batch: Batch, regrouped: Regrouped, spelt: Callable[[Sentences], Sentences]) -> Batch:
    """The batch with those tokens, each as it is `spelt` for features."""
    if not regrouped:
        return batch
    sentences, columns = list(batch.sentences), list(batch.columns)
    for index, offsets in regrouped.items():
        (text, given), at = as_sentence(batch.inputs[index]).located, batch.firsts[index]
        (sentences[at],) = spelt([[text[start:end] for start, end in offsets]])
        if columns:
            sources = holders(given, offsets)
            columns[at] = [[column[source] for source in sources] for column in columns[at]]
    return replace(batch, sentences=sentences, columns=columns, regrouped=regrouped)

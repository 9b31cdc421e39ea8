"""Which sentences of a batch inform each other's labels."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

import numpy as np

from crfner.corpus.sentence import Sentence, documents_in
from crfner.text.batch import Batch, Input, as_sentence, lengths_of, runs_of
from crfner.text.breaks import has_several_sentences

LONGEST_MESSAGE = 80
"""In tokens. A text up to this length, such as a tweet, has little to say about its own words."""
STRETCH = 30_000  # tokens; a book is read in stretches, so that its scores need not all be held


def has_documents(sentences: Sequence[Sentence]) -> bool:
    """Whether a fair share of a corpus is in documents of several sentences, or in long texts."""
    inside = total = 0
    for document in documents_in(sentences):
        tokens = sum(len(sentences[index].tokens) for index in document)
        long = sentences[document.start].has_text and tokens > LONGEST_MESSAGE
        inside, total = inside + tokens * (long or len(document) > 1), total + tokens
    return 4 * inside > total


def _marks_documents(inputs: Sequence[Input]) -> bool:
    return Sentence in set(map(type, inputs)) and any(as_sentence(s).document for s in inputs)


def document_numbers(batch: Batch, learnt: bool) -> np.ndarray | None:
    """For each sentence, its document's number, or -1 if it is alone. None if all are alone.

    Raw text that is read in one piece is a document if a reader would see several sentences in it.
    But a short message is not, unless the model has `learnt` from documents.
    """
    message = 0 if learnt else LONGEST_MESSAGE
    sentences, marked = batch.sentences, _marks_documents(batch.inputs)
    unbroken = not marked and len(batch.owners) == len(batch.inputs)
    if unbroken and (not any(batch.raw) or max(lengths_of(sentences)) <= message):
        return None
    owners = np.array(batch.owners)
    lengths = np.fromiter(lengths_of(sentences), np.int64, len(owners))
    edges = (
        np.array(batch.document_starts)
        if marked
        else np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
    )
    firsts, sizes = edges[:-1], np.diff(edges)
    raw = np.array(batch.raw)[owners[firsts]]
    # Given tokens are broken up only for training, and are still one sentence.
    several = (owners[firsts] != owners[edges[1:] - 1]) | (raw & (sizes > 1))
    for index in np.flatnonzero(raw & ~several & (lengths[firsts] > message)).tolist():
        several[index] = has_several_sentences(sentences[firsts[index] : firsts[index] + 1][0])
    if not several.any():
        return None
    before = np.cumsum(lengths) - lengths
    opens = np.diff((before - before[firsts].repeat(sizes)) // STRETCH, prepend=0) != 0
    opens[firsts] = True
    return np.where(several.repeat(sizes), np.cumsum(opens) - 1, -1).astype(np.int32)


def _runs_between(edges: Sequence[int], lengths: Iterable[int], most: int) -> Iterator[slice]:
    ends = list(accumulate(lengths, initial=0))
    runs = runs_of((ends[last] - ends[first] for first, last in pairwise(edges)), most)
    return (slice(edges[run.start], edges[min(run.stop, len(edges) - 1)]) for run in runs)


def runs_of_sentences(
    lengths: Iterable[int], most: int, documents: np.ndarray | None
) -> Iterator[slice]:
    """As `runs_of`, but no run ends inside one of these `document_numbers`."""
    if documents is None:
        return runs_of(lengths, most)
    firsts = np.flatnonzero((np.diff(documents, prepend=-1) != 0) | (documents < 0))
    return _runs_between([*firsts.tolist(), len(documents)], lengths, most)


def runs_of_inputs(inputs: Sequence[Input], most: int) -> Iterator[slice]:
    """As `runs_of`, by characters or tokens, but no run ends inside a document."""
    # Each pass over a long list of inputs fetches them all from memory, so most get just one.
    with suppress(TypeError):  # a Sentence has no length
        return runs_of(list(map(len, inputs)), most)  # type: ignore[arg-type]
    lengths = (len(each.tokens if isinstance(each, Sentence) else each) for each in inputs)
    if not _marks_documents(inputs):
        return runs_of(lengths, most)
    firsts = [document.start for document in documents_in(list(map(as_sentence, inputs)))]
    return _runs_between([*firsts, len(inputs)], lengths, most)

"""What callers pass as a corpus, checked and made plain before any work is done on it."""

import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from crfner.corpus.corpus import Corpus
from crfner.corpus.incomplete import type_counts
from crfner.corpus.nesting import divided, in_order
from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import WORD, Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import CrfnerError
from crfner.model.arguments import checked_strings, is_ordered
from crfner.model.tasks import EntityTask, TagTask, Task, WordTask
from crfner.text.breaks import Breaks
from crfner.text.unspaced import is_of_phrases


@dataclass(frozen=True)
class TrainingCorpus:
    """Checked sentences, with the task that they teach and the way that their text is split."""

    sentences: Sequence[Sentence]
    task: type[Task]
    tokenizer: Tokenizer
    breaks: Breaks

    def __iter__(self) -> Iterator[Sentence]:
        return iter(self.sentences)


def training_corpus(
    corpus: Iterable[Sentence], tokenizer: Tokenizer | None = None
) -> TrainingCorpus:
    """Gives a TrainingCorpus back as it is, so every step can ask and the work is done once."""
    if isinstance(corpus, TrainingCorpus):
        return corpus
    sentences = checked_corpus(corpus, "training")
    task, tokenizer = task_of(sentences), tokenizer or Tokenizer.fit(sentences)
    if tokenizer.by_character and task is EntityTask and _is_raw_phrases(sentences):
        tokenizer = Tokenizer.new()
    return TrainingCorpus(sentences, task, tokenizer, Breaks.fit(sentences, task.longest_sentence))


def _is_raw_phrases(sentences: Sequence[Sentence]) -> bool:
    """Raw Thai or the like is read by character. A model does far better with a token for each
    letter and its marks, for each Latin word or number, and for each space."""
    sample = sentences[:: 1 + len(sentences) // 200]
    raw = all(each.has_text and not each.columns for each in sample)
    return raw and is_of_phrases(token for each in sample for token in each.tokens[:200])


def task_of(sentences: Sequence[Sentence]) -> type[Task]:
    """Segmentation if every span is a word, as in a corpus read from segmented text. Plain tags if
    they were read as such or, in sentences from no file, if every token is a span of its own."""
    types = {span.type for sentence in sentences[:1000] for span in sentence.spans}
    if types == {WORD} and isinstance(sentences[0].tokens, str):
        return WordTask
    if isinstance(sentences, Corpus):
        return TagTask if sentences.scheme == PLAIN else EntityTask
    tagged = all(s.has_plain_tags for s in sentences) and any(len(s.spans) > 1 for s in sentences)
    return TagTask if tagged else EntityTask


def check_curriculum_suits(task: type[Task]) -> None:
    if task is TagTask:
        raise CrfnerError("a curriculum ranks sentences by their entities; plain tags have none")


def _span(given: Any) -> Span:
    try:
        start, end, name = given
        if isinstance(name, str) and name:
            if type(given) is Span and type(start) is type(end) is int:
                return given
            return Span(operator.index(start), operator.index(end), str(name))
    except (TypeError, ValueError):
        pass
    raise CrfnerError(f"a span is two whole numbers and the name of a type, unlike {given!r}")


def _plain(sentence: Sentence) -> Sentence:
    """With Python's own integers and tuples in place of NumPy's, which cannot be stored."""
    given = sentence.tokens
    tokens = given if isinstance(given, str) else checked_strings(given, "tokens")
    spans, free = tuple(map(_span, sentence.spans)), 0
    for span in spans:
        if not free <= span.start < span.end <= len(tokens):
            raise CrfnerError(
                f"{span} is empty, out of order, overlaps another span or lies outside the "
                "sentence; for entities that nest, use Sentence.with_spans"
            )
        free = span.end
    if sentence.inner or sentence.crossing:
        others = tuple(map(_span, (*sentence.inner, *sentence.crossing)))
        if odd := [span for span in others if not 0 <= span.start < span.end <= len(tokens)]:
            raise CrfnerError(f"{odd[0]} is empty or lies outside the sentence")
        spans, inner, crossing = divided(in_order(spans + others))
        sentence = replace(sentence, spans=spans, inner=inner, crossing=crossing)
    columns = tuple(checked_strings(column, "a column's values") for column in sentence.columns)
    stored_as_is = type(given) in (str, tuple, list) and type(sentence.spans) is tuple
    if stored_as_is and not columns and all(map(operator.is_, spans, sentence.spans)):
        return sentence  # a large corpus is not held twice for nothing
    return replace(sentence, tokens=tokens, spans=spans, columns=columns)


def checked_corpus(sentences: Iterable[Sentence], role: str) -> Sequence[Sentence]:
    """A corpus that can serve for `role`, "training" or "dev"."""
    corpus: Sequence[Sentence]
    if isinstance(sentences, Corpus):  # its reader has checked it
        corpus, name = sentences, sentences.path
    else:
        name = f"the {role} corpus"
        listable = is_ordered(sentences) and not isinstance(sentences, str | os.PathLike)
        corpus = list(sentences) if listable else []
        if not corpus or not all(isinstance(sentence, Sentence) for sentence in corpus):
            raise CrfnerError(f"{name} must be one or more sentences, as crfner.read gives")
        for index, sentence in enumerate(corpus):
            try:
                corpus[index] = _plain(sentence)
            except CrfnerError as error:
                raise CrfnerError(f"sentence {index + 1} of {name}: {error}") from None
    if not any(sentence.spans for sentence in corpus) and not type_counts(corpus):
        raise CrfnerError(f"{name}: has no entities, so it cannot serve for {role}")
    return corpus

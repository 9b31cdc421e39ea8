"""Documents with the entities that a tagger found in them."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise, repeat
from operator import attrgetter
from typing import NamedTuple

from crfner.corpus.sentence import Sentence, Span
from crfner.crf.threads import streamed
from crfner.formats.streaming import Documents, Passage
from crfner.model.tagger import Tagger
from crfner.text.batch import Entity
from crfner.text.located import covering_spans
from crfner.text.scripts import ScriptWatch

_MOST_THREADS = 4  # about half of the work holds the GIL, so more would only wait


class Tagged(NamedTuple):
    document: Passage
    text: str
    """What the entities' offsets count: the raw text, or else the given tokens joined."""
    entities: list[Entity]


def as_sentences(tagger: Tagger, batch: Sequence[Tagged]) -> list[Sentence]:
    """Each in the document's own tokens, or else the tagger's, with the entities as spans."""
    split = tagger.splitter.batch([each.text for each in batch if not each.document.sentence])
    space, extents, sentences = tagger.words and tagger.words.space, pairwise(split.firsts), []
    for document, text, entities in batch:
        if given := document.sentence:
            tokens, columns, offsets = given.tokens, given.columns, given.located[1]
        else:
            columns, offsets = (), tuple(split.offsets(*next(extents)))
            tokens = [text[start:end] for start, end in offsets]
            tokens = [space if token.isspace() else token for token in tokens] if space else tokens
        bare = Sentence(tokens, (), columns, text=text, offsets=offsets, line=document.line)
        found = (Span(entity.start, entity.end, entity.type) for entity in entities)
        sentences.append(bare.with_spans(covering_spans(bare, found)))
    return sentences


def tag_documents(
    tagger: Tagger, documents: Sequence[Passage], jobs: int = 1, joins: bool = True
) -> list[Tagged]:
    """With `joins`, records of raw text that name one document are tagged as one."""
    inputs = [each.sentence or each.text or "" for each in documents]
    if joins and not tagger.splitter.keeps_tokens and any(map(attrgetter("origin"), documents)):
        for index, each in enumerate(documents):
            if each.origin and each.is_part:
                inputs[index] = Sentence((), text=each.text or "", offsets=(), document=each.origin)
    texts = [each if isinstance(each, str) else each.located[0] for each in inputs]
    fields = zip(documents, texts, tagger.find_entities(inputs, jobs), strict=True)
    return list(map(tuple.__new__, repeat(Tagged), fields))  # in half the time of Tagged(...)


def tagged_batches(tagger: Tagger, documents: Documents, jobs: int) -> Iterator[list[Tagged]]:
    """In order. Only a few batches are held at a time. Warns of an unfamiliar script."""
    inner, outer = (jobs, 1) if tagger.has_own_threads else (1, min(jobs, _MOST_THREADS))
    tagger.compiled()
    tag = partial(tag_documents, tagger, jobs=inner, joins=not documents.is_live)
    known = tagger.space.vocabularies
    vocabulary = known.get("lower") or known.get("word") or ()
    watch = ScriptWatch(vocabulary, tagger.tokenizer.by_character)
    for batch in streamed(tag, documents.batches(), outer, documents.may_wait):
        watch.check(list(map(attrgetter("text"), batch)))
        yield batch

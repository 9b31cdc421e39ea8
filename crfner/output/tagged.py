"""Documents with the entities that a tagger found in them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from crfner.corpus.sentence import Sentence, Span
from crfner.crf.threads import streamed
from crfner.formats.streaming import Documents, Passage
from crfner.model.tagger import Tagger
from crfner.text.batch import Entity
from crfner.text.located import covering_spans

_MOST_THREADS = 4  # about half of the work holds the GIL, so more would only wait


class Tagged(NamedTuple):
    document: Passage
    text: str
    """What the entities' offsets count: the raw text, or else the given tokens joined."""
    entities: list[Entity]

    def sentence(self, tagger: Tagger) -> Sentence:
        """The document's own tokens, or else the tagger's, with the entities as spans."""
        text, given = self.text, self.document.sentence
        offsets = tuple(given.located[1] if given else tagger.tokenizer.offsets(text))
        tokens = given.tokens if given else [text[start:end] for start, end in offsets]
        columns = given.columns if given else ()
        bare = Sentence(tokens, (), columns, text=text, offsets=offsets, line=self.document.line)
        found = (Span(entity.start, entity.end, entity.type) for entity in self.entities)
        return bare.with_spans(covering_spans(bare, found))


def tag_documents(tagger: Tagger, documents: Sequence[Passage], jobs: int = 1) -> list[Tagged]:
    inputs = [each.sentence or each.text or "" for each in documents]
    texts = [each if isinstance(each, str) else each.located[0] for each in inputs]
    return list(map(Tagged, documents, texts, tagger.find_entities(inputs, jobs)))


def tagged_batches(tagger: Tagger, documents: Documents, jobs: int) -> Iterator[list[Tagged]]:
    """In order. Only a few batches are held at a time."""
    inner, outer = (jobs, 1) if tagger.has_own_threads else (1, min(jobs, _MOST_THREADS))
    tagger.compiled  # noqa: B018 (built here, not by each thread)
    tag = partial(tag_documents, tagger, jobs=inner)
    return streamed(tag, documents.batches(), outer, documents.may_wait)

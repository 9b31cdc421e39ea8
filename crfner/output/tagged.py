"""Documents with the entities that a tagger found in them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from crfner.corpus.sentence import Sentence
from crfner.corpus.streaming import Document
from crfner.corpus.writing import text_and_offsets
from crfner.errors import error_at
from crfner.limits import MAX_SENTENCE_TOKENS
from crfner.model.tagger import Entity, Tagger, entities_of


class Tagged(NamedTuple):
    document: Document
    sentence: Sentence
    """With the predicted spans."""
    text: str
    entities: list[Entity]


def tag_documents(tagger: Tagger, documents: Sequence[Document], source: str) -> list[Tagged]:
    sentences = []
    for document in documents:
        if document.sentence is None:
            text = document.text or ""
            offsets = tuple(islice(tagger.tokenizer.each_offset(text), MAX_SENTENCE_TOKENS + 1))
            if len(offsets) > MAX_SENTENCE_TOKENS:
                cause = f"is over the limit of {MAX_SENTENCE_TOKENS:,} tokens; break the line up"
                raise error_at(source, document.line, cause)
            tokens = [text[start:end] for start, end in offsets]
            sentences.append(Sentence(tokens, text=text, offsets=offsets, line=document.line))
        else:
            text, places = text_and_offsets(document.sentence)
            sentences.append(replace(document.sentence, text=text, offsets=tuple(places)))
    found = tagger.find_confident_spans(sentences)
    return [
        Tagged(
            document,
            s.with_spans(spans),
            s.text or "",
            entities_of(s.text or "", s.offsets or (), spans),
        )
        for document, s, spans in zip(documents, sentences, found, strict=True)
    ]

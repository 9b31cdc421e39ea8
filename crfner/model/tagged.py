"""Documents with their entities, and the forms in which `crfner tag` writes them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from itertools import islice
from typing import Any, NamedTuple

from crfner.corpus.schemes import tags_from_spans
from crfner.corpus.sentence import Sentence
from crfner.corpus.streaming import Document
from crfner.corpus.writing import conll_block, text_and_offsets
from crfner.errors import error_at
from crfner.limits import MAX_SENTENCE_TOKENS
from crfner.model.tagger import Entity, Tagger, entities_of

HTML_OPENING = """<!doctype html>
<html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Entities</title>
<style>
body { max-width: 60em; margin: 2em auto; padding: 0 1em; font: 16px/2 system-ui, sans-serif; }
p { margin: 0; padding: .4em 0; border-bottom: 1px solid #ddd; white-space: pre-wrap; }
mark { padding: .15em .3em; border-radius: .3em; background: hsl(var(--hue) 75% 85%); }
mark::after { content: attr(data-type); margin-left: .5em; font-size: .65em; font-weight: 700; }
</style>
"""
HTML_CLOSING = "</html>\n"


class Tagged(NamedTuple):
    document: Document
    sentence: Sentence
    """With the predicted spans."""
    text: str
    entities: list[Entity]

    def as_jsonl(self) -> str:
        """The input's own fields are kept; one of ours that would replace one gets a prefix."""
        document = self.document
        given = document.fields or {}
        ours: dict[str, Any] = {"text": self.text}
        if document.sentence is not None:
            ours["tokens"] = list(self.sentence.tokens)
            ours["tags"] = tags_from_spans(self.sentence.spans, len(self.sentence.tokens))
        record = dict(given)
        for name, value in {**ours, "entities": [e._asdict() for e in self.entities]}.items():
            if name in ("text", "tokens") and value in given.values():
                continue
            while name in record:
                name = f"predicted_{name}"
            record[name] = value
        return json.dumps(record, ensure_ascii=False) + "\n"

    def as_conll(self) -> str:
        return conll_block(self.sentence, gold=self.document.gold) if self.sentence.tokens else ""

    def as_html(self, types: Sequence[str]) -> str:
        parts, done = ['<p dir="auto">'], 0
        for entity in self.entities:
            hue = types.index(entity.type) * 137 % 360  # the golden angle keeps hues far apart
            parts += [
                escape(self.text[done : entity.start]),
                f'<mark style="--hue:{hue}" data-type="{escape(entity.type)}" '
                f'title="confidence {entity.confidence:.2f}">{escape(entity.text)}</mark>',
            ]
            done = entity.end
        return "".join([*parts, escape(self.text[done:]), "</p>\n"])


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

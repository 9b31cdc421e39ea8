"""Writing sentences, one at a time, in any format that can hold them."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from crfner.corpus.corpus import Prediction
from crfner.corpus.hyphenation import BROKEN_WORD
from crfner.corpus.nesting import in_order, layers
from crfner.corpus.schemes import (
    OUTSIDE,
    PLAIN,
    check_scheme,
    partly_known,
    tags_from_spans,
    with_unknown,
)
from crfner.corpus.sentence import UNKNOWN, WORD, Document, Sentence, Span, documents_in
from crfner.errors import CrfnerError, option, warn
from crfner.escapes import one_line, with_formula_guard
from crfner.formats import names
from crfner.formats.layout import DOCUMENT_MARKER
from crfner.formats.offsets import widths
from crfner.formats.source import quoted
from crfner.lazy import lazy_pattern

# What a field between tabs cannot be or hold. A single space is read back as a token.
_BAD_FIELD = lazy_pattern(rf"[\t\r\n\0]|\A .|. \Z|\A\Z|\A{DOCUMENT_MARKER}")
_DOCUMENT_FIELD = "doc_id"
_BAD_WORD = lazy_pattern(r"[\s\0]")


class _Item(NamedTuple):
    sentence: Sentence
    scheme: str
    number: int
    prediction: Prediction | None
    document: Document | None
    """None where the corpus has no documents."""
    opens_document: bool
    depth: int
    """How many layers of inner entities the corpus has."""


def _refusal(sentence: Sentence, format: str, what: str) -> CrfnerError:
    place = f" of the sentence on line {sentence.line}" if sentence.line else ""
    return CrfnerError(f"{format} cannot hold {what}{place}; write jsonl, which holds everything")


def _check(sentence: Sentence, format: str, values: Iterable[str], bad: re.Pattern[str]) -> None:
    for value in filter(bad.search, values):
        raise _refusal(sentence, format, quoted(value))


def _tags(sentence: Sentence, scheme: str) -> list[str]:
    """Of the outermost entities."""
    return with_unknown(_layer(sentence, sentence.spans, scheme), sentence.gaps, scheme)


def _blurred(sentence: Sentence, scheme: str) -> int:
    """How many of its entities could, going by their tags, go on into an unknown token."""
    return len(set(sentence.spans).difference(partly_known(_tags(sentence, scheme), scheme)[0]))


def _layer(sentence: Sentence, spans: Sequence[Span], scheme: str) -> list[str]:
    if scheme == "io":
        for a, b in pairwise(spans):
            if a.end == b.start and a.type == b.type:
                cause = f"the io scheme would merge two {a.type} entities (line {sentence.line})"
                raise CrfnerError(f"{cause}; choose iob2")
    return tags_from_spans(spans, len(sentence.tokens), scheme)


def _inner_layers(sentence: Sentence) -> list[list[Span]]:
    return layers(in_order(others)) if (others := sentence.inner + sentence.crossing) else []


def _inner_tags(sentence: Sentence, scheme: str, depth: int) -> list[list[str]]:
    """That many further columns. The first of them says what is unknown within an entity."""
    if not depth:
        return []
    own = [*_inner_layers(sentence), *[[]] * depth][:depth]
    first, *others = (_layer(sentence, spans, scheme) for spans in own)
    within = {index for start, end, _ in sentence.spans for index in range(start, end)}
    gaps = (Span(i, i + 1, UNKNOWN) for a, b, _ in sentence.unknown for i in range(a, b))
    return [with_unknown(first, (gap for gap in gaps if gap.start in within), scheme), *others]


def _rows(sentence: Sentence, format: str, *columns: Sequence[str]) -> str:
    for column in columns:
        _check(sentence, format, column, _BAD_FIELD)
    return "".join(["\t".join(row) + "\n" for row in zip(*columns, strict=True)]) + "\n"


def conll_block(
    sentence: Sentence, scheme: str = "iob2", gold: Sequence[str] | None = None, depth: int = 0
) -> str:
    """Token, extra columns and tag, then a blank line. `gold` goes before the tag, and
    `depth` layers of inner entities after it."""
    columns = [*sentence.columns, gold] if gold else sentence.columns
    tokens = sentence.tokens
    if sentence.text and BROKEN_WORD.search(sentence.text):  # a row cannot hold its line end
        tokens = [BROKEN_WORD.sub(r"\1", token) for token in tokens]
    tags = _tags(sentence, scheme), *_inner_tags(sentence, scheme, depth)
    return _rows(sentence, "conll", tokens, *columns, *tags)


def conll_document_mark(document: Document, tag_columns: int = 1) -> str:
    """The name goes in brackets, as in AIDA, since many readers of CoNLL know no comments."""
    name = f" ({one_line(document.name)})" if document.name else ""
    return DOCUMENT_MARKER + name + f"\t{OUTSIDE}" * tag_columns + "\n\n"


def _conll(item: _Item) -> str:
    block = conll_block(item.sentence, item.scheme, depth=item.depth)
    if item.document and item.opens_document:
        return (
            conll_document_mark(item.document, 1 + len(item.sentence.columns) + item.depth) + block
        )
    return block


def _is_segmented(sentence: Sentence) -> bool:
    covered = sum(span.end - span.start for span in sentence.spans if span.type == WORD)
    return covered == len(sentence.tokens)


def _words(sentence: Sentence) -> list[str]:
    return ["".join(sentence.mention(span)) for span in sentence.spans]


def _comments(item: _Item) -> str:
    text = re.sub(r"[\r\n\0]", " ", item.sentence.located[0])
    comments = f"# sent_id = {item.number}\n# text = {text}\n"
    if item.document and item.opens_document:
        name = f" id = {one_line(item.document.name)}" if item.document.name else ""
        return f"# newdoc{name}\n{comments}"
    return comments


def _numbers(sentence: Sentence) -> list[str]:
    return [str(index + 1) for index in range(len(sentence.tokens))]


def _conllu(item: _Item) -> str:
    sentence, scheme, *_ = item
    if isinstance(sentence.tokens, str):
        sentence = Sentence(_words(sentence), line=sentence.line)
    tags = _tags(sentence, scheme)
    blank = ["_"] * len(tags)
    parts_of_speech = sentence.columns[0] if sentence.columns else blank
    misc = ["_" if tag == OUTSIDE else f"NER={tag}" for tag in tags]
    if scheme == PLAIN:
        parts_of_speech, misc = tags, blank
    _check(sentence, "conllu", misc, re.compile(r"\|"))
    columns = (_numbers(sentence), sentence.tokens, blank, parts_of_speech, *[blank] * 5, misc)
    return _comments(item) + _rows(sentence, "conllu", *columns)


def _uner(item: _Item) -> str:
    sentence, scheme, *_ = item
    blank = ["-"] * len(sentence.tokens)
    columns = (_numbers(sentence), sentence.tokens, _tags(sentence, scheme), blank, blank)
    return _comments(item) + _rows(sentence, "uner", *columns)


def _own_fields(item: _Item) -> Mapping[str, Any]:
    """The fields of the input that was tagged, with the document's name unless they give it."""
    kept = item.prediction.fields if item.prediction else {}
    if item.document is None or names.find(list(kept), (*names.DOCUMENT, "id")) is not None:
        return kept
    return {_DOCUMENT_FIELD: str(item.document), **kept}


def _json_line(item: _Item, fields: dict[str, Any]) -> str:
    return json.dumps({**_own_fields(item), **fields}, ensure_ascii=False) + "\n"


def _jsonl(item: _Item) -> str:
    sentence, scheme, *_ = item
    fields: dict[str, object] = {"tokens": list(sentence.tokens), "tags": _tags(sentence, scheme)}
    if item.depth:
        fields["nested_tags"] = _inner_tags(sentence, scheme, item.depth)
    if sentence.columns:
        fields["columns"] = sentence.columns
    if sentence.discontinuous:
        fields["discontinuous"] = sentence.discontinuous
    if sentence.text is not None:
        fields["text"] = sentence.text
    return _json_line(item, fields)


def _marks(sentence: Sentence) -> tuple[str, list[tuple[int, int, str]]]:
    text, offsets = sentence.located
    return text, [(offsets[s.start][0], offsets[s.end - 1][1], s.type) for s in sentence.marks]


def _doccano(item: _Item) -> str:
    """doccano counts UTF-16 units. Where that matters a field says so, which doccano keeps."""
    text, marks = _marks(item.sentence)
    places = list(accumulate(widths(text, "utf16"), initial=0))
    units = [(places[start], places[end], label) for start, end, label in marks]
    unit = {} if places[-1] == len(text) else {names.UNIT: "utf16"}
    return _json_line(item, {"text": text, "label": units, **unit})


def _prodigy(item: _Item) -> str:
    sentence = item.sentence
    text, offsets = sentence.located
    tokens = [
        {"text": text[a:b], "start": a, "end": b, "id": index, "ws": text[b : b + 1].isspace()}
        for index, (a, b) in enumerate(offsets)
    ]
    spans = [
        {"start": a, "end": b, "token_start": span.start, "token_end": span.end - 1, "label": label}
        for span, (a, b, label) in zip(sentence.marks, _marks(sentence)[1], strict=True)
    ]
    answer = {} if item.prediction else {"answer": "accept"}
    return _json_line(item, {"text": text, "tokens": tokens, "spans": spans, **answer})


def _labelstudio(item: _Item) -> str:
    text, marks = _marks(item.sentence)
    result: list[dict[str, Any]] = [
        {
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": start, "end": end, "text": text[start:end], "labels": [label]},
        }
        for start, end, label in marks
    ]
    data = {**_own_fields(item), "text": text}
    task = {"id": item.number, "data": data, "annotations": [{"result": result}]}
    if item.prediction:
        # Label Studio numbers imported tasks itself, and gives back only what is in their data.
        for region, confidence in zip(result, item.prediction.confidences, strict=False):
            region["score"] = confidence
        guesses = {"model_version": "crfner", "result": result}
        task = {"data": data, "predictions": [guesses]}
    return ("\n" if item.number == 1 else ",\n") + json.dumps(task, ensure_ascii=False)


def _table(delimiter: str) -> Callable[[_Item], str]:
    def write(item: _Item) -> str:
        sentence, scheme, number, *_ = item
        place = {_DOCUMENT_FIELD: one_line(str(item.document))} if item.document else {}
        place["sentence"] = str(number)
        tags = _tags(sentence, scheme), *_inner_tags(sentence, scheme, item.depth)
        columns = (sentence.tokens, *sentence.columns, *tags)
        for column in columns:
            _check(sentence, "a table", column, _BAD_FIELD)
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n")
        if number == 1:
            extra = [f"column{index + 1}" for index in range(len(sentence.columns))]
            nested = [f"nested_tag{index + 1}" for index in range(item.depth)]
            writer.writerow([*place, "token", *extra, "tag", *nested])
        for row in zip(*columns, strict=True):
            writer.writerow(map(with_formula_guard, (*place.values(), *row)))
        return buffer.getvalue()

    return write


def _slash(item: _Item) -> str:
    sentence, scheme, *_ = item
    tags = _tags(sentence, scheme)
    _check(sentence, "slash", sentence.tokens, _BAD_WORD)
    _check(sentence, "slash", tags, re.compile(r"[\s\0/]"))
    return " ".join(map("/".join, zip(sentence.tokens, tags, strict=True))) + "\n"


def _segmented(item: _Item) -> str:
    sentence = item.sentence
    if sentence.spans and not _is_segmented(sentence):
        raise _refusal(sentence, "segmented", "the entities")
    words = _words(sentence) or sentence.tokens
    _check(sentence, "segmented", words, _BAD_WORD)
    return " ".join(words) + "\n"


_WRITERS: dict[str, Callable[[_Item], str]] = {
    "conll": _conll,
    "conllu": _conllu,
    "uner": _uner,
    "jsonl": _jsonl,
    "doccano": _doccano,
    "labelstudio": _labelstudio,
    "prodigy": _prodigy,
    "csv": _table(","),
    "tsv": _table("\t"),
    "slash": _slash,
    "segmented": _segmented,
}
WRITTEN_FORMATS = tuple(_WRITERS)
_HOLD_ALL_COLUMNS = ("conll", "jsonl", "csv", "tsv")
_FLAT = ("conllu", "uner", "slash")
_OF_TAGS = (*_HOLD_ALL_COLUMNS, *_FLAT)


def render(
    sentences: Iterable[Sentence],
    format: str,
    scheme: str = "iob2",
    predictions: Iterable[Prediction] | None = None,
) -> Iterator[str]:
    """The text of a file, a piece for each sentence as it comes.

    `predictions`, one for each sentence, say that the entities are guesses. Annotation tools then
    get them as work to be checked, and the JSON formats keep the input's fields.
    """
    check_scheme(scheme)
    if format not in _WRITERS:
        raise CrfnerError(f"unknown format {format!r}; choose from {', '.join(_WRITERS)}")
    if format == "labelstudio":
        yield "["
    sentences = list(sentences)
    most_columns = max((len(sentence.columns) for sentence in sentences), default=0)
    has_documents = any(sentence.document for sentence in sentences)
    depth = max((len(_inner_layers(sentence)) for sentence in sentences), default=0)
    guesses = iter(predictions or ())
    for number, indices in enumerate(documents_in(sentences), 1):
        document = sentences[indices[0]].document or Document("", number=number)
        for index in indices:
            place = (document if has_documents else None), index == indices[0]
            item = _Item(sentences[index], scheme, index + 1, next(guesses, None), *place, depth)
            yield _WRITERS[format](item)
    if format == "labelstudio":
        yield "\n]\n"
    if format in _FLAT and (lost := sum(len(s.inner + s.crossing) for s in sentences)):
        message = f"{format} has no place for entities within others, and {lost:,} were left out"
        warn(f"{message}; conll and jsonl keep them")
    if format in _OF_TAGS and (blurred := sum(_blurred(s, scheme) for s in sentences if s.gaps)):
        message = f"{scheme} tags cannot show the extent of an entity beside a ?"
        warn(f"{message}, of which there are {blurred:,}; {option('to_scheme', 'bioes')} can")
    if format != "jsonl" and (gapped := sum(len(s.discontinuous) for s in sentences)):
        message = f"{format} has no place for discontinuous entities, of which there are {gapped:,}"
        warn(f"{message}; jsonl keeps them")
    if (
        format not in _HOLD_ALL_COLUMNS
        and (lost := most_columns - (format == "conllu" and scheme != PLAIN)) > 0
    ):
        message = f"{format} has no place for {lost} extra input column{'s' * (lost > 1)}"
        warn(f"{message}; {', '.join(_HOLD_ALL_COLUMNS)} keep them")

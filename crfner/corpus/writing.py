"""Writing sentences, one at a time, in any format that can hold them."""

import csv
import io
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from crfner.corpus.formats.layout import DOCUMENT_MARKER
from crfner.corpus.formats.offsets import Offsets
from crfner.corpus.formats.segmented import UNSPACED
from crfner.corpus.formats.source import quoted
from crfner.corpus.schemes import OUTSIDE, check_scheme, tags_from_spans
from crfner.corpus.sentence import WORD, Sentence
from crfner.errors import CrfnerError, CrfnerWarning

# What a field between tabs cannot be or hold. A single space is read back as a token.
_BAD_FIELD = re.compile(rf"[\t\r\n\0]|\A .|. \Z|\A\Z|\A{DOCUMENT_MARKER}")
_BAD_WORD = re.compile(r"[\s\0]")


def _refusal(sentence: Sentence, format: str, what: str) -> CrfnerError:
    place = f" of the sentence on line {sentence.line}" if sentence.line else ""
    return CrfnerError(f"{format} cannot hold {what}{place}; write jsonl, which holds everything")


def _check(sentence: Sentence, format: str, values: Iterable[str], bad: re.Pattern[str]) -> None:
    for value in filter(bad.search, values):
        raise _refusal(sentence, format, quoted(value))


def _tags(sentence: Sentence, scheme: str) -> list[str]:
    if scheme == "io":
        for a, b in pairwise(sentence.spans):
            if a.end == b.start and a.type == b.type:
                cause = f"the io scheme would merge two {a.type} entities (line {sentence.line})"
                raise CrfnerError(f"{cause}; choose iob2")
    return tags_from_spans(sentence.spans, len(sentence.tokens), scheme)


def _rows(sentence: Sentence, format: str, *columns: Sequence[str]) -> str:
    for column in columns:
        _check(sentence, format, column, _BAD_FIELD)
    return "".join(["\t".join(row) + "\n" for row in zip(*columns, strict=True)]) + "\n"


def conll_block(sentence: Sentence, scheme: str = "iob2", gold: Sequence[str] | None = None) -> str:
    """Token, extra columns and tag, then a blank line. `gold` goes before the tag."""
    columns = [*sentence.columns, gold] if gold else sentence.columns
    return _rows(sentence, "conll", sentence.tokens, *columns, _tags(sentence, scheme))


def text_and_offsets(sentence: Sentence) -> tuple[str, Offsets]:
    """The sentence's own text, or else its tokens with spaces wherever its script has them."""
    if sentence.text is not None and sentence.offsets is not None:
        return sentence.text, sentence.offsets
    tokens = sentence.tokens
    by_character = all(len(token) == 1 for token in tokens) and any(map(UNSPACED.match, tokens))
    gap = "" if by_character or isinstance(tokens, str) else " "
    offsets, start = [], 0
    for token in tokens:
        offsets.append((start, start + len(token)))
        start += len(token) + len(gap)
    return gap.join(tokens), tuple(offsets)


def _is_segmented(sentence: Sentence) -> bool:
    covered = sum(span.end - span.start for span in sentence.spans if span.type == WORD)
    return covered == len(sentence.tokens)


def _words(sentence: Sentence) -> list[str]:
    return ["".join(sentence.mention(span)) for span in sentence.spans]


def _comments(sentence: Sentence, number: int) -> str:
    text = re.sub(r"[\r\n\0]", " ", text_and_offsets(sentence)[0])
    return f"# sent_id = {number}\n# text = {text}\n"


def _numbers(sentence: Sentence) -> list[str]:
    return [str(index + 1) for index in range(len(sentence.tokens))]


def _conll(sentence: Sentence, scheme: str, _: int) -> str:
    return conll_block(sentence, scheme)


def _conllu(sentence: Sentence, scheme: str, number: int) -> str:
    comments = _comments(sentence, number)
    if isinstance(sentence.tokens, str):
        sentence = Sentence(_words(sentence), line=sentence.line)
    tags = _tags(sentence, scheme)
    _check(sentence, "conllu", tags, re.compile(r"\|"))
    blank = ["_"] * len(tags)
    parts_of_speech = sentence.columns[0] if sentence.columns else blank
    misc = ["_" if tag == OUTSIDE else f"NER={tag}" for tag in tags]
    columns = (_numbers(sentence), sentence.tokens, blank, parts_of_speech, *[blank] * 5, misc)
    return comments + _rows(sentence, "conllu", *columns)


def _uner(sentence: Sentence, scheme: str, number: int) -> str:
    blank = ["-"] * len(sentence.tokens)
    columns = (_numbers(sentence), sentence.tokens, _tags(sentence, scheme), blank, blank)
    return _comments(sentence, number) + _rows(sentence, "uner", *columns)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _jsonl(sentence: Sentence, scheme: str, _: int) -> str:
    fields: dict[str, object] = {"tokens": list(sentence.tokens), "tags": _tags(sentence, scheme)}
    if sentence.columns:
        fields["columns"] = sentence.columns
    if sentence.text is not None:
        fields["text"] = sentence.text
    return _json(fields) + "\n"


def _marks(sentence: Sentence) -> tuple[str, list[tuple[int, int, str]]]:
    text, offsets = text_and_offsets(sentence)
    return text, [(offsets[s.start][0], offsets[s.end - 1][1], s.type) for s in sentence.spans]


def _doccano(sentence: Sentence, _: str, __: int) -> str:
    text, marks = _marks(sentence)
    return _json({"text": text, "label": marks}) + "\n"


def _prodigy(sentence: Sentence, _: str, __: int) -> str:
    text, offsets = text_and_offsets(sentence)
    tokens = [
        {"text": text[a:b], "start": a, "end": b, "id": index, "ws": text[b : b + 1].isspace()}
        for index, (a, b) in enumerate(offsets)
    ]
    spans = [
        {"start": a, "end": b, "token_start": span.start, "token_end": span.end - 1, "label": label}
        for span, (a, b, label) in zip(sentence.spans, _marks(sentence)[1], strict=True)
    ]
    return _json({"text": text, "tokens": tokens, "spans": spans, "answer": "accept"}) + "\n"


def _labelstudio(sentence: Sentence, _: str, number: int) -> str:
    text, marks = _marks(sentence)
    result = [
        {
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": start, "end": end, "text": text[start:end], "labels": [label]},
        }
        for start, end, label in marks
    ]
    task = {"id": number, "data": {"text": text}, "annotations": [{"result": result}]}
    return ("\n" if number == 1 else ",\n") + _json(task)


def _table(delimiter: str) -> Callable[[Sentence, str, int], str]:
    def write(sentence: Sentence, scheme: str, number: int) -> str:
        columns = (sentence.tokens, *sentence.columns, _tags(sentence, scheme))
        for column in columns:
            _check(sentence, "a table", column, _BAD_FIELD)
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n")
        if number == 1:
            extra = [f"column{index + 1}" for index in range(len(sentence.columns))]
            writer.writerow(["sentence", "token", *extra, "tag"])
        writer.writerows((number, *row) for row in zip(*columns, strict=True))
        return buffer.getvalue()

    return write


def _slash(sentence: Sentence, scheme: str, _: int) -> str:
    tags = _tags(sentence, scheme)
    _check(sentence, "slash", sentence.tokens, _BAD_WORD)
    _check(sentence, "slash", tags, re.compile(r"[\s\0/]"))
    return " ".join(map("/".join, zip(sentence.tokens, tags, strict=True))) + "\n"


def _segmented(sentence: Sentence, _: str, __: int) -> str:
    if sentence.spans and not _is_segmented(sentence):
        raise _refusal(sentence, "segmented", "the entities")
    words = _words(sentence) or sentence.tokens
    _check(sentence, "segmented", words, _BAD_WORD)
    return " ".join(words) + "\n"


_WRITERS = {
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
_HOLD_ALL_COLUMNS = ("conll", "jsonl", "csv", "tsv")


def render(sentences: Iterable[Sentence], format: str, scheme: str = "iob2") -> Iterator[str]:
    """The text of a file, a piece for each sentence as it comes."""
    check_scheme(scheme)
    if format not in _WRITERS:
        raise CrfnerError(f"unknown format {format!r}; choose from {', '.join(_WRITERS)}")
    if format == "labelstudio":
        yield "["
    most_columns = 0
    for number, sentence in enumerate(sentences, 1):
        most_columns = max(most_columns, len(sentence.columns))
        yield _WRITERS[format](sentence, scheme, number)
    if format == "labelstudio":
        yield "\n]\n"
    if format not in _HOLD_ALL_COLUMNS and (lost := most_columns - (format == "conllu")) > 0:
        message = f"{format} has no place for {lost} extra input column{'s' * (lost > 1)}"
        warnings.warn(f"{message}; {', '.join(_HOLD_ALL_COLUMNS)} keep them", CrfnerWarning, 2)

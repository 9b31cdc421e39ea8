"""The objects of a JSON or JSON Lines file, each with its line."""

import json
from collections.abc import Iterator
from itertools import chain, count
from typing import Any

from crfner.errors import error_at
from crfner.formats import names
from crfner.formats.source import Source, is_blank, quoted
from crfner.lazy import lazy_pattern
from crfner.limits import MAX_JSON_DEPTH

Object = dict[str, Any]

_OPENING = lazy_pattern(
    r"""\s*(\[\s*)*(\{\s*("[^"]*"|'[^']*')\s*:|\[\s*\[\s*"|\[\s*\]\s*$|\[{9})"""
)
_VALUE = lazy_pattern(r"[^\s,\ufeff\x1a\u200b]")  # joined files have byte-order marks inside
_CONTAINERS = frozenset((list, dict))
_WRAPPERS = ("data", "examples", "records", "rows", "items", "sentences")
_SURROGATE_ESCAPE = lazy_pattern(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(strict=False)  # a raw tab in a string has only one meaning


def looks_like_json(source: Source) -> bool:
    """Also where a comment or a code fence comes first, so that the refusal can say so."""
    lines = (line[:1000] for _, line in source.sample()[:100])
    return bool(_OPENING.match("\n".join(n for n in lines if not n.startswith(("//", "#", "```")))))


def mend_surrogates(text: str) -> str:
    """Join surrogate pairs into their characters, and replace lone halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        level = [
            child
            for node in level
            if isinstance(node, list | dict)
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, list | dict)
        ]
        if not level:
            return False
    return True


def _decode(source: Source, text: str, start: int, line: int) -> tuple[Any, int]:
    """The value at `start`, which is on `line`, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        brackets = text.count("[", start, end) + text.count("{", start, end)
        if brackets > MAX_JSON_DEPTH and _too_deep(value):
            raise RecursionError
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        if not text[error.pos :].strip():
            cause = "the JSON is never closed, and may be cut short"
        line += text.count("\n", start, error.pos)
        raise error_at(source.name, line, f"{cause}; correct it, or export it again") from error
    except ValueError as error:
        raise error_at(source.name, line, "holds a number too long to read; remove it") from error
    except RecursionError as error:
        cause = f"the JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels"
        raise error_at(source.name, line, f"{cause}; remove the nested field") from error
    return value, end


def _values(source: Source) -> Iterator[tuple[int, Any]]:
    """JSON Lines are read as they come; any other layout is read whole."""
    lines = iter(source)
    for number, text in lines:
        if not (is_blank(text) or text.lstrip()[0] + text.rstrip(" \t,")[-1:] == "{}"):
            text = "\n".join(chain([text], (rest for _, rest in lines)))
        counted = end = 0
        while value_start := _VALUE.search(text, end):
            number += text.count("\n", counted, value_start.start())
            counted = value_start.start()
            value, end = _decode(source, text, counted, number)
            if _SURROGATE_ESCAPE.search(text, counted, end):
                spelled = json.dumps(value, ensure_ascii=False)
                if (mended := mend_surrogates(spelled)) != spelled:
                    source.repair(number, "half of an emoji (a lone surrogate) was read as U+FFFD")
                    value = json.loads(mended)
            yield number, value


def _has_text(source: Source, value: Object) -> bool:
    chosen = source.options.text_column
    wanted = (*names.TOKENS, *names.TEXT) if chosen is None else [names.bare(str(chosen))]
    texts = (field for key, field in value.items() if names.bare(key) in wanted)
    return any(isinstance(t, str) or (isinstance(t, list) and not _are_records(t)) for t in texts)


def _are_records(value: Any) -> bool:
    match value:
        case [dict(), *_] | [[str(), dict()], *_]:
            return True
    return False


def _wrapped(source: Source, value: Object) -> Iterator[tuple[str, list[Any]]]:
    """The lists of examples in a wrapper such as {"data": [...]}, with their names."""

    def is_example(item: Any) -> bool:
        if not isinstance(item, dict):
            return _are_records([item])
        return _has_text(source, item) and any(isinstance(f, list) for f in item.values())

    if _has_text(source, value):
        return
    if len(value) > 1 and all(
        isinstance(each, dict) and is_example(each) for each in value.values()
    ):
        yield "", [{"id": key, **example} for key, example in value.items()]
        return
    for key, field in value.items():
        if isinstance(field, dict):
            yield from _wrapped(source, field)
        elif _are_records(field) and (key in _WRAPPERS or any(map(is_example, field))):
            yield key, field


def _objects(source: Source, line: int, value: Any) -> Iterator[Object]:
    match value:
        case [str() as text, dict() as fields]:  # spaCy's training pairs
            yield {"text": text, **fields}
        case list() if not value or _are_records(value):
            for item in value:
                yield from _objects(source, line, item)
        case {"result": list(), "task": {"data": dict() as data}}:  # Label Studio's cloud storage
            yield {"data": data, "annotations": [value]}
        case {"paragraphs": [{"sentences": _}, *_]}:
            cause = "is in the JSON training format of spaCy 2, which crfner does not read"
            raise source.error(None, f"{cause}; `spacy convert FILE .` makes a .spacy file of it")
        case dict():
            lists = list(_wrapped(source, value))
            if len(lists) > 1:
                cause = f"has examples under each of {', '.join(key for key, _ in lists)}"
                raise source.error(None, f"{cause}; save each list as a file of its own")
            name = value.get("doc_id", value.get("id"))
            owner = {} if name is None else {"doc_id": name}
            yield from (
                (owner | o for o in _objects(source, line, lists[0][1])) if lists else [value]
            )
        case _:
            cause = f"{quoted(value)} is not a JSON object; give one a sentence"
            raise error_at(source.name, line, cause)


def json_objects(source: Source) -> Iterator[tuple[int, Object]]:
    """Each with its line or, once they come in a list, its place among them all."""
    places = count(1)
    for line, value in _values(source):
        is_flat = type(value) is dict and _CONTAINERS.isdisjoint(map(type, value.values()))
        objects = [value] if is_flat else list(_objects(source, line, value))
        if len(objects) > 1:
            source.item_name = "item {}".format
        for each, place in zip(objects, places, strict=False):
            yield place if source.item_name else line, each

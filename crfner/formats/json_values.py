"""The objects of a JSON or JSON Lines file, each with its line."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from crfner.formats.source import Source, is_blank, quoted
from crfner.limits import MAX_JSON_DEPTH

Object = dict[str, Any]

_OPENING = re.compile(r"""\s*(\[\s*)*(\{\s*("[^"]*"|'[^']*')\s*:|\[\s*\[\s*"|\[\s*\]\s*$|\[{9})""")
_SPACE = re.compile(r"[\s\ufeff\x1a]*")  # joined files have byte-order marks inside
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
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
    """The value at `start`, which is on `line`, and where the next one begins."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        brackets = text.count("[", start, end) + text.count("{", start, end)
        if brackets > MAX_JSON_DEPTH and _too_deep(value):
            raise RecursionError
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        line += text.count("\n", start, error.pos)
        raise source.error(line, f"{cause}; correct it, or export the file again") from error
    except ValueError as error:
        raise source.error(line, "holds a number too long to read; remove it") from error
    except RecursionError as error:
        cause = f"the JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels"
        raise source.error(line, f"{cause}; remove the nested field") from error
    if _SURROGATE_ESCAPE.search(text, start, end):
        spelled = json.dumps(value, ensure_ascii=False)
        if (mended := mend_surrogates(spelled)) != spelled:
            source.repair(line, "half of an emoji (a lone surrogate) was read as U+FFFD")
            value = json.loads(mended)
    return value, _skip_space(text, end)


def _skip_space(text: str, start: int) -> int:
    match = _SPACE.match(text, start)
    return match.end() if match else start


def _values(source: Source, text: str, line: int) -> Iterator[tuple[int, Any]]:
    """Values one after another, and the items of lists among them."""
    place, counted, in_list = _skip_space(text, 0), 0, False
    if source.item_name:
        text, line = text.rstrip(), 1
    while place < len(text):
        line += text.count("\n", counted, place)
        counted = place
        if text[place] == "," or text[place] == "[]"[in_list]:
            in_list ^= text[place] != ","
            place = _skip_space(text, place + 1)
        else:
            value, place = _decode(source, text, place, line)
            yield line, value
            line += bool(source.item_name)
    if in_list:
        raise source.error(line, "the JSON list is never closed; the file may be cut short")


def _objects(source: Source, line: int, value: Any) -> Iterator[tuple[int, Object]]:
    match value:
        case [str() as text, dict() as fields]:  # spaCy's training pairs
            yield line, {"text": text, **fields}
        case {"result": list(), "task": {"data": dict() as data}}:  # Label Studio's cloud storage
            yield line, {"data": data, "annotations": [value]}
        case {"paragraphs": [{"sentences": _}, *_]}:
            cause = "is in the JSON training format of spaCy 2, which crfner does not read"
            raise source.error(None, f"{cause}; `spacy convert FILE .` makes a .spacy file of it")
        case dict() if not any(isinstance(field, str) for field in value.values()) and (
            items := _wrapped_items(value)
        ):
            for item in items:
                yield from _objects(source, line, item)
        case dict():
            yield line, value
        case _:
            raise source.error(line, f"{quoted(value)} is not a JSON object; give one a sentence")


def _wrapped_items(value: Object) -> list[Any]:
    """The list in a wrapper such as {"data": [...]}."""
    for name in ("data", "examples", "records", "rows", "items", "sentences", "annotations"):
        match value.get(name):
            case [dict(), *_] if name != "annotations":
                return value[name]
            case [[str(), dict()], *_]:
                return value[name]
    return []


def json_objects(source: Source) -> Iterator[tuple[int, Object]]:
    """JSON Lines are read as they come; any other layout is read whole."""
    lines = iter(source)
    for number, line in lines:
        if is_blank(line):
            continue
        if not (line.lstrip().startswith("{") and line.rstrip(" \t,").endswith("}")):
            line = "\n".join(chain([line], (rest for _, rest in lines)))
            if line.lstrip().startswith("[") and "\n" not in line.strip():
                source.item_name = "item {}".format
        for at, value in _values(source, line, number):
            yield from _objects(source, at, value)

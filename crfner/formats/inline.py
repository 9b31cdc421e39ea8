"""A text on each line, with tags around its entities, as in <PER>Odo</PER>."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from crfner.formats.json_values import Object
from crfner.formats.source import Source, is_blank, quoted
from crfner.lazy import lazy_pattern

_TYPE = r"(?P<type>[^\W\d][\w.-]{0,50})"
_MARKUPS = [
    re.compile(pattern)
    for pattern in (
        rf'<(ENAMEX|TIMEX|NUMEX) (?i:TYPE)="{_TYPE}"[^<>]*>(?P<text>[^<]+)</\1>',  # MUC
        rf"<START:{_TYPE}> (?P<text>[^<]+) <END>",  # OpenNLP
        # Not the marks of the Thai BEST corpus. In lower case, tags are more likely HTML.
        rf"<(?!(?:NE|AB|POEM|DOC|S)>)(?=[A-Z]{{2}}){_TYPE}>(?P<text>[^<]+)</(?P=type)>",
        rf"\[{_TYPE}\](?P<text>[^\[]+)\[/(?P=type)\]",
    )
]
_LEFT_OVER = lazy_pattern(r"</?[A-Z]{2}[\w.:-]*[ >]|\[/?[A-Z]{2}[\w.-]*\]")
_DEEPEST = 20  # each layer takes a pass over the line
_Entity = tuple[int, int, str]


def inline_markup(source: Source) -> re.Pattern[str] | None:
    sample = "\n".join(line for _, line in source.sample())
    return next((markup for markup in _MARKUPS if markup.search(sample)), None)


def _one_layer_off(
    line: str, markup: re.Pattern[str], inner: list[_Entity]
) -> tuple[str, list[_Entity]]:
    """The line without the tags that hold no others, and their entities ahead of the `inner`."""
    pieces, entities, done = [], [], 0
    places, shifts = [0], [0]  # from each place on, the text moves back by so much
    for match in markup.finditer(line):
        start, end = match.span("text")
        pieces += [line[done : match.start()], match["text"]]
        entities.append((start, end, match["type"]))
        done, opened = match.end(), shifts[-1] + start - match.start()
        places += [start, done]
        shifts += [opened, opened + done - end]

    def moved(place: int) -> int:
        return place - shifts[bisect_right(places, place) - 1]

    return "".join(pieces) + line[done:], [(moved(a), moved(b), t) for a, b, t in entities + inner]


def inline_objects(source: Source) -> Iterator[tuple[int, Object]]:
    if not (markup := inline_markup(source)):
        raise source.error(None, "has no inline tags; write an entity as <PER>Odo</PER>")
    for number, text in source.short_lines():
        entities: list[_Entity] = []
        for _ in range(_DEEPEST):
            if not markup.search(text):
                break
            text, entities = _one_layer_off(text, markup, entities)
        if tag := _LEFT_OVER.search(text):
            cause = (
                f"the inline tag {quoted(tag[0])} is not closed on its line, crosses another, "
                f"or holds over {_DEEPEST - 1} layers"
            )
            raise source.error(number, f"{cause}; correct it or remove it")
        if not is_blank(text):
            listed = [[start, end, name, text[start:end]] for start, end, name in entities]
            yield number, {"text": text, "entities": listed}

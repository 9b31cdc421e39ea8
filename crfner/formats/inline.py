"""A text on each line, with tags around its entities, as in <PER>Odo</PER>."""

import re
from collections.abc import Iterator

from crfner.formats.json_values import Object
from crfner.formats.source import Source, is_blank, quoted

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
_LEFT_OVER = re.compile(r"</?[A-Z]{2}[\w.:-]*[ >]|\[/?[A-Z]{2}[\w.-]*\]")


def inline_markup(source: Source) -> re.Pattern[str] | None:
    sample = "\n".join(line for _, line in source.sample())
    return next((markup for markup in _MARKUPS if markup.search(sample)), None)


def inline_objects(source: Source) -> Iterator[tuple[int, Object]]:
    if not (markup := inline_markup(source)):
        raise source.error(None, "has no inline tags; write an entity as <PER>Odo</PER>")
    for number, line in source.short_lines():
        pieces, entities, done, length = [], [], 0, 0
        for match in markup.finditer(line):
            mention = match["text"]
            pieces += [line[done : match.start()], mention]
            start = length + match.start() - done
            done, length = match.end(), start + len(mention)
            entities.append([start, length, match["type"], mention])
        text = "".join(pieces) + line[done:]
        if tag := _LEFT_OVER.search(text):
            cause = f"the inline tag {quoted(tag[0])} is nested, or not closed on its line"
            raise source.error(number, f"{cause}; correct it or remove it")
        if not is_blank(text):
            yield number, {"text": text, "entities": entities}

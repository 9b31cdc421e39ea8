"""PubTator: ID|t|title, ID|a|abstract, and then a line for each mention or relation."""

import re
from collections.abc import Iterator
from itertools import chain

from crfner.formats.json_values import Object
from crfner.formats.source import Source, is_blank, quoted
from crfner.lazy import lazy_pattern

PASSAGE = lazy_pattern(r"([\w.:-]+)\|([ta])\|")
_MENTION = lazy_pattern(r"([^\t]+)\t([0-9]{1,9})\t([0-9]{1,9})\t([^\t]*)\t([^\t]+)")
_RELATION = lazy_pattern(r"[^\t]+\t[^\t\d][^\t]*\t")
_REACH = 8  # characters by which a mention's offsets may have slipped


def _entity(source: Source, line: int, text: str, match: re.Match[str]) -> Object:
    """A composite mention, such as "breast and ovarian cancer", is one entity."""
    start, end, mention = int(match[2]), int(match[3]), match[4].strip()
    # The curators' tools dropped quotes and changed spaces in their copy of the text.
    if mention and re.sub(r"\W", "", text[start:end]) != re.sub(r"\W", "", mention):
        near = text[max(start - _REACH, 0) : end + _REACH]
        if near.count(mention) != 1:
            cause = f"the offsets {start} to {end} hold {quoted(text[start:end])}"
            raise source.error(line, f"{cause}, not the mention {quoted(mention)}; correct them")
        source.repair(line, "a mention was moved a few characters, to where its text is")
        start = max(start - _REACH, 0) + near.index(mention)
        end = start + len(mention)
    return {"start": start, "end": end, "label": match[5]}


def pubtator_objects(source: Source) -> Iterator[tuple[int, Object]]:
    """Offsets count through the title, one space and the abstract."""
    first, seen = 0, set()
    document: Object = {}
    for number, line in chain(source, [(0, "end|t|")]):
        passage, mention = PASSAGE.match(line), _MENTION.match(line)
        if passage and passage[2] == "t":
            if document:
                yield first, document
            if passage[1] in seen:
                source.note(number, "a document is listed again, and both copies were read")
            if source.labelled:
                seen.add(passage[1])
            first, document = number, {"id": passage[1], "text": line[passage.end() :]}
            document["entities"] = []
        elif (match := passage or mention) and match[1].strip() != document.get("id"):
            cause = f"belongs to the document {match[1]}, but does not follow its title"
            raise source.error(number, f"{cause}; move it there")
        elif passage:
            document["text"] += " " + line[passage.end() :]
        elif mention:
            document["entities"].append(_entity(source, number, document["text"], mention))
        elif not (is_blank(line) or _RELATION.match(line)):
            remedy = "a mention is an id, start, end, text and type, with tabs between them"
            raise source.error(number, f"{quoted(line)} is no title, abstract or mention; {remedy}")

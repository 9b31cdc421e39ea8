"""brat's standoff format: each document is NAME.txt, with its annotations in NAME.ann."""

import re
from collections.abc import Iterator
from pathlib import Path

from crfner.errors import error_at
from crfner.formats.json_values import Object
from crfner.formats.lines import decoded_blocks, open_bytes, read_lines
from crfner.formats.source import Source, is_blank, quoted

_ENTITY = re.compile(r"T\S*\s+(\S+) ([0-9]{1,9} [0-9]{1,9}(?:;[0-9]{1,9} [0-9]{1,9})*)(?:\s(.*))?")
_OTHER = re.compile(r"[REAMN#*]\S*\s")  # relations, events, attributes, links and notes


def _entities(source: Source, number: int, path: Path, text: str) -> Iterator[Object]:
    for line_number, line in read_lines(path, source.options.encoding):
        if is_blank(line) or _OTHER.match(line):
            continue
        if not (match := _ENTITY.fullmatch(line)):
            remedy = "write an entity as T1, a tab, its type, start and end, a tab and its text"
            raise error_at(path, line_number, f"{quoted(line)} is no annotation; {remedy}")
        label, places, mention = match.groups()
        edges = list(map(int, re.split("[ ;]", places)))
        # brat also splits an entity at each line end, which leaves nothing between the parts.
        if any(text[a:b].strip() for a, b in zip(edges[1::2], edges[2::2], strict=False)):
            source.repair(number, "each part of a discontinuous entity was read as an entity")
            for start, end in zip(edges[::2], edges[1::2], strict=True):
                yield {"start": start, "end": end, "label": label}
        else:
            yield {"start": edges[0], "end": edges[-1], "label": label, "text": mention}


def brat_objects(source: Source) -> Iterator[tuple[int, Object]]:
    """The document that either of its files names, or all those under a folder."""
    given = Path(source.path)
    paths = sorted(given.rglob("*.ann")) if given.is_dir() else [given.with_suffix(".ann")]
    if not paths:
        raise source.error(None, "is a folder with no .ann files of brat's; give a file in it")
    source.item_name = lambda number: paths[number - 1].name
    for number, path in enumerate(paths, 1):
        text_path = path.with_suffix(".txt")
        with open_bytes(text_path) as stream:  # offsets count line ends as they are stored
            text = "".join(decoded_blocks(stream, str(text_path), source.options.encoding, ""))
        entities = list(_entities(source, number, path, text))
        name = path.relative_to(given if given.is_dir() else given.parent).with_suffix("")
        yield number, {"id": name.as_posix(), "text": text, "entities": entities}

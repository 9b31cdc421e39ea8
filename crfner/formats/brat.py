"""brat's standoff format: each document is NAME.txt, with its annotations in NAME.ann."""

from collections.abc import Iterator
from pathlib import Path

from crfner.errors import error_at
from crfner.formats.folders import annotation_files
from crfner.formats.json_values import Object
from crfner.formats.lines import read_lines, read_stored
from crfner.formats.source import Source, is_blank, quoted
from crfner.lazy import lazy_pattern

_PART = "[0-9]{1,9} [0-9]{1,9}"
_ENTITY = lazy_pattern(rf"(T\S*)\s+(\S+) ({_PART}(?:; ?{_PART})*)(?:\s(.*))?")
_TRIGGER = lazy_pattern(r"E\S*\s+\S+:(T\S*)")
_OTHER = lazy_pattern(r"[REAMN#*]\S*\s")  # relations, events, attributes, links and notes


def _entities(source: Source, number: int, path: Path, text: str) -> Iterator[Object]:
    lines = [(n, line.strip()) for n, line in read_lines(path, source.options.encoding)]
    if source.labelled and text.strip() and not any(line for _, line in lines):
        cause = "an empty .ann file was read as a text with no entities"
        source.note(number, f"{cause}; remove it if nobody has annotated the text")
    triggers = {match[1] for _, line in lines if (match := _TRIGGER.match(line))}
    for line_number, line in lines:
        if is_blank(line) or _OTHER.match(line):
            continue
        if not (match := _ENTITY.fullmatch(line)):
            remedy = "write an entity as T1, a tab, its type, start and end, a tab and its text"
            raise error_at(path, line_number, f"{quoted(line)} is no annotation; {remedy}")
        name, label, places, mention = match.groups()
        if name in triggers:
            source.note(number, "the trigger of an event is no entity, and was left out")
        else:
            parts = [list(map(int, part.split())) for part in places.split(";")]
            yield {"offsets": parts, "label": label, "text": mention}


def brat_objects(source: Source) -> Iterator[tuple[int, Object]]:
    """The document that either of its files names, or all those under a folder."""
    given = Path(source.path)
    folder = given if given.is_dir() else given.parent
    paths = annotation_files(given) if given.is_dir() else [given.with_suffix(".ann")]
    if not paths:
        raise source.error(None, "is a folder with no .ann files of brat's; give a file in it")
    source.item_name = lambda number: paths[number - 1].relative_to(folder).as_posix()
    for number, path in enumerate(paths, 1):
        text = read_stored(path.with_suffix(".txt"), source.options.encoding)
        name = source.item_name(number).removesuffix(".ann")
        entities = list(_entities(source, number, path, text))
        yield number, {"id": name, "text": text, "entities": entities}

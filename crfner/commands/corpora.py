"""Options for the corpora that a model is trained or scored on: `--task` and `--map`."""

import click

from crfner.corpus.type_map import TypeMap
from crfner.model.tasks import TASKS


def parse_map(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> TypeMap:
    names: dict[str, str] = {}
    for pair in (pair for value in values for pair in value.split(",")):
        old, _equals, new = (part.strip() for part in pair.partition("="))
        if not old or not new:
            raise click.BadParameter(f"{pair!r} is not FROM=TO, such as LOC=location")
        if names.setdefault(old, new) != new:
            raise click.BadParameter(f"{old} is mapped to both {names[old]} and {new}")
    return names


map_option = click.option(
    "--map",
    "type_names",
    metavar="FROM=TO,...",
    multiple=True,
    callback=parse_map,
    help="Rename or merge types, as in CITY=LOC,STATE=LOC. MISC=O drops one.",
)
task_option = click.option(
    "--task",
    type=click.Choice(list(TASKS)),
    help="Find entities (ner), split text into words (segment), or give every token one tag, such "
    "as its part of speech (tags).  [default: ner, unless the text is segmented]",
)

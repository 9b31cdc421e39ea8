"""Options that several commands share."""

import functools
import os
import re
from collections.abc import Callable
from inspect import signature
from typing import Any

import click

from crfner.corpus.schemes import PLAIN, SCHEMES
from crfner.corpus.type_map import TypeMap
from crfner.formats.corpora import CorpusReader
from crfner.formats.detection import FORMATS, TEXT
from crfner.formats.lines import read_lines
from crfner.formats.offsets import COUNTINGS
from crfner.formats.source import Options

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def together(*options: Decorator) -> Decorator:
    """Several options as one, in the order that --help lists them."""
    return lambda command: functools.reduce(lambda c, option: option(c), options[::-1], command)


def gathered(
    name: str,
    make: Callable[..., Any],
    *options: Decorator,
    then: Callable[[Any], Any] = lambda made: made,
) -> Decorator:
    """Options that reach the command as one argument, `name`: what `make` gives for them."""

    def gather(command: Command) -> Command:
        @functools.wraps(command)
        def with_one(**keywords: Any) -> Any:
            made = make(**{key: keywords.pop(key) for key in signature(make).parameters})
            return command(**{name: then(made)}, **keywords)

        return with_one

    return together(*options, gather)


def _label_names(_: click.Context, __: click.Parameter, value: str | None) -> list[str] | None:
    """Names with commas between them, or a file of them: one a line, or a JSON list."""
    if value is None:
        return None
    if os.path.isfile(value):
        value = "\n".join(line for _, line in read_lines(value))
    elif "," not in value:
        raise click.BadParameter(f"{value!r} is neither a file nor names with commas between them")
    if value.lstrip().startswith("{"):
        raise click.BadParameter("give the names as a list, in the order of their numbers")
    return [name for part in re.split(r"[,\n]", value) if (name := part.strip(" \t[]\"'"))]


def _reading_options(formats: tuple[str, ...]) -> Decorator:
    options = [
        click.option(
            "--format", type=click.Choice(formats), help="The files' format.  [default: detected]"
        ),
        click.option(
            "--encoding",
            metavar="NAME",
            help="The files' encoding, such as gb18030.  [default: UTF-8]",
        ),
        click.option(
            "--scheme",
            type=click.Choice([*SCHEMES, PLAIN], case_sensitive=False),
            help="The input's tag scheme.  [default: detected]",
        ),
        click.option(
            "--labels",
            metavar="LIST",
            callback=_label_names,
            help="If the tags are numbers, their names from 0 up: O,B-PER,... or a file of names.",
        ),
        click.option(
            "--text-column",
            metavar="NAME|N",
            help="The column or field that holds the tokens or text.",
        ),
        click.option(
            "--label-column", metavar="NAME|N", help="The column or field that holds the labels."
        ),
        click.option(
            "--offsets",
            type=click.Choice(list(COUNTINGS)),
            help="The unit of entities' start and end positions.  [default: detected]",
        ),
        click.option(
            "--keep-longest",
            is_flag=True,
            help="Where entities overlap, keep only the longest.",
        ),
        click.option(
            "--complete",
            is_flag=True,
            help="Every file labels every type, even one that it has no example of.",
        ),
        click.option(
            "--strict",
            is_flag=True,
            help="Refuse a file with small faults, instead of repairing them with a warning.",
        ),
    ]
    return gathered("read_corpus", Options, *options, then=CorpusReader)


corpus_options = _reading_options(FORMATS)
"""Adds the options of `read`, and passes the command one argument for them all: `read_corpus`."""

input_options = _reading_options((TEXT, *FORMATS))
"""As `corpus_options`, for a command that also takes raw text."""


def _usable_cores() -> int:
    from crfner.crf.threads import thread_count  # commands without --jobs need no C core

    return thread_count(-1)


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    default=0,
    metavar="N",
    help="Seed of every random choice.  [default: 0]",
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    default=_usable_cores,
    metavar="N",
    help="Cores to use; results do not depend on it.  [default: all]",
)


def _parse_map(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> TypeMap:
    names: dict[str, str] = {}
    for pair in (pair for value in values for pair in value.split(",")):
        old, _equals, new = (part.strip() for part in pair.partition("="))
        if not old or not new:
            raise click.BadParameter(f"{pair!r} is not FROM=TO, such as LOC=location")
        if names.setdefault(old, new) != new:
            raise click.BadParameter(f"{old} is mapped to both {names[old]} and {new}")
    return names


def map_option_for(help: str) -> Decorator:
    return click.option(
        "--map", "type_names", metavar="FROM=TO,...", multiple=True, callback=_parse_map, help=help
    )


map_option = map_option_for("Rename or merge types, as in CITY=LOC,STATE=LOC. MISC=O drops one.")

"""`crfner compare`: models and predictions from any tool, under one scorer."""

import os
from dataclasses import replace

import click

from crfner.commands import options
from crfner.commands.models import groups_option, own_groups
from crfner.commands.options import CorpusReader
from crfner.commands.scores import print_tables
from crfner.commands.terminal import note, print_json, progress_bar
from crfner.corpus.corpus import joined
from crfner.corpus.type_map import TypeMap
from crfner.experiments.comparison import compare
from crfner.experiments.folders import claim_folder
from crfner.experiments.systems import open_system, with_shared_types
from crfner.reporting.comparison import comparison_tables, write_comparison
from crfner.scoring.seen import Seen


def _published(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float]:
    figures = {}
    for pair in pairs:
        name, _equals, text = (part.strip() for part in pair.rpartition("="))
        try:
            f1 = float(text.removesuffix("%"))
        except ValueError:
            f1 = 0
        if not name or not 1 < f1 <= 100:
            raise click.BadParameter(f"{pair!r} is not NAME=F1 in percent, such as BERT=69.0")
        if name in figures:
            raise click.BadParameter(f"{name} is given twice")
        figures[name] = f1
    return figures


def _label_and_system(argument: str) -> tuple[str, str]:
    """LABEL=SYSTEM, unless a file has that whole name, as a sweep's lr=0.1 might."""
    label, _, system = argument.partition("=")
    labelled = label and system and not os.path.exists(argument.removeprefix("hf:"))
    return (label, system) if labelled else (argument, argument)


@click.command("compare")
@click.argument("test_path", metavar="TEST")
@click.argument("arguments", metavar="[LABEL=]SYSTEM...", nargs=-1, required=True)
@options.map_option_for("Rename predicted types, as in LOC=location; MISC=O drops one.")
@click.option(
    "--published",
    metavar="NAME=F1",
    multiple=True,
    callback=_published,
    help="Add a figure from a paper as a marked row, as in BERT=69.0. Repeatable.",
)
@click.option(
    "--train",
    "train_paths",
    metavar="FILE",
    multiple=True,
    help="The training data, to score seen and unseen mentions apart. Repeatable.",
)
@click.option("-o", "--output", metavar="DIR", help="Write the tables and a plot of F1 and cost.")
@click.option("--device", default="auto", show_default=True, help="For neural systems: cpu, cuda.")
@groups_option
@options.corpus_options
@options.json_option
def command(
    test_path: str,
    arguments: tuple[str, ...],
    type_names: TypeMap,
    published: dict[str, float],
    train_paths: tuple[str, ...],
    output: str | None,
    device: str,
    read_corpus: CorpusReader,
    as_json: bool,
) -> None:
    """Compare systems on TEST: F1, significance, speed and size.

    A SYSTEM is a crfner model, a file of predictions from any tool, a folder from `crfner neural`,
    or hf:NAME_OR_DIR for a Hugging Face token classifier. Each is tested against the first.
    LABEL is its name in the tables.
    """
    test = read_corpus.gold(test_path)
    seen = Seen.of(joined(list(map(read_corpus, train_paths)))) if train_paths else None
    labels, names = zip(*map(_label_and_system, arguments), strict=True)
    groups, read = own_groups(), read_corpus.predictions
    pending = [open_system(n, test, groups=groups, read_corpus=read, device=device) for n in names]
    folder = claim_folder(output, ["scores.json"], [test_path], test) if output else None
    systems = []
    with progress_bar("Tagging") as progress:
        for done, (label, run) in enumerate(zip(labels, pending, strict=True)):
            progress(done, len(labels), label)
            systems.append(replace(run(), name=label))
    results = compare(*with_shared_types(test, systems, type_names), seen)
    if folder:
        write_comparison(folder, results, published)
        note(f"Wrote the comparison to {folder}")
    if as_json:
        rates = {name: f1 / 100 for name, f1 in published.items()}
        print_json({"systems": [result.to_json() for result in results], "published": rates})
    else:
        print_tables(comparison_tables(results, published).values())

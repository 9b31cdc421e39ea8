"""`crfner compare`: models and predictions from any tool, under one scorer."""

import click

from crfner.commands.corpora import parse_map
from crfner.commands.options import CorpusReader, corpus_options, json_option
from crfner.commands.scores import print_tables
from crfner.commands.terminal import note, print_json, progress_bar
from crfner.files import make_folder


@click.command("compare")
@click.argument("test_path", metavar="TEST")
@click.argument("names", metavar="SYSTEM...", nargs=-1, required=True)
@click.option(
    "--map",
    "type_names",
    metavar="FROM=TO,...",
    multiple=True,
    callback=parse_map,
    help="Rename predicted types, as in LOC=location; MISC=O drops one.",
)
@click.option(
    "--train", "train_path", metavar="FILE", help="Also score mentions seen and unseen in FILE."
)
@click.option("-o", "--output", metavar="DIR", help="Write the tables and a plot of F1 and cost.")
@click.option("--device", default="auto", show_default=True, help="For neural systems: cpu, cuda.")
@corpus_options
@json_option
def command(
    test_path: str,
    names: tuple[str, ...],
    type_names: dict[str, str],
    train_path: str | None,
    output: str | None,
    device: str,
    read_corpus: CorpusReader,
    as_json: bool,
) -> None:
    """Compare systems on TEST: F1, significance, speed and size.

    A SYSTEM is a crfner model, a file of predictions from any tool, a folder from `crfner neural`,
    or hf:NAME_OR_DIR for a Hugging Face token classifier. Each is tested against the first.
    """
    from crfner.experiments.comparison import compare
    from crfner.experiments.systems import map_types, on_shared_tokens, open_system
    from crfner.reporting.comparison import comparison_tables, write_comparison
    from crfner.scoring.seen import Seen

    test = read_corpus(test_path)
    seen = Seen.of(read_corpus(train_path)) if train_path else None
    pending = [open_system(name, test, read_corpus=read_corpus, device=device) for name in names]
    folder = make_folder(output) if output else None
    systems = []
    with progress_bar("Tagging") as progress:
        for done, (name, run) in enumerate(zip(names, pending, strict=True)):
            progress(done, len(names), name)
            systems.append(run())
    gold, systems = on_shared_tokens(test, systems)
    results = compare(gold, [map_types(system, type_names, gold) for system in systems], seen)
    if folder:
        write_comparison(folder, results, {})
        note(f"Wrote the comparison to {folder}")
    if as_json:
        print_json({"systems": [result.to_json() for result in results]})
    else:
        print_tables(comparison_tables(results).values())

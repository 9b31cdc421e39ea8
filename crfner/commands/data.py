"""`crfner data`: list the named data sets, or fetch some."""

import click

from crfner.cache import cache_folder
from crfner.commands.options import json_option
from crfner.commands.terminal import note, print_json, print_table
from crfner.datasets import DATASETS, fetch_dataset, status_of


def _facts(name: str) -> dict[str, object]:
    dataset = DATASETS[name]
    return {
        "name": name,
        "status": status_of(name),
        "description": dataset.description,
        "credit": dataset.credit,
        "terms": dataset.terms,
    }


@click.command("data")
@click.argument("names", nargs=-1, type=click.Choice(list(DATASETS)), metavar="[NAME]...")
@json_option
def command(names: tuple[str, ...], as_json: bool) -> None:
    """List the named data sets, or fetch those given and print their files.

    Files are looked for under $CRFNER_DATA, then in the cache ($CRFNER_CACHE), to which missing
    ones are downloaded. Each is checked against the published file's checksum.
    """
    files = {name: fetch_dataset(name, note) for name in names}
    entries = [_facts(name) for name in files or DATASETS]
    if as_json:
        for entry, paths in zip(entries, files.values(), strict=False):
            entry["files"] = {split: str(path) for split, path in paths.items()}
        print_json({"datasets": entries, "cache": str(cache_folder())})
    elif names:
        for name, paths in files.items():
            title = f"{name}. Credit: {DATASETS[name].credit}. Terms: {DATASETS[name].terms}."
            print_table(["part", "file"], paths.items(), title, text_columns=2)
    else:
        columns = ["name", "status", "description", "terms"]
        print_table(columns, ([entry[key] for key in columns] for entry in entries), text_columns=4)
        note(f"Fetch one with: crfner data NAME. Downloads go to {cache_folder()}")

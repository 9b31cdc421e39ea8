"""`crfner baseline`."""

import os

import click

from crfner.commands.models import groups_option, own_groups, training_progress
from crfner.commands.options import jobs_option, json_option, seed_option
from crfner.commands.scores import print_tables
from crfner.commands.terminal import print_json, printable
from crfner.experiments.baselines import BASELINES, OUTPUTS, run_baseline
from crfner.experiments.score_tables import type_table, vocabulary_table


@click.command("baseline")
@click.argument("name", type=click.Choice(BASELINES), default="sample")
@click.option("-o", "--output", metavar="DIR", help="[default: baseline-NAME]")
@click.option(
    "--features",
    metavar="SET",
    help="In place of the data set's own set; `default` uses no outside resources.",
)
@groups_option
@seed_option
@jobs_option
@json_option
def command(
    name: str, output: str | None, features: str | None, seed: int, jobs: int, as_json: bool
) -> None:
    """Train and score a model on a named data set, and write a report."""
    folder = output or f"baseline-{name}"
    with training_progress() as progress:
        scores = run_baseline(
            name,
            folder,
            features=features,
            groups=own_groups(),
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
    if as_json:
        print_json(scores)
        return
    click.echo(printable(scores["description"].replace("\n\n", "\n")) + "\n")
    print_tables(type_table(scores[split], split) for split in ("dev", "test") if split in scores)
    test = scores["test"]
    if "oov_rate" in test:
        print_tables([vocabulary_table(test)])
    others = {
        "on names": test.get("names"),
        "on nominals": test.get("nominals"),
        "counting only entities that open with B-": test.get("strict"),
        "without copies of training sentences": test["subsets"]["without_copies"]["micro"],
    }
    for label, score in others.items():
        if score and score != test["micro"]:
            click.echo(f"Test F1 {label}: {100 * score['f1']:.2f}")
    paths = ", ".join(os.path.join(folder, file) for file in OUTPUTS)
    click.echo(printable(f"Trained in {scores['training_seconds']:.1f} s. Wrote {paths}"))

"""`crfner baseline`."""

import json
import os

import click

from crfner.commands.models import groups_option, own_groups, training_progress
from crfner.commands.options import jobs_option, json_option, seed_option
from crfner.commands.scores import print_tables
from crfner.commands.terminal import print_json
from crfner.escapes import printable
from crfner.experiments.baselines import BASELINES, run_baseline
from crfner.files import check_writable, make_folder, write_text
from crfner.reporting.page import write_page
from crfner.reporting.scores import type_table, vocabulary_table

OUTPUTS = ("model.crfner", "scores.json", "report.html")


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
    model_path, scores_path, report_path = (make_folder(folder) / file for file in OUTPUTS)
    for path in (model_path, scores_path, report_path):
        check_writable(path)
    with training_progress() as progress:
        baseline = run_baseline(
            name,
            features=features,
            groups=own_groups(),
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
    scores = baseline.to_json()
    baseline.model.save(model_path)
    write_text(scores_path, json.dumps(scores, ensure_ascii=False, indent=2) + "\n")
    write_page(report_path, baseline.assessment)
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

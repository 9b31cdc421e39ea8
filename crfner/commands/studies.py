"""What `curriculum`, `ablate` and `tune` share: their options, their set-up and their output."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import click

from crfner.commands import options
from crfner.commands.models import FeatureChoice, feature_options, settings_option, task_option
from crfner.commands.scores import print_tables
from crfner.commands.terminal import note, print_json, progress_bar
from crfner.experiments.folders import claim_folder
from crfner.experiments.runner import Runner
from crfner.experiments.splits import USUAL_FOLDS, splits_of
from crfner.experiments.study import Study, plan_study
from crfner.files import write_text
from crfner.formats.corpora import read_splits
from crfner.reporting.tables import Table
from crfner.training.corpus import training_corpus

_FOLDER_HELP = "Write tables and figures here, and keep each run so that the study can resume."

folds_option = click.option(
    "--folds",
    type=click.IntRange(2, 1000),
    metavar="K",
    help=f"Cross-validate over TRAIN and DEV together.  [default: {USUAL_FOLDS} without --dev]",
)


def folder_option(*names: str) -> options.Decorator:
    return click.option(*names, "folder", metavar="DIR", help=_FOLDER_HELP)


class Findings(Protocol):
    def to_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Request:
    """The options that `study_options` adds, and the command's `folder_option`."""

    train_path: str
    dev_path: str | None
    task: str | None
    choice: FeatureChoice
    settings: dict[str, Any]
    seeds: int | None
    seed: int
    jobs: int
    scheduler: str | None
    read_corpus: options.CorpusReader
    as_json: bool
    folder: str | None

    @contextmanager
    def study(
        self, name: str, test_path: str | None = None, folds: int | None = None
    ) -> Iterator[Study]:
        """Read the corpora, and show progress while the block runs the study."""
        if test_path and (folds or not self.dev_path):
            raise click.UsageError("--test needs --dev, and cannot be used with --folds")
        paths, runs = [self.train_path], None
        corpora = read_splits(self.read_corpus, paths, self.task, dev=self.dev_path, test=test_path)
        splits, corpus = splits_of(corpora, folds), training_corpus(corpora["train"])
        features = self.choice.of(corpus)
        if self.folder is not None:
            results = [f"{name}.runs.json"]
            runs = claim_folder(self.folder, results, paths, corpora["train"]) / "runs"
        with progress_bar("Runs") as progress:
            runner = Runner(runs, self.jobs, self.scheduler, progress)
            seeds = self.seed, self.seeds
            yield plan_study(corpus, splits, features, self.settings, *seeds, runner, note)

    def report(
        self,
        name: str,
        findings: Findings,
        tables: Mapping[str, Table],
        draw: Callable[[Path], None],
    ) -> None:
        """Write the folder first: a closed pipe must not cost the user their files."""
        record = findings.to_json() if self.as_json or self.folder is not None else {}
        if self.folder is not None:
            folder = Path(self.folder)
            for stem, table in tables.items():
                table.write(folder, stem)
            write_text(folder / f"{name}.runs.json", json.dumps(record, ensure_ascii=False) + "\n")
            draw(folder)
        if self.as_json:
            print_json(record)
        else:
            print_tables(tables.values())


study_options = options.gathered(
    "request",
    Request,
    click.argument("train_path", metavar="TRAIN"),
    click.option("--dev", "dev_path", metavar="DEV", help="The corpus to score each run on."),
    task_option,
    feature_options,
    settings_option,
    click.option(
        "--seeds",
        type=click.IntRange(1, 1000),
        metavar="N",
        help="Runs of each configuration, from --seed up.  [default: 5, or 1 for each fold]",
    ),
    options.seed_option,
    options.jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster."),
    options.corpus_options,
    options.json_option,
)

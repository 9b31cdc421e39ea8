"""What `curriculum`, `ablate` and `tune` share: their options, their set-up and their output."""

import functools
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Protocol

import click

from crfner.commands.corpora import read_splits, task_option
from crfner.commands.models import (
    embedding_option,
    encoder_option,
    features_option,
    groups_option,
    lexicon_option,
    own_groups,
    settings_option,
    with_sources,
)
from crfner.commands.options import (
    Command,
    CorpusReader,
    corpus_options,
    jobs_option,
    json_option,
    seed_option,
)
from crfner.commands.scores import print_tables
from crfner.commands.terminal import note, print_json, progress_bar
from crfner.corpus.corpus import Corpus
from crfner.errors import error_at
from crfner.experiments.runner import Runner
from crfner.experiments.splits import Split, fold_splits
from crfner.experiments.study import Study
from crfner.files import make_folder, write_text
from crfner.reporting.tables import Table
from crfner.training.corpus import training_corpus
from crfner.training.feature_choice import choose_features
from crfner.training.settings import Settings, warn_of_idle

_DEFAULT_FOLDS = 5
_FOLDER_HELP = "Write tables and figures here, and keep each run so that the study can resume."

folds_option = click.option(
    "--folds",
    type=click.IntRange(2, 1000),
    metavar="K",
    help=f"Cross-validate over TRAIN and DEV together.  [default: {_DEFAULT_FOLDS} without --dev]",
)


def folder_option(*names: str) -> Callable[[Command], Command]:
    return click.option(*names, "folder", metavar="DIR", help=_FOLDER_HELP)


class Findings(Protocol):
    def to_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Request:
    """The options that `study_options` adds, and the command's `folder_option`."""

    train_path: str
    dev_path: str | None
    task: str | None
    features: str | None
    encoder: str | None
    lexicons: tuple[str, ...]
    embeddings: tuple[str, ...]
    settings: dict[str, Any]
    seeds: int | None
    seed: int
    jobs: int
    scheduler: str | None
    read_corpus: CorpusReader
    as_json: bool
    folder: str | None

    def _splits(
        self, train: Corpus, scored: Mapping[str, Corpus], folds: int | None
    ) -> list[Split]:
        for corpus in (train, *scored.values()):
            if not any(sentence.spans for sentence in corpus):
                raise error_at(corpus.path, None, "has no entities, so nothing can be measured")
        if folds is None and self.dev_path:
            return [Split(train, scored)]
        return fold_splits([*train, *scored.get("dev", ())], folds or _DEFAULT_FOLDS)

    @contextmanager
    def study(self, test_path: str | None = None, folds: int | None = None) -> Iterator[Study]:
        """Read the corpora, and show progress while the block runs the study."""
        if test_path and (folds or not self.dev_path):
            raise click.UsageError("--test needs --dev, and cannot be used with --folds")
        Settings().updated(self.settings)
        runs = None if self.folder is None else make_folder(self.folder) / "runs"
        scored = read_splits(
            self.read_corpus, [self.train_path], self.task, dev=self.dev_path, test=test_path
        )
        train = scored.pop("train")
        splits = self._splits(train, scored, folds)
        corpus = training_corpus(train)
        features = choose_features(self.features, corpus, own_groups(), self.encoder)
        features = with_sources(features, self.lexicons, self.embeddings)
        features = features.with_settings(self.settings)
        algorithm = features.training.get("algorithm", Settings.algorithm)
        warn_of_idle(self.settings, [algorithm], corpus.task)
        seeds = range(self.seed, self.seed + (self.seeds or (5 if len(splits) == 1 else 1)))
        with progress_bar("Runs") as progress:
            runner = Runner(runs, self.jobs, self.scheduler, progress)
            yield Study(features, splits, seeds, runner, note, corpus.tokenizer)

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


_OPTIONS: list[Callable[[Command], Command]] = [
    click.argument("train_path", metavar="TRAIN"),
    click.option("--dev", "dev_path", metavar="DEV", help="The corpus to score each run on."),
    task_option,
    features_option,
    encoder_option,
    lexicon_option,
    embedding_option,
    groups_option,
    settings_option,
    click.option(
        "--seeds",
        type=click.IntRange(1, 1000),
        metavar="N",
        help="Runs of each configuration, from --seed up.  [default: 5, or 1 for each fold]",
    ),
    seed_option,
    jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster."),
    corpus_options,
    json_option,
]


def study_options(command: Command) -> Command:
    """Adds the shared options, and passes the command one argument for them all: `request`."""

    @functools.wraps(command)
    def with_request(**keywords: Any) -> Any:
        request = Request(**{field.name: keywords.pop(field.name) for field in fields(Request)})
        return command(request=request, **keywords)

    decorated: Command = with_request
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated

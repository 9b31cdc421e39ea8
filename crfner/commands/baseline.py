"""`crfner baseline`."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import click

from crfner.commands.advice import Invocation, RepeatableCommand, suggestions
from crfner.commands.corpora import map_option, read_splits, task_option, with_types_mapped
from crfner.commands.models import (
    embedding_option,
    encoder_option,
    groups_option,
    lexicon_option,
    own_groups,
    training_progress,
    with_sources,
)
from crfner.commands.options import (
    CorpusReader,
    corpus_options,
    jobs_option,
    json_option,
    seed_option,
)
from crfner.commands.scores import print_paragraph, print_tables
from crfner.commands.terminal import note, print_json, recorded_warnings
from crfner.corpus.type_map import TypeMap
from crfner.errors import error_at
from crfner.escapes import printable
from crfner.experiments.assessment import assess
from crfner.experiments.baselines import (
    BASELINES,
    named_data,
    named_features,
    own_data,
    run_baseline,
)
from crfner.experiments.scored import Assessment
from crfner.experiments.training_times import remember_cpu_seconds
from crfner.files import check_writable, make_folder, write_text
from crfner.formats.lines import STDIN
from crfner.formats.source import Options
from crfner.reporting.page import write_page
from crfner.reporting.scores import score_tables
from crfner.training.corpus import training_corpus
from crfner.training.feature_choice import choose_features

OUTPUTS = ("model.crfner", "scores.json", "report.html")


def _named_set(sources: Sequence[str], has_file_options: bool) -> str | None:
    """A name stands for its data set even beside a file of that name, which ./NAME reaches."""
    first = sources[0]
    if len(sources) == 1 and first in BASELINES:
        if has_file_options:
            raise click.UsageError(
                f"{first} is a named data set, so it takes no --dev, --test, --task or options "
                f"for reading; for a file of that name, write {os.path.join(os.curdir, first)}"
            )
        return first
    if len(sources) == 1 and first != STDIN and not os.path.exists(first):
        cause = f"is neither a file nor one of the named data sets ({', '.join(BASELINES)})"
        raise error_at(first, None, cause)
    return None


def _usual_folder(source: str) -> str:
    stem = PurePath(source.removesuffix(".gz")).stem
    return f"baseline-{'stdin' if source == STDIN else stem}"


def _print_other_f1s(test: Mapping[str, Any]) -> None:
    if "accuracy" in test:  # its table has them
        return
    others = {
        "on names": test.get("names"),
        "on nominals": test.get("nominals"),
        "counting only entities that open with B-": test.get("strict"),
        "without copies of training sentences": test["subsets"]["without_copies"]["micro"],
    }
    for label, score in others.items():
        if score and score["gold"] and score != test["micro"]:
            click.echo(f"Test F1 {label}: {100 * score['f1']:.2f}")


def _print_summary(assessment: Assessment) -> None:
    print_paragraph(" ".join(assessment.description))
    for name, scored in assessment.sets.items():
        print_tables(score_tables(scored.scores, name, subsets=False))
    for reason, command in assessment.suggestions[:1]:
        print_paragraph(f"To try next: {reason}")
        click.echo(printable(f"  {command}\n"))
    _print_other_f1s(assessment.sets["test"].scores)


@click.command("baseline", cls=RepeatableCommand)
@click.argument("sources", metavar="[TRAIN... | NAME]", nargs=-1)
@click.option(
    "--dev",
    "dev_path",
    metavar="DEV",
    help="The file that tells when to stop training, and whose errors the report lists.  "
    "[default: a tenth of TRAIN]",
)
@click.option(
    "--test",
    "test_path",
    metavar="TEST",
    help="The file for the final score.  [default: a tenth of TRAIN]",
)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    help="The folder for the three files.  [default: baseline-, then the name of TRAIN or NAME]",
)
@click.option(
    "--features",
    metavar="SET",
    help="`default` needs no download; `vectors` and `contextual` add a pretrained model. Or give "
    "another bundled set or a TOML file.  [default: `default`, or the set made for NAME]",
)
@encoder_option
@lexicon_option
@embedding_option
@task_option
@map_option
@groups_option
@corpus_options
@seed_option
@jobs_option
@json_option
def command(
    sources: tuple[str, ...],
    dev_path: str | None,
    test_path: str | None,
    output: str | None,
    features: str | None,
    encoder: str | None,
    lexicons: tuple[str, ...],
    embeddings: tuple[str, ...],
    task: str | None,
    type_names: TypeMap,
    read_corpus: CorpusReader,
    seed: int,
    jobs: int,
    as_json: bool,
) -> None:
    """Train a model, score it, and write a report.

    Give your own labelled files as TRAIN, or the NAME of a data set: harvey, wnut17, weibo or pku,
    which are downloaded, or sample, which is bundled and is the default. The results are
    model.crfner, scores.json and report.html.
    """
    sources = sources or ("sample",)
    has_file_options = any((dev_path, test_path, task, read_corpus.options != Options()))
    name = _named_set(sources, has_file_options)
    folder = output or _usual_folder(sources[0])
    paths = model_path, scores_path, report_path = [os.path.join(folder, n) for n in OUTPUTS]
    with recorded_warnings() as warned:
        if name:
            data = named_data(name, note)
            data = replace(data, corpora=with_types_mapped(data.corpora, type_names))
        else:
            files = {"dev": dev_path, "test": test_path}
            reader = read_corpus if test_path else read_corpus.gold  # a part is held out to score
            data = own_data(read_splits(reader, sources, task, type_names, **files))
        make_folder(folder)
        for path in paths:
            check_writable(path, (*sources, dev_path, test_path))
        corpus = training_corpus(data.corpora["train"])
        usual = named_features(name, corpus) if name and not (features or encoder) else features
        chosen = choose_features(usual, corpus, own_groups(), encoder)
        chosen = with_sources(chosen, lexicons, embeddings)
        with training_progress() as progress:
            baseline = run_baseline(data, corpus, chosen, seed=seed, jobs=jobs, progress=progress)

    advice = suggestions(baseline, Invocation.current(sources, folder), named=bool(name))
    title = f"crfner baseline: {os.path.basename(os.path.normpath(sources[0]))}"
    assessment = assess(baseline.model, title, baseline.description, baseline.sets, warned, advice)
    scores = {**baseline.to_json(), "warnings": warned}
    baseline.model.save(model_path)
    remember_cpu_seconds(model_path, baseline.training_cpu_seconds)
    write_text(scores_path, json.dumps(scores, ensure_ascii=False, indent=2) + "\n")
    write_page(report_path, assessment)
    if as_json:
        print_json(scores)
        return
    _print_summary(assessment)
    click.echo(printable(f"Trained in {baseline.training_seconds:.1f} s. Wrote {', '.join(paths)}"))

"""`crfner train`."""

import time
from collections.abc import Iterable
from typing import Any

import click

from crfner.commands import models, options
from crfner.commands.options import CorpusReader
from crfner.commands.terminal import print_table
from crfner.corpus.parts import size_in_words
from crfner.corpus.sentence import Sentence
from crfner.corpus.type_map import TypeMap
from crfner.experiments.assessment import remember_map
from crfner.experiments.training_times import remember_cpu_seconds
from crfner.files import check_writable
from crfner.formats.corpora import read_splits
from crfner.training.corpus import training_corpus
from crfner.training.curriculum import DIFFICULTIES, Curriculum
from crfner.training.feature_choice import features_to_continue
from crfner.training.names.supervision import read_listed
from crfner.training.pipeline import BACKENDS, train

_NEW_NAMES_SHOWN = 20


def _print_names(record: dict[str, Any]) -> None:
    click.echo(
        f"Matches of the list: {record['matches']:,}. "
        f"Tokens that look like names, and were taken as unknown: {record['unknown_tokens']:,}."
    )
    if new := record["new"][:_NEW_NAMES_SHOWN]:
        title = "The commonest new names that the model finds. Add the right ones to the list."
        rows = [(each["name"], each["type"], f"{each['count']:,}") for each in new]
        print_table(["name", "type", "count"], rows, title, 2)


@click.command("train")
@click.argument("train_paths", metavar="TRAIN...", nargs=-1, required=True)
@models.output_option
@click.option(
    "--dev",
    "dev_path",
    metavar="DEV",
    help="A labelled file to score during training. The model that does best on it is kept.",
)
@click.option(
    "--names",
    "name_lists",
    metavar="LIST",
    multiple=True,
    help="Learn from plain text, with this table of names and their types. Repeatable.",
)
@models.task_option
@options.map_option
@models.feature_options
@models.settings_option
@click.option(
    "--init", metavar="MODEL", help="Go on training this model, instead of starting a new one."
)
@click.option(
    "--curriculum",
    type=click.Choice(DIFFICULTIES),
    help="Train on easy sentences first, and add harder ones gradually. A sentence is hard if it "
    "has a long entity (max), an entity with a word such as `at` or `and` (complex), or entities "
    "that are unusual in those two ways (commonness). `random` is the control.",
)
@click.option("--anti", is_flag=True, help="With --curriculum, train on hard sentences first.")
@click.option(
    "--backend",
    type=click.Choice(BACKENDS),
    default="native",
    show_default=True,
    help="`crfsuite` trains with python-crfsuite, as a check on crfner's own trainer.",
)
@options.corpus_options
@options.seed_option
@options.jobs_option
@options.json_option
def command(
    train_paths: tuple[str, ...],
    output: str,
    dev_path: str | None,
    name_lists: tuple[str, ...],
    task: str | None,
    type_names: TypeMap,
    choice: models.FeatureChoice,
    settings: dict[str, Any],
    init: str | None,
    curriculum: str | None,
    anti: bool,
    backend: str,
    read_corpus: CorpusReader,
    seed: int,
    jobs: int,
    as_json: bool,
) -> None:
    """Train an entity tagger, a word segmenter, or a tagger of plain tags.

    TRAIN is one or more labelled files, which are read as one corpus. With --names, it is plain
    text in any form that `tag` reads, and may include labelled files.
    """
    if anti and not curriculum:
        raise click.UsageError("--anti reverses a curriculum; name one with --curriculum")
    if init and choice.features:
        raise click.UsageError(
            "--init keeps the model's features; add with --lexicon, --embedding or --encoder"
        )
    if name_lists and task not in (None, "ner"):
        raise click.UsageError(f"--names is for entities, and does not go with --task {task}")
    check_writable(output)
    started = time.perf_counter()
    earlier = models.load_model(init) if init else None
    task = task or (earlier.task if earlier else None)
    corpus: Iterable[Sentence]
    if name_lists:
        corpus, dev = read_listed(
            read_corpus, train_paths, name_lists, type_names, earlier, dev_path
        )
    else:
        corpora = read_splits(read_corpus, train_paths, task, type_names, dev=dev_path)
        corpus, dev = corpora["train"], corpora.get("dev")

    cpu_started = time.process_time()
    checked = training_corpus(corpus)
    if earlier is None:
        chosen = choice.of(checked)
    else:
        chosen = features_to_continue(earlier)
        chosen = chosen.with_encoder(choice.encoder) if choice.encoder else chosen
        chosen = models.with_sources(chosen, choice.lexicons, choice.embeddings)
    with models.training_progress() as progress:
        model = train(
            checked,
            dev,
            features=chosen,
            groups=models.own_groups() if earlier else (),
            settings=settings,
            init=earlier,
            curriculum=Curriculum(curriculum, anti) if curriculum else None,
            backend=backend,
            seed=seed,
            n_jobs=jobs,
            progress=progress,
        )
    cpu_seconds = time.process_time() - cpu_started
    remember_map(model, type_names)
    model.save(output)
    remember_cpu_seconds(output, cpu_seconds)
    if name_lists and not as_json:
        _print_names(model.provenance["names"])
    size = size_in_words(checked.sentences)
    summary = f"{size} with the feature set {model.provenance['features']}"
    models.report_training(model, output, summary, started, as_json)

"""`crfner train`."""

import time
from typing import Any

import click

from crfner.commands import models, options
from crfner.commands.options import CorpusReader
from crfner.corpus.parts import size_in_words
from crfner.corpus.type_map import TypeMap
from crfner.experiments.assessment import remember_map
from crfner.experiments.training_times import remember_cpu_seconds
from crfner.files import check_writable
from crfner.formats.corpora import read_splits
from crfner.training.corpus import training_corpus
from crfner.training.curriculum import DIFFICULTIES, Curriculum
from crfner.training.feature_choice import features_to_continue
from crfner.training.pipeline import BACKENDS, train


@click.command("train")
@click.argument("train_paths", metavar="TRAIN...", nargs=-1, required=True)
@models.output_option
@click.option(
    "--dev",
    "dev_path",
    metavar="DEV",
    help="A labelled file to score during training. The model that does best on it is kept.",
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

    TRAIN is one or more labelled files, which are read as one corpus.
    """
    if anti and not curriculum:
        raise click.UsageError("--anti reverses a curriculum; name one with --curriculum")
    if init and choice.features:
        raise click.UsageError(
            "--init keeps the model's features; add with --lexicon, --embedding or --encoder"
        )
    check_writable(output)
    started = time.perf_counter()
    earlier = models.load_model(init) if init else None
    task = task or (earlier.task if earlier else None)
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
    summary = f"{size_in_words(corpus)} with the feature set {model.provenance['features']}"
    models.report_training(model, output, summary, started, as_json)

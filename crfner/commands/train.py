"""`crfner train`."""

import os
import time
from typing import Any

import click

from crfner.commands.corpora import map_option, read_splits, task_option
from crfner.commands.models import (
    embedding_option,
    encoder_option,
    features_option,
    groups_option,
    lexicon_option,
    own_groups,
    settings_option,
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
from crfner.commands.terminal import print_json, printable
from crfner.corpus.type_map import TypeMap
from crfner.experiments.training_times import remember_cpu_seconds
from crfner.files import check_writable
from crfner.model import load
from crfner.training.corpus import training_corpus
from crfner.training.curriculum import DIFFICULTIES, Curriculum
from crfner.training.feature_choice import choose_features, features_to_continue
from crfner.training.pipeline import BACKENDS, train


@click.command("train")
@click.argument("train_paths", metavar="TRAIN...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option(
    "--dev",
    "dev_path",
    metavar="DEV",
    help="A labelled file to score during training. The model that does best on it is kept.",
)
@task_option
@map_option
@features_option
@groups_option
@encoder_option
@lexicon_option
@embedding_option
@settings_option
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
@corpus_options
@seed_option
@jobs_option
@json_option
def command(
    train_paths: tuple[str, ...],
    output: str,
    dev_path: str | None,
    task: str | None,
    type_names: TypeMap,
    features: str | None,
    encoder: str | None,
    lexicons: tuple[str, ...],
    embeddings: tuple[str, ...],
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
    if init and features:
        raise click.UsageError(
            "--init keeps the model's features; add with --lexicon, --embedding or --encoder"
        )
    check_writable(output)
    started = time.perf_counter()
    earlier = load(init, groups=own_groups()) if init else None
    task = task or (earlier.task if earlier else None)
    corpora = read_splits(read_corpus, train_paths, task, type_names, dev=dev_path)
    corpus, dev = corpora["train"], corpora.get("dev")

    cpu_started = time.process_time()
    checked = training_corpus(corpus)
    if earlier is None:
        chosen = choose_features(features, checked, own_groups(), encoder)
    else:
        chosen = features_to_continue(earlier)
        chosen = chosen.with_encoder(encoder) if encoder else chosen
    with training_progress() as progress:
        model = train(
            checked,
            dev,
            features=with_sources(chosen, lexicons, embeddings),
            groups=own_groups() if earlier else (),
            settings=settings,
            init=earlier,
            curriculum=Curriculum(curriculum, anti) if curriculum else None,
            backend=backend,
            seed=seed,
            n_jobs=jobs,
            progress=progress,
        )
    cpu_seconds = time.process_time() - cpu_started
    model.save(output)
    remember_cpu_seconds(output, cpu_seconds)
    seconds, record = time.perf_counter() - started, model.provenance
    if as_json:
        print_json({"model": output, "seconds": seconds, **record})
        return
    stages, kept = record["stages"], record["kept_stage"]
    click.echo(
        f"Trained on {len(corpus):,} sentences with the feature set {printable(record['features'])}"
        f" in {seconds:.1f} s."
    )
    if dev:
        measure = model.labelling.measure
        click.echo(
            f"Kept stage {kept} of {len(stages)}: dev {measure} {100 * record['dev_f1']:.2f}."
        )
    click.echo(f"Wrote {printable(output)} ({os.path.getsize(output) / 1e6:.1f} MB).")

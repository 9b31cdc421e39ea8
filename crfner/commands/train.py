"""`crfner train`."""

import os
import time
from typing import Any

import click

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
from crfner.errors import error_at
from crfner.files import check_writable
from crfner.model import load
from crfner.model.tasks import TASKS
from crfner.training.corpus import training_corpus
from crfner.training.curriculum import DIFFICULTIES, Curriculum
from crfner.training.feature_choice import choose_features, features_to_continue
from crfner.training.pipeline import BACKENDS, train


@click.command("train")
@click.argument("train_path", metavar="TRAIN")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--dev", "dev_path", metavar="DEV", help="Keep the stage that scores best on this.")
@click.option(
    "--task", type=click.Choice(list(TASKS)), help="[default: ner, unless the text is segmented]"
)
@features_option
@groups_option
@encoder_option
@lexicon_option
@embedding_option
@settings_option
@click.option("--init", metavar="MODEL", help="Continue from this model, with its features.")
@click.option("--curriculum", type=click.Choice(DIFFICULTIES), help="Start on the easier half.")
@click.option("--anti", is_flag=True, help="Start the curriculum on the harder half.")
@click.option("--backend", type=click.Choice(BACKENDS), default="native", show_default=True)
@corpus_options
@seed_option
@jobs_option
@json_option
def command(
    train_path: str,
    output: str,
    dev_path: str | None,
    task: str | None,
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
    """Train an entity tagger or a word segmenter."""
    if anti and not curriculum:
        raise click.UsageError("--anti reverses a curriculum; name one with --curriculum")
    if init and features:
        raise click.UsageError(
            "--init keeps the model's features; add with --lexicon, --embedding or --encoder"
        )
    check_writable(output, (train_path, dev_path, features, *lexicons, *embeddings))
    started = time.perf_counter()
    earlier = load(init, groups=own_groups()) if init else None
    segmenting = (task or (earlier and earlier.task)) == "segment"
    corpus = read_corpus(train_path, **({"format": "segmented"} if segmenting else {}))
    if corpus.format == "segmented" and task == "ner":
        raise error_at(corpus.path, None, "is segmented text, without entities; use --task segment")
    like_training = {"format": "segmented"} if corpus.format == "segmented" else {}
    dev = read_corpus(dev_path, **like_training) if dev_path else None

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
    model.save(output)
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
        click.echo(f"Kept stage {kept} of {len(stages)}: dev F1 {100 * record['dev_f1']:.2f}.")
    click.echo(f"Wrote {printable(output)} ({os.path.getsize(output) / 1e6:.1f} MB).")

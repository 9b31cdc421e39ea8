"""`crfner joint`."""

import time
from typing import Any

import click

from crfner.commands import models, options
from crfner.commands.options import CorpusReader, Decorator
from crfner.commands.terminal import note
from crfner.files import check_writable
from crfner.formats.reading import read
from crfner.training.corpus import training_corpus
from crfner.training.feature_choice import choose_features
from crfner.training.joint import MODES, JointSettings, encode_joint, train_joint
from crfner.training.settings import Settings


def joint_options(usual_weight: float) -> Decorator:
    """--mode and --lambda, which `neural joint` has too."""
    mode = click.option(
        "--mode",
        type=click.Choice(MODES),
        default=JointSettings.mode,
        show_default=True,
        help="joint learns segmentation and entities in every step, alternating learns them in "
        "turns, and pre-train learns segmentation first.",
    )
    weight = click.option(
        "--lambda",
        "weight",
        default=usual_weight,
        show_default=True,
        help="How much segmentation counts in the loss; 0 trains on entities alone.",
    )
    return options.together(mode, weight)


@click.command("joint")
@click.argument("train_path", metavar="TRAIN")
@click.option(
    "--segmented",
    "segmented_path",
    required=True,
    metavar="FILE",
    help="Text with spaces between its words, from which segmentation is learnt.",
)
@models.output_option
@click.option(
    "--embedding",
    required=True,
    metavar="SOURCE",
    help="The character vectors to start from: a file from `embed`, a word2vec or GloVe file, "
    "hf:NAME, or raw text to train them on.",
)
@click.option("--dev", "dev_path", metavar="DEV", help="Keep the epoch that scores best on DEV.")
@joint_options(JointSettings.weight)
@models.features_option
@click.option(
    "--segment-features",
    metavar="SET",
    help="A feature set for the segmenter, such as `segment`.  [default: only the vectors]",
)
@models.groups_option
@models.settings_option
@options.corpus_options
@options.seed_option
@options.json_option
def command(
    train_path: str,
    segmented_path: str,
    output: str,
    embedding: str,
    dev_path: str | None,
    mode: str,
    weight: float,
    features: str | None,
    segment_features: str | None,
    settings: dict[str, Any],
    read_corpus: CorpusReader,
    seed: int,
    as_json: bool,
) -> None:
    """Train a tagger and a segmenter together, for Chinese.

    Both read the same character vectors, and both tune them. TRAIN is an NER corpus with one
    character in each token. The model that is written works with both `tag` and `segment`.
    """
    joint = JointSettings(mode, weight)
    Settings().updated(settings)  # refused in their own name, not the feature set's
    check_writable(output)
    started = time.perf_counter()
    corpus, dev = read_corpus(train_path), read_corpus.gold(dev_path) if dev_path else None
    segmented = read(segmented_path, format="segmented", encoding=read_corpus.options.encoding)
    checked = training_corpus(corpus)
    chosen = choose_features(features, checked, models.own_groups())
    data = encode_joint(
        checked,
        segmented,
        embedding,
        dev,
        features=chosen.with_settings(settings),
        segment_features=segment_features,
        notify=note,
    )
    with models.training_progress() as progress:
        model = train_joint(data, joint, seed, progress)
    model.save(output)
    summary = f"{len(corpus):,} tagged and {len(segmented):,} segmented sentences"
    summary += f" ({mode}, lambda {weight:g})"
    models.report_training(model, output, summary, started, as_json)

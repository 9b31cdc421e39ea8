"""Training the neural system that a recipe describes, once or over several seeds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from crfner.corpus.sentence import Sentence, checksum
from crfner.errors import error_at
from crfner.files import StrPath
from crfner.neural.bilstm import BilstmLearner
from crfner.neural.checkpoints import load_checkpoint
from crfner.neural.joint import JointLearner, check_joint_data
from crfner.neural.loop import Learner, fit
from crfner.neural.lstm_tagger import vectors_of
from crfner.neural.recipes import RECORD, BilstmRecipe, JointRecipe, TransformerRecipe
from crfner.resources.embedding import Embedding
from crfner.scoring.counts import count
from crfner.text.labelled import Labelled
from crfner.text.splitter import general_splitter
from crfner.training.loop import Progress

AnyRecipe = BilstmRecipe | JointRecipe | TransformerRecipe


def pieces_of(corpus: Sequence[Sentence], role: str) -> list[Sentence]:
    """Raw text is split without its labels, and as it will be for the test."""
    split = Labelled.of(corpus, general_splitter(corpus))
    split.warn_if_unreachable(role)
    return split.pieces


def train_neural(
    recipe: AnyRecipe,
    train: Sequence[Sentence],
    dev: Sequence[Sentence] | None,
    folder: StrPath,
    *,
    embedding: Embedding | None = None,
    segmented: Sequence[Sentence] = (),
    device: str = "auto",
    progress: Progress | None = None,
) -> dict[str, Any]:
    """As `fit`. An LSTM starts from `embedding`, and the joint one also learns from `segmented`."""
    vectors, inputs = vectors_of(embedding)
    learner: Callable[..., Learner]
    if isinstance(recipe, BilstmRecipe):
        learner = partial(BilstmLearner, recipe, train, vectors)
    elif isinstance(recipe, JointRecipe):
        check_joint_data(recipe, train, segmented)
        learner = partial(JointLearner, recipe, train, segmented, vectors)
        inputs["segmented"] = checksum(segmented) if recipe.weight else None
    else:
        from crfner.neural.transformer import TransformerLearner  # takes seconds

        learner, inputs = partial(TransformerLearner, recipe, train), {}
    return fit(learner, recipe, train, dev, folder, inputs=inputs, device=device, progress=progress)


def train_seeds(
    train: Callable[[AnyRecipe, Path], dict[str, Any]],
    recipe: AnyRecipe,
    folder: StrPath,
    seeds: int | None,
    test: Sequence[Sentence] | None,
    device: str,
) -> list[dict[str, Any]]:
    """Call `train(recipe, folder)` once; or, with `seeds`, once a seed into folder/seed-N.

    Seeds count up from the recipe's. Each run's record gains its "folder", and the scores of its
    best checkpoint on "test".
    """
    if seeds and Path(folder, RECORD).exists():
        raise error_at(folder, None, "holds a single run; for several seeds choose another folder")
    records = []
    for seed in range(recipe.seed, recipe.seed + (seeds or 1)):
        own = Path(folder, f"seed-{seed}") if seeds else Path(folder)
        records.append({"folder": str(own), **train(replace(recipe, seed=seed), own)})
        if test:
            split = Labelled.of(test, general_splitter(test))
            predicted = split.predicted(load_checkpoint(own, device).find(split.batch))
            records[-1]["test"] = count(split.gold, predicted).to_json()
    return records

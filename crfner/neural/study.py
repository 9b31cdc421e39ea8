"""One neural system over several seeds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from crfner.corpus.sentence import Sentence
from crfner.errors import error_at
from crfner.files import StrPath
from crfner.neural.checkpoints import load_checkpoint
from crfner.neural.recipes import RECORD, Recipe
from crfner.scoring.counts import Counts, count
from crfner.text.labelled import Labelled
from crfner.text.splitter import general_splitter


class SeedRun(NamedTuple):
    details: dict[str, Any]
    """The run's record, and its folder."""
    counts: dict[str, Counts]
    """Of its best checkpoint on "test", if there is a test set."""


def train_seeds(
    train: Callable[[Any, Path], dict[str, Any]],
    recipe: Recipe,
    folder: StrPath,
    *,
    seeds: int | None = None,
    test: Sequence[Sentence] | None = None,
    device: str = "auto",
) -> list[SeedRun]:
    """Call `train(recipe, folder)` once; or, with `seeds`, once a seed into folder/seed-N.

    Seeds count up from the recipe's.
    """
    if seeds and Path(folder, RECORD).exists():
        raise error_at(folder, None, "holds a single run; for several seeds choose another folder")
    runs = []
    for seed in range(recipe.seed, recipe.seed + (seeds or 1)):
        own = Path(folder, f"seed-{seed}") if seeds else Path(folder)
        details = {"folder": str(own), **train(replace(recipe, seed=seed), own)}
        counts = {}
        if test:
            split = Labelled.of(test, general_splitter(test))
            predicted = split.predicted(load_checkpoint(own, device).find(split.batch))
            counts["test"] = count(split.gold, predicted)
        runs.append(SeedRun(details, counts))
    return runs

"""One neural system over several seeds, through the runner that CRF studies use."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from crfner.corpus.sentence import Sentence
from crfner.errors import error_at
from crfner.experiments.runner import Run, Runner
from crfner.files import StrPath
from crfner.neural.checkpoints import load_checkpoint
from crfner.neural.recipes import RECORD, Recipe
from crfner.scoring.counts import count


def train_seeds(
    train: Callable[[Any, Path], dict[str, Any]],
    recipe: Recipe,
    folder: StrPath,
    *,
    seeds: int | None = None,
    test: Sequence[Sentence] | None = None,
    device: str = "auto",
) -> list[Run]:
    """Call `train(recipe, folder)` once; or, with `seeds`, once a seed into folder/seed-N.

    Seeds count up from the recipe's. Each run's details are its record, and its counts are those
    of its best checkpoint on `test`. Run folders resume by themselves, so the runner keeps none.
    """
    if seeds and Path(folder, RECORD).exists():
        raise error_at(folder, None, "holds a single run; for several seeds choose another folder")

    def run(_: None, recipe: Recipe, seed: int) -> Run:
        own = Path(folder, f"seed-{seed}") if seeds else Path(folder)
        details = {"folder": str(own), **train(replace(recipe, seed=seed), own)}
        if not test:
            return Run({}, details)
        predicted = load_checkpoint(own, device).find_spans(test)
        return Run({"test": count([sentence.spans for sentence in test], predicted)}, details)

    numbers = range(recipe.seed, recipe.seed + (seeds or 1))
    return Runner().run(run, lambda: None, {recipe.system: recipe}, numbers, {})[recipe.system]

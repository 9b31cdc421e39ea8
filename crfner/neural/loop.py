"""The training loop that the neural systems share: curriculum, best dev checkpoint, resuming.

A run owns a folder. It holds the best checkpoint so far, `training.json`, and until the last
epoch is over `resume.pt`. Every epoch reseeds from (seed, epoch), so a resumed run on a CPU ends
with the very weights of an uninterrupted one.
"""

import json
import pickle
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crfner.corpus.incomplete import for_training, type_counts
from crfner.corpus.sentence import Sentence, Span, checksum
from crfner.errors import CrfnerError, error_at
from crfner.files import StrPath, make_folder, replacing, write_text
from crfner.neural.hardware import choose_device, describe_hardware
from crfner.neural.recipes import RECORD, Recipe, read_record
from crfner.scoring.counts import count
from crfner.text.batch import Batch, Found
from crfner.training.curriculum import schedule
from crfner.training.gold import refuse_incomplete
from crfner.training.loop import Progress
from crfner.training.nested import warn_if_nested
from crfner.version import VERSION

RESUME = "resume.pt"
_BATCHES_PER_POOL = 16


class NeuralTagger(ABC):
    @abstractmethod
    def find_spans(self, sentences: Sequence[Sentence]) -> list[tuple[Span, ...]]:
        """In the tokens that the sentences have."""

    @abstractmethod
    def save(self, folder: StrPath) -> None: ...

    def find(self, batch: Batch) -> Found:
        return batch.found(self.find_spans(list(map(Sentence, batch.sentences))))


class Learner(ABC):
    """What one system brings to the loop: a network, its encoded data and its optimiser."""

    tagger: NeuralTagger
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer

    @abstractmethod
    def batches(self, indices: np.ndarray, epoch: int, random: np.random.Generator) -> list[Any]:
        """The steps of an epoch that trains on the sentences at `indices`."""

    @abstractmethod
    def loss(self, batch: Any) -> torch.Tensor: ...

    @abstractmethod
    def rate(self, epoch: int, share_done: float) -> float:
        """The learning rate, once `share_done` of the whole run's sentences have been seen."""

    def update(self) -> None:
        self.optimizer.step()

    def judge(self, dev: Sequence[Sentence]) -> dict[str, float]:
        """What an epoch's record says of `dev`, "dev_f1" at least."""
        return {"dev_f1": count(dev, self.tagger.find_spans(dev)).micro.f1}


def bucketed(
    indices: np.ndarray, lengths: np.ndarray, size: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Shuffled batches of like length. Sorting only within pools keeps their members random."""
    shuffled = random.permutation(indices)
    batches = []
    for start in range(0, len(shuffled), size * _BATCHES_PER_POOL):
        pool = shuffled[start : start + size * _BATCHES_PER_POOL]
        pool = pool[np.argsort(lengths[pool], kind="stable")]
        batches += [pool[first : first + size] for first in range(0, len(pool), size)]
    return [batches[index] for index in random.permutation(len(batches))]


def _reseed(seed: int, *stream: int) -> np.random.Generator:
    random = np.random.default_rng([seed, *stream])
    torch.manual_seed(int(random.integers(2**62)))
    return random


def _check_same_run(folder: Path, stored: dict[str, Any], settings: dict[str, Any]) -> None:
    for name, wanted in settings.items():
        if stored.get(name) != wanted:
            cause = f"holds a run whose {name} is {stored.get(name)!r}, not {wanted!r}"
            remedy = "repeat its settings to resume it, or choose another folder"
            raise error_at(folder, None, f"{cause}; {remedy}")


def _resume(path: Path, learner: Learner) -> dict[str, Any]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        learner.network.load_state_dict(state["network"])
        learner.optimizer.load_state_dict(state["optimizer"])
        return json.loads(state["record"])
    except (EOFError, KeyError, RuntimeError, ValueError, pickle.UnpicklingError) as error:
        raise error_at(path, None, "is damaged; delete it to train from the start") from error


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    write_text(folder / RECORD, json.dumps(record, ensure_ascii=False, indent=2) + "\n")


def _run_epoch(
    learner: Learner,
    stages: list[np.ndarray],
    epoch: int,
    seed: int,
    progress: Progress | None,
    status: str,
) -> float:
    batches = learner.batches(stages[epoch], epoch, _reseed(seed, 1, epoch))
    sizes = [len(stage) for stage in stages]
    before, whole = sum(sizes[:epoch]), sum(sizes)
    learner.network.train()
    total = 0.0
    for step, batch in enumerate(batches):
        seen = before + sizes[epoch] * step / len(batches)
        for group in learner.optimizer.param_groups:
            group["lr"] = learner.rate(epoch, seen / whole)
        loss = learner.loss(batch)
        if not torch.isfinite(loss):
            raise CrfnerError(f"training diverged in epoch {epoch + 1}; lower the learning rate")
        loss.backward()
        learner.update()
        learner.optimizer.zero_grad()
        total += loss.item()
        if progress:
            progress(int(seen), whole, status)
    return total / max(1, len(batches))


def fit(
    make_learner: Callable[[torch.device], Learner],
    recipe: Recipe,
    train: Sequence[Sentence],
    dev: Sequence[Sentence] | None,
    folder: StrPath,
    *,
    inputs: dict[str, Any] | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Train into `folder`, or go on with the run that it holds, and return the run's record.

    The checkpoint is the epoch with the best dev F1, the later on a tie; without `dev`, the last.
    `inputs` identifies whatever else the run depends on, such as vectors.
    """
    if not any(sentence.spans for sentence in train):
        raise CrfnerError("the training data has no entities to learn from")
    refuse_incomplete(for_training(train, type_counts(train)), "a neural system")
    warn_if_nested(train, "a neural system")
    target = choose_device(device)
    folder = make_folder(folder)
    settings = {
        **recipe.to_json(),
        **(inputs or {}),
        "train": checksum(train),
        "dev": checksum(dev) if dev else None,
    }
    if (folder / RECORD).exists():
        stored = read_record(folder)
        if stored["epochs"]:  # a run that never finished an epoch has nothing to lose
            _check_same_run(folder, stored["settings"], settings)
        if len(stored["epochs"]) == recipe.epochs:
            (folder / RESUME).unlink(missing_ok=True)
            return stored
    elif any(not path.name.startswith(".") for path in folder.iterdir()):
        raise error_at(folder, None, "holds other files; choose an empty or new folder")

    _reseed(recipe.seed, 0)
    learner = make_learner(target)
    record: dict[str, Any] = {
        "written_by": VERSION,
        "settings": settings,
        "hardware": describe_hardware(target),
        "best_epoch": None,
        "epochs": [],
    }
    if (folder / RESUME).exists():
        record = _resume(folder / RESUME, learner)
        _check_same_run(folder, record["settings"], settings)
    _write_record(folder, record)

    stages = schedule(train, recipe.curriculum, recipe.epochs, recipe.seed)
    history = record["epochs"]
    for epoch in range(len(history), recipe.epochs):
        cpu_began, began = time.process_time(), time.perf_counter()
        best = history[record["best_epoch"] - 1]["dev_f1"] if history else None
        status = f"epoch {epoch + 1} of {recipe.epochs}"
        status += "" if best is None else f", best dev F1 {100 * best:.2f}"
        loss = _run_epoch(learner, stages, epoch, recipe.seed, progress, status)
        judged = learner.judge(dev) if dev else {}
        f1 = judged.get("dev_f1")
        history.append(
            {
                "sentences": len(stages[epoch]),
                "loss": loss,
                "dev_f1": f1,
                "threshold": judged.get("threshold"),
                "cpu_seconds": time.process_time() - cpu_began,
                "seconds": time.perf_counter() - began,
            }
        )
        if f1 is None or best is None or f1 >= best:
            record["best_epoch"] = epoch + 1
            learner.tagger.save(folder)
        if epoch + 1 < recipe.epochs:
            state = {
                "network": learner.network.state_dict(),
                "optimizer": learner.optimizer.state_dict(),
                "record": json.dumps(record),
            }
            with replacing(folder / RESUME) as stream:
                torch.save(state, stream)
        _write_record(folder, record)
    (folder / RESUME).unlink(missing_ok=True)
    return record

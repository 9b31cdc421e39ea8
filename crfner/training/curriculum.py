"""Curricula of Chen et al. (2022): which sentences each stage of training sees.

A schedule is a list of index arrays and knows nothing of the model that will consume it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from crfner.corpus.complexity import CLUES, complexity, longest_entity
from crfner.corpus.sentence import Sentence
from crfner.errors import CrfnerError

DIFFICULTIES = ("max", "complex", "commonness", "random")


def rarity(levels: np.ndarray) -> np.ndarray:
    """Equations 3 and 4: N / count(level), rescaled to [0, 1]."""
    _, level_of, counts = np.unique(levels, return_inverse=True, return_counts=True)
    inverse = len(levels) / counts[level_of]
    return (inverse - inverse.min()) / (np.ptp(inverse) or 1.0)


def root_pacing(stage: int, start: float, full_at: float) -> float:
    """The share of the data in use: p(t) = min(1, sqrt(t (1 - p0^2) / T + p0^2))."""
    if stage >= full_at:
        return 1.0
    return math.sqrt(stage * (1 - start**2) / full_at + start**2)


@dataclass(frozen=True)
class Curriculum:
    """Train on the easiest sentences first (the hardest, with `anti`), then on more and more.

    `difficulty` is one of DIFFICULTIES, or a function from a sentence with entities to a number.
    `start` is p0, the first stage's share of the data. `full_at` is T, the stage that first sees
    it all: by default, halfway. `balance` is the paper's lambda, the weight of complexity against
    length in commonness. `clues` maps lower-case words to their complexity.
    """

    difficulty: str | Callable[[Sentence], float] = "commonness"
    anti: bool = False
    start: float = 0.5
    full_at: int | None = None
    balance: float = 1.0
    clues: Mapping[str, int] = field(default_factory=lambda: dict(CLUES))

    def __post_init__(self) -> None:
        if not callable(self.difficulty) and self.difficulty not in DIFFICULTIES:
            raise CrfnerError(
                f"unknown curriculum {self.difficulty!r}; choose from {', '.join(DIFFICULTIES)}"
            )
        if not 0 < self.start <= 1:
            raise CrfnerError(f"a curriculum's first share must be in (0, 1], not {self.start}")
        if self.full_at is not None and self.full_at < 0:
            raise CrfnerError(f"a curriculum cannot reach the full set at stage {self.full_at}")
        if not 0 <= self.balance < math.inf:
            raise CrfnerError(f"a curriculum's lambda must be 0 or more, not {self.balance}")

    @property
    def name(self) -> str:
        base = getattr(self.difficulty, "__name__", str(self.difficulty))
        return f"anti-{base}" if self.anti else base

    def scores(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """The difficulty of each of `sentences`, all of which have an entity."""
        if callable(self.difficulty):
            scores = np.array([self.difficulty(sentence) for sentence in sentences], float)
            if not np.isfinite(scores).all():
                line = sentences[int(np.argmin(np.isfinite(scores)))].line
                raise CrfnerError(
                    f"{self.name} gave no finite number for the sentence at line {line}"
                )
            return scores
        if self.difficulty == "random" or not sentences:
            return np.zeros(len(sentences))
        lengths = np.array([longest_entity(sentence) for sentence in sentences])
        levels = np.array([complexity(sentence, self.clues) for sentence in sentences])
        if self.difficulty == "commonness":
            return np.hypot(rarity(lengths), self.balance * rarity(levels))
        return lengths if self.difficulty == "max" else levels

    def order(self, sentences: Sequence[Sentence], seed: int) -> np.ndarray:
        """All indices by difficulty, ties at random, with entity-free sentences interspersed."""
        random = np.random.default_rng(seed)
        order = random.permutation(len(sentences))
        scored = np.array([bool(sentences[index].spans) for index in order], bool)
        ranking = np.argsort(self.scores([sentences[i] for i in order[scored]]), kind="stable")
        order[scored] = order[scored][ranking[::-1] if self.anti else ranking]
        return order


def schedule(
    sentences: Sequence[Sentence], curriculum: Curriculum | None, stages: int, seed: int
) -> list[np.ndarray]:
    """The indices that each stage trains on. The trainer shuffles within a stage."""
    if curriculum is None:
        return [np.arange(len(sentences))] * stages
    order = curriculum.order(sentences, seed)
    full_at = stages // 2 if curriculum.full_at is None else curriculum.full_at
    shares = (root_pacing(stage, curriculum.start, full_at) for stage in range(stages))
    return [order[: max(1, int(share * len(order)))] for share in shares]

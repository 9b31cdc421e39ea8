"""Training on text without its case. A sentence's twin is the same sentence, read as if it had
come in lower case (features/casing.py).

Only the trainers see twins. Whatever counts sentences, or holds some out, sees each once, and a
sentence that is held out takes its twin with it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crfner.crf.design import Design
from crfner.crf.rows import ranges

USUAL_SHARE = 0.25
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def _phases(sentences: np.ndarray) -> np.ndarray:
    """A number from 0 to 1 for each, such that any run of sentences covers that range evenly."""
    return sentences * _GOLDEN_RATIO % 1


def twinned_sentences(count: int, share: float, fixed: bool) -> np.ndarray:
    """All have twins, or just that share of them if it is `fixed` throughout training."""
    every = np.arange(count)
    return every[_phases(every) < share] if fixed else every


class Twins(NamedTuple):
    design: Design
    """Of the sentences, and then the twins."""
    gold: np.ndarray
    originals: np.ndarray
    """The sentence that each twin is of, in rising order."""

    def with_gold(self, gold: np.ndarray) -> "Twins":
        """Given the labels of the sentences alone."""
        starts = self.design.starts
        again = gold[ranges(starts[self.originals], np.diff(starts)[self.originals])]
        return self._replace(gold=np.concatenate([gold, again]))

    def worth_keeping(self) -> np.ndarray:
        """For each attribute, unless its only use is by one twin. Those hardly ever come again, yet
        they would be nearly half of what twins add to a model."""
        design = self.design
        first = design.offsets[design.starts[design.sentences - len(self.originals)]]
        uses = np.zeros(design.attributes, np.int64)
        np.add.at(uses, design.ids[first:], 1)
        kept = uses != 1
        kept[design.ids[:first]] = True
        return kept

    def mixed_into(self, plan: Sequence[np.ndarray], share: float, fixed: bool) -> list[np.ndarray]:
        """If every sentence has a twin, it gives way to it in that share of the stages, so a stage
        costs no more. A `fixed` share of twins, as L-BFGS needs, is added to each stage."""
        count = self.design.sentences - len(self.originals)
        twin_of = np.full(count, -1)
        twin_of[self.originals] = np.arange(count, self.design.sentences)
        mixed = []
        for stage, own in enumerate(plan):
            if fixed or len(self.originals) < count:
                twins = twin_of[own[_phases(own) < share]]
                mixed.append(np.concatenate([own, twins[twins >= 0]]))
            else:
                mixed.append(
                    np.where((_phases(own) + stage * share) % 1 < share, twin_of[own], own)
                )
        return mixed

"""Training an encoded corpus with python-crfsuite. It sees attributes as numbers, so that no name
can be cut at a NUL, and its weights come back from the binary model at full precision.
"""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from crfner.crf.design import Design
from crfner.crf.rows import aligned_zeros, stride_for
from crfner.crfsuite.model_file import read_crfsuite
from crfner.crfsuite.weights import NamedWeights
from crfner.errors import CrfnerError

# CRFsuite drops a feature whose values sum to less than this; its default of 0 loses signed ones.
KEEP_EVERY_FEATURE = -1e30


def _items(design: Design, first: int, last: int) -> Iterator[list[bytes] | dict[bytes, float]]:
    for start, end in pairwise(design.offsets[first : last + 1].tolist()):
        names = [b"%d" % number for number in design.ids[start:end].tolist()]
        if design.values is None:
            yield names
            continue
        item = dict.fromkeys(names, 0.0)
        for name, value in zip(names, design.values[start:end].tolist(), strict=True):
            item[name] += value
        yield item


def append_corpus(
    trainer: Any, design: Design, gold: np.ndarray, labels: Sequence[str], group: int = 0
) -> None:
    """Give a pycrfsuite.Trainer every sentence that has tokens."""
    design = design.without_blocks()
    for first, last in pairwise(design.starts.tolist()):
        if first < last:
            tags = [labels[label] for label in gold[first:last].tolist()]
            trainer.append(list(_items(design, first, last)), tags, group)


def run_trainer(trainer: Any, holdout: int = -1) -> NamedWeights:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.crfsuite"
        trainer.train(str(path), holdout=holdout)
        try:
            return read_crfsuite(path)
        except CrfnerError as error:
            raise CrfnerError(f"CRFsuite's training gave no usable model: {error}") from error


def train_with_crfsuite(
    design: Design, gold: np.ndarray, labels: int, *, l1: float, l2: float, iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """Padded rows of weights for every attribute, and the (labels, labels) transitions.

    CRFsuite knows only the labels that occur in `gold`: any other keeps weights of 0.
    """
    import pycrfsuite

    settings = {
        "c1": l1,
        "c2": l2,
        "max_iterations": iterations,
        "feature.minfreq": KEEP_EVERY_FEATURE,
        "feature.possible_transitions": True,
    }
    trainer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
    append_corpus(trainer, design, gold, [str(label) for label in range(labels)])
    model = run_trainer(trainer)
    rows, columns = (np.array(list(map(int, n)), int) for n in (model.attributes, model.labels))
    own_states, own_transitions = model.matrices()
    states = aligned_zeros(design.attributes, stride_for(labels))
    transitions = np.zeros((labels, labels), np.float32)
    states[np.ix_(rows, columns)] = own_states[:, : len(columns)]
    transitions[np.ix_(columns, columns)] = own_transitions
    return states, transitions

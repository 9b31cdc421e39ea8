"""Reading a model: its strongest features, and why a sentence got its tags."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from crfner.corpus.sentence import Sentence
from crfner.model.predictor import Model
from crfner.model.segmenter import segmenter_in

_CELLS_AT_ONCE = 50_000


def top_features(model: Model, count: int) -> dict[str, list[tuple[str, float]]]:
    """Each label's largest weights. A vector's components mean nothing alone, and are left out."""
    named, labels = np.ones(model.space.attributes, bool), len(model.labelling)
    for block in model.space.blocks():
        named[block.rows] &= not block.is_vector
    # The best so far, as (label, rank), meet a few rows at a time: all at once might not fit.
    best, weights = np.zeros((labels, 0), np.intp), np.zeros((labels, 0), np.float32)
    for rows in np.array_split(np.flatnonzero(named), 1 + len(named) * labels // _CELLS_AT_ONCE):
        met = model.weights.rows(rows)[:, :labels]
        least = weights[:, -1].clip(0) if 0 < count == weights.shape[1] else 0
        rivals = np.flatnonzero(np.bincount(np.flatnonzero(met > least) // labels))
        best = np.hstack([best, np.broadcast_to(rows[rivals], (labels, len(rivals)))])
        weights = np.hstack([weights, met[rivals].T])
        order = np.argsort(-weights, axis=1, kind="stable")[:, :count]
        best, weights = np.take_along_axis(best, order, 1), np.take_along_axis(weights, order, 1)
    names = iter(model.space.names(best[weights > 0]))
    return {
        name: [(next(names), weight) for weight in row if weight > 0]
        for name, row in zip(model.labelling.names, weights.tolist(), strict=True)
    }


def transitions(model: Model) -> dict[str, dict[str, float]]:
    """The weight of each legal move, by the label that it leaves and then the one it reaches."""
    names, legal = model.labelling.names, model.labelling.legal
    return {
        source: {names[j]: float(model.transitions[i, j]) for j in np.flatnonzero(legal[i])}
        for i, source in enumerate(names)
    }


def summary(model: Model) -> dict[str, Any]:
    weights: Counter[str] = Counter()
    counts = model.weights.counts()
    for block in model.space.blocks():
        weights[block.group] += int(counts[block.rows].sum())
    return {
        "task": model.task,
        "segments": segmenter_in(model) is not None,
        "types": list(model.labelling.types),
        "layers": 1 + (model.inner.depth if model.inner else 0),
        "weights": dict(weights),
        "provenance": dict(model.provenance),
    }


def explain(model: Model, tokens: Sequence[str], count: int) -> list[dict[str, Any]]:
    """For each token: its label, the likeliest other, and the features that most part them.

    A feature's weight here is what it adds to the label less what it adds to that rival.
    """
    sentence = Sentence(tokens)
    path = model.labelling.encode([sentence.with_spans(model.find_spans([sentence])[0])])
    design = model.space.encode([tokens]).without_blocks()
    marginals = model.decoder.marginals(design.scores(model.weights), design.starts)
    # A vector's components are named view[offset]#k, and are added up under view[offset].
    names = [n if "=" in n else n.rpartition("#")[0] for n in model.space.names(design.ids)]
    values = np.ones(len(names)) if design.values is None else design.values
    rows = model.weights.rows(design.ids)
    explained = []
    for index, (token, label) in enumerate(zip(tokens, path.tolist(), strict=True)):
        rival = next(int(j) for j in np.argsort(-marginals[index]) if j != label)
        pulls: dict[str, float] = {}
        for entry in range(design.offsets[index], design.offsets[index + 1]):
            row = rows[entry] * values[entry]
            pulls[names[entry]] = pulls.get(names[entry], 0.0) + float(row[label] - row[rival])
        for step, name in ((-1, "label before"), (1, "label after")):
            if 0 <= index + step < len(path):
                moves = model.transitions if step < 0 else model.transitions.T
                row = moves[path[index + step]]
                pulls[f"{name}={model.labelling.names[path[index + step]]}"] = float(
                    row[label] - row[rival]
                )
        explained.append(
            {
                "token": token,
                "label": model.labelling.names[label],
                "probability": float(marginals[index, label]),
                "rival": model.labelling.names[rival],
                "rival_probability": float(marginals[index, rival]),
                "features": sorted(pulls.items(), key=lambda pull: -abs(pull[1]))[:count],
            }
        )
    return explained

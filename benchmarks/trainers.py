"""One training run of each side. For L-BFGS, both stream one file: a line for each sentence, in
which tabs part the tokens, and a token is its label and its attributes, parted by spaces.

Imports are local, so that neither side's process holds the other's libraries.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from harness import Figures, peak_megabytes, timing


def _sentences(path: Path) -> Iterator[tuple[list[list[bytes]], list[bytes]]]:
    with path.open("rb") as lines:
        for line in lines:
            tokens = [token.split() for token in line.split(b"\t")]
            yield tokens, [token.pop(0) for token in tokens]


def crfsuite_run(path: Path, c1: float, c2: float, iterations: int | None) -> Figures:
    import pycrfsuite

    figures: Figures = {}
    before = peak_megabytes()
    settings = {"c1": c1, "c2": c2, "feature.possible_transitions": True}
    settings |= {"max_iterations": iterations} if iterations else {}
    trainer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
    with timing(figures, "loading"):
        for tokens, labels in _sentences(path):
            trainer.append(tokens, labels)
    with timing(figures, "seconds"):
        trainer.train("")  # no model is written
    log = trainer.logparser
    later = log.iterations[1:]  # the first one's time includes the pass at the starting point
    return figures | {
        "megabytes": peak_megabytes() - before,
        "loss": log.last_iteration["loss"],
        "iterations": len(log.iterations),
        "pass": sum(i["time"] for i in later) / sum(i["linesearch_trials"] for i in later),
        "weights": log.featgen_num_features,
    }


def crfner_run(
    path: Path, c1: float, c2: float, iterations: int, loss: float, jobs: int
) -> Figures:
    """Train until the loss is at most `loss`, or for `iterations`."""
    import numpy as np

    from crfner.crf.lbfgs import minimise
    from crfner.crf.objective import Objective
    from crfner.crf.threads import Threads
    from crfner.crf.usage import usage_of
    from crfner.estimator.feature_dicts import AttributeIndex, without_zeros

    figures: Figures = {}
    before = peak_megabytes()
    vocabulary, ids, label_ids = AttributeIndex(), {}, []

    def features() -> Iterator[list[list[bytes]]]:
        for tokens, labels in _sentences(path):
            label_ids.append(bytes([ids.setdefault(label, len(ids)) for label in labels]))
            yield tokens

    with timing(figures, "loading"):
        design = without_zeros(vocabulary.encode(features(), grow=True))
        gold = np.frombuffer(b"".join(label_ids), np.uint8).astype(np.int32)
    threads = Threads(jobs)
    with timing(figures, "seconds"):
        usage, moves = usage_of(design, gold, len(ids)), np.ones((len(ids), len(ids)), bool)
        objective = Objective(design, gold, usage, usage.seen, moves, l1=c1, l2=c2, threads=threads)
        iterates = minimise(objective, np.zeros(objective.size, np.float32))
        last, done = next(iterates), 0
        with timing(figures, "pass"):
            for last in iterates:
                done += 1
                if last.loss <= loss or done == iterations:
                    break
        iterates.close()
        objective.unflatten(last.x)
    return figures | {
        "megabytes": peak_megabytes() - before,
        "loss": last.loss,
        "iterations": done,
        "pass": figures["pass"] / (last.evaluations - 1),
        "weights": int(usage.seen.counts().sum()) + moves.size,
    }


def estimator_run(module: str, corpus: str, limit: int | None, *arguments: tuple) -> Figures:
    """`fit` on the tutorial's dicts, by the CRF class of `module`."""
    import importlib

    from recipes import dicts_of, sentences_of, tags_of

    crf = importlib.import_module(module).CRF(all_possible_transitions=True, **dict(arguments))
    train, test = (sentences_of(corpus, split, limit) for split in ("train", "test"))
    X, y = [dicts_of(corpus, each) for each in train], [tags_of(each) for each in train]
    figures: Figures = {}
    with timing(figures, "seconds"):
        crf.fit(X, y)
    predicted = crf.predict([dicts_of(corpus, each) for each in test])
    return figures | {
        "loss": crf.training_log_.last_iteration["loss"],
        "iterations": len(crf.training_log_.iterations),
        "tags": [tag for tags in predicted for tag in tags],
    }


def online_run(corpus: Path, model: Path, epochs: int | None) -> Figures:
    """The default trainer on a CoNLL file, through calls that every release of crfner has."""
    import crfner

    figures: Figures = {}
    ends: list[float] = []
    with timing(figures, "seconds"):
        crfner.train(
            crfner.read(corpus),
            settings={"epochs": epochs} if epochs else None,
            progress=lambda done, total, status: total and ends.append(time.perf_counter()),
        ).save(model)
    return figures | {"epoch": (ends[2] - ends[0]) / 2, "megabytes": peak_megabytes()}

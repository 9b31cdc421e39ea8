"""The table of parts of speech: crfner against the sklearn-crfsuite tutorial's recipe."""

import time
from collections.abc import Callable, Iterator, Sequence

from harness import Figures, measured, peak_megabytes
from plan import Plan
from recipes import TUTORIAL
from tutorial_features import tutorial_dicts

import crfner
from crfner.corpus.sentence import Sentence
from crfner.datasets import dataset_files
from crfner.reporting.tables import Table, number, percent
from crfner.scoring.evaluation import evaluate_tags
from crfner.scoring.seen import Seen

Tags = list[list[str]]


def _with_crfner(train: Sequence[Sentence], texts: Sequence[Sequence[str]]) -> Tags:
    return crfner.train(train).predict(texts)


def _with_tutorial(train: Sequence[Sentence], texts: Sequence[Sequence[str]]) -> Tags:
    import sklearn_crfsuite

    crf = sklearn_crfsuite.CRF(**TUTORIAL)
    tags = [[span.type for span in sentence.spans] for sentence in train]
    crf.fit([tutorial_dicts(sentence.tokens) for sentence in train], tags)
    return crf.predict([tutorial_dicts(tokens) for tokens in texts])


_SYSTEMS: dict[str, Callable[..., Tags]] = {
    "the tutorial recipe": _with_tutorial,
    "crfner, --task tags": _with_crfner,
}


def train_and_tag(system: str, limit: int | None) -> Figures:
    files = dataset_files("conll2000")
    train, test = (
        crfner.read(files[split], scheme="plain", label_column=2)[:limit]
        for split in ("train", "test")
    )
    began = time.process_time()
    predicted = _SYSTEMS[system](train, [sentence.tokens for sentence in test])
    figures = {"seconds": time.process_time() - began, "megabytes": peak_megabytes()}
    found = [sentence.with_tags(tags).spans for sentence, tags in zip(test, predicted, strict=True)]
    scores = evaluate_tags(test, found, seen=Seen.of(train))
    return figures | {"all": scores["accuracy"], "unknown": scores["unknown_words"]["accuracy"]}


def tags(plan: Plan) -> Iterator[Table]:
    rows = []
    for system in _SYSTEMS:
        figures = measured(plan.repeats, train_and_tag, system, plan.limit)
        costs = number(figures["seconds"], ".1f"), number(figures["megabytes"], ".0f")
        rows.append([system, *costs, percent(figures["all"]), percent(figures["unknown"], ".1f")])
    header = ["system", "CPU seconds", "peak MB", "accuracy", "on unknown words"]
    note = (
        "From the words alone, on one thread: features, training, and tagging the test set. "
        "Accuracy is of one seed."
    )
    yield Table("CoNLL-2000 parts of speech", header, rows, note)

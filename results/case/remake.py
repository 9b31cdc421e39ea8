"""One model on text in lower case, capitals and Title Case, beside a model for each case alone."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from crfner import CrfnerError, CrfnerWarning, read
from crfner.corpus.recasing import Case, recased
from crfner.corpus.sentence import Sentence, checksum
from crfner.datasets import load_dataset, prepared_file
from crfner.experiments.outcomes import Outcome, Run
from crfner.reporting.tables import Cell, Table, mean_and_spread
from crfner.training.data import EncodedCorpus, TrainingData
from crfner.training.loop import fit
from crfner.training.pipeline import encode_corpora
from results.remaking import Remake, note, start

TITLES = {"wikigold": "wikigold", "harvey": "HarveyNER", "germeval": "GermEval"}
WRITTEN = "as written"
CASES: dict[str, Case] = {
    WRITTEN: str,
    "lower case": str.lower,
    "capitals": str.upper,
    "Title Case": str.title,
}
Sentences = Sequence[Sentence]
Encoded = tuple[TrainingData, Mapping[str, EncodedCorpus]]


def _prepared(name: str) -> Sentences:
    if not (path := prepared_file(name)):
        raise CrfnerError(f"$CRFNER_DATA does not hold {name}")
    with warnings.catch_warnings(action="ignore", category=CrfnerWarning):  # of inner entities
        return read(path, keep_longest=True)


def train_and_test_sets(name: str) -> tuple[Sentences, Sentences]:
    if name == "wikigold":
        whole = list(_prepared("wikigold/wikigold.conll.txt"))
        return whole[: len(whole) * 4 // 5], whole[len(whole) * 4 // 5 :]
    if name == "germeval":
        return _prepared("germeval/germ.train.iob2.gz"), _prepared("germeval/germ.test.iob2.gz")
    corpora = load_dataset(name, note)
    return corpora["train"], corpora["test"]


def train_and_test(encoded: Encoded, _: object, seed: int) -> Run:
    (data, tests), started = encoded, time.process_time()
    weights, threshold = (fitted := fit(data, seed=seed)).weights, fitted.threshold
    details = {"cpu_seconds": round(time.process_time() - started, 2)}
    return Run({case: data.counts(own, weights, threshold) for case, own in tests.items()}, details)


def measure(
    remake: Remake, train: Sentences, test: Sentences, case: str, settings: Mapping[str, float]
) -> Outcome:
    """A model of text as written is tested in every case, and any other in its own."""
    train = recased(train, CASES[case])
    features = remake.features(None, train).with_settings(settings)

    def encode() -> Encoded:
        data = encode_corpora(train, features)
        tested = list(CASES) if case == WRITTEN else [case]
        tests = {name: data.encode(recased(test, CASES[name])) for name in tested}
        return replace(data, space=replace(data.space, resources={})), tests

    context = {"train": checksum(train), "test": checksum(test)}
    tables = {case: features.to_tables()}
    return Outcome.of(
        remake.runner.run(train_and_test, encode, tables, remake.seeds, context)[case]
    )


def main() -> None:
    remake = start(__file__, list(TITLES), seeds=3)
    for name in remake.parts:
        measured = partial(measure, remake, *train_and_test_sets(name))
        outcomes = {"default": measured(WRITTEN, {})}
        outcomes |= {f"caseless=0, {case}": measured(case, {"caseless": 0}) for case in CASES}
        models = {
            "Default": dict.fromkeys(CASES, outcomes["default"]),
            "With caseless=0": dict.fromkeys(CASES, outcomes[f"caseless=0, {WRITTEN}"]),
            "One for each case": {case: outcomes[f"caseless=0, {case}"] for case in CASES},
        }
        rows: list[list[Cell]] = [
            [label, *(mean_and_spread(outcome.f1s(case)) for case, outcome in by_case.items())]
            for label, by_case in models.items()
        ]
        remake.fill({name: Table(TITLES[name], ["model", *CASES], rows)})
        remake.write_runs(outcomes, f"{name}-runs", ["cpu_seconds"])
    remake.fill({"method": remake.method()})


if __name__ == "__main__":
    main()

"""Learning from labels that are incomplete, nested, or only a list of names."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import crfner
from crfner.corpus.schemes import partly_known, tags_from_spans
from crfner.corpus.sentence import UNKNOWN, Sentence, checksum
from crfner.datasets import load_dataset, prepared_file
from crfner.experiments.outcomes import Outcome, Run
from crfner.reporting.tables import Cell, Table, mean_and_spread
from crfner.scoring.counts import count
from results.remaking import Remake, note, start

Train = Callable[..., Any]
"""`crfner.train`, with its seed and settings."""


class System(NamedTuple):
    name: str
    make: Callable[[Train, random.Random], Any]
    scored: Sequence[Sentence]


def prepared(relative: str) -> Path:
    if not (path := prepared_file(relative)):
        raise crfner.CrfnerError(f"$CRFNER_DATA does not hold {relative}")
    return path


def types() -> Iterator[System]:
    files = [prepared(f"bc5cdr/{name}-only.jsonl") for name in ("chemicals", "diseases")]
    halves, test = crfner.read(files), load_dataset("bc5cdr", note)["test"]
    yield System("The two files", lambda train, _: train(halves), test)
    yield System("The same with --complete", lambda train, _: train(halves, complete=True), test)


def continuing() -> Iterator[System]:
    harvey = load_dataset("harvey", note)
    corpus, dev, cut = harvey["train"], harvey["dev"], len(harvey["train"]) // 2
    roads = [s.with_spans(e for e in s.spans if e.type == "ROAD") for s in corpus[cut:][-600:]]

    def continued(train: Train, _: object, complete: bool = False) -> Any:
        return train(roads, init=train(corpus[:cut]), complete=complete)

    yield System("The first model", lambda train, _: train(corpus[:cut]), dev)
    yield System("Continued", continued, dev)
    yield System("Continued with --complete", partial(continued, complete=True), dev)


def tokens() -> Iterator[System]:
    harvey = load_dataset("harvey", note)

    def half_hidden(sentence: Sentence, chance: random.Random) -> Sentence:
        tags = tags_from_spans(sentence.spans, len(sentence.tokens))
        spans, unknown = partly_known([chance.choice((tag, UNKNOWN)) for tag in tags], "iob2")
        return replace(sentence, spans=spans, unknown=unknown, malformed=())

    def of_tokens(train: Train, chance: random.Random) -> Any:
        return train([half_hidden(sentence, chance) for sentence in harvey["train"]])

    def of_sentences(train: Train, chance: random.Random) -> Any:
        return train([sentence for sentence in harvey["train"] if chance.random() < 0.5])

    yield System("Half of the tokens", of_tokens, harvey["test"])
    yield System("Half of the sentences", of_sentences, harvey["test"])


def names() -> Iterator[System]:
    text, listed = prepared("bc5cdr/text.txt"), prepared("bc5cdr/names.tsv")
    test = load_dataset("bc5cdr", note)["test"]
    yield System("The text and the list", lambda train, _: train(text, names=listed), test)


def nested() -> Iterator[System]:
    parts = "train", "dev", "test"
    corpora = {
        "GermEval": load_dataset("germeval", note),
        "LitBank": {part: crfner.read(prepared(f"litbank/{part}.jsonl")) for part in parts},
    }
    for name, own in corpora.items():
        yield System(name, lambda train, _, own=own: train(own["train"], own["dev"]), own["test"])


def train_and_test(system: System, epochs: int | None, _: object, __: object, seed: int) -> Run:
    train = partial(crfner.train, seed=seed, settings={"epochs": epochs} if epochs else None)
    tagger = system.make(train, random.Random(seed))
    answers = tagger.answer(system.scored)
    inner = tagger.scores(answers).get("inner", {})
    return Run({"scored": count(answers.gold, answers.predicted)}, inner)


def measure(remake: Remake, system: System) -> Outcome:
    work, context = partial(train_and_test, system, remake.epochs), {"on": checksum(system.scored)}
    configurations = {system.name: [system.name, remake.epochs]}
    runs = remake.runner.run(work, tuple, configurations, remake.seeds, context)
    return Outcome.of(runs[system.name])


def table(outcomes: dict[str, Outcome]) -> Table:
    rows: list[list[Cell]] = []
    for name, outcome in outcomes.items():
        scores = [counts.micro for counts in outcome.counts("scored")]
        columns = [[getattr(s, rate) for s in scores] for rate in ("precision", "recall", "f1")]
        if "recall" in outcome.runs[0].details:
            columns.append([run.details["recall"] for run in outcome.runs])
        rows.append([name, *map(mean_and_spread, columns)])
    header = ["trained on", "precision", "recall", "F1", "recall of inner entities"]
    return Table("", header[: len(rows[0])], rows)


def main() -> None:
    parts = {part.__name__: part for part in (types, continuing, tokens, names, nested)}
    remake = start(__file__, list(parts))
    for part in remake.parts:
        outcomes = {system.name: measure(remake, system) for system in parts[part]()}
        remake.fill({part: table(outcomes), "method": remake.method()})
        remake.write_runs(outcomes, part)


if __name__ == "__main__":
    main()

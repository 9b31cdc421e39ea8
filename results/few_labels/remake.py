"""What `crfner distil` and `crfner suggest` gain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

import crfner
from crfner.corpus.sentence import Sentence, checksum
from crfner.datasets import load_dataset
from crfner.experiments.distillation import (
    TOKEN_LIMIT,
    PlainText,
    choose_text,
    model_counts,
    model_labelled,
    teacher_counts,
)
from crfner.experiments.outcomes import Outcome, Run
from crfner.experiments.signatures import fingerprint
from crfner.experiments.systems import Loaded, timed
from crfner.experiments.teachers import teacher_of
from crfner.features.sources import source_path
from crfner.features.workload import workload
from crfner.formats.streaming import Passage, read_texts
from crfner.model.predictor import Model
from crfner.reporting.figures import draw_curves, figure
from crfner.reporting.tables import Cell, Table, change_cells, interval, mean_and_spread, number
from crfner.scoring.counts import Counts
from crfner.scoring.significance import estimate, paired_test
from crfner.training.corpus import TrainingCorpus, training_corpus
from crfner.training.feature_choice import choose_features
from crfner.training.student import train_student
from results.few_labels import labelling
from results.remaking import Remake, note, start

TITLES = {"idrisi": "IDRISI", "wnut17": "WNUT-17", "harvey": "HarveyNER"}
LABELLED = 500  # of IDRISI's tweets
STUDENTS = ("default", "vectors")
HEADER = ["corpus", "student's features", "teacher", "untaught", "student", "95% interval"]
HEADER += ["gain", "95% interval", "gap closed", "speed"]


@dataclass(frozen=True, eq=False)
class Corpora:
    train: Sequence[Sentence]
    dev: Sequence[Sentence] | None
    test: Sequence[Sentence]
    text: Sequence[str] | None = None
    """With None, only a few sentences keep their labels, and the rest are the plain text."""

    def drawn(self, seed: int) -> tuple[TrainingCorpus, PlainText]:
        if self.text is not None:
            return self._whole
        order = np.random.default_rng(seed).permutation(len(self.train))
        shuffled, few = [self.train[index] for index in order], min(LABELLED, len(order) // 2)
        return self._chosen(shuffled[:few], [each.located[0] for each in shuffled[few:]])

    @cached_property
    def _whole(self) -> tuple[TrainingCorpus, PlainText]:
        return self._chosen(self.train, self.text or ())

    def _chosen(
        self, labelled: Sequence[Sentence], text: Sequence[str]
    ) -> tuple[TrainingCorpus, PlainText]:
        corpus, held_out = training_corpus(labelled), [*(self.dev or ()), *self.test]
        documents = (Passage(line, each) for line, each in enumerate(text, 1))
        return corpus, choose_text(documents, corpus, held_out, TOKEN_LIMIT)


def corpora_of(name: str) -> Corpora:
    if name == "idrisi":
        paths = (source_path(f"prepared:idrisi/{part}.jsonl", note) for part in ("train", "dev"))
        train, test = (crfner.read(path, label_column="location_mentions") for path in paths)
        return Corpora(train, None, test)
    tweets = list(read_texts(source_path("prepared:unlabelled/tweets.txt.gz", note)))
    splits = load_dataset(name, note)
    return Corpora(splits["train"], splits["dev"], splits["test"], tweets)


class Student(NamedTuple):
    features: str
    epochs: int | None


def _settings(epochs: int | None) -> dict[str, int]:
    return {"epochs": epochs} if epochs else {}


@cache
def teaching(
    corpora: Corpora, epochs: int | None, seed: int
) -> tuple[TrainingCorpus, list[Sentence], Counts]:
    """The labelled sentences, those that a contextual teacher labels, and its test score."""
    (corpus, plain), settings = corpora.drawn(seed), _settings(epochs)
    model = crfner.train(corpus, corpora.dev, features="contextual", settings=settings, seed=seed)
    teacher = teacher_of(
        "contextual",
        Loaded(model, model.splitter),
        fingerprint([model.weights.values, model.transitions]),
    )
    with workload(cached=True):  # every seed's teacher has the same encoder
        taught = model_labelled(teacher, plain, corpus, {})
    return corpus, taught, teacher_counts(teacher, corpora.test, {})


def speed_ratio(student: Model, untaught: Model, test: Sequence[Sentence]) -> float:
    def speed(model: Model) -> float:
        model = replace(model).compiled()  # which has met no word
        return timed(model.find_spans, test, True)[1] or 1.0

    return median(speed(student) / speed(untaught) for _ in range(5))


def distil(corpora: Corpora, student: Student, seed: int) -> Run:
    """The steps of `crfner distil`, with each model then scored on the test set."""
    corpus, taught, teacher = teaching(corpora, student.epochs, seed)
    features = choose_features(student.features, corpus).with_settings(_settings(student.epochs))
    models = {
        "student": train_student(corpus, taught, corpora.dev, features, {}, seed),
        "untaught": crfner.train(corpus, corpora.dev, features=features, seed=seed),
    }
    counts = {name: model_counts(model, corpora.test) for name, model in models.items()}
    speed = round(speed_ratio(models["student"], models["untaught"], corpora.test), 3)
    tokens = sum(len(sentence.tokens) for sentence in taught)
    return Run({"teacher": teacher, **counts}, {"speed": speed, "taught_tokens": tokens})


def measure(remake: Remake, corpora: Corpora) -> dict[str, Outcome]:
    students = {name: Student(name, remake.epochs) for name in STUDENTS}
    context = {"train": checksum(corpora.train), "text": fingerprint([corpora.text, TOKEN_LIMIT])}
    runs = remake.runner.run(distil, lambda: corpora, students, remake.seeds, context)
    return {name: Outcome.of(own) for name, own in runs.items()}


def cells(outcome: Outcome) -> list[Cell]:
    f1s = [outcome.f1s(name) for name in ("teacher", "untaught", "student")]
    teacher, untaught, student = map(fmean, f1s)
    bounds = estimate(outcome.counts("student"))
    gain = paired_test(outcome.counts("student"), outcome.counts("untaught"))
    return [
        *map(mean_and_spread, f1s),
        interval(bounds.low, bounds.high, ".1f"),
        *change_cells(gain, interval_style="+.1f")[:2],
        number((student - untaught) / (teacher - untaught) if teacher > untaught else None, ".0%"),
        number(outcome.mean(lambda run: run.details["speed"])),
    ]


def draw(remake: Remake, loops: Mapping[str, Mapping[str, Outcome]]) -> None:
    with figure(remake.folder / "labelling.png", 10, 3.8, len(loops)) as panels:
        for axes, (name, outcomes) in zip(panels, loops.items(), strict=True):
            curves = labelling.curves(outcomes)
            draw_curves(axes, curves, "texts labelled", "F1, with 95% interval")
            axes.set(xscale="log", title=TITLES[name])
            axes.set_xticks(curves["random"].x, map("{:,}".format, curves["random"].x))
            axes.minorticks_off()
            axes.legend(axes.lines, curves, loc="lower right")


def main() -> None:
    remake, everything, rows, loops = start(__file__), {}, [], {}
    for name, title in TITLES.items():
        corpora = corpora_of(name)
        for features, outcome in measure(remake, corpora).items():
            everything[f"{title}: distil into {features}"] = outcome
            rows.append([title, features, *cells(outcome)])
        if name != "wnut17":
            loops[name] = outcomes = labelling.measure(remake, corpora.train, corpora.test)
            everything |= {f"{title}: {rule}": outcome for rule, outcome in outcomes.items()}
            remake.fill({name: Table("", labelling.HEADER, labelling.rows(outcomes))})
    remake.fill({"distil": Table("", HEADER, rows, text_columns=2), "method": remake.method()})
    remake.write_runs(everything, details=["speed", "taught_tokens"])
    draw(remake, loops)


if __name__ == "__main__":
    main()

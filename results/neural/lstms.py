"""The papers' LSTM systems, trained for the papers' numbers of epochs.

Run as a script, this only trains them and keeps the runs. That part is best done on a machine with
a GPU; remake.py, given the same --runs folder, then makes the page on any other.
"""

import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from crfner.corpus.corpus import Corpus
from crfner.corpus.sentence import Sentence, Span, checksum
from crfner.datasets import load_dataset
from crfner.errors import CrfnerWarning
from crfner.experiments.outcomes import Outcome, Run
from crfner.experiments.signatures import sign
from crfner.experiments.systems import Prediction, System, open_system
from crfner.features.kinds.embedding import EmbeddingViews
from crfner.features.resource import Context, ResourceSpec
from crfner.neural.checkpoints import load_checkpoint
from crfner.neural.hardware import one_thread
from crfner.neural.recipes import BilstmRecipe, JointRecipe, LstmRecipe, read_record
from crfner.neural.study import train_neural
from crfner.scoring.counts import count
from crfner.training.corpus import training_corpus
from crfner.training.curriculum import Curriculum
from results.remaking import Remake, note, start

SEEDS = {"harvey": 3, "weibo": 3}  # at most: a run takes minutes
RECIPES: dict[str, dict[str, LstmRecipe]] = {
    "harvey": {
        "BiLSTM-CNN-CRF": BilstmRecipe(),
        "BiLSTM-CNN-CRF, commonness": BilstmRecipe(curriculum=Curriculum("commonness")),
    },
    "weibo": {
        "LSTM, NER loss only": JointRecipe(weight=0),
        "LSTM, joint with segmentation": JointRecipe(),
    },
}
UNLABELLED = {
    "harvey": "prepared:unlabelled/tweets.txt.gz",
    "weibo": "prepared:unlabelled/weibo.txt.gz",
}
Corpora = Mapping[str, Corpus]
Trainer = Callable[..., dict[str, Any]]


def load_quietly(name: str) -> Corpora:
    with warnings.catch_warnings(action="ignore", category=CrfnerWarning):  # tags opened by I-
        return load_dataset(name, note)


def score_both_ways(corpora: Corpora, tuned: Any, best_path: Any, **details: Any) -> Run:
    """The run of one LSTM or CRF, given with its tuned threshold and again with none."""
    counts, found = {}, {}
    for part in "dev", "test":
        gold = corpora[part]
        for name, tagger in (part, tuned), (f"{part}, best path", best_path):
            found[name] = tagger.find_spans(corpora[part])
            counts[name] = count(gold, found[name])
    return Run(counts, {**details, "threshold": tuned.threshold, "found": found["test"]})


def predictions(outcome: Outcome) -> list[Prediction]:
    """A kept run holds its spans as plain lists."""
    return [
        [tuple(Span(*span) for span in spans) for spans in run.details["found"]]
        for run in outcome.runs
    ]


def score_checkpoint(corpora: Corpora, folder: Path) -> Run:
    record = read_record(folder)
    tuned, best_path = load_checkpoint(folder, "cpu"), load_checkpoint(folder, "cpu")
    best_path.threshold = 0.0
    return score_both_ways(
        corpora,
        tuned,
        best_path,
        epochs=len(record["epochs"]),
        epoch_kept=record["best_epoch"],
        passes=sum(epoch["sentences"] for epoch in record["epochs"]) / len(corpora["train"]),
        trained_on=record["hardware"],
    )


class Lstms:
    """Those of one corpus."""

    def __init__(self, name: str) -> None:
        self.name, self.corpora = name, load_quietly(name)
        self.segmented: Sequence[Sentence] = load_quietly("pku")["train"] if name == "weibo" else ()
        data = {part: checksum(corpus) for part, corpus in self.corpora.items()}
        self.context = {**data, "words": checksum(self.segmented), "vectors": UNLABELLED[name]}

    def trainer(self) -> Trainer:
        """With the skip-gram vectors that a feature set would get from the same text."""
        corpus = training_corpus(self.corpora["train"])
        context = Context(corpus.sentences, corpus.tokenizer, {}, note)
        vectors = EmbeddingViews.open(ResourceSpec("embedding", (UNLABELLED[self.name],)), context)
        return partial(train_neural, embedding=vectors.embedding, segmented=self.segmented)

    def train(self, home: Path, trainer: Trainer, recipe: LstmRecipe, seed: int) -> Run:
        folder = home / sign(self.context, recipe, seed)["id"]
        with one_thread():
            trainer(replace(recipe, seed=seed), self.corpora["train"], self.corpora["dev"], folder)
            return score_checkpoint(self.corpora, folder)

    def outcomes(self, remake: Remake) -> dict[str, Outcome]:
        recipes = {
            label: replace(recipe, epochs=remake.epochs or recipe.epochs)
            for label, recipe in RECIPES[self.name].items()
        }
        seeds = remake.seeds[: SEEDS[self.name]]
        with tempfile.TemporaryDirectory() as scratch:
            # Among kept runs, an interrupted one resumes.
            train = partial(self.train, Path(remake.runner.folder or scratch))
            runs = remake.runner.run(train, self.trainer, recipes, seeds, self.context)
        return {label: Outcome.of(own) for label, own in runs.items()}

    def systems(self, remake: Remake) -> Iterator[tuple[System, Outcome]]:
        """Costs are from one whole epoch on this machine's CPU, wherever the runs were trained."""
        train, dev, test = (self.corpora[part] for part in ("train", "dev", "test"))
        trainer = self.trainer()
        for label, outcome in self.outcomes(remake).items():
            recipe = replace(RECIPES[self.name][label], epochs=1, curriculum=None)
            with tempfile.TemporaryDirectory() as folder, one_thread():
                trainer(recipe, train, dev, folder, device="cpu")
                system = open_system(folder, test, device="cpu")()
            seconds = system.training["cpu_seconds"] * outcome.runs[0].details["passes"]
            found, training = predictions(outcome), {"cpu_seconds": seconds}
            yield replace(system, name=label, predictions=found, training=training), outcome


def main() -> None:
    remake = start(__file__, parts=tuple(RECIPES))
    if remake.runner.folder is None:
        raise SystemExit("give --runs DIR, where the runs are kept for remake.py")
    for name in remake.parts:
        Lstms(name).outcomes(remake)


if __name__ == "__main__":
    main()

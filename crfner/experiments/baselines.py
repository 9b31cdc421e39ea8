"""The named baselines: a data set, and the feature set of its name."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crfner.corpus.datasets import DATASETS, is_substitute, load_dataset
from crfner.corpus.reading import Corpus
from crfner.corpus.sentence import Sentence, checksum
from crfner.experiments.scored import Assessment, ScoredSet
from crfner.features.feature_set import FeatureSet
from crfner.features.views import Group
from crfner.model.inspection import top_features
from crfner.model.predictor import Model
from crfner.scoring.counts import count
from crfner.training.corpus import training_corpus
from crfner.training.feature_choice import choose_features
from crfner.training.loop import Progress
from crfner.training.pipeline import train

BASELINES = ("sample", "harvey", "wnut17", "weibo", "pku")
_TOP_FEATURES = 8


@dataclass(frozen=True)
class Baseline:
    name: str
    model: Model
    training_seconds: float
    assessment: Assessment

    def to_json(self) -> dict[str, Any]:
        """The test set's main scores are also at the top level."""
        scores = {key: scored.scores for key, scored in self.assessment.sets.items()}
        return {
            "name": self.name,
            "description": "\n\n".join(self.assessment.description),
            **{key: scores["test"][key] for key in ("micro", "types")},
            **scores,
            "training_seconds": self.training_seconds,
            "signature": dict(self.model.provenance),
        }


def _own_features(name: str, corpus: Iterable[Sentence]) -> FeatureSet:
    features = choose_features(None if name == "sample" else name, corpus)
    kinds = {resource.kind for resource in features.needed_resources().values()}
    if name == "weibo" and "embedding" not in kinds:  # its settings starve a model without vectors
        return choose_features("weibo-pipeline", corpus)
    return features


def _scored(model: Model, given: Sequence[Sentence], jobs: int) -> ScoredSet:
    gold, predicted, _ = answers = model.answer(given, jobs)
    scores = model.scores(answers, subsets=True)
    if any(sentence.malformed for sentence in gold):
        scores["strict"] = count([s.strict().spans for s in gold], predicted).micro.to_json()
    return ScoredSet(gold, predicted, {**scores, "data": checksum(given)})


def _description(name: str, corpora: Mapping[str, Corpus], record: Mapping[str, Any]) -> list[str]:
    training, groups = corpora["train"], ", ".join(record["groups"])
    paragraphs = [
        f"Trained on the {len(training):,} sentences of {Path(training.path).name} with the "
        f"feature set {record['features']} ({groups}) and seed {record['seed']}."
        + " The dev set chose the stage and the threshold, so its score is a little high."
        * ("dev" in corpora and record["settings"]["patience"] > 0)
    ]
    if name == "sample":
        paragraphs.append(
            "The sample is synthetic and model-labelled. It shows that crfner works; its score is "
            "no benchmark."
        )
    else:
        paragraphs.append(f"Data: {DATASETS[name].credit}.")
    if is_substitute(training.path):
        paragraphs.append(
            "That is not the official training file, so this is no closed-track score."
        )
    if prepared := record["prepared_resources"]:
        paragraphs.append(
            f"Uses prepared resources that are no public download: {', '.join(prepared)}."
        )
    return paragraphs


def run_baseline(
    name: str,
    *,
    features: str | None = None,
    groups: Sequence[Group] = (),
    seed: int = 0,
    jobs: int = 1,
    progress: Progress,
) -> Baseline:
    corpora = load_dataset(name, lambda message: progress(0, 0, message))
    started = time.perf_counter()
    corpus = training_corpus(corpora["train"])
    model = train(
        corpus,
        corpora.get("dev"),
        features=features or _own_features(name, corpus),
        groups=groups,
        seed=seed,
        n_jobs=jobs,
        progress=progress,
    )
    seconds = time.perf_counter() - started
    splits: dict[str, ScoredSet] = {
        key: _scored(model, corpora[key], jobs) for key in ("dev", "test") if key in corpora
    }
    assessment = Assessment(
        f"crfner baseline: {name}",
        _description(name, corpora, model.provenance),
        splits,
        model.provenance["stages"],
        top_features(model, _TOP_FEATURES),
    )
    return Baseline(name, model, seconds, assessment)

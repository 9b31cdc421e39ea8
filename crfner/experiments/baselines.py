"""A baseline: one model, trained and scored on a named data set or on the user's own files."""

import json
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from crfner.corpus.corpus import Corpus
from crfner.corpus.parts import size_in_words
from crfner.corpus.recasing import is_cased, recased
from crfner.corpus.sentence import Sentence, checksum
from crfner.corpus.type_map import TypeMap
from crfner.datasets import DATASETS, is_substitute, load_dataset
from crfner.errors import Notify, error_at, warn
from crfner.experiments.assessment import ScoredSet, recipe_of, remember_map, score_model
from crfner.experiments.splits import check_labelled, hold_out
from crfner.experiments.training_times import remember_cpu_seconds
from crfner.features.feature_set import FeatureSet, bundled_sets
from crfner.files import write_text
from crfner.formats.lines import STDIN
from crfner.model.predictor import Model
from crfner.model.segmenter import Segmenter
from crfner.scoring.audit import audit
from crfner.scoring.counts import count
from crfner.training.corpus import TrainingCorpus
from crfner.training.feature_choice import choose_features
from crfner.training.loop import Progress
from crfner.training.pipeline import train

BASELINES = ("sample", "harvey", "wnut17", "ncbi", "bc5cdr", "germeval", "weibo", "pku")
MODEL, SCORES, REPORT = RESULTS = ("model.crfner", "scores.json", "report.html")
_SCORED = ("dev", "test")


@dataclass(frozen=True)
class BaselineData:
    name: str
    corpora: Mapping[str, Corpus]
    """Under "train", "test" and, unless a named data set has none, "dev"."""
    notes: Sequence[str]
    """Paragraphs on where they came from."""
    held_out: Sequence[str] = ()
    """Those of `corpora` that were taken from the training files."""

    def held_out_lines(self) -> dict[str, dict[str, list[int]]]:
        """By set and by file, the line on which each held-out sentence starts."""
        lines: dict[str, dict[str, list[int]]] = {name: {} for name in self.held_out}
        for name, by_file in lines.items():
            for sentence in self.corpora[name]:
                by_file.setdefault(sentence.source, []).append(sentence.line)
        return lines


def named_set(sources: Sequence[str]) -> str | None:
    """A name stands for its data set even beside a file of that name, which ./NAME reaches."""
    first, *others = sources
    if not others and first not in (*BASELINES, STDIN) and not os.path.exists(first):
        cause = f"is neither a file nor one of the named data sets ({', '.join(BASELINES)})"
        raise error_at(first, None, cause)
    return first if not others and first in BASELINES else None


def usual_folder(source: str) -> str:
    stem = PurePath(source.removesuffix(".gz")).stem
    return f"baseline-{'stdin' if source == STDIN else stem}"


def named_data(name: str, notify: Notify) -> BaselineData:
    corpora = load_dataset(name, notify)
    training = corpora["train"].path
    notes = [f"Data: {DATASETS[name].credit}. The training file is {Path(training).name}."]
    if name == "sample":
        notes = [
            "The sample is synthetic and model-labelled. It shows that crfner works; its score is "
            "no benchmark."
        ]
    if merged := DATASETS[name].types:
        changes = f"{', '.join(merged)} are read as {', '.join(dict.fromkeys(merged.values()))}"
        notes.append(f"As in published scores, the types {changes}.")
    if is_substitute(training):
        notes.append("That is not the official training file, so this is no closed-track score.")
    return BaselineData(name, corpora, notes)


def own_data(given: Mapping[str, Corpus]) -> BaselineData:
    """Whichever of "dev" and "test" is not given is held out from "train"."""
    check_labelled(given)
    missing = [name for name in _SCORED if name not in given]
    corpora = {**given, **(hold_out(given["train"], missing) if missing else {})}
    notes = ["Data: " + "; ".join(f"{role}, {corpus.path}" for role, corpus in given.items()) + "."]
    if missing:
        parts = " and ".join(f"{size_in_words(corpora[name])} for {name}" for name in missing)
        notes.append(
            f"No {' or '.join(missing)} file was given, so some training text was held out: "
            f"{parts}. Text from another source or time will usually score lower."
        )
    return BaselineData(given["train"].path, corpora, notes, missing)


def named_features(name: str, corpus: Iterable[Sentence]) -> FeatureSet:
    """The feature set that goes with a named data set."""
    features = choose_features(name if name in bundled_sets() else None, corpus)
    kinds = {resource.kind for resource in features.needed_resources().values()}
    if name == "weibo" and "embedding" not in kinds:  # its settings starve a model without vectors
        return choose_features("weibo-pipeline", corpus)
    return features


@dataclass(frozen=True)
class Baseline:
    data: BaselineData
    model: Model
    sets: Mapping[str, ScoredSet]
    training_seconds: float
    training_cpu_seconds: float

    @property
    def description(self) -> list[str]:
        """Paragraphs."""
        record, corpora = self.model.provenance, self.data.corpora
        training = f"Trained on {size_in_words(corpora['train'])} with {recipe_of(record)}."
        if "dev" in corpora and record["settings"]["patience"] > 0:
            training += " Training kept the model that did best on dev, so quote the test score."
        paragraphs = [*self.data.notes, training]
        if prepared := record["prepared_resources"]:
            paragraphs.append(
                f"Uses prepared resources that are no public download: {', '.join(prepared)}."
            )
        return paragraphs

    def save(self, folder: Path, warned: Sequence[str]) -> dict[str, Any]:
        """Write the model and the scores, and return those."""
        scores = {**self.to_json(), "warnings": warned}
        self.model.save(folder / MODEL)
        remember_cpu_seconds(folder / MODEL, self.training_cpu_seconds)
        write_text(folder / SCORES, json.dumps(scores, ensure_ascii=False, indent=2) + "\n")
        return scores

    def to_json(self) -> dict[str, Any]:
        """The test set's main scores are also at the top level."""
        scores = {name: scored.scores for name, scored in self.sets.items()}
        return {
            "name": self.data.name,
            "description": "\n\n".join(self.description),
            **{
                key: scores["test"][key]
                for key in ("accuracy", "micro", "overlap", "types")
                if key in scores["test"]
            },
            **scores,
            "training_seconds": self.training_seconds,
            "signature": dict(self.model.provenance),
            "held_out": self.data.held_out_lines(),
        }


def _scored(model: Model, corpus: Corpus, jobs: int) -> ScoredSet:
    scored = score_model(model, corpus, jobs)
    scored.scores["data"] = checksum(corpus)
    if any(sentence.malformed for sentence in scored.gold):
        well_formed = [sentence.strict() for sentence in scored.gold]
        scored.scores["strict"] = count(well_formed, scored.predicted).micro.to_json()
    return scored


def _scores_in_other_cases(model: Model, corpus: Corpus, jobs: int) -> dict[str, Any]:
    if isinstance(model, Segmenter) or not is_cased(corpus):
        return {}
    scores = {}
    for name, case in ("lower_case", str.lower), ("capitals", str.upper):
        gold, predicted, _ = model.answer(recased(corpus, case), jobs)
        scores[name] = count(gold, predicted).micro.to_json()
    return scores


def run_baseline(
    data: BaselineData,
    corpus: TrainingCorpus,
    features: FeatureSet,
    names: TypeMap,
    *,
    seed: int = 0,
    jobs: int = 1,
    progress: Progress | None = None,
) -> Baseline:
    """`corpus` is the data's "train", whose types were renamed by `names`."""
    scored = {name: data.corpora[name] for name in _SCORED if name in data.corpora}
    for message in audit([data.corpora["train"], *scored.values()])["warnings"]:
        warn(message)
    started, cpu_started = time.perf_counter(), time.process_time()
    model = train(
        corpus, scored.get("dev"), features=features, seed=seed, n_jobs=jobs, progress=progress
    )
    seconds = time.perf_counter() - started, time.process_time() - cpu_started
    remember_map(model, names)
    model.seen = model.seen.holding_out(scored.get("test", ()))
    sets = {name: _scored(model, each, jobs) for name, each in scored.items()}
    sets["test"].scores.update(_scores_in_other_cases(model, scored["test"], jobs))
    return Baseline(data, model, sets, *seconds)

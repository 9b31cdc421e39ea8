"""Scoring one model on labelled sets, for `evaluate`, `baseline` and their report."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from crfner.corpus.corpus import Corpus
from crfner.corpus.schemes import PLAIN
from crfner.corpus.type_map import TypeMap, mapped_spans
from crfner.errors import CrfnerWarning
from crfner.experiments.scored import Assessment, ScoredSet, Suggestion
from crfner.model.inspection import top_features
from crfner.model.predictor import Model
from crfner.scoring.evaluation import warn_of_foreign_types
from crfner.scoring.significance import f1_interval

_TOP_FEATURES = 8


def score_model(
    model: Model,
    corpus: Corpus,
    *,
    jobs: int = 1,
    subsets: bool = True,
    type_names: TypeMap | None = None,
) -> ScoredSet:
    """`type_names` renames the model's types; the corpus must have its final ones."""
    answers = model.answer(corpus, jobs)
    if type_names:
        plain = corpus.scheme == PLAIN
        renamed = [mapped_spans(spans, type_names, plain) for spans in answers.predicted]
        answers = answers._replace(predicted=renamed)
    scores = model.scores(answers, subsets=subsets)
    scores["interval"] = f1_interval(answers.gold, answers.predicted)
    files = corpus.files if corpus.files and len(set(corpus.files)) > 1 else ()
    return ScoredSet(answers.gold, answers.predicted, scores, files)


def warn_of_misfit(model: Model, scored: ScoredSet, type_names: TypeMap) -> None:
    """Of a test set with types that the model cannot give, or with text that it was trained on."""
    warn_of_foreign_types(scored.scores)
    known = {type_names.get(name, name) for name in model.labelling.types}
    types, faults = scored.scores["types"].items(), []
    lacking = [f"{n} ({s['gold']:,})" for n, s in types if n not in known and not s["predicted"]]
    if lacking and scored.scores["micro"]["correct"]:
        faults.append(
            f"the model does not know these gold types, which count as misses: {', '.join(lacking)}"
            "; rename one with --map FROM=TO"
            + ", or drop it with --map FROM=O"
            * (model.labelling.scheme != PLAIN)
        )
    if copies := int(model.seen.copies(scored.gold).sum()):
        faults.append(
            f"the model was trained on {copies:,} of these {len(scored.gold):,} sentences, which "
            "flatters its score; --subsets also scores it without them"
        )
    for fault in faults:
        warnings.warn(fault, CrfnerWarning, stacklevel=2)


def recipe_of(record: Mapping[str, Any]) -> str:
    """How a model with this provenance was trained, in words that follow "with"."""
    groups = ", ".join(record["groups"])
    return f"the feature set {record['features']} ({groups}) and seed {record['seed']}"


def assess(
    model: Model,
    title: str,
    description: Sequence[str],
    sets: Mapping[str, ScoredSet],
    warnings: Sequence[str] = (),
    suggestions: Sequence[Suggestion] = (),
) -> Assessment:
    stages, features = model.provenance["stages"], top_features(model, _TOP_FEATURES)
    return Assessment(title, description, sets, stages, features, warnings, suggestions)

"""Scoring one model on labelled sets, for `evaluate`, `baseline` and their report."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crfner.corpus.corpus import Corpus
from crfner.corpus.incomplete import type_counts
from crfner.corpus.parts import items_of
from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import Sentence, Span
from crfner.corpus.type_map import TypeMap, mapped_corpus, mapped_spans, with_types_mapped
from crfner.errors import error_at, option, warn
from crfner.model.inspection import top_features
from crfner.model.predictor import Model
from crfner.model.tagger import Tagger
from crfner.scoring.evaluation import warn_of_foreign_types
from crfner.scoring.significance import f1_interval

_TOP_FEATURES = 8
# A dev score is of other text, and so must speak more clearly than doubts about this text.
_BEYOND_LUCK_BY_DEV, _BEYOND_LUCK_BY_DOUBTS = 0.001, 0.02
_MANY_SENTENCES = 50


class ScoredSet(NamedTuple):
    gold: Sequence[Sentence]
    predicted: Sequence[Sequence[Span]]
    scores: dict[str, Any]
    """What the model's task made of them, as `--json` prints it."""


class Suggestion(NamedTuple):
    reason: str
    command: str = ""


@dataclass(frozen=True)
class Assessment:
    """All that the report on one model says."""

    title: str
    description: Sequence[str]
    """Paragraphs."""
    sets: Mapping[str, ScoredSet]
    stages: Sequence[Mapping[str, Any]] = ()
    """The "dev_f1" and the "loss" after each stage of training; either may be missing or None."""
    top_features: Mapping[str, Sequence[tuple[str, float]]] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    suggestions: Sequence[Suggestion] = ()


def score_model(
    model: Model, corpus: Corpus, jobs: int = 1, subsets: bool = True, names: TypeMap | None = None
) -> ScoredSet:
    """`names` renames the model's types; the corpus must have its final ones."""
    answers = model.answer(corpus, jobs)
    if names:
        renamed = [mapped_spans(own, names, corpus.scheme == PLAIN) for own in answers.predicted]
        answers = answers._replace(predicted=renamed)
    scores = model.scores(answers, subsets=subsets)
    scores["interval"] = f1_interval(answers.gold, answers.predicted)
    return ScoredSet(answers.gold, answers.predicted, scores)


def remember_map(model: Model, names: TypeMap) -> None:
    """Record how its training types were renamed, so that a test set's can be renamed alike."""
    if names:
        model.provenance = {**model.provenance, "map": list(map(list, names.items()))}


def stored_map(model: Model, corpus: Corpus, spared: Iterable[str] = ()) -> TypeMap:
    """The map that it was trained with, if the corpus still has old types other than `spared`."""
    names = dict(model.provenance.get("map", ()))
    old = set(type_counts(corpus)).intersection(names).difference(model.labelling.types, spared)
    return names if old else {}


def map_option(names: TypeMap) -> str:
    return option("map", ",".join(map("=".join, names.items())))


def evaluate_model(
    model: Model,
    corpus: Corpus,
    names: TypeMap,
    *,
    threshold: float | None = None,
    jobs: int = 1,
    subsets: bool = True,
    vouched_for: bool = False,
) -> ScoredSet:
    """Score a model on a corpus that it may not suit. `names` renames the types of both.

    Labels that seem to be the model's own are refused, unless they are `vouched_for`.
    """
    model = model.with_threshold(threshold)
    own = model.labelling.types
    if trained_with := stored_map(model, corpus, names):
        corpus = mapped_corpus(corpus, trained_with)
        warn(f"the gold types were renamed as in training, by {map_option(trained_with)}")
    corpus = with_types_mapped({"test": corpus}, names, own)["test"]
    scored = score_model(model, corpus, jobs, subsets, names)
    scores, known = scored.scores, {names.get(name, name) for name in own}
    if not vouched_for:
        _check_labels_are_not_its_own(model, corpus, scored)
    warn_of_foreign_types(scores)
    types = scores["types"].items()
    lacking = [f"{n} ({s['gold']:,})" for n, s in types if n not in known and not s["predicted"]]
    if lacking and scores["micro"]["correct"]:
        dropping = f", or drop it with {option('map', 'FROM=O')}" * (corpus.scheme != PLAIN)
        warn(
            f"the model does not know these gold types, which count as misses: {', '.join(lacking)}"
            f"; rename one with {option('map', 'FROM=TO')}{dropping}"
        )
    if "copies" in scores:
        warn(
            f"the model was trained on {scores['copies']:,} of these {len(corpus):,} "
            f"{items_of(corpus)}; the score without copies is the one for new text"
        )
    return scored


def _check_labels_are_not_its_own(model: Model, corpus: Corpus, scored: ScoredSet) -> None:
    """Columns or brat files that `tag` made of raw text look like any others, but for the score."""
    micro = scored.scores["micro"]
    if not micro["gold"] == micro["predicted"] == micro["correct"]:
        return
    copies = model.seen.copies(scored.gold)
    pairs = zip(scored.gold, copies, strict=True)
    unseen = list({(*s.tokens,): s for s, copy in pairs if s.spans and not copy}.values())
    # Two estimates of the chance that labels made by others would agree with the model throughout.
    by_dev = (model.provenance.get("dev_f1") or 1) ** len(unseen)
    found = model.find_entities(unseen) if isinstance(model, Tagger) else []
    by_doubts = math.prod(each.confidence for own in found for each in own if each.confidence < 0.5)
    cause = "has exactly the labels that the model gives, as the output of crfner tag has"
    if by_dev < _BEYOND_LUCK_BY_DEV or by_doubts < _BEYOND_LUCK_BY_DOUBTS:
        remedy = f"if people made or checked them, say so by naming their {option('label_column')}"
        raise error_at(corpus.path, None, f"{cause}; {remedy}")
    if len(unseen) >= _MANY_SENTENCES:
        warn(f"{corpus.path} {cause}; if it is that, this score means nothing")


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

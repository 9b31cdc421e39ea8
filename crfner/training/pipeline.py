"""From a corpus to a model: choose the features, encode_corpora, fit, and assemble."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from crfner.corpus.sentence import WORD, Sentence, checksum
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.online import MAX_KINDS
from crfner.crf.rows import aligned_zeros, stride_for
from crfner.errors import CrfnerError, CrfnerWarning
from crfner.features.feature_set import FeatureSet, read_feature_set
from crfner.features.phrases import Phrases
from crfner.features.space import FeatureSpace
from crfner.features.views import Group, checked_groups
from crfner.files import StrPath
from crfner.model.arguments import checked_corpus
from crfner.model.base import Model, Parts, parts_of
from crfner.model.labels import Labels
from crfner.model.loading import load
from crfner.model.segmenter import Segmenter
from crfner.model.tagger import Tagger
from crfner.scoring.seen import Seen
from crfner.training.curriculum import Curriculum
from crfner.training.data import TrainingData, Weights, encode
from crfner.training.loop import BACKENDS, FitResult, Progress, fit
from crfner.training.settings import Settings, warn_of_idle
from crfner.training.sources import Notify, Opener, available, prepared_sources
from crfner.version import VERSION

TASKS = (Tagger.task, Segmenter.task)


def task_of(sentences: Sequence[Sentence]) -> str:
    """Segmentation if every span is a word, as in a corpus read from segmented text."""
    types = {span.type for sentence in sentences[:1000] for span in sentence.spans}
    return (
        Segmenter.task if types == {WORD} and isinstance(sentences[0].tokens, str) else Tagger.task
    )


def choose_features(
    features: StrPath | FeatureSet | None,
    sentences: Sequence[Sentence],
    groups: Iterable[Group] = (),
) -> FeatureSet:
    """Read a feature set. "default", or None, is the one that suits the corpus."""
    if not isinstance(features, str | os.PathLike | FeatureSet | None):
        raise CrfnerError("features names a bundled set or a TOML file; your own go in groups")
    if not isinstance(features, FeatureSet):
        if task_of(sentences) == Segmenter.task:
            default = "segment"
        else:
            default = "characters" if Tokenizer.fit(sentences).by_character else "words"
        features = read_feature_set(features or "default", default)
    return available(features.with_custom(groups))


def encode_corpora(
    corpus: Iterable[Sentence],
    features: FeatureSet,
    dev: Iterable[Sentence] | None = None,
    *,
    init: Parts | None = None,
    tokenizer: Tokenizer | None = None,
    notify: Notify | None = None,
) -> TrainingData:
    """Open the resources and encode the corpora. With `init`, its features grow to fit."""
    sentences = checked_corpus(corpus, "training")
    if not 0 < len(features.groups) <= MAX_KINDS:
        raise CrfnerError(f"a feature set needs between 1 and {MAX_KINDS} groups")
    try:
        settings = Settings().updated(features.training)
    except CrfnerError as error:
        raise CrfnerError(f"feature set {features.name}: {error}") from error
    if init:
        tokenizer, labels, space = init.tokenizer, init.labels, init.space.copy()
        for name in init.provenance["label_lexicons"]:
            earlier = space.resources[name]
            assert isinstance(earlier, Phrases)
            space.resources[name] = Phrases.from_labels(sentences, earlier)
    else:
        tokenizer = tokenizer or Tokenizer.fit(sentences)
        labels = Labels((), task_of(sentences) == Tagger.task)
        opener = Opener(sentences, tokenizer, train, notify or (lambda message: None))
        space = FeatureSpace(features.groups, opener.open_all(features), features.custom)
    labels = labels.extended(sentences)
    gold, encoded = labels.encode(sentences), encode(space, sentences, learn=True)
    space = space.copy()
    for name, resource in space.resources.items():
        if isinstance(resource, Phrases):  # from here on, a lexicon of labels is whole
            space.resources[name] = replace(resource, held_out=None)
    return TrainingData(
        features,
        settings,
        space,
        labels,
        tokenizer,
        encoded,
        gold,
        None if dev is None else encode(space, checked_corpus(dev, "dev")),
        _carried_over(init, space, len(labels)) if init else None,
        init.threshold if init else None,
    )


def _carried_over(init: Parts, space: FeatureSpace, labels: int) -> Weights:
    """An earlier model's weights, with zeros for the attributes and labels that are new."""
    old = len(init.labels)
    states = aligned_zeros(space.attributes, stride_for(labels))
    for before, after in zip(init.space.blocks(), space.blocks(), strict=True):
        after.weights(states)[: before.keys, :, :old] = before.weights(init.weights)[:, :, :old]
    transitions = np.zeros((labels, labels), np.float32)
    transitions[:old, :old] = init.transitions
    return Weights(states, transitions)


def assemble(
    data: TrainingData, fitted: FitResult, notes: Mapping[str, Any], init: Parts | None = None
) -> Parts:
    """The parts of a model. `notes` join its provenance."""
    space, states = data.space.compacted(fitted.weights.states)
    features, seen = data.features, Seen.of(data.train.sentences)
    from_labels = [
        name
        for name, spec in features.needed_resources().items()
        if spec.kind == "lexicon" and spec.sources == ("training",)
    ]
    provenance = {
        "version": VERSION,
        "features": features.name,
        "prepared_resources": prepared_sources(features),
        "groups": list(space.groups),
        "label_lexicons": from_labels,
        "requested": data.settings.to_table(),
        "settings": fitted.settings.to_table(),
        "data": checksum(data.train.sentences),
        "dev": checksum(data.dev.sentences) if data.dev else None,
        "stages": fitted.stages,
        "kept_stage": fitted.kept_stage,
        "dev_f1": fitted.dev_f1,
        **notes,
    }
    if init:
        seen = seen.union(init.seen)
        provenance |= {
            key: init.provenance[key] for key in ("prepared_resources", "label_lexicons")
        }
        provenance["continued_from"] = init.provenance["data"]
    weights = states, fitted.weights.transitions, fitted.threshold
    return Parts(space, data.labels, *weights, data.tokenizer, seen, provenance)


def _warn_of_dev_only_types(data: TrainingData) -> None:
    dev = data.dev.sentences if data.dev else ()
    if unknown := {span.type for s in dev for span in s.spans}.difference(data.labels.types):
        message = f"the dev corpus has types that training lacks: {', '.join(sorted(unknown))}"
        warnings.warn(message, CrfnerWarning, stacklevel=3)


def _warn_of_another_unit(earlier: Tokenizer, sentences: Sequence[Sentence]) -> None:
    if earlier.by_character != Tokenizer.fit(sentences).by_character:
        old, new = ("characters", "words") if earlier.by_character else ("words", "characters")
        message = f"the model to continue splits text into {old}, but this corpus is of {new}"
        warnings.warn(message, CrfnerWarning, stacklevel=3)


def train(
    corpus: Iterable[Sentence],
    dev: Iterable[Sentence] | None = None,
    *,
    features: StrPath | FeatureSet | None = None,
    groups: Iterable[Group] = (),
    settings: Mapping[str, Any] | None = None,
    init: Model | StrPath | None = None,
    curriculum: Curriculum | str | None = None,
    backend: str = "native",
    seed: int = 0,
    n_jobs: int | None = 1,
    progress: Progress | None = None,
) -> Tagger | Segmenter:
    """Train a tagger or, on segmented text, a segmenter.

    `dev` picks the best stage. `features` is a bundled set's name or a TOML file, `groups` are
    your own, and `settings` override the set's [training] table. `init` is a model to continue
    from, whose features are kept. `progress(done, total, status)` is called after each stage.
    """
    sentences, groups = checked_corpus(corpus, "training"), checked_groups(groups)
    if not isinstance(seed, Integral) or seed < 0:
        raise CrfnerError(f"seed must be a whole number from 0, not {seed!r}")
    seed = int(seed)
    if backend not in BACKENDS:
        raise CrfnerError(f"backend must be {' or '.join(BACKENDS)}, not {backend!r}")
    if backend == "crfsuite" and (init is not None or curriculum is not None):
        raise CrfnerError(
            "CRFsuite cannot start from given weights, so it can neither warm-start from a model "
            "nor follow a curriculum; use the native backend"
        )
    earlier = None
    if init is None:
        chosen = choose_features(features, sentences, groups)
    else:
        model = init if isinstance(init, Model) else load(init, groups=groups)
        earlier = parts_of(model)
        if features is not None or {g.name for g in groups} - {
            g.name for g in earlier.space.custom
        }:
            raise CrfnerError("a continued model keeps its features; give no others")
        if model.task != task_of(sentences):
            raise CrfnerError(f"the model to continue is for {model.task}, and this corpus is not")
        _warn_of_another_unit(earlier.tokenizer, sentences)
        name, requested = earlier.provenance["features"], earlier.provenance["requested"]
        chosen = FeatureSet(name, earlier.space.groups, {}, requested)
    Settings().updated(settings or {})  # refused in its own name, not the feature set's
    chosen = replace(chosen, training={**chosen.training, **(settings or {})})
    if curriculum is not None and not isinstance(curriculum, Curriculum):
        curriculum = Curriculum(curriculum)

    def notify(message: str) -> None:
        if progress:
            progress(0, 0, message)

    data = encode_corpora(sentences, chosen, dev, init=earlier, notify=notify)
    _warn_of_dev_only_types(data)
    algorithm = "lbfgs" if backend == "crfsuite" else data.settings.algorithm
    warn_of_idle(settings or (), [algorithm], data.labels.outside)
    fitted = fit(
        data, seed=seed, curriculum=curriculum, backend=backend, jobs=n_jobs, progress=progress
    )
    notes = {"seed": seed, "backend": backend, "curriculum": curriculum and curriculum.name}
    parts = assemble(data, fitted, notes, earlier)
    return Tagger(parts) if parts.labels.outside else Segmenter(parts)

"""Which features a corpus is trained with."""

import os
from collections.abc import Iterable

from crfner.corpus.language import language_of
from crfner.corpus.sentence import Sentence
from crfner.datasets import prepared_file
from crfner.errors import CrfnerError, warn
from crfner.features.feature_set import DOCUMENT_GROUP, FeatureSet, read_feature_set
from crfner.features.resource import ResourceSpec, resource_class
from crfner.features.sources import PREPARED
from crfner.features.views import Group
from crfner.files import StrPath
from crfner.model.predictor import Model
from crfner.text.documents import has_documents
from crfner.training.corpus import training_corpus


def choose_features(
    features: StrPath | FeatureSet | None,
    corpus: Iterable[Sentence],
    groups: Iterable[Group] = (),
    encoder: str | None = None,
) -> FeatureSet:
    """Read a feature set. "default" is the one that suits the corpus, and so is None unless there
    is an `encoder`, which takes the place of the set's own."""
    if not isinstance(features, str | os.PathLike | FeatureSet | None):
        raise CrfnerError("features names a bundled set or a TOML file; your own go in groups")
    if not isinstance(features, FeatureSet):
        corpus = training_corpus(corpus)
        default = corpus.task.default_features(corpus.tokenizer)
        name = features or ("contextual" if encoder else "default")
        features = read_feature_set(name, default, language_of(corpus.sentences))
        context = features.groups.get(DOCUMENT_GROUP)
        if context and context.reads_document and not has_documents(corpus.sentences):
            features = features.without([DOCUMENT_GROUP])
    if encoder:
        features = features.with_encoder(encoder)
    return available(features.with_custom(groups))


def features_to_continue(
    model: Model, features: StrPath | FeatureSet | None = None, groups: Iterable[Group] = ()
) -> FeatureSet:
    """The model's own features, or `features` if those are its own with more groups after them.

    Its resources are listed without sources, since the model holds them.
    """
    held = {name: ResourceSpec(each.kind, ()) for name, each in model.space.resources.items()}
    record = model.provenance
    own = FeatureSet(record["features"], model.space.groups, held, record["requested"])
    chosen = own if features is None else features
    if (
        not isinstance(chosen, FeatureSet)
        or list(chosen.groups.items())[: len(own.groups)] != list(own.groups.items())
        or {group.name for group in groups} - {group.name for group in model.space.custom}
    ):
        raise CrfnerError("a continued model keeps its features; give no others")
    return chosen


def _why_absent(spec: ResourceSpec) -> str | None:
    relatives = [s.removeprefix(PREPARED) for s in spec.sources if s.startswith(PREPARED)]
    if missing := [relative for relative in relatives if not prepared_file(relative)]:
        return f"$CRFNER_DATA does not hold {missing[0]}"
    if spec.optional:
        try:
            resource_class(spec.kind).fetch(spec)
        except CrfnerError:
            return f"{spec.sources[0]} could not be fetched"
    return None


def available(features: FeatureSet) -> FeatureSet:
    """The set without the groups whose prepared or optional resources are not to be had."""
    needed = features.needed_resources()
    absent = {name: why for name, spec in needed.items() if (why := _why_absent(spec))}
    lost = [name for name in features.groups if absent.keys() & features.needed_resources([name])]
    if lost:
        reasons = "; ".join(dict.fromkeys(absent.values()))
        warn(f"training without the groups {', '.join(lost)}: {reasons}")
    return features.without(lost)

"""Adding a user's lexicon or embedding to a feature set, with templates that usually suit it."""

from crfner.features.feature_set import FeatureSet
from crfner.files import StrPath
from crfner.resources.embedding import load_embedding, source_kind


def with_lexicon(features: FeatureSet, path: StrPath) -> FeatureSet:
    features, name = features.with_resource("lexicon", "lexicon", path)
    return features.with_group(name, f"{name}.tag @ -1..1", f"{name}.tag+shape")


def with_embedding(features: FeatureSet, source: str) -> FeatureSet:
    """A group for each thing that the source offers. Plain text has vectors trained on it."""
    features, name = features.with_resource("embedding", "embedding", source)
    known = None if source_kind(source) == "text" else load_embedding(source)
    if known is None or known.clusters is not None:
        features = features.with_group(f"{name}_clusters", f"{name}.clusters @ -1..1")
    if known is None or known.vectors is not None:
        features = features.with_group(f"{name}_vectors", f"{name}.vector @ -1..1")
    if known is not None and known.capitalisation is not None:
        features = features.with_group(f"{name}_capitals", f"{name}.capitals+case @ -1..1")
    return features

"""Vectors, clusters and capitalisation of single words."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from crfner.archive import Tree
from crfner.cache import built_name, cached
from crfner.errors import CrfnerError
from crfner.features.resource import Context, Resource, ResourceSpec, Units
from crfner.features.sources import source_path
from crfner.features.stream import Stream
from crfner.features.views import (
    ITS_END_PARTS,
    ITS_FORM,
    Coded,
    Group,
    Listing,
    Rule,
    RuleView,
    VectorView,
    View,
    WordView,
)
from crfner.formats.detection import TEXT
from crfner.formats.source import Options
from crfner.formats.streaming import read_texts
from crfner.resources.capitalisation import BUCKETS
from crfner.resources.cased import CASE, CASES, FREQUENCY, LOWER, TITLE, CasedWords
from crfner.resources.clusters import Clusters
from crfner.resources.embedding import Embedding, load_embedding, read_embedding, source_kind
from crfner.resources.spelling import ANY_CASE, NEAREST_SPELLING, WITHOUT_HASH
from crfner.resources.unlabelled import train_embedding

_LINES_AT_ONCE = 2000  # a segmenter is ten times quicker on batches than on single lines
_MOST_STEPS = 1000  # of rarity; a text would need e^1500 words to have more
_CASED = "cased_"  # opens the name of each view of CasedWords


def _units_of(view: str, context: Context) -> Units:
    owner, _, name = view.partition(".")
    units = context.earlier[owner].units(name) if owner in context.earlier else None
    if units is None:
        raise CrfnerError(f"an embedding can be of a segmenter's word or position, not {view}")
    return units


def _train_on_units(path: str, units: Units) -> Embedding:
    lines = read_texts(path)
    with tempfile.TemporaryDirectory(prefix="crfner-") as folder:
        scratch = Path(folder) / Path(path).name.removesuffix(".gz")
        with open(scratch, "w", encoding="utf-8") as stream:
            while batch := list(islice(lines, _LINES_AT_ONCE)):
                stream.writelines(" ".join(own) + "\n" for own in units.split_many(batch))
        return train_embedding([scratch], str.split, unit=units.name, options=Options(TEXT))


def _trained_on(path: str, of: str | None, context: Context) -> Embedding:
    """Vectors from raw text, for its tokens or else for the values of the view `of`."""
    tokenizer, units = context.tokenizer, _units_of(of, context) if of else context.words
    unit = units.name if units else "character" if tokenizer.by_character else "word"

    def train() -> Embedding:
        context.notify(f"Training {unit} vectors on {path}; they are kept for later runs.")
        if units:
            return _train_on_units(path, units)
        return train_embedding([path], tokenizer.split, unit=unit)

    recipe = units.recipe if units else [tokenizer.to_json(), _CASED]
    return cached(built_name(path, recipe, ".emb"), read_embedding, train)


def _signs(vectors: np.ndarray) -> list[list[str]]:
    """Binarised vectors (Guo et al., 2014): the components that are far from zero, with signs."""
    cutoff = 1.5 * np.sqrt((vectors**2).mean(axis=1, keepdims=True))
    names = np.array([f"{sign}{d}" for sign in "+-" for d in range(vectors.shape[1])], object)
    return [names[row].tolist() for row in np.hstack([vectors > cutoff, vectors < -cutoff])]


def _cased_listings(cased: CasedWords) -> dict[str, Listing]:
    narrow = np.uint16 if cased.table.dtype == np.uint16 else np.int32
    columns = np.require(cased.table.T, narrow, ("C", "A"))
    listing = Listing(cased.native, ANY_CASE, columns, cased.clusters, missing=0, by_column=True)
    of_last_parts = [[f"-{name}" for name in names[1::2]] for names in cased.clusters]
    steps = range(min(int(columns[FREQUENCY].max(initial=0)), _MOST_STEPS) + 1)
    listings = {
        "clusters": listing._replace(choice=ITS_FORM),
        "lower": listing._replace(first_column=LOWER),
        "title": listing._replace(first_column=TITLE),
        "parts": listing._replace(choice=ITS_END_PARTS, values=cased.clusters + of_last_parts),
        "odds": listing._replace(first_column=CASE, values=CASES),
        "rarity": listing._replace(first_column=FREQUENCY, values=list(map(str, steps))),
    }
    return {_CASED + name: each for name, each in listings.items()}


def _cluster_listings(clusters: Clusters) -> dict[str, Listing]:
    table, names = np.require(clusters.table, np.int32, ("C", "A")), [*clusters.names, "?"]
    listing = Listing(clusters.index, NEAREST_SPELLING, table, names)
    listings = {"clusters": listing._replace(columns=table.shape[1])}
    for level in range(table.shape[1]):
        own = listing._replace(first_column=level, missing=len(names) - 1)
        listings[f"cluster{level + 1}"] = own
    return listings


@dataclass(frozen=True)
class EmbeddingViews(Resource):
    embedding: Embedding
    of: str | None = None
    """The view whose values are looked up, if not the token itself."""
    kind = "embedding"

    @classmethod
    def open(cls, spec: ResourceSpec, context: Context) -> Self:
        path = source_path(spec.sources[0], context.notify)
        if source_kind(path) == "text":
            return cls(_trained_on(path, spec.of, context), spec.of)
        return cls(load_embedding(path, context.notify), spec.of)

    @classmethod
    def fetch(cls, spec: ResourceSpec) -> None:
        load_embedding(spec.sources[0])

    @classmethod
    def usual_groups(cls, name: str, source: str) -> dict[str, list[str]]:
        """A group for each thing that the source offers. Plain text has vectors trained on it."""
        known = None if source_kind(source) == "text" else load_embedding(source)
        groups = {}
        if known is None or known.clusters is not None:
            groups[f"{name}_clusters"] = [f"{name}.clusters @ -1..1"]
        if known is None or known.vectors is not None:
            groups[f"{name}_vectors"] = [f"{name}.vector @ -1..1"]
        if known is not None and known.capitalisation is not None:
            groups[f"{name}_capitals"] = [f"{name}.capitals+case @ -1..1"]
        if known is not None and known.cased is not None:
            views = "cased_clusters", "cased_odds+case"
            groups[f"{name}_cased"] = [f"{name}.{view} @ -1..1" for view in views]
        return groups

    def _word_views(self) -> dict[str, WordView]:
        views: dict[str, WordView] = {}
        if (vectors := self.embedding.vectors) is not None:
            views["vector"] = VectorView(vectors.lookup, vectors.table)
            views["signs"] = WordView(lambda words: _signs(vectors.lookup(words)))
        listings: dict[str, Listing] = {}
        if self.embedding.clusters is not None:
            listings |= _cluster_listings(self.embedding.clusters)
        if self.embedding.capitalisation is not None:
            (index, codes), names = self.embedding.capitalisation.listed(), [*BUCKETS, "?"]
            listings["capitals"] = Listing(index, WITHOUT_HASH, codes, names, missing=len(BUCKETS))
        if self.embedding.cased is not None:
            listings |= _cased_listings(self.embedding.cased)
        return views | {name: RuleView.of(Rule(listing=own)) for name, own in listings.items()}

    def views(self, others: Mapping[str, View]) -> dict[str, View]:
        own = self._word_views()
        if self.of is None:
            if self.embedding.unit == "character-position":
                raise CrfnerError(
                    "a character-position embedding needs a segmenter: in the feature set, list "
                    'one as a resource and give the embedding of = "SEGMENTER.position"'
                )
            return dict(own)
        if self.of not in others:
            raise CrfnerError(f"an embedding is of {self.of!r}, which no earlier resource offers")
        source = others[self.of]

        def through(view: WordView) -> View:
            def look_up(stream: Stream) -> Coded:
                codes, words = source(stream)
                return Coded(codes, view.values_for(list(words)))

            return look_up

        return {name: through(view) for name, view in own.items()}

    def to_tree(self, used: set[str]) -> Tree:
        needed = self.embedding
        if not used & {"vector", "signs"}:
            needed = replace(needed, vectors=None)
        if not any(name.startswith("cluster") for name in used):
            needed = replace(needed, clusters=None)
        if "capitals" not in used:
            needed = replace(needed, capitalisation=None)
        if not any(name.startswith(_CASED) for name in used):
            needed = replace(needed, cased=None)
        return {"embedding": needed.to_tree(), "of": self.of}

    @classmethod
    def from_tree(cls, tree: Tree, groups: Sequence[Group]) -> Self:
        return cls(Embedding.from_tree(tree["embedding"]), tree["of"])

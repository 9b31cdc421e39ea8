"""Vectors, clusters and capitalisation of single words."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from crfner.archive import Tree
from crfner.cache import built_name, cached
from crfner.errors import CrfnerError
from crfner.features.resource import Context, Resource, ResourceSpec, Units
from crfner.features.sources import source_path
from crfner.features.stream import Guess, Stream
from crfner.features.views import Coded, Group, Values, View, WordView
from crfner.formats.detection import TEXT
from crfner.formats.source import Options
from crfner.formats.streaming import read_texts
from crfner.resources.cased import CASE, CASES, FREQUENCY, LOWER, TITLE, USUAL, CasedWords, form_of
from crfner.resources.embedding import Embedding, load_embedding, read_embedding, source_kind
from crfner.resources.unlabelled import train_embedding

_LINES_AT_ONCE = 2000  # a segmenter is ten times quicker on batches than on single lines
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


def _cased_lookups(cased: CasedWords) -> dict[str, Callable[[list[str]], Values]]:
    # The views are asked about the same words in turn, and share one look-up.
    rows_of = lru_cache(maxsize=1)(lambda words: cased.rows(words).tolist())

    def column(index: int, name: Callable[[int], object]) -> Callable[[list[str]], Values]:
        return lambda words: [name(row[index]) for row in rows_of(tuple(words))]

    def clusters(words: list[str], rows: list[list[int]]) -> list[list[str]]:
        """Those of the word's usual form, if its case was guessed or this form has none."""
        forms = [USUAL if isinstance(word, Guess) else form_of(word) for word in words]
        each = zip(rows, forms, strict=True)
        return [cased.clusters[row[form] or row[USUAL]] for row, form in each]

    def parts(words: list[str]) -> Values:
        split = {i: w.strip("-").split("-") for i, w in enumerate(words) if "-" in w.strip("-")}
        ends = [own[end] for own in split.values() for end in (0, -1)]
        found = clusters(ends, cased.rows(ends).tolist()) if ends else []
        values: list[list[str] | None] = [None] * len(words)
        for index, first, last in zip(split, found[::2], found[1::2], strict=True):
            values[index] = [*first, *(f"-{name}" for name in last[1::2])]
        return values

    lookups = {
        "clusters": lambda words: clusters(words, rows_of(tuple(words))),
        "lower": column(LOWER, cased.clusters.__getitem__),
        "title": column(TITLE, cased.clusters.__getitem__),
        "parts": parts,
        "odds": column(CASE, CASES.__getitem__),
        "rarity": column(FREQUENCY, str),
    }
    return {_CASED + name: lookup for name, lookup in lookups.items()}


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
    def can_fetch(cls, spec: ResourceSpec) -> bool:
        try:
            load_embedding(spec.sources[0])
        except CrfnerError:
            return False
        return True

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

    def _lookups(self) -> dict[str, Callable[[list[str]], Values]]:
        lookups: dict[str, Callable[[list[str]], Values]] = {}
        if (vectors := self.embedding.vectors) is not None:
            lookups["vector"] = vectors.lookup
            lookups["signs"] = lambda words: _signs(vectors.lookup(words))
        if (clusters := self.embedding.clusters) is not None:

            def one_granularity(level: int) -> Callable[[list[str]], Values]:
                return lambda words: [row[level] if row else "?" for row in clusters.lookup(words)]

            lookups["clusters"] = clusters.lookup
            for level in range(len(clusters.granularities)):
                lookups[f"cluster{level + 1}"] = one_granularity(level)
        if (capitalisation := self.embedding.capitalisation) is not None:
            lookups["capitals"] = lambda words: [b or "?" for b in capitalisation.lookup(words)]
        if self.embedding.cased is not None:
            lookups |= _cased_lookups(self.embedding.cased)
        return lookups

    def views(self, others: Mapping[str, View]) -> dict[str, View]:
        own = {name: WordView(lookup) for name, lookup in self._lookups().items()}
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

"""Resources that describe single words: the bundled word lists, and embeddings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from crfner.archive import Tree
from crfner.errors import CrfnerError
from crfner.features.batch import Batch
from crfner.features.handcrafted import bundled_lists, plain_lower, shape
from crfner.features.views import Coded, Values, View, WordView

if TYPE_CHECKING:
    from crfner.resources.embedding import Embedding


@dataclass(frozen=True)
class WordLists:
    """The model keeps its own copy of the lists, so that later changes to them cannot harm it."""

    lists: dict[str, list[str]]
    kind = "lists"

    @classmethod
    def bundled(cls) -> "WordLists":
        return cls(bundled_lists())

    def views(self, others: Mapping[str, View]) -> dict[str, View]:
        homes: dict[str, list[str]] = {}
        for name, words in self.lists.items():
            for word in words:
                homes.setdefault(word, []).append(name)

        def names(words: list[str]) -> list[list[str] | None]:
            return [homes.get(plain_lower(word).rstrip(".")) for word in words]

        def classes(words: list[str]) -> list[str]:
            pairs = zip(words, names(words), strict=True)
            return ["+".join(found) if found else shape(word) for word, found in pairs]

        return {"name": WordView(names), "class": WordView(classes)}

    def to_tree(self, used: set[str]) -> Tree:
        return {"lists": self.lists}

    @classmethod
    def from_tree(cls, tree: Tree) -> "WordLists":
        return cls(tree["lists"])


def _signs(vectors: np.ndarray) -> list[list[str]]:
    """Binarised vectors (Guo et al., 2014): the components that are far from zero, with signs."""
    cutoff = 1.5 * np.sqrt((vectors**2).mean(axis=1, keepdims=True))
    names = np.array([f"{sign}{d}" for sign in "+-" for d in range(vectors.shape[1])], object)
    return [names[row].tolist() for row in np.hstack([vectors > cutoff, vectors < -cutoff])]


@dataclass(frozen=True)
class EmbeddingViews:
    embedding: "Embedding"
    of: str | None = None
    """The view whose values are looked up, if not the token itself."""
    kind = "embedding"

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
            def look_up(batch: Batch) -> Coded:
                codes, words = source(batch)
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
        return {"embedding": needed.to_tree(), "of": self.of}

    @classmethod
    def from_tree(cls, tree: Tree) -> "EmbeddingViews":
        from crfner.resources.embedding import Embedding

        return cls(Embedding.from_tree(tree["embedding"]), tree["of"])

"""Vectors of Chinese words, for text that has not been cut into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from crfner.archive import Tree
from crfner.errors import CrfnerError
from crfner.features.kinds.lexicon import SIDES, Phrases, PhraseVectorView
from crfner.features.resource import Context, Resource, ResourceSpec
from crfner.features.sources import source_path
from crfner.features.views import Group, View
from crfner.resources.embedding import load_chinese_words
from crfner.resources.vectors import Vectors


@dataclass(frozen=True, eq=False)
class ChineseWords(Resource):
    """Offers the vector of the longest listed word that begins at a token, and that ends at it.

    Matches may overlap, so no wrong cut can hide a word.
    """

    vectors: Vectors
    kind = "chinese_words"

    @classmethod
    def open(cls, spec: ResourceSpec, context: Context) -> Self:
        if spec.of:
            raise CrfnerError("chinese_words finds its words itself; leave out of =")
        source = source_path(spec.sources[0], context.notify)
        return cls(load_chinese_words(source, context.notify))

    @classmethod
    def fetch(cls, spec: ResourceSpec) -> None:
        load_chinese_words(spec.sources[0])

    def views(self, others: Mapping[str, View]) -> dict[str, View]:
        words = self.vectors.words
        # Each word is a type of its own. It is matched as its characters, and as one token.
        phrases = Phrases.build([*words, *zip(words)], [*words, *words], abbreviated=False)
        table = np.pad(self.vectors.matrix, ((1, 0), (0, 0)))
        return {
            side: PhraseVectorView(phrases, SIDES.index(side), table) for side in ("begin", "end")
        }

    def to_tree(self, used: set[str]) -> Tree:
        return {"vectors": self.vectors.to_tree()}

    @classmethod
    def from_tree(cls, tree: Tree, groups: Sequence[Group]) -> Self:
        return cls(Vectors.from_tree(tree["vectors"]))

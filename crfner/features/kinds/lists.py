"""The bundled word lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from crfner.archive import Tree
from crfner.errors import CrfnerError
from crfner.features.handcrafted import bundled_lists, listed_view, shape
from crfner.features.resource import Context, Resource, ResourceSpec
from crfner.features.views import Group, View, WordView


@dataclass(frozen=True)
class WordLists(Resource):
    """The model keeps its own copy of the lists, so that later changes to them cannot harm it."""

    lists: dict[str, list[str]]
    kind = "lists"

    @classmethod
    def open(cls, spec: ResourceSpec, context: Context) -> Self:
        if (source := spec.sources[0]) != "bundled":
            raise CrfnerError(f'lists must be "bundled"; for a file, write lexicon = "{source}"')
        return cls(bundled_lists())

    def views(self, others: Mapping[str, View]) -> dict[str, View]:
        homes: dict[str, list[str]] = {}
        for name, words in self.lists.items():
            for word in words:
                homes.setdefault(word, []).append(name)

        names = listed_view(homes)

        def classes(words: list[str]) -> list[str]:
            pairs = zip(words, names.describe(words), strict=True)
            return ["+".join(found) if found else shape(word) for word, found in pairs]

        return {"name": names, "class": WordView(classes)}

    def to_tree(self, used: set[str]) -> Tree:
        return {"lists": self.lists}

    @classmethod
    def from_tree(cls, tree: Tree, groups: Sequence[Group]) -> Self:
        return cls(tree["lists"])

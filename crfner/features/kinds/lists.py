"""The bundled word lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from crfner import _engine
from crfner.archive import Tree
from crfner.errors import CrfnerError
from crfner.features.handcrafted import bundled_lists
from crfner.features.resource import Context, Resource, ResourceSpec
from crfner.features.views import TEXT_RULES, Group, Listing, Rule, RuleView, View
from crfner.resources.spelling import BARE_WORD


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

        rows = np.arange(len(homes), dtype=np.int32)
        names = Listing(_engine.open_index(list(homes)), BARE_WORD, rows, list(homes.values()))
        classes = names._replace(values=list(map("+".join, homes.values())))
        return {
            "name": RuleView.of(Rule(listing=names)),
            "class": RuleView.of(Rule(TEXT_RULES.index("unmarked shape"), listing=classes)),
        }

    def to_tree(self, used: set[str]) -> Tree:
        return {"lists": self.lists}

    @classmethod
    def from_tree(cls, tree: Tree, groups: Sequence[Group]) -> Self:
        return cls(tree["lists"])

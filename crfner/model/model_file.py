"""What a model holds, and how that is written and read. docs/model-format.md has the format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from crfner.archive import Tree, opening_archive, write_archive
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.weights import Cells, StateWeights
from crfner.errors import CrfnerError, error_at, option
from crfner.features.casing import Casing
from crfner.features.feature_set import GroupSpec
from crfner.features.pairs import PairTable
from crfner.features.resource import resource_class
from crfner.features.space import FeatureSpace
from crfner.features.stream import Stream, WordTypes
from crfner.features.views import Group, checked_groups
from crfner.files import StrPath
from crfner.model.decoder import MOST_VOTES
from crfner.model.inner import InnerChain
from crfner.model.tasks import TASKS, Task, WordTask
from crfner.scoring.seen import Seen
from crfner.text.breaks import Breaks
from crfner.text.unspaced import Words

MODEL_CLASSES: dict[str, Any] = {}
"""By the name of their task."""


@dataclass(eq=False, repr=False)
class StoredModel:
    """Everything that a model file holds. A subclass that names a `task` opens its files."""

    task: ClassVar[str]
    labelling: Task
    """That task, with this model's types."""
    space: FeatureSpace
    weights: StateWeights
    transitions: np.ndarray
    threshold: float
    tokenizer: Tokenizer
    seen: Seen
    provenance: Mapping[str, Any]
    """How it was trained: features, settings, seed, data checksums and stages."""
    breaks: Breaks = Breaks()  # noqa: RUF009 (it is frozen)
    words: Words | None = None
    long_tokens: frozenset[str] | None = None
    """Both as in `Splitter`."""
    inner: InnerChain | None = None
    """Of a model of nested entities."""
    votes: float = 0.0
    """The weight of the first pass's votes in a document. With 0 there is one pass."""

    def __init_subclass__(cls) -> None:
        if "task" in vars(cls):
            MODEL_CLASSES[cls.task] = cls

    def save(self, path: StrPath) -> None:
        write_archive(path, self.task, self.to_tree())

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what the file does, so it depends on none of the classes inside."""
        return self.from_tree, (self.to_tree(), self.space.custom)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_parts" in state:  # pickled by crfner 1.0
            vars(self).update(vars(state.pop("_parts")))
        vars(self).update(state)

    def to_tree(self) -> Tree:
        space = self.space
        used: dict[str, set[str]] = {name: set() for name in space.resources}
        for resource, dot, view in (name.partition(".") for name in space.views):
            if dot:
                used[resource].add(view)
        present, weights = self.weights.nonzero()
        return {
            "types": self.labelling.types,
            # Users name groups, resources and views, so those are lists and never JSON keys.
            "groups": [[name, group.to_table()] for name, group in space.groups.items()],
            "custom_groups": [group.name for group in space.custom if group.name in space.views],
            "resources": [
                [name, resource.kind, resource.to_tree(used[name])]
                for name, resource in space.resources.items()
            ],
            "vocabularies": [[name, list(known)] for name, known in space.vocabularies.items()],
            "dimensions": list(space.dimensions.items()),
            "conjunctions": [
                [pattern, [table.pairs() for table in tables]]
                for pattern, tables in space.conjunctions.items()
            ],
            "casing": space.casing and space.casing.to_tree(),
            "present": present.bits,
            "weights": weights,
            "transitions": self.transitions,
            "threshold": self.threshold,
            "votes": self.votes,
            "tokenizer": self.tokenizer.to_json(),
            "breaks": asdict(self.breaks),
            "words": self.words and _words_to_tree(self.words),
            "long_tokens": None if self.long_tokens is None else sorted(self.long_tokens),
            "seen": self.seen.to_tree(),
            "provenance": self.provenance,
            **({"inner": self.inner.to_tree()} if self.inner else {}),
        }

    @classmethod
    def from_tree(cls, tree: Tree, groups: Sequence[Group]) -> Self:
        space, labelling = _space(tree, groups), TASKS[cls.task](tuple(tree["types"]))
        if not labelling.types or not all(isinstance(name, str) for name in labelling.types):
            raise ValueError("its types are not names")
        if tree["transitions"].shape != (len(labelling), len(labelling)):
            raise ValueError("its transitions do not fit its labels")
        if not 0 <= tree["threshold"] < 1:
            raise ValueError("its threshold is no probability")
        if not 0 <= (votes := tree.get("votes", 0)) <= MOST_VOTES * labelling.has_outside:
            raise ValueError("its weight of votes is out of range")
        if inner := tree.get("inner"):
            weights = _weights(inner, space, len(labelling))
            inner = InnerChain.from_tree(inner, weights, labelling)
        return cls(
            labelling,
            space,
            _weights(tree, space, len(labelling)),
            tree["transitions"],
            float(tree["threshold"]),
            Tokenizer.from_json(tree["tokenizer"]),
            Seen.from_tree(tree["seen"]),
            dict(tree["provenance"]),
            Breaks(**tree.get("breaks", {})),
            words=_words(tree["words"]) if tree.get("words") else None,
            long_tokens=None if tree.get("long_tokens") is None else frozenset(tree["long_tokens"]),
            inner=inner or None,
            votes=float(votes),
        )


def read_model(path: StrPath, groups: Iterable[Group] = ()) -> Any:
    """A model of the class that suits the file's task."""
    own = checked_groups(groups)
    with opening_archive(path, "model") as (kind, tree):
        try:
            if kind not in MODEL_CLASSES:
                raise CrfnerError(f"is a crfner {kind} file, not a model that tags or segments")
            model = MODEL_CLASSES[kind].from_tree(tree, own)
            tree.clear()  # the stored weights make room for what compiling needs
            return model.compiled()
        except CrfnerError as error:
            raise error_at(path, None, str(error)) from error


def _words_to_tree(words: Words) -> Tree:
    segmenter = words.finder and words.finder.to_tree()
    return {"segmenter": segmenter, "joining": words.joining, "space": words.space}


def _words(tree: Tree) -> Words:
    if not isinstance(tree["joining"], str) or not isinstance(tree["space"], str | None):
        raise ValueError("its rules for words are not strings")
    stored = tree["segmenter"]
    segmenter = None if stored is None else MODEL_CLASSES[WordTask.name].from_tree(stored, ())
    return Words(segmenter, tree["joining"], tree["space"])


def _space(tree: Tree, groups: Sequence[Group]) -> FeatureSpace:
    supplied = {group.name: group for group in groups}
    if missing := [name for name in tree["custom_groups"] if name not in supplied]:
        raise CrfnerError(
            f"was trained with your own feature group {missing[0]!r}; supply it again, with "
            f"{option('groups')}"
        )
    space = FeatureSpace(
        {name: GroupSpec.from_table(name, table) for name, table in tree["groups"]},
        {
            name: resource_class(kind).from_tree(stored, groups)
            for name, kind, stored in tree["resources"]
        },
        [supplied[name] for name in tree["custom_groups"]],
        {
            name: dict(zip(values, range(len(values)), strict=True))
            for name, values in tree["vocabularies"]
        },
        dict(tree["dimensions"]),
        {
            tuple(map(tuple, pattern)): [PairTable(pairs) for pairs in tables]
            for pattern, tables in tree["conjunctions"]
        },
        Casing.from_tree(tree["casing"]) if tree.get("casing") else None,
    )
    if any(len(space.vocabularies[name]) != len(v) for name, v in tree["vocabularies"]):
        raise ValueError("a vocabulary repeats a value")
    if any(len(tables) != len(pattern) - 1 for pattern, tables in space.conjunctions.items()):
        raise ValueError("a conjunction lacks a table")
    # A resource or table that cannot work is refused now, not at the first sentence.
    trial = Stream([["a"]], WordTypes(), 1)
    for name, view in space.views.items():
        if "." in name:
            space.numbered(name, view(trial).values)
    return space


def _weights(tree: Tree, space: FeatureSpace, labels: int) -> StateWeights:
    attributes = space.attributes
    if tree["present"].shape != ((attributes * labels + 7) // 8,):
        raise ValueError("its weights do not fit its features")
    # A segmenter's weights for one pair of characters then fill one cache line, not half of two.
    largest = max(space.blocks(), key=lambda block: block.keys)
    cells = Cells(attributes, labels, tree["present"])
    return StateWeights.for_tagging(cells, tree["weights"], largest.first)

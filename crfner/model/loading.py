"""Opening a model file."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from crfner.archive import Tree, opening_archive
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.rows import aligned_zeros, stride_for
from crfner.errors import CrfnerError, error_at
from crfner.features.batch import Batch, WordTypes
from crfner.features.feature_set import GroupSpec
from crfner.features.pairs import PairTable
from crfner.features.phrases import Phrases
from crfner.features.space import FeatureSpace
from crfner.features.variety import Variety
from crfner.features.views import Group, Resource, checked_groups
from crfner.features.word_resources import EmbeddingViews, WordLists
from crfner.files import StrPath
from crfner.limits import MAX_UNPACKED_BYTES
from crfner.model.base import Parts
from crfner.model.labels import Labels
from crfner.model.segmenter import Segmenter, SegmenterViews
from crfner.model.tagger import Tagger
from crfner.scoring.seen import Seen

_RESOURCES: dict[str, Callable[[Tree], Resource]] = {
    "lists": WordLists.from_tree,
    "lexicon": Phrases.from_tree,
    "embedding": EmbeddingViews.from_tree,
    "variety": Variety.from_tree,
}


def load(path: StrPath, *, groups: Iterable[Group] = ()) -> Tagger | Segmenter:
    """Open a model. No code is stored in one, so pass any `groups` of your own that it uses."""
    own = checked_groups(groups)
    with opening_archive(path, "model") as (kind, tree):
        try:
            if kind not in (Tagger.task, Segmenter.task):
                raise CrfnerError(f"is a crfner {kind} file, not a model that tags or segments")
            parts = _parts(tree, own, outside=kind == Tagger.task)
        except CrfnerError as error:
            raise error_at(path, None, str(error)) from error
        return Tagger(parts) if kind == Tagger.task else Segmenter(parts)


def _resource(kind: str, tree: Tree, groups: Sequence[Group]) -> Resource:
    if kind == SegmenterViews.kind:
        return SegmenterViews(Segmenter(_parts(tree, groups, outside=False)))
    return _RESOURCES[kind](tree)


def _space(tree: Tree, groups: Sequence[Group]) -> FeatureSpace:
    supplied = {group.name: group for group in groups}
    if missing := [name for name in tree["custom_groups"] if name not in supplied]:
        raise CrfnerError(
            f"was trained with your own feature group {missing[0]!r}; supply it again, with "
            "--groups FILE.py or load(..., groups=[...])"
        )
    space = FeatureSpace(
        {name: GroupSpec.from_table(name, table) for name, table in tree["groups"]},
        {name: _resource(kind, stored, groups) for name, kind, stored in tree["resources"]},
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
    )
    if any(len(space.vocabularies[name]) != len(v) for name, v in tree["vocabularies"]):
        raise ValueError("a vocabulary repeats a value")
    if any(len(tables) != len(pattern) - 1 for pattern, tables in space.conjunctions.items()):
        raise ValueError("a conjunction lacks a table")
    # A resource or table that cannot work is refused now, not at the first sentence.
    trial = Batch([["a"]], WordTypes(), 1)
    for name, view in space.views.items():
        if "." in name:
            space.numbered(name, view(trial).values)
    return space


def _parts(tree: Tree, groups: Sequence[Group], outside: bool) -> Parts:
    space, labels = _space(tree, groups), Labels(tuple(tree["types"]), outside)
    attributes, transitions = space.attributes, tree["transitions"]
    cells, stride = attributes * len(labels), stride_for(len(labels))
    if not labels.types or not all(isinstance(name, str) for name in labels.types):
        raise ValueError("its types are not names")
    if transitions.shape != (len(labels), len(labels)) or (not outside and len(labels) != 4):
        raise ValueError("its transitions do not fit its labels")
    if tree["present"].shape != ((cells + 7) // 8,):
        raise ValueError("its weights do not fit its features")
    if 4 * attributes * stride > MAX_UNPACKED_BYTES:
        raise CrfnerError(f"its weights unpack to more than {MAX_UNPACKED_BYTES:,} bytes")
    if not 0 <= tree["threshold"] < 1:
        raise ValueError("its threshold is no probability")
    present = np.unpackbits(tree["present"], count=cells).view(bool).reshape(-1, len(labels))
    if tree["weights"].shape != (np.count_nonzero(present),):
        raise ValueError("it has the wrong number of weights")
    weights = aligned_zeros(attributes, stride)
    weights[:, : len(labels)][present] = tree["weights"]
    return Parts(
        space,
        labels,
        weights,
        transitions,
        float(tree["threshold"]),
        Tokenizer.from_json(tree["tokenizer"]),
        Seen.from_tree(tree["seen"]),
        dict(tree["provenance"]),
    )

"""Opening a model file."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from crfner.archive import Document, opening_archive
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.rows import aligned_zeros, stride_for
from crfner.errors import CrfnerError, error_at
from crfner.features.batch import Batch, WordTypes
from crfner.features.encoder import Encoder
from crfner.features.feature_set import GroupSpec
from crfner.features.pairs import PairTable
from crfner.features.phrases import Phrases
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

_RESOURCES: dict[str, Callable[[Document], Resource]] = {
    "lists": WordLists.from_document,
    "lexicon": Phrases.from_document,
    "embedding": EmbeddingViews.from_document,
    "variety": Variety.from_document,
}


def load(path: StrPath, *, groups: Iterable[Group] = ()) -> Tagger | Segmenter:
    """Open a model. No code is stored in one, so pass any `groups` of your own that it uses."""
    own = checked_groups(groups)
    with opening_archive(path, "model") as (kind, document):
        try:
            if kind not in (Tagger.task, Segmenter.task):
                raise CrfnerError(f"is a crfner {kind} file, not a model that tags or segments")
            parts = _parts(document, own, outside=kind == Tagger.task)
        except CrfnerError as error:
            raise error_at(path, None, str(error)) from error
        return Tagger(parts) if kind == Tagger.task else Segmenter(parts)


def _resource(kind: str, document: Document, groups: Sequence[Group]) -> Resource:
    if kind == SegmenterViews.kind:
        return SegmenterViews(Segmenter(_parts(document, groups, outside=False)))
    return _RESOURCES[kind](document)


def _encoder(document: Document, groups: Sequence[Group]) -> Encoder:
    supplied = {group.name: group for group in groups}
    if missing := [name for name in document["custom_groups"] if name not in supplied]:
        raise CrfnerError(
            f"was trained with your own feature group {missing[0]!r}; supply it again, with "
            "--groups FILE.py or load(..., groups=[...])"
        )
    encoder = Encoder(
        {name: GroupSpec.from_table(name, table) for name, table in document["groups"]},
        {name: _resource(kind, stored, groups) for name, kind, stored in document["resources"]},
        [supplied[name] for name in document["custom_groups"]],
        {
            name: dict(zip(values, range(len(values)), strict=True))
            for name, values in document["vocabularies"]
        },
        dict(document["dimensions"]),
        {
            tuple(map(tuple, pattern)): [PairTable(pairs) for pairs in tables]
            for pattern, tables in document["conjunctions"]
        },
    )
    if any(len(encoder.vocabularies[name]) != len(v) for name, v in document["vocabularies"]):
        raise ValueError("a vocabulary repeats a value")
    if any(len(tables) != len(pattern) - 1 for pattern, tables in encoder.conjunctions.items()):
        raise ValueError("a conjunction lacks a table")
    # A resource or table that cannot work is refused now, not at the first sentence.
    trial = Batch([["a"]], WordTypes(), 1)
    for name, view in encoder.views.items():
        if "." in name:
            encoder.numbered(name, view(trial).values)
    return encoder


def _parts(document: Document, groups: Sequence[Group], outside: bool) -> Parts:
    encoder, labels = _encoder(document, groups), Labels(tuple(document["types"]), outside)
    attributes, transitions = encoder.attributes, document["transitions"]
    cells, stride = attributes * len(labels), stride_for(len(labels))
    if not labels.types or not all(isinstance(name, str) for name in labels.types):
        raise ValueError("its types are not names")
    if transitions.shape != (len(labels), len(labels)) or (not outside and len(labels) != 4):
        raise ValueError("its transitions do not fit its labels")
    if document["present"].shape != ((cells + 7) // 8,):
        raise ValueError("its weights do not fit its features")
    if 4 * attributes * stride > MAX_UNPACKED_BYTES:
        raise CrfnerError(f"its weights unpack to more than {MAX_UNPACKED_BYTES:,} bytes")
    if not 0 <= document["threshold"] < 1:
        raise ValueError("its threshold is no probability")
    present = np.unpackbits(document["present"], count=cells).view(bool).reshape(-1, len(labels))
    if document["weights"].shape != (np.count_nonzero(present),):
        raise ValueError("it has the wrong number of weights")
    weights = aligned_zeros(attributes, stride)
    weights[:, : len(labels)][present] = document["weights"]
    return Parts(
        encoder,
        labels,
        weights,
        transitions,
        float(document["threshold"]),
        Tokenizer.from_json(document["tokenizer"]),
        Seen.from_document(document["seen"]),
        dict(document["provenance"]),
    )

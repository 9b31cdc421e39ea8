"""From sentences to attribute numbers, and from those numbers back to names.

A template's keys are its view's values or, in a conjunction, the tuples of them that training saw.
It owns a block of attributes: `first + key * slots + slot`. Keys are only ever appended, so the
weights of an earlier model keep their places within each block.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from crfner import _engine
from crfner.crf import _core
from crfner.crf.design import MAX_DENSE_BLOCKS, DenseBlock, Design
from crfner.crf.weights import StateWeights
from crfner.errors import CrfnerError
from crfner.features.casing import Casing
from crfner.features.feature_set import GroupSpec
from crfner.features.handcrafted import BUILT_IN_NAMES, built_in_view
from crfner.features.pairs import PairTable, shifted
from crfner.features.repeats import other_occurrences
from crfner.features.resource import Resource
from crfner.features.stream import EDGE, Stream, WordTypes
from crfner.features.templates import MAX_OFFSET, Pattern, Template
from crfner.features.views import Group, Values, View, view_of
from crfner.lazy import cached_property

_TOKENS_AT_ONCE = 10_000


class Reading(NamedTuple):
    """A key that lies `offset` tokens on gives a token the attribute `first + key * slots`."""

    offset: int
    slots: int
    first: int


class Block(NamedTuple):
    group: str
    template: Template
    first: int
    keys: int
    is_vector: bool

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + self.keys * self.template.slots)

    @property
    def view(self) -> str:
        """The template's first, which is its only one unless it is a conjunction."""
        return self.template.pattern[0][0]

    def _slots(self) -> list[tuple[int, int]]:
        template = self.template
        return [(offset, 0 if template.pooled else i) for i, offset in enumerate(template.offsets)]

    def readings(self) -> list[Reading]:
        slots = [] if self.is_vector else self._slots()
        return [Reading(offset, self.template.slots, self.first + slot) for offset, slot in slots]

    def vector_readings(self) -> list[tuple[int, int]]:
        """Each offset, and the attribute of the first component of the vector there, if any."""
        slots = self._slots() if self.is_vector else []
        return [(offset, self.first + slot * self.keys) for offset, slot in slots]

    def attributes(self) -> np.ndarray:
        """Their numbers, as (key, slot). A vector's keys are its components."""
        own, slots = np.arange(self.first, self.rows.stop, dtype=np.int32), self.template.slots
        if self.is_vector:  # the kernels want each slot's components side by side
            return own.reshape(slots, self.keys).T
        return own.reshape(self.keys, slots)


class _Keys(NamedTuple):
    """A key for each place: its code or, with a table, the table's entry for that code.

    Those are looked up a part at a time. All at once they would outweigh the encoded corpus.
    """

    codes: np.ndarray
    table: np.ndarray | None = None

    def at(self, places: slice | np.ndarray) -> np.ndarray:
        return self.codes[places] if self.table is None else self.table.take(self.codes[places])

    def known(self) -> int:
        """At how many places the key is not -1."""
        is_known = self.codes >= 0 if self.table is None else (self.table >= 0).take(self.codes)
        return int(np.count_nonzero(is_known))


@dataclass(eq=False)
class FeatureSpace:
    groups: Mapping[str, GroupSpec]
    resources: dict[str, Resource]
    custom: Sequence[Group] = ()
    vocabularies: dict[str, dict[str, int]] = field(default_factory=dict)
    """The number of each value of each view that gives strings."""
    dimensions: dict[str, int] = field(default_factory=dict)
    """The length of the vectors of each view that gives those."""
    conjunctions: dict[Pattern, list[PairTable]] = field(default_factory=dict)
    """Table k numbers (the key of the first k + 1 views, the value of the next)."""
    casing: Casing | None = None
    """None reads every sentence in the case that it has."""

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "views"}

    @property
    def templates(self) -> list[tuple[str, Template]]:
        return [(name, t) for name, group in self.groups.items() for t in group.templates]

    @cached_property
    def reads_document(self) -> bool:
        return any(group.reads_document for group in self.groups.values())

    @cached_property
    def gap(self) -> int:
        return max(1, *(template.reach for _, template in self.templates))

    @cached_property
    def views(self) -> dict[str, View]:
        """Those that the templates use. A stored model's own group hides a newer built-in view."""
        offered = {group.name: view_of(group) for group in self.custom}
        for name, resource in self.resources.items():
            offered |= {f"{name}.{key}": view for key, view in resource.views(offered).items()}
        views = {}
        for group, template in self.templates:
            for name, _ in template.pattern:
                view = offered.get(name) or built_in_view(name)
                if view is None:
                    raise CrfnerError(
                        f"group {group!r} uses the unknown view {name!r}; there are "
                        f"{', '.join([*BUILT_IN_NAMES, *offered])}"
                    )
                views[name] = view
        return views

    def blocks(self) -> list[Block]:
        blocks, first = [], 0
        for group, template in self.templates:
            name = template.pattern[0][0]
            if len(template.pattern) > 1:
                keys = len(self.conjunctions[template.pattern][-1])
            else:
                keys = self.dimensions.get(name) or len(self.vocabularies[name])
            blocks.append(Block(group, template, first, keys, name in self.dimensions))
            first = blocks[-1].rows.stop
        return blocks

    @property
    def attributes(self) -> int:
        return self.blocks()[-1].rows.stop

    def group_of_attributes(self) -> np.ndarray:
        """For each attribute, the index of its group in `groups`."""
        index, blocks = {name: i for i, name in enumerate(self.groups)}, self.blocks()
        sizes = [block.keys * block.template.slots for block in blocks]
        return np.array([index[block.group] for block in blocks], np.uint8).repeat(sizes)

    def numbered(self, name: str, values: Values, learn: bool = False) -> np.ndarray:
        """A view's vectors as they are, or its strings' numbers, a row each, filled out with -1."""
        if isinstance(values, np.ndarray):
            if learn and name not in self.vocabularies:
                self.dimensions.setdefault(name, values.shape[1])
            if self.dimensions.get(name) != values.shape[1]:
                raise CrfnerError(f"view {name!r} no longer gives the kind of value it gave before")
            return np.ascontiguousarray(values, None if values.dtype == np.float16 else np.float32)
        if name in self.dimensions:
            if any(value is not None and value is not EDGE for value in values):
                raise CrfnerError(f"view {name!r} gives strings, but gave vectors in training")
            return np.zeros((len(values), self.dimensions[name]), np.float32)
        known = self.vocabularies.setdefault(name, {})
        lists = values if list in set(map(type, values)) else ()
        width = max([1, *(len(value) for value in lists if type(value) is list)])
        table = np.empty((len(values), width), np.int32)
        _engine.number_values(known, tuple(values), learn, table)
        return table

    def single(self, name: str, table: np.ndarray) -> np.ndarray:
        """The one column of a view's numbers, as a conjunction needs."""
        if name in self.dimensions or table.shape[1] > 1:
            raise CrfnerError(
                f"view {name!r} must give one string for each token to be joined, or read elsewhere"
            )
        return table[:, 0]

    def joined(
        self, pattern: Pattern, streams: Sequence[np.ndarray], learn: bool = False
    ) -> np.ndarray:
        """The key of the conjunction that starts at each place, given each view's numbers."""
        if pattern not in self.conjunctions:
            self.conjunctions[pattern] = [PairTable() for _ in pattern[1:]]
        keys = streams[0]
        for table, codes, (_, distance) in zip(
            self.conjunctions[pattern], streams[1:], pattern[1:], strict=True
        ):
            keys = (table.add if learn else table.find)(keys, shifted(codes, distance))
        return keys

    def encode(
        self,
        sentences: Sequence[Sequence[str]],
        columns: Sequence[Sequence[Sequence[str]]] = (),
        learn: bool = False,
        twinned: Sequence[int] = (),
        documents: np.ndarray | None = None,
    ) -> Design:
        """With `learn`, new values become new attributes, which moves the later blocks along.

        The sentences at the indices `twinned` follow once more, read without their case.
        `documents` are as in a Stream.
        """
        stream = Stream(sentences, WordTypes(), self.gap, columns, self.casing, twinned, documents)
        coded = {}
        for name, view in self.views.items():
            codes, values = view(stream)
            coded[name] = codes, self.numbered(name, values, learn)
        keys: dict[Pattern, Sequence[_Keys]] = {}
        for pattern in dict.fromkeys(template.pattern for _, template in self.templates):
            parts = [(name, *coded[name]) for name, _ in pattern]
            if len(pattern) > 1:
                streams = [self.single(name, table).take(codes) for name, codes, table in parts]
                keys[pattern] = [_Keys(self.joined(pattern, streams, learn))]
            elif parts[0][0] not in self.dimensions:
                keys[pattern] = [_Keys(parts[0][1], column) for column in parts[0][2].T.copy()]

        dense: list[DenseBlock] = []
        sources: list[_Keys] = []
        readings: list[tuple[int, ...]] = []
        elsewhere: list[tuple[_Keys, Reading]] = []
        for block in self.blocks():
            if block.template.elsewhere:
                self.single(block.view, coded[block.view][1])
                if documents is not None:
                    elsewhere += [(keys[block.template.pattern][0], r) for r in block.readings()]
                continue
            for offset, first in block.vector_readings():
                codes, table = coded[block.view]
                rows = np.where(table.any(axis=1), np.arange(len(table), dtype=np.int32), -1)
                rows = rows.take(codes.take(stream.positions + offset))
                dense.append(DenseBlock(first, table, rows))
            if own := keys.get(block.template.pattern):
                numbers = range(len(sources), len(sources) + len(own))
                readings += [(number, *each) for each in block.readings() for number in numbers]
                sources += own
        if len(dense) > MAX_DENSE_BLOCKS:
            raise CrfnerError(f"vectors are read at more than {MAX_DENSE_BLOCKS} offsets in all")
        if self.attributes >= 2**31:
            raise CrfnerError("the features make more than two billion attributes")
        offsets, ids = _listed(stream, sources, reading_table(readings), elsewhere)
        return Design(self.attributes, stream.starts, offsets, ids, None, tuple(dense))

    def names(self, attributes: Iterable[int]) -> list[str]:
        """Such as lower[-1]|lower[0]=buffalo|bayou."""
        blocks = self.blocks()
        values = {name: list(known) for name, known in self.vocabularies.items()}
        halves: dict[Pattern, list[np.ndarray]] = {}
        wanted = np.fromiter(attributes, np.int64)
        homes = np.searchsorted([block.rows.stop for block in blocks], wanted, "right")
        names = []
        for attribute, home in zip(wanted.tolist(), homes.tolist(), strict=True):
            _, template, first, keys, is_vector = blocks[home]
            if is_vector:
                slot, component = divmod(attribute - first, keys)
                names.append(f"{template.label(slot)}#{component}")
                continue
            key, slot = divmod(attribute - first, template.slots)
            pattern, numbers = template.pattern, []
            if pattern not in halves:
                halves[pattern] = [table.pairs() for table in self.conjunctions.get(pattern, ())]
            for pairs in reversed(halves[pattern]):
                key, last = pairs[:, key].tolist()
                numbers.append(last)
            parts = zip(pattern, [key, *reversed(numbers)], strict=True)
            names.append(f"{template.label(slot)}={'|'.join(values[v][n] for (v, _), n in parts)}")
        return names

    def copy(self) -> "FeatureSpace":
        """One that can learn more while this one stays as it is."""
        return FeatureSpace(
            self.groups,
            dict(self.resources),
            self.custom,
            {name: dict(known) for name, known in self.vocabularies.items()},
            dict(self.dimensions),
            {p: [PairTable(t.pairs()) for t in tables] for p, tables in self.conjunctions.items()},
            self.casing,
        )

    def compacted(
        self, first: StateWeights, *others: StateWeights
    ) -> tuple["FeatureSpace", StateWeights, *tuple[StateWeights, ...]]:
        """A space and weights without the conjunctions whose weights are all zero."""
        blocks, counts = self.blocks(), np.sum([each.counts() for each in (first, *others)], axis=0)
        used = {p: np.zeros(len(tables[-1]), bool) for p, tables in self.conjunctions.items()}
        for block in blocks:
            if block.template.pattern in used:
                used[block.template.pattern] |= counts[block.attributes()].any(axis=1)
        conjunctions = {
            pattern: [*tables[:-1], PairTable(tables[-1].pairs()[:, used[pattern]])]
            for pattern, tables in self.conjunctions.items()
        }
        known = self.vocabularies, self.dimensions, conjunctions, self.casing
        smaller = FeatureSpace(self.groups, self.resources, self.custom, *known)
        sources = np.empty(smaller.attributes, np.int32)
        for old, new in zip(blocks, smaller.blocks(), strict=True):
            sources[new.attributes()] = old.attributes()[
                used.get(old.template.pattern, slice(None))
            ]
        return smaller, first.taken(sources), *(each.taken(sources) for each in others)


def reading_table(readings: Sequence[Sequence[int]]) -> np.ndarray:
    """As the kernels take them: which row of keys is read, and then a Reading."""
    return np.array(readings, np.int32).reshape(-1, 4)


def _listed(
    stream: Stream,
    sources: list[_Keys],
    readings: np.ndarray,
    elsewhere: list[tuple[_Keys, Reading]],
) -> tuple[np.ndarray, np.ndarray]:
    """Each token's attributes, as a Design holds them.

    A reading `elsewhere` becomes a source for each other occurrence, with the keys found there.
    """
    others = other_occurrences(stream) if elsewhere else np.zeros((0, 0), np.int32)
    moved = [(0, slots, first) for _ in others for _, (_, slots, first) in elsewhere]
    known = np.array([source.known() for source in sources], np.int64)
    most = known[readings[:, 0]].sum() + np.count_nonzero(others >= 0) * len(elsewhere)
    readings = np.vstack(
        [readings, reading_table([(n, *r) for n, r in enumerate(moved, len(sources))])]
    )
    offsets = np.zeros(len(stream.positions) + 1, np.int64)
    # The kernel asks for room for all the readings of a part. What it does not use costs no memory.
    ids = np.empty(most + min(len(stream.positions), _TOKENS_AT_ONCE) * len(readings), np.int32)
    for start in range(0, len(stream.positions) if len(readings) else 0, _TOKENS_AT_ONCE):
        places = stream.positions[start : start + _TOKENS_AT_ONCE]
        near = slice(max(0, places[0] - MAX_OFFSET), places[-1] + MAX_OFFSET + 1)
        keys = np.full(
            (len(sources) + len(moved), min(near.stop, stream.size) - near.start), -1, np.int32
        )
        rows = iter(keys)
        for source in sources:
            next(rows)[:] = source.at(near)
        for other in others[:, start : start + _TOKENS_AT_ONCE]:
            here, there = places[other >= 0] - near.start, stream.positions[other[other >= 0]]
            for source, reading in elsewhere:
                next(rows)[here] = source.at(there + reading.offset)
        own, before = offsets[start : start + len(places) + 1], offsets[start]
        room = ids[before : before + len(places) * len(readings)]
        _core.list_readings(places - near.start, keys, readings, own, room)
        own += before
    return offsets, ids[: offsets[-1]]

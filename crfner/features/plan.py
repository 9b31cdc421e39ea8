"""A feature space and its weights, arranged for the engine, which lists no attributes.

What depends on one word's text is summed into the word's rows when it is first met. Every other
template has a key at each place, such as the id of a pair of words, and reads the model's own
weights by that key. csrc/engine/predictor.h describes the fields.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from crfner.crf.rows import aligned_zeros
from crfner.crf.weights import StateWeights
from crfner.features.extras import ExtraViews
from crfner.features.kinds.lexicon import LENGTH_CLASSES, Phrases, PhraseVectorView, PhraseView
from crfner.features.repeats import RECURRENCES, recurrence
from crfner.features.space import Block, FeatureSpace, Reading, reading_table
from crfner.features.stream import EDGE
from crfner.features.templates import Pattern
from crfner.features.views import Rule, RuleView, VectorView

_PRODUCT_BYTES = 24 * 2**20  # for one table of vectors
_BYTES_PER_WORD = 100  # besides its rows
_OWN_ROW, _OTHER_ROWS = range(2)
Readings = list[tuple[Pattern, Reading]]


class WordViewPlan(NamedTuple):
    rule: Rule
    vocabulary: Sequence[str]
    numbers: np.ndarray
    edge: int


class PlaceViewPlan(NamedTuple):
    row: int
    lexicon: int
    side: int
    numbers: np.ndarray


class Join(NamedTuple):
    slots: np.ndarray
    left: int
    right: int
    distance: int


class VectorPlan(NamedTuple):
    table: Any
    targets: np.ndarray
    weights: np.ndarray
    ready: int


class Layer(NamedTuple):
    weights: StateWeights
    vectors: list[VectorPlan]
    products: np.ndarray


class FeaturePlan(NamedTuple):
    gap: int
    casing: object
    word_views: list[WordViewPlan]
    keyed: int
    rows: int
    of_words: np.ndarray
    word_bytes: int
    lexicons: list[Phrases]
    place_views: list[PlaceViewPlan]
    view_rows: int
    joins: list[Join]
    by_word: np.ndarray
    by_key: np.ndarray
    by_product: np.ndarray
    elsewhere: np.ndarray
    layers: list[Layer]
    extras: ExtraViews | None


def _views_in(readings: Readings) -> list[str]:
    return list(dict.fromkeys(name for pattern, _ in readings for name, _ in pattern))


def _readings_of(blocks: Sequence[Block]) -> Readings:
    return [(block.template.pattern, each) for block in blocks for each in block.readings()]


def _divided(readings: Readings, of_words: set[str]) -> tuple[Readings, Readings]:
    """Those that are summed into words' rows, and those that are made by key.

    A row that would sum just one reading saves nothing, if conjunctions need its key anyway.
    """
    joined = _views_in([each for each in readings if len(each[0]) > 1])
    single = {((name, 0),) for name in of_words}
    at_offset = Counter(reading.offset for pattern, reading in readings if pattern in single)
    by_word, by_key = Readings(), Readings()
    for pattern, reading in readings:
        saves = at_offset[reading.offset] > 1 or pattern[0][0] not in joined
        (by_word if pattern in single and saves else by_key).append((pattern, reading))
    return by_word, by_key


def _word_view(space: FeatureSpace, name: str) -> WordViewPlan:
    view, known = space.views[name], space.vocabularies[name]
    assert isinstance(view, RuleView)
    numbers = space.numbered(name, view.rule.listing.values if view.rule.listing else ())
    return WordViewPlan(view.rule, list(known), numbers, known.get(EDGE, -1))


def _place_views(
    space: FeatureSpace, keyed: list[str], lexicons: list[Phrases]
) -> list[PlaceViewPlan]:
    plans = []
    for row, name in enumerate(keyed):
        view = space.views[name]
        if isinstance(view, PhraseView):
            numbers = space.numbered(name, view.values)
            plans.append(PlaceViewPlan(row, lexicons.index(view.phrases), view.side, numbers))
        elif isinstance(view, PhraseVectorView):
            numbers = np.arange(len(view.table), dtype=np.int32).repeat(LENGTH_CLASSES)[:, None]
            plans.append(PlaceViewPlan(row, lexicons.index(view.phrases), view.side, numbers))
        elif view is recurrence:
            plans.append(PlaceViewPlan(row, -1, 0, space.numbered(name, RECURRENCES)))
    return plans


def _joins(
    space: FeatureSpace, keyed: list[str], readings: Readings
) -> tuple[list[Join], dict[Pattern, int]]:
    """Those that fill the rows of keys after the views', and each pattern's row."""
    joins, rows = [], {}
    for pattern in dict.fromkeys(pattern for pattern, _ in readings):
        left = keyed.index(pattern[0][0])
        tables = space.conjunctions.get(pattern, ())
        for table, (name, distance) in zip(tables, pattern[1:], strict=True):
            joins.append(Join(table.slots, left, keyed.index(name), distance))
            left = len(keyed) + len(joins) - 1
        rows[pattern] = left
    return joins, rows


def _vector_plan(
    table: Any, blocks: list[Block], weights: StateWeights, offsets: list[int]
) -> VectorPlan:
    """The weights at all of one view's offsets lie side by side, so one product serves them all."""
    readings = [
        (at, first, block.keys) for block in blocks for at, first in block.vector_readings()
    ]
    rows = np.hstack([weights.rows(slice(first, first + size)) for _, first, size in readings])
    padded = aligned_zeros(len(rows), -(-rows.shape[1] // 8) * 8)
    padded[:, : rows.shape[1]] = rows
    targets = np.array([offsets.index(offset) for offset, _, _ in readings], np.int32)
    ready = min(len(table.codes), _PRODUCT_BYTES // padded[0].nbytes)
    return VectorPlan(table, targets, padded, ready)


def _phrase_products(
    space: FeatureSpace, blocks: list[Block], keyed: list[str], layers: Sequence[StateWeights]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The readings of phrases' vectors and, for each layer, the rows that those read: every
    vector times the weights at each offset."""
    readings, rows = [], 0
    products = [[np.zeros((0, each.layout.stride), np.float32)] for each in layers]
    for block in blocks:
        table = cast(PhraseVectorView, space.views[block.view]).table
        for offset, first in block.vector_readings():
            readings.append((keyed.index(block.view), offset, 1, rows))
            rows += len(table)
            for own, weights in zip(products, layers, strict=True):
                own.append(table @ weights.rows(slice(first, first + block.keys)))
    return reading_table(readings), list(map(np.vstack, products))


def plan_features(
    space: FeatureSpace, layers: Sequence[StateWeights], dictionary: Phrases | None = None
) -> FeaturePlan:
    """For one set of weights or two. A segmenter's `dictionary` is the last of the lexicons."""
    views, blocks = space.views, space.blocks()
    ruled = {name for name, view in views.items() if isinstance(view, RuleView)}
    native = ruled | {
        name
        for name, view in views.items()
        if isinstance(view, VectorView | PhraseView | PhraseVectorView) or view is recurrence
    }
    elsewhere = [block for block in blocks if block.template.elsewhere]
    here = [block for block in blocks if not block.template.elsewhere]
    extra = [b for b in here if b.view not in native and len(b.template.pattern) == 1]
    of_phrases = [block for block in here if isinstance(views[block.view], PhraseVectorView)]
    here = [block for block in here if block not in extra + of_phrases]
    by_word, by_key = _divided(_readings_of(here), ruled)
    far = _readings_of(elsewhere)

    keyed = sorted(_views_in(by_key + far), key=lambda name: name not in ruled)
    keyed = list(dict.fromkeys([*keyed, *(block.view for block in of_phrases)]))
    by_product, products = _phrase_products(space, of_phrases, keyed, layers)
    of_words = list(dict.fromkeys([*filter(ruled.__contains__, keyed), *_views_in(by_word)]))
    joins, row_of = _joins(space, keyed, by_key + far)
    phrase_views = [
        view for view in views.values() if isinstance(view, PhraseView | PhraseVectorView)
    ]
    lexicons = list(dict.fromkeys(view.phrases for view in phrase_views))

    vectors: dict[str, list[Block]] = {}
    for block in here:
        if block.is_vector:
            vectors.setdefault(block.view, []).append(block)
    tables = {n: view.table() for n, view in views.items() if isinstance(view, VectorView)}
    read_at = [at for own in vectors.values() for block in own for at in block.template.offsets]
    offsets = [0, *sorted({*read_at, *(reading.offset for _, reading in by_word)} - {0})]
    by_word.sort(key=lambda each: offsets.index(each[1].offset))

    extra_keys = [None if name in native else name for name in keyed]
    extras = ExtraViews(space, extra, extra_keys, layers) if extra or any(extra_keys) else None
    rows_per_word = len(offsets) + (extras.rows_per_word if extras else 0)
    return FeaturePlan(
        gap=space.gap,
        casing=space.casing and space.casing.native,
        word_views=[_word_view(space, name) for name in of_words],
        keyed=len(ruled.intersection(keyed)),
        rows=len(offsets),
        of_words=reading_table(
            [
                (of_words.index(pattern[0][0]), offsets.index(offset), slots, first)
                for pattern, (offset, slots, first) in by_word
            ]
        ),
        word_bytes=4 * layers[0].layout.stride * rows_per_word * len(layers) + _BYTES_PER_WORD,
        lexicons=lexicons + ([dictionary] if dictionary else []),
        place_views=_place_views(space, keyed, lexicons),
        view_rows=len(keyed),
        joins=joins,
        by_word=reading_table(
            [
                (_OWN_ROW, 0, 1, 0),
                *((_OTHER_ROWS, at, 1, row) for row, at in enumerate(offsets[1:])),
            ]
        ),
        by_key=reading_table([(row_of[pattern], *reading) for pattern, reading in by_key]),
        by_product=by_product,
        elsewhere=reading_table([(row_of[pattern], *reading) for pattern, reading in far]),
        layers=[
            Layer(own, [_vector_plan(tables[n], b, own, offsets) for n, b in vectors.items()], rows)
            for own, rows in zip(layers, products, strict=True)
        ],
        extras=extras,
    )

"""The integer machinery against dictionaries and brute force."""

import random
from itertools import accumulate, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crfner import Sentence, Span
from crfner.corpus.cut import Cut
from crfner.crf.weights import Layout
from crfner.features.feature_set import FeatureSet
from crfner.features.kinds.lexicon import Phrases
from crfner.features.pairs import PairTable
from crfner.features.space import FeatureSpace
from crfner.features.stream import Stream, WordTypes


def test_pairs_are_numbered_as_a_dictionary_would():
    left, right = np.random.default_rng(0).integers(-1, 700, (2, 200_000)).astype(np.int32)
    known = {}
    pairs = list(zip(left.tolist(), right.tolist(), strict=True))
    wanted = [known.setdefault(pair, len(known)) if min(pair) >= 0 else -1 for pair in pairs]
    table = PairTable()
    assert table.add(left, right).tolist() == wanted
    swapped = [known.get(pair[::-1], -1) for pair in pairs]
    assert PairTable(table.pairs()).find(right, left).tolist() == swapped


def values(phrases, view, sentences):
    stream = Stream(sentences, WordTypes(), 1)
    codes, names = phrases.views({})[view](stream)
    return [names[code] for code in codes[stream.positions]]


runs = st.text("abc", min_size=1, max_size=6)


@given(st.lists(runs, min_size=1, max_size=8), st.lists(runs, max_size=4))
def test_the_longest_phrases_are_those_that_brute_force_finds(entries, sentences):
    phrases = Phrases.build(entries, ["x"] * len(entries), abbreviated=False)
    covers = {
        "begin": lambda start, end, t: start == t,
        "inside": lambda start, end, t: start < t < end - 1,
        "end": lambda start, end, t: end - 1 == t,
    }
    for view, holds in covers.items():
        lengths = [
            max(
                (
                    end - start
                    for end in range(len(text) + 1)
                    for start in range(end)
                    if text[start:end] in entries and holds(start, end, t)
                ),
                default=0,
            )
            for text in sentences
            for t in range(len(text))
        ]
        assert values(phrases, view, sentences) == [f"x/{n}" if n else "none" for n in lengths]


@pytest.mark.parametrize("spelling", ["north main street", "N Main St.", "#North MAIN ST"])
def test_phrases_fold_case_and_abbreviations(spelling):
    phrases = Phrases.build([["N", "MAIN", "Street"], ["Main"]], ["road", "town"])
    tags = values(phrases, "tag", [["on", *spelling.split(), "main"]])
    assert tags == ["none", "B-road", "I-road", "E-road", "S-town"]


def test_a_lexicon_of_labels_never_matches_a_sentence_with_its_own_mentions():
    names = ["shared", "copied", *(f"own{n}" for n in range(16)), "copied", "shared"]
    sentences = [Sentence([name], (Span(0, 1, "T"),)) for name in names]
    sentences[-1] = Sentence(["shared", "again"], (Span(0, 1, "T"),))
    phrases = Phrases.from_labels(sentences, None)
    tags = values(phrases, "tag", [sentence.tokens for sentence in sentences])
    assert tags == ["S-T", *["none"] * 18, "S-T", "none"]
    assert sorted(phrases.entries()[0]) == sorted({(name,) for name in names})


def test_tokens_are_numbered_as_a_dictionary_would():
    """Enough of them that the table of short tokens grows many times."""
    chance, types, known = random.Random(0), WordTypes(), {}
    words = ["".join(chance.choices("ab\0é\ud800北😀", k=n % 15)) for n in range(40_000)]
    for as_cut in (False, True, False):
        sentences = [chance.choices(words, k=chance.randrange(80)) for _ in range(1500)]
        wanted = [known.setdefault(token, len(known) + 1) for own in sentences for token in own]
        if as_cut:
            edges = (accumulate(map(len, own), initial=0) for own in sentences)
            sentences = Cut.at(map("".join, sentences), [list(pairwise(own)) for own in edges])
        assert types.ids_of(sentences).tolist() == wanted
    assert types.words[1:] == list(known)


def test_phrases_are_found_alike_wherever_they_lie_in_a_long_batch():
    chance = random.Random(0)
    entries = [chance.choices("ab", k=chance.randint(1, 10)) for _ in range(60)]
    phrases = Phrases.build(entries, chance.choices("XYZ", k=60))
    sentences = [chance.choices("ab", k=50) for _ in range(100)]
    for view in ("begin", "inside", "end"):
        singly = [value for own in sentences for value in values(phrases, view, [own])]
        assert values(phrases, view, sentences) == singly


@pytest.mark.parametrize(
    ("lefts", "rights", "pairs"),
    [(1, 1, 1), (900, 900, 3000), (900, 5, 2000), (5, 900, 2000), (60, 60, 1200), (60, 60, 9000)],
)
def test_tagging_finds_each_pair_however_full_its_table_is(weighted, lefts, rights, pairs):
    """The engine packs a table by rows or by columns, or else leaves it as it is."""
    chance = random.Random(0)
    words = [chr(0x4E00 + number) for number in range(1000)]
    known = [[chance.choice(words[:lefts]), chance.choice(words[:rights])] for _ in range(pairs)]
    space = FeatureSpace(FeatureSet("", {}).with_group("pairs", "word lower").groups, {})
    space.encode(known, learn=True)
    weights = Layout.whole(space.attributes, 5).zeros()
    weights.whole_rows[:, 0] = 1 + np.arange(space.attributes)
    sentences = [*known, chance.choices(words[: max(lefts, rights) + 9], k=5000)]
    scores = weighted(space, weights).scored(sentences)[0]
    np.testing.assert_array_equal(scores, space.encode(sentences).scores(weights))

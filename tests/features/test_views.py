"""The built-in views in C against the Python functions that define them."""

import random
import unicodedata

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crfner.crf.weights import Layout
from crfner.features import _scorer
from crfner.features.handcrafted import BUILT_IN_NAMES, built_in_view, listed_view, lower, shape

SIZED = [name[:-1] for name in BUILT_IN_NAMES if name.endswith("N") and name != "columnN"]
NAMES = [name for name in BUILT_IN_NAMES if not name.endswith("N") and name != "recurrence"]
NAMES += [f"{name}{size}" for name in SIZED for size in (1, 3, 9)]
PIECES = [
    *"aazZAAxXd019@#^`-. \t\x1c\0\x7féİſßǅＡﷺ①٣…北\u0301\ud800👍",
    *("a@b.co", "x.com", "+", "(", ":", "555-0100", "9pm"),
    *("http://", "HTTPS://", "www.", "http:/", "RT", "McK", "aaaaa", "B" * 37, "c1" * 31),
]


def assert_same_values(words):
    """Training takes the values as strings, and tagging has them numbered without those."""
    lists = {"a": ["short"], "é": ["short"], "mck": ["one", "two"], "a" * 15: ["long"], "": ["0"]}
    views = {name: built_in_view(name) for name in NAMES} | {"listed": listed_view(lists)}
    for name, view in views.items():
        wanted = list(map(view.rule.function, words))
        for word, value, own in zip(words, view.describe(words), wanted, strict=True):
            assert value == own, (name, word)

        rows = [own if isinstance(own, list) else [own] for own in wanted]
        known = dict.fromkeys(each for row in rows[::2] for each in row if each is not None)
        known = {value: number for number, value in enumerate(known)}
        # Each value weighs a random whole number, so a row's sum shows which values it had.
        weights = Layout.whole(len(known), 4).zeros()
        weights.whole_rows[:] = np.random.default_rng(0).integers(2**18, size=(len(known), 4))
        reading = np.array([[0, 0, 1, 0]], np.int32)
        scorer = _scorer.open_words(((view.rule, known),), lower, reading, 1, weights)
        sums, keys = np.empty((len(words) + 1, 4), np.float32), np.empty((len(words), 1), np.int32)
        _scorer.fill_words(scorer, tuple(words), [None], (), sums, keys)
        numbers = [[known[value] for value in row if value in known] for row in rows]
        firsts = weights.whole_rows[:, 0].tolist()
        assert sums[:-1, 0].tolist() == [sum(firsts[n] for n in row) for row in numbers], name
        assert keys[:, 0].tolist() == [[*row, -1][0] for row in numbers]


def test_awkward_words(count=3000):
    chance = random.Random(0)
    few = (chance.sample(PIECES, chance.randint(1, 5)) for _ in range(count))
    assert_same_values(["".join(chance.choices(own, k=chance.randint(0, 9))) for own in few])


def test_every_character_of_ascii():
    forms = "{0}", "{0}{0}a", "A{0}b", "www.{0}", "http://{0}12"
    assert_same_values([form.format(chr(point)) for form in forms for point in range(128)])


def test_characters_from_all_of_unicode(step=101):
    points = [*range(0x80, 0x250), *range(0x250, 0x10000, step), *range(0x10000, 0x110000, 4999)]
    forms = "{0}", "#{0}{0}", "http{0}://a{0}", "www.{0}", "A{0}1."
    assert_same_values([form.format(chr(point)) for form in forms for point in points])


def test_the_shortcuts_for_ideographs_agree_with_unicode():
    for character in map(chr, range(0x4E00, 0xA000)):
        assert lower(character) == character
        assert shape(character) == unicodedata.name(character)[:3].title()


@given(st.lists(st.text() | st.text(st.characters(max_codepoint=127), max_size=140), max_size=4))
def test_any_words(words):
    assert_same_values(words)


def test_values_made_from_a_numpy_string_are_plain_strings():
    assert type(built_in_view("lower").describe([np.str_("oak")])[0]) is str


def test_words_that_nearly_have_a_kind():
    chance, words = random.Random(0), []
    parts = [
        *"1111.:-/+()@",
        "20",
        "555",
        "8/",
        "2-",
        "2017",
        "pm",
        "AM",
        "ab",
        ".com",
        ".ORG",
        "é",
    ]
    for _ in range(20_000):
        words.append("".join(chance.choices(parts, k=chance.randint(1, 7))))
    view = built_in_view("tokenkind")
    wanted = list(map(view.rule.function, words))
    assert view.describe(words) == wanted
    assert set(wanted) >= {"email", "link", "date", "time", "phone"}

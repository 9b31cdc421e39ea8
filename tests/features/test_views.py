"""The built-in views in C against the Python functions that define them."""

import random
import re
import unicodedata
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crfner.crf.weights import Layout
from crfner.features.feature_set import FeatureSet
from crfner.features.handcrafted import BUILT_IN_NAMES, built_in_view
from crfner.features.kinds.lists import WordLists
from crfner.features.space import FeatureSpace
from crfner.features.stream import NewGuess, UsualGuess

from . import reference_views as reference

PIECES = [
    *"aazZAAxXd019@#^`-. \t\x1c\0\x7féİſßǅＡﷺ①٣…北\u0301\ud800👍",
    *("a@b.co", "x.com", "+", "(", ":", "555-0100", "9pm"),
    *("http://", "HTTPS://", "www.", "http:/", "RT", "McK", "aaaaa", "B" * 37, "c1" * 31),
    # Those that are spelt by what is beside them: sigmas, marks, jamo and half-width kana.
    *"ΣΣςΑϹ𝚺'ͅ\u0323\u0308\u0338\ufe0f=\u1100\u1161\u11a8가ㅏﾡﾊﾞ¨\u0b47\u0b3e\u0e33\u212a",
]
KINDS_OF_WORD = [
    *("jo.b+c@mail.example.org", "10.0.12.255:8080", "1.1.1.1", "t.co/Ab1", "a.b.museum/", "x.gov"),
    *("2017-08-27", "8/27/17", "27.8.2017", "10:30:15pm", "9:05", "12AM", "1999-2000"),
    *("+(713)555-0100", "5550100", "1-800/555-0100-1234", "+33.12.345.6789", "555.123.4567"),
]
LISTS = {"short": ["a", "é", "ς", "aς"], "one": ["mck", "가"], "two": ["mck", "a" * 15, ""]}
FUNCTIONS = reference.VIEWS | {
    "lists.name": partial(reference.list_names, LISTS),
    "lists.class": partial(reference.list_class, LISTS),
}


def space_of(*templates):
    groups = FeatureSet("", {}).with_group("all", *templates).groups
    return FeatureSpace(groups, {"lists": WordLists(LISTS)})


def as_list(value):
    """A list of one value says what the value does, and an empty one what None does."""
    return value if isinstance(value, list) else [] if value is None else [value]


def assert_same_values(words):
    for name, view in space_of(*FUNCTIONS).views.items():
        for word, value in zip(words, view.describe(words), strict=True):
            assert as_list(value) == as_list(FUNCTIONS[name](word)), (name, word)


def awkward_words(count):
    chance = random.Random(0)
    few = (chance.sample(PIECES, chance.randint(1, 5)) for _ in range(count))
    return ["".join(chance.choices(own, k=chance.randint(0, 9))) for own in few]


def test_every_view_has_its_reference():
    names = {re.sub(r"\d", "N", name) for name in reference.VIEWS}
    assert names == set(BUILT_IN_NAMES) - {"recurrence", "columnN"}


def test_awkward_words():
    assert_same_values(awkward_words(2500))


def test_words_whose_case_was_guessed():
    assert_same_values([kind(w) for w in awkward_words(150) for kind in (UsualGuess, NewGuess)])


def test_a_view_says_whether_it_marks_guesses():
    words = awkward_words(150)
    for name, view in space_of(*FUNCTIONS).views.items():
        guessed = view.describe(list(map(NewGuess, words)))
        assert view.marks_guesses == (guessed != view.describe(words)), name


@pytest.mark.parametrize("joined", [False, True], ids=["summed for each word", "read by key"])
def test_tagging_numbers_the_values_that_training_has_as_strings(weighted, joined):
    """Each value weighs a random whole number, so a token's score shows which values it had."""
    single = [name for name in FUNCTIONS if not re.match("humps|grams|lists.name", name)]
    space = space_of(*([f"{name}+bias" for name in single] if joined else FUNCTIONS))
    sentences = [awkward_words(2500), [chr(point) * 3 for point in range(0, 0x3000, 7)]]
    space.encode([own[::2] for own in sentences], learn=True)
    weights = Layout.whole(space.attributes, 5).zeros()
    weights.whole_rows[:, :5] = np.random.default_rng(0).integers(2**17, size=(space.attributes, 5))
    scores = weighted(space, weights).scored(sentences)[0]
    np.testing.assert_array_equal(scores, space.encode(sentences).scores(weights))


def test_every_character_of_ascii():
    forms = "{0}", "{0}{0}a", "A{0}b", "www.{0}", "http://{0}12"
    assert_same_values([form.format(chr(point)) for form in forms for point in range(128)])


def test_characters_from_all_of_unicode(step=101):
    points = [*range(0x80, 0x250), *range(0x250, 0x10000, step), *range(0x10000, 0x110000, 4999)]
    forms = "{0}", "#{0}{0}", "http{0}://a{0}", "www.{0}", "A{0}1."
    assert_same_values([form.format(chr(point)) for form in forms for point in points])


def test_the_shortcuts_for_ideographs_agree_with_unicode():
    ideographs = list(map(chr, range(0x4E00, 0xA000)))
    for name in ("lower", "shape", "case"):
        assert built_in_view(name).describe(ideographs) == list(map(FUNCTIONS[name], ideographs))


def test_every_pair_that_unicode_composes_is_spelt_as_a_whole():
    """The engine spells a word a character at a time, unless one is known to need its context."""
    parts = (unicodedata.decomposition(chr(point)).split() for point in range(0x20000))
    pairs = [own for own in parts if len(own) == 2 and own[0][0] != "<"]
    words = ["".join(chr(int(point, 16)) for point in own) for own in pairs]
    words += [first + chr(point) for first in "ᄀ가ㄱ" for point in range(0x1100, 0x1200)]
    words += [first + chr(point) for first in "ᄀ가ﾊ" for point in range(0x3131, 0x3190)]
    words += [first + chr(point) for first in "ᄀ가ﾊ" for point in range(0xFF61, 0xFFE0)]
    assert sum(len(reference.lower(word)) == 1 for word in words) > 1000
    assert built_in_view("lower").describe(words) == list(map(reference.lower, words))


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
    # One slip in a word of each kind, and words at the limit of their length.
    for word in KINDS_OF_WORD * 500:
        place = chance.randrange(len(word) + 1)
        slip = chance.choice([*parts, *"9٣ \n\x1cK\u212aſ", "", ""])
        words.append(word[:place] + slip + word[place + chance.randrange(3) :])
    words += ["a" * length + "@b.co" for length in range(247, 252)]
    wanted = list(map(reference.token_kind, words))
    assert built_in_view("tokenkind").describe(words) == wanted
    assert all(wanted.count(kind) > 100 for kind in reference.KINDS)

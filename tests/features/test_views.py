"""The built-in views in C against the Python functions that define them."""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crfner.features.handcrafted import BUILT_IN_NAMES, built_in_view, describe_together

SIZED = [name[:-1] for name in BUILT_IN_NAMES if name.endswith("N") and name != "columnN"]
NAMES = [name for name in BUILT_IN_NAMES if not name.endswith("N")]
NAMES += [f"{name}{size}" for name in SIZED for size in (1, 3, 9)]
RULES = tuple(built_in_view(name).rule for name in NAMES)
PIECES = [
    *"aazZAAxXd019@#^`-. \t\x1c\0\x7féİſßǅＡ①٣…北\u0301\ud800👍",
    *("http://", "HTTPS://", "www.", "http:/", "RT", "McK", "aaaaa", "B" * 37, "c1" * 31),
]


def assert_same_values(words):
    for name, rule, values in zip(NAMES, RULES, describe_together(RULES, words), strict=True):
        for word, value in zip(words, values, strict=True):
            assert value == rule.function(word), (name, word)


def test_awkward_words(count=4000):
    chance = random.Random(0)
    few = (chance.sample(PIECES, chance.randint(1, 5)) for _ in range(count))
    assert_same_values(["".join(chance.choices(own, k=chance.randint(0, 9))) for own in few])


def test_every_character_of_ascii():
    forms = "{0}", "{0}{0}a", "A{0}b", "www.{0}", "http://{0}12"
    assert_same_values([form.format(chr(point)) for form in forms for point in range(128)])


@given(st.lists(st.text() | st.text(st.characters(max_codepoint=127), max_size=140), max_size=4))
def test_any_words(words):
    assert_same_values(words)


def test_values_made_from_a_numpy_string_are_plain_strings():
    assert type(built_in_view("lower").describe([np.str_("oak")])[0]) is str

"""`tag` says once that its input is in a script that the model has hardly seen."""

import pytest

from crfner.text.scripts import ScriptWatch, script_of

RUSSIAN = "Иван Петров живёт в Москве"


def test_letters_have_unicodes_scripts():
    assert list(map(script_of, "aéＡЖ北々かｶ한กᨠܐᐊ")) == [
        *("Latin", "Latin", "Latin", "Cyrillic", "Han", "Han", "Hiragana", "Katakana"),
        *("Hangul", "Thai", "Tai Tham", "Syriac", "Canadian Aboriginal"),
    ]
    assert set(map(script_of, "1 ー😀𝐀\u0301")) == {None}


def test_a_few_foreign_words_in_training_are_not_enough():
    assert ScriptWatch(["water"] * 500 + ["вода"], by_character=False).seen == ["Latin"]


@pytest.mark.parametrize(
    "text", [f"{RUSSIAN}\n", f"{RUSSIAN}\nThe road is closed\n" * 9001], ids=["line", "batches"]
)
def test_tag_warns_once(text, tagger_file, cli):
    result = cli("tag", tagger_file, stdin=text)
    assert result.stderr.count("Cyrillic") == 1
    assert len(result.stdout.splitlines()) == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "They call the river Волга or Итиль in the old maps\n" * 50,
        "😀😀😀😀😀😀😀😀😀😀😀😀 1234567890\n",
        f"{RUSSIAN}\n" + "The road by the old mill is closed again\n" * 8,
        "спасибо\n",
    ],
    ids=["words", "emoji", "one line of nine", "one word"],
)
def test_foreign_words_and_emoji_bring_no_warning(text, tagger_file, cli):
    assert cli("tag", tagger_file, stdin=text).stderr == ""

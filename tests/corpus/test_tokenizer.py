import json
import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crfner.corpus.sentence import Sentence
from crfner.corpus.tokenizer import Tokenizer
from crfner.model.allowed import word_places

FAMILY = "👨\u200d👩\u200d👧"
SWITCHES = [name for name in Tokenizer().to_json() if name != "abbreviations"]
AWKWARD = st.text(
    st.sampled_from(list("an't.s-1/@#:& \t\x1c\xa0\u3000\u0301\u200d\ufe0f’北カ👍🏽🇺"))
    | st.characters()
)


def fitted(*lines):
    return Tokenizer.fit(Sentence(line.split()) for line in lines)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't use I-10, O'Brien's out.", "Do n't use I-10 , O'Brien 's out ."),
        ("(see https://a.example/x?y=1).", "( see https://a.example/x?y=1 ) ."),
        ("Dr. Li of the U.S. at 10:30...", "Dr. Li of the U.S. at 10:30 ..."),
        ("@a_b: #flood $1,200.50 jo.b@x.org", "@a_b : #flood $ 1,200.50 jo.b@x.org"),
        (
            f"cafe\u0301s{FAMILY}👍🏽🇺🇸🇫🇷1\ufe0f\u20e3",
            f"cafe\u0301s {FAMILY} 👍🏽 🇺🇸 🇫🇷 1\ufe0f\u20e3",
        ),
        ("हिन्दी में, 서울에서", "हिन्दी में , 서울에서"),
        ("我用iPhone6。東京タワーへ", "我 用 iPhone6 。 東 京 タワー へ"),
    ],
)
def test_default_splitting(text, tokens):
    assert Tokenizer().split(text) == tokens.split()


@given(AWKWARD, st.fixed_dictionaries({name: st.booleans() for name in SWITCHES}))
def test_every_character_but_white_space_lands_in_one_token(text, switches):
    tokenizer = Tokenizer(**switches)
    tokens = tokenizer.split(text)
    assert "".join(tokens) == "".join(text.split())
    assert tokens == [text[start:end] for start, end in tokenizer.offsets(text)]
    assert all(tokens)


def test_opposite_habits_are_learnt():
    text = "#rain isn't over &amp; Ed's low-lying Elm Ct. floods!!"
    whole = "#rain isn't over &amp; Ed's low-lying Elm Ct. floods !!"
    apart = "# rain is n't over & amp ; Ed 's low - lying Elm Ct . floods ! !"
    for habit in (whole, apart):
        assert fitted(*[habit] * 3).split(text) == habit.split()


def test_a_spaced_dash_in_the_original_text_is_no_evidence_of_splitting():
    def sentence(text, offsets):
        return Sentence(["east", "-", "west"], text=text, offsets=offsets)

    spaced = sentence("east - west", ((0, 4), (5, 6), (7, 11)))
    cut = sentence("east-west", ((0, 4), (4, 5), (5, 9)))
    assert Tokenizer.fit([spaced] * 9).split("up-town") == ["up-town"]
    assert Tokenizer.fit([cut] * 9).split("up-town") == ["up", "-", "town"]


def test_character_corpora_give_a_token_for_each_code_point():
    tokenizer = Tokenizer.fit([Sentence("我在北京ok")])
    assert tokenizer.by_character
    assert tokenizer.offsets("ab\u3000👍🏽") == [(0, 1), (1, 2), (3, 4), (4, 5)]


def test_a_corpus_of_chinese_words_takes_segmented_text_as_it_is():
    tokenizer = fitted("我们 在 北京 工作")
    assert tokenizer.split("他们 去 上海") == ["他们", "去", "上海"]
    assert tokenizer.split("去上海") == ["去", "上", "海"]


def test_stored_switches_round_trip_and_cannot_carry_a_pattern():
    for tokenizer in (fitted("# rain on Elm Ct. again"), Tokenizer(by_character=True)):
        assert Tokenizer.from_json(json.loads(json.dumps(tokenizer.to_json()))) == tokenizer
    for stored in ({"abbreviations": ["(a+)+"]}, {"urls": "yes"}, {"pattern": True}):
        with pytest.raises(ValueError, match="tokenizer"):
            Tokenizer.from_json(stored)


@pytest.mark.parametrize("unit", ["a.", "a+", "a", "n'", "www.", "1,", "🇺", "\u0301", "北", "a@"])
def test_long_repetitions_finish(unit):
    text = unit * 20_000
    assert "".join(Tokenizer().split(text)) == text
    assert all(end <= len(text) for _, end in unbreakable_runs(text))


def unbreakable_runs(text):
    codes = word_places([text]).codes.tobytes()  # 1 for a character that goes on with a run
    return [(run.start() - 1, run.end()) for run in re.finditer(b"\1+", codes)]


def test_unbreakable_runs():
    runs = ["iPhone6", "3.14", "１２．５", "http://t.cn/a?b=1", "jo@x.org", FAMILY, "葛\U000e0100"]
    text = "见" + "，和".join(runs) + "的a与5 %"
    assert [text[start:end] for start, end in unbreakable_runs(text)] == runs


@given(AWKWARD)
def test_runs_are_ordered_and_hold_no_white_space(text):
    runs = list(unbreakable_runs(text))
    assert all(end <= start for (_, end), (start, _) in pairwise(runs))
    assert all(len(text[a:b]) > 1 and text[a:b].split() == [text[a:b]] for a, b in runs)


def test_harveyner_habits(data):
    from crfner.formats.reading import read

    corpus = read(data / "harvey" / "tweets.train.bio")
    tokenizer = Tokenizer.fit(corpus)
    text = "RT @a_b: #Harvey can't close I-45 &amp; low-lying roads! https://t.co/x1"
    tokens = "RT @a_b : # Harvey ca n't close I-45 & amp ; low - lying roads ! https://t.co/x1"
    assert tokenizer.split(text) == tokens.split()
    same = sum(tokenizer.split(" ".join(s.tokens)) == list(s.tokens) for s in corpus)
    assert same > 0.88 * len(corpus)

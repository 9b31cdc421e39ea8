"""What a caller may pass, and what is said of the rest."""

from dataclasses import replace

import numpy as np
import pytest

import crfner
from crfner import CrfnerError, CrfnerWarning, Group, Sentence, Span
from crfner.model import predictor

TOKENS = ["along", "Sable", "Creek"]
CORPUS = [Sentence(TOKENS, (Span(1, 3, "RIVER"),), (("IN", "NNP", "NNP"),))]
QUICK = {"epochs": 2}


def test_numpy_values_and_plain_tuples_give_the_same_file(tmp_path):
    crfner.train(CORPUS, CORPUS, settings={**QUICK, "rate": 0.25}, seed=3).save(tmp_path / "plain")
    span = np.int64(1), np.int32(3), np.str_("RIVER")
    odd = Sentence(np.array(TOKENS), [span], np.array(CORPUS[0].columns))
    settings = {"epochs": np.int64(2), "rate": np.float32(0.25)}
    crfner.train(iter([odd]), (odd,), settings=settings, seed=np.int64(3)).save(tmp_path / "odd")
    assert (tmp_path / "odd").read_bytes() == (tmp_path / "plain").read_bytes()


@pytest.mark.parametrize("span", [(1, 3, 5), (1, 3, ""), (1.5, 3, "X"), "B-X", (7, 9, "X")])
def test_a_bad_span_is_refused_with_its_place(span):
    bad = [*CORPUS, Sentence(TOKENS, (span,))]
    with pytest.raises(CrfnerError, match="sentence 2 of the training corpus"):
        crfner.train(bad)
    with pytest.raises(CrfnerError, match="sentence 2 of the dev corpus"):
        crfner.train(CORPUS, bad)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"seed": -1}, "seed must"),
        ({"seed": None}, "seed must"),
        ({"n_jobs": "2"}, "number of jobs"),
        ({"features": ["words"]}, "features names"),
        ({"groups": [len]}, "groups must"),
        ({"groups": [Group("g", len), Group("g", str)]}, "two of your groups"),
        ({"curriculum": 3}, "unknown curriculum"),
        ({"settings": {"epochs": 10**30}}, "at most"),
        ({"settings": {"iterations": 10**30}}, "at most"),
    ],
)
def test_a_bad_option_is_named(options, complaint):
    with pytest.raises(CrfnerError, match=complaint):
        crfner.train(CORPUS, **options)


def test_a_bad_argument_is_not_blamed_on_the_file(tagger_file):
    with pytest.raises(CrfnerError, match=r"^groups must be a list"):
        crfner.load(tagger_file, groups=Group("g", len))


@pytest.mark.parametrize("settings", [{"l1": 0.1}, {"algorithm": "lbfgs", "dropout": 0.1}])
def test_a_setting_of_the_other_algorithm_is_not_silently_ignored(settings):
    with pytest.warns(CrfnerWarning, match="has no effect"):
        crfner.train(CORPUS, settings={**QUICK, **settings})


def test_continuing_a_model_of_words_on_characters_warns(tagger):
    characters = [Sentence(list("我在北京很好"), (Span(2, 4, "AREA"),))]
    with pytest.warns(CrfnerWarning, match="into words, but this corpus is of characters"):
        crfner.train(characters, init=tagger, settings=QUICK)


def test_tokens_may_come_in_any_ordered_container(tagger):
    sentences = [np.array(TOKENS), iter(TOKENS), tuple(TOKENS), Sentence(np.array(TOKENS))]
    assert tagger.predict(iter(sentences)) == [["O", "B-RIVER", "I-RIVER"]] * 4


@pytest.mark.parametrize(
    "given", [np.array(TOKENS), [set(TOKENS)], [{"word": "Sable"}], [None], CORPUS[0]]
)
def test_what_would_be_misread_as_sentences_is_refused(tagger, given):
    with pytest.raises(CrfnerError):
        tagger.predict(given)


@pytest.mark.parametrize("fixed", [["O", None, None], {"1": "O"}])
def test_fixed_tags_must_map_indices(tagger, fixed):
    with pytest.raises(CrfnerError, match="fix"):
        tagger.predict([TOKENS], fixed=[fixed])


def test_a_word_that_a_group_fails_on_spoils_no_other_call():
    meanwhile = []

    def second(word):
        while meanwhile:
            meanwhile.pop()()
        return word[1]

    def fail():
        with pytest.raises(CrfnerError, match=r"arguments.py:\d+: group 'second' failed on 'I'"):
            tagger.predict([["I"]])

    tagger = crfner.train(CORPUS, groups=[Group("second", second)])
    wanted = replace(tagger).scored([TOKENS])[0]
    meanwhile.append(fail)  # in the midst of the next call, as another thread might
    np.testing.assert_array_equal(tagger.scored([TOKENS])[0], wanted)
    assert not meanwhile
    fail()
    assert tagger.predict([TOKENS]) == [["O", "B-RIVER", "I-RIVER"]]


@pytest.mark.parametrize(("length", "times"), [(6, 1), (60_000, 5)])
def test_long_tokens_count_towards_the_size_of_the_cache(monkeypatch, length, times):
    """A group is asked about a word again only when the cache has started afresh."""
    monkeypatch.setattr(predictor, "_CACHE_BYTES", 100_000)
    asked, settings = [], {**QUICK, "caseless": 0}
    tagger = crfner.train(CORPUS, groups=[Group("notes", asked.append)], settings=settings)
    for number in range(10):
        tagger.predict([["probe", str(number) * length]])
    assert asked.count("probe") == times


@pytest.mark.parametrize("dtype", [None, object, "string", "category"])
def test_a_pandas_column_may_have_gaps(tagger, dtype):
    pandas = pytest.importorskip("pandas")
    texts = ["along Sable Creek", None, float("nan"), "Water is over Corliss Road"]
    expected = [tagger.extract(texts[0]), [], [], tagger.extract(texts[3])]
    table = pandas.DataFrame({"text": pandas.Series(texts, index=[9, 7, 5, 3], dtype=dtype)})
    assert tagger.extract_many(table["text"]) == tagger.extract_many(texts, n_jobs=2) == expected
    assert expected[0] and expected[3]
    with pytest.raises(CrfnerError, match="one column"):
        tagger.extract_many(table)
    with pytest.raises(CrfnerError, match=r"texts\[1\] is 911"):
        tagger.extract_many(["a", 911])

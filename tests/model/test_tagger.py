import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

import crfner
from crfner.model.inspection import explain

TEXT = "🌊 Water is over   Corliss Road near Sable Creek!"


def test_entities_point_into_the_text(tagger):
    entities = tagger.extract(TEXT)
    assert entities and tagger.extract(" ") == []
    for entity in entities:
        assert TEXT[entity.start : entity.end] == entity.text
        assert 0 < entity.confidence <= 1


def test_tags_and_spans_agree_by_seqevals_reading(tagger, sample):
    tagged = tagger.predict([list(sentence.tokens) for sentence in sample["test"]])
    for tags, spans in zip(tagged, tagger.find_spans(sample["test"]), strict=True):
        assert get_entities(tags) == [(name, start, end - 1) for start, end, name in spans]


@given(st.lists(st.lists(st.sampled_from(["Sable", "Creek", "at", ""]) | st.text(), max_size=8)))
def test_any_tokens_get_legal_tags(tagger, sentences):
    for tokens, tags in zip(sentences, tagger.predict(sentences), strict=True):
        assert len(tags) == len(tokens)
        assert all(b[0] != "I" or a[1:] == b[1:] for a, b in pairwise(["O", *tags]))


def test_confidence_is_the_sum_over_the_paths_that_hold_the_span(tagger):
    sentence = crfner.Sentence(["Sable", "Creek", "rising"])
    paths = tagger.predict_nbest(sentence, 1000)
    assert sum(chance for _, chance in paths) == pytest.approx(1, abs=1e-4)
    ((span,),), ((entity,),) = tagger.find_spans([sentence]), tagger.find_entities([sentence])
    wanted = (span.type, span.start, span.end - 1)
    holding = sum(chance for tags, chance in paths if wanted in get_entities(tags))
    assert entity.confidence == pytest.approx(holding, abs=1e-4)


def test_fixed_tags_give_the_best_path_that_has_them(tagger):
    tokens, fixed = ["near", "Sable", "Creek"], {2: "I-ROAD"}
    wanted = next(tags for tags, _ in tagger.predict_nbest(tokens, 1000) if tags[2] == "I-ROAD")
    free = tagger.predict([tokens])[0]
    assert tagger.predict([tokens, tokens], fixed=[None, fixed]) == [free, wanted] != [free, free]
    assert tagger.predict_nbest(tokens, 1, fixed=fixed)[0][0] == wanted


@pytest.mark.parametrize("fixed", [{0: "I-ROAD"}, {0: "O", 1: "I-ROAD"}, {5: "O"}, {0: "B-SHIP"}])
def test_impossible_fixed_tags_are_refused(tagger, fixed):
    with pytest.raises(crfner.CrfnerError):
        tagger.predict([["a", "b"]], fixed=[fixed])


@pytest.mark.parametrize("given", ["Sable Creek", ["Sable", "Creek"], [[("Sable", "NNP")]]])
def test_what_is_not_a_list_of_token_lists_is_refused(tagger, given):
    with pytest.raises(crfner.CrfnerError):
        tagger.predict(given)


def test_threads_files_and_pickles_change_nothing(tagger, tagger_file, sample, monkeypatch):
    sentences = [[*s.tokens, f"new{n}"] for n in range(40) for s in sample["test"]]
    wanted = tagger.predict(sentences)
    monkeypatch.setattr("crfner.model.predictor._BATCH_TOKENS", 999)
    assert crfner.load(tagger_file).predict(sentences, n_jobs=3) == wanted
    shared = pickle.loads(pickle.dumps(tagger))
    with ThreadPoolExecutor(6) as pool:
        assert [tags for (tags,) in pool.map(lambda s: shared.predict([s]), sentences)] == wanted


def test_a_sentence_of_a_hundred_thousand_tokens(tagger):
    clause = ["Water", "is", "over", "Corliss", "Road", "and", "it", "is", "rising", "."]
    entities = tagger.extract(" ".join(clause * 10_000))
    assert [entity.text for entity in entities] == ["Corliss Road"] * 10_000


def test_an_explanation_names_the_evidence(tagger):
    creek = explain(tagger, ["along", "Sable", "Creek"], 99)[2]
    assert creek["label"] == "E-RIVER" and creek["probability"] > creek["rival_probability"]
    assert dict(creek["features"])["lists.name[0]=water"] > 0

"""Scripts without spaces: raw text gets the entities that its words would."""

import json
import pickle
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crfner
from crfner import Sentence, Span
from crfner.corpus.schemes import spans_from_tags
from crfner.corpus.tokenizer import Tokenizer
from crfner.experiments.distillation import choose_text, model_labelled
from crfner.experiments.systems import Loaded
from crfner.experiments.teachers import teacher_of
from crfner.formats.streaming import Passage
from crfner.model.segmenter import Segmenter
from crfner.text.unspaced import Words
from crfner.training import pipeline
from crfner.training.corpus import training_corpus
from crfner.training.feature_choice import choose_features
from crfner.training.student import train_student

THAI = Path(__file__).parent / "cases" / "unspaced-thai.conll"
TEXT, PLACE = "ฉันไปหนองฟ้าใสเมื่อวาน", (5, 14, "LOC")
WORDS = ["ฉัน", "ไป", "หนองฟ้าใส", "เมื่อวาน"]


def found(model, text):
    return [(entity.start, entity.end, entity.type) for entity in model.extract(text)]


def split(words, text):
    return words.cut(Tokenizer(), [text])[0]


class Cutting:
    """A segmenter that cuts everywhere, or nowhere."""

    def __init__(self, everywhere):
        self.everywhere = everywhere

    def word_starts(self, pieces):
        return np.full(sum(map(len, pieces)), self.everywhere)


@pytest.fixture(scope="module")
def corpus():
    return crfner.read(THAI)


@pytest.fixture(scope="module")
def thai(corpus):
    return crfner.train(corpus)


@pytest.fixture(scope="module")
def thai_file(thai, tmp_path_factory):
    thai.save(path := tmp_path_factory.mktemp("thai") / "thai.crfner")
    return path


def test_raw_thai_gets_its_entities_from_a_stored_model(thai, thai_file):
    for model in thai, crfner.load(thai_file), pickle.loads(pickle.dumps(thai)):
        assert found(model, TEXT) == [PLACE]
        assert found(model, " ".join(WORDS)) == [(7, 16, "LOC")]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("เมื่อน้ำมา", ["เมื่", "อ", "น้ำ", "มา"]),
        ("ເມືອງ", ["ເມື", "ອ", "ງ"]),
        ("ខ្មែរ", ["ខ្មែ", "រ"]),
        ("မန္တလေး", ["မ", "န္တ", "လေး"]),
        ("か\u3099き葛\U000e0100", ["か\u3099", "き", "葛\U000e0100"]),
    ],
)
def test_no_word_starts_with_a_vowel_sign_or_ends_before_its_consonant(text, tokens):
    assert split(Words(Cutting(True)), text) == split(Words(), text) == tokens


def test_the_tokenizer_splits_what_lies_between():
    tokens = ["ไป", "iPhone", "ราคา", "1,500.50", "ที่", "https://a.th/b", "นะ", "😀", "!"]
    assert split(Words(Cutting(False)), "".join(tokens)) == tokens
    assert split(Words(Cutting(False), joining="0"), "1998年，Q版") == ["1998年", "，", "Q", "版"]


def test_text_that_was_split_into_words_keeps_them():
    words = ["私", "は", "東京", "に", "行く", "と", "も", "を", "の", "で"]
    assert split(Words(Cutting(True), space="_"), " ".join(words)) == words


@given(
    st.lists(st.text("กเา่ำ東かa1._ \n\u00a0\u200d\u0301😀\0\x1c\ud800", max_size=12), max_size=4),
    st.booleans(),
    st.sampled_from([None, "_"]),
)
def test_tokens_cover_each_text_whatever_its_neighbours(texts, everywhere, space):
    words = Words(Cutting(everywhere), "0.", space)
    cut = words.cut(Tokenizer(), texts)
    assert list(cut) == [split(words, text) for text in texts]
    for text, tokens in zip(texts, cut, strict=True):
        assert all(tokens) and "".join("".join(tokens).split()) == "".join(text.split())


@pytest.mark.parametrize("space", ["_", "<space>", " "])
def test_a_real_space_is_the_token_that_the_corpus_has_for_it(space, corpus, cli, tmp_path):
    names = [Sentence(("ฉัน", "ชอบ", "ดาว", space, "ทอง", space, "มาก"), (Span(2, 5, "PER"),))] * 3
    model = crfner.train([*corpus, *names])
    assert found(model, "ฉันชอบดาว  ทอง มาก") == [(6, 14, "PER")]
    model.save(tmp_path / "model")
    rows = cli("tag", tmp_path / "model", "--to", "conll", stdin="ฉันชอบดาว  ทอง มาก\n").stdout
    assert [row.split("\t")[0] for row in rows.strip().split("\n")] == list(names[0].tokens)


def test_plain_tags(corpus):
    model = crfner.train([s.with_tags([f"T{i}" for i in range(len(s.tokens))]) for s in corpus])
    tagged = [(entity.text, entity.type) for entity in model.extract(TEXT)]
    assert tagged == [(word, f"T{index}") for index, word in enumerate(WORDS)]


def test_a_continued_model_knows_old_and_new_words(thai, corpus, tagger):
    new = [Sentence(("เรา", "ถึง", "เกาะลมเย็น", "แล้ว"), (Span(2, 3, "LOC"),))] * 5
    continued = crfner.train(new, init=thai)
    assert continued.splitter.split([TEXT, "เราถึงเกาะลมเย็นแล้ว"]) == [WORDS, list(new[0].tokens)]
    english = [Sentence(("to", "Eskmoor"), (Span(1, 2, "LOC"),))]
    assert crfner.train(english, init=thai).words.finder is thai.words.finder
    assert crfner.train(corpus, init=tagger).splitter.split([TEXT]) == [WORDS]


def export(corpus, path, ending=""):
    records = []
    for each in corpus:
        edges = [len("".join(each.tokens[:index])) for index in range(len(each.tokens) + 1)]
        label = [[edges[start], edges[end], kind] for start, end, kind in each.spans]
        records.append(json.dumps({"text": "".join(each.tokens) + ending, "label": label}))
    path.write_text("\n".join(records), "utf-8")
    return crfner.read(path)


@pytest.mark.parametrize("ending", ["", " said the English half of this longer message"])
def test_labelled_raw_text_trains_and_is_scored_as_it_is_tagged(ending, thai, corpus, tmp_path):
    raw = export(corpus, tmp_path / "spans.jsonl", ending)
    own = crfner.train(raw)
    assert own.words.finder is None  # the file shows no words, and its cuts would give labels away
    assert found(own, TEXT + ending) == [PLACE]
    assert own.predict([WORDS]) == [["O", "O", "B-LOC", "O"]]
    for model in own, thai:
        gold, predicted, unreachable = model.answer(raw)
        for each, spans in zip(gold, predicted, strict=True):
            scored = [(each.offsets[a][0], each.offsets[b - 1][1], kind) for a, b, kind in spans]
            assert scored == found(model, each.text)
        assert any(predicted) and not unreachable


def test_raw_text_beside_words_teaches_the_segmenter_nothing(thai, corpus, tmp_path):
    model = crfner.train([*corpus, *export(corpus, tmp_path / "spans.jsonl")])
    assert model.words.finder.provenance["data"] == thai.words.finder.provenance["data"]


def test_a_lexicon_is_split_into_the_same_words(corpus, tmp_path):
    (tmp_path / "list.txt").write_text("ไปตลาด\n", "utf-8")
    (tmp_path / "set.toml").write_text(
        'extends = "words"\n[resources]\nown = { lexicon = "list.txt" }\n'
        '[groups.own]\ntemplates = ["own.tag"]\n'
    )
    model = crfner.train(corpus, features=tmp_path / "set.toml")
    assert model.space.resources["own"].entries()[0] == [("ไป", "ตลาด")]


def test_commands_show_the_words(thai_file, cli):
    rows = cli("tag", thai_file, "--to", "conll", stdin=TEXT + "\n").stdout
    assert rows.split()[::2] == WORDS
    explained = json.loads(cli("inspect", thai_file, TEXT, "--json").stdout)
    assert [each["token"] for each in explained["tokens"]] == WORDS
    chosen = cli("suggest", thai_file, "-", stdin=f"{TEXT}\nเขาไปดอยเมฆทองมาก\n").stdout
    assert [task["data"]["text"] for task in json.loads(chosen)] == ["เขาไปดอยเมฆทองมาก"]


def test_spacy(thai_file):
    nlp = pytest.importorskip("spacy").blank("xx")
    nlp.add_pipe("crfner", config={"model": str(thai_file)})
    assert [(e.start_char, e.end_char, e.label_) for e in nlp(TEXT).ents] == [PLACE]


def test_no_segmenter_is_trained_for_a_study_or_a_few_words(sample, corpus, cli, monkeypatch):
    monkeypatch.setattr(pipeline, "_train_segmenter", None)
    assert crfner.train([*sample["train"], *corpus[:3]], settings={"epochs": 1}).words is None
    cli("ablate", THAI, "--folds", 2, "--seeds", 2, "--set", "epochs=1", "--jobs", 1)


def test_a_model_of_words_reads_characters_as_words(thai):
    assert isinstance(thai.words.finder, Segmenter)
    (tags,) = thai.predict([list(TEXT)])
    assert tags == ["O"] * 5 + ["B-LOC"] + ["I-LOC"] * 8 + ["O"] * 8


@pytest.fixture(scope="module")
def chinese():
    corpus = crfner.read(crfner.datasets.SAMPLE_FOLDER / "chinese.conll")
    return corpus, crfner.train(corpus)


def in_words(sentence):
    """Each entity is a word, and the rest is in twos."""
    inside = {at for start, end, _ in sentence.spans for at in range(start + 1, end)}
    edges = {edge for span in sentence.spans for edge in span[:2]}
    edges = sorted(edges.union(range(0, len(sentence.tokens), 2), [len(sentence.tokens)]) - inside)
    words = tuple("".join(sentence.tokens[a:b]) for a, b in pairwise(edges))
    spans = (Span(edges.index(a), edges.index(b), kind) for a, b, kind in sentence.spans)
    return Sentence(words, tuple(spans))


def test_a_model_of_characters_reads_words_as_characters(chinese):
    corpus, model = chinese
    words = list(map(in_words, corpus))
    right = [each.spans for each in words]
    assert model.find_spans(corpus) == [each.spans for each in corpus]
    assert model.find_spans(words) == right
    assert model.answer(words)[:2] == (words, right)
    tags = model.predict([each.tokens for each in words])
    assert [spans_from_tags(own) for own in tags] == right
    assert [model.predict_nbest(each.tokens, 3)[0][0] for each in words] == tags
    first = next(each for each in words if each.spans)
    at = first.spans[0].start
    assert model.predict([first.tokens], fixed=[{at: "O"}])[0][at] == "O"
    assert replace(model, long_tokens=None).find_spans(words) != right  # as an older file answers


def test_an_entity_takes_all_of_a_given_word_and_shares_it_with_none(chinese):
    corpus, model = chinese
    sentence = next(each for each in corpus if len(each.spans) > 1)
    word = "".join(sentence.tokens)
    (entities,) = model.find_entities([Sentence((word,))])
    assert [entity[:2] for entity in entities] == [(word, sentence.spans[0].type)]


def test_plain_tags_of_characters_give_a_word_that_of_its_first(chinese):
    tagged = [s.with_tags(["ab"[ord(c) % 2] for c in s.tokens]) for s in chinese[0]]
    model, words = crfner.train(tagged), in_words(chinese[0][0]).tokens
    assert model.predict([words]) == [["ab"[ord(word[0]) % 2] for word in words]]


@pytest.mark.parametrize("as_raw", [False, True])
def test_a_student_is_taught_the_words_of_raw_text(as_raw, thai, corpus, tmp_path):
    few = training_corpus(export(corpus, tmp_path / "raw.jsonl") if as_raw else corpus)
    untaught, text = crfner.train(few), "".join(WORDS) + "ฉันไปตลาดฝนตกหนักมากที่นี่"
    plain = choose_text([Passage(1, text)], few, (), 100, splitter=untaught.splitter)
    teacher = teacher_of("teacher", Loaded(thai, thai.splitter), "thai")
    (taught,) = model_labelled(teacher, plain, few, {})
    assert ["".join(taught.mention(span)) for span in taught.spans] == [WORDS[2]]
    student = train_student(few, [taught], None, choose_features(None, few), {})
    assert student.splitter.split([text]) == [list(taught.tokens)]

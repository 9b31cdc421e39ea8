"""The feature sets `contextual` and `vectors`, from the command line to a stored model."""

import json
import pickle
import shutil
import socket
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import crfner
from crfner.corpus.language import language_of
from crfner.corpus.sentence import Sentence
from crfner.datasets import SAMPLE_FOLDER
from crfner.features.feature_set import read_feature_set
from crfner.resources.encoder.encoder import Encoder
from crfner.training.feature_choice import choose_features

TRAIN, DEV = SAMPLE_FOLDER / "dev.conll", SAMPLE_FOLDER / "test.conll"
TEXTS = {
    "english": ["The water is over the road at Sable Creek"],
    "chinese": ["林晓舟在云溪镇开了一家书店ok", "我们 明天 去 上海"],
    "german": ["Das Wasser steht auf der Straße und steigt", "DIE STRASSE IST NICHT FREI"],
    "spanish": ["El agua cubre las calles y los campos de la ciudad"],
    "other": [
        "A água cobre as ruas e os campos da cidade que se vê",  # Portuguese
        "A auga cobre as rúas e os campos por unha semana",  # Galician
        "L' aigua cobreix els carrers de la ciutat i les places",  # Catalan
        "L' acqua copre la strada con un metro di fango",  # Italian
        "L' agua tapa los campos y les cais pa siempre",  # Asturian
        "Il y a de la pluie sur les routes",
        "Dat Water steiht op de Straat und geiht nich weg",  # Low German
        "S Wasser isch uf de Strass und das gaht nöd weg",  # Swiss German
        "Het water is over de weg of in de sloot",
        "Das Wasser steht was höher",
        "東京の道路は水に沈んだ",
        "1 2",
    ],
}


@pytest.fixture
def option(tiny_encoder):
    return "--encoder", f"hf:{tiny_encoder('roberta')[0]}"


@pytest.fixture
def encoded(monkeypatch, tmp_path, tiny_encoder):
    """The sentences that reach the network, with an empty cache. Loading tries one word."""
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
    seen, encode = [], Encoder.encode

    def spy(self, sentences):
        seen.extend(sentence for sentence in sentences if len(sentence) > 1)
        return encode(self, sentences)

    monkeypatch.setattr(Encoder, "encode", spy)
    return seen


@pytest.mark.parametrize(("language", "text"), [(k, t) for k in TEXTS for t in TEXTS[k]])
def test_the_corpus_chooses_the_model(language, text):
    corpus = [Sentence(text.split() if " " in text else text, (crfner.Span(0, 1, "X"),))]
    assert language_of(corpus) == language
    model = {"english": "/roberta-base", "chinese": "-chinese", "other": "/xlm-roberta-base"}
    (source,) = choose_features("contextual", corpus).resources["encoder"].sources
    assert source.endswith(model.get(language, model["other"]))
    needed = read_feature_set("vectors", "words", language).needed_resources()
    tables = needed["forms"].sources if "forms" in needed else ()
    assert tables == (() if language in ("chinese", "other") else (f"data:{language}-clusters",))
    assert ("chinese_words" in {spec.kind for spec in needed.values()}) == (language == "chinese")


def test_the_public_corpora_are_recognised(data):
    for name, language in [
        ("wnut17/wnut17train.conll", "english"),
        ("harvey/tweets.dev.bio", "english"),
        ("formats/en_ewt-ud-dev.iob2", "english"),
        ("germeval/germ.dev.iob2.gz", "german"),
        ("weibo/weiboNER_2nd_conll.dev", "chinese"),
    ]:
        assert language_of(crfner.read(data / name)) == language


def test_a_set_may_differ_by_language(tmp_path):
    path = tmp_path / "set.toml"
    path.write_text('extends = "words"\ninherited_rate = 0.5\nlanguage.other.without = ["bag"]')
    english, other = (read_feature_set(path, "", language) for language in ("english", "other"))
    assert read_feature_set(path, "", "german") == other
    assert english.groups.keys() - other.groups.keys() == {"bag"}
    assert {group.rate for group in other.groups.values()} == {0.5}
    path.write_text('extends = "words"\nlanguage.french.without = ["bag"]')
    with pytest.raises(crfner.CrfnerError, match="'french'; it takes english, german, spanish"):
        read_feature_set(path, "")


def test_the_model_file_is_all_that_tagging_needs(cli, tiny_encoder, tmp_path, monkeypatch, sample):
    folder = shutil.copytree(tiny_encoder("xlm-roberta")[0], tmp_path / "tiny")
    arguments = "--dev", DEV, "--encoder", f"hf:{folder}", "-o", tmp_path / "model", "--json"
    record = json.loads(cli("train", TRAIN, *arguments, "--set", "epochs=4").stdout)
    assert (record["features"], record["groups"][-1]) == ("contextual", "encoder")
    shutil.rmtree(folder)
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(socket.socket, "connect", None)

    tagger, sentences = crfner.load(tmp_path / "model"), [s.tokens for s in sample["test"]]
    chances = tagger.find_entities([*sentences, []])
    assert not (tmp_path / "empty").exists()
    assert any(chances[:20])
    assert [tagger.find_entities([tokens])[0] for tokens in sentences[:20]] == chances[:20]
    copy = pickle.loads(pickle.dumps(tagger))
    assert copy.find_entities([*sentences, []], n_jobs=3) == chances
    scores = json.loads(cli("evaluate", tmp_path / "model", DEV, "--json").stdout)
    assert scores["micro"]["f1"] == pytest.approx(record["dev_f1"])


def test_the_encoder_alone_can_learn_to_tag(cli, option, tmp_path):
    (tmp_path / "set.toml").write_text('groups.bias.templates = ["bias"]')
    arguments = "train", TRAIN, "--dev", DEV, "--features", tmp_path / "set.toml", "--json"
    arguments += "-o", tmp_path / "model"
    without, with_it = (json.loads(cli(*arguments, *o).stdout)["dev_f1"] for o in ((), option))
    assert with_it > without + 0.1


def test_a_set_may_add_a_second_encoder(cli, option, tiny_encoder, tmp_path):
    path, model = tmp_path / "two.toml", tmp_path / "model"
    path.write_text(
        f"""extends = "contextual"
        resources.second.encoder = 'hf:{tiny_encoder("bert")[0]}'
        groups.second.templates = ["second.vector"]"""
    )
    cli("train", TRAIN, "--features", path, *option, "--set", "epochs=1", "-o", model)
    first, second = crfner.load(model).space.encode([["Sable", "Creek"]]).blocks
    assert (first.table != second.table).any()


def assert_encoded_once(encoded):
    """The training sentences, and about a quarter of them again without their case."""
    sentences = len({sentence.tokens for sentence in crfner.read(TRAIN)})
    assert sentences <= len(encoded) == len(set(map(repr, encoded))) < 1.35 * sentences


def test_neither_threads_nor_the_cache_change_a_model(cli, option, encoded, tmp_path):
    arguments = "train", TRAIN, *option, "--set", "epochs=2"
    cli(*arguments, "--jobs", 3, "-o", tmp_path / "first")
    assert_encoded_once(encoded)
    encoded.clear()
    cli(*arguments, "--jobs", 1, "-o", tmp_path / "again")
    assert not encoded
    assert (tmp_path / "first").read_bytes() == (tmp_path / "again").read_bytes()


def test_a_study_encodes_once_and_has_a_row_for_each_source(cli, option, encoded, tmp_path):
    (tmp_path / "names.txt").write_text("Sable Creek\n")
    (tmp_path / "paths").write_text("01\tcreek\t3\n10\troad\t2\n")
    sources = *option, "--lexicon", tmp_path / "names.txt", "--embedding", tmp_path / "paths"
    table = cli("ablate", TRAIN, *sources, "--folds", 2, "--jobs", 1, "--set", "epochs=1").stdout
    assert [table.count(row) for row in ("encoder", "lexicon", "embedding_clusters")] == [1, 1, 1]
    assert_encoded_once(encoded)


def test_a_study_is_not_resumed_with_an_altered_encoder(cli, tiny_encoder, tmp_path):
    folder, counts = shutil.copytree(tiny_encoder("bert")[0], tmp_path / "tiny"), []
    arguments = "--dev", DEV, "--encoder", f"hf:{folder}", "--seeds", 1, "--jobs", 1
    arguments += "--set", "epochs=1", "-o", tmp_path / "study"
    for family in "bert", "bert", "distilbert":
        shutil.copytree(tiny_encoder(family)[0], folder, dirs_exist_ok=True)
        cli("ablate", TRAIN, *arguments)
        counts.append(len(list((tmp_path / "study" / "runs").iterdir())))
    assert counts == [counts[0], counts[0], 2 * counts[0]]


def test_a_continued_model_gains_an_encoder_and_then_keeps_it(cli, option, tagger_file, tmp_path):
    arguments = "train", TRAIN, "--set", "epochs=1", "--init"
    cli(*arguments, tagger_file, *option, "-o", tmp_path / "one")
    cli(*arguments, tmp_path / "one", "-o", tmp_path / "two")
    one, two = (crfner.load(tmp_path / name).space.resources["encoder"] for name in ("one", "two"))
    assert_array_equal(one.mean, two.mean)
    refusal = cli(*arguments, tmp_path / "one", *option, "-o", tmp_path / "three", fails=True)
    assert "keeps its encoder" in refusal.output


@pytest.mark.parametrize("features", ["contextual", "vectors"])
def test_segmentation(cli, option, tmp_path, features):
    (tmp_path / "words.txt").write_text("我们 明天 去 上海\n他们 去 看 朋友\n" * 10, "utf-8")
    arguments = "--task", "segment", "--features", features, *option, "-o", tmp_path / "model"
    cli("train", tmp_path / "words.txt", *arguments)
    segmenter = crfner.load(tmp_path / "model")
    assert "encoder" in segmenter.space.resources
    assert segmenter.segment_many(["我们去看朋友", ""]) == [["我们", "去", "看", "朋友"], []]


def test_a_matrix_from_a_group_of_your_own_is_read_as_lists_are(sample):
    def rows(tokens):
        return np.array([[len(token) / 5, token.istitle()] for token in tokens])

    def best_paths(function):
        group = crfner.Group("own", sentence=function)
        tagger = crfner.train(sample["dev"], groups=[group], settings={"epochs": 1})
        return tagger.predict_nbest(["Sable", "Creek"])

    assert best_paths(rows) == best_paths(lambda tokens: rows(tokens).tolist())
    with pytest.raises(crfner.CrfnerError, match="NaN or infinity for the token"):
        best_paths(lambda tokens: rows(tokens) * 1e300)


class TestNeighbouringSentences:
    SHORT = ("Sable", "Creek", "rose"), ("It", "fell"), ("Stay", "home")

    @pytest.fixture
    def features(self, option):
        return choose_features(None, crfner.read(TRAIN), encoder=option[1])

    @pytest.fixture
    def tagger(self, features):
        return crfner.train(crfner.read(TRAIN), features=features, settings={"epochs": 2})

    @staticmethod
    def in_documents(path, tmp_path, size=4):
        sentences = path.read_text("utf-8").strip().split("\n\n")
        marked = [f"-DOCSTART- O\n\n{s}" if n % size == 0 else s for n, s in enumerate(sentences)]
        (tmp_path / path.name).write_text("\n\n".join(marked) + "\n", "utf-8")
        return tmp_path / path.name

    @staticmethod
    def vectors(model, sentences, documents=None):
        numbers = documents and np.array(documents, np.int32)
        (block,) = model.space.encode(sentences, documents=numbers).blocks
        return block.table[block.rows]

    def test_a_document_is_read_as_one_input_and_nothing_crosses_its_edges(self, tagger):
        a, b, c = self.SHORT
        given = self.vectors(tagger, [a, b, c, (), a, b, c, a, b], [0, 0, 1, 1, 1, -1, -1, 2, 2])
        assert_array_equal(given, self.vectors(tagger, [a + b, c + a, b, c, a + b]))
        assert (given[:5] != self.vectors(tagger, [a, b])).any(axis=1).all()

    def test_a_long_document_is_read_in_passages_of_whole_sentences(self, tagger):
        spell = tagger.space.resources["encoder"].encoder.spell
        short, long = ("the",) * 15, ("the",) * 41
        assert sum(map(len, spell(short))) == 15  # and the tiny encoder takes 38
        given = self.vectors(tagger, [short, short, short, long, short], [0] * 5)
        assert_array_equal(given, self.vectors(tagger, [short * 2, short, long, short]))

    def test_neither_the_batch_nor_threads_change_a_result(self, tagger, sample):
        texts = ["\n\n".join(s.located[0] for s in sample["test"][n : n + 4]) for n in range(9)]
        found = tagger.find_entities(texts)
        assert any(found)
        assert found == [tagger.extract(text) for text in texts]
        assert found[::-1] == tagger.find_entities(texts[::-1], n_jobs=3)

    def test_training_reads_each_sentence_alone(self, cli, option, encoded, tmp_path):
        arguments = "train", self.in_documents(TRAIN, tmp_path), "--set", "epochs=1"
        cli(*arguments, *option, "-o", tmp_path / "one")
        cli(*arguments, "--init", tmp_path / "one", "-o", tmp_path / "two")
        lengths = {len(sentence.tokens) for sentence in crfner.read(TRAIN)}
        assert set(map(len, encoded)) == lengths - {1}
        assert crfner.load(tmp_path / "two").space.resources["encoder"].passage == 38

    @pytest.mark.parametrize(
        ("marked", "votes", "passage"), [(True, 0, 38), (False, 1, 38), (False, 0, 0)]
    )
    def test_the_saved_model_scores_as_in_training(
        self, cli, option, tmp_path, marked, votes, passage
    ):
        train = self.in_documents(TRAIN, tmp_path) if marked else TRAIN
        dev, model = self.in_documents(DEV, tmp_path), tmp_path / "model"
        arguments = "--dev", dev, *option, "--set", "epochs=2", "--set", f"votes={votes}"
        record = json.loads(cli("train", train, *arguments, "-o", model, "--json").stdout)
        assert crfner.load(model).space.resources["encoder"].passage == passage
        scores = json.loads(cli("evaluate", model, dev, "--json").stdout)
        assert scores["micro"]["f1"] == pytest.approx(record["dev_f1"])

    def test_a_model_that_was_stored_without_them_reads_none(self, tagger):
        views = tagger.space.resources["encoder"]
        tree = {key: value for key, value in views.to_tree(set()).items() if key != "passage"}
        resources = tagger.space.resources | {"encoder": views.from_tree(tree, ())}
        earlier = replace(tagger, space=replace(tagger.space, resources=resources))
        alone = self.vectors(tagger, self.SHORT)
        assert_array_equal(self.vectors(earlier, self.SHORT, [0, 0, 0]), alone)

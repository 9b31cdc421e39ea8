"""The encoder's vectors are checked against transformers', in float32."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from crfner.errors import CrfnerError, CrfnerWarning
from crfner.resources import store
from crfner.resources.encoder import vector_cache
from crfner.resources.encoder.encoder import Encoder, load_encoder
from crfner.resources.encoder.families import FAMILIES, checked_config, read_network
from crfner.resources.encoder.network import Linear
from crfner.resources.encoder.quantising import _in_8_bits
from crfner.resources.encoder.runtime import Runtime
from crfner.resources.hub import find_model

SENTENCE = ["Water", "is", "over", "Harrowgate", "Road", "near", "Winslade-Odell"]


@pytest.fixture(scope="module")
def encoder(tiny_encoder):
    return load_encoder(f"hf:{tiny_encoder('bert')[0]}")


def hidden_states(model, pieces):
    import torch

    with torch.no_grad():
        states = model(torch.tensor([pieces]), output_hidden_states=True).hidden_states
    return [layer[0].numpy() for layer in states]


def encoded(encoder, *sentences):
    return encoder.encode([encoder.spell(tokens) for tokens in sentences])


def relative_error(ours, theirs):
    """Of each token, against how much tokens differ from one another."""
    return np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs.std(axis=0))


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_the_vectors_of_transformers(tiny_encoder, family):
    from transformers import PreTrainedTokenizerFast

    folder, model = tiny_encoder(family)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    cut = tokenizer(" " * (family == "roberta") + " ".join(SENTENCE), add_special_tokens=False)
    marks = ["<s>", "</s>"] if family.endswith("roberta") else ["[CLS]", "[SEP]"]
    opening, closing = tokenizer.convert_tokens_to_ids(marks)
    pieces = [opening, *cut["input_ids"], closing]
    theirs = hidden_states(model, pieces)[2]

    files = find_model(str(folder))
    in_float32 = Runtime(read_network(files, checked_config(files), 2)).run([pieces])[0]
    assert_allclose(in_float32, theirs, atol=1e-4)

    encoder = load_encoder(f"hf:{folder}", layers=2)
    spelling = encoder.spell(SENTENCE)
    assert [piece for own in spelling for piece in own] == cut["input_ids"]
    ends = np.cumsum([len(own) for own in spelling])
    means = np.array([own.mean(axis=0) for own in np.split(theirs[1:-1], ends[:-1])])
    assert relative_error(encoder.encode([spelling])[0], means).max() < 0.1


def test_outlying_components_cost_little_precision(tiny_encoder, tmp_path):
    import copy

    folder, model = tiny_encoder("bert")
    model = copy.deepcopy(model)
    for layer in model.bert.encoder.layer:  # as in RoBERTa, one component dwarfs the others
        layer.attention.output.LayerNorm.bias.data[5] = 60
        layer.intermediate.dense.weight.data[:, 5] = 0.001
        layer.output.dense.bias.data[5] = -60
    model.save_pretrained(tmp_path)
    shutil.copy(folder / "tokenizer.json", tmp_path)
    pieces = list(range(100, 130))
    ours = load_encoder(f"hf:{tmp_path}").runtime.run([pieces])[0]
    assert relative_error(ours, hidden_states(model, pieces)[3]).max() < 0.1


def test_no_pair_of_products_can_overflow_16_bits():
    matrix = np.random.default_rng(0).uniform(-1, 1, (64, 500)).astype(np.float32)
    linear = _in_8_bits(Linear(matrix, np.ones(500), np.zeros(500)))
    pairs = linear.codes.reshape(32, 2, 500).astype(int)
    for worst in pairs.clip(min=0), pairs.clip(max=0):
        assert 255 * np.abs(worst.sum(axis=1)).max() < 2**15
    assert_allclose(linear.codes * linear.scales, matrix, atol=1 / 127)


def test_a_sentence_has_the_same_vectors_alone_as_in_any_batch(encoder, sample):
    sentences = [["a"], SENTENCE * 9, *(sentence.tokens for sentence in sample["dev"])][:60]
    for tokens, in_batch in zip(sentences, encoded(encoder, *sentences), strict=True):
        assert_array_equal(encoded(encoder, tokens)[0], in_batch)


def test_a_long_sentence_is_read_in_windows(encoder, tiny_encoder):
    pieces, (opening, closing, _) = list(range(100, 200)), encoder.marks
    (ours,) = encoder.encode([[[piece] for piece in pieces]])
    assert ours.shape == (100, 64)
    # Windows hold 38 pieces and overlap by half. Each answers for its middle.
    for start, answered in [(0, range(28)), (19, range(28, 47)), (62, range(78, 100))]:
        window = [opening, *pieces[start : start + 38], closing]
        theirs = hidden_states(tiny_encoder("bert")[1], window)[3]
        assert relative_error(ours[answered], theirs[np.array(answered) - start + 1]).max() < 0.1


def test_every_token_has_a_vector(encoder):
    tokens = ["", "\u200d", "☂", "\ud800", "[SEP]", "https://t.co/x1", "a" * 5000]
    spelling, unknown = encoder.spell(tokens), encoder.marks[2]
    assert spelling[:3] == [[unknown]] * 3
    assert encoder.marks[1] not in spelling[4]
    assert spelling[5] == encoder.spell(["url"])[0]
    (vectors,) = encoder.encode([spelling])
    assert np.isfinite(vectors).all() and vectors.any(axis=1).tolist() == [True] * 7


def test_characters_of_running_text_get_no_spaces(tiny_encoder):
    encoder = load_encoder(f"hf:{tiny_encoder('xlm-roberta')[0]}")
    pieces = [piece for own in encoder.spell("rain", by_character=True) for piece in own]
    assert list(map(encoder.pieces.tokenizer.id_to_token, pieces)) == list("rain")


@pytest.mark.parametrize(
    ("change", "layers", "cause"),
    [
        ({"model_type": "deberta-v2"}, None, "of the family deberta-v2; an encoder must be"),
        ({"hidden_act": "relu"}, None, "hidden_act = relu"),
        ({}, 4, "has 3 layers"),
        ({"num_hidden_layers": 4}, None, "lacks the weights layer.3"),
        ({"num_attention_heads": 5}, None, "do not fit together"),
    ],
)
def test_other_networks_are_refused(tiny_encoder, tmp_path, change, layers, cause):
    folder = shutil.copytree(tiny_encoder("bert")[0], tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | change))
    with pytest.raises(CrfnerError, match=cause):
        load_encoder(f"hf:{folder}", layers)


def test_without_the_runtime_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(CrfnerError, match=r"pip install '.\[contextual\]'"):
        load_encoder("hf:any/model")


class TestVectorCache:
    @pytest.fixture
    def cached(self, encoder, tmp_path, monkeypatch):
        """Sentence numbers -> those that had to be encoded. It checks the vectors too."""
        monkeypatch.setenv("CRFNER_CACHE", str(tmp_path))
        self.path, asked, encode = tmp_path / "encoders" / "vectors.sqlite", [], Encoder.encode
        monkeypatch.setattr(Encoder, "encode", lambda e, s: asked.extend(s) or encode(e, s))

        def run(*numbers):
            asked.clear()
            sentences = [[[number]] * 30 for number in numbers]
            found = vector_cache.encode_once(encoder, sentences)
            assert_array_equal(found, encode(encoder, sentences))
            return [sentence[0][0] for sentence in asked]

        return run

    def test_a_sentence_is_encoded_once(self, cached):
        assert cached(10, 11, 10) == [10, 11]
        assert cached(11, 12) == [12]

    def test_another_encoder_has_its_own_entries(self, cached, tiny_encoder):
        cached(10)
        other = load_encoder(f"hf:{tiny_encoder('bert')[0]}", layers=1)
        sentences = [[[10]] * 30]
        assert_array_equal(vector_cache.encode_once(other, sentences), other.encode(sentences))

    def test_damage_is_mended(self, cached):
        cached(10, 11)
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("UPDATE vectors SET content = zeroblob(3840) WHERE rowid = 1")
        assert [cached(10, 11), cached(10, 11)] == [[10], []]
        for content in self.path.read_bytes()[:5000], b"no database" * 100:
            self.path.write_bytes(content)
            assert [cached(10, 11), cached(10, 11)] == [[10, 11], []]

    def test_the_longest_unused_make_room(self, cached, monkeypatch):
        monkeypatch.setattr(store, "MAX_BYTES", 60_000)
        for number in range(20, 60):
            assert cached(10, number)[-1] == number
        assert self.path.stat().st_size < 75_000
        assert cached(10, 59, 20) == [20]

    def test_a_cache_that_cannot_be_written_costs_only_time(self, cached):
        self.path.parent.write_text("a file, where the folder should be")
        with pytest.warns(CrfnerWarning, match="cannot keep"):
            assert cached(10) == [10]

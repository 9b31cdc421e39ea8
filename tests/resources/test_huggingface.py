"""Word pieces are checked against transformers' tokenizers, on vocabularies trained here."""

import json

import numpy as np
import pytest
import tokenizers
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import save_file

from crfner.datasets import SAMPLE_FOLDER
from crfner.errors import CrfnerError
from crfner.resources.hub import find_model
from crfner.resources.huggingface import read_input_embeddings, read_pieces
from crfner.resources.vectors import Vectors

TABLE = "bert.embeddings.word_embeddings.weight"


def trained_tokenizer(scheme):
    tokenizer = {
        "wordpiece": tokenizers.BertWordPieceTokenizer,
        "byte-bpe": lambda: tokenizers.ByteLevelBPETokenizer(add_prefix_space=True),
        "bpe": tokenizers.SentencePieceBPETokenizer,
        "unigram": tokenizers.SentencePieceUnigramTokenizer,
    }[scheme]()
    text = (SAMPLE_FOLDER / "train.conll").read_text("utf-8").splitlines()
    tokenizer.train_from_iterator([*text, "é北京"], vocab_size=400, show_progress=False)
    return tokenizer


@pytest.mark.parametrize("scheme", ["wordpiece", "byte-bpe", "bpe", "unigram"])
def test_an_unknown_word_is_the_mean_of_its_pieces(tmp_path, scheme):
    tokenizer = trained_tokenizer(scheme)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    table = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 6)).astype("f4")
    save_file({TABLE: table}, tmp_path / "model.safetensors")
    vectors = read_input_embeddings(find_model(str(tmp_path)))
    transformers = pytest.importorskip("transformers")
    theirs = transformers.PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "tokenizer.json"))

    words = ["the", "Harrowgate", "underwaters", "Winslade-Odell", "café", "北京", "Route63"]
    expected = [table[theirs(word, add_special_tokens=False)["input_ids"]] for word in words]
    assert_allclose(vectors.lookup(words), [rows.mean(axis=0) for rows in expected], atol=1e-6)
    restored = Vectors.from_tree(vectors.to_tree())
    assert_array_equal([restored.lookup([word])[0] for word in words], vectors.lookup(words))


@pytest.mark.parametrize("file", ["vocab.txt", "tokenizer.json"])
@pytest.mark.parametrize(
    "config",
    [
        {},
        {"do_lower_case": False},
        {"do_lower_case": True, "strip_accents": False},
        {"do_lower_case": False, "strip_accents": True, "tokenize_chinese_chars": False},
    ],
)
def test_a_berts_configuration_is_honoured_as_transformers_honours_it(tmp_path, file, config):
    transformers = pytest.importorskip("transformers")
    pieces = [
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[PAD]",
        "[MASK]",
        "Café",
        "Cafe",
        "café",
        "cafe",
        "北",
        "京",
        "北京",
    ]
    if file == "vocab.txt":
        (tmp_path / file).write_text("\n".join(pieces), "utf-8")
    else:
        numbers = {piece: number for number, piece in enumerate(pieces)}
        tokenizers.BertWordPieceTokenizer(numbers, lowercase=False).save(str(tmp_path / file))
    config = {"tokenizer_class": "BertTokenizer", **config}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    ours = read_pieces(find_model(str(tmp_path)))
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)
    for word in "Café", "北京":
        assert ours.cut(word) == theirs(word, add_special_tokens=False)["input_ids"]


def test_an_older_bert_in_shards_of_bfloat16(tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]\n[unused0]\nrain\n##s\n")
    halves = (np.array([0, 0, 0, 0, 1.5, -2.5], "<f4").view("<u4") >> 16).astype("<u2")
    header = json.dumps({TABLE: {"dtype": "BF16", "shape": [6, 1], "data_offsets": [0, 12]}})
    content = len(header).to_bytes(8, "little") + header.encode() + halves.tobytes()
    (tmp_path / "one.safetensors").write_bytes(content)
    index = {"weight_map": {TABLE: "one.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    vectors = read_input_embeddings(find_model(str(tmp_path)))
    assert len(vectors) == 2
    assert vectors.lookup(["Rain", "rains"]).tolist() == [[1.5], [-0.5]]


def test_incomplete_and_damaged_folders(tmp_path):
    for name, cause in [
        ("README.md", "neither tokenizer"),
        ("vocab.txt", "no model"),
        ("model.safetensors", "damaged"),
    ]:
        (tmp_path / name).write_text("[UNK]\n[CLS]\n[SEP]\nrain\n")
        with pytest.raises(CrfnerError, match=cause):
            read_input_embeddings(find_model(str(tmp_path)))


def test_a_later_major_version_of_tokenizers_is_named_as_the_cause(tmp_path, monkeypatch):
    (tmp_path / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]\nrain\n")
    monkeypatch.setattr(tokenizers, "__version__", "1.0.0")
    with pytest.raises(CrfnerError, match='install "tokenizers<1"'):
        read_pieces(find_model(str(tmp_path)))

import gzip
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from crfner.errors import CrfnerError, CrfnerWarning
from crfner.resources.embedding import Embedding, load_embedding, source_kind
from crfner.resources.vector_files import read_vectors
from crfner.resources.vectors import Vectors, unit_length


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))


def written(tmp_path, content):
    path = tmp_path / "vectors.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def random_vectors(count=200, dim=12):
    matrix = np.random.default_rng(0).normal(3, np.arange(1, dim + 1), (count, dim))
    return Vectors([f"wörd{row}" for row in range(count)], matrix)


def test_lookup_falls_back_through_spellings():
    words = ["US", "us", "@user", "<url>", "00:00", "flood", "so", "Ansel"]
    vectors = Vectors(words, np.arange(1, 9)[:, None])
    asked = [
        "US",
        "Us",
        "@bob",
        "https://t.co/x",
        "10:45",
        "#Flood",
        "soooo",
        "ＡＮＳＥＬ",
        "x",
        "",
    ]
    assert vectors.lookup(asked)[:, 0].tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 0, 0]
    assert vectors.lookup([]).shape == (0, 1)


def test_reduction_matches_scikit_learn():
    from sklearn.decomposition import PCA

    vectors = random_vectors()
    expected = unit_length(PCA(5, svd_solver="full").fit_transform(vectors.matrix))
    reduced = vectors.reduced(5).matrix
    assert_allclose(reduced, expected, atol=0.01)
    assert_allclose(np.linalg.norm(reduced, axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("reduce", [False, True])
def test_storing_changes_no_number(tmp_path, reduce):
    vectors = random_vectors().reduced(5) if reduce else random_vectors()
    Embedding(vectors).save(tmp_path / "e")
    restored = load_embedding(tmp_path / "e").vectors
    assert_array_equal(restored.lookup(vectors.words), vectors.lookup(vectors.words))
    assert (vectors.to_tree()["matrix"].dtype == np.int8) == reduce


@pytest.mark.parametrize(
    "damage",
    [
        {"words": ["one"]},
        {"words": list(range(200))},
        {"scales": np.ones(3)},
        {"scales": None},
        {"pieces": {"scheme": "unigram", "lower_case": False, "scores": np.ones(3)}},
    ],
)
def test_documents_are_validated(damage):
    with pytest.raises(ValueError, match=r"words|vectors|pieces"):
        Vectors.from_tree(random_vectors().reduced(4).to_tree() | damage)


def test_neighbours_go_by_cosine():
    vectors = Vectors(["a", "b", "c", "d"], np.array([[1, 0], [1, 1], [9, 1], [-1, 0]]))
    assert [word for word, _ in vectors.neighbours("A")] == ["c", "b", "d"]
    assert vectors.neighbours("z") == []


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_files_written_by_gensim(tmp_path, binary, pack):
    expected = random_vectors()
    keyed = pytest.importorskip("gensim.models").KeyedVectors(expected.dim)
    keyed.add_vectors(expected.words, expected.matrix)
    keyed.save_word2vec_format(str(tmp_path / "raw"), binary=binary)
    content = pack((tmp_path / "raw").read_bytes())
    path = written(tmp_path, content)
    assert source_kind(str(path)) == "vectors"
    assert read_vectors(path).words == expected.words
    assert_allclose(read_vectors(path).matrix, expected.matrix, rtol=1e-6)
    with pytest.raises(CrfnerError, match=r"vectors\.txt"):
        read_vectors(written(tmp_path, content[: len(content) // 2]))


def test_fasttext_binary(tmp_path):
    fasttext = pytest.importorskip("gensim.models.fasttext")
    model = fasttext.FastText([["rain", "boat"]] * 5, vector_size=4, bucket=50, workers=1)
    fasttext.save_facebook_model(model, str(tmp_path / "model.bin"))
    assert_allclose(read_vectors(tmp_path / "model.bin").lookup(["boat"])[0], model.wv["boat"])
    with pytest.raises(CrfnerError, match="damaged"):
        read_vectors(written(tmp_path, (tmp_path / "model.bin").read_bytes()[:300]))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("2020 0.1 -0.2 0.3\nboat -0.4 0.5 0.6\n\n", ["2020", "boat"]),
        ("3 3\nport ansel 0.1 -0.2 0.3\n!\xa0! 1 2 3\n  1 2 3 \n", ["port ansel", "!\xa0!", " "]),
        ("route 66\t0.1\t-0.2\t0.3\na  1 2 3\nb 1 2 3\n", ["route 66", "a", "b"]),
    ],
)
def test_awkward_keys(tmp_path, content, words):
    vectors = read_vectors(written(tmp_path, content))
    assert vectors.words == words
    assert_allclose(vectors.matrix[0], [0.1, -0.2, 0.3])


@pytest.mark.parametrize("line", ["b 0.1", "b 0.1 0.2 0.3", "b 0.1 x", "b nan 1", "b 1e99 1"])
def test_a_malformed_line_is_named(tmp_path, line):
    with pytest.raises(CrfnerError, match=r"vectors\.txt:2: "):
        load_embedding(written(tmp_path, f"a 0.1 0.2\n{line}\nc 0.3 0.4\n"))


def test_dropped_words_are_reported(tmp_path):
    path = written(tmp_path, "a 1.0\nb 2.0\na 3.0\n")
    with pytest.warns(CrfnerWarning, match=":3: 'a' is listed again"):
        assert read_vectors(path).lookup(["a"]).item() == 1
    with pytest.warns(CrfnerWarning, match="first 1 words"):
        assert read_vectors(path, max_words=1).words == ["a"]


def test_without_gensim_only_what_needs_it_says_so(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    (tmp_path / "text").write_text("rain and more rain\n" * 5)
    result = cli("embed", tmp_path / "text", "-o", tmp_path / "out", fails=True)
    assert "training vectors on text needs gensim" in result.stderr
    with pytest.raises(CrfnerError, match=r"needs gensim.*\.vec file"):
        read_vectors(written(tmp_path, (793712314).to_bytes(4, "little") + bytes(100)))
    assert read_vectors(written(tmp_path, "rain 1 2 3\nboat 4 5 6\n")).words == ["rain", "boat"]


def test_a_file_in_alphabetical_order_is_not_cut_short(tmp_path):
    words = [first + second for first in "abcdefghij" for second in "abcdefghij"]
    path = tmp_path / "vectors.txt"
    path.write_text("".join(f"{word} 0.5 0.25\n" for word in words))
    assert len(read_vectors(path, max_words=100)) == 100
    with pytest.raises(CrfnerError, match="alphabetical order, so its first 50 words end at 'ej'"):
        read_vectors(path, max_words=50)


def test_binary_vectors_in_another_encoding_are_not_misread(tmp_path):
    words = list("的一是在不了有和人这中大为上个国我以要他")
    entries = (word.encode("gbk") + b" " + np.ones(2, "<f4").tobytes() for word in words)
    path = tmp_path / "vectors.bin"
    path.write_bytes(b"\n".join([b"20 2", *entries]))
    assert read_vectors(path, "gbk").words == words
    with pytest.raises(CrfnerError, match="not in UTF-8"):
        read_vectors(path)

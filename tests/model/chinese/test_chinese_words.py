"""Vectors of Chinese words, against trying every stretch of the text."""

import numpy as np
import pytest

import crfner
from crfner.crf.weights import StateWeights
from crfner.features.feature_set import FeatureSet
from crfner.features.kinds.chinese_words import ChineseWords
from crfner.features.space import FeatureSpace
from crfner.resources import embedding
from crfner.resources.embedding import load_chinese_words
from crfner.resources.pieces import CONTINUATION
from crfner.resources.vectors import Vectors

WORDS = ["北京", "北京大学", "大学", "京大", "学生", "大学生", "生生"]


def longest(tokens, stretches):
    """The row of the longest word among them, in a table whose last row is for none."""
    found = [tokens[start:end] for start, end in stretches]
    listed = [own for own in found if "".join(own) in WORDS and len(own) in (1, len("".join(own)))]
    return WORDS.index("".join(max(listed, key=len))) if listed else -1


def test_a_token_reads_the_longest_words_that_begin_and_end_at_it(weighted):
    random = np.random.default_rng(0)
    parts = [*map(list, WORDS), *zip("北京大学生a"), ["大学"], ["北京"]]
    texts = [
        [token for part in random.integers(len(parts), size=size) for token in parts[part]]
        for size in (0, 1, 1, 2, 5, 9, 900)
    ]
    vectors = Vectors(WORDS, random.normal(size=(len(WORDS), 3)))
    groups = FeatureSet("", {}).with_group("g", "own.begin @ 0 1", "own.end @ any -2 0").groups
    space = FeatureSpace(groups, {"own": ChineseWords(vectors)})
    design = space.encode(texts, learn=True)
    rows = np.pad(random.normal(size=(9, 5)), ((0, 0), (0, 3))).astype(np.float32)
    table, wanted = np.pad(vectors.matrix, ((0, 1), (0, 0))), []
    for tokens in texts:
        places = range(len(tokens))
        begins = [longest(tokens, [(t, t + n) for n in range(1, 5)]) for t in places] + [-1]
        ends = [longest(tokens, [(max(0, t - n), t + 1) for n in range(4)]) for t in places]
        ends += [-1, -1]  # which is where the first tokens look back to
        wanted += [
            [*table[begins[t]], *table[begins[t + 1]], *table[ends[t - 2]] + table[ends[t]]]
            for t in places
        ]
    weights = StateWeights.whole(rows, 5)
    np.testing.assert_allclose(design.scores(weights), wanted @ rows, atol=1e-4)
    tagger = weighted(space, weights)
    np.testing.assert_allclose(tagger.scored(texts)[0], wanted @ rows, atol=1e-4)
    assert tagger._extras is None


def test_only_chinese_words_are_taken_and_as_they_occur_without_a_space(tmp_path, monkeypatch):
    same, other = [1, 0, 2], [-3, 1, 0]
    table = {"北京": other, f"{CONTINUATION}北京": same, f"{CONTINUATION}上海": same, "上海": other}
    table |= {"广州": same, "学生": other, "北": same, "中华人民共和国": same, "T恤": same}
    raw = Vectors(list(table), np.array(list(table.values())))
    monkeypatch.setattr(embedding, "_raw_vectors", lambda *_: (raw, "a table"))
    (tmp_path / "pieces.txt").write_text("piece 1 2 3\nother 3 2 1\n")
    vectors = load_chinese_words(str(tmp_path / "pieces.txt"))
    assert vectors.words == ["北京", "上海", "广州", "学生"]
    np.testing.assert_allclose(vectors.matrix @ vectors.matrix[2], [1, 1, 1, -1], atol=1e-2)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("water 1 0 2\n北 0 1 1\n", "has no Chinese word"),
        ("北京很好\n", "is no file of word vectors"),
    ],
)
def test_a_source_without_such_vectors_is_refused(tmp_path, content, complaint):
    (tmp_path / "source.txt").write_text(content, "utf-8")
    with pytest.raises(crfner.CrfnerError, match=f"source.txt: {complaint}"):
        load_chinese_words(str(tmp_path / "source.txt"))


def test_a_name_that_training_lacks_is_found_by_its_vector(tmp_path):
    random = np.random.default_rng(0)
    words = [chr(0x4E00 + 2 * n) + chr(0x4E01 + 2 * n) for n in range(400)]
    matrix = random.normal(size=(400, 4)) + 5 * (np.arange(400) % 2)[:, None]
    lines = (f"{w} {' '.join(map(str, row))}\n" for w, row in zip(words, matrix, strict=True))
    (tmp_path / "words.txt").write_text("".join(lines), "utf-8")
    (tmp_path / "set.toml").write_text(
        'extends = "default"\nresources.own.chinese_words = "words.txt"\n'
        'groups.own = { templates = ["own.begin", "own.end"], rate = 3 }'
    )
    corpus = [
        crfner.Sentence(list(f"这是{word}吗"), (crfner.Span(2, 4, "PLACE"),) * (n % 2))
        for n, word in enumerate(words)
    ]
    crfner.train(corpus[:300], features=tmp_path / "set.toml").save(tmp_path / "model")
    (tmp_path / "words.txt").unlink()
    found = crfner.load(tmp_path / "model").find_spans(corpus[300:])
    assert found == [sentence.spans for sentence in corpus[300:]]

"""The engine's ways to find a word in a resource, against the same rules in plain Python."""

import random
import re
import unicodedata
from hashlib import blake2b

import numpy as np
import pytest
import tokenizers

from crfner.crf.weights import Layout
from crfner.datasets import SAMPLE_FOLDER
from crfner.features.feature_set import FeatureSet
from crfner.features.kinds.embedding import EmbeddingViews
from crfner.features.space import FeatureSpace
from crfner.features.stream import Guess, UsualGuess
from crfner.resources.cased import CASE, CASES, FREQUENCY, LOWER, TITLE, USUAL, CasedWords, form_of
from crfner.resources.embedding import Embedding
from crfner.resources.pieces import Pieces
from crfner.resources.spelling import WITHOUT_HASH, Vocabulary
from crfner.resources.vectors import PieceRows, Vectors

PIECES = [
    *"aaAAbB##@--_'’. 017٣１²éÉßẞİıſǅǆﬁＡΣσςΑŉ¨\u0301\u0345\u1100\u1161北👍\ud800\0",
    *("ooo", "OOO", "ééé", "___", "111", "²²²", "!!!", "http://", "HTTPS://", "httpſ://", "Www."),
]


def awkward_words(count, pieces=PIECES, longest=7):
    chance = random.Random(0)
    few = (chance.sample(pieces, chance.randint(1, 5)) for _ in range(count))
    return ["".join(chance.choices(own, k=chance.randint(0, longest))) for own in few]


def canonical(token):
    if token[:1] == "@" and len(token) > 1:
        return "@user"
    if re.match(r"(?i)https?://|www\.", token):
        return "http://url"
    if token.isascii():
        return token.lower()
    return unicodedata.normalize("NFKC", token).replace(" ", "").replace("’", "'").lower()


def spellings(token):
    """The forms under which a resource may list a token, the nearest first."""
    form, stretched = canonical(token), r"([^\W\d])\1{2,}"
    yield from (token, token.lower(), form)
    if form == "@user":
        yield from ("<user>", "<@MENTION>")
    elif form == "http://url":
        yield from ("<url>", "<URL-t.co>")
    else:
        yield form.capitalize()
        if form[:1] == "#" and len(form) > 1:
            yield from (token[1:], form[1:])
        yield re.sub(r"\d", "0", form)
        yield from (re.sub(stretched, r"\1\1", form), re.sub(stretched, r"\1", form))
        if len(form) > 3:
            yield f"#{form}"


def first_rows(words):
    return {word: row for row, word in reversed(list(enumerate(words)))}


@pytest.mark.parametrize("share", [0.05, 0.2, 0.5])
def test_the_nearest_spelling_is_found(share):
    """A vocabulary has a share of all the spellings, so each of them is sometimes the nearest."""
    words = awkward_words(4000) + [f"{chr(point) * 3}a" for point in range(0, 0x2200, 3)]
    forms, chance = sorted({form for w in words for form in spellings(w)}), random.Random(share)
    listed = chance.choices(forms, k=int(share * len(forms)))
    rows = first_rows(listed)
    for word, row in zip(words, Vocabulary(listed).rows(words).tolist(), strict=True):
        assert row == next((rows[form] for form in spellings(word) if form in rows), -1), word


@pytest.mark.parametrize("token", ["@Name", "www.x.org", "#Sooo2", "Café"])
def test_each_spelling_comes_before_all_that_follow_it(token):
    forms = list(dict.fromkeys(spellings(token)))
    for count in range(1, len(forms) + 1):
        assert Vocabulary(forms[::-1][:count]).find(token) == count - 1


def test_capitalisation_is_found_in_lower_case_without_a_hash():
    words = awkward_words(3000)
    listed = [word.lower() for word in words[::2]]
    wanted = map(first_rows(listed).get, (word.lower().removeprefix("#") for word in words))
    rows = Vocabulary(listed).rows(words, WITHOUT_HASH).tolist()
    assert rows == [-1 if row is None else row for row in wanted]


def hash_of(word):
    key = canonical(word.lstrip("#") or word).casefold().encode("utf-8", "surrogatepass")
    return int.from_bytes(blake2b(key, digest_size=8).digest(), "little", signed=True)


def test_cased_views():
    # BLAKE2b takes 128 bytes at a time.
    words = awkward_words(2500) + [c * n for c in "aÉ" for n in (*range(60, 135), 255, 256, 257)]
    chance = random.Random(0)
    shares = {word: chance.uniform(-20, -3) for word in words[::2] + words[2500:]}
    clusters = {word: tuple(chance.choices("abcdefg", k=4)) for word in list(shares)[::2]}
    cased = CasedWords.of(shares, clusters)
    table = dict(zip(cased.hashes.tolist(), cased.table.tolist(), strict=True))

    def row(word):
        return table.get(hash_of(word), [0] * 6)

    def cluster(word):
        form = USUAL if isinstance(word, Guess) else form_of(word)
        return cased.clusters[row(word)[form] or row(word)[USUAL]]

    def parts(word):
        first, *rest = word.strip("-").split("-")
        return [*cluster(first), *(f"-{n}" for n in cluster(rest[-1])[1::2])] if rest else None

    functions = {
        "clusters": cluster,
        "lower": lambda word: cased.clusters[row(word)[LOWER]],
        "title": lambda word: cased.clusters[row(word)[TITLE]],
        "parts": parts,
        "odds": lambda word: CASES[row(word)[CASE]],
        "rarity": lambda word: str(row(word)[FREQUENCY]),
    }
    words += [*map(str.upper, words[::5]), *map(UsualGuess, words[::5])]
    views = EmbeddingViews(Embedding(cased=cased)).views({})
    for name, function in functions.items():
        for word, value in zip(words, views[f"cased_{name}"].describe(words), strict=True):
            assert value == function(word), (name, word)


SCHEMES = {
    "GPT-2": tokenizers.ByteLevelBPETokenizer,
    "GPT-2 with a space": lambda: tokenizers.ByteLevelBPETokenizer(add_prefix_space=True),
    "cased BERT": lambda: tokenizers.BertWordPieceTokenizer(lowercase=False),
    "uncased BERT": tokenizers.BertWordPieceTokenizer,
}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_word_pieces_are_those_of_the_tokenizers_library(weighted, scheme):
    """Training asks the library. Each piece has a random vector, so the scores show the pieces."""
    parts = [*"aaabbeESs'''019.-_#!$[", "'s", "'ll", "'re", "'T", "ing", "the", "[UNK]", "a" * 49]
    words = awkward_words(2500, [*parts, *"é \t\x7f北", "Q", "~", "www."], longest=9)
    words += [f"a{chr(point)}b{chr(point) * 2}1" for point in range(128)]
    text = (SAMPLE_FOLDER / "dev.conll").read_text("utf-8").split() + awkward_words(600, parts)
    tokenizer = SCHEMES[scheme]()
    tokenizer.train_from_iterator([" ".join(text)], vocab_size=600, show_progress=False)
    pieces, size = Pieces(tokenizer.to_str()), tokenizer.get_vocab_size()
    rows = np.where(np.arange(size) % 50 == 7, -1, np.arange(size, dtype=np.int32))
    matrix = np.random.default_rng(0).normal(size=(size, 5))
    vectors = Vectors([f"piece {row}" for row in range(size)], matrix, PieceRows(pieces, rows))

    groups = FeatureSet("", {}).with_group("all", "own.vector").groups
    space = FeatureSpace(groups, {"own": EmbeddingViews(Embedding(vectors))})
    design, weights = space.encode([words], learn=True), Layout.whole(5, 5).zeros()
    weights.whole_rows[:, :5] = np.eye(5)
    asked, cut = [], pieces.cut
    pieces.cut = lambda word: asked.append(word) or cut(word)
    scores = weighted(space, weights).scored([words])[0]
    for word, own, wanted in zip(words, scores, design.scores(weights), strict=True):
        assert np.abs(own - wanted).max() < 1e-5, word
    assert asked and not any(re.fullmatch("[!-~]+", word) for word in asked)

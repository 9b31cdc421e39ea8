"""What the engine reads from a document, against the same rules in plain Python."""

import random

import numpy as np
import pytest

from crfner.features.repeats import other_occurrences, recurrence, repeats_in
from crfner.features.stream import Stream, WordTypes
from crfner.model.allowed import END, SINGLE
from crfner.model.decoder import Decoder
from crfner.model.tasks import EntityTask

WORDS = [
    *("Wilson", "wilson", "WILSON", "disease", "Disease", "anti-Wilson", "of", "Of", "7", "é", "É"),
    *("Straße", "STRASSE", "ΟΔΟΣ", "οδος", "Ǆem", "ǅem", "北", "²", "İd", "", "(", ")"),
]
SHORT = ["WD", "WD", "WoD", "Wd", "wD", "W", "W-7", "ÉD", "ΟΣ", "ⒶⒷ", "AWD", "İD", "WILSONDISEAS"]


@pytest.fixture(scope="module")
def stream():
    chance = random.Random(0)

    def part():
        bracket = ["(", chance.choice(SHORT), chance.choice(")),;.")]
        return chance.choices([bracket, bracket[1:2], chance.choices(WORDS, k=2)], [2, 1, 6])[0]

    sentences = [[w for _ in range(chance.randrange(7)) for w in part()] for _ in range(600)]
    numbers = [-1 if index % 20 > 16 else index // 5 for index in range(600)]
    return Stream(sentences, WordTypes(), 1, documents=np.array(numbers, np.int32))


def tokens_of(stream):
    """Each token's document, sentence, place and text."""
    each = zip(stream.documents.tolist(), stream.sentences, strict=True)
    return [(number, own, t, word) for number, own in each for t, word in enumerate(own)]


def is_telling(word):
    is_short = word == word.lower() and len(word) < 4 and word.isascii()
    return any(map(str.isalpha, word)) and not is_short


def is_defined(sentence, t):
    """By the test of Schwartz and Hearst (2003), though one capital is not enough."""
    short, around = sentence[t], sentence[max(0, t - 1) : t + 2 : 2]
    if not t or around not in (["(", ")"], ["(", ","], ["(", ";"]):
        return False
    if not 2 <= len(short) <= 10 or short == short.lower() or short[1:].islower():
        return False
    if not (wanted := list(filter(str.isalpha, short.lower()))):
        return False
    words = sentence[: t - 1][-min(len(short) + 5, 2 * len(short)) :]
    _, found, after = f" {' '.join(words)}".lower().replace("-", " ").partition(f" {wanted[0]}")
    letters = iter(after)
    return bool(found) and all(letter in letters for letter in wanted[1:])


def test_definitions(stream):
    wanted = [number >= 0 and is_defined(own, t) for number, own, t, _ in tokens_of(stream)]
    assert sum(wanted) > 20 and repeats_in(stream).definitions.tolist() == wanted


def test_recurrence(stream):
    def case(t, word):
        if word == word.lower():
            return "small"
        return "upper" if word[1:].isupper() else "title" if t else "opening"

    as_seen = {"small": "small", "title": "capital", "upper": "capital", "opening": "unsure"}
    tokens, (codes, values) = tokens_of(stream), recurrence(stream)
    each = zip(tokens, other_occurrences(stream).T.tolist(), codes[stream.positions], strict=True)
    for (number, _, t, word), others, code in each:
        seen = {as_seen[case(*tokens[other][2:])] for other in others if other >= 0}
        elsewhere = "+".join(name for name in ("small", "capital", "unsure") if name in seen)
        wanted = f"{case(t, word)}:{elsewhere or 'once'}" if is_telling(word) else "short"
        assert values[code] == (wanted if number >= 0 else None), word


@pytest.mark.parametrize("types", [1, 3])
def test_votes(stream, types):
    task, tokens = EntityTask(tuple("ABC"[:types])), tokens_of(stream)
    labels, generator = len(task), np.random.default_rng(0)
    decoder = Decoder.of(task, generator.normal(size=(labels, labels)).astype(np.float32), 0)
    scores = generator.normal(0, 2, (len(tokens), 8 * -(-labels // 8))).astype(np.float32)
    marginals = decoder.marginals(scores, stream.starts)[:, :labels].astype(float)
    places = marginals[:, 1:].reshape(-1, types, 4)
    # A vote is for no entity or for a type. The last word of a longer name has three more.
    votes = np.column_stack([marginals[:, 0], places.sum(axis=2)])
    votes *= 1 + 3 * places[:, :, END].sum(axis=1, keepdims=True)
    endings = places[:, :, END] + places[:, :, SINGLE]
    of_full_forms = np.column_stack([1 - endings.sum(axis=1), endings])

    voters, gains = {}, np.zeros_like(votes)
    for index, (number, _, _, word) in enumerate(tokens):
        if number >= 0 and is_telling(word):
            voters.setdefault((number, word.casefold(), word == word.lower()), []).append(index)
    for same in voters.values():
        for index in same if len(same) > 1 else ():
            others = sum(votes[other] for other in same if other != index)
            gains[index] = others / others.sum() * [0.5, *[1] * types]
        if defined := [index - 2 for index in same if is_defined(*tokens[index][1:3])]:
            gains[same] += 2 * of_full_forms[defined].mean(axis=0)
    wanted = scores[:, :labels] + 1.5 * gains.repeat(4, axis=1)[:, 3:]
    decoder.revise(scores, stream.starts, repeats_in(stream), 1.5)
    np.testing.assert_allclose(scores[:, :labels], wanted, atol=1e-4)

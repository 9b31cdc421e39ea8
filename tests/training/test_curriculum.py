import math
from collections import Counter

import numpy as np
import pytest

from crfner.corpus.sentence import Sentence, Span
from crfner.errors import CrfnerError
from crfner.formats.reading import read
from crfner.training.curriculum import Curriculum, rarity, root_pacing, schedule


@pytest.fixture(scope="module")
def labelled(data):
    return [sentence for sentence in read(data / "harvey/tweets.train.bio") if sentence.spans]


def with_entity(length):
    return Sentence(["w"] * 9, (Span(0, length, "X"),) if length else ())


CORPUS = [with_entity(index % 8 if index % 3 == 0 else 0) for index in range(600)]


def lengths(order):
    return [CORPUS[index].spans[0].end for index in order if CORPUS[index].spans]


def test_harveys_difficulty_histograms(labelled):
    tweets = [234, 356, 169, 85, 60, 80, 40, 27, 17, 7, 9, 2, 1]
    by_length = dict(zip([*range(1, 13), 16], tweets, strict=True))
    assert Counter(Curriculum("max").scores(labelled).tolist()) == by_length
    assert Counter(Curriculum("complex").scores(labelled).tolist()) == {
        0: 902,
        1: 15,
        2: 128,
        3: 42,
    }


def test_harveys_commonness(labelled):
    levels, longest = (Curriculum(name).scores(labelled) for name in ("complex", "max"))
    values = [rarity(levels)[levels == level][0] for level in range(4)]
    assert values == pytest.approx([0, 1, 0.1023, 0.3463], abs=5e-5)
    # 40 tweets have a longest entity of 7 tokens; the commonest length has 356 and the rarest 1.
    by_length = (1 / 40 - 1 / 356) / (1 - 1 / 356)
    scores = Curriculum("commonness", balance=0.6).scores(labelled)
    expected = math.hypot(by_length, 0.6 * 0.3463)
    assert scores[(longest == 7) & (levels == 3)][0] == pytest.approx(expected, abs=1e-4)


def test_root_pacing():
    shares = [root_pacing(stage, 0.5, 25) for stage in (0, 13, 25, 49)]
    assert shares == pytest.approx([0.5, 0.8, 1, 1])


@pytest.mark.parametrize("anti", [False, True])
def test_order_sorts_entities_and_intersperses_the_rest(anti):
    order = Curriculum("max", anti).order(CORPUS, seed=0)
    assert sorted(order) == list(range(600))
    assert lengths(order) == sorted(lengths(order), reverse=anti)
    assert all(25 < len(lengths(quarter)) < 65 for quarter in np.split(order, 4))


def test_random_order_depends_only_on_the_seed():
    first, again, other = (Curriculum("random").order(CORPUS, seed).tolist() for seed in (0, 0, 1))
    assert first == again != other
    assert lengths(first) != sorted(lengths(first))


def test_stages_grow_from_half_to_all_at_halfway():
    stages = schedule(CORPUS, Curriculum("max"), 10, seed=0)
    assert [len(stage) for stage in stages] == [300, 379, 444, 501, 553, *[600] * 5]
    assert all((stage == stages[-1][: len(stage)]).all() for stage in stages)
    assert [len(stage) for stage in schedule(CORPUS, None, 2, seed=0)] == [600, 600]


def test_own_difficulty_and_clues():
    order = Curriculum(lambda sentence: -sentence.spans[0].end).order(CORPUS, seed=0)
    assert lengths(order) == sorted(lengths(order), reverse=True)
    sentences = [Sentence(["A", word, "B"], (Span(0, 3, "X"),)) for word in ("UND", "and")]
    assert Curriculum("complex", clues={"und": 2}).scores(sentences).tolist() == [2, 0]
    with pytest.raises(CrfnerError, match="no finite number"):
        Curriculum(lambda _: math.nan).order(CORPUS, seed=0)


@pytest.mark.parametrize(
    "wrong", [{"difficulty": "hard"}, {"start": 0}, {"full_at": -1}, {"balance": math.nan}]
)
def test_impossible_curricula_are_refused(wrong):
    with pytest.raises(CrfnerError):
        Curriculum(**wrong)

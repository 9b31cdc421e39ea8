import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import classification_report

from crfner.archive import opening_archive, write_archive
from crfner.corpus.schemes import spans_from_tags
from crfner.corpus.sentence import Sentence, Span
from crfner.formats.reading import read
from crfner.formats.segmented import segmented_sentence
from crfner.scoring.evaluation import evaluate, evaluate_segmentation
from crfner.scoring.mistakes import find_mistakes
from crfner.scoring.seen import Seen

TAG = st.sampled_from(["O", "O", *(f"{prefix}-{kind}" for prefix in "BIES" for kind in "XY")])
TAG_PAIRS = st.lists(st.lists(st.tuples(TAG, TAG), min_size=1, max_size=8), min_size=1, max_size=5)


def tagged(text, tags):
    return Sentence(text.split(), spans_from_tags(tags.split()))


def scores_of(pairs):
    gold, predicted = ([[pair[side] for pair in row] for row in pairs] for side in (0, 1))
    sentences = [Sentence(["w"] * len(tags), spans_from_tags(tags)) for tags in gold]
    return gold, predicted, evaluate(sentences, [spans_from_tags(tags) for tags in predicted])


@given(TAG_PAIRS)
def test_scores_agree_with_seqeval(pairs):
    gold, predicted, scores = scores_of(pairs)
    if not scores["types"]:
        assert scores["micro"]["f1"] == 0
        return
    with warnings.catch_warnings(action="ignore"):
        expected = classification_report(gold, predicted, output_dict=True, zero_division=0)
    for name, ours in {**scores["types"], "micro avg": scores["micro"]}.items():
        theirs = [expected[name][key] for key in ("precision", "recall", "f1-score", "support")]
        assert [ours[key] for key in ("precision", "recall", "f1", "gold")] == pytest.approx(theirs)


@given(TAG_PAIRS)
def test_confusion_accounts_for_every_gold_entity(pairs):
    *_, scores = scores_of(pairs)
    for name, row in scores["confusion"].items():
        total = sum(row["found_as"].values()) + row["boundary"] + row["missed"]
        assert total == scores["types"][name]["gold"]


@pytest.mark.parametrize(
    ("gold", "predicted", "kinds"),
    [
        ("B-X I-X O", "B-X I-X O", []),
        ("B-X I-X O", "B-Y I-Y O", ["type"]),
        ("B-X I-X O", "B-Y O O", ["boundary"]),
        ("B-X I-X I-X", "B-X O B-X", ["boundary"]),
        ("B-X O B-X", "B-X I-X I-X", ["boundary"]),
        ("B-X O O", "O B-X O", ["missed", "spurious"]),
        ("B-X B-X O", "B-Y B-Y O", ["type", "type"]),
    ],
)
def test_kinds_of_mistake(gold, predicted, kinds):
    mistakes = find_mistakes([tagged("a b c", gold)], [spans_from_tags(predicted.split())])
    assert [mistake.kind for mistake in mistakes] == kinds


def test_seen_and_unseen_mentions_and_copies(tmp_path):
    train = [tagged("on Main St", "O B-X I-X")]
    write_archive(tmp_path / "seen", "seen", Seen.of(train).to_tree())
    with opening_archive(tmp_path / "seen", "file") as (_, document):
        seen = Seen.from_tree(document)
    gold = [*train, tagged("Main St floods", "B-Y I-Y O"), tagged("Elm St", "B-X I-X")]
    predicted = [gold[0].spans, (Span(0, 1, "Y"),), gold[2].spans]
    subsets = evaluate(gold, predicted, subsets=True, seen=seen)["subsets"]
    counts = {
        name: [subsets[name]["micro"][key] for key in ("gold", "predicted", "correct")]
        for name in ("seen", "unseen", "without_copies")
    }
    assert counts == {"seen": [2, 1, 1], "unseen": [1, 2, 1], "without_copies": [2, 2, 1]}
    assert seen.union(Seen.of(gold[2:])).copies(gold).tolist() == [True, False, True]


def test_seen_keeps_token_boundaries_but_not_the_container():
    seen = Seen.of([Sentence("ab")])
    assert seen.copies([Sentence(["a", "b"]), Sentence(["ab"])]).tolist() == [True, False]


def test_bakeoff_measures():
    seen = Seen.of([segmented_sentence(["我们", "在", "北京"])])
    gold = [segmented_sentence(["我们", "在", "上海", "看", "北京"])]
    predicted = [segmented_sentence(["我们", "在上", "海", "看", "北京"]).spans]
    scores = evaluate_segmentation(gold, predicted, seen=seen)
    assert scores["micro"]["f1"] == pytest.approx(3 / 5)
    assert (scores["oov_rate"], scores["oov_recall"], scores["iv_recall"]) == (2 / 5, 1 / 2, 2 / 3)


def test_harvey_subsets_have_the_published_sizes(data):
    train, test = (read(data / f"harvey/tweets.{split}.bio") for split in ("train", "test"))
    subsets = evaluate(test, [()] * len(test), subsets=True, seen=Seen.of(train))["subsets"]
    sizes = [subsets[name]["sentences"] for name in ("short", "long", "simple", "complex")]
    assert sizes == [268, 85, 285, 68]
    assert subsets["without_copies"]["sentences"] == 1303 - 150
    assert subsets["without_copies"]["micro"]["gold"] == 500 - 62


@pytest.mark.filterwarnings("ignore::crfner.errors.CrfnerWarning")
def test_weibo_names_and_nominals(data):
    test = read(data / "weibo/weiboNER_2nd_conll.test")
    names_only = [[span for span in s.spans if span.type.endswith("NAM")] for s in test]
    scores = evaluate(test, names_only)
    assert (scores["names"]["gold"], scores["names"]["f1"]) == (218, 1)
    assert (scores["nominals"]["gold"], scores["nominals"]["f1"]) == (200, 0)
    assert evaluate([s.strict() for s in test], names_only)["micro"]["gold"] == 414


def most_pairs(gold, predicted):
    """By trying every way to pair them."""
    if not gold:
        return 0
    first, *rest = gold
    partners = [
        s for s in predicted if s.type == first.type and s[0] < first[1] and first[0] < s[1]
    ]
    paired = [1 + most_pairs(rest, predicted - {span}) for span in partners]
    return max([most_pairs(rest, predicted), *paired])


@given(TAG_PAIRS)
def test_overlap_pairs_as_many_entities_as_can_be(pairs):
    gold, predicted, scores = scores_of(pairs)
    sides = zip(map(spans_from_tags, gold), map(spans_from_tags, predicted), strict=True)
    expected = sum(most_pairs(wanted, set(found)) for wanted, found in sides)
    assert scores["overlap"]["correct"] == expected
    assert all(scores["overlap"][key] == scores["micro"][key] for key in ("gold", "predicted"))


def test_a_discontinuous_entity_is_one_miss():
    gapped = (Span(0, 1, "X"), Span(3, 4, "X"))
    gold = [Sentence(["a", "and", "b", "c"], discontinuous=(gapped,))] * 3
    scores = evaluate(gold, [(), gapped, (Span(0, 4, "X"),)], subsets=True, seen=Seen.of(gold))
    # A prediction of just one part is not judged.
    assert [scores["micro"][key] for key in ("gold", "predicted", "correct")] == [3, 1, 0]
    assert (scores["discontinuous"], scores["overlap"]["correct"]) == (3, 1)
    assert scores["confusion"]["X"] == {
        "found_as": {"X": 0},
        "boundary": 1,
        "missed": 2,
        "spurious": 0,
    }
    assert scores["subsets"]["unseen"]["micro"] == scores["micro"]

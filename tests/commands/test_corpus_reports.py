"""The commands that need no model: score, stats and agree."""

import json
import random

import pytest
from seqeval.metrics import f1_score
from seqeval.scheme import IOB2
from sklearn.metrics import cohen_kappa_score

from crfner.datasets import dataset_files


@pytest.fixture
def write(tmp_path):
    def write(name, *sentences):
        rows = ("\n".join(item.replace("/", " ") for item in each.split()) for each in sentences)
        (tmp_path / name).write_text("\n\n".join(rows) + "\n", encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def run(cli):
    return lambda *arguments: json.loads(cli(*arguments, "--json").stdout)


def random_tags(seed):
    choose = random.Random(seed).choices
    return [choose(["O", "B-X", "I-X", "B-Y", "I-Y"], [6, 3, 1, 3, 1], k=6) for _ in range(60)]


def as_sentences(rows):
    return [" ".join(f"w{index}/{tag}" for index, tag in enumerate(row)) for row in rows]


def test_score_matches_conlleval(data, cli, run):
    path = data / "formats/conlleval_output.txt"
    micro = run("score", path)["micro"]
    assert (micro["gold"], micro["predicted"], micro["correct"]) == (459, 539, 371)
    assert "74.35" in cli("score", path).stdout


def test_both_modes_match_seqeval(write, run):
    gold, predicted = random_tags(0), random_tags(1)
    paths = write("gold", *as_sentences(gold)), write("predicted", *as_sentences(predicted))
    lenient = run("score", *paths)["micro"]["f1"]
    strict = run("score", *paths, "--mode", "strict")["micro"]["f1"]
    assert lenient == pytest.approx(f1_score(gold, predicted))
    assert strict == pytest.approx(f1_score(gold, predicted, mode="strict", scheme=IOB2))
    assert strict != lenient


def test_score_refuses_other_tokens_and_warns_of_other_types(write, cli):
    gold = write("gold", "in/O Katy/B-LOC")
    assert "other:2" in cli("score", gold, write("other", "in/O Waco/B-LOC"), fails=True).stderr
    assert "no predicted type" in cli("score", gold, write("named", "in/O Katy/B-GPE")).stderr


def test_score_segmentation_against_a_training_vocabulary(tmp_path, cli, run):
    texts = {"gold": "我们 在 上海", "guess": "我们 在 上 海", "train": "我们 在 北京"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    arguments = "score", tmp_path / "gold", tmp_path / "guess", "--train", tmp_path / "train"
    scores = run(*arguments)
    assert scores["micro"]["f1"] == pytest.approx(4 / 7)
    assert (scores["oov_rate"], scores["oov_recall"], scores["iv_recall"]) == (1 / 3, 0, 1)
    assert "OOV recall" in cli(*arguments).stdout


def test_stats_reproduces_harveys_tables(data, run):
    stats = run("stats", *(data / f"harvey/tweets.{s}.bio" for s in ("train", "dev", "test")))
    table = [
        [each["sentences"], each["sentences_with_entities"], each["sentences_without_entities"]]
        + [each["entities"][name] for name in ("POINT", "AREA", "ROAD", "RIVER")]
        for each in [*stats["files"], stats]
    ]
    assert table == [
        [3967, 1087, 2880, 591, 715, 158, 117],
        [1301, 366, 935, 206, 236, 51, 30],
        [1303, 353, 950, 202, 212, 57, 29],
        [6571, 1806, 4765, 999, 1163, 266, 176],
    ]
    rates = ("complex_entity_rate", "entity_ratio", "entity_ratio_with_entities")
    assert [round(100 * stats[key], 2) for key in rates] == [11.83, 5.33, 19.39]
    means = ("tokens_per_sentence", "entities_per_sentence", "entities_per_sentence_with_entities")
    assert [round(stats[key], 2) for key in means] == [20.07, 0.40, 1.44]
    assert (stats["overlap"][1]["sentences"], stats["overlap"][1]["spans_in_copies"]) == (150, 62)


def test_stats_reproduces_the_weibo_posters_table(data, run, monkeypatch):
    monkeypatch.setenv("CRFNER_DATA", str(data))
    stats = run("stats", "--mode", "strict", *dataset_files("weibo-original").values())
    assert stats["sentences"] == 1890
    assert stats["entities"] == {
        "GPE.NAM": 243,
        "LOC.NAM": 88,
        "ORG.NAM": 224,
        "PER.NAM": 721,
        "LOC.NOM": 38,
        "ORG.NOM": 31,
        "PER.NOM": 636,
    }


def test_stats_warns_of_what_spoils_an_experiment(write, cli):
    test = write("test.conll", "in/O Katy/B-ORG", "at/O Rice/B-ORG")
    train = write("train.conll", "in/O Katy/B-LOC", *[f"w{n}/O Bo/B-PER" for n in range(10)])
    overlap, conflict, missing, rare = cli("stats", test, train).stderr.splitlines()
    assert f"{test} shares 1 of its sentences (50.0%" in overlap
    assert f"{train}:1 and {test}:1" in conflict
    assert missing.endswith("cannot learn them: ORG (2)")
    assert rare.endswith("reliably: LOC (1)")


def test_stats_filters_types_and_measures_oov(write, cli, run, tmp_path):
    path = write("corpus", "Bo/B-PER saw/O Port/B-LOC of/I-LOC Houston/I-LOC saw/O")
    (tmp_path / "vectors").write_text("saw 0.1\nport 0.2\nof 0.3\n")
    stats = run("stats", path, "--type", "LOC", "--vocabulary", tmp_path / "vectors")
    assert (stats["entities"], stats["entity_lengths"]) == ({"LOC": 1}, {"3": 1})
    assert (stats["entity_clues"]["of"], stats["complex_entity_rate"]) == (1, 1)
    assert (stats["oov_rate"], stats["distinct_oov_rate"]) == (2 / 6, 2 / 5)
    assert "LOC, PER" in cli("stats", path, "--type", "loc", fails=True).stderr


def test_stats_of_a_corpus_without_entities(write, cli, run):
    path = write("corpus", "no/O names/O", "none/O here/O")
    assert run("stats", path)["tokens_per_entity"] is None
    assert "tokens a sentence" in cli("stats", path).stdout


def test_kappa_matches_sklearn(write, run):
    versions = [
        [[tag.replace("I-", "B-") for tag in row] for row in random_tags(n)] for n in range(3)
    ]
    result = run("agree", *(write(f"a{n}", *as_sentences(rows)) for n, rows in enumerate(versions)))
    flat = [[tag for row in rows for tag in row] for rows in versions]
    expected = [cohen_kappa_score(flat[a], flat[b]) for a, b in [(0, 1), (0, 2), (1, 2)]]
    assert [pair["kappa"] for pair in result["pairs"]] == pytest.approx(expected)
    assert result["kappa"] == pytest.approx(sum(expected) / 3)
    assert result["pairs"][0]["f1"] == pytest.approx(f1_score(*versions[:2]))


def test_agree_lists_disagreements_as_plain_text(write, cli):
    first = write("first", "Katy/B-LOC", "Elm/B-red St/I-red and/O Waco/B-LOC")
    second = write("second", "Katy/B-LOC", "Elm/B-red St/O and/O Waco/B-LOC")
    output = cli("agree", first, second).stdout
    assert "Disagreements: 1" in output
    assert output.strip().splitlines()[-1].split() == ["3", "[Elm", "St]red", "[Elm]red"]
    assert "two or more" in cli("agree", first, fails=True).stderr


def test_conflicts_are_found_where_the_labels_cut_a_text_differently(run, tmp_path):
    rows = [{"text": "#KatyTX floods", "label": [[1, end, "LOC"]]} for end in (5, 7)]
    (tmp_path / "export").write_text("\n".join(map(json.dumps, rows)))
    assert len(run("stats", tmp_path / "export")["conflicts"]) == 1

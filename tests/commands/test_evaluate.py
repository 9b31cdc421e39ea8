import json

import pytest
from seqeval.metrics import f1_score

import crfner
from crfner.corpus.schemes import tags_from_spans
from crfner.datasets import dataset_files


@pytest.fixture(scope="module")
def sample():
    return dataset_files("sample")


@pytest.fixture(scope="module")
def tagger(sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("evaluate") / "model.crfner"
    crfner.train(crfner.read(sample["train"]), settings={"epochs": 2}).save(path)
    return path


def test_scores_are_seqevals_of_the_models_tags(cli, sample, tagger):
    test = crfner.read(sample["test"])
    gold = [tags_from_spans(sentence.spans, len(sentence.tokens)) for sentence in test]
    expected = f1_score(gold, crfner.load(tagger).predict([s.tokens for s in test]))
    scores = json.loads(cli("evaluate", tagger, sample["test"], "--json").stdout)
    assert 0 < scores["micro"]["f1"] == pytest.approx(expected)
    table = cli("evaluate", tagger, sample["test"], "--subsets").stdout
    assert all(text in table for text in (f"{100 * expected:.2f}", "unseen", "spurious"))


def test_the_model_remembers_its_training_data(cli, sample, tagger):
    scores = json.loads(cli("evaluate", tagger, sample["train"], "--subsets", "--json").stdout)
    assert scores["subsets"]["without_copies"]["sentences"] == 0
    assert scores["subsets"]["seen"]["micro"]["gold"] == scores["micro"]["gold"]


def test_segmenters_get_the_bakeoffs_measures(cli, tagger, tmp_path):
    train, test, model = (tmp_path / name for name in ("train.txt", "test.txt", "model"))
    train.write_text("我们 在 北京 看 书\n他们 在 家 看 电视\n" * 20, encoding="utf-8")
    test.write_text("我们 在 上海 看 电视\n", encoding="utf-8")
    cli("train", train, "--task", "segment", "-o", model)
    scores = json.loads(cli("evaluate", model, test, "--json").stdout)
    assert (scores["micro"]["gold"], scores["oov_rate"]) == (5, 1 / 5)
    assert scores["micro"]["recall"] == pytest.approx(
        (scores["oov_recall"] + 4 * scores["iv_recall"]) / 5
    )
    assert "is segmented text" in cli("evaluate", tagger, test, fails=True).stderr


def test_the_interval_is_that_of_compare_and_the_report_has_every_error(
    cli, sample, tagger, tmp_path
):
    report = tmp_path / "report.html"
    printed = cli("evaluate", tagger, sample["test"], "--report", report).stdout
    (compared,) = json.loads(cli("compare", sample["test"], tagger, "--json").stdout)["systems"]
    interval = (
        f"{100 * compared['interval']['low']:.1f} to {100 * compared['interval']['high']:.1f}"
    )
    page = report.read_text("utf-8")
    assert interval in printed and interval in page and "unseen" not in printed
    errors = json.loads(cli("evaluate", tagger, sample["test"], "--json").stdout)["errors"]
    assert any(errors.values()) and all(
        f"<b>{n} {kind}</b>" in page for kind, n in errors.items() if n
    )
    assert (
        "is also an input"
        in cli("evaluate", tagger, sample["test"], "--report", tagger, fails=True).stderr
    )


def test_scoring_on_training_text_is_warned_of(cli, sample, tagger):
    assert (
        "trained on 240 of these 240 sentences" in cli("evaluate", tagger, sample["train"]).stderr
    )

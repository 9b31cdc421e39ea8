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


def test_a_score_without_copies_needs_no_option(cli, sample, tagger, tmp_path):
    (tmp_path / "both").write_text("\n".join(sample[n].read_text() for n in ("train", "test")))
    result = cli("evaluate", tagger, tmp_path / "both", "--json")
    new = json.loads(cli("evaluate", tagger, sample["test"], "--subsets", "--json").stdout)
    assert json.loads(result.stdout)["without_copies"] == new["subsets"]["without_copies"]["micro"]
    assert "the model was trained on" in result.stderr
    assert "without copies  " in cli("evaluate", tagger, tmp_path / "both").stdout


def test_a_threshold_scores_what_tagging_with_it_finds(cli, sample, tagger):
    found = []
    for threshold in (0.02, 0.9):
        options = sample["test"], "--threshold", threshold
        scores = json.loads(cli("evaluate", tagger, *options, "--json").stdout)
        lines = cli("tag", tagger, *options, "--to", "jsonl").stdout.splitlines()
        found.append(sum(len(json.loads(line)["entities"]) for line in lines))
        assert (scores["micro"]["predicted"], scores["signature"]["threshold"]) == (
            found[-1],
            threshold,
        )
    assert found[0] > found[1]
    assert (
        "at least 0 and below 1"
        in cli("evaluate", tagger, sample["test"], "--threshold", "nan", fails=True).stderr
    )


def test_the_report_shows_an_error_in_its_sentence_under_its_files_name(cli, tagger, tmp_path):
    (tmp_path / "brat").mkdir()
    for name in ("monday", "tuesday"):
        text = f"Nothing came before. Both left and right arms hurt on {name}. Nothing came after."
        (tmp_path / "brat" / f"{name}.txt").write_text(text)
        (tmp_path / "brat" / f"{name}.ann").write_text("T1\tPART 26 30;41 45\tleft arms\n")
    printed = cli("evaluate", tagger, tmp_path / "brat", "--report", tmp_path / "page").stdout
    page = (tmp_path / "page").read_text("utf-8")
    for shown in (" ".join(printed.split()), page):
        assert "2 documents" in shown and "2 sentences" not in shown
        assert "2 of the 2 gold entities could not be found, as they are discontinuous" in shown
    assert (
        '<div dir="auto">Both <mark class="gold">left<' in page and "hurt on monday.</div>" in page
    )
    assert "<b>monday" in page

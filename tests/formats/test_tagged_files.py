"""What `tag` wrote, read as gold labels, as training data and as predictions."""

import json
from pathlib import Path

import pytest

import crfner

NAMES = ["Odo", "Una", "Ivo", "Ada"]
TRAIN = "".join(f"{name} B-PER\nleft O\n\nRain O\nfell O\n\n" for name in NAMES * 5)
# The model finds the two names, and misses the third entity.
GOLD = [(["Odo", "left"], "B-PER"), (["Una", "left"], "B-PER"), (["Rain", "fell"], "B-PER")]
INPUTS = {
    "conll": "".join(f"{a} {tag}\n{b} O\n\n" for (a, b), tag in GOLD),
    "tags": "".join(json.dumps({"tokens": t, "tags": [tag, "O"]}) + "\n" for t, tag in GOLD),
    **{
        field: "".join(
            json.dumps({"text": " ".join(t), field: [[0, len(t[0]), "PER"]]}) + "\n"
            for t, _ in GOLD
        )
        for field in ("label", "entities", "people")
    },
}


@pytest.fixture
def tagged(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.conll").write_text(TRAIN)
    cli("train", "train.conll", "-o", "model", "--jobs", "1")

    def tag(text, form):
        Path("input").write_text(text)
        Path("tagged").write_text(cli("tag", "model", "input", "--to", form).stdout)
        return "tagged"

    return tag


def counts(result):
    micro = json.loads(result.stdout)["micro"]
    return micro["gold"], micro["predicted"], micro["correct"]


@pytest.mark.parametrize("given", INPUTS)
def test_the_labels_beside_the_predictions_are_the_gold(cli, tagged, given):
    path = tagged(INPUTS[given], "conll" if given == "conll" else "jsonl")
    assert counts(cli("evaluate", "model", path, "--json")) == (3, 2, 2)
    assert counts(cli("score", path, path, "--json")) == (3, 2, 2)


def test_predictions_alone_can_be_learnt_but_not_scored_against(cli, tagged):
    path = tagged(INPUTS["conll"], "jsonl")
    for command in (
        ["evaluate", "model", path],
        ["score", path, path],
        ["baseline", path],
        ["train", "train.conll", "--dev", path, "-o", "other"],
    ):
        assert "no gold labels" in cli(*command, fails=True).stderr
    cli("train", path, "-o", "other", "--jobs", "1")
    cli("evaluate", "model", path, "--label-column", "entities")


def test_a_column_of_gold_tags_with_no_entity_is_not_passed_over(cli, tagged):
    path = tagged("Odo O\nleft O\n\nUna O\nleft O\n", "conll")
    assert "--label-column" in cli("evaluate", "model", path, fails=True).stderr


def test_plain_gold_tags_are_not_passed_over(cli, tmp_path):
    (both := tmp_path / "both").write_text("The DT DT\nold JJ NN\ndog NN NN\n")
    result = cli("score", both, both, "--task", "tags", "--json")
    assert counts(result) == (3, 3, 2)


def test_a_first_line_of_type_names_is_scored(cli):
    path = Path(__file__).parent / "cases" / "first-line-scored.txt"
    assert counts(cli("score", path, "--json")) == (2, 1, 1)


def test_tagged_raw_text_is_known_by_its_perfect_score(cli, tagged):
    path = tagged("".join(f"Odo left {number}\n" for number in range(100)), "conll")
    assert "this score means nothing" in cli("evaluate", "model", path).stderr
    Path("dev.conll").write_text(INPUTS["conll"])
    cli("train", "train.conll", "--dev", "dev.conll", "-o", "model", "--jobs", "1")
    path = tagged(Path("input").read_text(), "conll")
    assert "if people made" in cli("evaluate", "model", path, fails=True).stderr
    cli("evaluate", "model", path, "--label-column", 2)


def test_predictions_are_no_dev_set(tagged):
    predictions = crfner.read(tagged("Odo left\n", "jsonl"))
    with pytest.raises(crfner.CrfnerError, match="cannot be a dev set"):
        crfner.train(crfner.read("train.conll"), predictions)

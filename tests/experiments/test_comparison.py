import json
import random
import subprocess
import sys
import time

import pytest
from seqeval.metrics import f1_score

import crfner
from crfner.corpus.schemes import spans_from_tags
from crfner.corpus.sentence import Sentence, Span
from crfner.experiments.comparison import compare
from crfner.experiments.systems import System, map_types

TOKENS = ["water", "on", "Main", "Street", "near", "Katy"]
GOLD = [["O", "O", "B-Road", "I-Road", "O", "B-Area"]] * 60


def write(path, rows):
    blocks = ("".join(map("{} {}\n".format, TOKENS, tags)) for tags in rows)
    path.write_text("\n".join(blocks))
    return path


def noisy(rate, seed):
    draw = random.Random(seed)
    return [["O" if draw.random() < rate else tag for tag in tags] for tags in GOLD]


@pytest.fixture
def gold(tmp_path):
    return write(tmp_path / "gold.conll", GOLD)


def test_files_score_as_in_seqeval_in_the_order_given(cli, gold, tmp_path):
    outputs = [noisy(0.1, 0), noisy(0.6, 1), noisy(0.1, 0), noisy(1, 0)]
    paths = [write(tmp_path / f"{9 - i}.conll", rows) for i, rows in enumerate(outputs)]
    systems = json.loads(cli("compare", gold, *paths, "--json").stdout)["systems"]
    assert [system["name"] for system in systems] == list(map(str, paths))
    for system, rows in zip(systems, outputs, strict=True):
        assert system["micro"]["f1"] == pytest.approx(f1_score(GOLD, rows, zero_division=0))
        assert system["interval"]["low"] <= system["micro"]["f1"] <= system["interval"]["high"]
    assert systems[0]["difference"] is None
    assert systems[1]["difference"]["high"] < 0 and systems[1]["difference"]["p_holm"] < 0.001
    assert systems[2]["difference"]["p_holm"] == 1


def test_other_tokens_are_refused_with_the_line(cli, gold, tmp_path):
    other = tmp_path / "other.conll"
    lines = gold.read_text().splitlines()
    lines[9] = "Elm B-Road"
    other.write_text("\n".join(lines))
    assert f"{other}:10:" in cli("compare", gold, other, fails=True).stderr


def test_types_are_renamed_or_dropped_and_strange_ones_reported(cli, gold, tmp_path):
    other = write(tmp_path / "other.conll", [["B-MISC", "O", "B-WAY", "I-WAY", "O", "B-LOC"]] * 60)
    assert "LOC (60), MISC (60), WAY (60)" in cli("compare", gold, other).stderr
    result = cli("compare", gold, other, "--map", "WAY=Road,LOC=Area", "--map", "MISC=O", "--json")
    assert json.loads(result.stdout)["systems"][0]["micro"]["f1"] == 1
    assert not result.stderr
    assert "FROM=TO" in cli("compare", gold, other, "--map", "LOC", fails=True).stderr


def test_numbered_labels_can_be_mapped_to_whole_tags():
    spans = spans_from_tags(["LABEL_0", "LABEL_1", "LABEL_1", "LABEL_2", "LABEL_0"])
    names = {"LABEL_0": "O", "LABEL_1": "B-X", "LABEL_2": "I-X"}
    test = [Sentence("abcde", (Span(1, 2, "X"), Span(2, 4, "X")))]
    assert map_types(System("numbered", [[spans]]), names, test).predictions == [[test[0].spans]]


def test_a_model_has_costs_tables_and_a_plot(cli, gold, tmp_path):
    model, out = tmp_path / "model.crfner", tmp_path / "out"
    crfner.train(crfner.read(gold)).save(model)
    result = cli("compare", gold, model, gold, "--train", gold, "-o", out, "--json")
    ours, file = json.loads(result.stdout)["systems"]
    assert ours["micro"] == json.loads(cli("evaluate", model, gold, "--json").stdout)["micro"]
    assert (ours["size_bytes"], file["size_bytes"]) == (model.stat().st_size, None)
    assert ours["subsets"]["seen"]["micro"]["gold"] == 120
    assert (out / "cost.png").read_bytes().startswith(b"\x89PNG")
    assert "100.00" in (out / "scores.md").read_text(encoding="utf-8")
    assert "tokens/s" in cli("compare", gold, model).stdout


def test_labels_and_a_published_figure_reach_the_paper(cli, gold, tmp_path):
    sweep = write(tmp_path / "lr=0.1", noisy(0.6, 1))
    arguments = "compare", gold, f"Ours={gold}", sweep, "--published", "Chen et al., k=2=69.7"
    result = json.loads(cli(*arguments, "-o", tmp_path, "--json").stdout)
    assert [system["name"] for system in result["systems"]] == ["Ours", str(sweep)]
    assert result["published"] == {"Chen et al., k=2": pytest.approx(0.697)}
    latex = (tmp_path / "scores.tex").read_text("utf-8").replace(" ", "")
    assert r"Chenetal.,k=2$\dagger$&&&69.7&&\\" in latex and r"$\dagger$Published" in latex
    assert "69.7" in cli(*arguments).stdout
    for slip in ("69.7", "BERT", "BERT=0.697", "BERT=nan"):
        assert "in percent" in cli("compare", gold, gold, "--published", slip, fails=True).stderr


def test_training_time_is_recalled_and_a_damaged_record_replaced(cli, gold, tmp_path, monkeypatch):
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))

    def training():
        return json.loads(cli("compare", gold, tmp_path / "m", "--json").stdout)["systems"][0][
            "training"
        ]

    for damage in (b"\xff", b"nan"):
        started = time.process_time()
        cli("train", gold, "--set", "epochs=2", "-o", tmp_path / "m")
        spent = time.process_time() - started
        assert 0 < training()["cpu_seconds"] <= spent + 0.001 and training()["epochs"] == 2
        (record,) = (tmp_path / "cache").glob("*/*")
        record.write_bytes(damage)
        assert training()["cpu_seconds"] is None


def test_a_map_that_leaves_gold_types_behind_is_warned_of(cli, gold):
    stderr = cli("compare", gold, gold, "--map", "Road=Area").stderr
    assert "the test set's Road count as misses" in stderr


def test_seeds_are_averaged_even_if_they_predict_different_types():
    test = [Sentence(("a", "b"), (Span(0, 1, "X"),))] * 4
    right, wrong = [(Span(0, 1, "X"),)] * 4, [(Span(0, 1, "Y"),)] * 4
    (result,) = compare(test, [System("both", [right, wrong])])
    assert result.f1_by_seed == [1, 0]
    assert result.scores["micro"]["f1"] == result.scores["types"]["X"]["f1"] == 0.5
    assert result.scores["types"]["Y"]["predicted"] == 2


def test_a_missing_or_empty_system_is_explained(cli, gold, tmp_path):
    assert "hf:some/model" in cli("compare", gold, "some/model", fails=True).stderr
    assert "holds no model" in cli("compare", gold, tmp_path, fails=True).stderr


def test_without_torch_files_compare_and_the_rest_say_what_to_install(gold, tmp_path):
    def run(*arguments):
        program = "import sys; sys.modules['torch'] = None; import crfner.commands as c; c.main()"
        command = [sys.executable, "-c", program, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8")

    assert "100.00" in run("compare", gold, gold).stdout
    for arguments in (["compare", gold, "hf:any"], ["neural", "bilstm", gold, "-o", tmp_path]):
        result = run(*arguments)
        assert result.returncode == 1
        assert result.stderr == (
            "Error: neural systems need torch, from the extra crfner[neural]; "
            "in a clone: pip install '.[neural]'\n"
        )

"""baseline, train, tag and inspect, as a user meets them."""

import json
import os
import signal
import subprocess
import sys

import pytest

from crfner.bundled import bundled_folder
from crfner.datasets import SAMPLE_FOLDER

TRAIN, DEV, TEST = (SAMPLE_FOLDER / f"{split}.conll" for split in ("train", "dev", "test"))
CRFNER = [sys.executable, "-m", "crfner"]
LINE = "Water is over Corliss Road"


def test_the_baseline_writes_a_model_that_scores_as_it_reports(cli, tmp_path):
    assert "synthetic and model-labelled" in cli("baseline", "-o", tmp_path).stdout
    scores = json.loads((tmp_path / "scores.json").read_text("utf-8"))
    evaluated = json.loads(cli("evaluate", tmp_path / "model.crfner", TEST, "--json").stdout)
    assert scores["micro"] == scores["test"]["micro"] == evaluated["micro"]
    report = (tmp_path / "report.html").read_text("utf-8")
    assert f"{100 * scores['micro']['f1']:.2f}" in report and "src=" not in report


def test_the_default_features_reach_their_mark_on_harveyner(cli, data, tmp_path, monkeypatch):
    monkeypatch.setenv("CRFNER_DATA", str(data))
    result = cli("baseline", "harvey", "--features", "default", "-o", tmp_path, "--json")
    assert json.loads(result.stdout)["dev"]["micro"]["f1"] > 0.685


def test_a_curriculum_reaches_the_full_set_halfway(cli, tmp_path):
    options = "--curriculum", "max", "--anti", "--set", "epochs=6", "--json"
    stages = json.loads(cli("train", TRAIN, "-o", tmp_path / "m", *options).stdout)["stages"]
    assert [stage["sentences"] for stage in stages] == [120, 169, 207, 240, 240, 240]


def test_a_model_carries_its_resources(cli, tmp_path):
    (tmp_path / "roads.tsv").write_text("Corliss Rd\troad\n")
    (tmp_path / "vectors.txt").write_text("water 1 0 2\nroad 0 1 1\ncreek 3 1 0\nover 1 1 5\n")
    resources = "--lexicon", tmp_path / "roads.tsv", "--embedding", tmp_path / "vectors.txt"
    cli("train", TRAIN, "-o", tmp_path / "m", *resources)
    (tmp_path / "roads.tsv").unlink()
    (tmp_path / "vectors.txt").unlink()
    road = json.loads(cli("inspect", tmp_path / "m", LINE, "--top", 999, "--json").stdout)[
        "tokens"
    ][4]
    assert {"lexicon.tag[0]=E-road", "embedding.vector[0]"} <= dict(road["features"]).keys()


def test_the_example_group_works_from_the_command_line(cli, tmp_path):
    groups = "--groups", bundled_folder("features") / "own_groups.py"
    cli("train", TRAIN, "-o", tmp_path / "m", "--set", "epochs=5", *groups)
    assert "--groups" in cli("tag", tmp_path / "m", stdin=LINE, fails=True).stderr
    assert (
        "Corliss"
        in json.loads(cli("tag", tmp_path / "m", *groups, stdin=LINE).stdout)["entities"][0]["text"]
    )
    cli("evaluate", tmp_path / "m", TEST, *groups)
    cli("train", DEV, "-o", tmp_path / "n", "--init", tmp_path / "m", *groups)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "No such file"),
        ("", "empty"),
        ("a\tO\nb\tB-X\nc\nd\tO\n", ":3:"),
        ("a O\nb O\n", "no entit"),
    ],
)
def test_a_bad_corpus_leaves_the_old_model(cli, tmp_path, content, complaint):
    corpus, model = tmp_path / "corpus.conll", tmp_path / "model"
    model.write_text("old")
    if content is not None:
        corpus.write_text(content)
    message = cli("train", corpus, "-o", model, fails=True).stderr
    assert complaint in message and "corpus.conll" in message
    assert model.read_text() == "old"


def test_a_bad_output_is_refused_before_the_corpus_is_read(cli, tmp_path):
    assert "does not exist" in cli("train", "absent", "-o", tmp_path / "no/m", fails=True).stderr
    (tmp_path / "c").write_text("a B-X\n")
    assert (
        "is also an input" in cli("train", tmp_path / "c", "-o", tmp_path / "c", fails=True).stderr
    )


def test_tag_answers_every_line_blank_ones_too(cli, tagger_file, tagger):
    lines = [LINE, "", "nothing here"]
    output = cli("tag", tagger_file, stdin="\n".join(lines)).stdout.splitlines()
    assert list(map(json.loads, output)) == [
        {"text": line, "entities": [e._asdict() for e in tagger.extract(line)]} for line in lines
    ]


@pytest.mark.parametrize("form", ["conll", "jsonl"])
def test_tag_then_score_equals_evaluate(cli, tagger_file, tmp_path, form):
    (tmp_path / "out").write_text(cli("tag", tagger_file, TEST, "--to", form).stdout, "utf-8")
    scored = json.loads(cli("score", TEST, tmp_path / "out", "--json").stdout)
    assert (
        scored["types"] == json.loads(cli("evaluate", tagger_file, TEST, "--json").stdout)["types"]
    )


def test_tag_keeps_the_other_fields_of_a_table(cli, tagger_file, tmp_path):
    (tmp_path / "in.csv").write_text(f"id,body,entities\n007,{LINE},mine\n")
    record = json.loads(
        cli("tag", tagger_file, tmp_path / "in.csv", "--text-column", "body").stdout
    )
    assert record.pop("predicted_entities")[0]["text"] == "Corliss Road"
    assert record == {"id": "007", "body": LINE, "entities": "mine"}


def test_text_stays_text_in_html(cli, tagger_file):
    page = cli("tag", tagger_file, "--to", "html", stdin=f"<script>x</script> {LINE}").stdout
    assert "<script>" not in page and "&lt;script&gt;" in page and "Corliss Road</mark>" in page


def test_inspect_shows_features_and_transitions(cli, tagger_file):
    model = json.loads(cli("inspect", tagger_file, "--top", 20, "--json").stdout)
    assert "lists.name[0]=water" in dict(model["features"]["E-RIVER"])
    assert model["transitions"]["B-ROAD"].keys() == {"I-ROAD", "E-ROAD"}
    assert "lists.name[0]=water" in cli("inspect", tagger_file, "--top", 20).stdout


def test_tag_streams_loads_nothing_heavy_and_ends_quietly_when_its_reader_does(tagger_file):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    call = [sys.executable, "-X", "importtime", *CRFNER[1:], "tag", tagger_file]
    with subprocess.Popen(call, text=True, **pipes) as process:
        print(LINE, file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["text"] == LINE
        process.stdout.close()
        print(LINE, file=process.stdin, flush=True)
        process.stdin.close()
        messages = process.stderr.read().splitlines()
    assert process.returncode == 0 and all(line.startswith("import time") for line in messages)
    imported = {line.split("|")[-1].strip() for line in messages}
    assert "numpy" in imported
    assert not imported & {"sklearn", "scipy", "gensim", "matplotlib", "torch", "joblib", "rich"}
    assert not imported & {"charset_normalizer", "tomllib", "tempfile", "crfner.datasets"}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_training_leaves_the_old_model(tmp_path, stop):
    (tmp_path / "model").write_text("old")
    (tmp_path / "groups.py").write_text(
        "import crfner\n"
        "say = crfner.Group('say', token=lambda w: w == 'Corliss' and print(w, flush=True))"
    )
    options = "--groups", tmp_path / "groups.py", "--set", "epochs=1000000"
    with subprocess.Popen(
        [*CRFNER, "train", TRAIN, "-o", tmp_path / "model", *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(stop)
        _, messages = process.communicate(timeout=60)
    assert process.returncode and b"Traceback" not in messages
    assert (tmp_path / "model").read_text() == "old"


def test_two_span_exports_of_one_text_are_compared_though_their_edges_differ(cli, tmp_path):
    for name, end in (("a.jsonl", 7), ("b.jsonl", 12)):
        marks = [[0, end, "LOC"], [18, 24, "LOC"]]
        (tmp_path / name).write_text(
            json.dumps({"text": "Velmora-side near Quenby", "label": marks})
        )
    micro = json.loads(cli("score", tmp_path / "a.jsonl", tmp_path / "b.jsonl", "--json").stdout)[
        "micro"
    ]
    assert (micro["gold"], micro["predicted"], micro["correct"]) == (2, 2, 1)
    cli("agree", tmp_path / "a.jsonl", tmp_path / "b.jsonl")


def test_a_line_over_the_limit_is_refused_by_its_number(cli, tagger_file, monkeypatch):
    monkeypatch.setattr("crfner.formats.streaming.MAX_SENTENCE_TOKENS", 5)
    assert (
        ":2: is over the limit"
        in cli("tag", tagger_file, stdin=f"{LINE}\n{LINE} now", fails=True).stderr
    )


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("g = (", "SyntaxError"),
        ("import not_installed", "ModuleNotFoundError"),
        ("g = crfner.Group('g', token=len, offsets=1)", "group 'g' must list its offsets"),
        ("g = alias = crfner.Group('g', token=lambda w: w[50])", "group 'g' failed on"),
    ],
)
def test_a_mistake_in_a_groups_file_is_given_its_line(cli, tmp_path, line, complaint):
    (tmp_path / "own.py").write_text(f"import crfner\n{line}\n")
    result = cli("train", DEV, "-o", tmp_path / "m", "--groups", tmp_path / "own.py", fails=True)
    assert f"own.py:2: {complaint}" in result.stderr


@pytest.mark.parametrize("output", ["-", "models/"])
def test_a_model_needs_a_file_name(cli, tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    assert "give a file name" in cli("train", DEV, "-o", output, fails=True).stderr
    assert not list(tmp_path.iterdir())


def test_stdin_cannot_be_two_files(cli):
    assert "only one" in cli("score", "-", "-", stdin=DEV.read_bytes(), fails=True).stderr


def test_a_study_warns_of_settings_that_its_algorithm_ignores(cli, tmp_path):
    options = "--dev", DEV, "--seeds", 1, "--jobs", 1, "--set", "epochs=1", "--set", "l2=1"
    messages = cli("tune", DEV, "-o", tmp_path / "t.toml", "--search", "l1=1", *options).stderr
    assert "l1 has no effect" in messages and "l2 has no effect" in messages

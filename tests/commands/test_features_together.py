"""Folders, nested and discontinuous entities and stored maps, from one command to the next."""

import json
import re

import pytest

import crfner
from crfner.datasets import SAMPLE_FOLDER, load_dataset

LINE = "Water is over Corliss Road"
ROAD = "T1\tROAD 14 26\tCorliss Road\n"
TEST = SAMPLE_FOLDER / "test.conll"


def brat(folder, documents):
    for name, (text, annotations) in documents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.txt").write_bytes(text.encode())
        (folder / f"{name}.ann").write_bytes(annotations.encode())
    return folder


@pytest.mark.parametrize("form", ["jsonl", "conll", "brat"])
def test_a_tagged_folder_is_scored_against_its_annotations(cli, tagger_file, tmp_path, form):
    names = ["a", "a.b", "z", "m/k", ".ipynb_checkpoints/a-checkpoint"]
    documents = {name: (f"{LINE} for {n} days", ROAD) for n, name in enumerate(names)}
    documents["marked"] = (f"\ufeff{LINE}", "T1\tROAD 15 27\tCorliss Road\n")
    gold, out = brat(tmp_path / "gold", documents), tmp_path / "out"
    cli("tag", tagger_file, gold, "--to", form, "-o", out)
    micro = json.loads(cli("score", gold, out, "--json").stdout)["micro"]
    assert micro["gold"] == micro["correct"] == 5


@pytest.mark.parametrize("form", ["jsonl", "conllu", "prodigy", "doccano", "brat"])
def test_a_byte_order_mark_is_counted_but_is_no_token(cli, tmp_path, form):
    gold = brat(tmp_path / "gold", {"a": (f"\ufeff{LINE}!", "T1\tROAD 15 27\tCorliss Road\n")})
    cli("convert", gold, "--to", form, "-o", tmp_path / "out")
    for (sentence,) in map(crfner.read, (gold, tmp_path / "out")):
        assert list(sentence.tokens) == [*LINE.split(), "!"]
        assert sentence.text.endswith("Road!") and sentence.spans == ((3, 5, "ROAD"),)


def test_a_brat_folder_is_paired_with_records_in_another_order(cli, tagger_file, tmp_path):
    gold, out = tmp_path / "gold.jsonl", tmp_path / "out"
    records = [{"id": n, "text": f"{LINE} {n}", "label": [[14, 26, "ROAD"]]} for n in (9, 10, 11)]
    gold.write_text("\n".join(map(json.dumps, records)))
    cli("tag", tagger_file, gold, "--to", "brat", "-o", out)
    assert json.loads(cli("score", gold, out, "--json").stdout)["micro"]["correct"] == 3
    (system,) = json.loads(cli("compare", gold, out, "--json").stdout)["systems"]
    assert system["micro"]["correct"] == 3


@pytest.mark.parametrize(
    "record",
    [
        {"text": "stay at home", "label": [[8, 12, "AREA"]]},
        {"text": "stay at home", "entities": [[8, 12, "AREA"]]},
        {"tokens": ["stay", "at", "home"], "tags": ["O", "O", "B-AREA"]},
    ],
)
def test_a_model_that_found_nothing_is_not_given_the_labels(cli, tagger_file, tmp_path, record):
    gold, out = tmp_path / "gold.jsonl", tmp_path / "out.jsonl"
    gold.write_text(json.dumps(record))
    cli("tag", tagger_file, gold, "--threshold", "0.999", "-o", out)
    for labels in (gold, out):
        micro = json.loads(cli("score", labels, out, "--json").stdout)["micro"]
        assert (micro["gold"], micro["predicted"]) == (1, 0)


def test_texts_labelled_as_having_no_entities_are_gold(cli, tagger_file, tmp_path):
    (gold := tmp_path / "gold.jsonl").write_text(json.dumps({"text": LINE, "entities": []}))
    assert (
        json.loads(cli("evaluate", tagger_file, gold, "--json").stdout)["micro"]["predicted"] == 1
    )


def test_a_mismatch_names_the_documents(cli, tmp_path):
    first = brat(tmp_path / "1", {"monday": (LINE, ROAD)})
    second = brat(tmp_path / "2", {"tuesday": (LINE.upper(), ROAD.upper())})
    message = cli("score", first, second, fails=True).stderr
    assert "'WATER' in 'tuesday'" in message and "'Water' in 'monday'" in message


def test_a_document_mark_is_no_repair_whatever_its_name(tmp_path):
    path = tmp_path / "marked.conll"
    path.write_text("-DOCSTART- (empty)\tO\n\n-DOCSTART- (<c>.txt)\tO\n\nOdo\tB-PER\nleft\tO\n")
    assert crfner.read(path, strict=True)[0].document.name == "<c>.txt"


def test_score_does_not_take_layers_for_gold_tags_and_predictions(cli, tmp_path):
    path, nested = tmp_path / "a.conll", "Bank B-ORG O\nof I-ORG O\nVarn I-ORG B-LOC\n\n"
    path.write_text(nested * 10)
    assert "layers of nested entities" in cli("score", path, fails=True).stderr
    cli("score", path, "--label-column", "-2")
    for other in ("Kesh B-LOC B-LOC\n", "Kesh O B-LOC\n"):
        path.write_text(nested * 10 + other)
        assert json.loads(cli("score", path, "--json").stdout)["micro"]["predicted"] == 11


def test_output_that_a_command_cannot_take_is_refused_for_its_true_cause(
    cli, tagger_file, tmp_path
):
    gold = brat(tmp_path / "gold", {"a": (LINE, ROAD)})
    table, records = tmp_path / "out.csv", tmp_path / "out.jsonl"
    for out in (table, records):
        cli("tag", tagger_file, gold, "--format", "brat", "-o", out)
    assert "a row for each entity" in cli("evaluate", tagger_file, table, fails=True).stderr
    assert "is a folder" in cli("score", gold, fails=True).stderr
    assert "give it twice" in cli("score", records, fails=True).stderr
    assert json.loads(cli("score", records, records, "--json").stdout)["micro"]["correct"] == 1


def test_the_report_draws_a_mark_within_a_mark(cli, tagger_file, tmp_path):
    marks = "T2\tEVENT 0 26\tWater is over Corliss Road\nT3\tTHING 0 5\tWater\n"
    gold = brat(tmp_path / "gold", {"a": (LINE, ROAD + marks)})
    cli("evaluate", tagger_file, gold, "--report", tmp_path / "page")
    shown = re.findall('<div dir="auto">(.*)</div>', (tmp_path / "page").read_text("utf-8"))
    assert (
        '<mark class="gold">Water is over <mark class="agreed">Corliss Road<small>ROAD</small>'
        "</mark><small>EVENT</small></mark>"
    ) in shown


def test_agree_compares_discontinuous_entities_by_their_parts(cli, tmp_path):
    text, both = "left and right arm or leg", "T1\tPART 0 4;15 18\tleft arm\n"
    first = brat(tmp_path / "1", {"a": (text, both + "T2\tPART 0 4;22 25\tleft leg\n")})
    second = brat(tmp_path / "2", {"a": (text, both + f"T2\tPART 0 25\t{text}\n")})
    result = json.loads(cli("agree", first, second, "--json").stdout)
    assert result["f1"] == 0.5
    (place,) = result["disagreements"]
    assert [[span["text"] for span in own] for own in place["spans"]] == [["left … leg"], [text]]


def test_agree_leaves_out_what_an_annotator_did_not_know(cli, tmp_path):
    for name, tag in {"1": "B-LOC", "2": "?"}.items():
        (tmp_path / name).write_text(f"Odo B-PER\nleft O\nVarn {tag}\n")
    result = json.loads(cli("agree", tmp_path / "1", tmp_path / "2", "--json").stdout)
    assert (result["kappa"], result["f1"], result["disagreements"]) == (1, 1, [])


def test_compare_applies_a_stored_map_to_the_test_set_and_the_other_systems(cli, tmp_path):
    def trained(name, names):
        options = ["--map", names, "--set", "epochs=2", "--jobs", "1"]
        cli("train", SAMPLE_FOLDER / "dev.conll", *options, "-o", tmp_path / name)
        return tmp_path / name

    model = trained("chained", "ROAD=AREA,AREA=PLACE,RIVER=O")
    result = cli("compare", TEST, model, TEST, "--json")
    ours, perfect = json.loads(result.stdout)["systems"]
    assert ours["micro"] == json.loads(cli("evaluate", model, TEST, "--json").stdout)["micro"]
    assert ours["micro"]["f1"] > 0.5 and perfect["micro"]["f1"] == 1
    assert "renamed as in the training" in result.stderr

    other = trained("renamed", "ROAD=STREET")
    assert "different --map" in cli("compare", TEST, model, other, fails=True).stderr
    undone = json.loads(cli("compare", TEST, other, "--map", "STREET=ROAD", "--json").stdout)
    assert undone["systems"][0]["types"]["ROAD"]["correct"] > 0


@pytest.mark.filterwarnings("error")
def test_germeval_is_read_in_two_layers_without_a_warning(tmp_path, monkeypatch):
    (path := tmp_path / "germ").write_text("Bank\tB-ORG\tO\nUlm\tI-ORG\tB-LOC\nzahlt\tO\tO\n")
    monkeypatch.setattr("crfner.datasets.dataset_files", lambda *_: {"train": path})
    assert load_dataset("germeval")["train"][0].all_spans == ((0, 2, "ORG"), (1, 2, "LOC"))

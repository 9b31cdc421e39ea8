"""Several training files, --map and untyped scores, against files that were edited by hand."""

import json
import re

import pytest
from seqeval.metrics import f1_score

import crfner
from crfner.datasets import SAMPLE_FOLDER

TRAIN, DEV, TEST = (SAMPLE_FOLDER / f"{name}.conll" for name in ("train", "dev", "test"))
MAP = "--map", "ROAD=PLACE,AREA=PLACE", "--map", "RIVER=O"
QUICK = "--set", "epochs=2"


def edited(text):
    return re.sub(r"[BI]-RIVER", "O", re.sub(r"-(ROAD|AREA)\b", "-PLACE", text))


def tags(text, column):
    blocks = text.strip().split("\n\n")
    return [[line.split()[column] for line in block.splitlines()] for block in blocks]


@pytest.fixture(scope="module")
def predicted(cli, tmp_path_factory):
    """A weak model, and a file of gold tags beside its tags."""
    folder = tmp_path_factory.mktemp("map")
    cli("train", DEV, *QUICK, "-o", folder / "model")
    (folder / "tags").write_text(
        cli("tag", folder / "model", TEST, "--to", "conll").stdout, "utf-8"
    )
    return folder / "model", folder / "tags"


def test_files_and_a_map_train_the_model_of_one_edited_file(cli, tmp_path):
    texts = [path.read_text("utf-8") for path in (TRAIN, DEV, TEST)]
    (tmp_path / "both").write_text(edited("\n".join(texts[:2])), "utf-8")
    (tmp_path / "dev").write_text(edited(texts[2]), "utf-8")
    cli("train", tmp_path / "both", "--dev", tmp_path / "dev", *QUICK, "-o", tmp_path / "a")
    cli("train", TRAIN, DEV, "--dev", TEST, *MAP, *QUICK, "-o", tmp_path / "b")
    plain, mapped = (crfner.load(tmp_path / name) for name in "ab")
    assert plain.weights.values.tolist() == mapped.weights.values.tolist()
    assert mapped.types == ("PLACE", "POINT")
    assert "does not know these gold types" in cli("evaluate", tmp_path / "a", TEST).stderr
    # The model remembers its map, which is used on a test set that needs it.
    results = [
        cli("evaluate", tmp_path / "b", *arguments, "--json")
        for arguments in ([TEST], [TEST, *MAP], [tmp_path / "dev"])
    ]
    assert ["gold types" in result.stderr for result in results] == [True, False, False]
    first, *others = (json.loads(result.stdout)["types"] for result in results)
    assert others == [first, first]


def test_a_list_of_files_is_read_as_one_corpus(cli, tmp_path):
    cli("convert", DEV, "-o", tmp_path / "dev.jsonl")
    corpus = crfner.read([TRAIN, tmp_path / "dev.jsonl"])
    assert [s.spans for s in corpus] == [s.spans for p in (TRAIN, DEV) for s in crfner.read(p)]
    assert len(crfner.read(tmp_path.glob("*.jsonl"))) == len(crfner.read(DEV))
    with pytest.raises(crfner.CrfnerError, match="no files to read"):
        crfner.read([])
    with pytest.raises(crfner.CrfnerError, match=r"segmented\.txt: is segmented text and"):
        crfner.read([TRAIN, SAMPLE_FOLDER / "segmented.txt"])


def test_a_map_changes_gold_and_predicted_types_alike(cli, predicted):
    model, file = predicted
    text = edited(file.read_text("utf-8"))
    for arguments in (["evaluate", model, TEST], ["score", file]):
        scores = json.loads(cli(*arguments, *MAP, "--json").stdout)
        assert scores["micro"]["f1"] == pytest.approx(f1_score(tags(text, -2), tags(text, -1)))
        assert list(scores["types"]) == ["PLACE", "POINT"]
        assert scores["signature"]["map"]["RIVER"] == "O"


def test_untyped_scores_are_those_of_one_type(cli, predicted):
    text = re.sub(r"\b([BI])-[A-Z]+\b", r"\1-X", predicted[1].read_text("utf-8"))
    scores = json.loads(cli("score", predicted[1], "--json").stdout)
    assert scores["untyped"]["f1"] == pytest.approx(f1_score(tags(text, -2), tags(text, -1)))
    assert scores["untyped"]["f1"] > scores["micro"]["f1"]
    assert "untyped" in cli("score", predicted[1]).stdout


def test_slips_in_a_map_are_named(cli, predicted):
    def stderr(pairs, fails=False):
        return cli("score", predicted[1], "--map", pairs, fails=fails).stderr

    assert "names road, but the types are AREA, POINT, RIVER, ROAD" in stderr("road=X")
    assert "each type is renamed just once" in stderr("ROAD=AREA,AREA=POINT")
    assert "mapped to both" in stderr("ROAD=A,ROAD=B", fails=True)
    words = SAMPLE_FOLDER / "segmented.txt"
    assert "has none" in cli("score", words, words, "--map", "WORD=X", fails=True).stderr


def test_convert_maps_types_and_keeps_each_confidence_with_its_entity(cli, tagger_file):
    tagged = cli("tag", tagger_file, TEST).stdout
    entities = [e for line in tagged.splitlines() for e in json.loads(line)["entities"]]
    tasks = json.loads(cli("convert", "-", "--to", "labelstudio", *MAP, stdin=tagged).stdout)
    results = [result for task in tasks for result in task["predictions"][0]["result"]]
    assert [(result["value"]["labels"], result["score"]) for result in results] == [
        ([edited("-" + e["type"])[1:]], e["confidence"]) for e in entities if e["type"] != "RIVER"
    ]

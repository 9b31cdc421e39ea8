import json

import pytest

import crfner
from crfner.datasets import SAMPLE_FOLDER
from crfner.resources.embedding import load_embedding

TEXT = "Water in Ansel, and #rain in Fernwick.\n" * 5


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
    (tmp_path / "text").write_text(TEXT)
    (tmp_path / "glove").write_text("ansel 1 0.1 0\nfernwick 1 0.2 0\nrain -1 0 1\nand 0 -1 0\n")
    return tmp_path


def test_train_from_stdin_then_show(cli):
    cli("embed", "-", "-o", "e", "--dimensions", 4, "--clusters", "2,3", stdin=TEXT)
    result = json.loads(cli("embed", "e", "--show", "Ansel", "--json").stdout)
    assert (result["words"], result["dimensions"], result["clusters"]) == (8, 4, ["k2", "k3"])
    assert result["shown"][0]["capitalised"] == "always"
    assert len(result["shown"][0]["neighbours"]) == 7
    assert "unknown word" in cli("embed", "e", "--show", "zebra").stdout


def test_ready_made_vectors_take_capitalisation_from_text(cli):
    cli("embed", "glove", "text", "-o", "e", "--dimensions", 2)
    embedding = load_embedding("e")
    assert embedding.vectors.dim == 2
    assert embedding.vectors.neighbours("Ansel")[0][0] == "fernwick"
    assert embedding.capitalisation.lookup(["fernwick"]) == ["always"]


def test_characters(cli):
    cli("embed", SAMPLE_FOLDER / "segmented.txt", "--characters", "-o", "e", "--dimensions", 4)
    embedding = load_embedding("e")
    assert embedding.unit == "character"
    assert {len(word) for word in embedding.vectors.words} == {1}


def test_text_is_split_by_a_taggers_tokenizer(cli, folder):
    (folder / "train").write_text("# O\nrain O\nin O\nAnsel B-AREA\n\n" * 5)
    crfner.train(crfner.read("train")).save("model")
    cli("embed", "text", "--model", "model", "-o", "e", "--dimensions", 4)
    assert {"#", "rain"} <= set(load_embedding("e").vectors.words)


def test_a_segmenter_gives_character_positions(cli, folder):
    crfner.train(crfner.read(SAMPLE_FOLDER / "segmented.txt", format="segmented")).save("model")
    (folder / "chinese").write_text("大家已经到达云溪镇\n" * 3, "utf-8")
    cli("embed", "chinese", "--model", "model", "-o", "e", "--dimensions", 4)
    embedding = load_embedding("e")
    assert embedding.unit == "character-position"
    assert {"云0", "溪1", "镇2"} <= set(embedding.vectors.words)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["text"], "give -o"),
        (["text", "-o", "e", "--min-count", 99], "more text"),
        (["text", "-o", "e", "--clusters", "4,x"], "--clusters"),
        (["text", "-o", "nowhere/e"], "does not exist"),
        (["glove", "-o", "e", "--epochs", 2], "--epochs has no effect"),
        (["missing", "-o", "e"], "missing: cannot be read"),
    ],
)
def test_mistakes(cli, folder, arguments, cause):
    assert cause in cli("embed", *arguments, fails=True).stderr
    assert not (folder / "e").exists()


def test_json_lines_give_their_text_and_not_their_syntax(cli, folder):
    path, output = folder / "tweets.jsonl", folder / "tweets.emb"
    path.write_text('{"id": 1, "note": "Rain hit Ansel"}\n' * 5)
    assert "--text-column" in cli("embed", path, "-o", output, fails=True).stderr
    result = cli("embed", path, "--text-column", "note", "-o", output, "--json")
    assert json.loads(result.stdout)["words"] == 3

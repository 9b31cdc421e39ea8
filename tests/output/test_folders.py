"""Tagging a folder of documents, and what `-o` must leave alone."""

import csv
import gzip
import io
import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from html.parser import HTMLParser

import pytest

import crfner
from crfner.datasets import SAMPLE_FOLDER
from crfner.formats.streaming import Documents, Passage
from crfner.output.tagged import Tagged
from crfner.output.writers import Writer

LINE = "Water is over Corliss Road"
TEXTS = {
    "a.txt": f"Stay home.\r\n\r\n{LINE}\r\n",
    "b.TXT": f"\ufeffCorliss Road is closed 🌊\n\n{LINE}",
    "empty.txt": "",
    "2019/may/<c>.txt" if os.name != "nt" else "2019/may/c.txt": LINE,
}


@pytest.fixture
def folder(tmp_path):
    for name, text in {**TEXTS, "._a.txt": "\0", ".git/x.txt": LINE}.items():
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return tmp_path / "in"


def records(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def test_each_file_is_a_document_whose_offsets_count_what_is_stored(cli, tagger_file, folder):
    tagged = records(cli("tag", tagger_file, folder).stdout)
    assert [(record["file"], record["text"]) for record in tagged] == list(TEXTS.items())
    mentions = [[r["text"][e["start"] : e["end"]] for e in r["entities"]] for r in tagged]
    assert mentions == [["Corliss Road"] * count for count in (1, 2, 0, 1)]


def test_a_byte_order_mark_moves_entities_and_changes_nothing_else(
    cli, tagger_file, tagger, folder
):
    found = records(cli("tag", tagger_file, folder).stdout)[1]["entities"]
    assert [(e["start"] - 1, e["confidence"]) for e in found] == [
        (e.start, e.confidence) for e in tagger.extract(TEXTS["b.TXT"][1:])
    ]


@pytest.mark.filterwarnings("error::crfner.CrfnerWarning")
def test_every_format_names_the_file(cli, tagger_file, folder, tmp_path):
    a, b, _, c = TEXTS
    (tmp_path / "places.csv").write_text("name,lat,lon\nCorliss Rd,1,2\n")

    def tag(name, *options):
        cli("tag", tagger_file, folder, "-o", tmp_path / name, *options)
        return (tmp_path / name).read_text("utf-8")

    assert [row["file"] for row in csv.DictReader(io.StringIO(tag("out.csv")))] == [a, b, b, c]
    features = json.loads(tag("out.geojson", "--link", tmp_path / "places.csv"))["features"]
    assert [feature["properties"]["file"] for feature in features] == [a, b, b, c]
    shown, parser = [], HTMLParser()
    parser.handle_data = shown.append
    parser.feed(tag("out.html"))
    assert set(TEXTS) < set(shown)
    for name in ("out.conll", "out.jsonl"):
        tag(name)
        corpus = crfner.read(tmp_path / name)
        assert [s.document.name for s in corpus for _ in s.spans] == [a, b, b, c]
    sentences = [" ".join(sentence.tokens) for sentence in crfner.read(tmp_path / "out.conll")]
    assert sentences == ["Stay home .", LINE, "Corliss Road is closed 🌊", LINE, LINE]


@pytest.mark.parametrize("content", [b"caf\xe9", b"a\0b", b"PK\x03\x04", b"a " * 2000, None])
def test_a_bad_file_is_named_and_the_rest_are_tagged(
    cli, tagger_file, folder, tmp_path, content, monkeypatch
):
    monkeypatch.setattr("crfner.formats.streaming.MAX_SENTENCE_TOKENS", 1000)
    if content is None:
        (folder / "ab.txt").symlink_to(tmp_path / "gone")
    else:
        (folder / "ab.txt").write_bytes(content)
    result = cli("tag", tagger_file, folder, "-o", tmp_path / "out.jsonl.gz", fails=True)
    tagged = records(gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).decode())
    assert "ab.txt" in result.stderr and [record["file"] for record in tagged] == list(TEXTS)


def test_what_is_not_read_is_reported_and_a_loop_of_links_ends(cli, tagger_file, folder, tmp_path):
    (folder / "scan.pdf").touch()
    (folder / "2019" / "up").symlink_to(folder, target_is_directory=True)
    result = cli("tag", tagger_file, folder)
    assert "scan.pdf" in result.stderr and len(records(result.stdout)) == len(TEXTS)
    (tmp_path / "none").mkdir()
    assert "no .txt file" in cli("tag", tagger_file, tmp_path / "none", fails=True).stderr


def test_memory_does_not_grow_with_the_text_of_a_folder(tmp_path):
    def peak(count):
        (folder := tmp_path / str(count)).mkdir()
        for number in range(count):
            (folder / f"{number}.txt").write_text(f"{number} {LINE}\n" * 1000)
        tracemalloc.start()
        assert sum(map(len, Documents(folder).batches())) == count
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(300) < peak(30) + 200_000


def test_a_long_run_shows_its_progress_without_rich(cli, tagger_file, folder, monkeypatch):
    assert not cli("tag", tagger_file, folder).stderr
    monkeypatch.setitem(sys.modules, "rich", None)
    monkeypatch.setattr("crfner.commands.terminal._SECONDS_BETWEEN_COUNTS", {False: 0})
    assert cli("tag", tagger_file, folder).stderr == "4 of 4 files tagged\n"


def test_no_output_replaces_an_input(cli, tagger_file, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(tagger_file, "model")
    os.mkdir("tables")
    export = {"text": LINE, "label": [[14, 26, "ROAD"]], "note": "kept"}
    (tmp_path / "e.jsonl").write_text(json.dumps(export))
    (tmp_path / "tables/p.csv").write_text("name\tlat\tlon\nA\t1\t2\n")
    (folder / "a.ann").write_text("T1\tX 0 4\tStay\n")
    os.symlink("e.jsonl", "soft.jsonl"), os.link("e.jsonl", "hard.jsonl")
    os.link("in/a.txt", "hard.txt")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    commands = [
        *(f"convert e.jsonl -o {name}.jsonl" for name in ("e", "soft", "hard", "in/../e")),
        *(f"tag model e.jsonl -o {name}" for name in ("e.jsonl", "soft.jsonl", "model")),
        *(f"tag model in -o {name}" for name in ("in/a.txt", "in/a.ann", "hard.txt")),
        "tag model e.jsonl --link tables -o tables/p.csv",
        "convert in --to conll -o in/a.ann",
        "convert in/a.ann --to conll -o in/a.txt",
    ]
    for command in commands:
        assert "input" in cli(*command.split(), fails=True).stderr, command
    if os.name != "nt":
        with open("e.jsonl") as stdin:
            words = [sys.executable, "-m", "crfner", "tag", "model", "-o", "e.jsonl"]
            assert b"input" in subprocess.run(words, stdin=stdin, capture_output=True).stderr
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_conll_keeps_the_input_s_documents(cli, tagger_file, tmp_path):
    block = "Corliss\tB-ROAD\nRoad\tI-ROAD\n\n"
    (tmp_path / "in.conll").write_text(f"-DOCSTART-\tO\n\n{block * 2}-DOCSTART-\tO\n\n{block}")
    lines = cli("tag", tagger_file, tmp_path / "in.conll", "--to", "conll").stdout.splitlines()
    rows = [line.split("\t") for line in lines if line]
    assert [index for index, row in enumerate(rows) if row[0] == "-DOCSTART-"] == [0, 5]
    assert set(map(len, rows)) == {3}


@pytest.mark.parametrize("form", ["csv", "geojson", "jsonl", "conll", "html"])
def test_output_grows_as_the_input_does(cli, tagger_file, tmp_path, form):
    (tmp_path / "places.csv").write_text("name,lat,lon\nCorliss Rd,1,2\n")
    link = ["--link", tmp_path / "places.csv"] * (form == "geojson")

    def size(count):
        text = f"{LINE}\n\n" * count
        given = json.dumps({"text": text, "html": f"<p>{text}", "words_seen": text.split()})
        return len(cli("tag", tagger_file, "--to", form, *link, stdin=given).stdout)

    assert size(400) < 4.4 * size(100)


def test_a_row_of_a_long_text_shows_its_entity_in_context(cli, tagger_file):
    text = "".join(f"Report {number}.\n\n{LINE}\n\nStay at home.\n\n" for number in range(30))
    given = json.dumps({"id": 7, "text": text, "copy": text.upper()})
    table = list(
        csv.DictReader(io.StringIO(cli("tag", tagger_file, "--to", "csv", stdin=given).stdout))
    )
    flat, table = text.replace("\n", " "), [row for row in table if row["entity"] == "Corliss Road"]
    assert len(table) == 30 and table[0]["copy"] == flat.upper()
    for number, row in enumerate(table):
        assert text[int(row["start"]) : int(row["end"])] == row["entity"] and row["id"] == "7"
        assert f"Report {number}.  {LINE}" in row["text"] and len(row["text"]) < 220
        assert f" {row['text'].strip('…')} " in f" {flat} "


def test_html_marks_an_entity_within_another(tagger):
    text = "a b c d"
    extents = [(2, 3), (0, 5), (4, 7)]
    entities = [crfner.Entity(text[a:b], "ROAD", a, b, 1.0) for a, b in extents]
    page = "".join(Writer(tagger).html([[Tagged(Passage(1, text), text, entities)]]))
    shown, parser = [], HTMLParser()
    parser.handle_data = shown.append
    parser.handle_starttag = lambda tag, _: shown.append("[" * (tag == "mark"))
    parser.handle_endtag = lambda tag: shown.append("]" * (tag == "mark"))
    parser.feed(page)
    assert "[a [b] [c]] d" in "".join(shown)


def test_segment_takes_a_folder_and_refuses_too_long_a_line(cli, tmp_path, monkeypatch):
    cli("train", SAMPLE_FOLDER / "segmented.txt", "--set", "epochs=1", "-o", tmp_path / "model")
    (folder := tmp_path / "in").mkdir()
    (
        (folder / "a.txt").write_text("水位\n\n", "utf-8"),
        (folder / "b.txt").write_text("河" * 50, "utf-8"),
    )
    words = cli("segment", tmp_path / "model", folder).stdout
    assert words.replace(" ", "") == f"水位\n\n{'河' * 50}\n"
    monkeypatch.setattr("crfner.formats.streaming.MAX_SENTENCE_TOKENS", 49)
    result = cli("segment", tmp_path / "model", folder, fails=True)
    assert "b.txt:1: is over the limit" in result.stderr

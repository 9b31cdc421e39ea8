"""The folders that `tag` and `convert` write for brat."""

import codecs
import io
import json
import random

import pytest

import crfner

LINE = "Water is over Corliss Road"


def as_brat_reads(path):
    """The entities, with the checks that brat makes. It keeps CRLF and a byte-order mark."""
    text, entities = path.with_suffix(".txt").read_bytes().decode(), []
    for number, line in enumerate(codecs.getreader("utf8")(io.BytesIO(path.read_bytes())), 1):
        name, data, mention = line.removesuffix("\n").split("\t", 2)
        kind, extents = data.split(" ", 1)
        parts = [tuple(map(int, extent.split(" "))) for extent in extents.split(";")]
        assert name == f"T{number}" and mention == " ".join(text[a:b] for a, b in parts)
        entities.append((parts[0][0], parts[-1][1], kind))
    return entities


def extents(sentence):
    return [(sentence.offsets[a][0], sentence.offsets[b - 1][1], t) for a, b, t in sentence.spans]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


@pytest.mark.filterwarnings("ignore::crfner.CrfnerWarning")
@pytest.mark.parametrize("seed", range(3))
def test_what_is_read_back_is_what_was_found(cli, tagger_file, sample, tmp_path, seed):
    choice = random.Random(seed).choice
    gaps = [" "] * 12 + ["\r\n", "\n", "\r", " \r\n ", "\t", "\xa0", "\u2028", "\r\n\r\n"]
    extras = [""] * 12 + ["🌊 ", "👩‍👩‍👧 ", "e\u0301 ", "🇺🇸", "\f"]
    texts = {
        f"{'sub/' * (number % 2)}{number}.v1.txt": choice(["", "\ufeff"])
        + "".join(
            choice(extras) + token + choice(gaps)
            for _ in range(3)
            for token in choice(sample["test"]).tokens
        )
        for number in range(40)
    }
    folder, out = write(tmp_path / "in", texts), tmp_path / "out"
    found = {
        record["file"][:-4]: [(e["start"], e["end"], e["type"]) for e in record["entities"]]
        for record in map(json.loads, cli("tag", tagger_file, folder).stdout.split("\n")[:-1])
    }
    cli("tag", tagger_file, folder, "--to", "brat", "-o", out)
    assert contents(folder).items() < contents(out).items()
    assert {name: as_brat_reads(out / f"{name}.ann") for name in found} == found
    assert any(b";" in contents(out)[f"{name}.ann"] for name in found)
    assert {s.document.name: extents(s) for s in crfner.read(out)} == found
    cli("convert", out, "--to", "brat", "-o", tmp_path / "again")
    assert contents(tmp_path / "again") == contents(out)


def test_one_text_file_is_one_document(cli, tagger_file, tmp_path):
    write(tmp_path, {"report.txt": f"Stay home.\r\n{LINE}\r\n"})
    cli("tag", tagger_file, tmp_path / "report.txt", "--to", "brat", "-o", tmp_path / "out")
    assert as_brat_reads(tmp_path / "out/report.ann") == [(26, 38, "ROAD")]
    cli("tag", tagger_file, "--to", "brat", "-o", tmp_path / "out", stdin=f"Stay home.\n\n{LINE}")
    assert as_brat_reads(tmp_path / "out/stdin.ann") == [(26, 38, "ROAD")]
    assert "-o" in cli("tag", tagger_file, "--to", "brat", stdin=LINE, fails=True).stderr


def test_tagging_a_folder_into_itself_changes_no_file(cli, tagger_file, tmp_path):
    own = {"done.ann": "T1\tRIVER 0 5\tWater\n", "checked.ann": "", "annotation.conf": "RIVER"}
    own |= dict.fromkeys(("done.txt", "checked.txt", "new.txt"), LINE)
    before = contents(write(tmp_path, own | {"wide.txt": LINE.encode("utf-16")}))
    for _ in range(2):
        result = cli("tag", tagger_file, tmp_path, "--to", "brat", "-o", tmp_path, fails=True)
        assert contents(tmp_path) == before | {"new.ann": b"T1\tROAD 14 26\tCorliss Road\n"}
        assert all(name in result.stderr for name in ("done.ann", "checked.ann", "wide.txt"))
        assert "ROAD under [entities]" in result.stderr and "new." not in result.stderr


def test_an_output_folder_within_the_input_is_not_tagged(cli, tagger_file, tmp_path):
    write(tmp_path, {"a.txt": LINE})
    for _ in range(2):
        cli("tag", tagger_file, tmp_path, "--to", "brat", "-o", tmp_path / "out")
    assert set(contents(tmp_path)) == {"a.txt", "out/a.txt", "out/a.ann", "out/annotation.conf"}


@pytest.mark.parametrize("command", ["tag", "convert"])
def test_records_get_safe_and_distinct_names(cli, tagger_file, tmp_path, command):
    ids = [
        7,
        "../up",
        "/abs",
        "a/b",
        "a_b",
        "A_B",
        "a_b-2",
        "CON",
        ".x",
        "é" * 300,
        "é" * 301,
        None,
    ]
    lines = [
        {"id": i, "text": f"{LINE} {n}", "label": [[14, 26, "ROAD"]]} for n, i in enumerate(ids)
    ]
    write(tmp_path, {"e.jsonl": "\n".join(map(json.dumps, lines))})
    model = [tagger_file] * (command == "tag")
    cli(command, *model, tmp_path / "e.jsonl", "--to", "brat", "-o", tmp_path / "out")
    written = {path.stem: path.read_text() for path in tmp_path.rglob("*.txt")}
    assert sorted(written.values()) == sorted(line["text"] for line in lines)
    assert len({name.lower() for name in written}) == len(list(tmp_path.glob("out/*.ann")))
    assert len(written) == len(ids) and {"7", "a_b", "_CON", "_.x", "e-00012"} < set(written)


@pytest.mark.parametrize("command", ["tag", "convert"])
def test_a_document_of_sentences_has_one_on_each_line(cli, tagger_file, tmp_path, command):
    block = "over\tO\nCorliss\tB-ROAD\nRoad\tI-ROAD\n\n"
    write(tmp_path, {"news.conll": f"-DOCSTART-\tO\n\n{block * 2}-DOCSTART-\tO\n\n{block}"})
    model = [tagger_file] * (command == "tag")
    cli(command, *model, tmp_path / "news.conll", "--to", "brat", "-o", tmp_path / "out")
    assert as_brat_reads(tmp_path / "out/news-00001.ann") == [(5, 17, "ROAD"), (23, 35, "ROAD")]
    assert as_brat_reads(tmp_path / "out/news-00002.ann") == [(5, 17, "ROAD")]


def test_brat_is_told_the_types_and_none_has_a_space(cli, tmp_path):
    write(tmp_path, {"e.jsonl": json.dumps({"id": 1, "text": LINE, "label": [[14, 26, "A road"]]})})
    for name in ("out", "out/within"):
        result = cli("convert", tmp_path / "e.jsonl", "--to", "brat", "-o", tmp_path / name)
        assert as_brat_reads(tmp_path / name / "1.ann") == [(14, 26, "A_road")]
        assert "written as A_road" in result.stderr
    (path,) = tmp_path.rglob("annotation.conf")  # brat looks in the folders above too
    words = path.read_text().split()
    assert words[:3] == ["[entities]", "A_road", "[relations]"]
    assert words[-2:] == ["[events]", "[attributes]"]


@pytest.mark.filterwarnings("ignore::crfner.CrfnerWarning")
def test_an_entity_with_a_gap_is_written_as_one(cli, tmp_path):
    marks = "T1\tROAD 0 3;12 18\tElm Street\nT2\tROAD 8 18\tOak Street\n"
    write(tmp_path, {"in/a.txt": "Elm and Oak Street", "in/a.ann": marks})
    cli("convert", tmp_path / "in", "--to", "brat", "-o", tmp_path / "out")
    assert contents(tmp_path / "out")["a.ann"].decode() == marks

"""What `crfner tag` finds in raw text, and how it writes that."""

import csv
import io
import json
import os
import subprocess
import sys
from html.parser import HTMLParser

import pytest

import crfner
from crfner.crf.threads import streamed
from crfner.formats.writing import render

LINE = "Water is over Corliss Road"
AWKWARD = [
    "Shelter at Grace Chapel\n\nCorliss Road is closed",
    "Water is over Corliss\n\nRoad crews are out",
    "Boats on Sable\r\nCreek #Eastmoor/Fernwick 🌊 near Old Town.",
    "",
]


def records(result):
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]]


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def json_lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def test_documents_get_what_extract_many_gives(cli, tagger_file, tagger):
    tagged = records(cli("tag", tagger_file, stdin=json_lines({"text": t} for t in AWKWARD)))
    found = [[crfner.Entity(**entity) for entity in record["entities"]] for record in tagged]
    assert found == tagger.extract_many(AWKWARD)
    assert [entity.text for entity in found[0]] == ["Grace Chapel", "Corliss Road"]
    assert not any("\n\n" in entity.text for entities in found for entity in entities)


@pytest.fixture(scope="module")
def documents(sample):
    """Paragraphs of tweets. In every other one, the entities' edges lie inside tokens."""
    made = []
    for number in range(0, 60, 3):
        text, spans = "", []
        for sentence in sample["test"][number : number + 3]:
            tokens = sentence.tokens
            own, offsets = sentence.located
            for start, end, name in sentence.spans:
                first, last = offsets[start][0], offsets[end - 1][1]
                spans.append((len(text) + first, len(text) + last, name))
                if number % 2 and end < len(tokens) and tokens[end].isalpha():
                    own = f"{own[:last]}x{own[last + 1 :]}"
            text += own + "\n\n"
        made.append((text.strip(), spans))
    return made


def write_spans(documents, form, path):
    objects = [
        {"text": text, "spans": [{"start": a, "end": b, "label": name} for a, b, name in spans]}
        for text, spans in documents
    ]
    if form == "brat":
        path.mkdir()
        for number, (text, spans) in enumerate(documents):
            marks = (f"T{a + 1}\t{name} {a} {b}\t{text[a:b]}\n" for a, b, name in spans)
            (path / f"{number:02}.txt").write_bytes(text.encode())
            (path / f"{number:02}.ann").write_text("".join(marks), "utf-8")
    elif form == "parquet":
        table = pytest.importorskip("pyarrow").Table.from_pylist(objects)
        pytest.importorskip("pyarrow.parquet").write_table(table, path)
    elif form == "csv":
        pytest.importorskip("pandas").DataFrame(objects).to_csv(path, index=False)
    else:
        path.write_text(json_lines(objects))
        path.write_text("".join(render(crfner.read(path), form, "iob2")), "utf-8")


@pytest.mark.filterwarnings("ignore:.*inside a word")
@pytest.mark.parametrize(
    "form", ["jsonl", "doccano", "labelstudio", "prodigy", "brat", "parquet", "csv"]
)
def test_a_count_over_the_output_equals_evaluate(cli, tagger_file, documents, form, tmp_path):
    write_spans(documents, form, path := tmp_path / f"gold.{form}")
    gold = {(text, *span) for text, spans in documents for span in spans}
    predicted = {
        (text, entity["start"], entity["end"], entity["type"])
        for (text, _), record in zip(documents, records(cli("tag", tagger_file, path)), strict=True)
        for entity in record.get("predicted_entities", record.get("entities"))
    }
    scores = json.loads(cli("evaluate", tagger_file, path, "--json").stdout)
    assert scores["unreachable"] > 0 and gold & predicted
    assert [scores["micro"][name] for name in ("gold", "predicted", "correct")] == [
        len(each) for each in (gold, predicted, gold & predicted)
    ]


def test_tokens_beside_a_text_do_not_give_its_entities_away(cli, tagger_file, tagger):
    given = {"text": "over Corliss Roadtoday", "tokens": ["over", "Corliss", "Road", "today"]}
    (record,) = records(cli("tag", tagger_file, stdin=json.dumps(given)))
    assert record["entities"] == [entity._asdict() for entity in tagger.extract(given["text"])]
    assert len(record["tags"]) == len(given["tokens"])


def test_a_higher_threshold_keeps_fewer_and_likelier_entities(cli, tagger_file, documents):
    def confidences(threshold):
        text = json_lines({"text": text} for text, _ in documents)
        tagged = records(cli("tag", tagger_file, "--threshold", threshold, stdin=text))
        return [entity["confidence"] for record in tagged for entity in record["entities"]]

    low, high = confidences(0.02), confidences(0.9)
    assert 0 < len(high) < len(low) and min(high) >= 0.9 and 0.02 <= min(low) < 0.5
    for bad in (1, -0.1, "nan"):
        assert "--threshold" in cli("tag", tagger_file, "--threshold", bad, fails=True).stderr


def test_csv_has_a_row_for_each_entity_with_the_input_s_fields(cli, tagger_file, tagger, tmp_path):
    text = 'Shelter at Grace Chapel, "open"\n\nCorliss Road is closed'
    with open(tmp_path / "in.csv", "w", newline="") as stream:
        csv.writer(stream).writerows([["id", "type", "text"], ["007", "rt", text], [8, "", "dry"]])
    assert rows(cli("tag", tagger_file, tmp_path / "in.csv", "--to", "csv")) == [
        {"id": "007", "type": "rt", "text": text.replace("\n", " "), "entity": mention}
        | {"predicted_type": kind, "start": str(start), "end": str(end), "confidence": str(chance)}
        for mention, kind, start, end, chance in tagger.extract(text)
    ]


def test_csv_names_a_field_that_only_a_late_object_has(cli, tagger_file, monkeypatch):
    monkeypatch.setattr("crfner.formats.streaming._BATCH_SIZE", 1)
    given = json_lines([{"text": LINE}, {"user": {"name": "é"}, "text": LINE}])
    table = rows(cli("tag", tagger_file, "--to", "csv", stdin=given))
    assert [(row["user"], row["entity"]) for row in table] == [
        ("", "Corliss Road"),
        ('{"name": "é"}', "Corliss Road"),
    ]


def test_csv_of_plain_text_gives_each_row_its_line(cli, tagger_file):
    (row,) = rows(cli("tag", tagger_file, "--to", "csv", stdin=f"dry\n\n{LINE}\n"))
    assert (row["line"], row["text"], row["type"]) == ("3", LINE, "ROAD")
    empty = cli("tag", tagger_file, "--to", "csv", stdin="")
    assert empty.stdout == "entity,type,start,end,confidence\n"


@pytest.mark.parametrize("opening", ["=1+1", "+1", "-A1", "@marta_v", "\t=1", "\r=1"])
def test_a_spreadsheet_runs_no_cell(cli, tagger_file, opening):
    given = json.dumps({"text": f"{opening} {LINE}", opening: opening, "lon": "-95.3"})
    header, row = csv.reader(
        io.StringIO(cli("tag", tagger_file, "--to", "csv", stdin=given).stdout)
    )
    assert [cell[0] for cell in (header[1], row[0], row[1])] == ["'"] * 3 and row[2] == "-95.3"


def test_html_shows_control_characters_and_holds_none(cli, tagger_file):
    given = json.dumps({"text": f"\x1b[2J\x00\x9b <b>\r\n{LINE}"})
    shown = []
    parser = HTMLParser()
    parser.handle_data = shown.append
    parser.feed(cli("tag", tagger_file, "--to", "html", stdin=given).stdout)
    assert f"\\x1b[2J\\x00\\x9b <b>\n{LINE}" in "".join(shown)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("command", ["tag", "convert"])
def test_a_terminal_is_sent_no_control_character(tagger_file, tmp_path, command):
    path = tmp_path / "in.jsonl"
    path.write_text(json.dumps({"tokens": ["a\x1b[2J", "b\x9b"], "tags": ["O", "B-X"]}))
    arguments = [command, *[tagger_file] * (command == "tag"), path, "--to", "conll"]
    screen, terminal = os.openpty()
    subprocess.run([sys.executable, "-m", "crfner", *arguments], stdout=terminal, check=True)
    shown = os.read(screen, 1000).decode()
    os.close(screen), os.close(terminal)
    assert "a\\x1b[2J" in shown and "b\\x9b" in shown


def test_threads_change_neither_the_output_nor_what_precedes_an_error(
    cli, tagger_file, tagger, sample, tmp_path, monkeypatch
):
    monkeypatch.setattr("crfner.formats.streaming._BATCH_SIZE", 300)
    monkeypatch.setattr("crfner.model.predictor._CACHE_BYTES", 50_000)  # it often starts afresh
    texts = [" ".join(sentence.tokens) + ' "é" \\' for sentence in sample["train"]] * 6
    found = ([entity._asdict() for entity in own] for own in tagger.extract_many(texts))
    wanted = "".join(
        json.dumps({"text": text, "entities": own}, ensure_ascii=False) + "\n"
        for text, own in zip(texts, found, strict=True)
    )
    path = tmp_path / "texts.txt"
    path.write_text("\n".join(texts), "utf-8")
    assert [cli("tag", tagger_file, path, "--jobs", n).stdout for n in (1, 3)] == [wanted] * 2
    path.write_text("\n".join([*texts, "a\0b"]), "utf-8")
    one, three = (cli("tag", tagger_file, path, "--jobs", n, fails=True) for n in (1, 3))
    assert one.stdout and (one.stdout, one.stderr) == (three.stdout, three.stderr)


def test_threads_hold_back_no_result_while_a_pipe_is_empty():
    read = []
    items = (read.append(number) or number for number in range(50))
    results = streamed(str, items, 2, may_wait=lambda: len(read) == 3)
    assert [next(results) for _ in range(3)] == ["0", "1", "2"] and len(read) == 3
    assert next(results) == "3" and len(read) < 10

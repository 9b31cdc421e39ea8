"""Parquet, .spacy and brat files. The first two are written by their own libraries."""

import json
import sys

import pytest

from crfner.errors import CrfnerError, CrfnerWarning
from crfner.formats.reading import read
from crfner.formats.streaming import read_texts
from crfner.formats.writing import render

pytestmark = pytest.mark.filterwarnings("error::crfner.errors.CrfnerWarning")

TAGS = {"_type": "ClassLabel", "names": ["O", "B-LOC", "I-LOC"]}


def mentions(corpus):
    """As the raw text has them."""
    return [
        (s.text[s.offsets[span.start][0] : s.offsets[span.end - 1][1]], span.type)
        for s in corpus
        for span in s.spans
    ]


def write_parquet(path, rows, features):
    pyarrow = pytest.importorskip("pyarrow")
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    table = pyarrow.Table.from_pylist(rows).replace_schema_metadata(metadata)
    pytest.importorskip("pyarrow.parquet").write_table(table, path)
    return path


@pytest.mark.parametrize(
    "feature", [{"_type": "Sequence", "feature": TAGS}, {"_type": "List", "feature": TAGS}, [TAGS]]
)
def test_parquet_brings_its_label_names(tmp_path, feature):
    rows = [{"tokens": ["Port", "Ansel", "floods"], "ner_tags": [1, 2, 0]}]
    path = write_parquet(tmp_path / "any name", rows, {"ner_tags": feature})
    assert read(path)[0].spans == ((0, 2, "LOC"),)
    assert read(path, labels=["O", "B-X", "I-X"])[0].spans == ((0, 2, "X"),)
    assert list(read_texts(path)) == ["Port Ansel floods"]


def test_parquet_with_spans_without_names_and_damaged(tmp_path):
    rows = [{"text": "To Ansel", "spans": {"start": [3], "end": [8], "label": [0]}}]
    names = {"label": {"_type": "ClassLabel", "names": ["LOC"]}}
    path = write_parquet(
        tmp_path / "a.parquet", rows, {"spans": {"_type": "Sequence", "feature": names}}
    )
    assert mentions(read(path)) == [("Ansel", "LOC")]
    with pytest.raises(CrfnerError, match=r"row 1: .*--labels"):
        read(write_parquet(path, rows, None))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(CrfnerError, match="not a whole Parquet file"):
        read(path)


def test_spacy_documents_keep_their_text_or_their_tokens(tmp_path):
    spacy = pytest.importorskip("spacy")
    nlp, path = spacy.blank("xx"), tmp_path / "train.spacy"
    raw = nlp("🌊 Rain  hit\nPort Ansel.")
    raw.ents = [raw.char_span(12, 22, "LOC")]
    raw.spans["sc"] = [raw.char_span(2, 6, "WEATHER")]
    spacy.tokens.DocBin(docs=[raw]).to_disk(path)
    with pytest.warns(Warning, match="group .sc. was left out"):
        assert mentions(read(path)) == [("Port Ansel", "LOC")]
    assert mentions(read(path, label_column="sc")) == [("Rain", "WEATHER")]

    words, tags = ["-DOCSTART-", "Rain", "Port", "Ansel"], ["O", "O", "B-LOC", "I-LOC"]
    joined = spacy.tokens.Doc(nlp.vocab, words, ents=tags, sent_starts=[True, False, True, False])
    spacy.tokens.DocBin(docs=[joined]).to_disk(path)
    assert [(s.tokens, s.spans, s.text) for s in read(path)] == [
        (("Rain",), (), None),
        (("Port", "Ansel"), ((0, 2, "LOC"),), None),
    ]

    spacy.tokens.DocBin(docs=[nlp("Nobody labelled this")]).to_disk(path)
    with pytest.raises(CrfnerError, match="no tags or entities"):
        read(path)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(CrfnerError, match="not a whole spaCy DocBin"):
        read(path)


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [("a.parquet", "pyarrow.parquet", "pyarrow"), ("a.spacy", "spacy.tokens", "spacy")],
)
def test_a_missing_library_is_named(tmp_path, monkeypatch, name, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(CrfnerError, match=f"pip install {package}"):
        read(tmp_path / name)


def test_brat_from_a_folder_or_either_file(tmp_path):
    (tmp_path / "a.txt").write_bytes("Peña left\r\nPort\r\nAnsel.\r\n".encode())
    notes = "R1\tIn Arg1:T1 Arg2:T2\n#1\tAnnotatorNotes T1\tsure\n"
    annotations = f"T2\tLOC 11 15;17 22\tPort Ansel\nT1\tPER 0 4\tPen\u0303a\n{notes}"
    (tmp_path / "a.ann").write_text(annotations, "utf-8")
    for path in (tmp_path, tmp_path / "a.ann", tmp_path / "a.txt"):
        assert mentions(read(path)) == [("Peña", "PER"), ("Port\r\nAnsel", "LOC")]

    (tmp_path / "b.txt").write_text("North and South Quay")
    (tmp_path / "b.ann").write_text("T1\tLOC 0 5;16 20\tNorth Quay\n")
    with pytest.warns(CrfnerWarning, match=r"b\.ann: a discontinuous"):
        sentence = read(tmp_path)[1]
    assert (sentence.spans, sentence.discontinuous) == ((), (((0, 1, "LOC"), (3, 4, "LOC")),))
    assert str(sentence.document) == "b"
    (tmp_path / "b.jsonl").write_text("".join(render([sentence], "jsonl")))
    assert read(tmp_path / "b.jsonl")[0].discontinuous == sentence.discontinuous
    (tmp_path / "b.ann").write_text("")
    with pytest.warns(CrfnerWarning, match=r"b\.ann: an empty \.ann file"):
        read(tmp_path)
    (tmp_path / "b.ann").write_text("T1\tLOC 0 5\tSouth\n")
    with pytest.raises(CrfnerError, match=r"b\.ann: .*not the entity's text"):
        read(tmp_path)
    (tmp_path / "b.ann").write_text("\nT1\tLOC 0\n")
    with pytest.raises(CrfnerError, match=r"b\.ann:2: "):
        read(tmp_path)
    (tmp_path / "b.txt").unlink()
    with pytest.raises(CrfnerError, match=r"b\.txt: cannot be read"):
        read(tmp_path)

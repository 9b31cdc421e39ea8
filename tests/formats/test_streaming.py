import os
import threading
import tracemalloc

import pytest
from charset_normalizer.constant import ENCODING_MARKS

from crfner.errors import CrfnerError
from crfner.formats.lines import _marked_encoding, read_lines
from crfner.formats.source import Options
from crfner.formats.streaming import Documents, read_texts


@pytest.fixture
def documents(tmp_path):
    def open_documents(text, name="input.txt", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return Documents(tmp_path / name, Options(**options))

    return open_documents


@pytest.mark.parametrize(
    "text",
    [
        "Water on I-10\n\n  Flooding near I-45 \n",
        "Closed I-10\nClosed I-45\n",
        "Make a U-turn\nBuy a T-shirt\n",
        "Flooding on Avenue O\nRescue at Avenue O\n",
        "Avenue O\nVitamin O\n",
        "Send an E-mail\nAt Avenue O\n",
        "Play the B-side\n",
        "O rato roeu\n",
        "Plan B\nVitamin E\n",
        "Houston\nKaty\nConroe\n",
        "小船已经靠岸。\n明天还下雨\n\n云溪镇停电了\n快来\n",
        "小船 已经 靠岸\n",
        "[Update] road closed\n{braces} too\n",
        "# flood = bad\nstay home\n",
        "text, tag and go\nmore text\n",
        "and/or I/O\n",
        "1\tfirst tweet here\n2\tsecond tweet\n",
        "\n\n",
        "",
    ],
)
def test_raw_text_is_never_taken_for_a_corpus(documents, text):
    assert [document.text for document in documents(text)] == text.splitlines()


@pytest.mark.parametrize(
    ("text", "gold"),
    [
        ("-DOCSTART- O\nPort B-LOC\nAnsel I-LOC\n\nAll O\nclear O\n", ["B-LOC", "I-LOC"]),
        ("Port\nAnsel\n\nAll\nclear\n", None),
        ("Port/B-LOC Ansel/I-LOC\nAll/O clear/O\n", ["B-LOC", "I-LOC"]),
        ('{"tokens": ["Port", "Ansel"]}\n{"tokens": ["All", "clear"]}\n', None),
        ("sentence,word,tag\n1,Port,O\n1,Ansel,O\n2,All,O\n2,clear,O\n", ["O", "O"]),
        ("1\tPort\tO\t-\t-\n2\tAnsel\tO\t-\t-\n\n1\tAll\tO\t-\t-\n2\tclear\tO\t-\t-\n", ["O", "O"]),
    ],
)
def test_a_corpus_keeps_its_tokens(documents, text, gold):
    found = list(documents(text))
    assert [document.sentence.tokens for document in found] == [("Port", "Ansel"), ("All", "clear")]
    assert (found[0].gold and list(found[0].gold)) == gold
    assert [document.text for document in documents(text, format="text")] == text.splitlines()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('{"id": 7, "text": "Port Ansel floods", "label": [[0, 10, "LOC"]]}\n', "a"),
        ('[\n {"tokens": ["Port", "Ansel", "floods"]}\n]\n', "a"),
        ("id,tweet\n7,Port Ansel floods\n", "a.csv"),
        ("text,label\nPort Ansel floods,bad\n", "a"),
        ("tokens,tags\n\"['Port', 'Ansel', 'floods']\",\"['O', 'O', 'O']\"\n", "a"),
        ("Port B-LOC\nAnsel I-LOC\nfloods O\n", "a"),
    ],
)
def test_texts_come_without_the_syntax_of_their_file(tmp_path, text, name):
    (tmp_path / name).write_text(text)
    assert list(read_texts(tmp_path / name)) == ["Port Ansel floods"]


def test_unlabelled_columns_are_kept(documents):
    [document] = documents("Port NNP\nfloods VBZ\n", "input.conll")
    assert (document.sentence.columns, document.gold) == ((("NNP", "VBZ"),), None)


@pytest.mark.parametrize(
    ("text", "name", "column"),
    [
        ('id,note\n7,"Rain, ""more""\nrain"\n8,\n', "input", "note"),
        ('id;note\n7;"Rain, ""more""\nrain"\n8;\n', "input", "2"),
        ('id\tnote\n7\t"Rain, ""more""\nrain"\n8\t\n', "input.tsv", "Note"),
        ('{"id": "7", "note": "Rain, \\"more\\"\\nrain"}\n{"id": "8", "note": null}', "in", "note"),
    ],
)
def test_a_text_column_keeps_the_other_fields(documents, text, name, column):
    found = list(documents(text, name, text_column=column))
    assert [document.text for document in found] == ['Rain, "more"\nrain', ""]
    assert [document.fields["id"] for document in found] == ["7", "8"]


@pytest.mark.parametrize(("text", "name"), [("id,note\n7,Rain\n", "a.csv"), ('{"note": "a"}', "a")])
@pytest.mark.parametrize("column", [None, "absent"])
def test_an_unknown_text_column_is_asked_for(documents, text, name, column):
    with pytest.raises(CrfnerError, match=r"note.*--text-column|--text-column.*note"):
        list(documents(text, name, text_column=column))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize(
    ("first", "options"),
    [
        ("Water on I-10\n", {}),
        ("Houston\n", {}),
        ("Flooding on Avenue O\n", {}),
        ("Avenue O\n", {}),
        ("Send E-mail\n", {}),
        ("# flood = bad\n", {}),
        ("Rain O\nfell O\n\n", {}),
        ("\n", {}),
        ("#flood now\n", {}),
        ("[Update] closed\n", {}),
        ('{"text": "Rain"}\n', {}),
        ("-DOCSTART- O\n\nPort B-LOC\nfloods O\n\n-DOCSTART- O\n\nDry O\n\n", {}),
        ('{"id": 7, "text": "Rain"}\n', {}),
        ('{"id": 7, "tokens": ["Rain"]}\n', {}),
        ("Port/B-LOC floods/O\n", {}),
        ("Port\nfloods\n\n", {"format": "conll"}),
        ("id,note\n7,Rain\n", {"text_column": "note"}),
    ],
)
def test_a_pipe_is_answered_before_more_is_written(tmp_path, first, options):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    answered, answered_while_open = threading.Event(), []

    def write():
        with open(pipe, "w") as stream:
            stream.write(first)
            stream.flush()
            answered_while_open.append(answered.wait(20))

    writer = threading.Thread(target=write)
    writer.start()
    batches = Documents(pipe, Options(**options)).batches()
    assert len(next(batches)) == 1
    answered.set()
    writer.join()
    assert answered_while_open == [True]
    assert len(list(batches)) == ("DOCSTART" in first)


@pytest.mark.parametrize("size", [1, 100, 10_000])
def test_a_batch_never_splits_a_document(documents, monkeypatch, size):
    monkeypatch.setattr("crfner.formats.streaming._BATCH_SIZE", size)
    text = "".join("-DOCSTART- O\n\n" + "Port B-LOC\nfloods O\n\n" * n for n in (3, 1, 9, 2))
    batches = [[p.sentence.document.number for p in batch] for batch in documents(text).batches()]
    assert [n for batch in batches for n in batch] == [1] * 3 + [2] + [3] * 9 + [4] * 2
    assert sum(len(set(batch)) for batch in batches) == 4
    assert len(batches) == {1: 4, 100: 3, 10_000: 1}[size]


@pytest.mark.parametrize("pattern", ["new{0} word{0}\n", "new{0} O\nword{0} B-X\n\n"])
def test_memory_does_not_grow_with_the_input(documents, pattern):
    def peak(count):
        stream = documents("".join(pattern.format(number) for number in range(count)))
        tracemalloc.start()
        assert sum(1 for _ in stream) == count
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(20_000) < peak(2_000) + 500_000


def test_every_byte_order_mark_is_looked_for():
    for encoding, marks in ENCODING_MARKS.items():
        for mark in [marks] if isinstance(marks, bytes) else marks:
            assert _marked_encoding(mark) == encoding


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
@pytest.mark.parametrize("size", [1, 3, 7])
def test_lines_are_the_same_however_their_bytes_arrive(tmp_path, monkeypatch, encoding, size):
    monkeypatch.setattr("crfner.formats.lines._BLOCK_BYTES", size)
    (path := tmp_path / "text").write_bytes("北京 😀\r\n\r\né\rlast\n\nno end".encode(encoding))
    expected = path.read_text(encoding).split("\n")
    assert list(read_lines(path, encoding)) == list(enumerate(expected, 1))

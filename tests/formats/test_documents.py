import gzip
import json

import pytest

from crfner.corpus.sentence import Document, Sentence, Span, documents_in
from crfner.errors import CrfnerError, CrfnerWarning
from crfner.formats.reading import read
from crfner.formats.writing import render

pytestmark = pytest.mark.filterwarnings("error::crfner.errors.CrfnerWarning")

A, B, C = "Odo B-PER\nleft O\n\n", "Rain O\nfell O\n\n", "Esk B-LOC\nfroze O\n\n"
UNNAMED = [("document 1", 2), ("document 2", 1)]
NAMED = [("north", 2), ("south", 1)]
ROWS = "north,1,Odo,B-PER\nnorth,2,Rain,O\nsouth,1,Esk,B-LOC\n"


def records(key):
    names = ["north", "north", "south"]
    return "".join(json.dumps({**key(n), "text": "Odo", "label": []}) + "\n" for n in names)


MARKED = {
    "before": (f"-DOCSTART- O\n\n{A}{B}-DOCSTART- O\n\n{C}", UNNAMED),
    "after": (f"{A}{B}-DOCSTART- O\n\n{C}-DOCSTART- O\n", UNNAMED),
    "no blank line": (f"{A}{B[:-1]}-DOCSTART- O\n{C}", UNNAMED),
    "past the sample": (f"{A * 600}-DOCSTART- O\n{C}", [("document 1", 600), ("document 2", 1)]),
    "hash": (f"#DOCSTART\n\n{A}{B}#DOCSTART\n\n{C}", UNNAMED),
    "AIDA": (f"-DOCSTART- (north)\n{A}{B}-DOCSTART- (south)\n{C}", NAMED),
    "newdoc": (f"# newdoc id = north\n{A}{B}# newdoc id = south\n{C}", NAMED),
    "bare newdoc": (f"# newdoc\n{A}{B}# newdoc\n{C}", UNNAMED),
    "each sentence": (f"# doc_id = north\n{A}# doc_id = north\n{B}# doc_id = south\n{C}", NAMED),
    "column": (f"file,sentence,word,tag\n{ROWS}", NAMED),
    "column and blanks": ("doc,word,tag\nnorth,a,O\n\nnorth,b,O\n\nsouth,c,B-X\n", NAMED),
    "id": (records(lambda name: {"id": name}), NAMED),
    "before the id": (records(lambda name: {"id": 1, "meta": {"Doc ID": name}}), NAMED),
}


def documents(corpus):
    return [(str(corpus[each[0]].document), len(each)) for each in documents_in(corpus)]


def saved(folder, text):
    (folder / "corpus").write_bytes(text.encode())
    return folder / "corpus"


@pytest.mark.parametrize("layout", MARKED)
def test_documents_are_read(tmp_path, layout):
    text, expected = MARKED[layout]
    corpus = read(saved(tmp_path, text))
    assert documents(corpus) == expected
    assert corpus[-1].document[1:] == (corpus.path, 2)


def test_a_file_without_marks_has_no_documents(tmp_path):
    assert {sentence.document for sentence in read(saved(tmp_path, A + B))} == {None}


@pytest.mark.parametrize(
    "format",
    ["conll", "conllu", "uner", "jsonl", "doccano", "labelstudio", "prodigy", "csv", "tsv"],
)
def test_documents_survive_conversion(tmp_path, format):
    named = [Document("a (b), c"), Document("a (b), c"), Document("", number=2), Document("7")]
    corpus = [Sentence(("Odo", "left"), (Span(0, 1, "PER"),), document=each) for each in named]
    again = read(saved(tmp_path, "".join(render(corpus, format))))
    assert [sentence.document.name for sentence in again] == [each.name for each in named]
    assert documents(again) == documents(corpus)


def test_stats_counts_documents(cli):
    result = cli("stats", "-", "--json", stdin=MARKED["before"][0])
    assert json.loads(result.stdout)["documents"] == 2


ABSTRACT = """71|t|Fen fever in eels.
71|a|Gill and fin rot follow "fen" fever.
71\t0\t9\tFen fever\tDisease\tD01
71\t19\t35\tGill and fin rot\tDisease\tD02|D03\tGill rot|fin rot
71\t43\t54\t fen  fever\tDisease\tD01
71\tCID\tD01\tD02

"""


def mentions(sentence):
    return [" ".join(sentence.mention(span)) for span in sentence.spans]


def test_pubtator(tmp_path):
    path = tmp_path / "corpus.gz"
    path.write_bytes(gzip.compress(f"\n{ABSTRACT}72|t|No findings.\n72|a|\n".encode()))
    corpus = read(path)
    assert (corpus.format, documents(corpus)) == ("pubtator", [("71", 1), ("72", 1)])
    assert mentions(corpus[0]) == ["Fen fever", "Gill and fin rot", '" fen " fever']


def test_pubtator_reports_a_repeated_document(tmp_path):
    with pytest.warns(CrfnerWarning, match="corpus:8: a document is listed again"):
        first, second = read(saved(tmp_path, ABSTRACT * 2))
    assert first.document == second.document


def test_pubtator_mentions_that_are_not_at_their_offsets(tmp_path):
    with pytest.warns(CrfnerWarning, match="corpus:4: a mention was moved"):
        corpus = read(saved(tmp_path, ABSTRACT.replace("19\t35", "21\t37")))
    assert mentions(corpus[0])[1] == "Gill and fin rot"
    with pytest.raises(CrfnerError, match=r"corpus:3: .*not the mention 'Bog fever'"):
        read(saved(tmp_path, ABSTRACT.replace("\tFen", "\tBog")))

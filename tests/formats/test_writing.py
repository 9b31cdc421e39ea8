import csv
import gzip
import json
import random
import warnings

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from crfner.corpus.schemes import SCHEMES, spans_from_tags
from crfner.corpus.sentence import Document, Sentence, Span
from crfner.errors import CrfnerError, CrfnerWarning
from crfner.formats.layout import is_break
from crfner.formats.reading import read
from crfner.formats.segmented import segmented_sentence
from crfner.formats.streaming import Documents
from crfner.formats.writing import WRITTEN_FORMATS as FORMATS
from crfner.formats.writing import conll_block, render

AWKWARD = [
    "#",
    "#x",
    '"',
    '""',
    ",",
    ";",
    "O",
    "B-X",
    "1",
    "0",
    "1/2",
    "_",
    "=",
    "'=",
    "{",
    "[",
    "word",
    "tag",
]
VISIBLE = st.characters(categories=["L", "M", "N", "P", "S"])
# In columns, a row that opens with a token such as <s> is a mark between sentences.
TOKENS = st.sampled_from(AWKWARD) | st.text(VISIBLE, min_size=1, max_size=5).filter(
    lambda token: not is_break(token)
)
TAGS = st.sampled_from(["O", "O", "B-LOC", "I-LOC", "B-creative-work", "I-PER.NAM"])
PLAIN_TAGS = st.sampled_from(["NN", "nn", "O", "o", "0", "7", "I-X", "B_x", ",", "-LRB-", "#"])
TOKEN_FORMATS = ["conll", "conllu", "uner", "jsonl", "prodigy", "csv", "tsv", "slash"]
SAMPLE = [
    Sentence(("Rain", "hit", "Port", "Ansel", ",", '"'), (Span(2, 4, "LOC"),)),
    Sentence(("Peña", "🌊", "left"), (Span(0, 1, "PER"),)),
]


@st.composite
def sentences(draw):
    tokens, tags = zip(
        *draw(st.lists(st.tuples(TOKENS, TAGS), min_size=1, max_size=6)), strict=True
    )
    return Sentence(tokens, spans_from_tags(tags))


CORPORA = st.lists(sentences(), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("writing") / "corpus"


def write(path, corpus, format, scheme="iob2"):
    path.write_bytes("".join(render(corpus, format, scheme)).encode())
    return path


def content(corpus):
    return [(tuple(sentence.tokens), sentence.spans, sentence.columns) for sentence in corpus]


@pytest.mark.parametrize("format", TOKEN_FORMATS)
@given(corpus=CORPORA, scheme=st.sampled_from([name for name in SCHEMES if name != "io"]))
def test_tokens_and_spans_come_back(path, format, corpus, scheme):
    # A character and a digit on every line is how the revised Weibo corpus is known.
    assume(any(not token[-1].isdigit() for sentence in corpus for token in sentence.tokens))
    write(path, corpus, format, scheme)
    assert content(read(path, format=format, scheme=scheme, strict=True)) == content(corpus)


@pytest.mark.parametrize("format", ["doccano", "labelstudio"])
@given(corpus=CORPORA)
def test_formats_without_tokens_keep_the_text_and_mentions(path, format, corpus):
    def mentions(sentence):
        return [("".join(sentence.mention(span)), span.type) for span in sentence.spans]

    again = read(write(path, corpus, format))
    assert ["".join(s.tokens) for s in again] == ["".join(s.tokens) for s in corpus]
    assert list(map(mentions, again)) == list(map(mentions, corpus))


@pytest.mark.parametrize("format", ["segmented", "conll", "conllu", "jsonl", "csv"])
@given(st.lists(st.lists(st.text("小船靠岸。１a", min_size=1, max_size=4), min_size=1), min_size=1))
def test_words_come_back(path, format, lines):
    assume(any(len(word) > 1 for words in lines for word in words))
    corpus = [segmented_sentence(words) for words in lines]
    assert content(read(write(path, corpus, format), format="segmented")) == content(corpus)


@pytest.mark.parametrize("format", ["conll", "conllu", "jsonl", "csv", "tsv"])
def test_extra_columns_and_spaces_come_back(path, format):
    corpus = [Sentence(("New York", " ", "x"), (Span(0, 1, "Big City"),), (("N", "SP", "V"),))]
    assert content(read(write(path, corpus, format))) == content(corpus)


@pytest.mark.parametrize("format", FORMATS[:-1])
def test_what_is_written_is_detected(path, format):
    corpus = read(write(path, SAMPLE, format), strict=True)
    assert (corpus.format, content(corpus)) == (format, content(SAMPLE))


@pytest.mark.parametrize(
    ("format", "scheme", "sentence"),
    [
        ("conll", "iob2", Sentence(("a\tb",), line=7)),
        ("slash", "iob2", Sentence(("New York",), line=7)),
        ("segmented", "iob2", Sentence(("a", "b"), (Span(0, 1, "X"),), line=7)),
        ("conll", "io", Sentence(("a", "b"), (Span(0, 1, "X"), Span(1, 2, "X")), line=7)),
    ],
)
def test_a_format_refuses_what_it_cannot_hold(format, scheme, sentence):
    with pytest.raises(CrfnerError, match="line 7"):
        list(render([sentence], format, scheme))


def test_lost_columns_are_reported():
    with pytest.warns(CrfnerWarning, match="no place for 1 extra input column"):
        list(render([Sentence(("a",), columns=(("N",),))], "slash"))


@pytest.mark.parametrize("format", ["csv", "tsv"])
def test_a_table_has_no_live_formula_and_reads_back(path, format):
    tokens = ("=SUM(A1:A9)", "@desk", "-", "+1", "'=quoted", "''-", "-5", "'-5", "'tis", "\xa0=1")
    corpus = [Sentence(tokens, columns=(tokens,), document=Document("=name"))]
    with write(path, corpus, format).open(encoding="utf-8", newline="") as file:
        cells = {c for row in csv.reader(file, delimiter=",\t"[format == "tsv"]) for c in row}
    assert {cell for cell in cells if cell.strip()[0] in "=+-@"} == {"-5"}
    assert content(read(path)) == content(corpus)
    assert read(path)[0].document.name == "=name"


def test_offsets_for_doccano_count_utf16_units_and_read_back(path):
    corpus = [Sentence(tuple("🌊去云溪镇买书"), (Span(2, 5, "X"),))]
    assert json.loads(write(path, corpus, "doccano").read_bytes())["label"] == [[3, 6, "X"]]
    assert content(read(path, strict=True)) == content(corpus)


def test_gold_tags_go_before_the_predicted():
    assert conll_block(Sentence(("a",), (Span(0, 1, "X"),)), gold=["O"]) == "a\tO\tB-X\n\n"


def test_convert_from_stdin_to_stdout(cli):
    tagged = '{"tokens": ["Port", "Ansel"], "ner_tags": [1, 2]}'
    result = cli("convert", "-", "--labels", "O,B-LOC,I-LOC", "--to-scheme", "bilou", stdin=tagged)
    assert result.stdout == "Port\tB-LOC\nAnsel\tL-LOC\n\n"


def test_convert_takes_the_format_from_the_name_and_keeps_the_output_on_failure(cli, path):
    output = path.with_name("out.csv.gz")
    cli("convert", "-", "-o", output, stdin="a B-X\n")
    assert "give --to" in cli("convert", "-", "-o", path, stdin="a B-X\n", fails=True).stderr
    cli("convert", "-", "-o", output, "--to", "segmented", stdin="a B-X\n", fails=True)
    assert gzip.decompress(output.read_bytes()) == b"sentence,token,tag\n1,a,B-X\n"


TAGGED = json.dumps(
    {
        "id": "t7",
        "text": "Rain hit Ansel",
        "label": [[0, 4, "OLD"]],
        "answer": "accept",
        "entities": [{"text": "Ansel", "type": "LOC", "start": 9, "end": 14, "confidence": 0.75}],
    }
)


def test_predictions_are_converted_as_work_to_be_checked_and_keep_their_ids(cli):
    def converted(format):
        return json.loads(cli("convert", "-", "--to", format, stdin=TAGGED).stdout)

    [task] = converted("labelstudio")
    [region] = task["predictions"][0]["result"]
    assert task.keys() == {"data", "predictions"}
    assert task["data"] == {"id": "t7", "text": "Rain hit Ansel"}
    assert (region["value"]["text"], region["score"]) == ("Ansel", 0.75)
    assert converted("doccano") == {**task["data"], "label": [[9, 14, "LOC"]]}
    assert converted("prodigy").keys() == {"id", "text", "tokens", "spans"}


@pytest.mark.parametrize("format", ["conll", "conllu", "uner", "jsonl", "csv", "tsv", "slash"])
@given(st.lists(st.lists(st.tuples(TOKENS, PLAIN_TAGS), min_size=1, max_size=5), min_size=1))
def test_plain_tags_come_back_as_written(path, format, lines):
    assume(any(not token[-1].isdigit() for pairs in lines for token, _ in pairs))
    corpus = [
        Sentence(
            tuple(t for t, _ in pairs), tuple(Span(i, i + 1, p[1]) for i, p in enumerate(pairs))
        )
        for pairs in lines
    ]
    write(path, corpus, format, "plain")
    assert content(read(path, format=format, scheme="plain", strict=True)) == content(corpus)


PIECES = [
    *(bytes([byte]) for byte in b'\n\t ,;"/#[]{}:0O-\\\xff\0\r'),
    *(
        b"null",
        b"true",
        b"-1",
        b"1e999",
        b"[]",
        b"{}",
        b'""',
        b"\\ud83d",
        b"B-",
        b"\n\n",
        b"9" * 30,
    ),
]


def damaged(rng, original):
    data = bytearray(original)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        borrowed = original[rng.randrange(len(original)) :][: rng.randrange(30)]
        data[start : start + rng.choice([0, 1, 1, 4, 20])] = rng.choice([*PIECES, b"", borrowed])
    return bytes(data)


@pytest.mark.parametrize("format", FORMATS)
def test_damaged_files_are_read_soundly_or_refused(path, format):
    rng = random.Random(format)
    corpus = [segmented_sentence(["小船", "靠", "岸"])] * 2 if format == "segmented" else SAMPLE
    original = write(path, corpus, format).read_bytes()
    readable = 0
    for _ in range(150):
        path.write_bytes(damaged(rng, original))
        try:
            with warnings.catch_warnings(action="ignore", category=CrfnerWarning):
                corpus = read(path, format=rng.choice([None, None, format, rng.choice(FORMATS)]))
                list(Documents(path))
        except CrfnerError:
            continue
        readable += 1
        for sentence in corpus:
            edges = [
                0,
                *(edge for span in sentence.spans for edge in span[:2]),
                len(sentence.tokens),
            ]
            assert edges == sorted(edges) and all(span.start < span.end for span in sentence.spans)
            assert sentence.tokens and all(sentence.tokens)
            assert all(len(column) == len(sentence.tokens) for column in sentence.columns)
    assert readable

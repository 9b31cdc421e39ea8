import contextvars
import gzip
import json
import warnings
from collections import Counter
from pathlib import Path

import pytest

from crfner.corpus.sentence import Span
from crfner.datasets import load_dataset
from crfner.errors import CrfnerError, CrfnerWarning
from crfner.formats.pairing import aligned, check_same_tokens, read_conlleval
from crfner.formats.reading import read

pytestmark = pytest.mark.filterwarnings("error::crfner.errors.CrfnerWarning")

CASES = Path(__file__).parent / "cases"
ASKED_OR_NAMED = (
    *("latin1.conll",),
    *("spacy-training.json", "inception-export.tsv", "attributes.data", "mentions-only.jsonl"),
)
CLEAN = "Rain O\nhit O\nPort B-LOC\nAnsel I-LOC\n\nPeña B-PER\nleft O\n"
EXPECTED = [
    (["Rain", "hit", "Port", "Ansel"], [(2, 4, "LOC")]),
    (["Peña", "left"], [(0, 1, "PER")]),
]
ROWS = [
    (1, 1, "Rain", "O"),
    (1, 2, "hit", "O"),
    (1, 3, "Port", "B-LOC"),
    (1, 4, "Ansel", "I-LOC"),
    (2, 1, "Peña", "B-PER"),
    (2, 2, "left", "O"),
]


def rows(pattern, between=""):
    """The sample with each row laid out by `pattern`: sentence, number, word, tag."""
    lines = [pattern.format(s=s, n=n, w=w, t=t) + "\n" for s, n, w, t in ROWS]
    return "".join(lines[:4]) + between + "".join(lines[4:])


def lines(*objects):
    return "".join(json.dumps(value) + "\n" for value in objects)


def task(text, *entities, **annotation):
    result = [
        {"from_name": "ner", "type": "labels", "value": {"start": a, "end": b, "labels": [name]}}
        for a, b, name in entities
    ]
    result.append({"from_name": "mood", "type": "choices", "value": {"choices": ["calm"]}})
    return {"data": {"report": text}, "annotations": [{"result": result, **annotation}]}


ONE, TWO = "Rain hit Port Ansel", "Peña left"
PAIR = [{"text": ONE, "label": [[9, 19, "LOC"]]}, {"text": TWO, "label": [[0, 4, "PER"]]}]
LAYOUTS = {
    "tabs": CLEAN.replace(" ", "\t"),
    "trailing spaces": CLEAN.replace("\n", "  \n"),
    "aligned with spaces": rows("{w:8}{t}", "\n"),
    "spaces among tabs": CLEAN.replace(" ", "\t", 4),
    "many blank lines": "\n\n" + CLEAN.replace("\n\n", "\n\t\n \n\n"),
    "label first": rows("{t}\t{w}", "\n"),
    "CoNLL-2003": "-DOCSTART- -X- -X- O\n\n" + rows("{w} NN B-NP {t}", "\n"),
    "comments": "# id 1\tdomain=en\n# newdoc\n" + rows("{w}\t{t}", "\n# text = Peña left\n"),
    "GermEval": "#\thttp://a.example [2009]\n" + rows("{n}\t{w}\t{t}\tO", "\n"),
    "numbered with no blank lines": rows("{n} {w} {t}"),
    "sentence ids with no header": rows("{s}\t{w}\t{t}"),
    "suffixed tags": CLEAN.replace("B-LOC", "LOC-B")
    .replace("I-LOC", "LOC-I")
    .replace("B-PER", "PER-B"),
    "links after entities": CLEAN.replace(" ", "\t").replace("B-PER", "B-PER\tQ42\tsome name"),
    "no-break spaces": CLEAN.replace(" O", "\xa0O").replace("I-LOC", "I-LOC\xa0"),
    "columns from a spreadsheet": rows('"{w}"\t"{t}"', "\t\n"),
    "spaCy's pipes": "Rain|N|O hit|V|O Port|N|B-LOC Ansel|N|I-LOC\nPeña|N|B-PER left|V|O\n",
    "joined files": CLEAN.replace("Peña", "\ufeffPeña"),
    "Universal NER": "# text = x\n" + rows("{n}\t{w}\t{t}\t-\tann", "\n"),
    "CoNLL-U": "1-2\tRainhit\t_\t_\t_\t_\t_\t_\t_\t_\n"
    + rows(
        "{n}\t{w}\t_\tX\t_\t_\t0\troot\t_\tSpaceAfter=No|name={t}", "4.1\tx" + "\t_" * 8 + "\n\n"
    ),
    "CoNLL-U Plus": rows("{n}\t{w}\t_\tX\t_\t_\t0\troot\t_\t_\t{t}", "\n"),
    "csv": "sentence_id,word,tag\n" + rows("{s},{w},{t}"),
    "csv of semicolons": "sep=;\nTag;Token;Sentence #;;\n" + rows("{t};{w};{s};;", ";;;;\n"),
    "csv quoted": '"Sentence","Word","NER"\n' + rows('"{s}", "{w}", "{t}"'),
    "csv with empty rows": "token,label\n" + rows("{w},{t}", ",\n"),
    "csv with no header": rows("{s},{w},{t}"),
    "csv with an unusual id": "satz,word,tag\n" + rows("{s},{w},{t}"),
    "csv from pandas": ",sentence_id,words,labels\n" + rows("{n},{s}.0,{w},{t}"),
    "csv of lists": "tokens,ner_tags\n\"['Rain', 'hit', 'Port', 'Ansel']\","
    "\"['O', 'O', 'B-LOC', 'I-LOC']\"\n\"['Peña', 'left']\",\"['B-PER', 'O']\"\n",
    "tsv of sentences": f"text\tlabels\n{ONE}\tO O B-LOC I-LOC\n{TWO}\tB-PER O\n",
    "csv of spans": f'id,text,label\n1,{ONE},"[[9, 19, ""LOC""]]"\n2,{TWO},"[(0, 4, \'PER\')]"\n',
    "slash": "Rain/O hit/O Port/B-LOC Ansel/I-LOC\nPeña/B-PER left/O\n",
    "jsonl": lines(
        {"words": ONE.split(), "ner": ["O", "O", "B-LOC", "I-LOC"]},
        {"Tokens": TWO.split(), "pos_tags": [1, 2], "NER_Tags": ["B-PER", "O"]},
    ),
    "doccano": lines(
        {"text": ONE, "label": [[9, 19, "LOC"]], "Comments": []},
        {"data": TWO, "entities": [{"label": "PER", "start_offset": 0, "end_offset": 4}]},
    ),
    "Label Studio": json.dumps([task(ONE, (9, 19, "LOC")), task(TWO, (0, 4, "PER"))], indent=1),
    "Label Studio, short": json.dumps(
        [
            {"text": ONE, "places": [{"start": 9, "end": 19, "labels": ["LOC"]}]},
            {"text": TWO, "places": [{"start": 0, "end": 4, "text": "Peña", "labels": ["PER"]}]},
        ]
    ),
    "numbers that do not start at 1": rows("{s}{n}7\t{w}\t{t}", "\n"),
    "numbers, and links on most rows": rows("{n}\t{w}\t{t}\tkb:{n}\tsome_name", "\n")
    .replace("O\tkb:1\tsome_name", "O")
    .replace("O\tkb:2\tsome_name", "O"),
    "links after spaces": CLEAN.replace("B-PER", "B-PER Q42"),
    "inline XML": "Rain hit <LOC>Port Ansel</LOC>\n<PER>Peña</PER> left\n",
    "MUC": 'Rain hit <ENAMEX TYPE="LOC">Port Ansel</ENAMEX>\n<ENAMEX TYPE="PER">Peña</ENAMEX> left',
    "OpenNLP": "Rain hit <START:LOC> Port Ansel <END>\n<START:PER> Peña <END> left\n",
    "wrapped, beside other lists": json.dumps({"version": "2", "notes": [{"a": 1}], "all": PAIR}),
    "keyed by id": json.dumps(dict(zip("ab", PAIR, strict=True)), indent=1),
    "objects over several lines": "".join(json.dumps(each, indent=1) for each in PAIR),
    "spaCy pairs": json.dumps(
        {
            "classes": ["LOC", "PER"],
            "annotations": [
                [ONE, {"entities": [[9, 19, "LOC"]]}],
                [TWO, {"entities": [[0, 4, "PER"]]}],
            ],
        }
    ),
}

REPAIRED = {
    "lower-case": CLEAN.replace("B-LOC", "b-loc").replace("I-LOC", "i-loc").replace(" O", " o"),
    ":4: the type 'Loc'": CLEAN.replace("I-LOC", "I-Loc"),
    ":2: a record that nobody": lines(PAIR[0], {"text": "Esk froze"}, PAIR[1]),
    ":3: a record that nobody": lines(*PAIR, {"text": "Esk froze", "label": None}),
    ":1: a record that nobody": lines(
        {"tokens": ["Esk"], "tags": []},
        {"tokens": ONE.split(), "tags": ["O", "O", "B-LOC", "I-LOC"]},
        {"tokens": TWO.split(), "tags": ["B-PER", "O"]},
    ),
    "spelt a little differently": "doc,sentence,word,tag\n"
    + rows("north,{s},{w},{t}").replace("north,1,hit", "North,１,hit"),
    "hyphen": CLEAN.replace("-", "_"),
    ":1: a title": "Flood reports, labelled in May\n\n" + CLEAN,
    ":1: a title or header": "word tag\n" + CLEAN,
    "title above the header": "Flood reports;;\n\nsentence;word;tag\n" + rows("{s};{w};{t}"),
    "taken for a header": "Satz;Wort;Klasse\n" + rows("{s};{w};{t}"),
    ":6: a repeated header": "sent,word,tag\n" + rows("{s},{w},{t}", "sent,word,tag\n"),
    "white space at the edge": lines(
        {"text": ONE, "label": [[8, 19, "LOC"]]}, {"text": TWO, "label": [[0, 5, "PER"]]}
    ),
    "inclusive": lines(
        {"text": ONE, "label": [[9, 18, "LOC"]]}, {"text": TWO, "label": [[0, 3, "PER"]]}
    ),
    ":2: an example that was rejected": lines(
        {"text": ONE, "spans": [{"start": 9, "end": 19, "label": "LOC"}], "answer": "accept"},
        {"text": "Skip me", "answer": "ignore"},
        {"text": TWO, "spans": [{"start": 0, "end": 4, "label": "PER"}], "answer": "accept"},
    ),
    "item 2: a task with no finished": json.dumps(
        [task(ONE, (9, 19, "LOC")), task("Skip", was_cancelled=True), task(TWO, (0, 4, "PER"))]
    ),
}

REFUSED = {
    "is empty": " \n\n",
    "has no labels": "It rained all day.\nThen it stopped for a while.\n",
    ":2: 'hit' has 1 column": CLEAN.replace("hit O", "hit"),
    ":1: 'Rain' has 1 column": CLEAN.replace("Rain O", "Rain"),
    ":4: 'LOC' is not a tag": CLEAN.replace("I-LOC", "LOC"),
    "integers.*--labels": "Rain 0\nPort 1\n",
    ":2: has a NUL": CLEAN.replace("hit", "h\0t"),
    "overlap; keep one": CLEAN.replace("B-PER", "B-PER,B-LOC"),
    "tag 2 is missing": lines({"tokens": ["a", "b"], "tags": ["O", None]}),
    "is XML, which": '<?xml version="1.0"?>\n<collection/>\n',
    "is UIMA XMI": '<?xml version="1.0"?><xmi:XMI/>\n',
    "inline tags of a kind": "Rain hit [Port Ansel](place) today\n",
    ":2: the inline tag": "<PER>Odo</PER> left\n<ORG>Bank of <LOC>Esk</ORG></LOC>\n",
    "CRFsuite": "O\tword=Rain\tpos=N\nB-LOC\tword=Esk\tpos=N\n",
    "file of attributes": "PER\tbias\tU00:Odo\nO\tbias\tU00:left\n",
    "text alone, add": lines({"input": ONE, "output": {"places": ["Port Ansel"]}}),
    "by their text alone": lines({"text": ONE, "label": ["Port Ansel"]}),
    "each of train, test": json.dumps(
        {name: [{"text": ONE, "label": []}] for name in ("train", "test")}
    ),
    ":1: 'LOC' is not a tag": "Esk LOC\n" + CLEAN,
    "OntoNotes": "#begin document (a); part 000\na 0 0 Ansel NNP (TOP*) - - - - (GPE) -\n",
    "Arrow file": b"\xff\xff\xff\xff\x10\0",
    "zip archive": "PK\x03\x04",
    ":2: is not valid JSON": '{"tokens": ["a"], "tags": ["O"]}\n{"tokens": ["a"], "tags": [O]}\n',
    ":1: is not valid JSON": '// export\n{"tokens": ["a"], "tags": ["O"]}\n',
    "never closed": '[{"tokens": ["a"], "tags": ["O"]},\n',
    "2 tokens but 1 tags": lines({"tokens": ["a", "b"], "tags": ["O"]}),
    "no tags or entities": lines({"text": ONE}),
    "neither tags nor spans": lines({"text": "Lovely", "label": ["positive"]}),
    "the labels 'bad' are neither": f"text,label\n{ONE},bad\n{TWO},good\n",
    "no span of a text": lines({"text": TWO, "label": [[5, 40, "PER"]]}),
    "not the entity's text": lines(
        {"text": ONE, "spans": [{"start": 0, "end": 4, "text": "Port", "label": "LOC"}]}
    ),
    "type 2 is an integer": lines(
        {"text": TWO, "annotations": [{"label": 2, "start_offset": 0, "end_offset": 4}]}
    ),
    ":3: a quoted cell": 'sentence,word,tag\n1,a,O\n1,",O\n1,b,O\n1,",O\n',
    ":2: has 4 cells": "sentence,word,tag\n1,,,O\n",
    "'and' has no tag": "a/O b/O c/O and d/B-X\n",
    "limit of 100 levels": '{"text": "a", "label": [], "x": ' + "[" * 101 + "]" * 101 + "}",
    "nested deeper": '{"x": ' + "[" * 100_000,
    "limit of 1,024 different tags": "".join(f"a B-T{n}\n" for n in range(1025)),
    "limit of 1,024 entity types": lines(
        *({"text": "a", "label": [[0, 1, f"T{n}"]]} for n in range(1025))
    ),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="corpus"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def content(corpus):
    return [(list(sentence.tokens), list(sentence.spans)) for sentence in corpus]


def quietly(reader, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return reader(*arguments, **options)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_corpus_however_it_is_saved(saved, layout):
    text = LAYOUTS[layout]
    for encoded in (
        text.encode(),
        text.rstrip().encode("utf-8-sig"),
        text.replace("\n", "\r\n").encode("utf-16"),
        text.replace("\n", "\r").encode("utf-32"),
        gzip.compress(text.encode("utf-16")),
    ):
        assert content(read(saved(encoded), strict=True)) == EXPECTED


@pytest.mark.parametrize("message", REPAIRED)
def test_repairs_are_reported_and_strict_refuses_them(saved, message):
    path = saved(REPAIRED[message])
    with pytest.warns(CrfnerWarning, match=message):
        corpus = read(path)
    assert content(corpus) == EXPECTED
    assert corpus.repairs
    with pytest.raises(CrfnerError, match="--strict"):
        read(path, strict=True)


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_place_and_cause(saved, message):
    with pytest.raises(CrfnerError, match=message):
        read(saved(REFUSED[message]))


@pytest.mark.parametrize(
    "case", json.loads((CASES / "cases.json").read_text()), ids=lambda case: case["file"]
)
def test_files_that_broke_other_tools(cli, case):
    refused = "reads_as" not in case or case["file"] in ASKED_OR_NAMED
    arguments = (CASES / case["file"], *case.get("options", []))
    result = cli("stats", *arguments, "--json", fails=refused)
    message = result.stderr.replace(str(CASES / case["file"]), "").lower()
    if refused:
        assert case["refused"] in message
        return
    assert case["warns"] in message if "warns" in case else "kept" not in message
    assert case["reads_as"].items() <= json.loads(result.stdout).items()
    if "mentions" in case:
        corpus = quietly(read, arguments[0], keep_longest="--keep-longest" in arguments)
        assert ["".join(s.mention(span)) for s in corpus for span in s.spans] == case["mentions"]


def test_other_encodings_are_asked_for_and_never_guessed(saved):
    path = saved(CLEAN.encode("latin-1"))
    with pytest.raises(CrfnerError, match=r":6: is not UTF-8.*--encoding"):
        read(path)
    assert content(read(path, encoding="latin-1")) == EXPECTED
    with pytest.raises(CrfnerError, match="unknown encoding"):
        read(path, encoding="zip")


def test_missing_and_truncated_files(saved, tmp_path):
    with pytest.raises(CrfnerError, match="absent: cannot be read"):
        read(tmp_path / "absent")
    with pytest.raises(CrfnerError, match="truncated"):
        read(saved(gzip.compress(CLEAN.encode())[:-9]))


def test_integer_tags_take_their_names(saved):
    path = saved(lines({"tokens": ["a", "b", "c"], "ner_tags": [1, 2, 0]}))
    assert read(path, labels=["O", "B-X", "I-X"])[0].spans == (Span(0, 2, "X"),)
    with pytest.raises(CrfnerError, match="from 0 to 1"):
        read(path, labels=["O", "B-X"])


def test_columns_are_chosen_by_name_or_number(saved):
    table = saved("Satz,Wort,Grob,Fein\n" + rows("{s},{w},{t},O"))
    assert content(read(table, text_column="Wort", label_column="Grob")) == EXPECTED
    columns = saved(rows("{w} NN {t} B-NP", "\n"))
    assert (
        content(read(columns, label_column=-2))
        == content(read(columns, label_column=3))
        == EXPECTED
    )
    assert read(columns, label_column=3)[1].columns == (("NN", "NN"),)
    with pytest.raises(CrfnerError, match="from 1 to 4"):
        read(columns, label_column=5)


def test_columns_that_give_the_label_away_are_not_input(saved):
    assert read(saved(rows("{w}\t{t}\tQ42", "\n")))[0].columns == ()
    assert read(saved("sentence,word,link,pos,tag\n" + rows("{s},{w},Q42,N,{t}")))[1].columns == (
        ("N", "N"),
    )


def test_a_type_may_have_spaces_as_label_studio_writes_it(saved):
    with pytest.warns(CrfnerWarning, match="part of its type"):
        [sentence] = read(saved("Main -X- _ B-Street Name\nis -X- _ O\nshut -X- _ O\n"))
    assert sentence.spans == (Span(0, 1, "Street Name"),)


def test_a_sorted_or_damaged_sentence_column_is_reported(saved):
    with pytest.warns(CrfnerWarning, match=":4: .*used further up"):
        read(saved("sentence,word,tag\n1,a,O\n2,b,O\n1,c,O\n"))
    with pytest.warns(CrfnerWarning, match=":3: .*unlike the one before"):
        read(saved("sentence,word,tag\n1,a,O\n#REF!,b,O\n"))


def test_tokens_are_cut_at_the_edges_of_entities(saved):
    text = "#PrayForVelmora, Quenby-based"
    [sentence] = read(saved(lines({"text": text, "label": [[8, 15, "A"], [17, 23, "B"]]})))
    assert [sentence.mention(span) for span in sentence.spans] == [("Velmora",), ("Quenby",)]
    assert [text[start:end] for start, end in sentence.offsets] == list(sentence.tokens)


def test_a_suffix_is_cut_off_when_other_entities_end_with_their_words(saved):
    marks = [[0, 6, "LOC"], [17, 22, "LOC"]]
    with pytest.warns(CrfnerWarning, match="inside a word"):
        [sentence] = read(saved(lines({"text": "Berlins Zug nach Paris", "label": marks})))
    assert sentence.tokens == ("Berlin", "s", "Zug", "nach", "Paris")


@pytest.mark.parametrize(("start", "warns"), [(8, False), (10, True)])
def test_offsets_after_emoji_are_code_points_or_utf16_units(saved, start, warns):
    path = saved(lines({"text": "🌊🌊 Rain Velmora again", "label": [[start, start + 7, "LOC"]]}))
    corpus = quietly(read, path)
    assert corpus[0].mention(corpus[0].spans[0]) == ("Velmora",)
    assert bool(corpus.repairs) == warns


def test_chinese_span_exports_are_read_by_character(saved):
    path = saved(lines({"text": "去云溪镇买5G", "label": {"address": {"云溪镇": [[1, 3]]}}}))
    assert content(quietly(read, path)) == [(list("去云溪镇买5G"), [(1, 4, "address")])]


def test_position_digits_are_split_from_their_characters(saved):
    tokens = [f"哈{n}" for n in range(11)] + ["10", "01", "\ufffd\ufffd0"]
    [sentence] = read(saved("".join(f"{token}\tO\n" for token in tokens)))
    assert "".join(sentence.tokens) == "哈" * 11 + "10\ufffd"
    assert sentence.columns[0][-4:] == ("10", "0", "1", "0")


@pytest.mark.parametrize(
    "text",
    [
        "小船\u3000靠 岸了\r\n",
        "小 B\n船 E\n靠 S\n岸 B\n了 E\n",
        "[小船/n 靠/v]vp 岸了/n\n",
        "".join(f"{n}\t{w}" + "\t_" * 8 + "\n" for n, w in enumerate(["小船", "靠", "岸了"], 1)),
    ],
)
def test_words_come_from_any_format_that_has_them(saved, text):
    [sentence] = quietly(read, saved(text), format="segmented")
    assert sentence.tokens == "小船靠岸了"
    assert [(start, end) for start, end, _ in sentence.spans] == [(0, 2), (2, 3), (3, 5)]


def test_long_sentences_work_up_to_the_limits(saved, monkeypatch):
    path = saved("a O\n" * 100_000)
    assert len(read(path)[0].tokens) == 100_000
    monkeypatch.setattr("crfner.formats.source.MAX_SENTENCE_TOKENS", 1000)
    with pytest.raises(CrfnerError, match=":1: the sentence is over the limit"):
        read(path)
    monkeypatch.setattr("crfner.formats.lines.MAX_LINE_CHARACTERS", 8)
    with pytest.raises(CrfnerError, match=":3: the line is over the limit"):
        read(saved(CLEAN))


def test_conllevals_layout_gives_two_corpora(saved):
    gold, predicted = quietly(read_conlleval, saved("a N B-X I-X\nb N I-X O\n"))
    assert (gold[0].spans, gold[0].columns) == ((Span(0, 2, "X"),), (("N", "N"),))
    assert predicted[0].spans == predicted[0].malformed == (Span(0, 1, "X"),)
    with pytest.raises(CrfnerError, match="last two columns"):
        read_conlleval(saved(CLEAN))


FOUND = [{"text": "left", "type": "X", "start": 5, "end": 9, "confidence": 0.5}]
TOKENS = {"text": TWO, "tokens": TWO.split(), "entities": FOUND}


@pytest.mark.parametrize(
    "tagged",
    [
        {"text": TWO, "label": [[0, 4, "PER"]], "entities": FOUND},
        {"text": TWO, "entities": [[0, 4, "PER"]], "predicted_entities": FOUND},
        {**task(TWO, (0, 4, "PER")), "text": TWO, "entities": FOUND},
        {**TOKENS, "ner_tags": ["B-PER", "O"], "tags": ["O", "B-X"]},
        {**TOKENS, "tags": ["B-PER", "O"], "predicted_tags": ["O", "B-X"]},
    ],
)
def test_tagged_output_gives_its_predictions_and_not_the_gold_it_kept(saved, tagged):
    with pytest.warns(CrfnerWarning, match="predictions were read"):
        assert read(saved(lines(tagged)))[0].spans == (Span(1, 2, "X"),)


def test_different_tokens_are_refused_with_both_places(saved):
    gold = read(saved(CLEAN, "gold"))
    with pytest.raises(CrfnerError, match=r"other:8: has 'went' where .*gold:7 has 'left'"):
        check_same_tokens(gold, read(saved("\n" + CLEAN.replace("left", "went"), "other")))
    with pytest.raises(CrfnerError, match="gold:6: has 2 sentences"):
        check_same_tokens(gold, read(saved(CLEAN.split("\n\n")[0], "other")))


def test_span_exports_of_one_text_are_cut_alike(saved):
    one, other = (
        read(saved(lines({"text": "#PrayForVelmora now", "label": [[start, 15, "X"]]})))
        for start in (0, 8)
    )
    assert [content(corpus) for corpus in aligned(one, other)] == [
        [(["#PrayFor", "Velmora", "now"], [(start, 2, "X")])] for start in (0, 1)
    ]


@pytest.mark.parametrize(
    ("name", "format", "scheme", "sentences", "spans"),
    [
        ("harvey/tweets.test.bio", "conll", "iob2", 1303, 500),
        ("wnut17/wnut17train.conll", "conll", "iob2", 3394, 1975),
        ("conll2000/test.txt", "conll", "iob2", 2012, 23852),
        ("pku/pku_test_gold.utf8", "segmented", None, 1944, 104372),
        ("formats/en_ewt-ud-dev.iob2", "uner", "iob2", 2001, 966),
        ("formats/idrisi_florence_dev.bilou.txt", "conll", "bilou", 130, 119),
        ("formats/zh_gsdsimp-ud-dev.conllu", "conllu", "iob2", 500, 0),
    ],
)
def test_public_corpora_need_no_options_or_repairs(data, name, format, scheme, sentences, spans):
    corpus = read(data / name, strict=True)
    assert (corpus.format, corpus.scheme, len(corpus)) == (format, scheme, sentences)
    assert sum(len(sentence.spans) for sentence in corpus) == spans


def test_weibo_gives_the_published_counts(data, monkeypatch):
    revised = quietly(read, data / "weibo/weiboNER_2nd_conll.test")
    assert Counter(span.type[-3:] for s in revised for span in s.spans) == {"NAM": 218, "NOM": 200}
    assert sum(len(sentence.strict().spans) for sentence in revised) == 414
    assert {len(token) for sentence in revised for token in sentence.tokens} == {1}
    monkeypatch.setenv("CRFNER_DATA", str(data))
    original = quietly(load_dataset, "weibo-original").values()
    assert sum(len(sentence.strict().spans) for part in original for sentence in part) == 1981


def test_pku_in_gbk_is_the_same_corpus(data):
    gbk = read(data / "formats/pku_test_gold.gbk.txt", encoding="gbk")
    assert [s.spans for s in gbk] == [s.spans for s in read(data / "pku/pku_test_gold.utf8")]


@pytest.mark.parametrize(
    "line",
    [
        "{}",
        "Odo/B-PER {}",
        "a O\nb O\n{}",
        '{{"text": "{}", "label": []}}',
        '{{"text": "{}", "tags": "O O"}}',
        "text,label\n{},[]",
        "1|t|{}",
    ],
)
def test_a_line_of_too_many_tokens_is_refused_before_it_is_split(saved, monkeypatch, line):
    monkeypatch.setattr("crfner.formats.source.MAX_SENTENCE_TOKENS", 1000)
    monkeypatch.setattr("crfner.formats.source._SAMPLE_LINE_CHARACTERS", 500)
    monkeypatch.delattr("crfner.formats.offsets.Tokenizer")
    with pytest.raises(CrfnerError, match="over the limit of 1,000 tokens"):
        read(saved(line.format("船/O " * 2000)))


def test_a_line_is_read_whole_however_little_of_it_was_sampled(saved, monkeypatch):
    monkeypatch.setattr("crfner.formats.source._SAMPLE_LINE_CHARACTERS", 15)
    assert content(read(saved(lines(*PAIR)))) == EXPECTED


def test_a_program_is_told_of_keywords_not_flags(saved):
    path = saved("Odo B-PER B-actor\nleft O O\n")
    with pytest.raises(CrfnerError, match="keep_longest=True"):
        contextvars.Context().run(read, path)


def test_a_cell_may_be_longer_than_the_sample(saved):
    text = "Rain fell.\n" * 1500
    assert read(saved(f'text,label\n"{text}","[[0, 4, ""X""]]"\n'))[0].text == text

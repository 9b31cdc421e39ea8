"""Text as it was pasted or extracted gives the clean text's entities, at its own offsets."""

import json
import random
import textwrap
import unicodedata
from dataclasses import replace
from pathlib import Path

import pytest

import crfner
from crfner import Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.output.gazetteer import Gazetteer
from crfner.text.breaks import Breaks
from crfner.text.splitter import Splitter

CASES = Path(__file__).parent / "cases"
INVISIBLE = "\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u2060\u2066\u2069\ufeff\xad\u061c\u034f"
FORMS = {" ": "\xa0\u2009\u202f\u3000", "-": "\u2010\u2011\u2212", "'": "’‘ʼ", '"': "“”„«»"}
LIGATURES = {"fi": "ﬁ", "fl": "ﬂ", "ff": "ﬀ", "st": "ﬆ"}
READER = Tokenizer.new()


def roughened(text, chance, breaks=True):
    """The text with marks, and where each of its characters starts and ends in that."""
    rough, starts, ends = "", [], []
    while (at := len(starts)) < len(text):
        form, count, draw = text[at], 1, chance.random()
        if chance.random() < 0.1:
            rough += "".join(chance.choices(INVISIBLE, k=chance.randint(1, 3)))
        around = text[max(0, at - 2) : at + 1]
        if breaks and draw > 0.95 and len(around) == 3 and around.isalpha() and around.islower():
            if "\n" not in rough[-12:]:
                rough += chance.choice(["-\n", "-\r\n", "\u2010\n  ", "\xad\n"])
        elif draw < 0.5 and text[at : at + 2] in LIGATURES:
            form, count = LIGATURES[text[at : at + 2]], 2
        elif draw < 0.5 and form in FORMS:
            form = chance.choice(FORMS[form])
        elif draw < 0.1 and "!" <= form <= "~":
            form = chr(ord(form) + 0xFEE0)
        elif draw < 0.5:
            form = unicodedata.normalize("NFD", form)
        starts += [len(rough)] * count
        rough += form
        ends += [len(rough)] * count
    return rough + chance.choice(["", "\u200b"]), starts, ends


@pytest.mark.parametrize(
    "case", json.loads((CASES / "tagging.json").read_text()), ids=lambda c: c["train"]
)
def test_each_kind_of_text_gives_its_entities(case):
    tagger = crfner.train(crfner.read(CASES / case["train"]))
    for each in case["documents"]:
        for text, wanted in (
            (each["text"], each["expect"]),
            (each["control"], each["control_expect"]),
        ):
            assert [[e.start, e.end, e.type] for e in tagger.extract(text)] == wanted


def test_random_marks_change_no_entity(tagger, sample):
    chance = random.Random(0)
    texts = [" ".join(sentence.tokens) for sentence in sample["test"]] * 3
    rough = [roughened(text, chance) for text in texts]
    clean, found = tagger.extract_many(texts), tagger.extract_many([each[0] for each in rough])
    assert sum(map(len, clean)) > 100
    for (text, starts, ends), wanted, entities in zip(rough, clean, found, strict=True):
        moved = [e._replace(start=starts[e.start], end=ends[e.end - 1]) for e in wanted]
        assert entities == [e._replace(text=text[e.start : e.end]) for e in moved]


@pytest.mark.parametrize(
    "text",
    [
        "Zoë O'Brien's \"first\" office, in São Tomé-et-Príncipe: 3,000 m (flat).",
        "Nguyễn Thị Ánh ở Đà Nẵng, zoë@münchen.example",
        'Йошкар-Ола и "Ёлки", Αθήνα, 서울특별시에서, がぎぐパピ 北京',
    ],
)
@pytest.mark.parametrize("by_character", [False, True])
def test_random_marks_change_no_token(text, by_character):
    chance, tokenizer = random.Random(0), Tokenizer.new(by_character=by_character)
    text = text.replace("f", "v").replace("st", "t") if by_character else text  # keeps ligatures
    for _ in range(200):
        rough, starts, ends = roughened(text, chance)
        assert tokenizer.split(rough) == tokenizer.split(text), ascii(rough)
        wanted = [(starts[a], ends[b - 1]) for a, b in tokenizer.offsets(text)]
        assert tokenizer.offsets(rough) == wanted, ascii(rough)


def test_tokens_never_overlap_whatever_the_characters():
    chance, tokenizer = random.Random(0), Tokenizer.new(ellipses=False, humps=False)
    pieces = [
        *INVISIBLE,
        *"aB1 -–…ﬃﷺ㎏ｶﾞ\u0301\u0323\u0344\u0958\u094dب👩\ufe0f\n\r\0\ud800\u1100\u1161",
    ]
    for _ in range(3000):
        text = "".join(chance.choices(chance.sample(pieces, 5), k=chance.randint(0, 10)))
        offsets = tokenizer.offsets(text)
        edges = [0, *(edge for pair in offsets for edge in pair), len(text)]
        assert edges == sorted(edges) and all(a < b for a, b in offsets), ascii(text)
        assert len(tokenizer.split(text)) == len(offsets)


def test_canonically_equivalent_texts_are_read_alike():
    characters = [c for c in map(chr, range(0x10000)) if unicodedata.normalize("NFD", c) != c]
    texts = [f"a {c}\u0323b" for c in characters[::3] if unicodedata.category(c)[0] == "L"]
    assert READER.clean(texts) == READER.clean([unicodedata.normalize("NFD", t) for t in texts])


@pytest.mark.parametrize(
    "text",
    [
        "👨\u200d👩\u200d👧",
        "❤\ufe0f\u200d🔥",
        "1\ufe0f\u20e3",
        "🏴\U000e0067\U000e0062\U000e007f",
        "می\u200cخواهم",
        "क्\u200dष",
        "Acme™ m² ½",
        "London–Paris",
        "น้ำ",
        "「北京」・ー",
    ],
)
def test_what_means_something_stays(text):
    assert READER.clean([text]) == [text]


def test_long_runs_of_marks_are_read():
    text = "a" + "\u0301\u0323" * 20_000 + "\u200b" * 40_000 + " " + "ab-\n" * 10_000 + "cd"
    assert READER.offsets(text) == [(0, 40_001), (80_002, len(text))]


def test_given_tokens_are_cleaned_in_training_and_tagging(tagger, sample):
    chance = random.Random(0)

    def rough(tokens):
        return [roughened(token, chance, breaks=False)[0] for token in tokens]

    clean = [list(sentence.tokens) for sentence in sample["test"]]
    assert tagger.predict(list(map(rough, clean))) == tagger.predict(clean)
    corpus = [Sentence(s.tokens, s.spans) for s in sample["train"][:60]]
    first, second = (
        crfner.train(each, settings={"epochs": 2}).extract_many(list(map(" ".join, clean)))
        for each in (corpus, [replace(s, tokens=rough(s.tokens)) for s in corpus])
    )
    assert any(first) and [[e[:4] for e in own] for own in first] == [
        [e[:4] for e in own] for own in second
    ]


def test_a_tokenizer_from_an_earlier_model_cleans_nothing():
    assert Tokenizer.from_json({}).split("a\u200bb zoë@x.org") == [
        "a",
        "\u200b",
        "b",
        "zoë",
        "@x",
        ".",
        "org",
    ]


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Tarn- \r\n wick", "Tarnwick"),
        ("TARN-\nWICK", "TARNWICK"),
        ("Anna-\nLise I-\n10 e-\nmail", "Anna-Lise I-10 e-mail"),
        ("low-\nlying", "low-lying"),
        ("Eskmoor-\nbased", "Eskmoor-based"),
        ("Mary-\nland", "Maryland"),
        ("far-\nflung, far-flung", "far-flung , far-flung"),
        ("Ost-\nund", "Ost - und"),
        ("Odo\xad\nBrisk", "Odo Brisk"),
        ("one-\n\ntwo -\nthree", "one - two - three"),
    ],
)
def test_a_broken_word_keeps_only_a_hyphen_of_its_own(text, read):
    corpus = (
        "low-lying Ohio-based web-based Nord- und Ein- und no-land re-land Poland Iceland upland"
    )
    assert Tokenizer.fit([Sentence(corpus.split())]).split(text) == read.split()


def test_mending_does_not_hide_that_text_is_wrapped():
    lines = textwrap.wrap("the water rose over the road by the old mill and " * 8, 60)
    text = "\n".join(lines[:2]) + " Tarn-\nwick " + "\n".join(lines[2:])
    assert len(Splitter(READER, Breaks(lines=True)).batch([text]).sentences) == 1


def test_conll_shows_the_texts_own_characters(cli, tagger_file):
    text = json.dumps({"text": "Ｗater’s over Cor-\nliss\xa0Road"})
    rows = cli("tag", tagger_file, "--to", "conll", stdin=text + "\n").stdout.split()
    assert rows[-4:] == ["Cor-liss", "B-ROAD", "Road", "I-ROAD"]
    assert "".join(rows[:-4:2]) == "Ｗater’sover"


def test_a_mark_at_the_edge_of_a_labelled_span_costs_nothing(tagger, tmp_path):
    record = {"text": "Water is over \u200eCorliss Road\u200b now", "label": [[14, 28, "ROAD"]]}
    (tmp_path / "gold.jsonl").write_text(json.dumps(record))
    answers = tagger.answer(crfner.read(tmp_path / "gold.jsonl"))
    assert tagger.scores(answers)["micro"]["f1"] == 1


def test_a_gazetteer_is_read_the_same_way():
    gazetteer = Gazetteer([{"name": "Pell’s Tarn\xadwick"}])
    assert gazetteer.link("Pell's Tarn-\nwi\u200bck").match == "exact"


def test_a_segmenters_words_are_the_texts_own_characters():
    words = ["他", "说", "：", "“", "北京", "很", "大", "”"]
    spans = [
        Span(a, b, "WORD")
        for a, b in zip([0, 1, 2, 3, 4, 6, 7, 8], [1, 2, 3, 4, 6, 7, 8, 9], strict=True)
    ]
    segmenter = crfner.train([Sentence("".join(words), tuple(spans))] * 5)
    assert segmenter.segment("".join(words)) == words
    texts = ["\u200b 北\u200b京\u2060很e\u0301\ufeff", '说:"北京']
    found = segmenter.segment_many(texts)
    assert found[0][:2] == ["\u200b", "北\u200b京"]
    assert "".join(found[0]) == texts[0].replace(" ", "")
    assert found[1] == ["说", ":", '"', "北京"]

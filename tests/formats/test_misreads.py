"""Files that have a wrong reading as well as a right one."""

import json
import warnings

import pytest

from crfner.errors import CrfnerError
from crfner.formats.reading import looks_like_plain_tags, read


@pytest.fixture
def reading(tmp_path):
    def read_text(content, **options):
        if not isinstance(content, str):
            content = "".join(json.dumps(value) + "\n" for value in content)
        (tmp_path / "corpus").write_bytes(content.encode())
        with warnings.catch_warnings(action="ignore"):
            return read(tmp_path / "corpus", **options)

    return read_text


def mentions(corpus):
    return [f"{' '.join(s.mention(span))}/{span.type}" for s in corpus for span in s.spans]


def reported(corpus):
    return "; ".join(f"{repair.count} {repair.cause}" for repair in corpus.repairs)


OUTER_FIRST = "Bank B-ORG O\nof I-ORG O\nAnsel I-ORG B-LOC\nhired O O\nOdo B-PER O\n"
INNER_FIRST = "Bank O B-ORG O\nof O I-ORG O\nAnsel B-LOC I-ORG O\nhired O O O\nOdo B-PER O O\n"
OUTER = ["Bank of Ansel/ORG", "Odo/PER"]


@pytest.mark.parametrize("text", [OUTER_FIRST, INNER_FIRST])
def test_nested_columns_are_layers_and_never_features(reading, text):
    (sentence,) = corpus = reading(text, strict=True)
    assert (mentions(corpus), sentence.inner, sentence.columns) == (OUTER, ((2, 3, "LOC"),), ())
    assert "read as layers" in reported(corpus)
    corpus = reading(text, keep_longest=True, strict=True)
    assert mentions(corpus) == OUTER
    assert reported(corpus).startswith("1 an entity that overlaps")
    assert corpus[0].columns == reading(text, label_column=3)[0].columns == ()


def test_layers_of_bare_types_or_with_late_entities_are_noticed(reading):
    assert reading("Bank ORG O\nAnsel ORG LOC\nleft O O\ntoday O O\n")[0].inner == ((1, 2, "LOC"),)
    assert reading("it O O\nis O O\n\n" * 600 + OUTER_FIRST)[-1].inner == ((2, 3, "LOC"),)


def test_columns_that_do_not_nest_are_asked_about(reading):
    coarse_and_fine = "Odo B-PER B-actor\nleft O O\nAnsel B-LOC B-town\n"
    with pytest.raises(CrfnerError, match=r"columns 2, 3.*--label-column.*--keep-longest"):
        reading(coarse_and_fine)
    (sentence,) = reading(coarse_and_fine, label_column="2,3")
    assert [span.type for span in sentence.all_spans] == ["PER", "actor", "LOC", "town"]


def test_numbered_tokens_have_layers_too(reading):
    corpus = reading("".join(f"{n} {row}\n" for n, row in enumerate(OUTER_FIRST.splitlines(), 1)))
    assert (mentions(corpus), corpus[0].inner) == (OUTER, ((2, 3, "LOC"),))


@pytest.mark.parametrize("numbers", [("", ""), ("1 ", "2 ")])
def test_chunks_stay_a_feature_and_are_not_the_entities(reading, numbers):
    corpus = reading("{}Odo NNP B-NP B-PER\n{}left VBD B-VP O\n".format(*numbers))
    assert (mentions(corpus), corpus[0].columns[1], corpus.repairs) == (
        ["Odo/PER"],
        ("B-NP", "B-VP"),
        (),
    )


def test_gold_beside_predictions_is_neither_read_nor_a_feature(reading):
    corpus = reading("Odo B-PER B-PER\nleft O O\nAnsel B-LOC B-ORG\n")
    assert (mentions(corpus), corpus[0].columns) == (["Odo/PER", "Ansel/ORG"], ())
    assert "column 3 was read" in reported(corpus)
    with pytest.raises(CrfnerError, match="--label-column"):
        reading("Odo B-PER O\nleft O O\n")


@pytest.mark.parametrize("header", ["", "token\tpos\ttag\n"])
@pytest.mark.parametrize(
    "aside",
    [
        *("# sent_id = 0", "#\tTalbote\t[2011]\t", "###MEDLINE:95369245", "%% part two"),
        *("<BODY>\t", "</s>\t_\tO", "<TITLE>\t_\tO\n", "-docstart-\t-X-\tO"),
        *("\u200b", "\ufeff", "\u200e\t", "\x1a", "\u200b\t_\tO\n"),
    ],
)
def test_comments_markers_and_invisible_lines_are_no_tokens(reading, header, aside):
    corpus = reading(
        f"{header}Odo\tN\tB-PER\n#\tX\tO\n\n{aside}\n#1\tN\tO\n<URL>\tX\tO\n\n{aside}\n"
    )
    assert [s.tokens for s in corpus] == [("Odo", "#"), ("#1", "<URL>")]


def treebank(*rows):
    return "".join(f"{n}\t{w}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n" for n, w, misc in rows) + "\n"


def test_tags_under_an_unknown_key_are_found_however_late(reading):
    text = treebank((1, "O", "Translit=O|SpaceAfter=No"), (2, "da", "Translit=da")) * 600
    assert mentions(reading(text + treebank((1, "Odo", "Ent=B-PER")))) == ["Odo/PER"]
    two = treebank((1, "Odo", "Coarse=B-PER|Fine=B-ACTOR"))
    with pytest.raises(CrfnerError, match=r"coarse, fine.*--label-column"):
        reading(two)
    assert mentions(reading(two, label_column="Fine")) == ["Odo/ACTOR"]


@pytest.mark.parametrize("tag", ["B-LOC", "S-LOC", "U-LOC"])
def test_a_multiword_tokens_tag_goes_to_its_words(reading, tag):
    words = [(number, word, "_") for number, word in enumerate("abcd", 1)]
    corpus = reading(treebank(("1-3", "abc", f"NER={tag}"), *words), strict=True)
    assert mentions(corpus) == ["a b c/LOC"]


def test_conllu_plus_names_its_columns(reading):
    text = "# global.columns = ID FORM UPOS MY:NE\n1-2\tdel\t_\t*\n1\tde\tADP\t*\n2\tel\tDET\tB-X\n"
    for corpus in (reading(text), reading(text, label_column="MY:NE")):
        assert (mentions(corpus), corpus[0].columns) == (["el/X"], (("ADP", "DET"),))
    assert "was not read" in reported(reading(text.replace("B-X", "1:LOC")))


@pytest.mark.parametrize(
    "line",
    [
        "小船|靠| |岸了|",
        "小船 | 靠 | 岸了",
        "小船/靠/岸了",
        "小船\u200b靠\u200b岸了",
        "<NE>小船</NE>|靠|岸了|",
        "[小船 靠]nt 岸了",
        "[[小船/n 靠/v]/nz 岸了/ude1]/nt",
        "19980101-01-001-00{}/m  [小船/n  靠/v]nt  岸了/n",
        "19980101-01-001-00{}  小船  靠  岸了",
        "s{}\t小船 靠 岸了",
        "<S ID={}>\n小船_NN 靠_VV 岸了_NN\n</S>",
        "# sent_id = {}\n<s> 小船 靠 岸了 </s>",
        "小船/n 靠{{kao4}}/v 岸了/n",
    ],
)
def test_segmentation_markup_is_no_text(reading, line):
    corpus = reading("".join(line.format(n) + "\n" for n in (1, 2)), format="segmented")
    assert mentions(corpus) == ["小 船/WORD", "靠/WORD", "岸 了/WORD"] * 2


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("[ 小船 ] 靠 | 岸\n2008 年 1/2 了\n", "[小船]靠|岸"),
        ("[/w 小船/n ]/w [笑]/x\n", "[小船][笑]"),
        ("2008 年\n2009 年\n", "2008年"),
    ],
)
def test_words_that_resemble_markup_stay(reading, text, first):
    assert reading(text, format="segmented")[0].tokens == first


@pytest.mark.parametrize("text", ["小船(Na)　靠(VC)　岸(Na)\n", "船/名詞 が/助詞 着く/動詞\n"])
def test_words_with_tags_that_are_not_recognised_are_refused(reading, text):
    with pytest.raises(CrfnerError, match="carry tags"):
        reading(text, format="segmented")


TEXT = "Odo Brisk joined Tarnwick"
FOUND = ["Odo Brisk/PER", "Tarnwick/ORG"]


@pytest.mark.parametrize(
    "given", [{"text": TEXT}, {"tokens": TEXT.split()}, {"text": TEXT, "tokens": TEXT.split()}]
)
@pytest.mark.parametrize("places", [((0, 2), (3, 4)), ((0, 1), (3, 3)), ((0, 9), (17, 25))])
def test_offsets_may_count_tokens(reading, given, places):
    corpus = reading([{**given, "ner": [[*places[0], "PER"], [*places[1], "ORG"]]}])
    assert mentions(corpus) == FOUND
    assert corpus[0].text == given.get("text")


def test_token_indices_into_unspaced_or_respelt_text(reading):
    chinese = {
        "text": "小船靠云溪镇",
        "tokens": ["小船", "靠", "云溪镇"],
        "spans": [[2, 3, "X"], [0, 1, "Y"]],
    }
    assert mentions(reading([chinese])) == ["小船/Y", "云溪镇/X"]
    respelt = {
        "text": "Visit (Ansel)",
        "tokens": ["Visit", "-LRB-", "Ansel"],
        "spans": [[2, 3, "X"]],
    }
    assert mentions(reading([respelt])) == ["Ansel/X"]


def test_graphemes_are_recognised_or_asked_about(reading):
    assert mentions(
        reading([{"text": "मैं दिल्ली में हूँ", "label": [[2, 4, "X"]]}], offsets="graphemes")
    ) == ["दिल्ली/X"]
    assert mentions(reading([{"text": "👩‍👩‍👧 in Ansel now", "label": [[5, 10, "X"]]}])) == [
        "Ansel/X"
    ]
    chinese = [{"text": "❤️去云溪镇买书", "label": [[2, 5, "X"]]}]
    assert "--offsets graphemes" in reported(reading(chinese))
    assert mentions(reading(chinese, offsets="graphemes", strict=True)) == ["云 溪 镇/X"]


def test_an_entitys_name_shows_an_inclusive_end_in_chinese(reading):
    entity = {"start_idx": 1, "end_idx": 3, "type": "X", "entity": "云溪镇"}
    assert mentions(reading([{"text": "去云溪镇买", "entities": [entity]}])) == ["云 溪 镇/X"]


def test_mixed_evidence_asks_what_offsets_count(reading):
    records = [
        {"text": "Berlins Zug fuhr nach Ansels Hafen ab", "label": [[0, 6, "X"], [22, 26, "X"]]}
    ]
    with pytest.raises(CrfnerError, match="--offsets characters or --offsets inclusive"):
        reading(records)
    assert mentions(reading(records, offsets="characters")) == ["Berlin/X", "Anse/X"]


@pytest.mark.parametrize(
    "entities",
    [
        [{"startIdx": 0, "endIdx": 9, "type": "PER"}],
        [{"start_char": 0, "end_char": 9, "category": "PER"}],
        [{"BeginOffset": 0, "EndOffset": 9, "Type": "PER"}],
        [{"span": [0, 9], "type": "PER", "name": "O. Brisk"}],
        [{"offsets": [[0, 9]], "type": "PER", "text": ["Odo Brisk"]}],
        [{"offset": 0, "length": 9, "category": "PER"}],
        [["PER", 0, 9]],
        [[0, 9, "PER", "Odo Brisk"]],
        {"start": [0], "end": [9], "label": ["PER"]},
    ],
)
def test_entities_under_other_names(reading, entities):
    corpus = reading(
        [{"text": "Rain", "people": []}, {"text": TEXT, "people": entities}], strict=True
    )
    assert (len(corpus), mentions(corpus)) == (2, FOUND[:1])


def test_two_fields_of_entities_are_asked_about(reading):
    with pytest.raises(CrfnerError, match=r"firms, people.*--label-column"):
        reading([{"text": TEXT, "people": [[0, 9, "PER"]], "firms": [[17, 25, "ORG"]]}])


def test_the_longest_of_overlapping_entities_is_kept_and_the_rest_counted(reading):
    marks = [[0, 3, "A"], [4, 16, "B"], [0, 9, "C"], [17, 25, "D"], [17, 25, "A"]]
    (sentence,) = corpus = reading([{"text": TEXT, "label": marks}], strict=True)
    kinds = sentence.spans, sentence.inner, sentence.crossing
    assert [[span.type for span in spans] for spans in kinds] == [["C", "D"], ["A", "A"], ["B"]]
    assert reported(corpus).startswith("1 an entity that crosses")
    corpus = reading([{"text": TEXT, "label": marks}], keep_longest=True)
    assert mentions(corpus) == ["Odo/A", "Brisk joined/B", "Tarnwick/D"]
    assert reported(corpus).startswith("2 an entity that overlaps")


@pytest.mark.parametrize("unlabelled", [{}, {"annotation_id": None}, {"annotation_id": ""}])
def test_label_studios_short_export_gives_each_labelled_task_once(reading, unlabelled):
    def version(number, end):
        label = [{"start": 0, "end": end, "labels": ["PER"]}]
        return {"id": 1, "text": TEXT, "who": label, "annotation_id": number}

    empty = {"id": 2, "text": "Nobody here", "annotation_id": 3}
    corpus = reading([version(1, 9), version(2, 3), empty, {"id": 3, "text": TEXT, **unlabelled}])
    assert ([s.text for s in corpus], mentions(corpus)) == ([TEXT, "Nobody here"], FOUND[:1])
    assert "several annotations" in reported(corpus) and "no finished" in reported(corpus)


def test_label_studios_csv_is_read_as_its_short_export(reading):
    label = '"[{""start"": 0, ""end"": 9, ""labels"": [""PER""]}]"'
    corpus = reading(
        f"annotation_id,id,label,text\n1,1,{label},{TEXT}\n2,1,,{TEXT}\n,2,,Not seen\n"
    )
    assert (len(corpus), mentions(corpus)) == (1, FOUND[:1])


@pytest.mark.parametrize(("view", "score"), [({"_view_id": "ner"}, {}), ({}, {"score": 0.5})])
def test_prodigys_answers_to_single_spans_are_not_complete_labels(reading, view, score):
    span = {"start": 0, "end": 9, "label": "PER"}
    verdict = {"text": TEXT, "spans": [span | score], "answer": "accept", **view}
    with pytest.raises(CrfnerError, match="accept or reject"):
        reading([verdict])
    whole = {"text": TEXT, "spans": [span], "answer": "accept", "_view_id": "ner_manual"}
    assert len(reading([verdict, whole | {"_input_hash": 5}, whole | {"_input_hash": 5}])) == 1


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("The DT\nbig JJ\ndog NN\n", {}),
        ("The DT B-NP\nbig JJ I-NP\ndog NN I-NP\n", {"label_column": 2}),
        ("The/DT big/JJ dog/NN\n", {}),
        ("The,DT\nbig,JJ\ndog,NN\n", {}),
        ("sentence,word,pos\n1,The,DT\n1,big,JJ\n1,dog,NN\n", {}),
        ("text\ttags\nThe big dog\tDT JJ NN\nThe big dog\tDT JJ NN\n", {}),
        ([{"tokens": ["The", "big", "dog"], "upos": ["DT", "JJ", "NN"]}], {}),
        (
            "".join(
                f"{n}\t{w}\t_\tX\t{t}" + "\t_" * 5 + "\n"
                for n, w, t in [(1, "The", "DT"), (2, "big", "JJ"), (3, "dog", "NN")]
            ),
            {"label_column": "xpos"},
        ),
    ],
)
def test_plain_tags_are_spans_of_one_token(reading, text, options):
    corpus = reading(text, scheme="plain", **options)
    assert (mentions(corpus[:1]), corpus[0].columns) == (["The/DT", "big/JJ", "dog/NN"], ())


def test_parts_of_speech_read_as_entities_look_like_plain_tags(reading):
    assert looks_like_plain_tags(reading("The DT\nbig JJ\ndog NN\n", format="conll"))
    assert looks_like_plain_tags(reading("The/DT big/JJ dog/NN\n"))
    assert looks_like_plain_tags(reading(treebank((1, "dog", "_"))))
    assert not looks_like_plain_tags(reading("Port LOC\nAnsel LOC\nfloods O\n"))
    assert not looks_like_plain_tags(reading("The B-NP\ndog I-NP\nran B-VP\n"))


def test_token_offsets_that_may_or_may_not_include_their_end_are_asked_about(reading):
    tokens = ["Odo", "Brisk", "left", "."]
    with pytest.raises(CrfnerError, match="--offsets tokens-inclusive or --offsets tokens"):
        reading([{"tokens": tokens, "ner": [[0, 1, "PER"]]}])
    assert mentions(reading([{"tokens": tokens, "ner": [[0, 2, "PER"]]}])) == FOUND[:1]
    assert mentions(reading([{"tokenized_text": tokens, "ner": [[0, 1, "PER"]]}])) == FOUND[:1]


def test_doccanos_own_export_counts_utf16_units(reading):
    record = {"id": 1, "text": "🌊去云溪镇买书", "label": [[3, 6, "X"]], "Comments": []}
    assert mentions(reading([record])) == ["云 溪 镇/X"]


@pytest.mark.parametrize(
    ("first", "found"),
    [
        ("Tarnwick ORGANIZATION", ["Tarnwick/ORGANIZATION"]),
        ("word PERSON", ["word/PERSON"]),
        ("word tag", []),
        ("WORD TAG", []),
        ("Wort Klasse", []),
    ],
)
@pytest.mark.parametrize("gap", " \t,")
def test_a_first_line_among_bare_types(reading, first, found, gap):
    corpus = reading(f"{first}\nhired O\nOdo PERSON\n".replace(" ", gap))
    assert mentions(corpus) == [*found, "Odo/PERSON"]


def test_a_language_before_every_token_is_left_out_of_records_too(reading):
    corpus = reading([{"tokens": ["en:Odo", "en::", "en:/"], "tags": ["B-PER", "O", "O"]}])
    assert corpus[0].tokens == ("Odo", ":", "/")
    assert reading("ftp://a O\nftp://b B-X\n")[0].tokens == ("ftp://a", "ftp://b")

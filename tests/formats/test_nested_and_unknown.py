"""Inner entities and unknown labels come through every format that can hold them."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crfner import Sentence, Span, read
from crfner.corpus.corpus import Corpus
from crfner.corpus.nesting import divided, layers
from crfner.corpus.schemes import partly_known, spans_from_tags
from crfner.corpus.type_map import mapped_corpus
from crfner.errors import CrfnerError, CrfnerWarning
from crfner.formats.brat_writing import write_brat
from crfner.formats.streaming import Documents
from crfner.formats.writing import render
from crfner.scoring.evaluation import evaluate
from crfner.scoring.statistics import describe_entities
from crfner.text.located import located_spans, with_text

pytestmark = pytest.mark.filterwarnings("ignore:.*(read as layers|crosses the end)")
WORDS = ("Odo", "joined", "the", "Bank", "of", "New", "Ansel", "staff", "club")
SPANS = [(0, 1, "PER"), (3, 7, "ORG"), (5, 7, "LOC"), (5, 7, "TEAM"), (6, 9, "ORG"), (6, 7, "PER")]
NESTED = Sentence(WORDS).with_spans(Span(*span) for span in SPANS)
TAGS = ("B-PER", "O", "O", "B-ORG", "I-ORG", "I-ORG", "I-ORG", "O", "O")
some_spans = st.lists(
    st.builds(
        lambda start, length, name: Span(start, min(start + length, len(WORDS)), name),
        st.integers(0, len(WORDS) - 1),
        st.integers(1, 5),
        st.sampled_from("AB"),
    ),
    max_size=7,
    unique=True,
)


def converted(sentences, format, tmp_path):
    path = tmp_path / f"as-{format}"
    if format == "brat":
        write_brat(Corpus(sentences, "corpus", "conll"), path)
    else:
        path.write_text("".join(render(sentences, format)), "utf-8")
    return path


def unknown_tokens(sentence):
    return {index for start, end, _ in sentence.unknown for index in range(start, end)}


@given(some_spans)
def test_spans_are_divided_without_loss(spans):
    outer, inner, crossing = divided(spans)
    assert sorted(outer + inner + crossing) == sorted(spans)
    assert all(any(o.start <= s.start and s.end <= o.end for o in outer) for s in inner)
    assert all(any(o.start < s.start < o.end < s.end for o in outer + inner) for s in crossing)
    assert not any(a.start < b.start < a.end < b.end for a in outer + inner for b in outer + inner)
    for layer in [outer, *layers(Sentence(WORDS).with_spans(spans).all_spans)]:
        tokens = [index for start, end, _ in layer for index in range(start, end)]
        assert tokens == sorted(set(tokens))


@given(some_spans, some_spans)
def test_scores_are_over_all_entities(gold, found):
    wanted, predicted = Sentence(WORDS).with_spans(gold), Sentence(WORDS).with_spans(found)
    scores = evaluate([wanted], [predicted.all_spans], subsets=True)
    counts = [scores["micro"][key] for key in ("gold", "predicted", "correct")]
    assert counts == [len(gold), len(found), len({*gold} & {*found})]
    assert scores.get("inner", {}).get("correct", 0) == len({*wanted.inner} & {*found})
    outermost = scores.get("outermost", scores["micro"])
    assert outermost["correct"] == len({*wanted.spans} & {*predicted.spans})
    for name, row in scores["confusion"].items():
        fates = sum(row["found_as"].values()) + row["boundary"] + row["missed"]
        assert fates == sum(span.type == name for span in gold)


@pytest.mark.parametrize(
    "format", ["conll", "jsonl", "csv", "tsv", "doccano", "prodigy", "labelstudio", "brat"]
)
def test_nested_and_crossing_entities_are_converted(format, tmp_path):
    sentences = [NESTED, Sentence(WORDS, NESTED.spans)] * 2
    corpus = read(converted(sentences, format, tmp_path), strict=True)
    assert [s.all_spans for s in corpus] == [tuple(SPANS), NESTED.spans] * 2
    assert (corpus[0].crossing, corpus[0].columns) == (((6, 9, "ORG"),), ())
    counts = describe_entities(corpus)
    assert (counts["inner"], counts["crossing"], counts["entities"]["PER"]) == (6, 2, 6)


@pytest.mark.parametrize("format", ["conllu", "uner", "slash"])
def test_a_flat_format_says_what_it_leaves_out(format, tmp_path):
    with pytest.warns(CrfnerWarning, match="4 were left out"):
        assert read(converted([NESTED], format, tmp_path))[0].all_spans == NESTED.spans


def test_pubtator_entities_nest(tmp_path):
    rows = ["0\t12\tRenal cancer\tDisease\tD1", "0\t5\tRenal\tOrgan\tD2"]
    text = "7|t|Renal cancer\n7|a|It spread.\n" + "".join(f"7\t{row}\n" for row in rows)
    (tmp_path / "corpus").write_text(text)
    assert read(tmp_path / "corpus")[0].all_spans == ((0, 2, "Disease"), (0, 1, "Organ"))


def test_types_of_one_extent_nest_in_the_files_usual_order(tmp_path):
    orders = [("ORG", "LOC"), ("LOC", "ORG"), ("ORG", "LOC")]
    lines = [json.dumps({"text": "Ansel won", "label": [[0, 5, t] for t in o]}) for o in orders]
    (tmp_path / "corpus").write_text("\n".join(lines))
    assert {s.inner for s in read(tmp_path / "corpus")} == {((0, 1, "LOC"),)}


def test_spacy_has_span_groups_and_missing_labels(tmp_path):
    spacy = pytest.importorskip("spacy")
    doc = spacy.blank("xx")(" ".join(WORDS))
    spans = [spacy.tokens.Span(doc, *span) for span in SPANS[:3]]
    doc.spans["sc"] = spans
    spacy.tokens.DocBin(docs=[doc]).to_disk(tmp_path / "group.spacy")
    doc.set_ents(spans[:2], missing=[doc[7:]])
    spacy.tokens.DocBin(docs=[doc]).to_disk(tmp_path / "both.spacy")
    for name, unknown in (("group", ()), ("both", ((7, 9, "?"),))):
        (sentence,) = read(tmp_path / f"{name}.spacy", strict=True)
        assert (sentence.all_spans, sentence.unknown) == (tuple(SPANS[:3]), unknown)


def test_a_map_promotes_merges_and_renames_what_is_unknown():
    def mapped(sentence, **names):
        return mapped_corpus(Corpus([sentence], "corpus", "conll"), names)[0]

    assert mapped(NESTED, ORG="O", TEAM="LOC").spans == (SPANS[0], SPANS[2])
    assert mapped(NESTED, ORG="O", TEAM="LOC").inner == (SPANS[5],)
    assert mapped(NESTED, PER="?").unknown == ((0, 1, "?"), (6, 7, "?"))
    partial = Sentence(
        WORDS,
        unknown=(Span(0, 1, "BS-A"), Span(1, 2, "?"), Span(2, 3, "IE-B")),
        unlabelled_types=("A", "B"),
        discontinuous=((Span(4, 5, "A"), Span(6, 7, "A")),),
    )
    new = mapped(partial, A="C", B="O")
    assert (new.unknown, new.unlabelled_types) == (((0, 1, "BS-C"), (1, 2, "?")), ("C",))
    assert new.discontinuous == (((4, 5, "C"), (6, 7, "C")),)
    closed = mapped(partial, **{"?": "O"})
    assert (closed.spans, closed.unknown) == (((0, 1, "A"), (2, 3, "B")), ())


@given(st.lists(st.sampled_from(["?", "O", "B-A", "I-A", "I-B"]), min_size=1, max_size=6))
def test_unknown_tokens_that_are_mapped_to_outside_are_as_if_tagged_so(tags):
    spans, unknown = partly_known(tags, "iob2")
    corpus = Corpus([Sentence(WORDS[: len(tags)], spans, unknown=unknown)], "a", "conll")
    (closed,) = mapped_corpus(corpus, {"?": "O"})
    outside = spans_from_tags([tag.replace("?", "O") for tag in tags])
    assert (closed.all_spans, closed.unknown) == (outside, ())


def mostly_unknown(share, inner=()):
    """With the first sentence wholly unknown, and the second wholly known."""
    chance, sentences = random.Random(0), []
    for own in [1, 0, *[share] * 20]:
        hidden = [i for i in (1, 7, 8) if own == 1 or chance.random() < own]
        spans = [Span(*SPANS[1]), *inner] if not own or chance.random() > own else []
        hidden = hidden if spans else range(len(WORDS))
        sentence = Sentence(WORDS).with_spans(spans)
        unknown = tuple(Span(i, i + 1, "?") for i in hidden if i != 7 or not spans)
        sentences.append(Sentence(WORDS, sentence.spans, unknown=unknown, inner=sentence.inner))
    return sentences


@pytest.mark.parametrize("share", [0.6, 0.95])
@pytest.mark.parametrize(
    "format",
    "conll conllu uner jsonl csv tsv slash doccano prodigy labelstudio brat".split(),  # noqa: SIM905
)
def test_mostly_unknown_labels_are_detected_and_kept(format, share, tmp_path):
    flat = format in ("conllu", "uner", "slash")
    for inner in [()] if flat else [(), (Span(*SPANS[2]),)]:
        sentences = mostly_unknown(share, inner)
        (folder := tmp_path / str(len(inner))).mkdir()
        corpus = read(path := converted(sentences, format, folder), strict=True)
        assert [s.all_spans for s in corpus] == [s.all_spans for s in sentences]
        assert list(map(unknown_tokens, corpus)) == list(map(unknown_tokens, sentences))
        assert describe_entities(corpus)["unknown_tokens"] == sum(len(s.unknown) for s in sentences)
        assert [located_spans(with_text(s)) for s in corpus][1][0] == (15, 32, "ORG")
        if format not in ("doccano", "prodigy", "labelstudio", "brat"):
            passages = list(Documents(path))
            assert [tuple(p.sentence.tokens) for p in passages] == [WORDS] * len(sentences)
            assert list(passages[0].gold) == ["?"] * len(WORDS)


@pytest.mark.parametrize("row", ["{} {}", "{},{}", "{} NN {}", "{} {} O"])
@pytest.mark.parametrize("unknown_sentences", [3, 150])
def test_a_file_may_open_with_unknown_labels(row, unknown_sentences, tmp_path):
    blocks = [["?"] * len(WORDS)] * unknown_sentences + [TAGS]
    text = "\n".join("".join(map(f"{row}\n".format, WORDS, tags)) for tags in blocks)
    if row.endswith("O"):
        text = text.replace("Ansel I-ORG O", "Ansel I-ORG B-LOC")
    (tmp_path / "corpus").write_text(text)
    first, *_, last = read(tmp_path / "corpus", strict=True)
    assert (first.tokens, len(first.unknown), last.spans) == (WORDS, len(WORDS), NESTED.spans)


@pytest.mark.parametrize(
    "text",
    [
        "Where is it ?\nWho was that ?\nIs it far ?\n",
        "Where is it ?\n\nWho was that ?\n\nIs it far ?\n",
        "Why ?\nReally ?\n",
        "Is it far ?\n\nOn old Avenue O\n",
    ],
)
def test_questions_are_no_corpus(text, tmp_path):
    (tmp_path / "text").write_text(text)
    assert Documents(tmp_path / "text").format == "text"
    if not text.endswith("O\n"):
        try:
            assert read(tmp_path / "text").format == "segmented"
        except CrfnerError as error:
            assert "has no labels" in str(error)


def test_tag_copies_unknown_gold_tags(cli, tagger_file):
    rows = cli("tag", tagger_file, "-", "--to", "conll", stdin="at\tO\nSable\t?\nCreek\t?\n").stdout
    assert [row.split("\t")[1] for row in rows.strip().splitlines()] == ["O", "?", "?"]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<{}>", "</{}>"),
        ("[{}]", "[/{}]"),
        ('<ENAMEX TYPE="{}">', "</ENAMEX>"),
        ("<START:{}> ", " <END>"),
    ],
)
def test_inline_tags_may_nest(opening, closing, tmp_path):
    spans, words = [s for s in NESTED.all_spans if s not in NESTED.crossing], list(WORDS)
    for start, end, name in reversed(spans):
        words[start] = opening.format(name) + words[start]
        words[end - 1] += closing.format(name)
    (path := tmp_path / "marked.txt").write_text(" ".join(words) + "\n")
    (sentence,) = read(path)
    assert (sentence.text, list(sentence.all_spans)) == (" ".join(WORDS), spans)


def test_a_scheme_that_cannot_end_an_entity_beside_an_unknown_token_says_so(tmp_path):
    sentence = Sentence(WORDS, (Span(0, 1, "PER"),), unknown=(Span(1, 2, "?"),))
    with pytest.warns(CrfnerWarning, match="entity beside a .*bioes"):
        list(render([sentence], "conll"))
    (path := tmp_path / "whole.conll").write_text("".join(render([sentence], "conll", "bioes")))
    assert read(path)[0].spans == sentence.spans

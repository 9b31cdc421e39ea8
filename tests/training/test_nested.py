"""Models of nested entities, from training to each kind of output."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import crfner
from crfner import Sentence, Span
from crfner.corpus.nesting import divided
from crfner.corpus.schemes import tags_from_spans
from crfner.errors import CrfnerWarning
from crfner.formats.writing import render
from crfner.training.nested import warn_if_nested

pytestmark = pytest.mark.filterwarnings("ignore:.*read as layers")
QUICK = {"epochs": 6}
TEXT = "Water is rising along Sable Creek tonight"
FOUND = [("Sable Creek", "RIVER"), ("Sable", "NAME"), ("Sable", "WORD")]


def with_inner(sentence):
    """A longer river's first word is a NAME, which is also a WORD: three layers."""
    starts = [a for a, b, name in sentence.spans if b - a > 1 and name == "RIVER"]
    inner = [Span(a, a + 1, name) for a in starts for name in ("NAME", "WORD")]
    return sentence.with_spans([*sentence.spans, *inner])


def found(tagger):
    return [entity[:2] for entity in tagger.extract(TEXT)]


def scores(tagger, corpus):
    return tagger.scores(tagger.answer(corpus))


@pytest.fixture(scope="module")
def corpora(sample):
    return {name: list(map(with_inner, corpus)) for name, corpus in sample.items()}


@pytest.fixture(scope="module")
def nested(corpora):
    return crfner.train(corpora["train"], corpora["dev"], settings=QUICK)


@pytest.fixture
def files(corpora, nested, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CRFNER_CACHE", str(tmp_path / "cache"))
    for name, corpus in corpora.items():
        (tmp_path / f"{name}.conll").write_text("".join(render(corpus, "conll")), "utf-8")
    lines = [" ".join(sentence.tokens) + "\n" for sentence in corpora["test"]]
    (tmp_path / "text.txt").write_text("".join(lines), "utf-8")
    nested.save("model")


def test_all_layers_are_found_and_predict_gives_the_outermost(nested, corpora, tagger):
    assert found(nested) == FOUND
    test = corpora["test"]
    for sentence, spans, tags in zip(
        test, nested.find_spans(test), nested.predict(test), strict=True
    ):
        outer, _, crossing = divided(spans)
        assert (tags, crossing) == (tags_from_spans(outer, len(sentence.tokens)), ())
    assert scores(nested, test)["inner"]["recall"] > 0.8
    assert scores(tagger, test)["inner"]["recall"] == 0
    assert "inner" not in tagger.to_tree()


def test_the_dev_score_is_what_the_stored_model_gets(nested, corpora, tmp_path):
    nested.save(tmp_path / "model")
    for copy in (crfner.load(tmp_path / "model"), pickle.loads(pickle.dumps(nested))):
        assert scores(copy, corpora["dev"])["micro"]["f1"] == nested.provenance["dev_f1"]
        assert copy.extract_many([TEXT] * 5000, n_jobs=2)[-1] == nested.extract(TEXT)


def test_views_run_once_and_score_as_their_attributes_do(corpora):
    calls = []

    def lengths(tokens):
        calls.append(tokens)
        return np.array([[len(token) / 10, index / 10] for index, token in enumerate(tokens)])

    group = crfner.Group("lengths", sentence=lengths)
    tagger = crfner.train(corpora["dev"], groups=[group], settings=QUICK)
    sentences = [sentence.tokens for sentence in corpora["test"]]
    calls.clear()
    batch = tagger.splitter.batch(sentences)
    spans = tagger.find(batch).spans
    assert len(calls) == len(sentences)
    design = tagger.space.encode(sentences)
    scores, inner_scores = design.scores(tagger.weights), design.scores(tagger.inner.weights)
    outer = tagger.decoder.find(scores, design.starts)
    listed = tagger.inner.find(tagger.decoder, outer, scores, inner_scores.__getitem__).spans
    assert inner_scores.any() and len(listed) > len(outer.spans)
    np.testing.assert_allclose(spans, listed, atol=1e-4)


@pytest.mark.parametrize(
    "how",
    [
        {"settings": {"algorithm": "lbfgs", "epochs": 4}},
        {"settings": {"epochs": 4}, "backend": "crfsuite"},
        {"settings": QUICK, "curriculum": "max"},
    ],
)
def test_every_trainer_learns_them(corpora, how):
    assert found(crfner.train(corpora["train"], **how)) == FOUND


def test_continuing_adds_nesting_and_keeps_it(nested, tagger, corpora, sample):
    assert found(crfner.train(corpora["dev"], init=tagger, settings=QUICK)) == FOUND
    boat = Sentence(["the", "Kestrel", "sailed"], (Span(1, 2, "BOAT"),))
    assert found(crfner.train([*sample["dev"], boat], init=nested, settings=QUICK)) == FOUND
    boat = boat.with_spans([Span(0, 2, "BOAT"), Span(1, 2, "BIRD")])
    continued = crfner.train([boat] * 30, init=nested, settings=QUICK)
    assert found(continued) == FOUND
    assert continued.find_spans([boat]) == [boat.all_spans]


def test_what_is_unknown_within_an_entity_teaches_nothing(corpora, sample):
    known = corpora["dev"]
    flat = [replace(sentence, source="flat") for sentence in sample["train"]]
    hidden = [
        replace(s, unknown=tuple(Span(a, b, "?") for a, b, _ in s.spans)) for s in sample["train"]
    ]
    others = [replace(s, unlabelled_types=("NAME", "WORD")) for s in sample["train"]]
    for rest in (flat, hidden, others):
        rest = rest if rest is flat else [replace(s, source=known[0].source) for s in rest]
        tagger = crfner.train([*known, *rest], settings=QUICK)
        assert scores(tagger, corpora["test"])["inner"]["recall"] > 0.7
    tagger = crfner.train([*known, *flat], settings=QUICK, complete=True)
    assert scores(tagger, corpora["test"])["inner"]["recall"] < 0.5


def test_every_output_of_tag_has_them(cli, files, nested, tmp_path):
    def everything(corpus):
        return [(" ".join(s.mention(x)), x.type) for s in corpus for x in s.all_spans]

    (tmp_path / "one.txt").write_text(TEXT)
    for form in ("jsonl", "conll", "brat"):
        cli("tag", "model", "one.txt", "--to", form, "-o", form)
        assert everything(crfner.read(form)) == FOUND
    assert cli("tag", "model", "one.txt", "--to", "csv").stdout.count("\n") == 1 + len(FOUND)
    assert (
        "Sable</mark></mark> Creek</mark>" in cli("tag", "model", "one.txt", "--to", "html").stdout
    )
    assert "inner ones were left out" in cli("tag", "model", "test.conll", "--to", "conll").stderr


@pytest.mark.parametrize("format", ["conll", "jsonl", "doccano"])
def test_score_and_compare_agree_with_evaluate(cli, files, format):
    cli("convert", "test.conll", "--to", format, "-o", "gold")
    wanted = json.loads(cli("evaluate", "model", "gold", "--json").stdout)
    cli("tag", "model", "gold", "-o", "tagged.jsonl")
    scored = json.loads(cli("score", "gold", "tagged.jsonl", "--json").stdout)
    assert (scored["micro"], scored["inner"]) == (wanted["micro"], wanted["inner"])
    table = cli("compare", "gold", "model", "tagged.jsonl").stdout
    rows = [row for row in table.splitlines() if row.startswith(("model", "tagged"))]
    assert all(f"{100 * wanted['micro']['f1']:.2f}" in row for row in rows[:2]) and rows


def test_studies_and_students_score_all_entities(cli, files, corpora, tmp_path):
    cli("baseline", "train.conll", "--test", "test.conll", "-o", "run")
    assert "recall of inner entities" in (tmp_path / "run" / "report.html").read_text("utf-8")
    cli("distil", "model", "text.txt", "--train", "dev.conll", "-o", "student")
    assert found(crfner.load("student")) == FOUND


def test_spacy_gets_inner_entities_in_a_group(files):
    spacy = pytest.importorskip("spacy")
    import crfner.output.spacy_component  # noqa: F401

    nlp = spacy.blank("xx")
    nlp.add_pipe("crfner", config={"model": "model"})
    doc = nlp(TEXT)
    assert [(s.text, s.label_) for s in (*doc.ents, *doc.spans["crfner_inner"])] == FOUND


def test_a_trainer_of_one_chain_says_so(corpora):
    with pytest.warns(CrfnerWarning, match="only the outermost"):
        warn_if_nested(corpora["dev"], "a neural system")

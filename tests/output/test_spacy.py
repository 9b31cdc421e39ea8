"""The spaCy component, in real spaCy."""

import pickle
import shutil
import subprocess
import sys

import pytest

import crfner

spacy = pytest.importorskip("spacy")

LINE = "Water is over Corliss Road"
# spaCy's tokens hold the first two of these entities and more, or only a part of them.
GLUED = "Water is over Corliss Road🌊and Sable Creek;boats are out. Stay  away\n\nfrom Old Town"


def entities(doc):
    return [(e.text, e.label_, e.start_char, e.end_char, e._.crfner_confidence) for e in doc.ents]


def pipeline(path, *before):
    nlp = spacy.blank("en")
    for name in before:
        nlp.add_pipe(name)
    nlp.add_pipe("crfner", config={"model": str(path)})
    return nlp


def test_spacy_finds_it_with_no_import_and_loads_little_until_then(tagger_file):
    script = f"""
import sys, spacy
nlp = spacy.blank("en")
assert "crfner.model" not in sys.modules
nlp.add_pipe("crfner", config={{"model": {str(tagger_file)!r}}})
print(nlp({LINE!r}).ents)"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "(Corliss Road,)\n"


def test_it_gives_extract_s_entities_even_inside_spacy_s_tokens(tagger_file, tagger, sample):
    texts = [GLUED, "", *(" ".join(sentence.tokens) for sentence in sample["test"])]
    nlp, expected = pipeline(tagger_file), tagger.extract_many(texts)
    assert any(nlp.make_doc(GLUED).char_span(e.start, e.end) is None for e in expected[0])
    docs = list(nlp.pipe(texts, batch_size=7))
    assert list(map(entities, docs)) == expected and [doc.text for doc in docs] == texts
    assert entities(nlp(GLUED)) == expected[0]
    assert nlp.pipe_labels["crfner"] == list(tagger.types)


def test_pipe_tags_a_batch_in_one_call(tagger_file, monkeypatch):
    sizes, nlp = [], pipeline(tagger_file)
    monkeypatch.setattr(
        crfner.Tagger,
        "extract_many",
        lambda _, texts: sizes.append(len(texts)) or [[]] * len(texts),
    )
    list(nlp.pipe([LINE] * 10, batch_size=4))
    assert sizes == [4, 4, 2]


@pytest.mark.parametrize("sentencizer_first", [True, False])
def test_splitting_a_token_leaves_the_sentences_alone(tagger_file, sentencizer_first):
    nlp = pipeline(tagger_file)
    nlp.add_pipe("sentencizer", first=sentencizer_first or None)
    assert [sentence.start_char for sentence in nlp(GLUED).sents] == [0, GLUED.index("Stay")]


def test_splitting_a_token_keeps_the_parse(tagger_file):
    nlp = pipeline(tagger_file)
    words, heads = ["Water", "is", "over", "Corliss", "Road;sorry", "Bye"], [1, 1, 1, 4, 2, 5]
    deps = ["nsubj", "ROOT", "prep", "compound", "pobj", "ROOT"]
    doc = nlp(spacy.tokens.Doc(nlp.vocab, words, heads=heads, deps=deps))
    assert [(token.text, token.dep_, token.head.text) for token in doc[3:]] == [
        ("Corliss", "compound", "Road"),
        ("Road", "pobj", "over"),
        (";sorry", "dep", "Road"),
        ("Bye", "ROOT", "Bye"),
    ]
    assert len(list(doc.sents)) == 2


def test_splitting_a_token_leaves_other_components_spans_on_their_text(tagger_file):
    nlp = pipeline(tagger_file)
    doc = nlp.make_doc(GLUED)
    size = len(doc)
    spans = [
        spacy.tokens.Span(doc, start, end, "X", kb_id="Q1", span_id=f"{start}-{end}")
        for start in range(size)
        for end in range(start + 1, size + 1)
    ]
    doc.spans["all"] = spacy.tokens.SpanGroup(doc, attrs={"scores": [0.5]}, spans=spans)
    doc.user_data["last"], doc.user_data["listed"] = doc[-2:], [doc[-1:]]

    def described(spans):
        return [(s.text, s.start_char, s.end_char, s.label_, s.kb_id_, s.id_) for s in spans]

    before = described(spans)
    assert len(nlp(doc)) > size
    assert described(doc.spans["all"]) == before and doc.spans["all"].attrs == {"scores": [0.5]}
    assert (doc.user_data["last"].text, doc.user_data["listed"][0].text) == ("Old Town", "Town")


def test_earlier_entities_stay_unless_they_overlap(tagger_file):
    nlp = pipeline(tagger_file, "entity_ruler")
    patterns = [{"label": "THING", "pattern": word} for word in ("Water", "Corliss")]
    nlp.get_pipe("entity_ruler").add_patterns(patterns)
    assert [(e.text, e.label_) for e in nlp(LINE).ents] == [
        ("Water", "THING"),
        ("Corliss Road", "ROAD"),
    ]


def test_a_saved_pipeline_holds_the_model(tagger_file, tagger, tmp_path):
    path = shutil.copy(tagger_file, tmp_path / "model")
    nlp = pipeline(path)
    path.unlink()
    nlp.to_disk(tmp_path / "saved")
    copies = [
        spacy.load(tmp_path / "saved"),
        spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes()),
        pickle.loads(pickle.dumps(nlp)),
    ]
    assert [entities(copy(LINE)) for copy in copies] == [tagger.extract(LINE)] * 3


def test_spacy_scores_it(tagger_file):
    nlp = pipeline(tagger_file)
    gold = {"entities": [(0, 5, "RIVER"), (14, 26, "ROAD")]}
    scores = nlp.evaluate([spacy.training.Example.from_dict(nlp.make_doc(LINE), gold)])
    assert (scores["ents_p"], scores["ents_r"]) == (1, 0.5)


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(crfner.CrfnerError, match="absent: cannot be read"):
        pipeline(tmp_path / "absent")(LINE)

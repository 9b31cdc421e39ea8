"""A score on a span export is what the same model gets on the raw text, wherever it is computed."""

import json
import random
import warnings

import pytest

import crfner
from crfner import Sentence, Span
from crfner.formats.writing import render
from crfner.scoring.counts import count

PLACES = ["Eskmoor", "Port Ansel", "Sable Creek", "Corliss", "St. Wendel", "Zürn"]
BEFORE = [
    "flood in ",
    "Rain near ",
    "#",
    "#PrayFor",
    "😀 ",
    "pro-",
    "closed.\n",
    "@",
    "x\n\n",
    "the ",
]
AFTER = [" today ", "Strong ", "-based ", "'s roads ", "2017 ", ". Help ", "\n\n", "s ", ", "]


def write_export(path, seed, size, variety):
    """Doccano's format. A greater `variety` brings contexts that a smaller one never shows."""
    chance, records = random.Random(seed), []
    for _ in range(size):
        text, spans = "", []
        for _ in range(chance.randrange(1, 4)):
            text += chance.choice(BEFORE[:variety])
            place = chance.choice(PLACES)
            if variety > 5 and chance.random() < 0.1:
                place = place.replace(" ", "\n\n")
            if chance.random() < 0.9:
                spans.append(
                    [len(text), len(text) + len(place), "RIVER" if "Creek" in place else "LOC"]
                )
            text += place + chance.choice(AFTER[:variety][::2] if variety < 5 else AFTER)
        records.append({"text": text, "label": spans})
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return records


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    write_export(folder / "train.jsonl", 0, 150, variety=3)
    with warnings.catch_warnings(action="ignore"):
        crfner.train(crfner.read(folder / "train.jsonl")).save(folder / "model")
    return folder / "model"


def counted_from_tag(cli, model, records):
    """Gold, predicted and correct, from the texts alone and with none of the scorer's code."""
    texts = "".join(json.dumps({"text": record["text"]}) + "\n" for record in records)
    lines = cli("tag", model, stdin=texts).stdout.splitlines()
    found = {
        (number, entity["start"], entity["end"], entity["type"])
        for number, line in enumerate(lines)
        for entity in json.loads(line)["entities"]
    }
    gold = {(number, *span) for number, record in enumerate(records) for span in record["label"]}
    assert 0 < len(gold & found) < min(len(gold), len(found))
    return {"gold": len(gold), "predicted": len(found), "correct": len(gold & found)}


def f1_of(counts):
    return pytest.approx(2 * counts["correct"] / (counts["gold"] + counts["predicted"]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["doccano", "labelstudio", "prodigy", "jsonl"])
def test_evaluate_and_compare_agree_with_tag(cli, model, tmp_path, form, seed):
    records = write_export(tmp_path / "test.jsonl", seed, 60, variety=10)
    (tmp_path / "export").write_text(
        "".join(render(crfner.read(tmp_path / "test.jsonl"), form)), "utf-8"
    )
    wanted = counted_from_tag(cli, model, records)
    scores = json.loads(cli("evaluate", model, tmp_path / "export", "--json").stdout)
    assert {key: scores["micro"][key] for key in wanted} == wanted
    assert 0 < scores["unreachable"] <= wanted["gold"] - wanted["correct"]
    (system,) = json.loads(cli("compare", tmp_path / "export", model, "--json").stdout)["systems"]
    assert {key: system["micro"][key] for key in wanted} == wanted


@pytest.mark.filterwarnings("ignore")
def test_dev_scores_and_studies_agree_with_tag(cli, model, tmp_path):
    train, dev = model.with_name("train.jsonl"), tmp_path / "dev.jsonl"
    records, settings = (
        write_export(dev, 1, 60, variety=10),
        ["--set", "patience=0", "--set", "epochs=4"],
    )
    trained = cli("train", train, "--dev", dev, *settings, "-o", tmp_path / "m", "--json")
    assert "of the dev corpus" in trained.stderr
    wanted = f1_of(counted_from_tag(cli, tmp_path / "m", records))
    assert json.loads(trained.stdout)["dev_f1"] == wanted
    study = cli("ablate", train, "--dev", dev, *settings, "--seeds", 1, "--jobs", 1, "--json")
    assert json.loads(study.stdout)["configurations"][0]["f1"]["dev"]["mean"] == wanted


def test_a_place_in_a_hashtag_is_found_without_the_sign(tmp_path):
    text = "Flood in #Eskmoor #help #now"
    (tmp_path / "a.jsonl").write_text(
        (json.dumps({"text": text, "label": [[10, 17, "LOC"]]}) + "\n") * 10
    )
    tagger = crfner.train(crfner.read(tmp_path / "a.jsonl"))
    assert [entity[:4] for entity in tagger.extract(text)] == [("Eskmoor", "LOC", 10, 17)]


def test_labels_cannot_help_through_the_python_interface(model, tmp_path):
    text, tagger = "Rain near CorlissStrong today", crfner.load(model)
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": text, "label": [[10, 17, "LOC"]]}))
    (sentence,) = crfner.read(tmp_path / "a.jsonl")
    assert tagger.find_spans([Sentence(sentence.tokens)]) == [sentence.spans]
    assert tagger.find_spans([sentence]) == [(Span(2, 4, "LOC"),)]
    assert tagger.predict([sentence]) == [["O", "O", "B-LOC", "I-LOC", "O"]]


def test_a_document_gets_the_entities_of_its_parts(tagger, sample):
    texts = [" ".join(sentence.tokens) for sentence in sample["test"][:20]]
    assert [e.text for e in tagger.extract("along Sable Creek")] == ["Sable Creek"]
    assert all("\n" not in entity.text for entity in tagger.extract("along Sable\n\nCreek"))
    for gap in ("\n", "\r\n\r\n"):
        document = gap.join(texts)
        found = tagger.extract(document)
        assert [e[:2] for e in found] == [e[:2] for own in tagger.extract_many(texts) for e in own]
        assert all(document[e.start : e.end] == e.text for e in found)


def as_one_sentence(corpus):
    tokens, spans = [], []
    for sentence in corpus:
        spans += [Span(a + len(tokens), b + len(tokens), name) for a, b, name in sentence.spans]
        tokens += sentence.tokens
    return [Sentence(tokens, tuple(spans))]


@pytest.mark.parametrize("with_dev", [False, True])
def test_a_corpus_without_sentence_breaks_still_trains(sample, with_dev):
    dev = as_one_sentence(sample["dev"]) if with_dev else None
    tagger, test = crfner.train(as_one_sentence(sample["train"]), dev), sample["test"]
    assert count(test, tagger.find_spans(test)).micro.f1 > 0.8

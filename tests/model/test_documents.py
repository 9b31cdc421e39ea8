"""A word's other occurrences in its document inform its label."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

import crfner
from crfner.corpus.sentence import Document, Sentence, Span
from crfner.features.repeats import NEAREST, other_occurrences, repeats_in
from crfner.features.stream import Stream, WordTypes
from crfner.model import predictor
from crfner.model.decoder import Decoder
from crfner.model.tasks import EntityTask
from crfner.scoring.counts import count
from crfner.text import documents
from crfner.training.assembly import assemble
from crfner.training.feature_choice import choose_features
from crfner.training.loop import fit
from crfner.training.pipeline import encode_corpora

CLUES = {"PER": "Yesterday doctor {} spoke .", "LOC": "They flew to {} ."}
VAGUE = "We liked {} a lot ."


def stories(number, seed, marked=True):
    """Each has two new names. One sentence tells a name's type, and another does not."""
    rng, sentences = random.Random(seed), []
    for index in range(number):
        for kind, clue in rng.sample(sorted(CLUES.items()), 2):
            name = "".join(rng.choices("abcdefghiklmnoprstu", k=7)).title()
            for pattern in rng.sample([clue, VAGUE], 2):
                tokens = pattern.format(name).split()
                span = Span(tokens.index(name), tokens.index(name) + 1, kind)
                document = Document("", "stories", index + 1) if marked else None
                sentences.append(Sentence(tuple(tokens), (span,), document=document))
    return sentences


def f1(tagger, gold):
    return count(gold, tagger.find_spans(gold)).micro.f1


def stream_of(sentences, numbers):
    return Stream(sentences, WordTypes(), 1, documents=np.array(numbers, np.int32))


@pytest.fixture(scope="module")
def learnt():
    return crfner.train(stories(60, 0), settings={"epochs": 8})


@pytest.fixture(scope="module")
def unlearnt():
    return crfner.train(stories(60, 0, marked=False), settings={"epochs": 8})


def test_features_and_votes_each_tell_the_type(learnt, unlearnt):
    test = stories(40, 1)
    assert "context" in learnt.space.groups and "context" not in unlearnt.space.groups
    assert f1(replace(learnt, votes=0.0), test) > 0.95
    assert f1(unlearnt, test) > 0.9 > 0.85 > f1(replace(unlearnt, votes=0.0), test)


def test_a_model_that_trusts_case_learns_the_group_too():
    tagger = crfner.train(stories(60, 0), settings={"epochs": 8, "votes": 0, "caseless": 0})
    assert f1(tagger, stories(40, 1)) > 0.95


@pytest.mark.parametrize("algorithm", ["adagrad", "lbfgs"])
def test_the_group_changes_no_other_weight(algorithm):
    """So a lone sentence is tagged as it would be without the group."""
    train = stories(20, 0)
    data = encode_corpora(train, choose_features(None, train))
    settings = replace(data.settings, algorithm=algorithm, epochs=1, dropout=0, patience=0)
    others = [name for name in data.space.groups if name != "context"]
    whole, without = (fit(data, settings, groups=each).weights for each in (None, others))
    alone = data.space.encode([sentence.tokens for sentence in train])
    np.testing.assert_allclose(alone.scores(whole.states), alone.scores(without.states), atol=1e-5)
    np.testing.assert_allclose(whole.transitions, without.transitions, atol=1e-5)


def test_bare_tokens_are_alone(learnt):
    test = stories(40, 1)
    tokens = [list(sentence.tokens) for sentence in test]
    assert learnt.predict(tokens) == [learnt.predict([each])[0] for each in tokens]
    assert learnt.predict(tokens) == learnt.predict(stories(40, 1, marked=False))
    assert learnt.predict(tokens) != learnt.predict(test)


@pytest.mark.parametrize("model", ["learnt", "unlearnt"])
@pytest.mark.parametrize("kind", CLUES)
def test_raw_text_is_a_document(model, kind, request):
    tagger, texts = request.getfixturevalue(model), [VAGUE, CLUES[kind]]
    texts = [text.format("Zorvane") for text in texts]
    assert [entity.type for entity in tagger.extract(" ".join(texts))] == [kind, kind]
    assert tagger.extract_many(texts)[0] == tagger.extract(texts[0])


def test_batches_and_jobs_change_nothing(learnt, monkeypatch):
    inputs = stories(30, 2) + stories(3, 3, marked=False)
    each = [inputs[i : i + 4] for i in range(0, 120, 4)] + [[s] for s in inputs[120:]]
    expected = [found for own in each for found in learnt.find_entities(own)]
    assert learnt.find_entities(inputs) == expected
    batch = learnt.splitter.batch(inputs)
    found, tags = learnt.find(batch), learnt.predict(inputs)
    monkeypatch.setattr(predictor, "_BATCH_TOKENS", 7)
    small = replace(learnt)
    assert small.find_entities(inputs, 2) == expected
    assert small.find(batch, 2) == found
    assert small.predict(inputs, 2) == tags


def test_fixing_one_sentence_leaves_the_others_their_document(learnt):
    test = stories(10, 1)
    fixed = [None if s.tokens[0] == "We" else {0: "O"} for s in test]
    assert learnt.predict(test, fixed=fixed) == learnt.predict(test)


def test_which_sentences_are_in_documents(learnt, monkeypatch):
    def numbers(inputs, has_learnt=False):
        found = documents.document_numbers(splitter.batch(inputs), has_learnt)
        return found if found is None else found.tolist()

    splitter = replace(learnt.splitter, breaks=replace(learnt.breaks, stops=False))
    short, long = "It rained. We left.", "It rained. " * 30
    assert numbers([short, "word " * 100, ""]) is numbers([]) is None
    assert numbers([short, long, "One\n\nTwo", ["bare"]]) == [-1, 1, 2, 2, -1]
    assert numbers([short, "It rained."], has_learnt=True) == [0, -1]
    monkeypatch.setattr(documents, "STRETCH", 4)
    assert numbers(["a", "a b\n\nc d\n\ne f\n\ng h"]) == [-1, 1, 1, 2, 2]


def test_tagging_scores_are_those_of_the_listed_attributes(learnt):
    batch = learnt.splitter.batch([*stories(5, 4), ["Alone"], "", "Zed met ZED. Ask zed, Zed."])
    numbers = learnt.documents(batch)
    listed = learnt.space.encode(batch.sentences, documents=numbers)
    scores, _ = replace(learnt, votes=0.0).scored(batch.sentences, (), numbers)
    np.testing.assert_allclose(scores, listed.scores(learnt.weights), atol=1e-4)
    assert {"elsewhere:lower[-1]=doctor", "recurrence[0]=title:capital"} <= set(
        learnt.space.names(listed.ids)
    )


@pytest.mark.parametrize("marked", [True, False])
def test_dev_and_study_scores_are_the_saved_models(marked, tmp_path):
    train, dev = stories(20, 0, marked), stories(40, 1) + stories(20, 2, marked=False)
    data = encode_corpora(train, choose_features(None, train), dev)
    result = fit(data, replace(data.settings, epochs=4))
    assemble(data, result, {}).save(tmp_path / "model")
    saved = crfner.load(tmp_path / "model")
    studied = data.counts(data.dev, result.weights, result.threshold).micro.f1
    assert result.dev_f1 == pytest.approx(studied) == pytest.approx(f1(saved, dev))
    assert f1(replace(saved, votes=0.0), dev) < studied or marked


def test_leaving_the_group_out_leaves_the_votes_out(tmp_path):
    train = stories(10, 0)
    data = encode_corpora(train, choose_features(None, train))
    assert fit(data, groups=["words"]).settings.votes == 0
    assert fit(data, groups=["words", "context"]).settings.votes > 0
    (path := tmp_path / "set.toml").write_text('extends = "default"\nwithout = ["context"]')
    assert crfner.train(train, features=path).votes == 0


def test_other_occurrences_against_a_search():
    rng = random.Random(0)
    vocabulary = ["Bank", "bank", "BANK", "river", "of", "Of", "7"]
    sentences = [rng.choices(vocabulary, k=rng.randrange(9)) for _ in range(40)]
    numbers = [-1 if index % 20 > 16 else index // 10 for index in range(40)]
    tokens = [(n, word) for n, own in zip(numbers, sentences, strict=True) for word in own]
    others = other_occurrences(stream_of(sentences, numbers))
    for token, (number, word) in enumerate(tokens):
        same = [i for i, (n, w) in enumerate(tokens) if (n, w.lower()) == (number, word.lower())]
        rank = same.index(token)
        nearest = sorted(same, key=lambda i: abs(same.index(i) - rank))[1 : NEAREST + 1]
        expected = [] if number < 0 or word in ("of", "7") else sorted(nearest)
        assert [other for other in others[:, token] if other >= 0] == expected


@pytest.mark.parametrize(
    ("text", "defined"),
    [
        ("Wilson disease ( WD )", True),
        ("the Food and Drug Administration ( FDA ; 1906 )", True),
        ("anti-tumour necrosis factor ( TNF )", True),
        ("Arantxa Sanchez Vicario played in ( Spain )", False),
        ("Pete Sampras ( USA )", False),
        ("disease of Wilson ( WD )", False),
        ("( WD )", False),
    ],
)
def test_definitions(text, defined):
    stream = stream_of([["Wilson", "disease"], text.split()], [0, 0])
    assert repeats_in(stream).definitions.sum() == defined


def test_votes_by_hand():
    """Labels are O, B, I, E and S. The last word of a longer name has four votes."""
    sentences = [["Wilson", "Disease", "(", "WD", ")"], ["Disease", "Disease", "WD", "disease"]]
    first_pass = np.float32(20) * np.eye(8, dtype=np.float32)[[1, 3, 0, 0, 0, 0, 0, 0, 0]]
    stream, scores = stream_of(sentences, [0, 0]), first_pass.copy()
    decoder = Decoder.of(EntityTask(("DISEASE",)), np.zeros((5, 5), np.float32), 0)
    decoder.revise(scores, stream.starts, repeats_in(stream), 1.0)
    votes = scores - first_pass
    np.testing.assert_allclose(votes[:, 0], [0, 0.5, 0, 0.5, 0, 0.1, 0.1, 0.5, 0], atol=1e-5)
    np.testing.assert_allclose(votes[:, 4], [0, 0, 0, 2, 0, 0.8, 0.8, 2, 0], atol=1e-5)


def test_the_command_uses_marked_documents(learnt, cli, tmp_path):
    test, lines = stories(20, 1), []
    for index, sentence in enumerate(test):
        lines += ["-DOCSTART- O", ""] * (index % 4 == 0) + [f"{t} O" for t in sentence.tokens]
        lines.append("")
    (tmp_path / "in.conll").write_text("\n".join(lines))
    learnt.save(tmp_path / "model")
    cli("tag", tmp_path / "model", tmp_path / "in.conll", "--to", "conll", "-o", tmp_path / "out")
    rows = [line.split() for line in (tmp_path / "out").read_text().splitlines()]
    tags = [row[-1] for row in rows if row and row[0] != "-DOCSTART-"]
    assert tags == [tag for own in learnt.predict(test) for tag in own]


def test_records_of_raw_text_share_their_document(learnt, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("crfner.formats.streaming._BATCH_SIZE", 50)
    test = stories(20, 1)
    records = [{"doc_id": s.document.number, "text": " ".join(s.tokens)} for s in test]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    learnt.save(tmp_path / "model")
    lines = cli("tag", tmp_path / "model", tmp_path / "in.jsonl").stdout.splitlines()
    found = [[entity["type"] for entity in json.loads(line)["entities"]] for line in lines]
    assert found == [[span.type for span in own] for own in learnt.find_spans(test)]


def test_votes_count_for_less_where_a_names_type_goes_by_its_use(learnt):
    def by_use(sentence):
        vague = sentence.tokens[0] == "We"
        return (
            replace(sentence, spans=(sentence.spans[0]._replace(type="THING"),))
            if vague
            else sentence
        )

    tagger = crfner.train(list(map(by_use, stories(30, 0))), settings={"epochs": 2})
    assert tagger.votes == learnt.votes / 2 > 0

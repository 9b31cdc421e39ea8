"""What is not labelled is unknown, in training and in scores."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crfner
from crfner import CrfnerError, Sentence, Span
from crfner.corpus.incomplete import for_scoring, for_training
from crfner.corpus.schemes import partly_known, spans_from_tags, tags_from_spans, with_unknown
from crfner.formats.writing import render
from crfner.model.tasks import EntityTask
from crfner.scoring.counts import count
from crfner.scoring.evaluation import evaluate
from crfner.training.gold import gold_and_sets

TASK = EntityTask(("X", "Y"))
QUICK = {"epochs": 6}


def only(sentences, *types):
    return [s.with_spans(span for span in s.spans if span.type in types) for s in sentences]


def write(path, sentences):
    path.write_text("".join(render(sentences, "conll")))
    return path


def partial(tags, scheme="iob2"):
    spans, unknown = partly_known(tags, scheme)
    return Sentence(["w"] * len(tags), spans, unknown=unknown)


def by_type(model, gold):
    return {name: s.f1 for name, s in count(gold, model.find_spans(gold)).by_type.items()}


LABELLINGS = {spans_from_tags(t) for t in product(["O", "B-X", "I-X", "B-Y", "I-Y"], repeat=4)}


@given(st.sampled_from(sorted(LABELLINGS)), st.sets(st.integers(0, 3), min_size=1))
def test_the_sets_allow_just_the_labellings_that_have_the_known_tags(truth, hidden):
    def shown(spans):
        return ["?" if i in hidden else tag for i, tag in enumerate(tags_from_spans(spans, 4))]

    sentence = partial(shown(truth))
    gold, sets = gold_and_sets(TASK, [sentence])
    for spans in LABELLINGS:
        labels = TASK.encode([Sentence(sentence.tokens, spans)])
        fits = all(sets[~g, x] if g < 0 else g == x for g, x in zip(gold, labels, strict=True))
        assert fits == (shown(spans) == shown(truth))
    whole = tags_from_spans(sentence.spans, 4)
    assert with_unknown(whole, sentence.unknown, "iob2") == shown(truth)


def test_question_marks_are_read_and_written_back(tmp_path):
    text = "Elm\tB-ROAD\nRoad\t?\nis\tO\n?\tO\n\nOld\t?\nTown\tI-AREA\nand\tO\nEsk\tB-AREA\n\n"
    (tmp_path / "in").write_text(text)
    corpus = crfner.read(tmp_path / "in")
    assert [s.spans for s in corpus] == [(), (Span(3, 4, "AREA"),)]
    assert "".join(render(corpus, "conll")) == text


@pytest.mark.parametrize("algorithm", ["adagrad", "lbfgs"])
def test_files_that_label_different_types_make_one_model(sample, tmp_path, algorithm):
    train, half = sample["train"], len(sample["train"]) // 2
    roads = write(tmp_path / "a", only(train[:half], "ROAD", "RIVER"))
    areas = write(tmp_path / "b", only(train[half:], "AREA", "POINT"))
    corpus, said = [*crfner.read(roads), *crfner.read(areas)], []
    settings = {"algorithm": algorithm, "epochs": 10, "threshold": 0.5}

    def recall(**options):
        model = crfner.train(corpus, settings=settings, **options)
        return count(sample["dev"], model.find_spans(sample["dev"])).micro.recall

    assert recall(progress=lambda *told: said.append(told[2])) > recall(complete=True) + 0.15
    assert f"{roads}: labels RIVER, ROAD; whether its other words are AREA, POINT" in said[0]


def test_a_file_without_entities_is_negatives():
    def of(source, *spans):
        return Sentence(["a", "b"], spans, source=source)

    files = [of("x", Span(0, 1, "X")), of("x"), of("none"), of("y", Span(0, 1, "Y"))]
    assumed = for_training(files, "XY")
    assert [s.unlabelled_types for s in assumed] == [("Y",), ("Y",), (), ("X",)]


@pytest.mark.parametrize(
    "settings", [{}, {"algorithm": "lbfgs"}, {"algorithm": "lbfgs", "l1": 0.01}]
)
def test_continuing_keeps_the_other_types(tagger, sample, settings):
    roads, test = only(sample["dev"], "ROAD"), sample["test"]
    kept, before = crfner.train(roads, init=tagger, settings=settings), by_type(tagger, test)
    assert all(f1 > before[name] - 0.05 for name, f1 in by_type(kept, test).items())
    others = np.flatnonzero(tagger.labelling.type_of != tagger.types.index("ROAD"))
    among = np.ix_(others, others)
    assert kept.transitions[among] == pytest.approx(tagger.transitions[among], abs=1e-5)
    assert by_type(crfner.train(roads, init=tagger, complete=True), test)["AREA"] < 0.3


def test_only_predictions_that_can_be_judged_count():
    sentence = partial(["?", "?", "O", "B-X", "O", "?", "O"])
    found = [Span(0, 2, "X"), Span(3, 4, "X"), Span(4, 6, "X"), Span(6, 7, "Y")]
    scores = evaluate([replace(sentence, unlabelled_types=("Y",))], [found])
    assert [scores["micro"][key] for key in ("gold", "predicted", "correct")] == [1, 2, 1]
    assert (scores["left_out"], scores["errors"]["spurious"]) == (2, 1)


def test_a_small_test_set_that_lacks_a_type_by_chance_forgives_nothing():
    sentence, trained_on = Sentence(["a"], (Span(0, 1, "X"),)), {"X": 100, "Y": 50}
    assert not for_scoring([sentence] * 9, trained_on)[0].unlabelled_types
    assert for_scoring([sentence] * 10, trained_on)[0].unlabelled_types == ("Y",)


def test_the_dev_score_is_what_evaluate_says(cli, sample, tmp_path):
    hidden = [
        replace(s, unknown=(Span(0, len(s.tokens), "?"),), spans=()) if index % 3 == 0 else s
        for index, s in enumerate(only(sample["test"], "ROAD", "AREA"))
    ]
    dev, train = write(tmp_path / "dev", hidden), write(tmp_path / "train", sample["train"][:40])
    model = tmp_path / "model"
    record = json.loads(cli("train", train, "--dev", dev, "-o", model, "--json").stdout)
    scores = json.loads(cli("evaluate", model, dev, "--json").stdout)
    assert scores["left_out"] > 10
    assert record["dev_f1"] == pytest.approx(scores["micro"]["f1"])
    assert f"{scores['left_out']} predictions" in " ".join(
        cli("evaluate", model, dev).stdout.split()
    )
    whole = json.loads(cli("evaluate", model, dev, "--json", "--complete").stdout)
    assert whole["left_out"] < scores["left_out"]


def test_a_trainer_that_cannot_refuses(sample):
    corpus = [*sample["train"][:20], partial(["?", "O"])]
    with pytest.raises(CrfnerError, match="CRFsuite cannot learn from incomplete labels"):
        crfner.train(corpus, backend="crfsuite")


def test_plain_tags_may_be_unknown(tmp_path):
    (tmp_path / "in").write_text("dogs\tNOUN\nbark\tVERB\n\ndogs\tNOUN\nsleep\t?\n\n" * 5)
    tagger = crfner.train(crfner.read(tmp_path / "in", scheme="plain"), settings=QUICK)
    assert tagger.types == ("NOUN", "VERB")
    assert tagger.predict([["dogs", "sleep"]]) == [["NOUN", "VERB"]]


def test_entities_that_are_mostly_cut_do_not_choose_the_threshold(sample):
    def cut(sentence):
        tags = tags_from_spans(sentence.spans, len(sentence.tokens))
        spans, unknown = partly_known(["?" if i % 2 else t for i, t in enumerate(tags)], "iob2")
        return Sentence(sentence.tokens, spans, unknown=unknown)

    corpus = list(map(cut, sample["train"]))
    assert crfner.train(corpus, settings=QUICK).threshold == TASK.usual_threshold(corpus)


@pytest.mark.parametrize("algorithm", ["adagrad", "lbfgs"])
def test_labels_that_contradict_each_other_are_refused_with_their_place(algorithm):
    fine = Sentence(["Odo", "left"], (Span(0, 1, "X"),), source="a.conll", line=1)
    never_ends = replace(fine, spans=(), unknown=(Span(1, 2, "B-X"),), line=4)
    with pytest.raises(CrfnerError, match=r"a\.conll:4: its labels contradict"):
        crfner.train([fine, never_ends], settings={"algorithm": algorithm})


def test_unknown_plain_tags_are_reported_in_training_and_in_scores(cli, tmp_path):
    (path := tmp_path / "a.conll").write_text("the DT\ndog ?\n\nsome ?\ncats NN\n")
    said = cli("train", path, "--task", "tags", "-o", tmp_path / "model").stderr
    assert "a.conll: 2 tokens with unknown labels" in said
    assert "Left out 2 predictions" in " ".join(
        cli("evaluate", tmp_path / "model", path).stdout.split()
    )

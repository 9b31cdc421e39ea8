"""No split and no resample divides a document, unless there are too few to do without."""

import json
import random
import warnings
from itertools import combinations

import numpy as np
import pytest

import crfner
from crfner.corpus.corpus import Corpus
from crfner.corpus.parts import Units
from crfner.corpus.sentence import Document, Sentence, Span
from crfner.errors import CrfnerWarning
from crfner.experiments.outcomes import Run
from crfner.experiments.runner import Runner
from crfner.experiments.splits import CROSS_VALIDATED, fold_splits, hold_out, samples
from crfner.scoring.counts import count, count_spans, pooled
from crfner.scoring.significance import estimate, paired_test
from crfner.training import loop

X = (Span(0, 1, "X"),)


def corpus_of(lengths):
    """Every document ends with the same line."""
    sentences = [
        Sentence(
            [f"name{d}", f"n{n}"] if n else ["Thanks"], X * (n % 2), document=Document("", "f", d)
        )
        for d, length in enumerate(lengths, 1)
        for n in reversed(range(length))
    ]
    return Corpus(sentences, "f", "conll")


def documents(sentences):
    return {sentence.document for sentence in sentences}


def check_whole(corpus):
    with warnings.catch_warnings(action="error"):
        parts = hold_out(corpus, ["dev", "test"]).values()
        folds = fold_splits(corpus, 5)
        small, large = samples(corpus, [0.25, 0.5], seed=0)
    assert sum(map(len, parts)) == len(corpus) and all(parts)
    assert not any(documents(a) & documents(b) for a, b in combinations(parts, 2))
    assert sum(len(fold.scored[CROSS_VALIDATED]) for fold in folds) == len(corpus)
    for train, scored in folds:
        assert scored[CROSS_VALIDATED] and not documents(train) & documents(scored[CROSS_VALIDATED])
    assert documents(small) < documents(large)
    chosen = documents(small)
    assert small == [sentence for sentence in corpus if sentence.document in chosen]


@pytest.mark.parametrize("number", [10, 13, 400])
def test_documents_stay_whole(number):
    check_whole(corpus_of(random.Random(number).choices(range(2, 40), k=number)))


def test_no_document_of_the_web_treebank_is_on_two_sides(data):
    corpus = crfner.read(data / "formats/en_ewt-ud-dev.iob2")
    assert len(documents(corpus)) == 318
    check_whole(corpus)


def test_as_many_documents_as_folds_fill_them_whatever_their_lengths():
    folds = fold_splits(corpus_of([2, 2, 3, 40, 40]), 5)
    assert [len(fold.scored[CROSS_VALIDATED]) for fold in folds] == [2, 2, 3, 40, 40]


@pytest.mark.parametrize("lengths", [[400], [100, 200, 100], [376] + [2] * 12])
def test_a_few_documents_give_long_blocks_and_say_so(lengths):
    with pytest.warns(
        CrfnerWarning, match=f"{len(lengths)} documents?, so it is divided into long"
    ):
        test = hold_out(corpus_of(lengths), ["test"])["test"]
    numbers = [int(sentence.tokens[1][1:]) for sentence in test if len(sentence.tokens) > 1]
    assert 15 <= len(test) <= 65 and np.count_nonzero(np.diff(numbers) != -1) <= 3


def test_one_brat_file_is_divided_between_its_sentences(tmp_path):
    text = "".join(f"Flood number {n} reached Town{n} today. " for n in range(100))
    starts = [text.index(f"Town{n} ") for n in range(100)]
    lines = [f"T{n}\tX {at} {at + len(f'Town{n}')}\tTown{n}\n" for n, at in enumerate(starts)]
    (tmp_path / "all.txt").write_text(text)
    (tmp_path / "all.ann").write_text("".join(lines))
    with pytest.warns(CrfnerWarning, match="has only 1 document,"):
        parts = hold_out(crfner.read(tmp_path), ["dev", "test"])
    assert [len(part) for part in parts.values()] == [80, 10, 10]
    for sentence in (sentence for part in parts.values() for sentence in part):
        ((start, _, _),) = sentence.spans
        name = sentence.text[slice(*sentence.offsets[start])]
        assert sentence.text == f"Flood number {name[4:]} reached {name} today."


def test_folds_of_a_corpus_sorted_by_label_train_on_every_type():
    sentences = [Sentence([f"w{n}"], (Span(0, 1, "ABCDE"[n // 40]),)) for n in range(200)]
    for train, scored in fold_splits(sentences, 5):
        assert len({s.spans[0].type for s in train}) == 5 and len(scored[CROSS_VALIDATED]) == 40


def test_the_pilot_run_is_cut_between_documents(monkeypatch):
    corpus, judged, held_out = corpus_of([7] * 12), [], loop.HeldOut
    monkeypatch.setattr(loop, "HeldOut", lambda *given: judged.append(given[0]) or held_out(*given))
    crfner.train(corpus, settings={"epochs": 2})
    assert [each.design.sentences for each in judged] == [14]


def test_the_bootstrap_draws_documents():
    """Each document is all right or all wrong, so it tells no more than one sentence would."""
    right = [n % 3 > 0 for n in range(30)]
    gold = [Sentence(["a"], X, document=Document("", "", n)) for n in range(30) for _ in range(9)]
    found = count(gold, [X * each for each in right for _ in range(9)])
    single = count_spans([X] * 30, [X * each for each in right])
    assert estimate([found]) == pytest.approx(estimate([single]))
    nothing = count(gold, [()] * 270), count_spans([X] * 30, [()] * 30)
    assert paired_test([found], nothing[:1]) == pytest.approx(paired_test([single], nothing[1:]))
    folds = [found.select(np.arange(first, first + 27)) for first in range(0, 270, 27)]
    assert estimate([pooled(folds)]) == estimate([found])


def test_a_stored_run_keeps_its_documents(tmp_path):
    corpus = corpus_of([3] * 12)
    run = Run({"dev": count(corpus, [()] * len(corpus))})
    for train in (lambda *_: run, None):
        (kept,) = Runner(tmp_path).run(train, lambda: None, {"a": 1}, [0], {})["a"]
        assert kept.counts["dev"].units.ranges == Units.of(corpus).ranges


def test_an_interval_over_blocks_says_so(cli, tagger_file, tmp_path):
    rows = "".join(f"on O\nRoad{n} B-ROAD\n\n" for n in range(60))
    (tmp_path / "test").write_text(f"-DOCSTART- O\n\n{rows}")
    printed = " ".join(cli("evaluate", tagger_file, tmp_path / "test").stdout.split())
    assert "on 60 sentences in 1 document," in printed and "over long blocks" in printed
    scores = json.loads(cli("evaluate", tagger_file, tmp_path / "test", "--json").stdout)
    assert (scores["size"], scores["resampled"]) == ({"sentences": 60, "documents": 1}, "blocks")


def test_a_document_whose_records_lie_apart_stays_on_one_side():
    sentences = [
        Sentence(
            [f"w{n}", "x" * n], (Span(0, 1, "X"),), document=Document(f"d{n % 40}", "f", n % 40)
        )
        for n in range(200)
    ]
    parts = hold_out(Corpus(sentences, "f", "jsonl"), ["dev", "test"]).values()
    assert sum(len({sentence.document for sentence in part}) for part in parts) == 40

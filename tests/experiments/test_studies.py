"""Ablation, tuning and curricula, on a corpus built so that the right answers are known."""

import json
import random
import tomllib

import pytest

import crfner
from crfner.corpus.schemes import tags_from_spans
from crfner.corpus.sentence import Sentence, Span
from crfner.errors import CrfnerError
from crfner.experiments import study as study_module
from crfner.experiments.ablation import ablate, learning_curve, plan
from crfner.experiments.curricula import work_to_reach
from crfner.experiments.runner import Runner
from crfner.experiments.splits import CROSS_VALIDATED, Split, fold_splits, samples
from crfner.experiments.study import Configuration, Study
from crfner.experiments.tuning import candidates
from crfner.features.feature_set import read_feature_set
from crfner.scoring.counts import count, count_spans, pooled

FEATURES = """
[training]
epochs = 6
rate = 0.5
dropout = 0.0
caseless = 0  # without capitals, nothing in this corpus shows an entity
[groups.words]
templates = ["bias", "lower"]
[groups.shapes]
templates = ["shape"]
[groups.noise]
templates = ["suffix2 @ 3"]
"""


def corpus(seed, size=120):
    """Words never recur, so only a capital letter shows an entity."""
    choose = random.Random(seed)
    sentences = []
    for _ in range(size):
        tokens = ["".join(choose.choices("abcdefghijklm", k=8)) for _ in range(7)]
        start = choose.randrange(5)
        end = start + choose.choice([0, 1, 1, 2])
        tokens[start:end] = map(str.capitalize, tokens[start:end])
        sentences.append(Sentence(tokens, (Span(start, end, "X"),) if end > start else ()))
    return sentences


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed, name in enumerate(("train", "dev", "test")):
        rows = (zip(s.tokens, tags_from_spans(s.spans, 7), strict=True) for s in corpus(seed))
        (folder / name).write_text("\n\n".join("\n".join(map(" ".join, row)) for row in rows))
    (folder / "set.toml").write_text(FEATURES)
    return folder


@pytest.fixture
def run(cli, files):
    def run(command, *options, dev=True, fails=False):
        shared = ["--features", files / "set.toml", "--jobs", 1, "--json"]
        shared += ["--dev", files / "dev", "--seeds", 3] if dev else []
        result = cli(command, files / "train", *shared, *options, fails=fails)
        return result.stderr if fails else json.loads(result.stdout)

    return run


def by_name(result):
    return {row["name"]: row for row in result["configurations"]}


def make_study(path, splits=None, runner=None):
    splits = splits or [Split(corpus(0), {"dev": corpus(1)})]
    return Study(read_feature_set(path, ""), splits, [0, 1], runner or Runner())


@pytest.fixture
def preparations(monkeypatch):
    calls, encode_corpora = [], study_module.encode_corpora

    def recording(sentences, *arguments, **keywords):
        calls.append(encode_corpora(sentences, *arguments, **keywords))
        return calls[-1]

    monkeypatch.setattr(study_module, "encode_corpora", recording)
    return calls


def test_designs():
    def steps(*arguments):
        return [("".join(step.groups), step.against) for step in plan(*arguments).values()]

    whole = "all groups"
    assert steps("leave-one-out", "abc", "a") == [("abc", None), ("ac", whole), ("ab", whole)]
    assert steps("add-one", "abc", "b") == [("b", None), ("ab", "only b"), ("bc", "only b")]
    assert steps("cumulative", "abc") == [("a", None), ("ab", "only a"), ("abc", "and b")]
    for groups, base in (("a", ""), ("ab", "ab"), ("ab", "z")):
        with pytest.raises(CrfnerError):
            plan("leave-one-out", list(groups), list(base))


def test_ablation_finds_the_group_that_matters(run, tmp_path):
    rows = by_name(run("ablate", "-o", tmp_path))
    assert rows["all groups"]["f1"]["dev"]["mean"] > 0.95
    assert rows["without shapes"]["change"]["high"] < -0.5
    assert rows["without noise"]["change"]["p_holm"] > 0.05
    assert [each["signature"]["seed"] for each in rows["all groups"]["runs"]] == [0, 1, 2]
    written = {path.suffix for path in tmp_path.glob("leave-one-out.*")}
    assert written == {".csv", ".json", ".md", ".png", ".tex"}
    assert by_name(run("ablate", "-o", tmp_path)) == rows  # the very runs, timings and all


def test_leaving_a_group_out_is_training_without_it(files):
    study = make_study(files / "set.toml")
    masked = ablate(study).outcomes["without shapes"].counts("dev")[1]
    model = crfner.train(corpus(0), features=study.features.without(["shapes"]), seed=1)
    direct = count(corpus(1), model.find_spans(corpus(1)))
    assert masked.micro.predicted > 0
    assert masked.table.tolist() == direct.table.tolist()


def test_worker_processes_give_the_same_scores(files):
    studies = (make_study(files / "set.toml", runner=Runner(jobs=jobs)) for jobs in (1, 2))
    alone, together = (ablate(study).changes for study in studies)
    assert alone == together


def test_folds_partition_the_corpus_and_keep_copies_together():
    sentences = corpus(0, 40) + corpus(0, 10)
    splits = fold_splits(sentences, 5)
    held = [split.scored[CROSS_VALIDATED] for split in splits]
    assert sorted(id(s) for fold in held for s in fold) == sorted(map(id, sentences))
    for split, fold in zip(splits, held, strict=True):
        assert (len(split.train), len(fold)) == (40, 10)
        assert not any(sentence in split.train for sentence in fold)
    with pytest.raises(CrfnerError, match="cannot fill 5 folds"):
        fold_splits(corpus(0, 3) * 9, 5)


def test_pooled_counts_line_up_their_types():
    first, second = [[Span(0, 1, "B")]], [[Span(0, 1, "A"), Span(1, 2, "B")]]
    together = pooled([count_spans(first, first), count_spans(second, [[]])])
    assert together.table.tolist() == count_spans(first + second, [*first, []]).table.tolist()


def test_each_fold_is_prepared_once(run, preparations):
    rows = by_name(run("ablate", "--folds", 3, "--design", "add-one", dev=False))
    assert [len(each.train.sentences) for each in preparations] == [80, 80, 80]
    scores = [each["scores"][CROSS_VALIDATED]["micro"] for each in rows["with shapes"]["runs"]]
    assert sum(score["gold"] for score in scores) == sum(len(s.spans) for s in corpus(0))
    assert rows["with shapes"]["change"]["low"] > 0.5


def test_label_lexicons_know_only_their_own_training_sentences(tmp_path, preparations):
    lexicon = '[resources.seen]\nlexicon = "training"\n[groups.seen]\ntemplates = ["seen.tag"]'
    (tmp_path / "set.toml").write_text(FEATURES + lexicon)
    curve = learning_curve(make_study(tmp_path / "set.toml", fold_splits(corpus(0), 2)), [0.25, 1])
    assert curve.sentences["25%"] < 18 < curve.sentences["100%"] == 60
    assert len(preparations) == 4
    for prepared in preparations:
        mentions = {s.mention(span) for s in prepared.train.sentences for span in s.spans}
        phrases, _ = prepared.space.resources["seen"].entries()
        assert set(phrases) == {tuple(map(str.lower, mention)) for mention in mentions}


def test_an_edited_lexicon_is_not_taken_for_the_old(tmp_path, preparations):
    lexicon = '[resources.own]\nlexicon = "list.txt"\n[groups.own]\ntemplates = ["own.tag"]'
    (tmp_path / "set.toml").write_text(FEATURES + lexicon)
    for entry in ("Katy", "Katy", "Waco"):
        (tmp_path / "list.txt").write_text(entry)
        study = make_study(tmp_path / "set.toml", runner=Runner(tmp_path / "runs"))
        study.run({"all": Configuration(study.settings)})
    assert len(preparations) == 2


def test_smaller_samples_lie_within_larger():
    small, large = samples(corpus(0), (0.01, 0.5), seed=3)
    assert sorted(bool(sentence.spans) for sentence in small) == [False, True]
    assert all(sentence in large for sentence in small)


def test_tune_writes_a_set_that_train_takes(run, cli, files, tmp_path):
    search = "--set", "rate=0.0001", "--search", "rate=0.0002,0.5"
    result = run("tune", "-o", tmp_path / "tuned.toml", *search)
    assert result["best"] == {"rate": 0.5}
    training = tomllib.loads((tmp_path / "tuned.toml").read_text())["training"]
    assert training == {"epochs": 6, "rate": 0.5, "dropout": 0, "caseless": 0}
    cli("train", files / "train", "-o", tmp_path / "model", "--features", tmp_path / "tuned.toml")
    scores = json.loads(cli("evaluate", tmp_path / "model", files / "dev", "--json").stdout)
    assert scores["micro"] == result["configurations"][0]["runs"][0]["scores"]["dev"]["micro"]


def test_a_large_grid_is_sampled_without_repeats():
    space = {"a": [1, 2, 3, 3], "b": [4, 5]}
    assert len({tuple(point.values()) for point in candidates(space, 99, 0)}) == 6
    assert len({tuple(point.values()) for point in candidates(space, 4, 0)}) == 4


@pytest.mark.parametrize("algorithm", ["adagrad", "lbfgs"])
def test_curricula_are_compared_at_equal_work(run, files, algorithm):
    options = "--start", 0.2, "--full-at", 8, "--set", "epochs=8", "--set", "iterations=1"
    result = run(
        "curriculum", "--test", files / "test", "--set", f"algorithm={algorithm}", *options
    )
    stages = {name: row["runs"][0]["stages"] for name, row in by_name(result).items()}
    assert (result["judged_on"], len(stages)) == ("test", 9)
    assert (stages["none"][0]["sentences"], stages["anti-max"][0]["sentences"]) == (120, 24)
    matched, budget = stages["none, same work"], stages["commonness"][-1]["work"]
    assert matched[:8] == stages["none"][: len(matched)]
    assert matched[-1]["work"] == pytest.approx(budget, abs=1.5)
    assert {"equal_epochs", "equal_work"} <= by_name(result)["max"].keys()


def test_work_to_reach():
    assert work_to_reach([1, 2, 4], [0.4, 0.3, 0.7], 0.6) == pytest.approx(3.5)
    assert work_to_reach([1, 2, 4], [0.4, 0.3, 0.7], 0.2) == pytest.approx(0.5)
    assert work_to_reach([1, 2, 4], [0.4, 0.3, 0.7], 0.8) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ablate", "--base", "shape"], "no group is called 'shape'"),
        (["ablate", "--folds", 2, "--test", "test"], "cannot be used with --folds"),
        (["tune", "-o", "tuned.toml", "--search", "dropout=0.1,2"], "dropout must be"),
        (["tune", "-o", "tuned.toml", "--search", "speed=1"], "no training setting"),
        (["tune", "-o", "absent/tuned.toml"], "does not exist"),
        (["curriculum", "--clues", "and"], "WORD=LEVEL"),
        (["curriculum", "--start", 0], "first share"),
    ],
)
def test_mistakes_are_refused_before_any_work(
    run, preparations, monkeypatch, tmp_path, arguments, message
):
    monkeypatch.chdir(tmp_path)
    assert message in run(*arguments, fails=True)
    assert not preparations

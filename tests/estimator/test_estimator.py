"""crfner.CRF against sklearn-crfsuite, enumeration and scikit-learn's own tools."""

import gc
import inspect
import pickle
import random
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pycrfsuite
import pytest
import sklearn_crfsuite
from seqeval.metrics import f1_score
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import make_scorer
from sklearn.model_selection import RandomizedSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn_crfsuite.metrics import flat_accuracy_score

from crfner.errors import CrfnerError
from crfner.estimator.crf import CRF, entity_f1_scorer
from crfner.estimator.feature_dicts import AttributeIndex
from crfner.limits import MAX_LABELS


def corpus(sentences, seed):
    """Noisy sentences whose dicts use every kind of value that CRFsuite takes."""
    chance = random.Random(seed)
    X, y = [], []
    for _ in range(sentences):
        labels = ["O"]
        for _ in range(chance.randrange(7)):
            inside = [] if labels[-1] == "O" else ["I" + labels[-1][1:]] * 2
            labels.append(chance.choice(["O", "O", "B-A", "B-É", *inside]))
        hints = [label if chance.random() < 0.8 else chance.choice(labels) for label in labels]
        X.append(
            [
                {
                    "bias": 1.0,
                    "word": f"{hint}{chance.randrange(12)}",
                    "inside": hint[0] == "I",
                    "signed": chance.gauss(0.5 if hint == "O" else -0.5, 1),
                    "nested": {"kinds": [hint[-1], "any"], "count": chance.randrange(3)},
                }
                for hint in hints
            ]
        )
        y.append(labels)
    return X, y


X, Y = corpus(150, 0)
X_TEST, Y_TEST = corpus(60, 1)
TIGHT = {"delta": 1e-9, "epsilon": 1e-7}


@pytest.fixture(scope="module")
def crf():
    return CRF(c1=0.05, c2=0.1).fit(X, Y)


def loss(model):
    return model.training_log_.last_iteration["loss"]


def assert_close(ours, theirs, tolerance=0.02):
    for name in "state_features_", "transition_features_":
        one, other = getattr(ours, name), getattr(theirs, name)
        assert max(abs(one.get(k, 0) - other.get(k, 0)) for k in {*one, *other}) < tolerance


def test_it_takes_the_arguments_of_sklearn_crfsuite_in_their_order():
    ours, theirs = (inspect.signature(c).parameters.values() for c in (CRF, sklearn_crfsuite.CRF))
    assert [(p.name, p.default) for p in ours][:-2] == [(p.name, p.default) for p in theirs]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"c1": 0.1, "c2": 0.1, "all_possible_transitions": True},
        {"all_possible_states": True},
        {"min_freq": 8, "all_possible_states": True, "all_possible_transitions": True},
        {"min_freq": -1000},
    ],
)
def test_lbfgs_finds_the_model_that_crfsuite_finds(arguments):
    ours, theirs = (c(**arguments, **TIGHT).fit(X, Y) for c in (CRF, sklearn_crfsuite.CRF))
    assert ours.training_log_.featgen_num_features == theirs.training_log_.featgen_num_features
    assert loss(ours) == pytest.approx(loss(theirs), rel=1e-5)
    assert ours.classes_ == theirs.classes_
    assert_close(ours, theirs)
    assert ours.predict(X_TEST).tolist() == theirs.predict(X_TEST).tolist()
    assert ours.score(X_TEST, Y_TEST) == pytest.approx(theirs.score(X_TEST, Y_TEST))
    if "c1" not in arguments:
        assert (ours.attributes_, ours.size_) == (theirs.attributes_, theirs.size_)


def test_dicts_become_the_attributes_that_crfsuite_makes():
    tokens = [
        {"a": "b", "é": "中", "t": True, "f": False, "n": -2, "x": np.float32(0.5), b"k": b"v"},
        {"p": {"q": {"r": "s", "u": 3.5}, "l": ["x", "y"]}, "s": {"z"}, "": "", "b": np.True_},
        ["one", "two"],
        ("three",),
        OrderedDict(w=np.str_("v")),
        {},
    ]
    expected = pycrfsuite.ItemSequence(tokens)
    for sentence in tokens, expected, iter(tokens), [*tokens[:5], MappingProxyType({})]:
        vocabulary = AttributeIndex()
        design = vocabulary.encode([sentence], grow=True)
        entries = list(zip(vocabulary.names(design.ids), design.values.tolist(), strict=True))
        bounds = zip(design.offsets, design.offsets[1:], strict=False)
        assert [dict(entries[first:last]) for first, last in bounds] == expected.items()


@pytest.mark.parametrize("algorithm", ["l2sgd", "ap", "pa", "arow"])
def test_other_algorithms_run_on_crfsuite(algorithm):
    model = CRF(algorithm=algorithm, max_iterations=20).fit(X, Y, X_TEST, Y_TEST)
    assert model.score(X_TEST, Y_TEST) > 0.6
    assert set(model.training_log_.last_iteration["scores"]) == set(model.classes_)
    assert "nested:kinds:A" in model.attributes_
    with pytest.raises(CrfnerError, match="no warm_start"):
        model.set_params(warm_start=True).fit(X, Y)


def test_a_trainer_class_gets_the_same_problem():
    arguments = {"c1": 0.1, "max_iterations": 15, "trainer_cls": pycrfsuite.Trainer}
    assert_close(CRF(**arguments).fit(X, Y), sklearn_crfsuite.CRF(**arguments).fit(X, Y), 1e-4)


def test_the_log_has_crfsuites_holdout_scores(capsys):
    theirs = sklearn_crfsuite.CRF(**TIGHT).fit(X, Y, X_TEST, Y_TEST).training_log_.last_iteration
    log = CRF(verbose=True, **TIGHT).fit(X, Y, X_TEST, Y_TEST).training_log_
    assert capsys.readouterr().out.count("Iter ") == len(log.iterations)
    assert set(theirs) - set(log.last_iteration) == {"linesearch_step"}
    for key in "avg_f1", "item_accuracy", "instance_accuracy", "feature_norm":
        assert log.last_iteration[key] == pytest.approx(theirs[key], rel=1e-3)
    assert log.last_iteration["scores"]["O"] == pytest.approx(theirs["scores"]["O"], abs=1e-4)
    assert len(CRF(max_iterations=3).fit(X, Y).training_log_.iterations) == 3


def test_marginals_nbest_and_fixed_labels_match_enumeration(crf):
    sentence = next(tokens for tokens in X_TEST if len(tokens) == 4)
    crf.tagger_.set(sentence)
    paths = {path: crf.tagger_.probability(path) for path in product(crf.classes_, repeat=4)}
    for fixed in None, [None, "I-É", None, None], {1: "I-É"}:
        allowed = {path: p for path, p in paths.items() if not fixed or path[1] == fixed[1]}
        total, ranked = sum(allowed.values()), sorted(allowed, key=allowed.get, reverse=True)
        assert crf.predict_single(sentence, fixed=fixed) == list(ranked[0])
        assert crf.predict_nbest(sentence, 7, fixed=fixed) == [
            (list(path), pytest.approx(allowed[path] / total, rel=1e-4)) for path in ranked[:7]
        ]
        for token, row in enumerate(crf.predict_marginals_single(sentence, fixed=fixed)):
            for label, probability in row.items():
                expected = sum(p for path, p in allowed.items() if path[token] == label) / total
                assert probability == pytest.approx(expected, abs=1e-5)


def test_predictions_keep_one_shape(crf):
    assert crf.predict([X[0], X[0]]).shape == crf.predict_marginals([X[0], X[0]]).shape == (2,)
    assert crf.predict([[], [{"unknown": 1}]]).tolist()[0] == crf.predict([]).tolist() == []


def test_it_works_with_scikit_learns_tools(crf):
    assert clone(crf).classes_ is None
    assert pickle.loads(pickle.dumps(crf)).predict(X).tolist() == crf.predict(X).tolist()
    pipeline = make_pipeline(FunctionTransformer(list), clone(crf)).fit(X, Y)
    assert entity_f1_scorer(pipeline, X_TEST, Y_TEST) == pytest.approx(
        f1_score(Y_TEST, crf.predict(X_TEST).tolist())
    )
    flat = cross_val_score(CRF(), X, Y, cv=2, scoring=make_scorer(flat_accuracy_score))
    assert cross_val_score(CRF(), X, Y, cv=2) == pytest.approx(flat)
    search = RandomizedSearchCV(CRF(), {"c2": [1e4, 0.5]}, n_iter=2, cv=2, scoring=entity_f1_scorer)
    assert search.fit(X, Y).best_params_ == {"c2": 0.5}
    assert "c1" in crf._repr_html_()


def test_threads_change_neither_training_nor_prediction(crf):
    many = X * 15, Y * 15
    one, two = (CRF(max_iterations=5, n_jobs=jobs).fit(*many) for jobs in (1, 2))
    assert one.state_features_ == two.state_features_
    fresh = pickle.loads(pickle.dumps(crf))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fresh.predict_single, X * 5)) == crf.predict(X * 5).tolist()


def test_a_sample_weight_is_like_repeating_the_sentence():
    weights = np.arange(len(X)) % 3
    repeated = (np.repeat(np.array(side, object), weights) for side in (X, Y))
    plain = CRF(min_freq=2, **TIGHT).fit(*repeated)
    weighted = CRF(min_freq=2, **TIGHT).fit(X, Y, sample_weight=weights)
    assert loss(weighted) == pytest.approx(loss(plain), rel=1e-5)
    assert_close(weighted, plain)


def test_a_warm_start_resumes_and_reaches_the_same_optimum():
    cold = CRF(min_freq=-1000, **TIGHT).fit(X, Y)
    warm = CRF(min_freq=-1000, warm_start=True, **TIGHT).fit(X[:2], Y[:2])
    assert len(warm.classes_) < len(cold.classes_)
    assert loss(warm.fit(X, Y)) == pytest.approx(loss(cold), rel=1e-5)
    resumed = CRF(max_iterations=4, warm_start=True)
    assert loss(resumed.fit(X, Y)) > loss(resumed.set_params(max_iterations=1).fit(X, Y))


def test_partial_fit_learns_new_labels_and_keeps_what_it_knew():
    model = CRF(c2=0.1).partial_fit(X, Y)
    assert model.state_features_ == CRF(c2=0.1).fit(X, Y).state_features_
    before, accuracy = model.state_features_, model.score(X_TEST, Y_TEST)
    model.partial_fit([[{"word": "new"}]] * 5, [["B-NEW"]] * 5)
    assert model.predict_single([{"word": "new"}]) == ["B-NEW"]
    assert before.items() <= model.state_features_.items()
    assert model.score(X_TEST, Y_TEST) == pytest.approx(accuracy, abs=0.02)


def test_partial_fit_weighs_a_contradiction_against_the_earlier_data(tmp_path):
    old, new = ([[["a"]], [["b"]]] * 200, [["A"], ["B"]] * 200), ([[["a"]]] * 3, [["B"]] * 3)
    model = CRF(c2=0.1).fit(*old)
    model.save_crfsuite(tmp_path / "model")
    forgetful = CRF.load_crfsuite(tmp_path / "model", c2=0.1)
    assert forgetful.partial_fit(*new).predict_single([["a"]]) == ["B"]
    assert model.partial_fit(*new).predict_single([["a"]]) == ["A"]


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int16, ">f8"])
def test_a_vector_is_its_components_with_every_label(kind):
    chance = np.random.default_rng(0)
    vectors = (10 * chance.normal(size=(40, 3, 8))).astype(kind)[:, :, ::2]
    y = np.where(vectors[:, :, 0] > vectors[:, :, 1], "up", "down")
    ours = CRF(**TIGHT).fit([[{"v": row} for row in rows] for rows in vectors], y)
    spelled = [[{f"v:{k}": float(v) for k, v in enumerate(row)} for row in s] for s in vectors]
    theirs = sklearn_crfsuite.CRF(min_freq=-1e9, all_possible_states=True, **TIGHT)
    assert_close(ours, theirs.fit(spelled, y.tolist()))
    assert CRF().fit(vectors, y).score(vectors, y) > 0.95


@pytest.mark.parametrize("size", [1e-3, 1e6, 1e15])
def test_values_of_any_scale_are_learnt(size):
    sentences, y = [[{"a": size}], [{"b": size}]] * 5, [["A"], ["B"]] * 5
    assert CRF().fit(sentences, y).predict(sentences).tolist() == y


@pytest.mark.parametrize("algorithm", ["lbfgs", "ap"])
def test_awkward_names_survive(algorithm, tmp_path):
    names = ["a\0b", "a\0c", "a", "line\nbreak", " --> ", "\udcff", ""]
    sentences, y = [[[name]] for name in names] * 3, [[f"L{name}"] for name in names] * 3
    CRF(algorithm=algorithm).fit(sentences, y).save_crfsuite(tmp_path / "model")
    model = pickle.loads(pickle.dumps(CRF.load_crfsuite(tmp_path / "model")))
    assert model.predict(sentences).tolist() == y
    assert {("a\0c", "La\0c"), ("line\nbreak", "Lline\nbreak")} <= set(model.state_features_)


def test_degenerate_corpora_fit():
    assert CRF().fit([[{"a": 1}], []], [["O"], []]).predict_single([{}]) == ["O"]
    assert CRF().fit([[{}, {}]], [["A", "B"]]).predict_single([{}, {}]) == ["A", "B"]
    assert CRF(c1=1e6).fit(X, Y).attributes_ == []


CYCLE = {}
CYCLE["again"] = CYCLE
ONE, LABEL = [[{"a": 1}]], [["O"]]


@pytest.mark.parametrize(
    ("sentences", "y", "message"),
    [
        (ONE * 2, LABEL, "y has 1 sentences but the features have 2"),
        (ONE * 2, [["O"], ["O", "O"]], r"y\[1\] has 2 labels for 1 tokens"),
        ([[{}, {"p": {"q": np.nan}}]], [["O", "O"]], r"X\[0\]\[1\]: feature 'p:q' .* nan"),
        ([[{"v": np.array([0, np.inf])}]], LABEL, "feature 'v:1' has the value inf"),
        ([[{"v": 10**400}]], LABEL, "feature 'v'"),
        ([[{"v": np.ones((2, 2))}]], LABEL, "one dimension"),
        ([[{"v": [0.5]}]], LABEL, "NumPy array"),
        ([[{"v": None}]], LABEL, "feature 'v' has the value None"),
        ([[{3: 1}]], LABEL, "keys of a feature dict must be strings"),
        ([[CYCLE]], LABEL, "nest more than"),
        ([["Houston"]], LABEL, r"X\[0\]\[0\] holds 'Houston'; that is a token"),
        ([{"a": 1}], LABEL, r"X\[0\] is .* list of sentences"),
        ([[None]], LABEL, r"X\[0\]\[0\] holds None"),
        (None, LABEL, "X is None"),
        (ONE, None, "y is None"),
        (ONE, [[1]], r"y\[0\]\[0\] is 1; labels must be strings"),
        ([], [], "nothing to fit"),
        ([[]], [[]], "nothing to fit"),
        (ONE * 2000, [[str(k)] for k in range(2000)], rf"y\[{MAX_LABELS}\]\[0\] makes more"),
    ],
)
def test_bad_data_is_refused_by_place(sentences, y, message):
    with pytest.raises(CrfnerError, match=message):
        CRF().fit(sentences, y)


@pytest.mark.parametrize(
    ("arguments", "weights", "message"),
    [
        ({"c1": -1}, None, "c1 is -1"),
        ({"c2": np.nan}, None, "c2 is nan"),
        ({"max_iterations": 2.5}, None, "whole number"),
        ({"algorithm": "adam"}, None, "choose from lbfgs"),
        ({"algorithm": "ap", "c1": 0.1}, None, "c1 is for the algorithm lbfgs"),
        ({"model_filename": "no/such/folder/model"}, None, "does not exist"),
        ({}, [1, 1], "one a sentence"),
        ({}, [-1], r"sample_weight\[0\]"),
        ({}, [0], "nothing to fit"),
    ],
)
def test_bad_settings_are_refused(arguments, weights, message):
    with pytest.raises(CrfnerError, match=message):
        CRF(**arguments).fit(ONE, LABEL, sample_weight=weights)


def test_bad_requests_for_predictions_are_refused(crf):
    with pytest.raises(NotFittedError):
        CRF().predict(X)
    with pytest.raises(CrfnerError, match=r"fixed\[0\]\[0\] is 'Z'"):
        crf.predict(ONE, fixed=[["Z"]])
    with pytest.raises(CrfnerError, match="names token 1 of only 1"):
        crf.predict(ONE, fixed=[{1: "O"}])
    with pytest.raises(CrfnerError, match="that is a token"):
        crf.predict([["Houston"]])
    with pytest.raises(CrfnerError, match="must pair up"):
        crf.score(X, Y[1:])


def test_model_files_pass_both_ways(crf, tmp_path):
    ours, theirs = tmp_path / "ours", str(tmp_path / "theirs")
    clone(crf).set_params(model_filename=ours).fit(X, Y)
    opened = sklearn_crfsuite.CRF(model_filename=str(ours))
    assert opened.predict(X_TEST).tolist() == crf.predict(X_TEST).tolist()
    assert opened.size_ == crf.size_ == ours.stat().st_size
    peer = sklearn_crfsuite.CRF(max_iterations=8, model_filename=theirs).fit(X, Y)
    assert_close(CRF(model_filename=theirs), peer, 1e-6)
    assert loss(CRF.load_crfsuite(theirs, warm_start=True, max_iterations=1).fit(X, Y)) < loss(peer)


def test_the_temporary_model_file_goes_with_the_estimator():
    model = CRF().fit(ONE, LABEL)
    path = Path(model.modelfile.name)
    assert path.read_bytes().startswith(b"lCRF")
    del model
    gc.collect()
    assert not path.exists()

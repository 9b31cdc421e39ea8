"""Replay real calls into the C modules with one argument spoiled: fuzz_binding.py [SEED [CALLS]]

Each must raise or return. Whether it also stayed within its arrays is for the sanitizers to say.
"""

import random
import sys
from array import array
from collections import Counter, defaultdict
from unittest import mock

import numpy as np

import crfner
from crfner.corpus import _tokenizer
from crfner.crf import _core, weights
from crfner.crf.design import Design
from crfner.crf.lattice import make_chain
from crfner.crf.objective import Objective
from crfner.crf.online import OnlineTrainer, Rules
from crfner.crf.threads import Threads
from crfner.crf.usage import usage_of
from crfner.datasets import SAMPLE_FOLDER
from crfner.estimator import _dicts
from crfner.features import _lookup, _scorer, _views
from crfner.features.feature_set import FeatureSet
from crfner.features.resource import ResourceSpec
from crfner.features.space import FeatureSpace
from crfner.model.tasks import EntityTask
from crfner.resources.vectors import Vectors

ODD_INTEGERS = [-1, 0, 1, 7, 2**15, 2**31 - 1, -(2**31)]
USERS = {_scorer.open_words: _scorer.fill_words, _scorer.open_places: _scorer.add_scores}
ODD_FLOATS = [np.nan, np.inf, -np.inf, 3e38, -3e38, 0.0]
TEXTS = [
    "RT @a_b: St. Mary's #HighWater I-10, 9pm http://t.co/x é北👍🏽\n\nU.S. " + "a" * 200,
    "",
    "\u200b“Zoe\u0308’s” ﬁne… Tarn-\nwick\u0323",
    "x",
    "all in one case: é ß",
    "Water Is Rising In The Streets Of Évry",
]


def copied(value):
    """Exactly sized copies, so that a read just past an end is seen."""
    if isinstance(value, tuple):
        return tuple(map(copied, value))
    if isinstance(value, memoryview | array):
        return np.array(value)
    return value.copy() if isinstance(value, np.ndarray | list | dict) else value


def train_on_sets(types):
    """Both trainers, on sentences that are known, partly known and unknown."""
    task = EntityTask(tuple(map(str, range(types))))
    labels, square = len(task), np.eye(len(task))
    gold = np.array([1, 3, 0, 1, ~0, ~1, 0, ~2, ~0, ~0], np.int32)
    sets = np.array([task.type_of > -2, task.type_of == 0, task.type_of < 0])
    design = Design(4, np.array([0, 3, 8, 10], "i4"), np.arange(11), np.arange(10, dtype="i4") % 4)
    rules = Rules(np.zeros(4, np.uint8), np.zeros(1), np.ones(1), 1.0, 1 - square, square, 1.0)
    start, chain = weights.Layout.whole(4, labels).zeros(), make_chain(square, task.legal)
    OnlineTrainer(design, gold, start, chain, rules, 0, sets).epoch(np.arange(3))
    usage, moves = usage_of(design, gold, labels, sets=sets), task.legal[:labels]
    options = {"l1": 0, "l2": 1, "threads": Threads(1), "legal": task.legal, "sets": sets}
    objective = Objective(design, gold, usage, usage.seen, moves, **options)
    objective(*np.zeros((2, objective.size), np.float32))


def recorded_calls():
    calls, recent, originals = defaultdict(list), Counter(), {}

    def recording(function):
        def record(*arguments):
            recent[function] += 1
            if recent[function] <= 12:
                calls[function].append(copied(arguments))
            return function(*arguments)

        return record

    for module in (_core, _lookup, _scorer, _views, _tokenizer, _dicts):
        for name, function in list(vars(module).items()):
            if callable(function) and name != "select_kernels":
                originals[module, name] = function
                setattr(module, name, recording(function))
    corpus = crfner.read(SAMPLE_FOLDER / "dev.conll")[:6]
    resources = {
        "m": ResourceSpec("lexicon", ("training",)),
        "l": ResourceSpec("lists", ("bundled",)),
    }
    features = FeatureSet("fuzz", {}, resources)
    templates = "lower @ -1..1", "shape shape", "m.tag", "l.name", "size", "half", "ends"
    features = features.with_group("all", *templates, "humps", "suffix3", "digits", "tweet")
    features = features.with_group("others", "lower @ elsewhere -1")
    size = crfner.Group("size", token=lambda word: [len(word) / 9] * 11)
    half = crfner.Group("half", sentence=lambda tokens: np.ones((len(tokens), 260)))
    ends = crfner.Group("ends", sentence=lambda tokens: [[t[0], t[-1]] for t in tokens])
    numbered = FeatureSpace.numbered

    def in_halves(space, name, *arguments):
        """As an encoder's vectors are held."""
        table = numbered(space, name, *arguments)
        return table.astype(np.float16) if name == "half" else table

    def train_and_tag(corpus):
        for more in ({}, {"algorithm": "lbfgs", "l1": 0.1, "threshold": 0}):
            settings = {"epochs": 1, **more}
            tagger = crfner.train(
                corpus, corpus, features=features, groups=[size, half, ends], settings=settings
            )
            tagger.extract_many(TEXTS)
            tagger.predict(corpus)
            tagger.extract(TEXTS[0])
            tagger.predict_nbest(corpus[0])

    train_and_tag(corpus)
    recent.clear()
    with mock.patch.object(FeatureSpace, "numbered", in_halves):
        train_and_tag(corpus)
    recent.clear()
    # With many types the kernels pack the legal moves, and most attributes have no whole row.
    spans = [[crfner.Span(k, k + 2, f"T{n}{k}") for k in range(0, 12, 2)] for n in range(3)]
    with mock.patch.object(weights, "ROW_BUDGET", 2000):
        train_and_tag(
            [
                crfner.Sentence((s.tokens * 13)[:13], own)
                for s, own in zip(corpus, spans, strict=False)
            ]
        )
    recent.clear()
    for types in (1, 2, 9):
        train_on_sets(types)
    segmented = crfner.read(SAMPLE_FOLDER / "segmented.txt", format="segmented")[:6]
    crfner.train(segmented, settings={"epochs": 1}).segment_many(["小船靠岸 v2", ""])
    for scales in (None, np.ones(2)):
        Vectors(["a", "b"], np.ones((2, 5)), scales=scales).lookup(["b", "c", "A"])
    dicts = [
        [{"word": t, "size": len(t), "more": {"tail": [t[-1]]}, "v": np.ones(2)} for t in s.tokens]
        for s in corpus
    ]
    estimator = crfner.CRF(max_iterations=2).fit(dicts, [[t[0] for t in s.tokens] for s in corpus])
    estimator.predict(dicts)
    assert estimator.attributes_
    for (module, name), function in originals.items():
        assert calls[function], f"{name} was never called"
        setattr(module, name, function)
    return calls


def spoiled(value, chance):
    if isinstance(value, tuple) and value:
        index = chance.randrange(len(value))
        return (*value[:index], spoiled(value[index], chance), *value[index + 1 :])
    if isinstance(value, list) and value and chance.random() < 0.5:
        return list(spoiled(tuple(value), chance))
    if isinstance(value, str | bytes) and chance.random() < 0.7:
        return chance.choice([value[:-1], value[1:], value[:0], value * 40])
    if not isinstance(value, np.ndarray) or not value.size:
        return chance.choice([*ODD_INTEGERS, *ODD_FLOATS, None, "x", [], [[1]], np.zeros(3, "i4")])
    if chance.random() < 0.6:
        odd = ODD_FLOATS
        if value.dtype.kind != "f":
            odd = [*ODD_INTEGERS, int(value.max()) + 1, max(int(value.min()) - 1, -(2**63))]
        for _ in range(chance.choice([1, 1, 50])):
            value.flat[chance.randrange(value.size)] = np.array(chance.choice(odd)).astype(
                value.dtype
            )
        return value
    shapes = [
        value[:-1],
        value[..., :-1],
        value[:0],
        value[:1],
        value[::-1],
        value.ravel(),
        value.T,
    ]
    other = chance.choice([*shapes, np.concatenate([value, value]), value.astype(np.int8), None])
    return copied(other)


def main(seed=0, count=9000):
    chance, calls, refused = random.Random(seed), recorded_calls(), 0
    np.seterr(all="ignore")
    for number in range(count):
        _core.select_kernels(number % 2 == 0)
        function = chance.choice(list(calls))
        arguments = spoiled(copied(chance.choice(calls[function])), chance)
        try:
            result = function(*arguments)
            if user := USERS.get(function):  # what was opened wrongly may fail only in use
                user(result, *copied(chance.choice(calls[user]))[1:])
        except (AttributeError, ValueError, TypeError, OverflowError, BufferError, IndexError):
            refused += 1
    print(f"{refused} of {count} calls refused by {_core.__file__}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

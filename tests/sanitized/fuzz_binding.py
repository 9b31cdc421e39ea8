"""Replay real calls into the C modules with one argument spoiled: fuzz_binding.py [SEED [CALLS]]

What is spoiled may lie anywhere within the argument, or in the answer of a function there.
Each call must raise or return. Whether it stayed within its arrays is for the sanitizers to say.
"""

import random
import re
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import MethodType
from unittest import mock

import numpy as np
import tokenizers

import crfner
from crfner import _engine
from crfner.corpus.sentence import Document
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf import _core, weights
from crfner.crf.design import Design
from crfner.crf.lattice import make_chain
from crfner.crf.objective import Objective
from crfner.crf.online import OnlineTrainer, Rules
from crfner.crf.threads import Threads
from crfner.crf.usage import usage_of
from crfner.datasets import SAMPLE_FOLDER
from crfner.estimator import _dicts
from crfner.features.extras import ExtraViews
from crfner.features.feature_set import FeatureSet
from crfner.features.kinds import embedding
from crfner.features.resource import ResourceSpec
from crfner.features.space import FeatureSpace
from crfner.model import predictor
from crfner.model.tasks import EntityTask
from crfner.resources.capitalisation import Capitalisation
from crfner.resources.cased import CasedWords
from crfner.resources.clusters import Clusters
from crfner.resources.embedding import Embedding
from crfner.resources.pieces import Pieces
from crfner.resources.vectors import PieceRows, Vectors
from crfner.text.breaks import Breaks

ODD_INTEGERS = [-1, 0, 1, 7, 2**15, 2**31 - 1, -(2**31)]
ODD_FLOATS = [np.nan, np.inf, -np.inf, 3e38, -3e38, 0.0]
TEXTS = [
    "RT @a_b: St. Mary's #HighWater I-10, 9pm http://t.co/x é北👍🏽\n\nU.S. " + "a" * 200,
    "",
    "\u200b“Zoe\u0308’s” ﬁne… Tarn-\nwick\u0323",
    "x",
    "all in one case: é ß",
    "Water Is Rising In The Streets Of Évry",
    "Sable Creek (SC) rose. Sooo did SC, and Sable-Creek.\nΟΔΟΣ a@b.co 8/27/17 小船靠岸",
]
TOKENS = tuple(text.split() for text in TEXTS)
REFUSALS = (AttributeError, ValueError, TypeError, OverflowError, BufferError, LookupError)
REFUSALS += (MemoryError, crfner.CrfnerError)
# The names that the engine's source quotes, among which are all the attributes that it reads.
SOURCES = Path(crfner.__file__).parent.glob("csrc/engine/*.[ch]")
FIELDS = sorted({name for path in SOURCES for name in re.findall(r'"(\w+)"', path.read_text())})


def rebuilt(original, items):
    return getattr(original, "_make", type(original))(items)


def copied(value):
    """Exactly sized copies, so that a read just past an end is seen."""
    if isinstance(value, tuple):
        return rebuilt(value, map(copied, value))
    if isinstance(value, ExtraViews):  # a plan refers to them only weakly
        return value.__call__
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


def tiny_embedding(words, tokenizer, scales):
    tokenizer.train_from_iterator(words, vocab_size=280, show_progress=False)
    rows = np.arange(tokenizer.get_vocab_size(), dtype=np.int32) % len(words)
    pieces = PieceRows(Pieces(tokenizer.to_str()), rows)
    return Embedding(
        Vectors(words, np.ones((len(words), 3)), pieces, scales and np.full(len(words), scales)),
        Clusters(words, ["a", "b"], np.eye(len(words), 2, dtype=int)),
        Capitalisation(words, np.zeros(len(words), np.uint8)),
        cased=CasedWords.of(dict.fromkeys(words, -5), dict.fromkeys(words[::2], ("a", "b"))),
    )


def train_with_everything(corpus, features, groups, recent):
    """Models of documents and nested entities, with each kind of word pieces."""
    words = sorted({token for sentence in corpus for token in sentence.tokens})
    spans = (crfner.Span(0, 2, "OUTER"), crfner.Span(0, 1, "INNER"))
    document = Document("", "", 1)
    corpus = [crfner.Sentence(s.tokens, document=document).with_spans(spans) for s in corpus]
    views = "vector @ -1 0", "clusters", "capitals+case", "cased_clusters", "cased_parts"
    features = features.with_resource("e", "embedding", SAMPLE_FOLDER / "dev.conll")[0]
    features = features.with_group("e", "recurrence", *(f"e.{view}" for view in views))
    for tokenizer, scales, own in (
        (tokenizers.ByteLevelBPETokenizer(), None, groups),
        (tokenizers.BertWordPieceTokenizer(), 0.5, []),
    ):
        recent.clear()
        views = embedding.EmbeddingViews(tiny_embedding(words, tokenizer, scales))
        with mock.patch.object(embedding.EmbeddingViews, "open", return_value=views):
            chosen = features if own else features.without(["own"])
            settings = {"epochs": 1}
            tagger = crfner.train(corpus, corpus, features=chosen, groups=own, settings=settings)
        tagger.extract_many(TEXTS)
        tagger.predict(TOKENS)
        tagger.find(tagger.splitter.batch(TEXTS))
    recent.clear()
    finer = Tokenizer.new(humps=False, prefixes=("Sa",), suffixes=("ek",), elisions=("l",))
    finer.read(TEXTS, Breaks(True, True, True), finer.cut(finer.clean(TEXTS))).clean.tokens()
    Breaks(True, True, True).find(finer.split(TEXTS[0]), TEXTS[0], finer.offsets(TEXTS[0]))


def recorded_calls():
    calls, recent, originals = defaultdict(list), Counter(), {}

    def recording(function):
        def record(*arguments):
            recent[function] += 1
            if recent[function] <= 12:
                calls[function].append(copied(arguments))
            return function(*arguments)

        return record

    for module in (_core, _engine, _dicts):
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
    templates = "lower @ -1..1", "shape shape", "m.tag", "l.name"
    features = features.with_group("all", *templates, "humps", "suffix3", "digits", "tweet")
    features = features.with_group("others", "lower @ elsewhere -1")
    features = features.with_group("own", "size", "half", "ends", "last lower")
    size = crfner.Group("size", token=lambda word: [len(word) / 9] * 11)
    half = crfner.Group("half", sentence=lambda tokens: np.ones((len(tokens), 260)))
    ends = crfner.Group("ends", sentence=lambda tokens: [[t[0], t[-1]] for t in tokens])
    groups = [size, half, ends, crfner.Group("last", token=lambda word: word[-1:])]
    numbered = FeatureSpace.numbered

    def in_halves(space, name, *arguments):
        """As an encoder's vectors are held."""
        table = numbered(space, name, *arguments)
        return table.astype(np.float16) if name == "half" else table

    def train_and_tag(corpus):
        for more in ({}, {"algorithm": "lbfgs", "l1": 0.1, "threshold": 0}):
            settings = {"epochs": 1, **more}
            tagger = crfner.train(
                corpus, corpus, features=features, groups=groups, settings=settings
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
    train_with_everything(corpus, features, groups, recent)
    for types in (1, 2, 9):
        train_on_sets(types)
    segmented = crfner.read(SAMPLE_FOLDER / "segmented.txt", format="segmented")[:6]
    segmenter = crfner.train(segmented, segmented, settings={"epochs": 1})
    segmenter.with_words(["船靠", "v2"]).segment_many(["小船靠岸 v2", "", *TEXTS])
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


class Changed:
    """An object, but for one of its attributes."""

    def __init__(self, original, name, value):
        vars(self).update({"_original": original, name: value})

    def __getattr__(self, name):
        return getattr(self._original, name)


def paths_in(value, path=()):
    """To each part of a value: the indices and the names of the attributes that lead there."""
    yield path
    if isinstance(value, tuple | list):
        for index, part in enumerate(value[:30]):
            yield from paths_in(part, (*path, index))
    elif type(value).__module__.startswith("crfner") and not isinstance(value, str):
        for name in FIELDS:
            if not callable(part := getattr(value, name, len)):
                yield from paths_in(part, (*path, name))


def places_in(arguments):
    """Lists of paths. Those to the items of one long sequence share a list, and so its chance."""
    places = defaultdict(list)
    for path in list(paths_in(arguments))[1:]:
        key, value = [], arguments
        for step in path:
            is_plain = type(value) is list or (type(value) is tuple and len(value) > 6)
            key.append(None if is_plain and value is not arguments else step)
            value = value[step] if isinstance(step, int) else getattr(value, step)
        places[tuple(key)].append(path)
    return list(places.values())


def spoiled_at(value, path, chance):
    if not path:
        return spoiled(copied(value), chance)
    if isinstance(step := path[0], str):
        return Changed(value, step, spoiled_at(getattr(value, step), path[1:], chance))
    part = spoiled_at(value[step], path[1:], chance)
    return rebuilt(value, [*value[:step], part, *value[step + 1 :]])


def spoiled_anywhere(value, chance):
    value = list(value) if isinstance(value, Iterator) else value
    return spoiled_at(value, chance.choice(list(paths_in(value))), chance)


def spoiled(value, chance):
    if isinstance(value, MethodType | partial) and chance.random() < 0.9:
        return lambda *arguments: spoiled_anywhere(value(*arguments), chance)
    if type(value) in (tuple, list) and chance.random() < 0.7:
        return chance.choice([value[:-1], value[1:], value[:0], value[::-1], value * 2])
    if isinstance(value, int) and chance.random() < 0.5:
        return value + chance.choice([-2, -1, 1, 2])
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


def use_predictor(opened):
    documents = np.zeros(len(TOKENS), np.int32)
    for call in (
        partial(_engine.extract, opened, tuple(TEXTS), 0.01),
        partial(_engine.predict, opened, TOKENS, 0),
        partial(_engine.segment, opened, tuple(TEXTS), 0),
        partial(_engine.label, opened, TEXTS[2:], documents[2:], (), 0, "spans"),
    ):
        with suppress(*REFUSALS):
            call()


def use_index(opened):
    for finder in range(5):
        with suppress(ValueError):
            _engine.find_rows(opened, finder, tuple(TOKENS[-1]))


# What was opened wrongly may fail only in use.
USERS = {
    _engine.open_predictor: use_predictor,
    _engine.open_tokenizer: lambda opened: _engine.split(opened, Breaks(), tuple(TEXTS), None),
    _engine.open_casing: lambda own: _engine.read_stream(_engine.open_types(), TOKENS, 1, own, 0),
    _engine.open_index: use_index,
}


@mock.patch.object(predictor, "_CACHE_BYTES", 10_000)  # it often starts afresh
def main(seed=0, count=5000):
    chance, calls, refused = random.Random(seed), recorded_calls(), 0
    del calls[_engine.open_types]  # it has no arguments
    functions = [*calls, *[_engine.open_predictor] * 12]  # a plan has some hundreds of places
    places = {id(each): places_in(each) for own in calls.values() for each in own}
    np.seterr(all="ignore")
    for number in range(count):
        _core.select_kernels(number % 2 == 0)
        function = chance.choice(functions)
        given = chance.choice(calls[function])
        path = chance.choice(chance.choice(places[id(given)]))
        try:
            result = function(*spoiled_at(copied(given), path, chance))
            if user := USERS.get(function):
                user(result)
        except REFUSALS:
            refused += 1
    print(f"{refused} of {count} calls refused by {_core.__file__}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

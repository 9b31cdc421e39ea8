"""One call from text to spans, against the stages that training takes one at a time."""

import ctypes
import gc
import pickle
import random
import signal
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import crfner
from crfner import CrfnerError, Group, Span, archive
from crfner.corpus.sentence import Document
from crfner.datasets import SAMPLE_FOLDER
from crfner.features import plan
from crfner.model import predictor
from crfner.resources.capitalisation import Capitalisation
from crfner.resources.cased import CasedWords
from crfner.resources.clusters import Clusters
from crfner.resources.embedding import Embedding
from crfner.resources.spelling import Vocabulary
from crfner.resources.vectors import Vectors
from crfner.text import documents
from crfner.text.breaks import Breaks

FEATURES = """
extends = "default"
[resources]
mentions = { lexicon = "training" }
own = { embedding = "own.emb" }
[groups.more]
templates = [
    "mentions.tag @ -1..1", "mentions.begin+shape mentions.end", "mentions.inside @ any 1 2",
    "own.vector @ -1 0", "own.vector @ any 1..3", "own.clusters @ 0 1", "own.cluster1 lower",
    "own.capitals+case", "own.cased_clusters @ -1 0", "own.cased_parts", "own.cased_odds+case",
]
[groups.far]
templates = ["mentions.tag @ elsewhere 0", "own.cluster1 shape @ elsewhere -1"]
"""
OF_USERS = """
[groups.joined]
templates = ["last lower", "before+last", "last @ elsewhere 1", "own.signs"]
"""
GROUPS = [
    Group("last", token=lambda word: word[-1:]),
    Group("vowels", token=lambda word: [c for c in word if c in "aeiou"], offsets=(0, 2)),
    Group("long", token=lambda word: len(word) > 5, offsets=(-1,)),
    Group("sizes", token=lambda word: [len(word) / 9, 1] if word[2:] else None, offsets=(0, 1)),
    Group("before", sentence=lambda tokens: ["", *tokens[:-1]]),
    Group("first", sentence=lambda tokens: [list(tokens[:2])] * len(tokens), offsets=(-1,)),
    Group("place", sentence=lambda tokens: [(i / 9, 1) for i in range(len(tokens))]),
]
ODD = [
    *" \n\t\r\f\x1c\x85\xa0\u2028\u3000\0.!()#@'-\xad\u200b\u200d\ufeff\ufe0f\u0301\u0323",
    *"éßİΣǅﬁﷺ…’“北京カﾞ\u1100\u1161٣👍🏽🇺\ud800\udfff\U0010ffff",
    *("\n\n", "-\n", ". ", " (SC) ", "http://", "a@b.co", "a" * 300),
]


def nested_documents(sentences):
    """Four sentences to a document, and a NAME in each entity of several words."""
    return [
        replace(
            s.with_spans([*s.spans, *(Span(a, a + 1, "NAME") for a, b, _ in s.spans if b > a + 1)]),
            document=Document("", "sample", 1 + index // 4),
        )
        for index, s in enumerate(sentences)
    ]


def embedding_of(words):
    generator, small = np.random.default_rng(0), sorted(set(map(str.lower, words)))
    codes = generator.integers(-127, 128, (len(words), 6))
    return Embedding(
        Vectors(words, codes, scales=generator.random(len(words)) / 200),
        Clusters(words, list("abcdefgh"), generator.integers(8, size=(len(words), 2))),
        Capitalisation(small, generator.integers(5, size=len(small), dtype=np.uint8)),
        cased=CasedWords.of({w: -len(w) for w in words}, {w: tuple(w[:4]) for w in words[::2]}),
    )


@pytest.fixture(scope="module")
def models(sample, tmp_path_factory):
    """Each has a lexicon, an embedding, documents and an inner chain."""
    folder, corpus = tmp_path_factory.mktemp("engine"), nested_documents(sample["train"][:120])
    words = sorted({token for sentence in sample["dev"] for token in sentence.tokens})
    embedding_of(words).save(folder / "own.emb")
    made = {}
    for name, more, groups in (("built in", "", ()), ("with groups", OF_USERS, GROUPS)):
        (path := folder / "set.toml").write_text(FEATURES + more)
        model = crfner.train(corpus, features=path, groups=groups, settings={"epochs": 3})
        assert model.inner and model.votes and model.space.reads_document and model.space.casing
        made[name] = replace(model, breaks=Breaks(lines=True, stops=True, any_case=True))
    return made


@pytest.fixture(params=["built in", "with groups"])
def model(models, request):
    return models[request.param]


@pytest.fixture(scope="module")
def segmenter():
    corpus = crfner.read(SAMPLE_FOLDER / "segmented.txt", format="segmented")[:60]
    return crfner.train(corpus, settings={"epochs": 2}).with_words(["北京", "a北", "京👍"])


@pytest.fixture(scope="module")
def texts(sample):
    """Messages and documents in each case, with odd characters anywhere in them."""
    chance, sentences, made = random.Random(0), [" ".join(s.tokens) for s in sample["test"]], [""]
    for _ in range(60):
        own = chance.choices(sentences, k=chance.choice([1, 1, 2, 12]))
        recased = (chance.choice([*[str] * 5, str.lower, str.upper, str.title])(s) for s in own)
        characters = list(chance.choice([" ", " . ", "\n"]).join(recased))
        for _ in range(chance.choice([0, 3, len(characters) // 10])):
            odd = chance.choice([*ODD, *[chr(chance.randrange(0x20000))] * 9])
            characters.insert(chance.randint(0, len(characters)), odd)
        made.append("".join(characters))
    return made


@pytest.mark.parametrize("product_bytes", [2**24, 2000, 0])
def test_scores_are_those_of_the_listed_attributes(model, texts, monkeypatch, product_bytes):
    """Only the first vectors of a table have their products with the weights made in advance."""
    monkeypatch.setattr(plan, "_PRODUCT_BYTES", product_bytes)
    batch = model.splitter.batch(texts)
    numbers = model.documents(batch)
    assert numbers.min() < 0 < numbers.max()
    scores, starts = replace(model, votes=0.0).scored(batch.sentences, (), numbers)
    design = model.space.encode(batch.sentences, documents=numbers)
    np.testing.assert_array_equal(starts, design.starts)
    np.testing.assert_allclose(scores, design.scores(model.weights), atol=1e-4)


@pytest.mark.parametrize("threshold", [0, 0.2])
def test_inner_entities_are_those_of_the_listed_attributes(model, texts, threshold):
    model, batch = replace(model, votes=0.0, threshold=threshold), model.splitter.batch(texts)
    design = model.space.encode(batch.sentences, documents=model.documents(batch))
    scores, inner_scores = design.scores(model.weights), design.scores(model.inner.weights)
    outer = model.decoder.find(scores, design.starts)
    wanted = model.inner.find(model.decoder, outer, scores, inner_scores.__getitem__).spans
    assert len(wanted) > len(outer.spans) + 20
    np.testing.assert_allclose(model.find(batch).spans, wanted, atol=1e-4)


def by_batch(model, texts):
    batch = model.splitter.batch(texts)
    return batch.entities(model.find(batch))


@pytest.mark.parametrize("stretch", [documents.STRETCH, 40])
@pytest.mark.parametrize("breaks", [Breaks(), Breaks(True, True, True)], ids=["whole", "broken"])
def test_extract_finds_what_a_batch_does(models, tagger, texts, monkeypatch, stretch, breaks):
    for module in (documents, predictor):
        monkeypatch.setattr(module, "STRETCH", stretch)
    for each in (*models.values(), tagger):  # the last has votes, but has learnt from no document
        each = replace(each, breaks=breaks)
        found = each.extract_many(texts)
        assert sum(map(len, found)) > 100 and found == by_batch(each, texts)


def test_predict_finds_what_a_batch_does(model, texts):
    sentences = [line.split(" ") for text in texts for line in text.split("\n")]
    assert model.predict(sentences) == model.predict(list(map(crfner.Sentence, sentences)))


def test_a_segmenter_finds_what_a_batch_does(segmenter):
    lines = crfner.read(SAMPLE_FOLDER / "segmented.txt", format="segmented")
    texts = ["".join(sentence.tokens) for sentence in lines]
    wanted = [[entity.text for entity in own] for own in by_batch(segmenter, texts)]
    assert segmenter.segment_many(texts) == wanted


def assert_sound(model, texts):
    if isinstance(model, crfner.Segmenter):
        for text, words in zip(texts, model.segment_many(texts), strict=True):
            assert all(words) and "".join(words) == "".join(text.split())
        return
    for text, entities in zip(texts, model.extract_many(texts), strict=True):
        assert all(e.text == text[e.start : e.end] != "" and 0 <= e[-1] <= 1 for e in entities)
        assert all(a.start <= b.start for a, b in pairwise(entities))
    sentences = [text.split(" ") for text in texts] + list(map(list, texts[-100:]))
    assert list(map(len, model.predict(sentences))) == list(map(len, sentences))


def test_any_text_gets_sound_answers(models, segmenter, texts):
    chance = random.Random(0)
    few = ([*chance.sample(ODD, 4), chr(chance.randrange(0x110000)), "Ab"] for _ in range(500))
    texts = texts + ["".join(chance.choices(own, k=chance.randrange(20))) for own in few]
    for model in (models["built in"].with_threshold(0.01), segmenter):
        assert_sound(model, texts)


def damaged(node, chance):
    """A copy in which one part, at any depth, is wrong but mostly of the right kind."""
    if isinstance(node, dict) and node:
        key = chance.choice([key for key in node if key not in ("provenance", "seen")])
        return {**node, key: damaged(node[key], chance)}
    if isinstance(node, list | tuple) and node and chance.random() < 0.9:
        index = chance.randrange(len(node))
        return [*node[:index], damaged(node[index], chance), *node[index + 1 :]]
    if isinstance(node, np.ndarray) and node.size:
        odd = [np.nan, np.inf, -3e38, 3e38] if node.dtype.kind == "f" else [-1, 0, 99, 2**31 - 1]
        node, places = node.copy(), chance.choices(range(node.size), k=chance.choice([1, 200]))
        node.flat[places] = np.array(chance.choice(odd)).astype(node.dtype)
        return node
    if isinstance(node, list | tuple | str):
        return chance.choice([node[:0], node[1:], node * 2])
    return chance.choice([None, -1, 0, 1, 0.5, 99, 2**40, 1e300, not node])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "trials"), [("built in", 60), ("segmenter", 40)])
def test_a_damaged_model_is_refused_or_tags_soundly(models, segmenter, tmp_path, name, trials):
    model, chance, loaded = models.get(name, segmenter), random.Random(0), 0
    tree, texts = model.to_tree(), [f"{TEXT}. “SABLE Creek” (SC) ﬁlls.\nSC 小船靠岸", TEXT.lower()]
    for _ in range(trials):
        with suppress(CrfnerError):
            archive.write_archive(tmp_path / "model", model.task, damaged(tree, chance))
            assert_sound(crfner.load(tmp_path / "model"), texts)
            loaded += 1
    assert trials / 5 < loaded < trials


def test_neither_batches_nor_the_cache_nor_threads_change_a_bit(model, texts, monkeypatch):
    sentences = [text.split() for text in texts]
    wanted, tags = model.extract_many(texts), model.predict(sentences)
    assert replace(model).extract_many(texts[::-1]) == wanted[::-1]
    monkeypatch.setattr(predictor, "_CACHE_BYTES", 30_000)
    monkeypatch.setattr(predictor, "_BATCH_TOKENS", 50)
    small = replace(model)
    assert small.extract_many(texts) == small.extract_many(texts, n_jobs=3) == wanted
    assert small.predict(sentences, n_jobs=3) == tags
    with ThreadPoolExecutor(12) as pool:  # more than a predictor keeps workers for
        assert list(pool.map(small.extract, texts)) == wanted


def test_inputs_are_answered_alike_in_every_load(models, segmenter, texts):
    """The engine takes some tens of thousands of characters at a time."""
    model, times = models["built in"], 1 + 150_000 // sum(map(len, texts))
    sentences = [text.split() for text in texts]
    assert model.extract_many(texts * times) == model.extract_many(texts) * times
    assert model.predict(sentences * times) == model.predict(sentences) * times
    assert segmenter.segment_many(texts * times) == segmenter.segment_many(texts) * times


TEXT = "Water is over Corliss Road near Sable Creek tonight"
LONG_CALLS = {
    "extract_many": lambda tagger, _: tagger.extract_many([TEXT * 50] * 100_000),
    "one long text": lambda tagger, _: tagger.extract_many([f"{TEXT}\n\n" * 200_000]),
    "predict": lambda tagger, _: tagger.predict([TEXT.split() * 50] * 100_000),
    "segment_many": lambda _, segmenter: segmenter.segment_many(["小船靠岸" * 100] * 100_000),
}


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer of CPU time")
@pytest.mark.parametrize("name", LONG_CALLS)
def test_a_signal_stops_a_long_call(tagger, segmenter, name):
    """Python itself handles at most three signals in that frame, so the engine handled the rest."""
    wanted, frames = (tagger.extract(TEXT), segmenter.segment("小船靠岸")), []

    def handle(number, frame):
        frames.append(frame.f_code.co_name)
        if frames[-1] == "_in_engine" and frames.count("_in_engine") == 5:
            raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGVTALRM, handle)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.001, 0.001)
        with pytest.raises(KeyboardInterrupt):
            LONG_CALLS[name](tagger, segmenter)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
    assert gc.isenabled() and (tagger.extract(TEXT), segmenter.segment("小船靠岸")) == wanted


@pytest.mark.parametrize("kind", ["token", "sentence"])
def test_a_group_may_fail_or_call_the_tagger(sample, kind):
    to_do, found = [], []

    def view(given):
        while to_do:
            found.append(to_do.pop()())
        return given[-1:] if kind == "token" else given

    def fail(error):
        raise error

    groups = [Group("own", **{kind: view})]
    tagger = crfner.train(sample["dev"], groups=groups, settings={"epochs": 3})
    texts = [TEXT, "Stay off Ansel Street"]
    wanted = replace(tagger).extract_many(texts)
    for error, raised in ((KeyError, CrfnerError), (KeyboardInterrupt, KeyboardInterrupt)):
        to_do.append(lambda error=error: fail(error))
        with pytest.raises(raised):
            tagger.extract_many(texts)
    to_do.append(lambda: tagger.extract(texts[1]))
    assert wanted[0] and [tagger.extract(texts[0]), *found] == wanted


def test_what_the_engine_has_used_can_be_pickled(models, segmenter):
    def copy(original):
        return pickle.loads(pickle.dumps(original))

    model, vocabulary = models["built in"], Vocabulary(["a", "creek"])
    cased = embedding_of(["Creek"]).cased
    wanted, words = model.extract(TEXT), segmenter.segment("小船北京")
    assert vocabulary.find("Creek") == 1 and cased.native
    assert copy(model).extract(TEXT) == wanted and copy(segmenter).segment("小船北京") == words
    assert copy(model.tokenizer).split(TEXT) == TEXT.split()
    assert copy(vocabulary).find("Creek") == 1 and copy(cased).native
    assert copy(model.space.casing).native
    space = replace(model.space, casing=copy(model.space.casing))
    assert replace(model, space=space).extract(TEXT.upper()) == model.extract(TEXT.upper())


def test_a_model_that_is_dropped_is_freed(model, texts):
    own = model.from_tree(model.to_tree(), model.space.custom)
    own.extract_many(texts)
    parts = [weakref.ref(each) for each in (own, own.space, own.weights.values, own.decoder.chain)]
    del own
    gc.collect()
    assert [part() for part in parts] == [None] * len(parts)


def test_a_model_is_freed_though_its_group_refers_to_it(sample):
    class Service:
        def last(self, word):
            return word[-1:]

    service = Service()
    groups = [Group("last", service.last)]
    model = crfner.train(sample["dev"], groups=groups, settings={"epochs": 2})
    wanted, service.tagger = model.extract(TEXT), model.with_threshold(model.threshold)
    del model, groups
    gc.collect()
    assert wanted and service.tagger.extract(TEXT) == wanted
    service = weakref.ref(service)
    gc.collect()
    assert service() is None


class Heap(ctypes.Structure):
    """The struct mallinfo2 of the GNU C library."""

    _fields_ = (("counts", ctypes.c_size_t * 10),)


def bytes_in_use():
    """By C, where its library tells."""
    if sys.platform != "linux" or not (measure := getattr(ctypes.CDLL(None), "mallinfo2", None)):
        return 0
    measure.restype = Heap
    _, _, _, _, mapped, _, _, allocated, _, _ = measure().counts
    return mapped + allocated


def test_many_calls_leak_neither_references_nor_memory(model, segmenter):
    text = f"{TEXT}. “Sable Cre-\nek” (SC) ﬁlls.\n\nSABLE CREEK 北京\ud800"
    tokens, times = text.split(), 40

    def work():
        for _ in range(times):
            model.extract(text), model.predict([tokens]), by_batch(model, [text])
            segmenter.segment(text), model.scored([tokens])
            with suppress(CrfnerError):  # a failure drops the worker, with its cache
                model.predict([[*tokens, None]])
        for _ in range(3):
            replace(model).extract(text), model.space.encode([tokens], documents=np.zeros(1, "i4"))
        gc.collect()
        # Python keeps the names of the attributes that were last asked for.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        held = text, tokens, *tokens, *model.types, *model.labelling.bio_names[1:], model.native
        return sum(map(sys.getrefcount, held)), sys.getallocatedblocks(), bytes_in_use()

    before = work()
    references, blocks, size = np.subtract(work(), before)
    assert references == 0 and blocks < times and size < 1000 * times

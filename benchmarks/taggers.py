"""One side of each comparison of tagging or segmenting, on one thread."""

import tempfile
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import pycrfsuite
from harness import Figures, median_seconds
from recipes import sentences_of, tags_of, tutorial_dicts
from template_features import TemplateFeatures

import crfner
from crfner.scoring.counts import count

# Enough for L1 to have thinned the weights, which is all that matters to the speed of tagging.
_PEER_TRAINING = {"c1": 0.1, "c2": 0.1, "max_iterations": 30}
_ROUNDS = 5


def _tokens(split: str, limit: int | None) -> list[list[str]]:
    return [list(sentence.tokens) for sentence in sentences_of("harvey", split, limit)]


def _rates(ways: dict[str, Callable[[], object]], test: list[list[str]], rounds: int) -> Figures:
    """Tokens a second."""
    next(iter(ways.values()))()
    tokens = sum(map(len, test))
    return {name: tokens / median_seconds(work, rounds) for name, work in ways.items()}


def train_default(path: Path, limit: int | None) -> None:
    crfner.train(sentences_of("harvey", "train", limit), n_jobs=-1).save(path)


def crfner_tagging(model: Path, limit: int | None, repeats: int | None) -> Figures:
    tagger, test = crfner.load(model), _tokens("test", limit)
    ways = {
        "warm": lambda: tagger.predict(test, n_jobs=1),
        "cold": lambda: (tagger.compiled.forget(), tagger.predict(test, n_jobs=1)),
        "single": lambda: [tagger.predict([tokens]) for tokens in test],
    }
    return _rates(ways, test, repeats or _ROUNDS)


def crfsuite_tagging(model: Path | None, limit: int | None, repeats: int | None) -> Figures:
    """With the features of a crfner model or, without one, those of the tutorial."""
    train, test = sentences_of("harvey", "train", limit), _tokens("test", limit)
    features: Any = tutorial_dicts
    if model:
        ours = crfner.load(model)
        features = TemplateFeatures(ours, [*(sentence.tokens for sentence in train), *test])
    trainer, tagger = pycrfsuite.Trainer("lbfgs", _PEER_TRAINING, False), pycrfsuite.Tagger()
    for sentence in train:
        trainer.append(features(sentence.tokens), tags_of("harvey", sentence))
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(f"{folder}/model")
        tagger.open(f"{folder}/model")
    ready = [features(tokens) for tokens in test]

    def tag() -> object:
        return [tagger.tag(features(tokens)) for tokens in test]

    ways = {"warm": tag, "ready": lambda: [tagger.tag(items) for items in ready]}
    if model:
        ways["cold"] = lambda: (features.forget(), tag())
    rates = _rates(ways, test, repeats or _ROUNDS)
    # python-crfsuite has no batches, and the tutorial no cache.
    return {"cold": rates["warm"], "single": rates["warm"]} | rates


def _words_as_spans(words: list[str]) -> list[crfner.Span]:
    ends = accumulate((len(word) for word in words), initial=0)
    return [crfner.Span(start, end, "WORD") for start, end in pairwise(ends)]


def segmenting(name: str, model: Path, limit: int | None, repeats: int | None) -> Figures:
    gold = sentences_of("pku", "test", limit)
    lines = ["".join(sentence.tokens) for sentence in gold]
    if name == "crfner":
        work = partial(crfner.load(model).segment_many, lines, n_jobs=1)
    elif name == "jieba":
        import jieba

        jieba.setLogLevel("ERROR")
        work = partial(_each, jieba.lcut, lines)
    else:
        import rjieba

        work = partial(_each, rjieba.cut, lines)
    found = [_words_as_spans(words) for words in work()]  # this also loads any dictionary
    return {
        "rate": sum(map(len, lines)) / median_seconds(work, repeats or _ROUNDS),
        "f1": count([sentence.spans for sentence in gold], found).micro.f1,
    }


def _each(cut: Callable[[str], list[str]], lines: list[str]) -> list[list[str]]:
    return [cut(line) for line in lines]

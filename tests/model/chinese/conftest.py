"""A tiny made-up language, in which words and entities can be learnt in a moment."""

from types import SimpleNamespace

import numpy as np
import pytest

from crfner.corpus.sentence import WORD, Sentence, Span
from crfner.resources.embedding import Embedding
from crfner.resources.vectors import Vectors

ENTITIES = {"北京": "GPE", "上海": "GPE", "哈尔滨": "GPE", "张三": "PER", "李四": "PER"}
WORDS = [*ENTITIES, "我们", "喜欢", "学习", "电视机", "今天", "的", "在", "去", "很", "，"]


def texts(count, seed=0):
    """Lists of words."""
    random = np.random.default_rng(seed)
    return [random.choice(WORDS, random.integers(3, 10)).tolist() for _ in range(count)]


def _spans(words, type_of):
    ends = np.cumsum([len(word) for word in words]).tolist()
    spans = (Span(end - len(w), end, type_of(w)) for w, end in zip(words, ends, strict=True))
    return tuple(span for span in spans if span.type)


def segmented(count, seed=0):
    return [Sentence("".join(w), _spans(w, lambda _: WORD)) for w in texts(count, seed)]


def tagged(count, seed=0):
    return [Sentence(list("".join(w)), _spans(w, ENTITIES.get)) for w in texts(count, seed)]


def write_segmented(path, count=150):
    path.write_text("".join(" ".join(words) + "\n" for words in texts(count)), "utf-8")
    return path


def write_embedding(path):
    """Random vectors for all of the characters but one."""
    characters = sorted(set("".join(WORDS)) - {"很"})
    matrix = np.random.default_rng(0).normal(0, 0.3, (len(characters), 12))
    Embedding(Vectors(characters, matrix), unit="character").save(path)
    return path


@pytest.fixture(scope="session")
def toys():
    makers = texts, segmented, tagged, write_segmented, write_embedding
    return SimpleNamespace(**{maker.__name__: maker for maker in makers})

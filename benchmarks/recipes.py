"""The corpora, and the attributes that both sides of a comparison are given."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tutorial_features import tutorial_dicts

from crfner.corpus.schemes import tags_from_spans
from crfner.corpus.sentence import Sentence
from crfner.datasets import dataset_files
from crfner.errors import CrfnerWarning
from crfner.formats.reading import read

TITLES = {"harvey": "HarveyNER", "weibo": "Weibo", "conll2000": "CoNLL-2000"}
TUTORIAL = {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "all_possible_transitions": True}


def sentences_of(corpus: str, split: str, limit: int | None = None) -> list[Sentence]:
    path = dataset_files(corpus)[split]
    with warnings.catch_warnings(action="ignore", category=CrfnerWarning):
        return list(read(path, format="segmented" if corpus == "pku" else None))[:limit]


def tags_of(sentence: Sentence) -> list[str]:
    return tags_from_spans(sentence.spans, len(sentence.tokens))


def dicts_of(corpus: str, sentence: Sentence) -> list[dict[str, Any]]:
    return tutorial_dicts(sentence.tokens, sentence.columns[0] if corpus == "conll2000" else ())


def _character_windows(characters: Sequence[str]) -> Iterator[list[str]]:
    """The usual templates for Chinese: a window of five characters, its pairs, and a skip pair."""
    padded = ["<s>", "<s>", *characters, "</s>", "</s>"]
    for a, b, c, d, e in zip(*(padded[shift:] for shift in range(5)), strict=False):
        singles = ["bias", "a" + a, "b" + b, "c" + c, "d" + d, "e" + e]
        yield [*singles, f"f{a}{b}", f"g{b}{c}", f"h{c}{d}", f"i{d}{e}", f"j{b}{d}"]


def attributes_of(corpus: str, sentence: Sentence) -> Iterable[list[str]]:
    """CRFsuite's leanest input: the names of each token's attributes, with none of value 0."""
    if corpus == "weibo":
        return _character_windows(sentence.tokens)
    return (
        [f"{k}:{v}" if isinstance(v, str) else k for k, v in token.items() if v is not False]
        for token in dicts_of(corpus, sentence)
    )

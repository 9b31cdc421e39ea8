"""What a large text shows of each word's forms: in lower case, Capitalised and in CAPITALS.

Each form has its own cluster, since "Bush" is like "Clinton" and "bush" like "tree". How often
each is used tells a name from a common word, even in a sentence whose own case says nothing.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Self

import numpy as np

from crfner import _engine
from crfner.archive import Tree
from crfner.formats.lines import open_bytes
from crfner.lazy import HasNative, cached_property
from crfner.resources.clusters import BROWN_PREFIXES
from crfner.resources.spelling import canonical

# The columns of a word's row. The first four are clusters, of which 0 is none.
LOWER, TITLE, UPPER, USUAL, CASE, FREQUENCY = range(6)
_MOST_ODDS = 5
_ODDS = [f"{odds:+d}" for odds in range(-_MOST_ODDS, _MOST_ODDS + 1)]
CASES = ("?", "none", "lower", "title", "upper", *_ODDS)
"""Unknown; without letters; only ever in lower case; never so; mostly in capitals; or else the
natural log of the odds that the word is capitalised, rounded down."""
_NATS_IN_A_STEP = 1.5  # of frequency


def form_of(word: str) -> int:
    """Mixed forms, such as iPhone, count as capitalised."""
    return LOWER if word == word.lower() else UPPER if word.isupper() and word[1:] else TITLE


def _key(word: str) -> str:
    return canonical(word.lstrip("#") or word).casefold()


def _hashes(keys: Sequence[str]) -> np.ndarray:
    encoded = (key.encode("utf-8", "surrogatepass") for key in keys)
    return np.frombuffer(b"".join(blake2b(e, digest_size=8).digest() for e in encoded), "<i8")


@dataclass(frozen=True, eq=False)
class CasedWords(HasNative):
    """A million words must load in a moment, so they are held as sorted 64-bit hashes."""

    hashes: np.ndarray
    table: np.ndarray
    """A row for each hash."""
    clusters: list[list[str]]
    """Each cluster's names, from the coarsest granularity to the finest."""

    def __len__(self) -> int:
        return len(self.hashes)

    @classmethod
    def of(cls, log_shares: Mapping[str, float], clusters: Mapping[str, tuple[str, ...]]) -> Self:
        """From the log of each form's share of a text, and the clusters of those that have any."""
        words = sorted(log_shares, key=log_shares.__getitem__, reverse=True)
        keys = list(map(_key, words))
        hashes, first, rows = np.unique(_hashes(keys), return_index=True, return_inverse=True)
        numbers: dict[tuple[str, ...], int] = {("?",): 0}
        own = np.array([numbers.setdefault(clusters.get(w, ("?",)), len(numbers)) for w in words])
        # Of the spellings that share a cell, such as McKay and Mckay, the commonest speaks for it.
        cells = 3 * rows + np.array(list(map(form_of, words)))
        cells, speakers = np.unique(cells, return_index=True)
        shares = np.full((len(hashes), 3), -np.inf)
        shares.flat[cells] = np.array([log_shares[word] for word in words])[speakers]
        table = np.zeros((len(hashes), FREQUENCY + 1), np.int32)
        table[cells // 3, cells % 3] = own[speakers]
        usual = np.where(table[:, :USUAL] > 0, shares, -np.inf).argmax(axis=1)
        table[:, USUAL] = table[np.arange(len(table)), usual]
        table[:, CASE] = _cases(shares, np.array([keys[i] == keys[i].upper() for i in first]))
        table[:, FREQUENCY] = 1 - shares.max(axis=1) / _NATS_IN_A_STEP
        compact = table.astype(np.uint16) if len(numbers) <= 2**16 else table
        return cls(hashes, compact, [list(names) for names in numbers])

    @cached_property
    def native(self) -> object:
        return _engine.open_index(np.require(self.hashes, np.int64, ("C", "A")))

    def to_tree(self) -> Tree:
        # By column, the table deflates to far less.
        return {"hashes": self.hashes, "columns": self.table.T, "clusters": self.clusters}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        hashes, table, clusters = tree["hashes"], tree["columns"].T, tree["clusters"]
        if hashes.dtype != np.int64 or (*hashes.shape, FREQUENCY + 1) != table.shape:
            raise ValueError("the cased words do not fit their table")
        if table.dtype.kind not in "iu" or table.min() < 0 or table[:, CASE].max() >= len(CASES):
            raise ValueError("a cased word has an unknown case")
        named = all(type(names) is list and set(map(type, names)) == {str} for names in clusters)
        if not named or table[:, :CASE].max() >= len(clusters):
            raise ValueError("a cased word's cluster has no name")
        return cls(hashes, table, clusters)


def _cases(shares: np.ndarray, has_no_case: np.ndarray) -> np.ndarray:
    """An index into CASES for each row of the log shares of a word's three forms."""
    lower, title, upper = shares.T
    kinds = {
        "none": has_no_case,
        "upper": upper > np.maximum(lower, title),
        "title": lower == -np.inf,
        "lower": title == -np.inf,
    }
    odds = np.floor(title.clip(min=-99) - lower.clip(min=-99)).clip(-_MOST_ODDS, _MOST_ODDS)
    return np.select(list(kinds.values()), list(map(CASES.index, kinds)), CASES.index("+0") + odds)


def log_shares(counts: Mapping[str, int]) -> dict[str, float]:
    total = sum(counts.values())
    return {word: math.log(count / total) for word, count in counts.items()}


def read_lexemes(clusters: Path, probabilities: Path) -> CasedWords:
    """spaCy's tables. A Brown path is an integer, whose low bits come first; 0 means none."""
    with open_bytes(clusters) as first, open_bytes(probabilities) as second:
        paths, shares = json.load(first), json.load(second)
    names = {
        path: tuple(f"p{bits}={path % 2**bits}" for bits in BROWN_PREFIXES)
        for path in set(paths.values())
    }
    return CasedWords.of(shares, {word: names[path] for word, path in paths.items() if path})

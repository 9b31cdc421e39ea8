"""Cutting a word into the pieces of a transformer's vocabulary.

Every scheme's pieces are kept in one form: a piece that opens a word is plain text, and one that
continues a word starts with CONTINUATION. Whole words can then be looked up as in any resource.
"""

import math
import re
import string
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from crfner.archive import Tree

CONTINUATION = "\t"  # no token holds white space
SCHEMES = ("wordpiece", "byte-bpe", "bpe", "unigram")
# Cutting is quadratic, and the first hundred characters say all there is to say about a token.
_LONGEST_WORD = 100
_LONGEST_PIECE = 32
_BYTE_LEVEL_PART = re.compile(r"'(?:[stmd]|re|ve|ll)|[^\W\d_]+|\d+|(?:[^\w\s]|_)+")


def bytes_as_piece(content: bytes) -> str:
    """A byte-level piece may hold only part of a character."""
    return content.decode("utf-8", "backslashreplace")


@dataclass(frozen=True, eq=False)
class Pieces:
    scheme: str
    lower_case: bool = False
    """Whether the vocabulary has neither capitals nor accents."""
    scores: np.ndarray | None = None
    """For each row, its log probability (unigram) or minus the rank of the merge that makes it."""

    def cut(self, word: str, rows: Mapping[str, int]) -> list[int]:
        """The rows of the word's pieces, leaving out what the vocabulary cannot spell."""
        word = word[:_LONGEST_WORD]
        if self.lower_case:
            letters = unicodedata.normalize("NFD", word.lower())
            word = "".join(c for c in letters if unicodedata.category(c) != "Mn")
        if self.scheme == "wordpiece":
            parts = "".join(f" {c} " if _stands_alone(c) else c for c in word).split()
            return [row for part in parts for row in _longest_first(part, rows)]
        assert self.scores is not None
        if self.scheme == "unigram":
            return _likeliest(unicodedata.normalize("NFKC", word), rows, self.scores)
        if self.scheme == "bpe":
            characters = [c.encode("utf-8", "replace") for c in f" {word}"]
            return _merged(characters, rows, self.scores)
        found = []
        for index, part in enumerate(_BYTE_LEVEL_PART.findall(word)):
            content = (part if index else f" {part}").encode("utf-8", "replace")
            found += _merged([bytes([byte]) for byte in content], rows, self.scores)
        return found

    def to_tree(self) -> Tree:
        return {"scheme": self.scheme, "lower_case": self.lower_case, "scores": self.scores}

    @classmethod
    def from_tree(cls, tree: Tree, row_count: int) -> "Pieces":
        scheme, scores = tree["scheme"], tree["scores"]
        if scheme not in SCHEMES:
            raise ValueError(f"unknown word-piece scheme {scheme!r}")
        if scheme != "wordpiece" and np.shape(scores) != (row_count,):
            raise ValueError("the word pieces and their scores differ in number")
        scores = None if scheme == "wordpiece" else np.asarray(scores, np.float32)
        return cls(scheme, bool(tree["lower_case"]), scores)


def _stands_alone(character: str) -> bool:
    """BERT makes a word of each punctuation mark and ideograph."""
    return (
        character in string.punctuation
        or "\u3400" <= character <= "\u9fff"
        or unicodedata.category(character)[0] == "P"
    )


def _longest_first(word: str, rows: Mapping[str, int]) -> list[int]:
    found, start = [], 0
    while start < len(word):
        prefix = CONTINUATION if start else ""
        for end in range(min(len(word), start + _LONGEST_PIECE), start, -1):
            if (row := rows.get(prefix + word[start:end])) is not None:
                found.append(row)
                break
        start = end
    return found


def _row(piece: str, rows: Mapping[str, int]) -> int | None:
    """BPE and unigram schemes see a word as opening with a space."""
    return rows.get(piece[1:] if piece[0] == " " else CONTINUATION + piece)


def _merged(parts: list[bytes], rows: Mapping[str, int], scores: np.ndarray) -> list[int]:
    """Byte-pair encoding: join the neighbours whose merge was learnt first, until none is left."""

    def priority(index: int) -> float:
        row = _row(bytes_as_piece(parts[index] + parts[index + 1]), rows)
        return -math.inf if row is None else scores.item(row)

    priorities = [priority(index) for index in range(len(parts) - 1)]
    while (best := max(priorities, default=-math.inf)) > -math.inf:
        at = priorities.index(best)
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
        del priorities[at]
        for index in range(max(at - 1, 0), min(at + 1, len(priorities))):
            priorities[index] = priority(index)
    return [row for part in parts if (row := _row(bytes_as_piece(part), rows)) is not None]


def _likeliest(word: str, rows: Mapping[str, int], scores: np.ndarray) -> list[int]:
    """SentencePiece's unigram model: Viterbi over the ways to cut the word."""
    text, unknown_penalty = f" {word}", 100.0
    best: list[tuple[float, list[int]]] = [(0.0, [])]
    for end in range(1, len(text) + 1):
        score, path = best[-1][0] - unknown_penalty, best[-1][1]
        for start in range(max(0, end - _LONGEST_PIECE), end):
            row = _row(text[start:end], rows)
            if row is not None and (total := best[start][0] + scores.item(row)) > score:
                score, path = total, [*best[start][1], row]
        best.append((score, path))
    return best[-1][1]

"""Dense word vectors."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from crfner.archive import Tree
from crfner.crf import _core
from crfner.resources.migrations import migrated_pieces
from crfner.resources.pieces import CONTINUATION, Pieces, PlainPieces
from crfner.resources.spelling import LINK, Vocabulary, is_link


def unit_length(matrix: np.ndarray) -> np.ndarray:
    """Scale each row to length 1; a row of zeros stays as it is."""
    lengths = np.linalg.norm(matrix, axis=-1, keepdims=True)
    return matrix / np.where(lengths > 0, lengths, 1)


class PieceRows(NamedTuple):
    """How a word that a table lacks is spelt with the table's rows."""

    pieces: Pieces
    rows: np.ndarray
    """For each piece, its row; -1 for special and unused ones, which the table leaves out."""

    def spell(self, word: str) -> list[int]:
        return [row for row in map(self.rows.item, self.pieces.cut(word)) if row >= 0]

    def to_tree(self) -> Tree:
        return {"tokenizer": self.pieces.definition, "rows": self.rows}

    @classmethod
    def from_tree(cls, tree: Tree, words: list[str]) -> "PieceRows":
        if "scheme" in tree:  # format 1
            tree = migrated_pieces(words, **tree)
        pieces, rows = Pieces(tree["tokenizer"]), tree["rows"].astype(np.int32, casting="safe")
        if rows.shape != (pieces.tokenizer.get_vocab_size(),) or rows.max() >= len(words):
            raise ValueError("the word pieces do not fit the vectors")
        return cls(pieces, rows)


class VectorTable(NamedTuple):
    """Vectors as csrc/engine/vectors.c takes them."""

    index: object  # type: ignore[assignment]
    codes: np.ndarray
    scales: np.ndarray
    cut: Callable[[str], list[int]] | None = None
    pieces: PlainPieces | None = None
    piece_rows: np.ndarray | None = None


class Vectors:
    """A row of `matrix` for each of `words`.

    With `scales`, `matrix` holds int8 codes and a vector is its row of codes times its scale.
    Vectors are stored just as they are held, so a saved model sees the numbers it was trained on.
    """

    def __init__(
        self,
        words: Sequence[str],
        matrix: np.ndarray,
        pieces: PieceRows | None = None,
        scales: np.ndarray | None = None,
    ) -> None:
        self._vocabulary = Vocabulary(words)
        self._codes = np.require(matrix, np.float32 if scales is None else np.int8, ("C", "A"))
        scales = np.ones(len(words)) if scales is None else scales
        self._scales = np.require(scales, np.float32, ("C", "A"))
        self.pieces = pieces
        if self._codes.ndim != 2 or len(self._codes) != len(words) or not self._codes.size:
            raise ValueError(f"{len(words)} words do not fit a matrix of {self._codes.shape}")
        if self._scales.shape != (len(words),):
            raise ValueError("the vectors and their scales differ in number")

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A migration: a pickle of format 1 has a `Pieces` with the fields of that format."""
        vars(self).update(state)
        self._codes = np.require(self._codes, None, ("C", "A"))
        if isinstance(self.pieces, Pieces):
            self.pieces = PieceRows.from_tree(vars(self.pieces), self.words)

    def __len__(self) -> int:
        return len(self._vocabulary)

    @property
    def words(self) -> list[str]:
        return self._vocabulary.words

    @property
    def dim(self) -> int:
        return self._codes.shape[1]

    @property
    def matrix(self) -> np.ndarray:
        """A new (words, dim) float32 array."""
        return self._codes * self._scales[:, None]

    def take(self, rows: Sequence[int]) -> np.ndarray:
        """Those rows of `matrix`."""
        return self._codes.take(rows, 0) * self._scales.take(rows)[:, None]

    def whole_words(self) -> list[int]:
        """The rows that are words, and not pieces that only continue one."""
        return [row for row, word in enumerate(self.words) if word and word[0] != CONTINUATION]

    def _spelt(self, word: str) -> list[int]:
        if self.pieces is None or not word:
            return []
        return self.pieces.spell(LINK if is_link(word) else word)

    def table(self) -> VectorTable:
        table = VectorTable(self._vocabulary.native, self._codes, self._scales)
        if self.pieces is None:
            return table
        pieces, rows = self.pieces
        return table._replace(cut=pieces.cut, pieces=pieces.plain(), piece_rows=rows)

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """(len(words), dim) float32: each word's vector, else that of another spelling of it,
        else the mean over its word pieces, else zeros."""
        starts, rows = array("i", [0]), array("i")
        for word, row in zip(words, self._vocabulary.rows(words).tolist(), strict=True):
            rows.extend([row] if row >= 0 and word else self._spelt(word))
            starts.append(len(rows))
        means = np.empty((len(words), self.dim), np.float32)
        _core.mean_vectors(
            self._codes, self._codes.itemsize == 1, self._scales, starts, rows, means
        )
        return means

    def reduced(self, dim: int) -> "Vectors":
        """Centred, projected on at most `dim` principal axes, of unit length, and held as int8."""
        centred = self.matrix
        centred /= np.abs(centred).max() or 1  # so that no square overflows
        centred -= centred.mean(axis=0, dtype=np.float64).astype(np.float32)
        _, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
        axes = axes[:, ::-1][:, :dim]
        # An eigenvector's sign is arbitrary and differs between LAPACK builds.
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        projected = centred @ axes.astype(np.float32)
        peaks = np.abs(projected).max(axis=1, keepdims=True)
        codes = np.rint(127 * projected / np.where(peaks > 0, peaks, 1))
        scales = 1 / np.maximum(np.linalg.norm(codes, axis=1), 1)
        return Vectors(self.words, codes, self.pieces, scales)

    def neighbours(self, word: str, count: int = 10) -> list[tuple[str, float]]:
        """The nearest other words and their cosines; none if the word is unknown."""
        vector = self.lookup([word])[0]
        if not vector.any():
            return []
        itself = self._vocabulary.find(word)
        rows = np.array([row for row in self.whole_words() if row != itself], np.intp)
        cosines = unit_length(self.matrix[rows]) @ unit_length(vector)
        nearest = np.argsort(-cosines, kind="stable")[:count]
        return [(self.words[rows[index]], float(cosines[index])) for index in nearest]

    def to_tree(self) -> Tree:
        return {
            "words": self.words,
            "matrix": self._codes,
            "scales": self._scales if self._codes.dtype == np.int8 else None,
            "pieces": self.pieces.to_tree() if self.pieces else None,
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> "Vectors":
        words, matrix, scales = tree["words"], tree["matrix"], tree["scales"]
        if matrix.dtype != (np.float32 if scales is None else np.int8):
            raise ValueError(f"vectors cannot be stored as {matrix.dtype}")
        pieces = tree["pieces"]
        if pieces is not None:
            pieces = PieceRows.from_tree(pieces, words)
        return cls(words, matrix, pieces, scales)

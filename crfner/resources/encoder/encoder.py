"""From a sentence's tokens to a vector for each."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from crfner.archive import Tree, opening_archive, write_archive
from crfner.cache import cached
from crfner.files import StrPath
from crfner.lazy import cached_property
from crfner.resources.encoder.families import checked_config, read_network
from crfner.resources.encoder.network import Network
from crfner.resources.encoder.quantising import quantised
from crfner.resources.encoder.runtime import Runtime, require_runtime
from crfner.resources.hub import ModelFiles, find_model
from crfner.resources.huggingface import read_pieces, reading
from crfner.resources.pieces import Pieces, window_bounds
from crfner.resources.spelling import is_link

Spelling = list[list[int]]
"""The pieces of each token of a sentence."""

_KIND = "encoder"
_RECIPE = 1  # raise this when the same model would give other vectors, to refresh caches
_SPELLING = 2  # or this, if only its tokenizer would differ: vectors are kept by their pieces
_MARKS = (("[CLS]", "[SEP]", "[UNK]"), ("<s>", "</s>", "<unk>"))
_REMEMBERED_TOKENS = 100_000


@dataclass(frozen=True, eq=False)
class Encoder:
    name: str
    """With its revision, if it came from the hub."""
    pieces: Pieces
    marks: tuple[int, int, int]
    """The pieces that open an input, close it, and stand for an unknown token."""
    network: Network
    checksum: str
    """Of all that decides its vectors."""

    def __reduce__(self) -> tuple[Callable[[Tree], "Encoder"], tuple[Tree]]:
        return self.from_tree, (self.to_tree(),)

    @property
    def width(self) -> int:
        """The most pieces that fit between an input's marks."""
        return len(self.network.positions) - 2

    @cached_property
    def runtime(self) -> Runtime:
        return Runtime(self.network)

    @cached_property
    def _spelt(self) -> Callable[[str, bool], list[int]]:
        unknown = self.marks[2]

        @lru_cache(_REMEMBERED_TOKENS)
        def spelt(token: str, by_character: bool) -> list[int]:
            # A character of running text has no space before it, as a word has.
            if by_character and (piece := self.pieces.single(token)) is not None:
                return [piece]
            pieces = self.pieces.cut("url" if is_link(token) else token)
            if unknown in pieces:  # Chinese BERT, for one, has no capitals
                pieces = self.pieces.cut(token.lower())
            return pieces or [unknown]  # a tokenizer erases some tokens, such as a joiner

        return spelt

    def spell(self, tokens: Sequence[str], by_character: bool = False) -> Spelling:
        return [self._spelt(token, by_character) for token in tokens]

    def encode(self, sentences: Sequence[Spelling]) -> list[np.ndarray]:
        """For each sentence, a float16 row for each token: the mean over the token's pieces.

        A sentence that is too long for the network is read in overlapping windows.
        """
        (opening, closing, _), width = self.marks, self.width
        inputs, answers = [], []
        for number, sentence in enumerate(sentences):
            pieces = list(chain.from_iterable(sentence))
            for start, first, last in window_bounds(len(pieces), width):
                inputs.append([opening, *pieces[start : start + width], closing])
                answers.append((number, slice(1 + first - start, 1 + last - start)))
        parts: list[list[np.ndarray]] = [[] for _ in sentences]
        for (number, answered), vectors in zip(answers, self.runtime.run(inputs), strict=True):
            parts[number].append(vectors[answered])
        return [
            _means(np.concatenate(own), sentence)
            for own, sentence in zip(parts, sentences, strict=True)
        ]

    def save(self, path: StrPath) -> None:
        write_archive(path, _KIND, self.to_tree())

    def to_tree(self) -> Tree:
        return {
            "name": self.name,
            "tokenizer": self.pieces.definition,
            "marks": self.marks,
            "network": self.network.to_tree(),
            "checksum": self.checksum,
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> "Encoder":
        require_runtime()
        pieces, network = Pieces(tree["tokenizer"]), Network.from_tree(tree["network"])
        return cls(tree["name"], pieces, tuple(tree["marks"]), network, tree["checksum"]).tried()

    def tried(self) -> "Encoder":
        """Itself, once it has been seen to work."""
        if self.pieces.tokenizer.get_vocab_size() > len(self.network.table):
            raise ValueError("the encoder's tokenizer has more pieces than its table")
        try:
            self.encode([self.spell(["a"])])
        except Exception as error:  # the runtime's errors share no class
            raise ValueError(f"the encoder's weights do not fit together: {error}") from error
        return self


def _means(vectors: np.ndarray, sentence: Spelling) -> np.ndarray:
    counts = np.array([len(pieces) for pieces in sentence], np.int32)
    sums = np.add.reduceat(vectors, counts.cumsum() - counts)
    return (sums / counts[:, None].astype(np.float32)).astype(np.float16)


def _marks(pieces: Pieces) -> tuple[int, int, int]:
    for names in _MARKS:
        opening, closing, unknown = map(pieces.tokenizer.token_to_id, names)
        if opening is not None and closing is not None and unknown is not None:
            return opening, closing, unknown
    raise ValueError("its tokenizer has neither [CLS] nor <s>")


def _built(model: ModelFiles, layers: int | None, checksum: str) -> Encoder:
    with reading(model):
        config = checked_config(model)
        pieces = read_pieces(model)
        marks, network = _marks(pieces), read_network(model, config, layers)
        # Random pieces show the outlying components as well as text does, in any language.
        shape = 8, min(30, len(network.positions) - 2)
        drawn = np.random.default_rng(0).integers(min(10_000, len(network.table)), size=shape)
        examples = [[marks[0], *row, marks[1]] for row in drawn.tolist()]
        return Encoder(model.label, pieces, marks, quantised(network, examples), checksum).tried()


def _read(path: Path) -> Encoder:
    with opening_archive(path, _KIND) as (_, tree):
        return Encoder.from_tree(tree)


def load_encoder(
    source: str, layers: int | None = None, notify: Callable[[str], None] = lambda message: None
) -> Encoder:
    """The lower `layers` of hf:FOLDER or hf:NAME[@REVISION]. Their 8-bit form is cached."""
    require_runtime()  # before anything is downloaded
    model = find_model(source, notify)
    checksum = hashlib.sha256(f"{_RECIPE}:{layers}:{model.identity()}".encode()).hexdigest()[:32]
    return cached(
        f"encoders/{checksum}-{_SPELLING}.encoder", _read, lambda: _built(model, layers, checksum)
    )

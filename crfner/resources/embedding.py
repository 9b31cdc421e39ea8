"""Everything learnt about words from one unlabelled source, and the file that holds it."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from crfner.archive import Tree, is_archive, opening_archive, write_archive
from crfner.cache import built_name, cached, cached_file
from crfner.errors import error_at
from crfner.files import StrPath
from crfner.formats.lines import read_lines
from crfner.lazy import lazy_pattern
from crfner.resources.capitalisation import Capitalisation
from crfner.resources.cased import CasedWords, read_lexemes
from crfner.resources.clusters import (
    CLUSTER_COUNTS,
    Clusters,
    cluster_vectors,
    looks_like_brown,
    read_brown,
)
from crfner.resources.hub import find_model
from crfner.resources.huggingface import read_input_embeddings
from crfner.resources.pieces import CONTINUATION
from crfner.resources.vector_files import binary_format, looks_like_vectors, read_vectors
from crfner.resources.vectors import Vectors

UNITS = ("word", "character", "character-position")
MAX_DIMENSIONS = 256
MAX_WORDS = 200_000
_MAX_TABLE_BYTES = 32 * 2**20  # a model holds the whole table, at a byte for each component
_CHINESE_WORD = lazy_pattern("[\u4e00-\u9fff]{2,4}")
_CHINESE_DIMENSIONS = 128
_KIND = "embedding"
_RECIPE = 3  # raise this when the same source would build another embedding, to refresh caches


@dataclass(frozen=True, eq=False)
class Embedding:
    vectors: Vectors | None = None
    clusters: Clusters | None = None
    capitalisation: Capitalisation | None = None
    description: str = ""
    """Where it came from."""
    unit: str = "word"
    """What it is to be asked about: one of UNITS."""
    cased: CasedWords | None = None

    def save(self, path: StrPath) -> None:
        write_archive(path, _KIND, self.to_tree())

    def to_tree(self) -> Tree:
        tree: Tree = {"description": self.description, "unit": self.unit}
        for name in ("vectors", "clusters", "capitalisation", "cased"):
            if (part := getattr(self, name)) is not None:
                tree[name] = part.to_tree()
        return tree

    @classmethod
    def from_tree(cls, tree: Tree) -> "Embedding":
        if tree["unit"] not in UNITS:
            raise ValueError(f"unknown unit {tree['unit']!r}")
        vectors, clusters = tree.get("vectors"), tree.get("clusters")
        capitalisation, cased = tree.get("capitalisation"), tree.get("cased")
        return cls(
            None if vectors is None else Vectors.from_tree(vectors),
            None if clusters is None else Clusters.from_tree(clusters),
            None if capitalisation is None else Capitalisation.from_tree(capitalisation),
            str(tree["description"]),
            tree["unit"],
            None if cased is None else CasedWords.from_tree(cased),
        )


def source_kind(source: str, encoding: str | None = None) -> str:
    """One of "hf", "embedding", "vectors", "brown" and "text", judged by content."""
    if source.startswith("hf:"):
        return "hf"
    if os.path.isdir(source):
        raise error_at(source, None, f"is a folder; for a Hugging Face model write hf:{source}")
    if source == "-" or (os.path.exists(source) and not os.path.isfile(source)):
        return "text"  # looking into a pipe would use up its first lines
    if is_archive(source):
        return "embedding"
    if binary_format(source):
        return "vectors"
    lines = list(islice((line for _, line in read_lines(source, encoding) if line.strip()), 20))
    if looks_like_brown(lines):
        return "brown"
    return "vectors" if looks_like_vectors(lines) else "text"


def read_embedding(path: StrPath) -> Embedding:
    with opening_archive(path, _KIND) as (kind, tree):
        if kind != _KIND:
            raise error_at(
                path, None, f"is a crfner {kind} file, not an embedding from crfner embed"
            )
        return Embedding.from_tree(tree)


def _usual_dimensions(words: int) -> int:
    """Fewer for a very large table, in whole steps of 16."""
    return min(MAX_DIMENSIONS, 16 * max(1, _MAX_TABLE_BYTES // words // 16))


def _raw_vectors(
    source: str,
    notify: Callable[[str], None],
    encoding: str | None = None,
    max_words: int = MAX_WORDS,
) -> tuple[Vectors, str]:
    """Those of a hub model or a file of vectors, and where they came from."""
    if source.startswith("hf:"):
        model = find_model(source, notify)
        return read_input_embeddings(model), f"input embeddings of {model.label}"
    return read_vectors(source, encoding, max_words), f"vectors from {Path(source).name}"


def build_embedding(
    source: str,
    *,
    dimensions: int | None = None,
    clusters: Sequence[int] = CLUSTER_COUNTS,
    max_words: int = MAX_WORDS,
    encoding: str | None = None,
    seed: int = 0,
    notify: Callable[[str], None] = lambda message: None,
) -> Embedding:
    """Read a ready-made source. Raw vectors are reduced and clustered; the rest is kept as is."""
    kind, name = source_kind(source, encoding), Path(source).name
    if kind == "embedding":
        return read_embedding(source)
    if kind == "brown":
        return Embedding(None, read_brown(source, encoding), None, f"Brown clusters from {name}")
    if kind == "text":
        raise error_at(
            source,
            None,
            "holds neither vectors nor Brown clusters; if it is text, make an embedding from it "
            "with: crfner embed FILE -o OUTPUT",
        )
    vectors, description = _raw_vectors(source, notify, encoding, max_words)
    vectors = vectors.reduced(dimensions or _usual_dimensions(len(vectors)))
    return Embedding(vectors, cluster_vectors(vectors, clusters, seed), None, description)


def lexemes_file(clusters: Path, probabilities: Path, description: str) -> Path:
    """An embedding file in the cache, made once from these two tables of spaCy's."""
    name = built_name(clusters, [built_name(probabilities, _RECIPE, ""), description], ".emb")

    def build() -> Embedding:
        return Embedding(description=description, cased=read_lexemes(clusters, probabilities))

    return cached_file(name, read_embedding, build)


def _cache_name(source: str, recipe: object = _RECIPE) -> str:
    """Named after a hub model's commit, and after the content of anything local."""
    if not source.startswith("hf:"):
        return built_name(source, ["ready-made", recipe], ".emb")
    digest = hashlib.sha256(f"{find_model(source).identity()}:{recipe}".encode())
    return f"built/{digest.hexdigest()[:32]}.emb"


def load_embedding(
    source: StrPath, notify: Callable[[str], None] = lambda message: None
) -> Embedding:
    """A file from `crfner embed`, a file of vectors or Brown clusters, or hf:NAME_OR_DIR.

    Raw vectors are reduced and clustered with the defaults, once: the result is cached.
    """
    source = os.fspath(source)
    if source_kind(source) not in ("hf", "vectors"):
        return build_embedding(source)
    return cached(
        _cache_name(source), read_embedding, lambda: build_embedding(source, notify=notify)
    )


def _chinese_words(source: str, notify: Callable[[str], None]) -> Embedding:
    if source_kind(source) not in ("hf", "vectors"):
        cause = "is no file of word vectors; give one, or a Hugging Face model as hf:NAME"
        raise error_at(source, None, cause)
    vectors, description = _raw_vectors(source, notify)
    rows: dict[str, int] = {}
    for row, piece in enumerate(vectors.words):
        word = piece.removeprefix(CONTINUATION)
        # Chinese has no spaces, so of a word's two pieces, the one without a space is the usual.
        if _CHINESE_WORD.fullmatch(word) and (word != piece or word not in rows):
            rows[word] = row
    if not rows:
        raise error_at(source, None, "has no Chinese word of two to four characters")
    # Their own principal axes keep more of them than the whole table's would.
    chosen = Vectors(list(rows), vectors.take(list(rows.values()))).reduced(_CHINESE_DIMENSIONS)
    return Embedding(chosen, description=f"Chinese words among the {description}")


def load_chinese_words(
    source: str, notify: Callable[[str], None] = lambda message: None
) -> Vectors:
    """The words of two to four Chinese characters in hf:NAME_OR_DIR, or in a file of vectors."""
    name = _cache_name(source, ["Chinese words", _RECIPE])
    vectors = cached(name, read_embedding, lambda: _chinese_words(source, notify)).vectors
    assert vectors is not None
    return vectors

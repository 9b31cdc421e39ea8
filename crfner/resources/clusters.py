"""Word clusters at several granularities, from k-means over vectors or from a Brown paths file."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from crfner.archive import Tree
from crfner.errors import error_at
from crfner.files import StrPath
from crfner.formats.lines import read_lines
from crfner.resources.spelling import Vocabulary
from crfner.resources.vectors import Vectors, unit_length

CLUSTER_COUNTS = (64, 256, 1024)
BROWN_PREFIXES = (4, 6, 10, 20)  # the lengths of Ratinov and Roth (2009)

# Centres are fitted to this many words, the frequent ones; the rest join the nearest centre.
_FITTED_WORDS = 40_000
_KMEANS_ITERATIONS = 20
_BROWN_LINE = re.compile(r"([01]+)(?: *\t *| +)([^\t]*?[^\t ])(?:[ \t]+([0-9]{1,18}))?")


class Clusters:
    """`table[word, granularity]` indexes `names`, such as "k256=17" or "p4=0110"."""

    def __init__(self, words: Sequence[str], names: Sequence[str], table: np.ndarray) -> None:
        self._vocabulary = Vocabulary(words)
        self.names = Vocabulary(names).words
        self.table = table
        if table.dtype.kind not in "iu" or table.ndim != 2 or len(table) != len(words):
            raise ValueError(f"{len(words)} words do not fit a cluster table of {table.shape}")
        if not table.size or table.min() < 0 or table.max() >= len(names):
            raise ValueError("a word's cluster has no name")

    def __len__(self) -> int:
        return len(self._vocabulary)

    @property
    def index(self) -> object:
        return self._vocabulary.native

    @property
    def words(self) -> list[str]:
        return self._vocabulary.words

    @property
    def granularities(self) -> list[str]:
        return [self.names[index].partition("=")[0] for index in self.table[0]]

    def lookup(self, words: Sequence[str]) -> list[list[str]]:
        """For each word, its cluster at each granularity, coarsest first; none if it is unknown."""
        return [
            [] if row < 0 else [self.names[index] for index in self.table[row].tolist()]
            for row in self._vocabulary.rows(words).tolist()
        ]

    def neighbours(self, word: str, count: int = 10) -> list[str]:
        """The commonest other words of the word's finest cluster."""
        row = self._vocabulary.find(word)
        if row is None:
            return []
        members = np.flatnonzero(self.table[:, -1] == self.table[row, -1])
        return [self.words[member] for member in members[members != row][:count]]

    def to_tree(self) -> Tree:
        return {"words": self.words, "names": self.names, "table": self.table.astype(np.int32)}

    @classmethod
    def from_tree(cls, tree: Tree) -> "Clusters":
        return cls(tree["words"], tree["names"], tree["table"])


def cluster_vectors(
    vectors: Vectors, counts: Sequence[int] = CLUSTER_COUNTS, seed: int = 0
) -> Clusters:
    """K-means over the words' directions. A count is cut to half the number of words."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    rows = vectors.whole_words()
    points = unit_length(vectors.matrix[rows])
    fitted = points[:_FITTED_WORDS]
    names: list[str] = []
    columns = []
    # With several threads the order of k-means' sums, and so its result, varies from run to run.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # equal vectors leave clusters empty
        for count in sorted({max(1, min(count, len(fitted) // 2)) for count in counts}):
            # k-means++ seeding would take longer than all the iterations together.
            kmeans = KMeans(
                count, init="random", n_init=1, max_iter=_KMEANS_ITERATIONS, random_state=seed
            )
            columns.append(len(names) + kmeans.fit(fitted).predict(points))
            names += [f"k{count}={cluster}" for cluster in range(count)]
    return Clusters([vectors.words[row] for row in rows], names, np.stack(columns, axis=1))


def looks_like_brown(lines: list[str]) -> bool:
    """Whether most of these opening lines are a bit string, a word and perhaps a count."""
    rows = [line.split() for line in lines]
    # The word must be no number, or the header of a word2vec file, "100 50", would pass.
    matching = sum(
        len(row) in (2, 3) and not row[0].strip("01") and bool(row[1].strip("0123456789.-"))
        for row in rows
    )
    return 2 * matching >= len(rows) > 0


def read_brown(path: StrPath, encoding: str | None = None) -> Clusters:
    """Read a `paths` file: a bit string, a word and an optional count on each line."""
    paths: dict[str, str] = {}
    counts: dict[str, int] = {}
    for number, line in read_lines(path, encoding):
        if not line.strip():
            continue
        entry = _BROWN_LINE.fullmatch(line.strip(" \t")) if len(line) < 10_000 else None
        # Only between tabs can a word hold a space; otherwise what follows it is a bad count.
        if entry is None or (" " in entry[2] and "\t" not in line):
            cause = f"expected a path of 0s and 1s, a word and a count, not {line[:60]!r}"
            raise error_at(path, number, f"{cause}; repair or remove this line")
        bits, word, count = entry.groups()
        counts[word] = int(count or 0)
        if paths.setdefault(word, bits) != bits:
            raise error_at(path, number, f"{word!r} already has another path; keep one of them")
    if not paths:
        raise error_at(path, None, "holds no clusters")
    names: dict[str, int] = {}
    row_of = {bits: row for row, bits in enumerate(dict.fromkeys(paths.values()))}
    rows = [
        [names.setdefault(f"p{n}={bits[:n]}", len(names)) for n in BROWN_PREFIXES]
        for bits in row_of
    ]
    words = sorted(paths, key=counts.__getitem__, reverse=True)
    return Clusters(words, list(names), np.array(rows)[[row_of[paths[word]] for word in words]])

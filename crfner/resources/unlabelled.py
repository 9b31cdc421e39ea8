"""Learning vectors, clusters and capitalisation from unlabelled text."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from crfner.errors import CrfnerError, option
from crfner.files import StrPath
from crfner.formats.source import Options
from crfner.formats.streaming import read_texts
from crfner.resources.capitalisation import Capitalisation, CapitalisationCounter
from crfner.resources.clusters import CLUSTER_COUNTS, cluster_vectors
from crfner.resources.embedding import MAX_WORDS, Embedding
from crfner.resources.spelling import canonical, zero_digits
from crfner.resources.vector_files import require_gensim
from crfner.resources.vectors import Vectors

METHODS = ("word2vec", "fasttext")
_LONGEST_SENTENCE = 10_000  # gensim ignores tokens beyond this
_FASTTEXT_BUCKETS = 500_000  # a quarter of fastText's own, which costs 800 MB at 100 dimensions

Splitter = Callable[[str], list[str]]


def _sentences(
    paths: Sequence[StrPath], split: Splitter, options: Options | None
) -> Iterator[list[str]]:
    for path in paths:
        for text in read_texts(path, options):
            tokens = split(text)
            for start in range(0, len(tokens), _LONGEST_SENTENCE):
                yield tokens[start : start + _LONGEST_SENTENCE]


def count_capitalisation(
    paths: Sequence[StrPath], split: Splitter, options: Options | None = None
) -> Capitalisation | None:
    counter = CapitalisationCounter()
    for tokens in _sentences(paths, split, options):
        counter.add(tokens)
    return counter.result()


class _Epochs:
    """Replays tokens from a scratch file, so that text is split once and never held in memory."""

    def __init__(self, path: Path, renamed: dict[str, str], tick: Callable[[], None]) -> None:
        self._path, self._renamed, self._tick = path, renamed, tick

    def __iter__(self) -> Iterator[list[str]]:
        with open(self._path, encoding="utf-8", errors="surrogatepass") as stream:
            for line in stream:
                tokens = line.split()
                self._tick()
                yield list(map(self._renamed.get, tokens, tokens))


def train_embedding(
    paths: Sequence[StrPath],
    split: Splitter,
    *,
    unit: str = "word",
    method: str = "word2vec",
    dimensions: int = 100,
    window: int = 3,
    epochs: int = 5,
    min_count: int = 3,
    max_words: int = MAX_WORDS,
    clusters: Sequence[int] = CLUSTER_COUNTS,
    options: Options | None = None,
    seed: int = 0,
    jobs: int = 1,
    progress: Callable[[int, int, str], None] | None = None,
) -> Embedding:
    """Train skip-gram vectors on the documents in the files, and cluster them.

    The seed fixes the result only when `jobs` is 1: gensim's threads race by design.
    """
    if method not in METHODS:
        raise CrfnerError(f"unknown method {method!r}; choose {' or '.join(METHODS)}")
    names = ", ".join(Path(path).name for path in paths)
    way_out = f"features that train none: {option('features', 'vectors')}"
    require_gensim(f"training vectors on {names}", way_out)
    from gensim.models import FastText, Word2Vec

    capitalisation = CapitalisationCounter()
    counts: Counter[str] = Counter()
    sentence_count = replayed = 0

    def tick() -> None:
        nonlocal replayed
        replayed += 1
        if progress and replayed % 1000 == 0:
            progress(replayed, epochs * sentence_count, "sentences")

    with tempfile.TemporaryDirectory(prefix="crfner-") as folder:
        scratch = Path(folder) / "tokens"
        with open(scratch, "w", encoding="utf-8", errors="surrogatepass") as stream:
            for tokens in _sentences(paths, split, options):
                if unit == "word":
                    capitalisation.add(tokens)
                line = " ".join(
                    map(str.lower if unit == "character-position" else canonical, tokens)
                )
                counts.update(line.split())
                stream.write(line + "\n")
                sentence_count += 1
        # Common numbers, such as a highway's, keep their own vectors. Rare ones pool by shape.
        rare = [word for word, n in counts.items() if n < min_count and not word.isalpha()]
        renamed = {word: zero_digits(word) for word in rare}
        for word, shape in renamed.items():
            count = counts.pop(word)
            counts[shape] += count
        frequent = {word: n for word, n in counts.most_common(max_words) if n >= min_count}
        if len(frequent) < 2:
            raise CrfnerError(
                f"{names}: fewer than two tokens occur {min_count} times; give more text or a "
                f"lower {option('min_count')}"
            )
        settings = {"vector_size": dimensions, "window": window, "min_count": 1, "sg": 1}
        if method == "fasttext":
            model = FastText(**settings, seed=seed, workers=jobs, bucket=_FASTTEXT_BUCKETS)
        else:
            model = Word2Vec(**settings, seed=seed, workers=jobs)
        model.build_vocab_from_freq(frequent)
        model.train(_Epochs(scratch, renamed, tick), total_examples=sentence_count, epochs=epochs)

    vectors = Vectors(model.wv.index_to_key, model.wv.vectors).reduced(dimensions)
    description = f"{method} skip-gram on {counts.total():,} tokens of {names}"
    grouped = cluster_vectors(vectors, clusters, seed)
    return Embedding(vectors, grouped, capitalisation.result(), description, unit)

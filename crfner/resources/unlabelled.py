"""Learning vectors, clusters and capitalisation from unlabelled text."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from crfner.errors import CrfnerError, option
from crfner.files import StrPath
from crfner.formats.source import Options
from crfner.formats.streaming import read_texts
from crfner.resources.capitalisation import Capitalisation, CapitalisationCounter
from crfner.resources.cased import CasedWords, log_shares
from crfner.resources.clusters import CLUSTER_COUNTS, cluster_vectors
from crfner.resources.embedding import MAX_WORDS, Embedding
from crfner.resources.spelling import canonical, zero_digits
from crfner.resources.vector_files import require_gensim
from crfner.resources.vectors import Vectors, unit_length

METHODS = ("word2vec", "fasttext")
_LONGEST_SENTENCE = 10_000  # gensim ignores tokens beyond this
_FASTTEXT_BUCKETS = 500_000  # a quarter of fastText's own, which costs 800 MB at 100 dimensions
_SENTENCES_AT_ONCE = 20_000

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


def _cased_words(
    text: Path, vectors: Vectors, counts: Counter[str], clusters: Sequence[int], seed: int
) -> CasedWords:
    """Cluster the counted forms in a file of tokens, without training again.

    A form is described by its word's vector, and by the mean vectors of the tokens just before and
    just after it. Those differ between "Bush" and "bush", as the company that they keep does.
    """
    from scipy.sparse import coo_array

    forms = [form for form, _ in counts.most_common()]
    own, rows = vectors.lookup(forms), {form: row for row, form in enumerate(forms)}
    before, after = np.zeros_like(own), np.zeros_like(own)
    with open(text, encoding="utf-8", errors="surrogatepass") as stream:
        while lines := list(islice(stream, _SENTENCES_AT_ONCE)):
            ids = np.array([rows.get(token, -1) for line in lines for token in (*line.split(), "")])
            pairs = np.stack([ids[:-1], ids[1:]])[:, (ids[:-1] >= 0) & (ids[1:] >= 0)]
            ones = np.ones(pairs.shape[1], np.float32)
            followed = coo_array((ones, tuple(pairs)), shape=(len(forms),) * 2).tocsr()
            before += followed.T @ own
            after += followed @ own
    described = Vectors(forms, np.hstack([own, unit_length(before), unit_length(after)]))
    found = cluster_vectors(described.reduced(vectors.dim), clusters, seed).lookup(forms)
    return CasedWords.of(log_shares(counts), dict(zip(forms, map(tuple, found), strict=True)))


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
    forms: Counter[str] = Counter()
    sentence_count = replayed = 0

    def tick() -> None:
        nonlocal replayed
        replayed += 1
        if progress and replayed % 1000 == 0:
            progress(replayed, epochs * sentence_count, "sentences")

    with tempfile.TemporaryDirectory(prefix="crfner-") as folder:
        scratch, as_written = Path(folder) / "tokens", Path(folder) / "forms"
        with (
            open(scratch, "w", encoding="utf-8", errors="surrogatepass") as stream,
            open(as_written, "w", encoding="utf-8", errors="surrogatepass") as cased_stream,
        ):
            for tokens in _sentences(paths, split, options):
                if unit == "word":
                    capitalisation.add(tokens)
                    written = " ".join(tokens)
                    forms.update(written.split())
                    cased_stream.write(written + "\n")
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
        capitals, cased = capitalisation.result(), None
        forms = Counter({form: n for form, n in forms.most_common(max_words) if n >= min_count})
        if capitals and len(forms) > 1:
            cased = _cased_words(as_written, vectors, forms, clusters, seed)

    description = f"{method} skip-gram on {counts.total():,} tokens of {names}"
    grouped = cluster_vectors(vectors, clusters, seed)
    return Embedding(vectors, grouped, capitals, description, unit, cased)

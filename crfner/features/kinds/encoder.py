"""What each token means in its sentence: its vector in a frozen, pretrained encoder."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crfner.archive import Tree
from crfner.crf.rows import ranges, starts_of
from crfner.crf.threads import Threads
from crfner.errors import CrfnerError
from crfner.features.resource import Context, Resource, ResourceSpec
from crfner.features.stream import Stream
from crfner.features.views import Coded, Group, View
from crfner.features.workload import current_workload, workload
from crfner.resources.encoder.encoder import Encoder, load_encoder
from crfner.resources.encoder.vector_cache import encode_once

Sentences = Sequence[Sequence[str]]
_TOKENS_PER_JOB = 500  # under a second's work, so that progress moves and Ctrl-C is heard
_MEASURED_TOKENS = 10_000
_MEAN_LENGTH = 5.0  # of a vector; about that of the sparse features of a token
_PASSAGE_PIECES = 254  # with its two marks, half of what most encoders take


def _jobs(sentences: Sentences) -> Iterator[list[int]]:
    """Sentences of like length, which the runtime can batch. Empty ones are left out."""
    job, tokens = [], 0
    for index in sorted(range(len(sentences)), key=lambda index: -len(sentences[index])):
        if sentences[index]:
            job.append(index)
            tokens += len(sentences[index])
        if tokens >= _TOKENS_PER_JOB:
            yield job
            job, tokens = [], 0
    if job:
        yield job


def _encode_each(
    encoder: Encoder,
    sentences: Sentences,
    by_character: bool,
    take: Callable[[int, np.ndarray], None],
) -> None:
    """Hand each sentence's index and vectors to `take`, as the current workload allows."""
    allowed, lock = current_workload(), threading.Lock()
    done, total = 0, sum(map(len, sentences))

    def work(job: list[int]) -> None:
        nonlocal done
        spelt = [encoder.spell(sentences[index], by_character) for index in job]
        results = encode_once(encoder, spelt) if allowed.cached else encoder.encode(spelt)
        for index, vectors in zip(job, results, strict=True):
            take(index, vectors)
        with lock:
            done += sum(map(len, spelt))
            if allowed.progress:
                allowed.progress(done, total, "tokens encoded")

    threads = Threads(allowed.jobs)
    threads.map(work, list(_jobs(sentences)))


def encode_all(encoder: Encoder, sentences: Sentences, by_character: bool) -> np.ndarray:
    """A float32 row for each token."""
    found: dict[int, np.ndarray] = {}
    _encode_each(encoder, sentences, by_character, found.__setitem__)
    return np.concatenate([found[index] for index in sorted(found)], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class EncoderViews(Resource):
    encoder: Encoder
    by_character: bool
    mean: np.ndarray
    gain: np.ndarray
    """A vector is (the encoder's - mean) * gain, so its components vary alike about zero."""
    passage: int = 0
    """Consecutive sentences of a document are read together, up to this many pieces."""
    kind = "encoder"
    option_names = ("layers",)
    is_slow = True

    @classmethod
    def open(cls, spec: ResourceSpec, context: Context) -> Self:
        layers, by_character = spec.options.get("layers"), context.tokenizer.by_character
        if layers is not None and (type(layers) is not int or layers < 1):
            raise CrfnerError(f"an encoder's layers must be a whole number from 1, not {layers!r}")
        encoder = load_encoder(spec.sources[0], layers, context.notify)
        name, layers = encoder.name.partition("@")[0], len(encoder.network.layers)
        context.notify(f"Using the lowest {layers} layers of {name} as the encoder.")

        sentences = [sentence.tokens for sentence in context.sentences]
        sample = sentences[:: 1 + sum(map(len, sentences)) // _MEASURED_TOKENS]
        with workload(cached=True):
            vectors = encode_all(encoder, sample, by_character)
        spread = np.maximum(vectors.std(axis=0), 0.01) * np.sqrt(vectors.shape[1], dtype=np.float32)
        return cls(encoder, by_character, vectors.mean(axis=0), _MEAN_LENGTH / spread)

    @classmethod
    def usual_groups(cls, name: str, source: str) -> dict[str, list[str]]:
        return {name: [f"{name}.vector"]}

    def with_documents(self, read: bool) -> Self:
        most = min(_PASSAGE_PIECES, self.encoder.width)
        return replace(self, passage=most if read else 0)

    def _passages(self, stream: Stream) -> Iterator[Sequence[str]]:
        """The stream's tokens, in the runs that are encoded together. Each token is in just one,
        so its neighbours cost only a wider attention."""
        if not self.passage or stream.documents is None:
            yield from stream.sentences
            return
        tokens: list[str] = []
        room, last = 0, -1
        for sentence, document in zip(stream.sentences, stream.documents.tolist(), strict=True):
            pieces = sum(map(len, self.encoder.spell(sentence, self.by_character)))
            if document < 0 or document != last or pieces > room:
                yield tokens
                tokens, room, last = [], self.passage, document
            tokens += sentence
            room -= pieces
        yield tokens

    def _vectors(self, stream: Stream) -> Coded:
        """Row 0, for the edges, is zeros. A passage that is repeated has its rows once.

        Training holds this table throughout. In float16, a million tokens take 1.5 GB.
        """
        numbers: dict[tuple[str, ...], int] = {}
        order = [numbers.setdefault(tuple(each), len(numbers)) for each in self._passages(stream)]
        lengths = np.fromiter(map(len, numbers), np.int32, len(numbers))
        starts = 1 + starts_of(lengths)
        table = np.zeros((starts[-1], len(self.mean)), np.float16)

        def take(index: int, vectors: np.ndarray) -> None:
            table[starts[index] : starts[index + 1]] = (vectors - self.mean) * self.gain

        _encode_each(self.encoder, list(numbers), self.by_character, take)
        return Coded(stream.spread(ranges(starts[order], lengths[order])), table)

    def views(self, others: Mapping[str, View]) -> dict[str, View]:
        return {"vector": self._vectors}

    def to_tree(self, used: set[str]) -> Tree:
        return vars(self) | {"encoder": self.encoder.to_tree()}

    @classmethod
    def from_tree(cls, tree: Tree, groups: Sequence[Group]) -> Self:
        encoder = Encoder.from_tree(tree["encoder"])
        return cls(
            encoder, tree["by_character"], tree["mean"], tree["gain"], tree.get("passage", 0)
        )

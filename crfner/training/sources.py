"""Opening the resources that a feature set names.

A source is a path, or one of: "bundled"; "training", for the training corpus itself; hf:NAME;
data:NAME, which `crfner data` can download; prepared:PATH, under $CRFNER_DATA if it is there.
"""

import hashlib
import json
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from crfner.bundled import bundled_folder
from crfner.corpus.datasets import cache_folder, dataset_files, prepared_file
from crfner.corpus.reading import read
from crfner.corpus.sentence import Sentence
from crfner.corpus.text import read_lines
from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import CrfnerError, CrfnerWarning, error_at
from crfner.features.feature_set import FeatureSet, ResourceSpec
from crfner.features.phrases import Phrases
from crfner.features.variety import Variety
from crfner.features.views import Resource
from crfner.features.word_resources import EmbeddingViews, WordLists
from crfner.files import make_folder
from crfner.model.base import Model, parts_of
from crfner.model.loading import load
from crfner.model.segmenter import Segmenter, SegmenterViews, segmenter_in
from crfner.resources.embedding import Embedding, load_embedding, position_tokens, source_kind
from crfner.resources.lexicon import read_lexicon

Notify = Callable[[str], None]
_PREPARED = "prepared:"
_RECIPE = 1  # raise this when the same sources would build something else, to refresh caches


def _why_absent(spec: ResourceSpec) -> str | None:
    relatives = [s.removeprefix(_PREPARED) for s in spec.sources if s.startswith(_PREPARED)]
    if missing := [relative for relative in relatives if not prepared_file(relative)]:
        return f"$CRFNER_DATA does not hold {missing[0]}"
    if spec.optional:
        try:
            load_embedding(spec.sources[0])
        except CrfnerError:
            return f"{spec.sources[0]} could not be fetched"
    return None


def available(features: FeatureSet) -> FeatureSet:
    """The set without the groups whose prepared or optional resources are not to be had."""
    needed = features.needed_resources()
    absent = {name: why for name, spec in needed.items() if (why := _why_absent(spec))}
    lost = [name for name in features.groups if absent.keys() & features.needed_resources([name])]
    if lost:
        reasons = "; ".join(dict.fromkeys(absent.values()))
        message = f"training without the groups {', '.join(lost)}: {reasons}"
        warnings.warn(message, CrfnerWarning, stacklevel=2)
    return features.without(lost)


def prepared_sources(features: FeatureSet) -> list[str]:
    """The files that the set uses and that nobody can download."""
    sources = (source for spec in features.needed_resources().values() for source in spec.sources)
    return sorted({s.removeprefix(_PREPARED) for s in sources if s.startswith(_PREPARED)})


@dataclass(frozen=True)
class Opener:
    """Opens resources for one training corpus. What takes long to build is cached by content."""

    sentences: Sequence[Sentence]
    tokenizer: Tokenizer
    train_segmenter: Callable[[Sequence[Sentence]], Model]
    notify: Notify

    def open_all(self, features: FeatureSet) -> dict[str, Resource]:
        resources: dict[str, Resource] = {}
        for name, spec in features.needed_resources().items():
            resources[name] = self._open(spec, resources)
        return resources

    def _open(self, spec: ResourceSpec, earlier: Mapping[str, Resource]) -> Resource:
        source = spec.sources[0]
        if spec.kind == "lists":
            if source != "bundled":
                raise CrfnerError(
                    f'lists must be "bundled"; for a file, write lexicon = "{source}"'
                )
            return WordLists.bundled()
        if spec.kind == "lexicon":
            return self._lexicon(spec.sources)
        if spec.kind == "variety":
            return Variety.count([text for each in spec.sources for text in self._texts(each)])
        if spec.kind == "segmenter":
            return SegmenterViews(self._segmenter(source))
        return EmbeddingViews(self._embedding(self._path(source), spec.of, earlier), spec.of)

    def _path(self, source: str) -> str:
        if source.startswith("data:"):
            return str(
                next(iter(dataset_files(source.removeprefix("data:"), self.notify).values()))
            )
        if source.startswith(_PREPARED):
            return str(prepared_file(source.removeprefix(_PREPARED)))
        return source

    def _texts(self, source: str) -> list[Sequence[str]]:
        if source == "training":
            return [sentence.tokens for sentence in self.sentences]
        return [self._split(line) for _, line in read_lines(self._path(source))]

    def _split(self, text: str) -> Sequence[str]:
        return "".join(text.split()) if self.tokenizer.by_character else self.tokenizer.split(text)

    def _lexicon(self, sources: Sequence[str]) -> Phrases:
        if "training" in sources:
            if len(sources) > 1:
                raise CrfnerError('a lexicon of "training" takes no files; list those apart')
            return Phrases.from_labels(self.sentences, None)
        lexicons = [read_lexicon(self._path(source)) for source in sources]
        return Phrases.build(
            [self._split(phrase) for lexicon in lexicons for phrase in lexicon.phrases],
            [
                kind or stem
                for stem, lexicon in zip((Path(s).stem for s in sources), lexicons, strict=True)
                for kind in lexicon.types
            ],
        )

    def _segmenter(self, source: str) -> Segmenter:
        if not self.tokenizer.by_character:
            raise CrfnerError("a segmenter's features need a corpus with a character in each token")
        if source.startswith("data:"):
            corpus = self._path(source)
            sets = [path.read_text("utf-8") for path in bundled_folder("features").glob("segment*")]
            source = str(_cache_path(corpus, sets, ".crfner"))
            if not os.path.exists(source):
                self.notify(f"Training a segmenter on {corpus}; it is kept for later runs.")
                self.train_segmenter(read(corpus, format="segmented")).save(source)
        segmenter = segmenter_in(load(self._path(source)))
        if segmenter is None:
            raise error_at(source, None, "is not a segmenter; train one with --task segment")
        return segmenter

    def _embedding(self, path: str, of: str | None, earlier: Mapping[str, Resource]) -> Embedding:
        if source_kind(path) != "text":
            return load_embedding(path)
        segmenter = None
        unit = "character" if self.tokenizer.by_character else "word"
        recipe: object = self.tokenizer.to_json()
        if of is not None:
            owner, _, view = of.partition(".")
            resource = earlier.get(owner)
            if not isinstance(resource, SegmenterViews) or view not in ("word", "position"):
                raise CrfnerError(
                    f"an embedding can be of a segmenter's word or position, not {of}"
                )
            segmenter = resource.segmenter
            unit = "word" if view == "word" else "character-position"
            recipe = [view, hashlib.sha256(parts_of(segmenter).weights.data).hexdigest()]
        cached = _cache_path(path, recipe, ".emb")
        if not cached.exists():
            from crfner.resources.unlabelled import train_embedding

            self.notify(f"Training {unit} vectors on {path}; they are kept for later runs.")
            if segmenter is None:
                train_embedding([path], self.tokenizer.split, unit=unit).save(cached)
            else:
                with _segmented(path, segmenter, positions=unit != "word") as tokens:
                    train_embedding([tokens], str.split, unit=unit).save(cached)
        return load_embedding(cached)


@contextmanager
def _segmented(path: str, segmenter: Segmenter, positions: bool) -> Iterator[Path]:
    """A scratch copy of a text, split in batches: ten times quicker than a line at a time."""
    lines = (line for _, line in read_lines(path))
    with tempfile.TemporaryDirectory(prefix="crfner-") as folder:
        scratch = Path(folder) / Path(path).name.removesuffix(".gz")
        with open(scratch, "w", encoding="utf-8") as stream:
            while batch := list(islice(lines, 2000)):
                for words in segmenter.segment_many(batch):
                    stream.write(" ".join(position_tokens(words) if positions else words) + "\n")
        yield scratch


def _cache_path(source: str, recipe: object, suffix: str) -> Path:
    with open(source, "rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(json.dumps([_RECIPE, recipe]).encode())
    return make_folder(cache_folder() / "built") / f"{digest.hexdigest()[:32]}{suffix}"

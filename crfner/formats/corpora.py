"""Reading the several corpora of one job: with the same options, and for the same task."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from crfner.corpus.corpus import Corpus, joined
from crfner.corpus.schemes import PLAIN
from crfner.corpus.type_map import TypeMap, with_types_mapped
from crfner.errors import CrfnerError, error_at, option
from crfner.files import StrPath
from crfner.formats.lines import STDIN
from crfner.formats.reading import as_segmented, read_source, warn_if_plain_tags
from crfner.formats.source import Options, Source, Use


@dataclass(frozen=True)
class CorpusReader:
    """Reads files with the options that the user gave."""

    options: Options
    use: Use = Use.TRAINING
    paths: set[StrPath] = field(default_factory=set, compare=False)
    """Those read so far, by this reader and by those made from it."""

    @property
    def gold(self) -> "CorpusReader":
        """For a file to score against."""
        return replace(self, use=Use.GOLD)

    @property
    def predictions(self) -> "CorpusReader":
        """For a file of which, if `tag` wrote it, the predictions are wanted."""
        return replace(self, use=Use.PREDICTIONS)

    def with_defaults(self, **defaults: Any) -> Options:
        """`defaults` are keywords of `read`, for the options that the user left out."""
        unset = {name: value for name, value in defaults.items() if not getattr(self.options, name)}
        return replace(self.options, **unset)

    def __call__(self, path: StrPath, **defaults: Any) -> Corpus:
        if path == STDIN and path in self.paths:
            raise CrfnerError("stdin (-) can stand for only one of the files")
        self.paths.add(path)
        corpus = read_source(Source(path, self.with_defaults(**defaults), use=self.use))
        return as_segmented(corpus) if defaults.get("format") == "segmented" else corpus

    def conlleval(self, path: StrPath, **defaults: Any) -> tuple[Corpus, Corpus]:
        from crfner.formats.pairing import read_conlleval  # tagging must start quickly

        gold, predicted = read_conlleval(path, self.with_defaults(**defaults))
        if defaults.get("format") == "segmented":
            return as_segmented(gold), as_segmented(predicted)
        return gold, predicted


def in_mode(corpus: Corpus, mode: str) -> Corpus:
    if mode == "conlleval":
        return corpus
    return replace(corpus, sentences=[sentence.strict() for sentence in corpus])


def reading_for(read_corpus: CorpusReader, task: str | None) -> dict[str, str]:
    """The keywords of `read` that a task implies."""
    scheme = read_corpus.options.scheme
    if task and scheme and (scheme == PLAIN) != (task == "tags"):
        raise CrfnerError(f"{option('scheme', scheme)} does not go with the task {task}")
    return {"segment": {"format": "segmented"}, "tags": {"scheme": PLAIN}}.get(task or "", {})


def read_for_task(read_corpus: CorpusReader, path: str, task: str | None) -> Corpus:
    """With no `task`, the file decides."""
    corpus = read_corpus(path, **reading_for(read_corpus, task))
    if task is None and read_corpus.options.scheme is None:
        warn_if_plain_tags(corpus)
    if corpus.format == "segmented" and task == "ner":
        cause = f"is segmented text, without entities; it suits only {option('task', 'segment')}"
        raise error_at(corpus.path, None, cause)
    return corpus


def task_as_read(corpus: Corpus) -> str:
    """The task for which to read the files that go with this one."""
    if corpus.format == "segmented":
        return "segment"
    return "tags" if corpus.scheme == PLAIN else "ner"


def read_splits(
    read_corpus: CorpusReader,
    train_paths: Sequence[str],
    task: str | None = None,
    type_names: TypeMap | None = None,
    **other_paths: str | None,
) -> dict[str, Corpus]:
    """The training files as one corpus, "train", and whichever others were given, by name."""
    first = read_for_task(read_corpus, train_paths[0], task)
    task = task_as_read(first)
    rest = [read_for_task(read_corpus, path, task) for path in train_paths[1:]]
    corpora = {"train": joined([first, *rest])}
    for name, path in other_paths.items():
        if path is not None:
            corpora[name] = read_for_task(read_corpus.gold, path, task)
    return with_types_mapped(corpora, type_names or {})

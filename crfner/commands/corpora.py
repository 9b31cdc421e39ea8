"""Reading the corpora that a model is trained or scored on: their task, and `--map`."""

from collections.abc import Sequence

import click

from crfner.commands.options import CorpusReader
from crfner.corpus.corpus import Corpus, joined
from crfner.corpus.schemes import PLAIN
from crfner.corpus.type_map import TypeMap, with_types_mapped
from crfner.errors import error_at
from crfner.formats.reading import warn_if_plain_tags
from crfner.model.tasks import TASKS


def parse_map(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> TypeMap:
    names: dict[str, str] = {}
    for pair in (pair for value in values for pair in value.split(",")):
        old, _equals, new = (part.strip() for part in pair.partition("="))
        if not old or not new:
            raise click.BadParameter(f"{pair!r} is not FROM=TO, such as LOC=location")
        if names.setdefault(old, new) != new:
            raise click.BadParameter(f"{old} is mapped to both {names[old]} and {new}")
    return names


map_option = click.option(
    "--map",
    "type_names",
    metavar="FROM=TO,...",
    multiple=True,
    callback=parse_map,
    help="Rename or merge types, as in CITY=LOC,STATE=LOC. MISC=O drops one.",
)
task_option = click.option(
    "--task",
    type=click.Choice(list(TASKS)),
    help="Find entities (ner), split text into words (segment), or give every token one tag, such "
    "as its part of speech (tags).  [default: ner, unless the text is segmented]",
)


def reading_for(read_corpus: CorpusReader, task: str | None) -> dict[str, str]:
    """The keywords of `read` that a task implies."""
    scheme = read_corpus.options.scheme
    if task and scheme and (scheme == PLAIN) != (task == "tags"):
        raise click.UsageError(f"--scheme {scheme} does not go with the task {task}")
    return {"segment": {"format": "segmented"}, "tags": {"scheme": PLAIN}}.get(task or "", {})


def read_for_task(read_corpus: CorpusReader, path: str, task: str | None) -> Corpus:
    """With no `task`, the file decides."""
    corpus = read_corpus(path, **reading_for(read_corpus, task))
    if task is None and read_corpus.options.scheme is None:
        warn_if_plain_tags(corpus)
    if corpus.format == "segmented" and task == "ner":
        cause = "is segmented text, without entities; it suits only a model of --task segment"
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

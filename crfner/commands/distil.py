"""`crfner distil`."""

import os
import re
from collections.abc import Iterator
from typing import Any

import click

from crfner.commands import models, options
from crfner.commands.options import CorpusReader
from crfner.commands.scores import print_paragraph, print_tables
from crfner.commands.terminal import note, print_json, progress_bar
from crfner.corpus.type_map import TypeMap, mapped_corpus
from crfner.errors import CrfnerError, error_at
from crfner.experiments.distillation import TOKEN_LIMIT, distil, judge
from crfner.experiments.teachers import open_teacher
from crfner.files import check_writable
from crfner.formats.corpora import read_splits
from crfner.formats.detection import FORMATS, TEXT
from crfner.formats.lines import STDIN
from crfner.formats.reading import looks_like_plain_tags
from crfner.formats.source import Options
from crfner.formats.streaming import Documents, Passage
from crfner.reporting.distillation import verdict_json, verdict_table, verdict_words
from crfner.training.corpus import training_corpus
from crfner.training.feature_choice import choose_features


def _documents(path: str, own: Options) -> Iterator[Passage]:
    """TEXT has options of its own, since it is seldom laid out as the labelled files are."""
    try:
        yield from Documents(path, own)
    except CrfnerError as error:
        raise CrfnerError(
            re.sub("--text-(?=column)|--(?=format)", "--plain-", str(error))
        ) from error


@click.command("distil")
@click.argument("teacher_name", metavar="TEACHER")
@click.argument("text_path", metavar="TEXT")
@click.option(
    "--train",
    "train_paths",
    required=True,
    multiple=True,
    metavar="TRAIN",
    help="The labelled sentences. Repeatable.",
)
@models.output_option
@click.option("--dev", "dev_path", metavar="DEV", help="Measure on this whether teaching helped.")
@click.option(
    "--exclude",
    multiple=True,
    metavar="FILE",
    help="Your test set: its texts are left out of TEXT, as those of DEV are. Repeatable.",
)
@click.option(
    "--features",
    metavar="SET",
    help="The student's: default, vectors, another bundled set or a TOML file.  [default: default]",
)
@models.groups_option
@models.lexicon_option
@models.embedding_option
@models.settings_option
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=TOKEN_LIMIT,
    metavar="TOKENS",
    show_default=True,
    help="The teacher labels no more of TEXT than this.",
)
@options.map_option
@click.option(
    "--device", default="auto", show_default=True, help="For a neural teacher: cpu, cuda."
)
@click.option("--plain-column", metavar="NAME|N", help="As --text-column, but for TEXT.")
@click.option(
    "--plain-format",
    type=click.Choice([TEXT, *FORMATS]),
    help="As --format, but for TEXT.  [default: detected]",
)
@options.corpus_options
@options.seed_option
@options.jobs_option
@options.json_option
def command(
    teacher_name: str,
    text_path: str,
    train_paths: tuple[str, ...],
    output: str,
    dev_path: str | None,
    exclude: tuple[str, ...],
    features: str | None,
    lexicons: tuple[str, ...],
    embeddings: tuple[str, ...],
    settings: dict[str, Any],
    limit: int,
    type_names: TypeMap,
    device: str,
    plain_column: str | None,
    plain_format: str | None,
    read_corpus: CorpusReader,
    seed: int,
    jobs: int,
    as_json: bool,
) -> None:
    """Teach a fast model with plain text that a slow one labels.

    TEACHER is any system that `compare` takes, such as a model trained with --features contextual,
    or hf:NAME_OR_DIR. TEXT is raw text with a document a line, a table, JSON Lines or a corpus; it
    should be like the text that you will tag. The teacher's labels are kept, so an interrupted run
    goes on from where it stopped.
    """
    inputs = (teacher_name, text_path, *train_paths, dev_path, *exclude)
    if inputs.count(STDIN) > 1:
        raise click.UsageError("stdin (-) can stand for only one of the files")
    check_writable(output)
    given = read_splits(read_corpus, train_paths, "ner", dev=dev_path)
    if read_corpus.options.scheme is None and looks_like_plain_tags(given["train"]):
        cause = "has a plain tag, such as a part of speech, on every token; distil is for entities"
        raise error_at(given["train"].path, None, cause)
    corpora = {name: mapped_corpus(each, type_names) for name, each in given.items()}
    corpus, dev = training_corpus(corpora["train"]), corpora.get("dev")
    chosen = choose_features(features, corpus, models.own_groups())
    chosen = models.with_sources(chosen, lexicons, embeddings).with_settings(settings)
    encoding = read_corpus.options.encoding
    teacher = open_teacher(
        teacher_name,
        corpus.sentences,
        groups=models.own_groups(),
        read_corpus=CorpusReader(Options(encoding=encoding)).predictions,
        device=device,
        jobs=jobs,
    )
    documents = _documents(text_path, Options(plain_format, encoding, text_column=plain_column))
    excluded = (text for path in exclude for text in Documents(path, read_corpus.options))
    with models.training_progress("Teaching") as progress:
        student, untaught, plain = distil(
            teacher,
            documents,
            corpus,
            dev,
            chosen,
            map=type_names,
            exclude=excluded,
            limit=limit,
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
    student.save(output)
    note(f"Wrote {output} ({os.path.getsize(output) / 1e6:.1f} MB).")
    with progress_bar("Measuring") as progress:
        verdict = judge(teacher, student, untaught, dev, plain, type_names, progress)
    if as_json:
        record = student.provenance["model_labelled"]
        print_json({"model": output, "model_labelled": record, **verdict_json(verdict)})
    else:
        print_tables([verdict_table(verdict)])
        print_paragraph(verdict_words(verdict))

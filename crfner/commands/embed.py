"""`crfner embed`: make an embedding file from text or ready-made vectors, and look into it."""

from typing import Any

import click

from crfner.commands.models import groups_option, load_model
from crfner.commands.options import json_option, seed_option
from crfner.commands.terminal import note, print_json, print_table, progress_bar
from crfner.files import check_writable
from crfner.formats.detection import FORMATS, TEXT
from crfner.formats.source import Options
from crfner.limits import MAX_VECTOR_DIMENSIONS
from crfner.resources.clusters import CLUSTER_COUNTS
from crfner.resources.embedding import MAX_WORDS, Embedding, source_kind
from crfner.resources.unlabelled import METHODS
from crfner.training.embedding import make_embedding

_POSITIVE = click.IntRange(1, 10**9)


def _counts(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, ...] | None:
    return None if value is None else tuple(map(_POSITIVE, value.split(",")))


def _word_facts(embedding: Embedding, word: str) -> dict[str, Any]:
    vectors, clusters, capitals = embedding.vectors, embedding.clusters, embedding.capitalisation
    neighbours: list[dict[str, Any]] = []
    if vectors:
        neighbours = [{"word": w, "cosine": round(c, 4)} for w, c in vectors.neighbours(word)]
    elif clusters:
        neighbours = [{"word": other} for other in clusters.neighbours(word)]
    return {
        "word": word,
        "clusters": clusters.lookup([word])[0] if clusters else [],
        "capitalised": capitals.lookup([word])[0] if capitals else None,
        "neighbours": neighbours,
    }


def _summary(embedding: Embedding) -> dict[str, Any]:
    vectors, clusters = embedding.vectors, embedding.clusters
    return {
        "source": embedding.description,
        "unit": embedding.unit,
        "words": len(vectors or clusters or embedding.cased or ()),
        "dimensions": vectors.dim if vectors else 0,
        "clusters": clusters.granularities if clusters else [],
        "capitalisation": len(embedding.capitalisation or ()),
        "cased": len(embedding.cased or ()),
    }


def _print(summary: dict[str, Any], shown: list[dict[str, Any]]) -> None:
    if not shown:
        row = {**summary, "clusters": " ".join(summary["clusters"])}
        print_table(list(row), [list(row.values())], text_columns=2)
        return
    rows = [
        [
            facts["word"],
            " ".join(facts["clusters"]) or "-",
            facts["capitalised"] or "-",
            ", ".join(neighbour["word"] for neighbour in facts["neighbours"]) or "(unknown word)",
        ]
        for facts in shown
    ]
    print_table(["word", "clusters", "capitalised", "neighbours"], rows, text_columns=4)


@click.command("embed")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("-o", "--output", metavar="FILE", help="The embedding file to write.")
@click.option(
    "--show",
    multiple=True,
    metavar="WORD",
    help="Print a word's clusters and the words most like it.",
)
@click.option(
    "--model",
    metavar="MODEL",
    help="Split the text into tokens as this model does. With a segmenter, a character gets a "
    "separate vector for each place that it takes in words.",
)
@groups_option
@click.option("--characters", is_flag=True, help="Split text into characters.")
@click.option(
    "--method",
    type=click.Choice(METHODS),
    help="How vectors are trained; fasttext also learns from parts of words.  [default: word2vec]",
)
@click.option(
    "--dimensions",
    type=click.IntRange(1, MAX_VECTOR_DIMENSIONS),
    metavar="N",
    help="The length of each vector. Longer ready-made vectors are reduced to it.  "
    "[default: 100 for text, up to 256 for ready-made vectors]",
)
@click.option(
    "--window",
    type=_POSITIVE,
    metavar="N",
    help="Tokens on each side that count as context.  [default: 3]",
)
@click.option("--epochs", type=_POSITIVE, metavar="N", help="Passes over the text.  [default: 5]")
@click.option(
    "--min-count",
    type=_POSITIVE,
    metavar="N",
    help="Leave out tokens that occur fewer than N times.  [default: 3]",
)
@click.option(
    "--max-words",
    type=_POSITIVE,
    metavar="N",
    help=f"Keep only this many of the commonest words.  [default: {MAX_WORDS}]",
)
@click.option(
    "--clusters",
    callback=_counts,
    metavar="K,...",
    help="Group the words into this many clusters, once for each number.  "
    f"[default: {','.join(map(str, CLUSTER_COUNTS))}]",
)
@click.option(
    "--format",
    type=click.Choice((TEXT, *FORMATS)),
    help="The format of the text files.  [default: detected]",
)
@click.option(
    "--text-column", metavar="NAME|N", help="The column or JSON field that holds the text."
)
@click.option(
    "--encoding",
    metavar="NAME",
    help="The files' character encoding, such as gb18030.  [default: UTF-8]",
)
@seed_option
@click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Training threads. Only 1 gives the same vectors every time.  [default: 1]",
)
@json_option
def command(
    sources: tuple[str, ...],
    output: str | None,
    show: tuple[str, ...],
    model: str | None,
    format: str | None,
    text_column: str | None,
    encoding: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Make word vectors and clusters, or look words up in them.

    To train vectors, give text as SOURCE: a file with one document on each line, JSON Lines, a
    table or a corpus.

    To use ready-made ones, give a word2vec, GloVe or fastText file, a file of Brown clusters, a
    file that this command wrote, or hf:NAME_OR_DIR for a Hugging Face model's table of words. If
    you give text as well, it is used only to count how often each word is capitalised.

    Use the result with `crfner train --embedding FILE`.
    """
    if output is not None:
        check_writable(output)
    elif not show and all(source_kind(source, encoding) == "text" for source in sources):
        raise click.UsageError("give -o FILE to keep the vectors trained on this text")
    with progress_bar("Training") as progress:
        embedding = make_embedding(
            sources,
            Options(format, encoding, text_column=text_column),
            model=load_model(model) if model else None,
            notify=note,
            progress=progress,
            **{name: value for name, value in settings.items() if value},
        )
    if output is not None:
        embedding.save(output)
        note(f"Wrote {output}")
    summary, shown = _summary(embedding), [_word_facts(embedding, word) for word in show]
    if as_json:
        print_json({**summary, "shown": shown})
    else:
        _print(summary, shown)

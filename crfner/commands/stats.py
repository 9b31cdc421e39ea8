"""`crfner stats`: what is in a corpus, and what would spoil an experiment on it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from crfner.commands.options import CorpusReader, corpus_options, json_option
from crfner.commands.scores import mode_option, print_tables
from crfner.commands.terminal import note, print_json
from crfner.corpus.corpus import Corpus
from crfner.formats.corpora import in_mode
from crfner.reporting.tables import Cell, Table, number, percent
from crfner.scoring.statistics import describe_corpora, read_vocabulary

Statistics = Mapping[str, Any]

_COUNTS = {
    "documents": "documents",
    "sentences": "sentences",
    "sentences_with_entities": "  with entities",
    "sentences_without_entities": "  without",
    "tokens": "tokens",
    "words": "words",
    "distinct_words": "  distinct",
}
_RARER = {
    "inner": "of which within another",
    "crossing": "of which crossing another",
    "discontinuous": "discontinuous, besides",
    "unknown_tokens": "tokens with unknown labels",
}
_MEANS = {
    "tokens_per_entity": ("tokens an entity", number),
    "characters_per_entity": ("characters an entity", number),
    "complex_entity_rate": ("complex entities, %", percent),
    "oov_rate": ("out of vocabulary, %", percent),
    "distinct_oov_rate": ("  of distinct words, %", percent),
    "tokens_per_sentence": ("tokens a sentence", number),
    "characters_per_sentence": ("characters a sentence", number),
    "words_per_sentence": ("words a sentence", number),
    "characters_per_word": ("characters a word", number),
    "entities_per_sentence": ("entities a sentence", number),
    "entities_per_sentence_with_entities": ("  where it has any", number),
    "entity_ratio": ("share of a sentence in entities, %", percent),
    "entity_ratio_with_entities": ("  where it has any, %", percent),
}
_DISTRIBUTIONS = {
    "entity_lengths": "entity length",
    "word_lengths": "word length",
    "entity_clues": "entities containing",
}


def _short_names(corpora: Sequence[Corpus]) -> dict[str, str]:
    names = {corpus.path: os.path.basename(corpus.path) for corpus in corpora}
    return names if len(set(names.values())) == len(names) else {path: path for path in names}


def _tables(total: Statistics, names: Mapping[str, str]) -> Iterator[Table]:
    columns, header = list(total["files"]), [names[each["path"]] for each in total["files"]]
    if len(columns) > 1:
        columns, header = [*columns, total], [*header, "total"]

    def breakdown(key: str, indent: str = "") -> list[list[Cell]]:
        return [[indent + item, *(c[key].get(item, 0) for c in columns)] for item in total[key]]

    rows: list[list[Cell]] = [
        ["read as", *(" ".join(filter(None, map(c.get, ("format", "scheme")))) for c in columns)],
        *(
            [label, *(c.get(key, "") for c in columns)]
            for key, label in _COUNTS.items()
            if key in total
        ),
    ]
    if "words" not in total:
        rows.append(["entities", *(sum(c["entities"].values()) for c in columns)])
    rows += breakdown("entities", "  ")
    rows += [[label, *(c[key] for c in columns)] for key, label in _RARER.items() if total.get(key)]
    yield Table("", ["", *header], rows)
    rows = [
        [label, *(shown(c[key]) for c in columns)]
        for key, (label, shown) in _MEANS.items()
        if key in total
    ]
    yield Table("", ["mean", *header], rows)
    for key, label in _DISTRIBUTIONS.items():
        if any(total.get(key, {}).values()):
            yield Table("", [label, *header], breakdown(key))
    if total["overlap"]:
        unit = "words" if "words" in total else "entities"
        header = ["file", "against", "copied sentences", f"{unit} in them", f"{unit} seen, %"]
        rows = [
            [
                *(names[pair["file"]], names[pair["other"]]),
                *(pair["sentences"], pair["spans_in_copies"], percent(pair["seen_mention_rate"])),
            ]
            for pair in total["overlap"]
        ]
        yield Table("", header, rows, text_columns=2)


@click.command("stats")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--type", "types", metavar="TYPE", multiple=True, help="Count only these types.")
@click.option(
    "--vocabulary",
    "vocabulary_path",
    metavar="FILE",
    help="A word list or text vectors, to measure the OOV rate against.",
)
@mode_option
@corpus_options
@json_option
def command(
    paths: Sequence[str],
    types: Sequence[str],
    vocabulary_path: str | None,
    mode: str,
    read_corpus: CorpusReader,
    as_json: bool,
) -> None:
    """Describe corpora, and warn of what would spoil an experiment on them.

    The training file is the one with "train" in its name, or else the first.
    """
    corpora = [in_mode(read_corpus.predictions(path), mode) for path in paths]
    vocabulary = None if vocabulary_path is None else read_vocabulary(vocabulary_path)
    result = describe_corpora(corpora, types, vocabulary)
    if as_json:
        print_json(result)
    else:
        print_tables(_tables(result, _short_names(corpora)))
    for warning in result["warnings"]:
        note(f"Warning: {warning}")

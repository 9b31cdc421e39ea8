"""crfner convert"""

import click

from crfner.commands import results
from crfner.commands.options import CorpusReader, corpus_options, map_option
from crfner.commands.terminal import note
from crfner.corpus.parts import size_in_words
from crfner.corpus.schemes import PLAIN, SCHEMES
from crfner.corpus.type_map import TypeMap, with_types_mapped
from crfner.formats.brat_writing import write_brat
from crfner.formats.folders import BRAT, files_behind
from crfner.formats.writing import WRITTEN_FORMATS, render

_FORMAT_OF_SUFFIX = {
    **{f".{name}": name for name in ("conll", "conllu", "jsonl", "csv", "tsv")},
    **dict.fromkeys((".bio", ".iob"), "conll"),
    ".iob2": "uner",
}


@click.command("convert")
@click.argument("file")
@results.output_option
@click.option(
    "--to",
    type=click.Choice([*WRITTEN_FORMATS, BRAT]),
    help="The format to write.  [default: from the output's name, or conll]",
)
@click.option(
    "--to-scheme",
    type=click.Choice([*SCHEMES, PLAIN], case_sensitive=False),
    help="The tag scheme to write.  [default: iob2, or plain for plain tags]",
)
@map_option
@corpus_options
def command(
    file: str,
    output: str | None,
    to: str | None,
    to_scheme: str | None,
    type_names: TypeMap,
    read_corpus: CorpusReader,
) -> None:
    """Write a corpus in another format or tag scheme."""
    to = to or (results.format_named(output, _FORMAT_OF_SUFFIX) if output else "conll")
    if to is None:
        raise click.UsageError(f"the name {output} does not tell the format; give --to")
    results.check_output(output, to, files_behind(file))
    corpus = with_types_mapped({file: read_corpus.predictions(file)}, type_names)[file]
    if output and to == BRAT:
        with results.skipping_faults() as skip:
            note(f"Wrote {write_brat(corpus, output, skip):,} documents to {output}")
        return
    to_scheme = to_scheme or (PLAIN if corpus.scheme == PLAIN else "iob2")
    results.deliver(["".join(render(corpus, to, to_scheme, corpus.predictions))], output)
    if output:
        note(f"Wrote {size_in_words(corpus)} to {output} as {to}")

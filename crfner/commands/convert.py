"""crfner convert"""

import gzip
from pathlib import PurePath

import click

from crfner.commands.corpora import map_option, with_types_mapped
from crfner.commands.options import CorpusReader, corpus_options
from crfner.commands.terminal import note, print_result
from crfner.corpus.schemes import PLAIN, SCHEMES
from crfner.corpus.type_map import TypeMap
from crfner.files import check_writable, replacing
from crfner.formats.writing import WRITTEN_FORMATS, render

_FORMAT_OF_SUFFIX = {
    **{f".{name}": name for name in ("conll", "conllu", "jsonl", "csv", "tsv")},
    **dict.fromkeys((".bio", ".iob"), "conll"),
    ".iob2": "uner",
}


def _format_from_name(output: str | None) -> str:
    if output is None:
        return "conll"
    suffix = PurePath(output.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMAT_OF_SUFFIX:
        raise click.UsageError(f"the name {output} does not tell the format; give --to")
    return _FORMAT_OF_SUFFIX[suffix]


@click.command("convert")
@click.argument("file")
@click.option(
    "-o", "--output", metavar="FILE", help="Gzipped if it ends in .gz.  [default: stdout]"
)
@click.option(
    "--to",
    type=click.Choice(WRITTEN_FORMATS),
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
    output = None if output == "-" else output
    to = to or _format_from_name(output)
    if output is not None:
        check_writable(output)
    corpus = with_types_mapped({file: read_corpus(file)}, type_names)[file]
    to_scheme = to_scheme or (PLAIN if corpus.scheme == PLAIN else "iob2")
    text = "".join(render(corpus, to, to_scheme, corpus.predictions))
    if output is None:
        print_result(text)
        return
    content = text.encode()
    with replacing(output) as stream:
        stream.write(gzip.compress(content, mtime=0) if output.endswith(".gz") else content)
    note(f"Wrote {len(corpus):,} sentence{'s' * (len(corpus) > 1)} to {output} as {to}")

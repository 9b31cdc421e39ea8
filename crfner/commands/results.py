"""Where the result of `tag` or `convert` goes, and what becomes of a file that fails."""

import gzip
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click

from crfner.commands.terminal import note, print_result
from crfner.errors import CrfnerError
from crfner.files import StrPath, check_writable, replacing
from crfner.formats.folders import BRAT, Skip

output_option = click.option(
    "-o",
    "--output",
    metavar="PATH",
    callback=lambda _, __, path: None if path == "-" else path,
    help="A file, which is gzipped if it ends in .gz; for brat, a folder.  [default: stdout]",
)


def format_named(output: str, format_of_suffix: Mapping[str, str]) -> str | None:
    return format_of_suffix.get(Path(output.lower().removesuffix(".gz")).suffix)


def check_output(output: str | None, form: str, inputs: Iterable[StrPath]) -> None:
    if form == BRAT:  # which replaces no file
        if output is None:
            raise click.UsageError("--to brat writes a folder; name it with -o")
    elif output is not None:
        check_writable(output, inputs)


def deliver(pieces: Iterable[str], output: str | None) -> None:
    """To stdout as they come, or to a file that appears once it is whole."""
    if output is None:
        for piece in pieces:
            print_result(piece)
        return
    with replacing(output) as file:
        packed = output.lower().endswith(".gz")
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else nullcontext(file) as stream:
            for piece in pieces:
                stream.write(piece.encode("utf-8", "backslashreplace"))


@contextmanager
def skipping_faults() -> Iterator[Skip]:
    """Each is printed as it comes, and the command fails once the rest is done."""
    count = 0

    def skip(error: CrfnerError) -> None:
        nonlocal count
        count += 1
        note(f"Skipped {error}")

    yield skip
    if count:
        raise click.ClickException(f"{count:,} skipped, as listed above; all the rest is done")

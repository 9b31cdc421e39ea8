"""What commands print: results on stdout; notes and progress on stderr."""

import json
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from crfner.errors import CrfnerWarning
from crfner.escapes import printable

_SECONDS_BETWEEN_COUNTS = {True: 1, False: 10}  # on a terminal, and in a log


def note(message: str) -> None:
    click.echo(printable(message), err=True)


@contextmanager
def running_count(unit: str, total: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield `add(done)`. Only a long job shows its count, and it needs no rich."""
    on_terminal = sys.stderr.isatty()
    count, shown, last = 0, "", time.monotonic()

    def add(done: int) -> None:
        nonlocal count, shown, last
        count += done
        if time.monotonic() - last >= _SECONDS_BETWEEN_COUNTS[on_terminal]:
            last, shown = time.monotonic(), f"{count:,}{f' of {total:,}' * bool(total)} {unit}"
            click.echo(shown + ("\r" if on_terminal else "\n"), err=True, nl=False)

    try:
        yield add
    finally:
        if shown and on_terminal:
            click.echo(" " * len(shown) + "\r", err=True, nl=False)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Our warnings in the block, for a report. They are still printed as they come."""
    messages: list[str] = []
    with warnings.catch_warnings():
        show = warnings.showwarning

        def record(message: Warning | str, *details: Any, **more: Any) -> None:
            if isinstance(message, CrfnerWarning) and str(message) not in messages:
                messages.append(str(message))
            show(message, *details, **more)

        warnings.showwarning = record
        yield messages


def print_result(text: str) -> None:
    """Users' text goes to a file or a pipe as it is, and to a terminal with its controls shown."""
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


def print_json(result: object) -> None:
    print_result(json.dumps(result, ensure_ascii=False, indent=2) + "\n")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "", text_columns: int = 1
) -> None:
    """The first `text_columns` columns are set to the left, the others to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, name in enumerate(header):
        table.add_column(
            Text(printable(name)),
            justify="left" if index < text_columns else "right",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    # A file or a pipe has no width to fit into.
    console = Console(width=None if sys.stdout.isatty() else 1000)
    with console.capture() as captured:
        if title:
            console.print(Text(printable(title), style="bold"))
        console.print(table)
    click.echo(captured.get())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yield `update(done, total, status="")`, which draws only where stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total, status="": None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("left"),
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True),
        transient=True,
    ) as bar:
        task = bar.add_task(printable(label), total=None, status="")

        def update(done: int, total: int, status: str = "") -> None:
            if total != bar.tasks[0].total or done < bar.tasks[0].completed:
                bar.reset(task, total=total, completed=done)  # other work, with a pace of its own
            bar.update(task, completed=done, status=printable(status))

        yield update

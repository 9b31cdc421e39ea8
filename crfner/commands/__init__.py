"""The `crfner` command. Each subcommand is a module of its name, imported only when it is run."""

import gc
import importlib
import os
import sys
import warnings
from functools import partial
from types import ModuleType
from typing import Any

import click

from crfner.commands.stopping import unwinding_on_sigterm
from crfner.errors import CrfnerError, CrfnerWarning, at_command_line, not_installed
from crfner.escapes import printable
from crfner.files import guarding_inputs
from crfner.version import VERSION

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_SUBCOMMANDS = (
    "baseline",
    "train",
    "tag",
    "segment",
    "evaluate",
    "score",
    "stats",
    "suggest",
    "distil",
    "compare",
    "ablate",
    "tune",
    "curriculum",
    "joint",
    "embed",
    "inspect",
    "convert",
    "agree",
    "data",
    "neural",
)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    from crfner.commands.terminal import note

    note(f"Warning: {message}")


def _imported(module: str) -> ModuleType:
    """What an import makes lives until the end, so it is never worth searching for cycles. Those
    searches, during the import and at exit, would take much of a short command's time."""
    if module in sys.modules or not gc.isenabled():
        return importlib.import_module(module)
    gc.disable()
    try:
        return importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUBCOMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _SUBCOMMANDS:
            return None
        return _imported(f"{__name__}.{name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        try:
            super().format_commands(ctx, formatter)
        except ModuleNotFoundError:  # a small install cannot import every command to describe it
            with formatter.section("Commands"):
                formatter.write_text(", ".join(_SUBCOMMANDS))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with at_command_line(), guarding_inputs(), warnings.catch_warnings():
                warnings.simplefilter("always", CrfnerWarning)
                warnings.showwarning = _show_warning
                result = super().invoke(ctx)
                sys.stdout.flush()
                return result
        except CrfnerError as error:
            raise click.ClickException(printable(str(error))) from error
        except ModuleNotFoundError as error:
            raise click.ClickException(str(not_installed(error))) from error
        except BrokenPipeError:
            # The reader has all it wants. Python flushes stdout at exit, so give it a sink.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error
        except MemoryError as error:
            raise click.ClickException("out of memory; use less data or fewer features") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="crfner")
def main() -> None:
    """Train, apply and study CRFs for named entities and word segmentation."""
    context = click.get_current_context()
    context.with_resource(unwinding_on_sigterm())
    # Searching for cycles after every 700 new objects, as by default, takes a tenth of the time.
    context.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        # Results are UTF-8 wherever they go; Windows would otherwise pipe them in its code page.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

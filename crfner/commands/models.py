"""Options and helpers of the commands that train or open a model."""

import runpy
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from crfner.commands.terminal import note, progress_bar
from crfner.errors import error_at
from crfner.features.views import Group
from crfner.model.loading import load
from crfner.model.segmenter import Segmenter
from crfner.model.tagger import Tagger

_GROUPS = "crfner.groups"


def _run_groups_file(ctx: click.Context, _: click.Parameter, path: str | None) -> None:
    if path is not None:
        names = runpy.run_path(path)
        ctx.meta[_GROUPS] = [value for value in names.values() if isinstance(value, Group)]
        if not ctx.meta[_GROUPS]:
            raise error_at(path, None, "defines no group; write name = crfner.Group(...)")


groups_option = click.option(
    "--groups",
    metavar="FILE.py",
    type=click.Path(exists=True, dir_okay=False),
    callback=_run_groups_file,
    expose_value=False,
    help="Run this file, and use the feature groups of your own that it defines.",
)


def own_groups() -> list[Group]:
    """Those that --groups gave."""
    return click.get_current_context().meta.get(_GROUPS, [])


def load_model(path: str) -> Tagger | Segmenter:
    return load(path, groups=own_groups())


def _parse_settings(
    _: click.Context, __: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"write NAME=VALUE, such as epochs=10, not {pair!r}")
        try:
            settings[name] = tomllib.loads(f"value = {'0' * text.startswith('.')}{text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[name] = text
    return settings


settings_option = click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="A training setting, such as epochs=10 or algorithm=lbfgs. Repeatable.",
)
features_option = click.option(
    "--features",
    metavar="SET",
    help="A bundled feature set or a TOML file.  [default: one that suits the corpus]",
)


@contextmanager
def training_progress() -> Iterator[Callable[[int, int, str], None]]:
    """A bar for the stages. What is said before they start, with no total, is printed in full."""
    with progress_bar("Training") as update:
        yield lambda done, total, status: update(done, total, status) if total else note(status)

"""Options and helpers of the commands that train or open a model."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import click

from crfner.commands.options import gathered
from crfner.commands.terminal import note, print_json, progress_bar
from crfner.corpus.sentence import Sentence
from crfner.errors import CrfnerError, error_at
from crfner.escapes import printable
from crfner.features.feature_set import FeatureSet
from crfner.features.views import Group, checked_groups
from crfner.features.workload import workload
from crfner.files import note_input
from crfner.model import load
from crfner.model.predictor import Model
from crfner.model.segmenter import Segmenter
from crfner.model.tagger import Tagger
from crfner.model.tasks import TASKS

_GROUPS = "crfner.groups"


def _names_defined_by(path: str) -> dict[str, Any]:
    import runpy
    import traceback

    try:
        return runpy.run_path(path)
    except SyntaxError as error:
        raise error_at(error.filename or path, error.lineno, f"SyntaxError: {error.msg}") from error
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((frame.lineno for frame in reversed(frames) if frame.filename == path), None)
        kind = "" if isinstance(error, CrfnerError) else f"{type(error).__name__}: "
        raise error_at(path, line, f"{kind}{error}") from error


def _run_groups_file(ctx: click.Context, _: click.Parameter, path: str | None) -> None:
    if path is not None:
        note_input(path)
        values = _names_defined_by(path).values()
        ctx.meta[_GROUPS] = list(checked_groups(v for v in values if isinstance(v, Group)))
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


def setting_value(text: str) -> Any:
    """A number as Python reads it, or else any TOML value, or else the text."""
    import tomllib

    for parse in (int, float, lambda value: tomllib.loads(f"value = {value}")["value"]):
        with suppress(ValueError):
            return parse(text)
    return text.strip()


def _parse_settings(
    _: click.Context, __: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"write NAME=VALUE, such as epochs=10, not {pair!r}")
        settings[name] = setting_value(text)
    return settings


task_option = click.option(
    "--task",
    type=click.Choice(list(TASKS)),
    help="Find entities (ner), split text into words (segment), or give every token one tag, such "
    "as its part of speech (tags).  [default: ner, unless the text is segmented]",
)
output_option = click.option(
    "-o", "--output", required=True, metavar="MODEL", help="The model file to write."
)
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
    help="`default` needs no download; `vectors` and `contextual` add a pretrained model. Or give "
    "another bundled set or a TOML file.  [default: default]",
)
_encoder_option = click.option(
    "--encoder",
    metavar="hf:NAME_OR_DIR",
    help="The pretrained model of `contextual` or `vectors`. Alone, it implies `contextual`.",
)
lexicon_option = click.option(
    "--lexicon", "lexicons", metavar="FILE", multiple=True, help="Add a list of phrases."
)
embedding_option = click.option(
    "--embedding",
    "embeddings",
    metavar="SOURCE",
    multiple=True,
    help="Add vectors and clusters: a file from `embed`, vectors, Brown clusters or hf:NAME.",
)


def with_sources(
    features: FeatureSet, lexicons: Iterable[str], embeddings: Iterable[str]
) -> FeatureSet:
    """With what --lexicon and --embedding gave."""
    from crfner.features.sources import source_path  # tagging must start quickly

    for lexicon in lexicons:
        features = features.with_source("lexicon", lexicon)
    for embedding in embeddings:
        features = features.with_source("embedding", source_path(embedding, note))
    return features


class FeatureChoice(NamedTuple):
    features: str | None
    encoder: str | None
    lexicons: tuple[str, ...]
    embeddings: tuple[str, ...]

    def of(self, corpus: Iterable[Sentence], usual: FeatureSet | None = None) -> FeatureSet:
        """`usual` stands in for the default set."""
        from crfner.training.feature_choice import choose_features  # tagging must start quickly

        chosen = choose_features(self.features or usual, corpus, own_groups(), self.encoder)
        return with_sources(chosen, self.lexicons, self.embeddings)


feature_options = gathered(
    "choice",
    FeatureChoice,
    features_option,
    _encoder_option,
    lexicon_option,
    embedding_option,
    groups_option,
)


def report_training(model: Model, output: str, summary: str, started: float, as_json: bool) -> None:
    """`summary` says what it was trained on, and `started` is from `time.perf_counter`."""
    seconds, record = time.perf_counter() - started, model.provenance
    if as_json:
        print_json({"model": output, "seconds": seconds, **record})
        return
    click.echo(printable(f"Trained on {summary} in {seconds:.1f} s."))
    if record["dev"]:
        score = f"dev {model.labelling.measure} {100 * record['dev_f1']:.2f}"
        click.echo(f"Kept stage {record['kept_stage']} of {len(record['stages'])}: {score}.")
    click.echo(printable(f"Wrote {output} ({os.path.getsize(output) / 1e6:.1f} MB)."))


@contextmanager
def training_progress(label: str = "Training") -> Iterator[Callable[[int, int, str], None]]:
    """A bar for the stages. What is said before they start, with no total, is printed in full."""
    with progress_bar(label) as update, workload(progress=update):
        yield lambda done, total, status: update(done, total, status) if total else note(status)

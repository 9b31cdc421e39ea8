"""`crfner baseline`."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import click

from crfner.commands import options
from crfner.commands.models import FeatureChoice, feature_options, task_option, training_progress
from crfner.commands.scores import print_paragraph, print_tables
from crfner.commands.terminal import note, print_json, recorded_warnings
from crfner.corpus.type_map import TypeMap, with_types_mapped
from crfner.escapes import printable
from crfner.experiments import baselines
from crfner.experiments.advice import advice
from crfner.experiments.assessment import Suggestion, assess
from crfner.experiments.folders import claim_folder, free_folder
from crfner.formats.corpora import read_splits
from crfner.formats.source import Options
from crfner.reporting.page import write_page
from crfner.reporting.scores import score_tables
from crfner.training.corpus import training_corpus

_TYPED = "crfner.typed_options"


class _Repeatable(click.Command):
    """A command that keeps its options as they were typed, before any callback has read them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        typed = ctx.meta[_TYPED] = {}
        for option in given:
            if isinstance(option, click.Option):
                value = values[option.name or ""]
                typed[max(option.opts, key=len)] = value if option.multiple else [value]
        return super().parse_args(ctx, args)


def _command_for(step: str, sources: Sequence[str], folder: str) -> str:
    """A line for the shell that takes a step of `advice`, with the user's own options."""
    inside = os.path.join(folder, step)
    if step == "final":
        words, left_out, last = ["train", *sources], ["--test"], ["-o", f"{inside}.crfner"]
    elif step == "more":
        words, left_out, last = ["baseline", *sources, "MORE"], [], ["-o", inside]
    else:
        beside = f"{folder.removesuffix('-vectors')}-{step}"
        words, left_out = ["baseline", *sources], ["--features", "--encoder"]
        last = ["--features", step, "-o", inside if folder in (os.curdir, os.pardir) else beside]
    for flag, values in click.get_current_context().meta[_TYPED].items():
        for value in values if flag not in ("--output", "--json", *left_out) else ():
            words += [flag] if value is True else [flag, str(value)]
    return shlex.join(["crfner", *words, *last])


@click.command("baseline", cls=_Repeatable)
@click.argument("sources", metavar="[TRAIN... | NAME]", nargs=-1)
@click.option(
    "--dev",
    "dev_path",
    metavar="DEV",
    help="The file that tells when to stop training, and whose errors the report lists.  "
    "[default: a tenth of TRAIN]",
)
@click.option(
    "--test",
    "test_path",
    metavar="TEST",
    help="The file for the final score.  [default: a tenth of TRAIN]",
)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    help="The folder for the three files.  [default: baseline-, then the name of TRAIN or NAME]",
)
@feature_options
@task_option
@options.map_option
@options.corpus_options
@options.seed_option
@options.jobs_option
@options.json_option
def command(
    sources: tuple[str, ...],
    dev_path: str | None,
    test_path: str | None,
    output: str | None,
    choice: FeatureChoice,
    task: str | None,
    type_names: TypeMap,
    read_corpus: options.CorpusReader,
    seed: int,
    jobs: int,
    as_json: bool,
) -> None:
    """Train a model, score it, and write a report.

    Give your own labelled files as TRAIN, or the NAME of a data set: harvey, wnut17, ncbi, bc5cdr,
    germeval, weibo or pku, which are downloaded, or sample, which is bundled and is the default.
    Some have their own default features. The results are model.crfner, scores.json and report.html.
    """
    sources = sources or ("sample",)
    name = baselines.named_set(sources)
    if name and any((dev_path, test_path, task, read_corpus.options != Options())):
        raise click.UsageError(
            f"{name} is a named data set, so it takes no --dev, --test, --task or options "
            f"for reading; for a file of that name, write {os.path.join(os.curdir, name)}"
        )
    with recorded_warnings() as warned:
        if name:
            data = baselines.named_data(name, note)
            data = replace(data, corpora=with_types_mapped(data.corpora, type_names))
            given = data.corpora
        else:
            reader = read_corpus if test_path else read_corpus.gold  # a part is held out to score
            given = read_splits(reader, sources, task, type_names, dev=dev_path, test=test_path)
            data = baselines.own_data(given)
        results = baselines.RESULTS, [] if name else sources, given["train"]
        output = output or free_folder(baselines.usual_folder(sources[0]), *results)
        folder = claim_folder(output, *results)
        corpus = training_corpus(data.corpora["train"])
        own_features = choice.features or choice.encoder
        usual = baselines.named_features(name, corpus) if name and not own_features else None
        chosen = choice.of(corpus, usual)
        with training_progress() as progress:
            baseline = baselines.run_baseline(
                data, corpus, chosen, type_names, seed=seed, jobs=jobs, progress=progress
            )
    scores = baseline.save(folder, warned)
    steps = [
        Suggestion(reason, _command_for(step, sources, str(folder)))
        for step, reason in advice(baseline, own_files=not name).items()
    ]
    title = f"crfner baseline: {PurePath(sources[0]).name}"
    page = assess(baseline.model, title, baseline.description, baseline.sets, warned, steps)
    write_page(folder / baselines.REPORT, page)
    if as_json:
        print_json(scores)
        return
    print_paragraph(" ".join(baseline.description))
    for role, scored in baseline.sets.items():
        print_tables(score_tables(scored.scores, role, subsets=False))
    for reason, line in steps[:1]:
        print_paragraph(f"To try next: {reason}")
        click.echo(printable(f"  {line}\n"))
    paths = ", ".join(str(folder / result) for result in baselines.RESULTS)
    click.echo(printable(f"Trained in {baseline.training_seconds:.1f} s. Wrote {paths}"))

"""`crfner evaluate`: a model's scores on a labelled corpus."""

from pathlib import PurePath

import click

from crfner.commands import options
from crfner.commands.models import groups_option, load_model
from crfner.commands.options import CorpusReader
from crfner.commands.scores import mode_option, print_scores, subsets_option
from crfner.commands.terminal import note, recorded_warnings
from crfner.corpus.type_map import TypeMap
from crfner.experiments.assessment import assess, evaluate_model, recipe_of
from crfner.experiments.signatures import file_checksum, sign_score
from crfner.files import check_writable
from crfner.formats.corpora import in_mode, read_for_task


@click.command("evaluate")
@click.argument("model_path", metavar="MODEL")
@click.argument("test_path", metavar="TEST")
@click.option(
    "--report",
    "report_path",
    metavar="FILE.html",
    help="Also write a page with the scores, and each error in its sentence.",
)
@click.option(
    "--threshold",
    type=float,
    metavar="P",
    help="Score the entities whose probability is above P, as `tag --threshold` finds them.  "
    "[default: the model's own]",
)
@subsets_option
@options.map_option
@mode_option
@groups_option
@options.corpus_options
@options.jobs_option
@options.json_option
def command(
    model_path: str,
    test_path: str,
    report_path: str | None,
    threshold: float | None,
    subsets: bool,
    type_names: TypeMap,
    mode: str,
    read_corpus: CorpusReader,
    jobs: int,
    as_json: bool,
) -> None:
    """Score a model on a labelled corpus: entities by type, words, or plain tags."""
    if report_path is not None:
        check_writable(report_path)
    model = load_model(model_path)
    with recorded_warnings() as warned:
        given = in_mode(read_for_task(read_corpus.gold, test_path, model.task), mode)
        in_detail = subsets or report_path is not None
        scored = evaluate_model(
            model,
            given,
            type_names,
            threshold=threshold,
            jobs=jobs,
            subsets=in_detail,
            vouched_for=read_corpus.options.label_column is not None,
        )
    if report_path is not None:
        from crfner.reporting.page import write_page

        title = f"{PurePath(model_path).name} on {PurePath(given.path).name}"
        about = f"{model_path} was trained with {recipe_of(model.provenance)}."
        about += "" if threshold is None else f" It is scored at a threshold of {threshold:g}."
        write_page(report_path, assess(model, title, [about], {"test": scored}, warned))
        note(f"Wrote {report_path}")
    digest = file_checksum(model_path)
    signature = sign_score(given, model=digest, mode=mode, threshold=threshold, map=type_names)
    print_scores({**scored.scores, "signature": signature}, as_json, subsets=subsets)

"""`crfner evaluate`: a model's scores on a labelled corpus."""

import click

from crfner.commands.models import groups_option, load_model
from crfner.commands.options import CorpusReader, corpus_options, jobs_option, json_option
from crfner.commands.scores import in_mode, mode_option, print_scores, subsets_option
from crfner.corpus.sentence import checksum
from crfner.errors import error_at
from crfner.experiments.signatures import file_checksum
from crfner.scoring.evaluation import warn_of_foreign_types
from crfner.version import VERSION


@click.command("evaluate")
@click.argument("model_path", metavar="MODEL")
@click.argument("test_path", metavar="TEST")
@subsets_option
@mode_option
@groups_option
@corpus_options
@jobs_option
@json_option
def command(
    model_path: str,
    test_path: str,
    subsets: bool,
    mode: str,
    read_corpus: CorpusReader,
    jobs: int,
    as_json: bool,
) -> None:
    """Score a model on a labelled corpus: entities by type, or words and OOV recall."""
    model = load_model(model_path)
    if model.task == "segment":
        gold = read_corpus(test_path, format="segmented")
    else:
        gold = in_mode(read_corpus(test_path), mode)
        if gold.format == "segmented":
            cause = f"is segmented text, but {model_path} finds entities; give an NER corpus"
            raise error_at(gold.path, None, cause)
    scores = model.scores(model.answer(gold, jobs), subsets=subsets)
    warn_of_foreign_types(scores)
    scores["signature"] = {
        "data": checksum(gold),
        "model": file_checksum(model_path),
        "mode": mode,
        "version": VERSION,
    }
    print_scores(scores, as_json)

"""`crfner score`: any system's output against gold labels."""

import click

from crfner.commands.models import task_option
from crfner.commands.options import CorpusReader, corpus_options, json_option, map_option
from crfner.commands.scores import mode_option, print_scores, subsets_option
from crfner.corpus.corpus import joined
from crfner.corpus.type_map import TypeMap, with_types_mapped
from crfner.experiments.signatures import sign_score
from crfner.formats.corpora import in_mode, read_for_task, reading_for, task_as_read
from crfner.formats.pairing import aligned
from crfner.model.tasks import TASKS
from crfner.scoring.evaluation import warn_of_foreign_types
from crfner.scoring.seen import Seen
from crfner.scoring.significance import f1_interval


@click.command("score")
@click.argument("gold_path", metavar="GOLD")
@click.argument("predicted_path", metavar="[PREDICTED]", required=False)
@click.option(
    "--train",
    "train_paths",
    metavar="FILE",
    multiple=True,
    help="The system's training data, for OOV measures and the subsets of unseen text. Repeatable.",
)
@task_option
@subsets_option
@map_option
@mode_option
@corpus_options
@json_option
def command(
    gold_path: str,
    predicted_path: str | None,
    train_paths: tuple[str, ...],
    task: str | None,
    subsets: bool,
    type_names: TypeMap,
    mode: str,
    read_corpus: CorpusReader,
    as_json: bool,
) -> None:
    """Score predicted entities, words or plain tags against gold ones.

    Give two files with the same tokens, or one whose last two columns are the gold and the
    predicted tags, as conlleval takes it.
    """
    if predicted_path is None:
        gold, predicted = read_corpus.conlleval(gold_path, **reading_for(read_corpus, task))
    else:
        gold = read_for_task(read_corpus.gold, gold_path, task)
        predicted = read_for_task(read_corpus.predictions, predicted_path, task_as_read(gold))
        gold, predicted = aligned(gold, predicted)
    task = task_as_read(gold)
    given = {"gold": in_mode(gold, mode), "predicted": in_mode(predicted, mode)}
    if train_paths:
        given["train"] = joined([read_for_task(read_corpus, path, task) for path in train_paths])
    corpora = with_types_mapped(given, type_names)
    gold, found = corpora["gold"], [sentence.all_spans for sentence in corpora["predicted"]]
    seen = Seen.of(corpora["train"]) if "train" in corpora else None
    scores = TASKS[task].evaluate(gold, found, subsets=subsets, seen=seen)
    scores["interval"] = f1_interval(gold, found)
    warn_of_foreign_types(scores)
    scores["signature"] = sign_score(given["gold"], mode=mode, map=type_names)
    print_scores(scores, as_json)

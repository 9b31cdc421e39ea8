"""`crfner score`: any system's output against gold labels."""

import click

from crfner.commands.options import CorpusReader, corpus_options, json_option
from crfner.commands.scores import in_mode, mode_option, print_scores, subsets_option
from crfner.corpus.pairing import aligned
from crfner.corpus.sentence import checksum
from crfner.scoring.evaluation import evaluate, evaluate_segmentation, warn_of_foreign_types
from crfner.scoring.seen import Seen
from crfner.version import VERSION


@click.command("score")
@click.argument("gold_path", metavar="GOLD")
@click.argument("predicted_path", metavar="[PREDICTED]", required=False)
@click.option(
    "--train",
    "train_path",
    metavar="FILE",
    help="The system's training data, for OOV measures and the subsets of unseen text.",
)
@subsets_option
@mode_option
@corpus_options
@json_option
def command(
    gold_path: str,
    predicted_path: str | None,
    train_path: str | None,
    subsets: bool,
    mode: str,
    read_corpus: CorpusReader,
    as_json: bool,
) -> None:
    """Score predicted entities or words against gold ones.

    Give two files with the same tokens, or one whose last two columns are the gold and the
    predicted tags, as conlleval takes it.
    """
    if predicted_path is None:
        gold, predicted = read_corpus.conlleval(gold_path)
        reading = {}
    else:
        gold = read_corpus(gold_path)
        reading = {"format": "segmented"} if gold.format == "segmented" else {}
        gold, predicted = aligned(gold, read_corpus(predicted_path, **reading))
    gold, predicted = in_mode(gold, mode), in_mode(predicted, mode)
    seen = None if train_path is None else Seen.of(read_corpus(train_path, **reading))
    measure = evaluate_segmentation if gold.format == "segmented" else evaluate
    scores = measure(gold, [sentence.spans for sentence in predicted], subsets=subsets, seen=seen)
    warn_of_foreign_types(scores)
    scores["signature"] = {"data": checksum(gold), "mode": mode, "version": VERSION}
    print_scores(scores, as_json)

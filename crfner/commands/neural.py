"""`crfner neural`: train an LSTM or a transformer, to compare with a CRF."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from crfner.commands import options
from crfner.commands.joint import joint_options
from crfner.commands.options import Decorator, together
from crfner.commands.terminal import note, print_json, print_table, progress_bar
from crfner.formats.reading import read
from crfner.neural.recipes import (
    BilstmRecipe,
    JointRecipe,
    Recipe,
    TransformerRecipe,
    require_neural,
)
from crfner.reporting.tables import Table, mean_and_spread, number, percent
from crfner.resources.embedding import load_embedding
from crfner.training.curriculum import DIFFICULTIES, Curriculum

_with_default = partial(click.option, show_default=True)
_POSITIVE = click.IntRange(min=1)


def _training_options(recipe: Recipe) -> Decorator:
    return together(
        click.argument("train_path", metavar="TRAIN"),
        click.option(
            "-o", "--output", metavar="DIR", required=True, help="Where to write the checkpoint."
        ),
        click.option("--dev", metavar="FILE", help="Keep the epoch that scores best on FILE."),
        click.option("--test", metavar="FILE", help="Score the kept checkpoint on FILE."),
        _with_default("--epochs", type=_POSITIVE, default=recipe.epochs, metavar="N"),
        _with_default("--batch-size", type=_POSITIVE, default=recipe.batch_size, metavar="N"),
        _with_default("--learning-rate", default=recipe.learning_rate),
        click.option(
            "--seeds",
            type=_POSITIVE,
            metavar="N",
            help="Train N times with different seeds, into DIR/seed-0, ...",
        ),
        _with_default(
            "--device",
            default="auto",
            help="Such as cpu or cuda:1. auto takes a GPU if there is one.",
        ),
    )


def _curriculum(difficulty: str | None, anti: bool, balance: float) -> Curriculum | None:
    if anti and not difficulty:
        raise click.UsageError("--anti reverses a curriculum; choose one with --curriculum")
    return Curriculum(difficulty, anti, balance=balance) if difficulty else None


def _curriculum_options(balance: float) -> Decorator:
    return options.gathered(
        "curriculum",
        _curriculum,
        click.option(
            "--curriculum",
            "difficulty",
            type=click.Choice(DIFFICULTIES),
            help="Start on the easier half of TRAIN by this measure, then add the rest.",
        ),
        click.option("--anti", is_flag=True, help="With --curriculum, start on the harder half."),
        _with_default(
            "--lambda",
            "balance",
            default=balance,
            help="In the `commonness` curriculum, how much an entity's clue words count beside "
            "its length.",
        ),
    )


_vectors_option = click.option(
    "--embedding",
    "vectors",
    metavar="SOURCE",
    help="The vectors to start from: a file from `embed`, a GloVe, word2vec or fastText file, or "
    "hf:NAME.  [default: random vectors]",
)
_threshold_option = click.option(
    "--threshold",
    type=float,
    metavar="P",
    help="Find the entities whose probability is above P. 0 takes the likeliest sequence of labels "
    "instead.  [default: tuned on --dev; without it, 0]",
)
_common_options = together(options.seed_option, options.corpus_options, options.json_option)


def _print_runs(records: list[dict[str, Any]]) -> None:
    dev = [record["epochs"][record["best_epoch"] - 1]["dev_f1"] for record in records]
    test: list[Any] = [
        record["test"]["micro"]["f1"] if "test" in record else None for record in records
    ]
    scores = {name: f1s for name, f1s in (("dev F1", dev), ("test F1", test)) if None not in f1s}
    rows = [
        [
            record["folder"],
            record["best_epoch"],
            number(sum(epoch["seconds"] for epoch in record["epochs"]), ",.0f"),
            *(percent(f1s[index]) for f1s in scores.values()),
        ]
        for index, record in enumerate(records)
    ]
    if len(records) > 1 and scores:
        rows.append(["mean", None, None, *map(mean_and_spread, scores.values())])
    table = Table("", ["checkpoint", "epoch kept", "seconds", *scores], rows)
    print_table(table.header, table.shown_rows())


def _train(
    make_recipe: Callable[..., Any],
    *,
    train_path: str,
    output: str,
    dev: str | None,
    test: str | None,
    seeds: int | None,
    device: str,
    read_corpus: options.CorpusReader,
    as_json: bool,
    vectors: str | None = None,
    segmented: str | None = None,
    **settings: Any,
) -> None:
    require_neural()
    from crfner.neural.study import pieces_of, train_neural, train_seeds

    recipe, encoding = make_recipe(**settings), read_corpus.options.encoding
    words = read(segmented, format="segmented", encoding=encoding) if segmented else ()
    embedding = load_embedding(vectors) if vectors else None
    train = partial(train_neural, embedding=embedding, segmented=words, device=device)
    train_set = pieces_of(read_corpus(train_path), "training")
    dev_set = pieces_of(read_corpus.gold(dev), "dev") if dev else None
    test_set = read_corpus.gold(test) if test else None
    if dev_set is None:
        note("Without --dev, the last epoch is kept.")

    def train_one(recipe: Any, folder: Path) -> dict[str, Any]:
        with progress_bar(f"Seed {recipe.seed}") as progress:
            return train(recipe, train_set, dev_set, folder, progress=progress)

    records = train_seeds(train_one, recipe, output, seeds, test_set, device)
    if as_json:
        print_json({"runs": records})
    else:
        _print_runs(records)


@click.group("neural")
def command() -> None:
    """Train an LSTM or a transformer, to compare with a CRF.

    These are the systems of Chen et al. (2022) and Peng and Dredze (2016). They run on a CPU or a
    GPU, and need PyTorch: in a clone, pip install '.[neural]'. To resume an interrupted run, repeat
    its command. To score a run against other systems, give its folder to `crfner compare`.
    """


@command.command("bilstm")
@_training_options(BilstmRecipe())
@_vectors_option
@_threshold_option
@_curriculum_options(balance=1.0)
@_common_options
def bilstm(**given: Any) -> None:
    """Train a BiLSTM-CNN-CRF, with NCRF++'s settings."""
    _train(BilstmRecipe, **given)


@command.command("transformer")
@_training_options(TransformerRecipe())
@_with_default(
    "--model",
    default=TransformerRecipe.model,
    metavar="NAME|DIR",
    help="The encoder to start from.",
)
@_curriculum_options(balance=0.6)
@_common_options
def transformer(model: str, **given: Any) -> None:
    """Fine-tune a Hugging Face encoder, such as BERT."""
    _train(TransformerRecipe, model=model.removeprefix("hf:"), **given)


@command.command("joint")
@_training_options(JointRecipe())
@click.option("--segmented", metavar="FILE", help="Text with spaces between its words.")
@joint_options(JointRecipe.weight)
@_vectors_option
@_threshold_option
@_common_options
def joint(**given: Any) -> None:
    """Train one LSTM for both Chinese NER and word segmentation."""
    if given["weight"] and not given["segmented"]:
        raise click.UsageError("give segmented text with --segmented, or use --lambda 0")
    _train(JointRecipe, **given)

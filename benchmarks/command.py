"""The tables of `crfner tag`, on a million tweets and on one."""

import filecmp
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from string import ascii_lowercase

from harness import in_rounds, median_of, times_as_fast, whole_command
from plan import CRFNER, Plan

from crfner.datasets import dataset_files
from crfner.reporting.tables import Table, number

_TWEETS, _ONE_LINE_ROUNDS = 1_000_000, 9
_NUMPY = 'python -c "import numpy"'


def _write_tweets(path: Path, tweets: list[str], count: int) -> Path:
    """The tweets over and over, each ending in a word of its own, so that new ones keep coming."""
    words = ("zq" + "".join(letters) for letters in product(ascii_lowercase, repeat=5))
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(islice(map("{} {}\n".format, cycle(tweets), words), count))
    return path


def _many(plan: Plan, tweets: list[str], folder: Path) -> Table:
    count, model = plan.limit or _TWEETS, plan.model("harvey", "default")
    sizes = {"tenth": max(1, count // 10), "all": count}
    texts = {name: _write_tweets(folder / f"{name}.txt", tweets, n) for name, n in sizes.items()}
    names = {1: "--jobs 1", 2: "--jobs 2"}
    if plan.released:
        # An earlier crfner cannot read a later one's file, so it trains the model for all.
        model, files = folder / "released.crfner", dataset_files("harvey")
        training = [*CRFNER, "train", files["train"], "--dev", files["dev"], "-o", model]
        whole_command(training, folder / "out", plan.released)
        names = {None: "the earlier release"} | names

    def tag(text: str, jobs: int | None) -> partial:
        options, checkout = (["--jobs", jobs], None) if jobs else ([], plan.released)
        words = [*CRFNER, "tag", model, texts[text], *options]
        return partial(whole_command, words, folder / f"{text}-{jobs}.jsonl", checkout)

    runs = in_rounds(plan.repeats or 1, {side: tag(*side) for side in product(texts, names)})
    if not filecmp.cmp(folder / "all-1.jsonl", folder / "all-2.jsonl", shallow=False):
        raise RuntimeError("the output depends on --jobs")
    with (folder / "all-1.jsonl").open("rb") as lines:
        if sum(1 for _ in lines) != count:
            raise RuntimeError("the output does not have a line for each tweet")
    first, rows = runs["all", next(iter(names))], []
    for jobs, name in names.items():
        own = runs["all", jobs]
        speed = number(count / median_of(own), ",.0f"), number(times_as_fast(own, first), ".1f")
        memory = [number(median_of(runs[text, jobs], "megabytes"), ".0f") for text in texts]
        rows.append([name, number(median_of(own), ".1f"), *speed, *memory])
    header = ["crfner tag", "seconds", "tweets a second", "times as fast"]
    note = (
        f"{count:,} raw tweets to JSON Lines with the default model, start-up included. They are "
        f"{len(tweets):,} tweets repeated, and each line ends in an invented word of its own."
    )
    return Table("The command", [*header, "peak MB at a tenth", "at the whole"], rows, note)


def _one(plan: Plan, tweets: list[str], folder: Path) -> Table:
    text = _write_tweets(folder / "one.txt", tweets, 1)
    commands = {_NUMPY: [sys.executable, "-P", "-c", "import numpy"]} | {
        f"crfner tag, {name}": [*CRFNER, "tag", plan.model("harvey", name), text]
        for name in ("default", "vectors")
    }
    sides = {name: partial(whole_command, own, folder / "out") for name, own in commands.items()}
    runs = in_rounds(plan.repeats or _ONE_LINE_ROUNDS, sides)
    rows = [
        [
            name,
            number(median_of(own), ".3f"),
            number(times_as_fast(runs[_NUMPY], own), ".1f"),
            number(median_of(own, "megabytes"), ".0f"),
        ]
        for name, own in runs.items()
    ]
    header = ["command", "seconds", "times as long as importing numpy", "peak MB"]
    return Table("One line", header, rows, "Whole commands, in wall time.")


def command(plan: Plan) -> Iterator[Table]:
    tweets = plan.unlabelled("tweets")
    with tempfile.TemporaryDirectory() as folder:  # hundreds of megabytes, not worth keeping
        yield _many(plan, tweets, Path(folder))
        yield _one(plan, tweets, Path(folder))

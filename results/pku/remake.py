"""Remake the tables and README of this folder: python results/pku/remake.py"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from crfner.experiments.findings import CHANGE_HEADER, change_cells, compare
from crfner.experiments.tables import Table, interval, mean_and_spread, number

import crfner
from crfner.commands.terminal import note
from crfner.corpus.datasets import is_substitute, load_dataset
from crfner.corpus.sentence import checksum
from crfner.experiments.runner import Run, Runner
from crfner.experiments.splits import Split
from crfner.experiments.study import Configuration, Study
from crfner.files import make_folder, write_text
from crfner.machine import processor_name
from crfner.scoring.counts import count
from crfner.scoring.evaluation import evaluate_segmentation
from crfner.scoring.significance import estimate
from crfner.training.feature_choice import choose_features

HERE = Path(__file__).parent
BASE = ("characters", "bigrams", "classes", "wordlist")
TRIALS = {
    "baseline": BASE,
    "without the word list": BASE[:3],
    "with accessor variety": (*BASE, "variety"),
    "with clusters of BERT's characters": (*BASE, "clusters"),
    "with the pair around each character": (*BASE, "skips"),
}
PUBLISHED = {
    "published: best closed-track entry (Emerson, 2005)": 95.0,
    "published: CRF with accessor variety (Zhao and Kit, 2008)": 95.4,
}


def train_and_test(pku: dict, _: object, seed: int) -> Run:
    began = time.process_time()
    model = crfner.train(pku["train"], features="pku", seed=seed)
    seconds, test = time.process_time() - began, pku["test"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.crfner"))
        began = time.process_time()
        model = crfner.load(path)
        model.segment("北京")
        costs = {"load": time.process_time() - began, "bytes": path.stat().st_size}
    costs |= {"seconds": seconds, "peak": peak * (1 if sys.platform == "darwin" else 1024)}
    found = model.find_spans(test)
    scores = evaluate_segmentation(test, found, seen=model.seen)
    counts = count([sentence.spans for sentence in test], found)
    return Run({"test": counts}, {**scores, **scores["micro"], **costs})


def test_table(runs: list[Run]) -> Table:
    keys = "f1", "precision", "recall", "oov_recall", "iv_recall"
    f1, *others = (mean_and_spread([run.details[key] for run in runs]) for key in keys)
    bounds = interval(*estimate([run.counts["test"] for run in runs])[2:])
    rows = [["crfner baseline pku", f1, bounds, *others]]
    rows += [[name, number(score, ".1f"), *[None] * 5] for name, score in PUBLISHED.items()]
    header = ["system", "word F1", "95% interval", "precision", "recall", "OOV recall", "IV recall"]
    first = runs[0].details
    remark = (
        f"Mean ± sd over {len(runs)} seeds. Of the {first['gold']:,} test words, "
        f"{first['oov_rate']:.2%} are out of vocabulary (OOV)."
    )
    return Table("Test set", header, rows, remark)


def trial_table(sentences: list, seeds: range, runner: Runner) -> Table:
    cut = len(sentences) * 9 // 10
    split = Split(sentences[:cut], {"held out": sentences[cut:]})
    study = Study(choose_features(HERE / "trials.toml", sentences), [split], seeds, runner, note)
    outcomes = study.run({n: Configuration(study.settings, g) for n, g in TRIALS.items()})
    changes = compare(outcomes, dict.fromkeys(list(TRIALS)[1:], "baseline"), "held out")
    rows = [
        [name, mean_and_spread(outcome.f1s("held out")), *change_cells(changes.get(name))]
        for name, outcome in outcomes.items()
    ]
    title, remark = "The last tenth of the training text", f"Mean ± sd over {len(seeds)} seeds."
    return Table(title, ["features", "word F1", *CHANGE_HEADER], rows, remark)


def readme(path: str, runs: list[Run], tables: dict[str, Table]) -> str:
    def mean(key: str) -> float:
        return fmean(run.details[key] for run in runs)

    caveat = """ That is another revision of the bakeoff's training
text, about 1% longer, so this is **no strict closed-track score**."""
    return f"""\
# PKU word segmentation

Peking University's corpus from the 2005 SIGHAN bakeoff. `python results/pku/remake.py` makes
everything here, this page included. [The manual](../../docs/chinese.md) describes the segmenter.

The training file was `{Path(path).name}`.{caveat * is_substitute(path)}
The features also use the bundled lists of numerals and surnames, and Unicode's character classes.

{tables["test"].to_markdown()}
Training takes {mean("seconds"):.0f} s of one core and at most \
{max(run.details["peak"] for run in runs) / 1e9:.1f} GB.
The model is {mean("bytes") / 1e6:.1f} MB, and takes {mean("load"):.2f} s to load and
segment its first words ({processor_name()}). [Speed](../../docs/speed.md) has the comparison with
jieba and rjieba.

## What the features are worth

Features and settings were chosen on held-out training text, and only the baseline was scored on
test. Each group that is left out would cost further look-ups for every character, or an outside
resource.

{tables["held-out"].to_markdown()}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", default=HERE)
    parser.add_argument("--runs", metavar="DIR", help="keep finished runs here, and reuse them")
    arguments = parser.parse_args()
    folder, runner = make_folder(arguments.output), Runner(arguments.runs)
    pku = load_dataset("pku", note)
    # These come first, so that the process's peak memory is theirs.
    features = {"pku": choose_features("pku", pku["train"]).to_tables()}
    context = {name: checksum(corpus) for name, corpus in pku.items()}
    runs = runner.run(train_and_test, lambda: pku, features, range(5), context)["pku"]
    trials = trial_table(list(pku["train"]), range(3), runner)
    tables = {"test": test_table(runs), "held-out": trials}
    for name, table in tables.items():
        table.write(folder, name)
    write_text(folder / "README.md", readme(pku["train"].path, runs, tables))


if __name__ == "__main__":
    main()

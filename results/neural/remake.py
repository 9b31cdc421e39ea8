"""Remake the tables, plots and README of this folder.

    python results/neural/remake.py RUNS [--seeds N]

RUNS is a folder outside the repository for the checkpoints. Neural runs that it holds are reused.
"""

import argparse
import dataclasses
import warnings
from pathlib import Path

from crfner.experiments.tables import Table, interval, mean_and_spread, number, p_value, percent
from runs import CRF, ROWS, crf_system, hub_system, neural_system

from crfner.corpus.datasets import is_substitute, load_dataset
from crfner.errors import CrfnerWarning
from crfner.experiments.comparison import compare, comparison_tables, plot_cost
from crfner.experiments.systems import System, map_types
from crfner.files import make_folder, write_text
from crfner.scoring.counts import count
from crfner.scoring.seen import Seen
from crfner.scoring.significance import paired_tests

HERE = Path(__file__).parent
TITLES = {"harvey": "HarveyNER", "weibo": "Weibo NER (revised)", "wnut17": "WNUT-17"}
# name, F1, epochs, seeds, vectors
PUBLISHED = {
    "harvey": [
        ("NCRF++", 66.88, 100, 5, "GloVe, tweets"),
        ("NCRF++, commonness", 68.57, 100, 5, "GloVe, tweets"),
        ("bert-base-uncased", 68.97, 50, 5, "its own"),
        ("bert-base-uncased, anti-commonness", 69.67, 50, 5, "its own"),
    ],
    "weibo": [("joint LSTM", 58.99, 30, None, "character-position")],
    "wnut17": [],
}
# Each system that differs from another in one thing, and that other.
CONTRASTS = {
    "harvey": {
        "BiLSTM-CNN-CRF, commonness": "BiLSTM-CNN-CRF",
        "MiniLM-L6, anti-commonness": "MiniLM-L6",
    },
    "weibo": {"LSTM, joint with segmentation": "LSTM, NER loss only"},
    "wnut17": {},
}
HUB_MODEL = "dslim/bert-base-NER"
WNUT_TYPES = {"PER": "person", "LOC": "location", "ORG": "group", "MISC": "O"}


def overview(dataset: str, results: list[dict]) -> Table:
    ours = [
        [
            result["name"],
            result["training"].get("vectors") or "",
            result["training"].get("hardware", ""),
            result["training"].get("epochs"),
            len(result["f1_by_seed"]),
            mean_and_spread(result["f1_by_seed"]),
            interval(**result["interval"], style=".1f"),
            number(result["training"].get("cpu_seconds"), ",.0f"),
            number(result["tokens_per_second"], ",.0f"),
            number(result["size_bytes"] / 1e6, ",.1f"),
        ]
        for result in results
    ]
    published = [
        [f"published: {name}", vectors, None, epochs, seeds, number(f1), *[None] * 4]
        for name, f1, epochs, seeds, vectors in PUBLISHED[dataset]
    ]
    header = ["system", "vectors", "hardware", "epochs", "seeds", "F1", "95% interval"]
    header += ["training CPU s", "tokens/s", "MB"]
    return Table(f"{TITLES[dataset]}, test set", header, ours + published, text_columns=3)


def contrasts(dataset: str, systems: list[System], gold: list) -> Table:
    counts = {s.name: [count(gold, prediction) for prediction in s.predictions] for s in systems}
    pairs = CONTRASTS[dataset]
    tests = paired_tests({name: (counts[name], counts[other]) for name, other in pairs.items()})
    rows = [
        [
            name,
            pairs[name],
            percent(test.mean, "+.2f"),
            interval(test.low, test.high, "+.1f"),
            p_value(test.p_holm),
        ]
        for name, test in tests.items()
    ]
    header = ["system", "against", "change in F1", "95% interval", "Holm p"]
    return Table("One change at a time", header, rows, text_columns=2)


def with_epochs(result: dict) -> str:
    epochs = result["training"].get("epochs")
    return f"{result['name']} ({epochs} epoch{'s' * (epochs > 1)})" if epochs else result["name"]


def study(dataset: str, runs: Path, seeds: int) -> tuple[dict[str, dict], str]:
    """Write one data set's files. Returns its results by name, and its tables as Markdown."""
    corpora = load_dataset(dataset)
    test = corpora["test"]
    systems = [crf_system(dataset, test, runs)]
    systems += [neural_system(row, dataset, test, runs, seeds) for row in ROWS.get(dataset, ())]
    if dataset == "wnut17":
        system = map_types(hub_system(HUB_MODEL, test, runs), WNUT_TYPES, test)
        facts = {"vectors": "its own", "hardware": systems[0].training["hardware"]}
        systems.append(dataclasses.replace(system, training=facts))
    results = compare(test, systems, Seen.of(corpora["train"]))

    details = comparison_tables(results)
    shown = {"overview": overview(dataset, results)}
    if CONTRASTS[dataset]:
        shown["contrasts"] = contrasts(dataset, systems, [sentence.spans for sentence in test])
    folder = make_folder(HERE / dataset)
    for name, table in (
        shown | {key: details[key] for key in ("scores", "types", "subsets")}
    ).items():
        table.write(folder, name)
    if dataset in ROWS:
        plotted = [{**result, "name": with_epochs(result)} for result in results]
        plot_cost(folder / "cost.png", plotted, f"{TITLES[dataset]}: the neural runs are shortened")
    text = "\n".join(table.to_markdown() for table in shown.values())
    text += (
        f"\nAlso: [paired tests against the CRF]({dataset}/scores.md), "
        f"[F1 by type]({dataset}/types.md), [F1 by subset]({dataset}/subsets.md)."
    )
    return {result["name"]: result for result in results}, text


def savings(crf: dict, other: dict) -> str:
    speed = crf["tokens_per_second"] / other["tokens_per_second"]
    size = crf["size_bytes"] / other["size_bytes"]
    return (
        f"Against {other['name']}, the CRF tags {float(f'{speed:.2g}'):,.0f} times as fast "
        f"and is {100 * size:.2g}% of the size."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Remake results/neural.")
    parser.add_argument("runs", type=Path, help="where checkpoints and predictions are kept")
    parser.add_argument("--seeds", type=int, default=1, help="for each neural system")
    options = parser.parse_args()
    warnings.simplefilter("ignore", CrfnerWarning)  # the public corpora's known malformed tags
    runs = make_folder(options.runs)
    harvey, harvey_tables = study("harvey", runs, options.seeds)
    _, weibo_tables = study("weibo", runs, options.seeds)
    _, wnut_tables = study("wnut17", runs, options.seeds)
    substitute = is_substitute(load_dataset("pku")["train"].path)
    segmented = "the January 1998 People's Daily text" if substitute else "the PKU training text"
    bert = harvey["bert-base-uncased"]
    done, planned = bert["training"]["epochs"], ROWS["harvey"][-1].epochs
    trained = (
        f"had {done} epochs" if done == planned else f"stopped after {done} of {planned} epochs"
    )

    page = f"""# The CRF against neural systems

Made by `python results/neural/remake.py RUNS`, where RUNS is a folder for the checkpoints;
[runs.py](runs.py) has each system's command. [The manual](../../docs/neural.md) describes them.

**The neural runs here are shortened to fit a CPU, so they do not show that a CRF beats these
systems.** They show what each costs, and what it reaches on that budget. For what a fully trained
system reaches, read the rows marked published, which are the papers' figures and were not rerun.

Each neural checkpoint is its best epoch on dev; no setting was tuned. An interval covers the choice
of test sentences, and of seed where there are several: with one seed it says nothing of how seeds
vary. Times are CPU time on a machine that was doing other work too, and tagging uses one thread.
Training time includes dev scoring, and for the CRF the whole `crfner baseline` command, with that
data set's resources. It leaves out the making of vectors and pretrained encoders. Tagging speed is
the first pass of a freshly loaded model over the test set, when the CRF's cache of words is cold.

## HarveyNER

{harvey_tables}

![F1 against tagging time, size and training time](harvey/cost.png)

{savings(harvey[CRF], bert)}
Our BERT {trained}, where the paper's had 50. MiniLM's learning rate is
3e-4, six times BERT's, because it is small and its run is short. Our skip-gram vectors come from
the [prepared tweets](../../docs/data.md), far fewer than GloVe's. Published figures are from the
submitted version of Chen et al. (2022). A curriculum's early epochs hold only part of the data, so
in the same number of epochs it takes fewer steps, which weighs most on a short run.

## Weibo NER

{weibo_tables}

![F1 against tagging time, size and training time](weibo/cost.png)

The segmentation loss uses {segmented}, with lambda 0.7 in joint mode.
Our LSTMs read characters alone, with vectors from the prepared Weibo text, and are scored by
conlleval's rules. The published figure (Peng and Dredze, 2016, on the revised data) uses
character-position vectors and counts only entities that open with B-.

## A Hugging Face checkpoint on WNUT-17

{wnut_tables}

{HUB_MODEL} was trained on CoNLL-2003 news and is used as it is, with
`--map {",".join(f"{old}={new}" for old, new in WNUT_TYPES.items())}`. It cannot predict
corporation, creative-work or product, so those count as missed. The CRF was trained on WNUT-17.
"""
    write_text(HERE / "README.md", page)


if __name__ == "__main__":
    main()

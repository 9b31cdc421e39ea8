"""Remake the tables and README of this folder: python results/baselines/remake.py"""

import json
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from crfner.experiments.tables import Cell, Table, interval, mean_and_spread, number

from crfner.commands.terminal import note
from crfner.corpus.datasets import load_dataset
from crfner.corpus.reading import Corpus
from crfner.features.feature_set import FeatureSet
from crfner.files import write_text
from crfner.machine import processor_name
from crfner.scoring.counts import Counts, count
from crfner.scoring.significance import estimate
from crfner.training.assembly import assemble
from crfner.training.feature_choice import choose_features
from crfner.training.loop import fit
from crfner.training.pipeline import encode_corpora

FOLDER = Path(__file__).parent
SEEDS = range(5)
TITLES = {"harvey": "HarveyNER", "wnut17": "WNUT-17"}
PUBLISHED = {
    "harvey": {
        "BiLSTM-CNN-CRF (Chen et al., 2022)": 66.88,
        "BERT (Chen et al., 2022)": 68.97,
        "BERT, anti-commonness curriculum (Chen et al., 2022)": 69.67,
    },
    "wnut17": {"The shared task's winner (Derczynski et al., 2017)": 41.9},
}
HEADER = ["system", "dev F1", "test F1", "95% interval", "test without copies", "training, s"]


def without_sources(features: FeatureSet, *prefixes: str) -> FeatureSet:
    def sources(group: str) -> Iterable[str]:
        return (s for spec in features.needed_resources([group]).values() for s in spec.sources)

    return features.without(
        group for group in features.groups if any(s.startswith(prefixes) for s in sources(group))
    )


def systems(name: str, corpus: Corpus) -> dict[str, FeatureSet]:
    whole = choose_features(name, corpus)
    fetched = without_sources(whole, "prepared:", "hf:")
    default = choose_features(None, corpus)
    chosen = {"Default features, no outside resources": default}
    if fetched.groups not in (whole.groups, default.groups):
        chosen[f"baseline {name}, with only what crfner data downloads"] = fetched
    mark = " †" if whole.prepared_files() else ""
    return chosen | {f"baseline {name}{mark}": whole}


def measure(features: FeatureSet, data: Mapping[str, Corpus]) -> tuple[list[Cell], list[dict]]:
    """As `crfner baseline` trains, but with the corpus encoded once for all the seeds."""
    prepared = encode_corpora(data["train"], features, data["dev"], notify=note)
    runs: dict[str, list[Counts]] = {"dev": [], "test": [], "new": []}
    signatures, seconds = [], 0.0
    for seed in SEEDS:
        started = time.process_time()
        tagger = assemble(prepared, fit(prepared, seed=seed), {"seed": seed})
        seconds += time.process_time() - started
        for split in ("dev", "test"):
            runs[split].append(
                count([s.spans for s in data[split]], tagger.find_spans(data[split]))
            )
        runs["new"].append(runs["test"][-1].select(~tagger.seen.copies(data["test"])))
        signature = {key: value for key, value in tagger.provenance.items() if key != "stages"}
        signatures.append({"test": runs["test"][-1].to_json(), "signature": signature})
    dev, test, new = (mean_and_spread([run.micro.f1 for run in own]) for own in runs.values())
    bounds = estimate(runs["test"])
    cells = [dev, test, interval(bounds.low, bounds.high), new, number(seconds / len(SEEDS), ".1f")]
    return cells, signatures


def section(name: str) -> str:
    data, rows, runs = load_dataset(name, note), [], {}
    for label, features in systems(name, data["train"]).items():
        cells, runs[label] = measure(features, data)
        rows.append([label, *cells])
    for label, f1 in PUBLISHED[name].items():
        rows.append([f"Published: {label}", None, number(f1), None, None, None])
    table = Table(TITLES[name], HEADER, rows)
    table.write(FOLDER, name)
    write_text(FOLDER / f"{name}.runs.json", json.dumps(runs) + "\n")
    return table.to_markdown()


def main() -> None:
    opening = f"""\
# The English baselines

Entity F1 by conlleval's rules: the mean ± standard deviation of {len(SEEDS)} seeds, each trained
on the training set alone. Dev chooses each run's epoch, and may move its threshold, so dev scores
are a little high. The interval covers both seeds and the sampling of test sentences
([method](../../docs/evaluation.md#intervals-and-tests)); a published figure inside it is not shown
to differ. "Without copies" leaves out test sentences that are also in training. Training time is
CPU time for one seed, once the corpus is encoded, on {processor_name()}.

† uses prepared resources that are no public download: unlabelled tweets and Houston gazetteers.
Without them, `baseline harvey` trains the default features.
`baseline wnut17` fetches the input embedding tables of BERT and RoBERTa from Hugging Face.

`python results/baselines/remake.py` makes everything here. [What was tried](../../docs/findings.md)
says how the feature sets were chosen.
"""
    write_text(FOLDER / "README.md", "\n".join([opening, *map(section, TITLES)]))


if __name__ == "__main__":
    main()

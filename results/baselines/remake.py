"""The scores of `crfner baseline` on the English data sets, over seeds."""

import time
from collections.abc import Iterable, Mapping
from functools import partial

from crfner.corpus.corpus import Corpus
from crfner.corpus.sentence import checksum
from crfner.datasets import load_dataset
from crfner.experiments.outcomes import Outcome, Run
from crfner.features.feature_set import FeatureSet
from crfner.features.workload import workload
from crfner.reporting.tables import Cell, Table, interval, mean_and_spread, number
from crfner.scoring.counts import count
from crfner.scoring.significance import estimate
from crfner.training.assembly import assemble
from crfner.training.data import TrainingData
from crfner.training.loop import fit
from crfner.training.pipeline import encode_corpora
from results.remaking import Remake, note, start

TITLES = {"harvey": "HarveyNER", "wnut17": "WNUT-17"}
PUBLISHED = {
    "harvey": {
        "BiLSTM-CNN-CRF (Chen et al., 2022)": 66.88,
        "BERT (Chen et al., 2022)": 68.97,
        "BERT, anti-commonness curriculum (Chen et al., 2022)": 69.67,
    },
    "wnut17": {"The shared task's winner (Derczynski et al., 2017)": 41.9},
}
NEW = "test without copies"
HEADER = ["system", "dev F1", "test F1", "95% interval", NEW, "training, s"]
Corpora = Mapping[str, Corpus]


def without_sources(features: FeatureSet, *prefixes: str) -> FeatureSet:
    def sources(group: str) -> Iterable[str]:
        return (s for spec in features.needed_resources([group]).values() for s in spec.sources)

    return features.without(
        group for group in features.groups if any(s.startswith(prefixes) for s in sources(group))
    )


def systems(remake: Remake, name: str, corpus: Corpus) -> dict[str, FeatureSet]:
    whole, default = remake.features(name, corpus), remake.features(None, corpus)
    fetched = without_sources(whole, "prepared:", "hf:")
    chosen = {"Default features, no outside resources": default}
    if fetched.groups not in (whole.groups, default.groups):
        chosen[f"baseline {name}, with only what crfner data downloads"] = fetched
    mark = " †" if whole.prepared_files() else ""
    return chosen | {f"baseline {name}{mark}": whole}


def train_and_test(corpora: Corpora, data: TrainingData, _: object, seed: int) -> Run:
    started = time.process_time()
    tagger = assemble(data, fit(data, seed=seed), {"seed": seed})
    seconds = time.process_time() - started
    counts = {}
    for name in "dev", "test":
        gold, predicted, _ = tagger.answer(corpora[name])
        counts[name] = count(gold, predicted)
    counts[NEW] = counts["test"].select(~tagger.seen.copies(corpora["test"]))
    return Run(counts, {"cpu_seconds": round(seconds, 2)})


def measure(remake: Remake, features: FeatureSet, corpora: Corpora) -> Outcome:
    """As `crfner baseline` trains, but with the corpus encoded once for all the seeds."""
    encode = partial(encode_corpora, corpora["train"], features, corpora["dev"], notify=note)
    context = {name: checksum(corpus) for name, corpus in corpora.items()}
    configurations = {features.name: features.to_tables()}
    train = partial(train_and_test, corpora)
    with workload(jobs=remake.runner.jobs, cached=True):
        (runs,) = remake.runner.run(train, encode, configurations, remake.seeds, context).values()
    return Outcome.of(runs)


def row(label: str, outcome: Outcome) -> list[Cell]:
    dev, test, new = (mean_and_spread(outcome.f1s(name)) for name in ("dev", "test", NEW))
    bounds = estimate(outcome.counts("test"))
    seconds = number(outcome.mean(lambda run: run.details["cpu_seconds"]), ".1f")
    return [label, dev, test, interval(bounds.low, bounds.high), new, seconds]


def main() -> None:
    remake, everything = start(__file__), {}
    for name, title in TITLES.items():
        corpora, rows = load_dataset(name, note), []
        for label, features in systems(remake, name, corpora["train"]).items():
            everything[f"{title}: {label}"] = outcome = measure(remake, features, corpora)
            rows.append(row(label, outcome))
        for label, f1 in PUBLISHED[name].items():
            rows.append([f"Published: {label}", None, number(f1), None, None, None])
        remake.fill({name: Table(title, HEADER, rows)})
    remake.fill({"method": remake.method()})
    remake.write_runs(everything, details=["cpu_seconds"])


if __name__ == "__main__":
    main()

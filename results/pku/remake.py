"""The segmenter's score on the PKU test set, its cost, and what its features are worth."""

import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import crfner
from crfner.corpus.sentence import Sentence, checksum
from crfner.datasets import load_dataset
from crfner.experiments.outcomes import Outcome, Outcomes, Run, changes_in_f1
from crfner.experiments.splits import Split
from crfner.experiments.study import Configuration, Study
from crfner.features.feature_set import FeatureSet
from crfner.reporting.studies import method_note
from crfner.reporting.tables import (
    CHANGE_HEADER,
    Table,
    change_cells,
    interval,
    mean_and_spread,
    number,
)
from crfner.scoring.counts import count
from crfner.scoring.evaluation import evaluate_segmentation
from crfner.scoring.significance import estimate
from results.remaking import Remake, note, start

HELD_OUT, TRIAL_SEEDS = "held out", 3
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


def train_and_test(features: FeatureSet, pku: dict, _: object, seed: int) -> Run:
    began = time.process_time()
    model = crfner.train(pku["train"], features=features, seed=seed)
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
    counts = count(test, found)
    return Run({"test": counts}, {**scores, **scores["micro"], **costs})


def score_table(outcome: Outcome) -> Table:
    keys = "f1", "precision", "recall", "oov_recall", "iv_recall"
    f1, *others = (mean_and_spread([run.details[key] for run in outcome.runs]) for key in keys)
    bounds = interval(*estimate(outcome.counts("test"))[2:])
    rows = [["crfner baseline pku", f1, bounds, *others]]
    rows += [[name, number(score, ".1f"), *[None] * 5] for name, score in PUBLISHED.items()]
    header = ["system", "word F1", "95% interval", "precision", "recall", "OOV recall", "IV recall"]
    return Table("Test set", header, rows)


def facts(outcome: Outcome) -> dict[str, str]:
    def mean(key: str) -> float:
        return outcome.mean(lambda run: run.details[key])

    return {
        "words": f"{mean('gold'):,.0f}",
        "oov": f"{mean('oov_rate'):.2%}",
        "seconds": f"{mean('seconds'):.0f}",
        "peak": f"{max(run.details['peak'] for run in outcome.runs) / 1e9:.1f}",
        "size": f"{mean('bytes') / 1e6:.1f}",
        "load": f"{mean('load'):.2f}",
    }


def run_trials(remake: Remake, sentences: Sequence[Sentence]) -> Outcomes:
    cut = len(sentences) * 9 // 10
    split = Split(sentences[:cut], {HELD_OUT: sentences[cut:]})
    features = remake.features(Path(__file__).with_name("trials.toml"), sentences)
    study = Study(features, [split], remake.seeds[:TRIAL_SEEDS], remake.runner, note)
    return study.run({name: Configuration(study.settings, own) for name, own in TRIALS.items()})


def trial_table(outcomes: Outcomes) -> Table:
    changes = changes_in_f1(outcomes, dict.fromkeys(list(TRIALS)[1:], "baseline"), HELD_OUT)
    rows = [
        [name, mean_and_spread(outcome.f1s(HELD_OUT)), *change_cells(changes.get(name))]
        for name, outcome in outcomes.items()
    ]
    header = ["features", "word F1", *CHANGE_HEADER]
    return Table("The last tenth of the training text", header, rows, method_note(outcomes))


def main() -> None:
    remake, pku = start(__file__), load_dataset("pku", note)
    # These runs come first, so that the process's peak memory is theirs.
    features = remake.features("pku", pku["train"])
    context = {name: checksum(corpus) for name, corpus in pku.items()}
    train, configurations = partial(train_and_test, features), {"pku": features.to_tables()}
    runs = remake.runner.run(train, lambda: pku, configurations, remake.seeds, context)
    baseline = Outcome.of(runs["pku"])
    trials = run_trials(remake, list(pku["train"]))
    remake.fill(
        {
            **facts(baseline),
            "test": score_table(baseline),
            "held-out": trial_table(trials),
            "file": f"`{Path(pku['train'].path).name}`",
            "method": remake.method(),
        }
    )
    remake.write_runs({"crfner baseline pku": baseline, **trials}, details=["oov_recall"])


if __name__ == "__main__":
    main()

"""The papers' LSTM systems beside the CRF, under both ways of decoding."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from crfner.corpus.sentence import checksum
from crfner.datasets import dataset_files
from crfner.experiments.comparison import SystemResult, compare
from crfner.experiments.outcomes import Outcome, Outcomes, Run, changes_in_f1
from crfner.experiments.systems import System
from crfner.features.workload import workload
from crfner.machine import processor_name
from crfner.reporting.comparison import draw_costs
from crfner.reporting.tables import (
    CHANGE_HEADER,
    Cell,
    Table,
    change_cells,
    interval,
    mean_and_spread,
    number,
    percent,
)
from crfner.scoring.seen import Seen
from crfner.training.assembly import assemble
from crfner.training.data import TrainingData
from crfner.training.loop import fit
from crfner.training.pipeline import encode_corpora
from results.harvey.published import TABLE_5
from results.levels.remake import TITLES, cost
from results.neural.lstms import RECIPES, Corpora, Lstms, predictions, score_both_ways
from results.remaking import Remake, note, start

PAPER_SYSTEMS = ("NCRF++", "NCRF++, commonness", "BERT", "BERT, anti-commonness")
PUBLISHED = {
    "harvey": {name: TABLE_5[name]["micro"][-1] for name in PAPER_SYSTEMS},
    "weibo": {"joint LSTM": 58.99},
}
DECODINGS = {"threshold": "test", "best path": "test, best path"}
DETAILS = ("threshold", "epochs", "epoch_kept", "trained_on")


def _train_crf(corpora: Corpora, data: TrainingData, _: object, seed: int) -> Run:
    result = fit(data, seed=seed)
    tagger = assemble(data, result, {"seed": seed})
    epochs = {"epochs": len(result.stages), "epoch_kept": result.kept_stage}
    with workload(cached=True):
        return score_both_ways(corpora, tagger, replace(tagger, threshold=0.0), **epochs)


def crfs(remake: Remake, name: str, corpora: Corpora) -> Iterator[tuple[System, Outcome]]:
    context = {part: checksum(corpus) for part, corpus in corpora.items()}
    for chosen in "default", name, "contextual":
        features, label = remake.features(chosen, corpora["train"]), f"CRF, {chosen}"
        encode = partial(encode_corpora, corpora["train"], features, corpora["dev"], notify=note)
        train, configuration = partial(_train_crf, corpora), {label: features.to_tables()}
        runs = remake.runner.run(train, encode, configuration, remake.seeds, context)
        outcome, (seconds, speed, megabytes) = Outcome.of(runs[label]), cost(features, corpora)
        training = {"cpu_seconds": seconds}
        yield System(label, predictions(outcome), speed, int(1e6 * megabytes), training), outcome


def score_table(name: str, results: Sequence[SystemResult], outcomes: Outcomes) -> Table:
    rows: list[list[Cell]] = []
    for result, (label, outcome) in zip(results, outcomes.items(), strict=True):
        f1s = (mean_and_spread(outcome.f1s(part)) for part in ("dev", "test, best path", "test"))
        bounds = interval(result.f1.low, result.f1.high, ".1f")
        subsets = (result.scores["subsets"][part] for part in ("without_copies", "unseen"))
        parts = (percent(part["micro"]["f1"]) for part in subsets)
        rows.append([label, len(outcome.runs), *f1s, bounds, *parts])
    for label, f1 in PUBLISHED[name].items():
        rows.append([f"published: {label}", None, None, number(f1), None, None, None, None])
    header = ["system", "seeds", "dev", "test, best path", "test, threshold", "95% interval"]
    return Table(f"F1 on {TITLES[name]}", [*header, "without copies", "new mentions"], rows)


def change_table(name: str, outcomes: Outcomes) -> Table:
    """Each system against the plain LSTM."""
    plain, rows = next(iter(RECIPES[name])), []
    against = {label: plain for label in outcomes if label != plain}
    for decoding, part in DECODINGS.items():
        changes = changes_in_f1(outcomes, against, part)
        rows += [[label, decoding, *change_cells(change)] for label, change in changes.items()]
    header = ["system", "both decoded by", *CHANGE_HEADER]
    return Table(f"Test F1 against the row {plain}", header, rows, text_columns=2)


def cost_table(systems: Sequence[System], outcomes: Outcomes) -> Table:
    rows: list[list[Cell]] = [
        [
            system.name,
            number(outcomes[system.name].mean(lambda run: run.details["epochs"]), ".0f"),
            number(system.training["cpu_seconds"], ",.0f"),
            number(round(system.tokens_per_second, -1), ",.0f"),
            number(system.megabytes, ".1f"),
        ]
        for system in systems
    ]
    header = ["system", "epochs", "training, s", "tokens tagged a second", "MB"]
    return Table("Costs on one thread", header, rows)


def remake_corpus(remake: Remake, name: str) -> Outcomes:
    lstms = Lstms(name)
    corpora = lstms.corpora
    trained = [*crfs(remake, name, corpora), *lstms.systems(remake)]
    systems = [system for system, _ in trained]
    outcomes = {system.name: outcome for system, outcome in trained}
    results = compare(corpora["test"], systems, Seen.of(corpora["train"]))
    remake.fill(
        {
            f"{name}-scores": score_table(name, results, outcomes),
            f"{name}-changes": change_table(name, outcomes),
            f"{name}-costs": cost_table(systems, outcomes),
        }
    )
    draw_costs(remake.folder / f"{name}.png", results, f"{TITLES[name]}: test F1 against cost")
    return {f"{TITLES[name]}: {label}": outcome for label, outcome in outcomes.items()}


def main() -> None:
    remake, outcomes = start(__file__), {}
    for name in RECIPES:
        outcomes |= remake_corpus(remake, name)
    segmented = Path(dataset_files("pku")["train"]).name
    remake.fill({"file": f"`{segmented}`", "machine": processor_name()})
    remake.write_runs(outcomes, details=DETAILS)


if __name__ == "__main__":
    main()

"""Several systems on one test set, under one scorer: scores, paired tests, tables and a plot."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from crfner.corpus.sentence import Sentence
from crfner.experiments.figures import COLOURS, figure
from crfner.experiments.systems import System
from crfner.experiments.tables import (
    Cell,
    Table,
    interval,
    mean_and_spread,
    number,
    one_line,
    p_value,
    percent,
)
from crfner.files import StrPath
from crfner.scoring.counts import Counts, Score, count
from crfner.scoring.seen import Seen
from crfner.scoring.significance import estimate, paired_tests
from crfner.scoring.subsets import names_and_nominals, score_subsets

Result = dict[str, Any]
_MARKERS = "osD^vPX"


def _mean(parts: Sequence[Any]) -> Any:
    """The mean over seeds of every number in equal trees of dicts."""
    if isinstance(parts[0], dict):
        return {key: _mean([part[key] for part in parts]) for key in parts[0]}
    return parts[0] if len(set(parts)) == 1 else fmean(parts)


def _scores(
    system: System, runs: Sequence[Counts], test: Sequence[Sentence], seen: Seen | None
) -> Result:
    types = sorted({name for run in runs for name in run.types})
    by_seed = []
    for prediction, run in zip(system.predictions, runs, strict=True):
        by_type, subsets = run.by_type, score_subsets(test, prediction, run, seen)
        by_seed.append(
            {
                "micro": run.micro.to_json(),
                "types": {name: by_type.get(name, Score(0, 0, 0)).to_json() for name in types},
                "subsets": subsets,
            }
        )
    scores = _mean(by_seed)
    kinds = [names_and_nominals(run) for run in runs]
    for kind in kinds[0] if all(kinds) else ():
        scores[kind] = _mean([each[kind].micro.to_json() for each in kinds])
    return scores


def compare(
    test: Sequence[Sentence], systems: Sequence[System], seen: Seen | None = None
) -> list[Result]:
    """A result for each system. Each after the first has its `difference` from the first."""
    gold = [sentence.spans for sentence in test]
    runs = [[count(gold, prediction) for prediction in system.predictions] for system in systems]
    tests = paired_tests({str(i): (runs[i], runs[0]) for i in range(1, len(systems))})
    results = []
    for index, (system, own) in enumerate(zip(systems, runs, strict=True)):
        summary, difference = estimate(own), tests.get(str(index))
        results.append(
            {
                "name": system.name,
                **_scores(system, own, test, seen),
                "f1_by_seed": [run.micro.f1 for run in own],
                "interval": {"low": summary.low, "high": summary.high},
                "difference": difference and difference._asdict(),
                "tokens_per_second": system.tokens_per_second,
                "size_bytes": system.size_bytes,
                "training": dict(system.training),
            }
        )
    return results


def _overall_row(result: Result) -> list[Cell]:
    micro, difference = result["micro"], result["difference"]
    row: list[Cell] = [
        result["name"],
        percent(micro["precision"]),
        percent(micro["recall"]),
        mean_and_spread(result["f1_by_seed"]),
        interval(**result["interval"], style=".1f"),
    ]
    if difference is None:
        return [*row, None, None, None]
    return [
        *row,
        percent(difference["mean"], "+.2f"),
        interval(difference["low"], difference["high"], "+.1f"),
        p_value(difference["p_holm"]),
    ]


def _megabytes(result: Result) -> float | None:
    return result["size_bytes"] and result["size_bytes"] / 1e6


def _type_table(results: Sequence[Result]) -> Table:
    types = sorted({name for r in results for name, score in r["types"].items() if score["gold"]})
    kinds = [kind for kind in ("names", "nominals") if all(kind in r for r in results)]
    rows = [
        [
            result["name"],
            *(percent(result["types"][name]["f1"]) for name in types),
            *(percent(result[kind]["f1"]) for kind in kinds),
        ]
        for result in results
    ]
    return Table("F1 by type", ["system", *types, *kinds], rows)


def _subset_table(results: Sequence[Result]) -> Table:
    sizes = {name: part["sentences"] for name, part in results[0]["subsets"].items()}
    names = [name for name in sizes if sizes[name]]
    rows = [
        [result["name"], *(percent(result["subsets"][name]["micro"]["f1"]) for name in names)]
        for result in results
    ]
    note = "Sentences: " + (", ".join(f"{name} {sizes[name]:,}" for name in names) or "none") + "."
    return Table("F1 by subset", ["system", *names], rows, note)


def comparison_tables(results: Sequence[Result]) -> dict[str, Table]:
    tables = {
        "scores": Table(
            "Entity scores",
            ["system", "P", "R", "F1", "95% interval", "change", "change 95%", "Holm p"],
            [_overall_row(result) for result in results],
            "Changes are from the first system, paired by sentence. ± is the standard deviation "
            "over seeds; with one seed, an interval speaks only of that trained model.",
        ),
        "types": _type_table(results),
        "subsets": _subset_table(results),
    }
    costs = [
        [
            result["name"],
            number(result["tokens_per_second"], ",.0f"),
            number(_megabytes(result), ",.2f"),
            len(result["f1_by_seed"]),
            result["training"].get("epochs"),
            number(result["training"].get("cpu_seconds"), ",.0f"),
        ]
        for result in results
        if result["size_bytes"]
    ]
    if costs:
        tables["costs"] = Table(
            "Cost",
            ["system", "tokens/s", "MB", "seeds", "epochs", "training CPU s"],
            costs,
            "Speed is one pass over the test set, loading apart, on one thread unless on a GPU.",
        )
    return tables


def plot_cost(path: StrPath, results: Sequence[Result], title: str = "F1 against cost") -> bool:
    """A panel for each known cost. Returns False, and draws nothing, if none is known."""
    speeds = [result["tokens_per_second"] for result in results]
    costs = {
        "seconds to tag a million tokens": [speed and 1e6 / speed for speed in speeds],
        "model size, MB": [_megabytes(result) for result in results],
        "CPU seconds to train": [result["training"].get("cpu_seconds") for result in results],
    }
    costs = {label: values for label, values in costs.items() if any(values)}
    if not costs:
        return False
    legend_rows = (len(results) + 1) // 2
    with figure(path, max(7, 3.3 * len(costs)), 3.6 + 0.22 * legend_rows, len(costs)) as panels:
        handles = {}
        for axes, (label, values) in zip(panels, costs.items(), strict=True):
            for index, (result, cost) in enumerate(zip(results, values, strict=True)):
                if cost:
                    colour = COLOURS[index % len(COLOURS)]
                    bounds = [100 * bound for bound in result["interval"].values()]
                    axes.plot([cost, cost], bounds, color=colour, linewidth=1, alpha=0.7)
                    marker = _MARKERS[index % len(_MARKERS)]
                    f1 = 100 * result["micro"]["f1"]
                    (handles[index],) = axes.plot(cost, f1, marker, color=colour)
            known = [value for value in values if value]
            axes.set(xscale="log", xlabel=label, xlim=(min(known) / 4, max(known) * 4))
            if max(known) < 10 * min(known):
                axes.xaxis.get_major_locator().set_params(subs=(1, 2, 5))
            axes.xaxis.set_major_formatter(lambda x, _: f"{x:,.0f}" if x >= 1 else f"{x:g}")
            axes.tick_params(axis="x", which="minor", labelbottom=False)
            axes.grid()
            if axes is not panels[0]:
                axes.sharey(panels[0])
        panels[0].set_ylabel("F1, with 95% interval")
        panels[0].figure.suptitle(one_line(title), x=0.01, ha="left", weight="bold")
        names = [one_line(results[index]["name"]) for index in handles]
        panels[0].figure.legend(handles.values(), names, loc="outside lower center", ncols=2)
    return True


def write_comparison(folder: StrPath, results: Sequence[Result]) -> None:
    for name, table in comparison_tables(results).items():
        table.write(folder, name)
    plot_cost(Path(folder, "cost.png"), results)

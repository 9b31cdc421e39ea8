"""Tables and a plot of several systems' scores and costs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from crfner.escapes import one_line
from crfner.experiments.comparison import SystemResult
from crfner.files import StrPath
from crfner.reporting.figures import Point, draw_points, figure
from crfner.reporting.scores import BLOCKS_NOTE, items_in, telling_subsets
from crfner.reporting.tables import (
    Cell,
    Table,
    change_cells,
    interval,
    mean_and_spread,
    number,
    percent,
)


def _overall_row(result: SystemResult) -> list[Cell]:
    micro = result.scores["micro"]
    return [
        result.system.name,
        percent(micro["precision"]),
        percent(micro["recall"]),
        mean_and_spread(result.f1_by_seed),
        interval(result.f1.low, result.f1.high, ".1f"),
        *change_cells(result.difference, interval_style="+.1f"),
    ]


def _overall_table(results: Sequence[SystemResult], published: Mapping[str, float]) -> Table:
    header = ["system", "P", "R", "F1", "95% interval", "change", "change 95%", "Holm p"]
    rows = [_overall_row(result) for result in results]
    note = "Changes are from the first system, paired on the same text; p has Holm's correction."
    note += f" {BLOCKS_NOTE}" * (results[0].scores["resampled"] == "blocks")
    if any(len(result.f1_by_seed) > 1 for result in results):
        note += " ± is the standard deviation over seeds."
    if any(len(result.f1_by_seed) == 1 for result in results):
        note += " With one seed, a test or interval speaks only of that trained model."
    for name, f1 in published.items():
        as_printed = number(f1, ".1f" if f1 == round(f1, 1) else ".2f")
        rows.append([f"{name} †", None, None, as_printed, None, None, None, None])
    if published:
        note += " † Published, and not measured here."
    return Table("Entity scores", header, rows, note, details=("95% interval", "change 95%"))


def _type_table(results: Sequence[SystemResult]) -> Table:
    types = sorted(name for name, score in results[0].scores["types"].items() if score["gold"])
    kinds = [kind for kind in ("names", "nominals") if all(kind in r.scores for r in results)]
    rows = [
        [
            result.system.name,
            *(percent(result.scores["types"][name]["f1"]) for name in types),
            *(percent(result.scores[kind]["f1"]) for kind in kinds),
        ]
        for result in results
    ]
    return Table("F1 by type", ["system", *types, *kinds], rows)


def _subset_table(results: Sequence[SystemResult]) -> Table:
    sizes = {name: part["sentences"] for name, part in results[0].scores["subsets"].items()}
    headings = {name: name.replace("_", " ") for name in sizes if sizes[name]}
    rows = [
        [r.system.name, *(percent(r.scores["subsets"][name]["micro"]["f1"]) for name in headings)]
        for r in results
    ]
    telling = telling_subsets([results[0].scores]) or list(headings)
    minor = [name for name in headings if name not in telling]

    def counted(names: Iterable[str]) -> str:
        return ", ".join(f"{headings[name]} {sizes[name]:,}" for name in names if sizes[name])

    return Table(
        "F1 by subset",
        ["system", *headings.values()],
        rows,
        f"{items_in(results[0].scores).capitalize()}: {counted(telling) or 'none'}.",
        details=[headings[name] for name in minor],
        details_note=f"These say little here: {counted(minor)}." if minor else "",
    )


def _cost_table(results: Sequence[SystemResult]) -> Table:
    rows = [
        [
            system.name,
            number(system.tokens_per_second, ",.0f"),
            number(system.megabytes, ",.2f"),
            len(system.predictions),
            system.training.get("epochs"),
            number(system.training.get("cpu_seconds"), ",.1f"),
        ]
        for system in (result.system for result in results)
    ]
    header = ["system", "tokens/s", "MB", "seeds", "epochs", "training CPU s"]
    note = "Speed is one pass over the test set, loading apart, on one thread unless on a GPU."
    unknown = "A training time is blank if it was not recorded on this machine."
    untimed = any(result.system.training.get("cpu_seconds") is None for result in results)
    details = ("seeds", "epochs")
    return Table("Cost", header, rows, note, details=details, details_note=unknown * untimed)


def comparison_tables(
    results: Sequence[SystemResult], published: Mapping[str, float] | None = None
) -> dict[str, Table]:
    """`published` gives further rows of the first table: a name, and its F1 in percent."""
    tables = {
        "scores": _overall_table(results, published or {}),
        "types": _type_table(results),
        "subsets": _subset_table(results),
    }
    if models := [result for result in results if result.system.size_bytes]:
        tables["costs"] = _cost_table(models)
    return tables


def _costs(result: SystemResult) -> dict[str, float | None]:
    speed = result.system.tokens_per_second
    return {
        "seconds to tag a million tokens": speed and 1e6 / speed,
        "model size, MB": result.system.megabytes,
        "CPU seconds to train": result.system.training.get("cpu_seconds"),
    }


def draw_costs(
    path: StrPath, results: Sequence[SystemResult], title: str = "F1 against cost"
) -> None:
    """A panel for each cost that is known of some system. If none is, nothing is drawn."""
    points: dict[str, list[Point]] = {}
    for index, result in enumerate(results):
        f1 = result.f1
        for label, cost in _costs(result).items():
            if cost:
                point = Point(index, cost, 100 * f1.mean, 100 * f1.low, 100 * f1.high)
                points.setdefault(label, []).append(point)
    if not points:
        return
    legend_rows = (len(results) + 1) // 2
    with figure(path, max(7, 3.3 * len(points)), 3.6 + 0.22 * legend_rows, len(points)) as panels:
        first, handles = panels[0], dict[int, Any]()
        for axes, (label, own) in zip(panels, points.items(), strict=True):
            handles |= draw_points(axes, own, label)
            if axes is not first:
                axes.sharey(first)
        first.set_ylabel("F1, with 95% interval")
        first.figure.suptitle(one_line(title), x=0.01, ha="left", weight="bold")
        names = [one_line(results[index].system.name) for index in handles]
        first.figure.legend(handles.values(), names, loc="outside lower center", ncols=2)


def write_comparison(
    folder: StrPath, results: Sequence[SystemResult], published: Mapping[str, float]
) -> None:
    for name, table in comparison_tables(results, published).items():
        table.write(folder, name)
    draw_costs(Path(folder, "cost.png"), results)

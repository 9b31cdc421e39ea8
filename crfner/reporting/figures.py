"""Figures in one style. The file's suffix chooses the format; labels are never read as TeX."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from crfner.errors import warn
from crfner.escapes import one_line
from crfner.files import StrPath, replacing
from crfner.scoring.significance import Difference

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#999999", "#000000")
_MARKERS = "osD^vPX"
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "savefig.dpi": 140,
    "svg.hashsalt": "crfner",
}


class Curve(NamedTuple):
    """A line, with a band from `low` to `high` if they are given."""

    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    colour: str | None = None
    dashed: bool = False


class Point(NamedTuple):
    """A marker with a line from `low` to `high`. Its series decides its colour and shape."""

    series: int
    x: float
    y: float
    low: float
    high: float


@cache
def _fonts() -> list[str]:
    from matplotlib.font_manager import get_font_names

    return ["DejaVu Sans", *(name for name in _CJK_FONTS if name in get_font_names())]


@contextmanager
def figure(path: StrPath, width: float, height: float, panels: int = 1) -> Iterator[list[Any]]:
    """Yield a row of axes, and save the figure once they are drawn. Sizes are in inches."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE | {"font.family": _fonts()}):
        canvas = Figure(figsize=(width, height), layout="constrained")
        yield list(canvas.subplots(1, panels, squeeze=False)[0])
        with warnings.catch_warnings(record=True) as caught, replacing(path) as stream:
            warnings.simplefilter("always")
            canvas.savefig(stream, format=Path(path).suffix[1:])
    if any("missing from font" in str(warning.message) for warning in caught):
        warn(f"{path}: no installed font has some of the characters in its labels")


def legend(axes: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    # Passing the names, rather than labelling each artist, keeps those that start with "_".
    labels = [one_line(name) for name in names]
    axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))


def draw_forest(axes: Any, differences: Mapping[str, Difference], measure: str = "F1") -> None:
    """A row for each comparison: its interval, and a dot that is filled if it is significant."""
    for row, difference in enumerate(differences.values()):
        colour = COLOURS[0 if difference.mean > 0 else 4] if difference.significant else "#666666"
        axes.plot([100 * difference.low, 100 * difference.high], [row, row], color=colour)
        face = colour if difference.significant else "white"
        axes.plot(100 * difference.mean, row, "o", color=colour, markerfacecolor=face)
    axes.axvline(0, color="black", linewidth=0.8, zorder=1)
    axes.set_yticks(range(len(differences)), [one_line(name) for name in differences])
    axes.set_ylim(len(differences) - 0.4, -0.6)
    axes.grid(axis="x")
    axes.set_xlabel(f"change in {measure}, with 95% interval (filled: Holm p < 0.05)")


def draw_curves(axes: Any, curves: Mapping[str, Curve], x_label: str, y_label: str) -> None:
    lines = []
    for index, curve in enumerate(curves.values()):
        colour = curve.colour or COLOURS[index % len(COLOURS)]
        style = ("o" if len(curve.x) <= 8 else "") + ("--" if curve.dashed else "-")
        lines += axes.plot(curve.x, curve.y, style, color=colour, linewidth=1.4, markersize=4)
        if curve.low is not None and curve.high is not None:
            axes.fill_between(curve.x, curve.low, curve.high, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid()
    if len(curves) > 1:
        legend(axes, lines, list(curves))


def draw_points(axes: Any, points: Sequence[Point], x_label: str) -> dict[int, Any]:
    """On a logarithmic x axis. Returns each series' marker, for a legend."""
    markers = {}
    for series, x, y, low, high in points:
        colour = COLOURS[series % len(COLOURS)]
        axes.plot([x, x], [low, high], color=colour, linewidth=1, alpha=0.7)
        (markers[series],) = axes.plot(x, y, _MARKERS[series % len(_MARKERS)], color=colour)
    least, most = min(point.x for point in points), max(point.x for point in points)
    axes.set(xscale="log", xlabel=x_label, xlim=(least / 4, most * 4))
    if most < 10 * least:
        axes.xaxis.get_major_locator().set_params(subs=(1, 2, 5))
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:,.0f}" if x >= 1 else f"{x:g}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.grid()
    return markers


def forest_plot(
    path: StrPath, differences: Mapping[str, Difference], title: str, measure: str = "F1"
) -> None:
    with figure(path, 7, 1.2 + 0.3 * len(differences)) as (axes,):
        draw_forest(axes, differences, measure)
        axes.set_title(one_line(title))


def curve_plot(
    path: StrPath, curves: Mapping[str, Curve], title: str, x_label: str, y_label: str
) -> None:
    with figure(path, 7.5, 4.2) as (axes,):
        draw_curves(axes, curves, x_label, y_label)
        axes.set_title(one_line(title))

"""One table, written as JSON, CSV, Markdown or LaTeX. Text from users stays text in each."""

import csv
import io
import json
import re
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from crfner.escapes import one_line, spreadsheet_cell
from crfner.files import StrPath, write_text
from crfner.scoring.significance import Difference


class Measure(NamedTuple):
    """Numbers shown together as `text`. JSON and CSV get the `parts`, unrounded and apart."""

    text: str
    parts: Mapping[str, float | None]


Cell = str | int | Measure | None
CHANGE_HEADER = ("change", "95% interval", "Holm p")


def number(value: float | None, style: str = ".2f") -> Measure | None:
    return None if value is None else Measure(format(value, style), {"": value})


def percent(rate: float | None, style: str = ".2f") -> Measure | None:
    return None if rate is None else number(100 * rate, style)


def mean_and_spread(rates: Sequence[float]) -> Measure:
    """In percent, with the standard deviation if there are several."""
    mean = 100 * statistics.fmean(rates)
    if len(rates) < 2:
        return Measure(f"{mean:.2f}", {"": mean, "sd": None})
    spread = 100 * statistics.stdev(rates)
    return Measure(f"{mean:.2f} ± {spread:.2f}", {"": mean, "sd": spread})


def interval(low: float, high: float, style: str = ".2f", scale: int = 100) -> Measure:
    low, high = scale * low, scale * high
    return Measure(f"[{low:{style}}, {high:{style}}]", {"low": low, "high": high})


def p_value(p: float) -> Measure:
    return Measure("<0.001" if p < 0.001 else f"{p:.3f}", {"": p})


def change_cells(
    change: Difference | None, scale: int = 100, interval_style: str = "+.2f"
) -> list[Cell]:
    """The cells under CHANGE_HEADER."""
    if change is None:
        return [None] * len(CHANGE_HEADER)
    bounds = interval(change.low, change.high, interval_style, scale)
    return [number(scale * change.mean, "+.2f"), bounds, p_value(change.p_holm)]


_GUTTER = 3  # spaces between columns in a terminal
_PAPER_WIDTH = 90  # about so many characters of \small type fit across a paper's page
_WIDEST_PAPER_CELL = 42  # characters, each about half an em wide
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#]")
_MINUS = "\N{MINUS SIGN}"
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"$\dagger$",
        _MINUS: "$-$",
        # At the start of a row, these would be taken as arguments of the \\ before them.
        "[": "{[}",
        "*": "{*}",
    }
)


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def _latex_text(text: str) -> str:
    """TeX would join two hyphens into a dash, and !` or ?` into Spanish marks."""
    return re.sub(r"-(?=-)|[!?](?=`)", r"\g<0>{}", one_line(text).translate(_LATEX))


def _shown(cell: Cell) -> str:
    if isinstance(cell, Measure):
        return cell.text
    if isinstance(cell, int):
        return f"{cell:,}"
    return cell or ""


def _markdown_cell(cell: Cell) -> str:
    return cell.text if isinstance(cell, Measure) else _markdown_text(_shown(cell))


def _latex_cell(cell: Cell) -> str:
    text = cell.text.replace("-", _MINUS) if isinstance(cell, Measure) else _shown(cell)
    if len(text) <= _WIDEST_PAPER_CELL:
        return _latex_text(text)
    breakable = re.sub(r"/|\\_", r"\g<0>\\allowbreak{}", _latex_text(text))  # often it is a path
    return rf"\parbox[t]{{{_WIDEST_PAPER_CELL // 2 - 2}em}}{{\raggedright {breakable}\strut}}"


@dataclass(frozen=True)
class Table:
    """The first `text_columns` columns are set to the left. `note` goes under the table."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    text_columns: int = 1
    details: Sequence[str] = ()
    """The columns that a paper would leave out, and so LaTeX does."""
    details_note: str = ""

    @property
    def whole_note(self) -> str:
        return f"{self.note} {self.details_note}".strip()

    def only(self, columns: Sequence[int]) -> "Table":
        header = [self.header[index] for index in columns]
        rows = [[row[index] for index in columns] for row in self.rows]
        return replace(self, header=header, rows=rows)

    def without_details(self) -> "Table":
        kept = [index for index, name in enumerate(self.header) if name not in self.details]
        return replace(self.only(kept), details=(), details_note="")

    def shown_rows(self) -> list[list[str]]:
        return [[_shown(cell) for cell in row] for row in self.rows]

    def within(self, width: int, widest_cell: int = sys.maxsize) -> list["Table"]:
        """Parts that fit so many characters, each with the text columns, so that no number is
        folded. A cell of more than `widest_cell` is taken to wrap."""
        columns = zip(self.header, *self.shown_rows(), strict=True)
        widths = [min(widest_cell, max(map(len, column))) + _GUTTER for column in columns]
        text = list(range(self.text_columns))
        parts = [text.copy()]
        for index in range(self.text_columns, len(widths)):
            if parts[-1] != text and sum(widths[i] for i in [*parts[-1], index]) - _GUTTER > width:
                parts.append(text.copy())
            parts[-1].append(index)
        first, *others = map(self.only, parts)
        return [first, *(replace(other, title="") for other in others)]

    def _flattened(self) -> tuple[list[str], list[list[Any]]]:
        """A column for each part of each measure."""
        header: list[str] = []
        rows: list[list[Any]] = [[] for _ in self.rows]
        for index, name in enumerate(self.header):
            cells = [row[index] for row in self.rows]
            split = [cell.parts if isinstance(cell, Measure) else {"": cell} for cell in cells]
            present = [parts for parts, cell in zip(split, cells, strict=True) if cell is not None]
            for part in dict.fromkeys(key for parts in present for key in parts) or [""]:
                header.append(f"{name} {part}".strip())
                for row, parts in zip(rows, split, strict=True):
                    row.append(parts.get(part))
        return header, rows

    def to_json(self) -> dict[str, Any]:
        header, rows = self._flattened()
        return {"title": self.title, "note": self.whole_note, "columns": header, "rows": rows}

    def to_csv(self) -> str:
        header, rows = self._flattened()
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [spreadsheet_cell(value) for value in row] for row in [header, *rows]
        )
        return text.getvalue()

    def _grid(self, style: str, written: Callable[[Cell], str]) -> str:
        from tabulate import tabulate

        header, *rows = ([written(cell) for cell in row] for row in [self.header, *self.rows])
        sides = ["left" if index < self.text_columns else "right" for index in range(len(header))]
        return tabulate(rows, header, style, colalign=sides if rows else (), disable_numparse=True)

    def to_markdown(self) -> str:
        title = self.title and f"**{_markdown_text(self.title)}**"
        parts = [title, self._grid("pipe", _markdown_cell), _markdown_text(self.whole_note)]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _tabular(self) -> str:
        # tabulate's booktabs format would escape the cells again, so its raw one gets the rules.
        grid = self._grid("latex_raw", _latex_cell)
        for rule in (r"\toprule", r"\midrule", r"\bottomrule"):
            grid = grid.replace(r"\hline", rule, 1)
        return grid

    def to_latex(self, label: str) -> str:
        """A table environment without the `details`. The document needs the booktabs package.

        Columns that would run off the page continue underneath.
        """
        table = self.without_details()
        parts = table.within(_PAPER_WIDTH, _WIDEST_PAPER_CELL)
        grid = "\n\\par\\medskip\n".join(part._tabular() for part in parts)
        caption = _latex_text(". ".join(filter(None, [table.title, table.note])))
        lines = [
            r"\begin{table*}[t]",
            r"\centering\small",
            grid,
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{label}}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    def write(self, folder: StrPath, name: str) -> None:
        """Write `name`.json, .csv, .md and .tex."""
        forms = {
            "json": json.dumps(self.to_json(), ensure_ascii=False, indent=1) + "\n",
            "csv": self.to_csv(),
            "md": self.to_markdown(),
            "tex": self.to_latex(name),
        }
        for suffix, text in forms.items():
            write_text(Path(folder, f"{name}.{suffix}"), text)

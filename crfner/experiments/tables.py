"""One table, written as JSON, CSV, Markdown or LaTeX. Text from users stays text in each."""

import csv
import io
import json
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from crfner.files import StrPath, write_text


class Measure(NamedTuple):
    """Numbers shown together as `text`. JSON and CSV get the `parts`, unrounded and apart."""

    text: str
    parts: Mapping[str, float | None]


Cell = str | int | Measure | None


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


def interval(low: float, high: float, style: str = ".2f") -> Measure:
    """In percent."""
    low, high = 100 * low, 100 * high
    return Measure(f"[{low:{style}}, {high:{style}}]", {"low": low, "high": high})


def p_value(p: float) -> Measure:
    return Measure("<0.001" if p < 0.001 else f"{p:.3f}", {"": p})


_GUTTER = 3  # spaces between columns in a terminal
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#]")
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
        # At the start of a row, these would be taken as arguments of the \\ before them.
        "[": "{[}",
        "*": "{*}",
    }
)


def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def _latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX)


def _csv_value(value: object) -> object:
    """A spreadsheet would run text that opens like a formula; a leading apostrophe stops it."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _shown(cell: Cell) -> str:
    if isinstance(cell, Measure):
        return cell.text
    if isinstance(cell, int):
        return f"{cell:,}"
    return cell or ""


@dataclass(frozen=True)
class Table:
    """The first `text_columns` columns are set to the left. `note` goes under the table."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    text_columns: int = 1

    def shown_rows(self) -> list[list[str]]:
        return [[_shown(cell) for cell in row] for row in self.rows]

    def within(self, width: int) -> list["Table"]:
        """Parts that fit a terminal, each with the text columns, so that no number is folded."""
        columns = zip(self.header, *self.shown_rows(), strict=True)
        widths = [max(map(len, column)) + _GUTTER for column in columns]
        text = list(range(self.text_columns))
        parts = [text.copy()]
        for index in range(self.text_columns, len(widths)):
            if parts[-1] != text and sum(widths[i] for i in [*parts[-1], index]) - _GUTTER > width:
                parts.append(text.copy())
            parts[-1].append(index)
        return [
            Table(
                self.title if part is parts[0] else "",
                [self.header[index] for index in part],
                [[row[index] for index in part] for row in self.rows],
                text_columns=self.text_columns,
            )
            for part in parts
        ]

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
        return {"title": self.title, "note": self.note, "columns": header, "rows": rows}

    def to_csv(self) -> str:
        header, rows = self._flattened()
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [_csv_value(value) for value in row] for row in [header, *rows]
        )
        return text.getvalue()

    def to_markdown(self) -> str:
        rule = ["---" if i < self.text_columns else "---:" for i in range(len(self.header))]
        rows = [
            [c.text if isinstance(c, Measure) else markdown_text(_shown(c)) for c in row]
            for row in self.rows
        ]
        header = [markdown_text(name) for name in self.header]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
        title = self.title and f"**{markdown_text(self.title)}**"
        return "\n\n".join(filter(None, [title, grid, markdown_text(self.note)])) + "\n"

    def to_latex(self) -> str:
        """A table environment; the document needs the booktabs package."""
        alignment = ("l" * self.text_columns).ljust(len(self.header), "r")
        header, *rows = (
            " & ".join(map(_latex_text, row)) + r" \\" for row in [self.header, *self.shown_rows()]
        )
        caption = _latex_text(". ".join(filter(None, [self.title, self.note])))
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
            rf"\caption{{{caption}}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def write(self, folder: StrPath, name: str) -> None:
        """Write `name`.json, .csv, .md and .tex."""
        forms = {
            "json": json.dumps(self.to_json(), ensure_ascii=False, indent=1) + "\n",
            "csv": self.to_csv(),
            "md": self.to_markdown(),
            "tex": self.to_latex(),
        }
        for suffix, text in forms.items():
            write_text(Path(folder, f"{name}.{suffix}"), text)

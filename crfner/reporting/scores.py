"""The object that `evaluate` returns, as tables for the terminal and the HTML report."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crfner.corpus.sentence import WORD
from crfner.reporting.tables import Cell, Table, percent

SCORE_HEADER = ("precision", "recall", "F1", "gold", "predicted", "correct")
_VOCABULARY_RATES = {"oov_rate": "OOV rate", "oov_recall": "OOV recall", "iv_recall": "IV recall"}


def score_cells(score: Mapping[str, Any]) -> list[Cell]:
    rates = [percent(score[name]) for name in ("precision", "recall", "f1")]
    counts = [score[name] for name in ("gold", "predicted", "correct")]
    return [*(rates if any(counts) else [None] * 3), *counts]


def _raw_text_note(scores: Mapping[str, Any]) -> str:
    if "unreachable" not in scores:
        return ""
    note = "The raw text was tagged, and entities were compared by their characters."
    if lost := scores["unreachable"]:
        note += (
            f" {lost:,} of the {scores['micro']['gold']:,} gold entities could not be found, as "
            "they begin or end inside a token or cross a break. They count as misses."
        )
    return note


def type_table(scores: Mapping[str, Any], title: str = "") -> Table:
    if list(scores["types"]) == [WORD]:
        return Table(title, ["", *SCORE_HEADER], [["words", *score_cells(scores["micro"])]])
    totals = [(name, scores[name]) for name in ("names", "nominals", "micro") if name in scores]
    rows = [[name, *score_cells(score)] for name, score in [*scores["types"].items(), *totals]]
    return Table(title, ["type", *SCORE_HEADER], rows, note=_raw_text_note(scores))


def vocabulary_table(scores: Mapping[str, Any], title: str = "") -> Table:
    rates = [percent(scores[key]) for key in _VOCABULARY_RATES]
    return Table(title, list(_VOCABULARY_RATES.values()), [rates], text_columns=0)


def subset_table(scores: Mapping[str, Any]) -> Table:
    rows = [
        [name.replace("_", " "), subset["sentences"], *score_cells(subset["micro"])]
        for name, subset in scores["subsets"].items()
    ]
    return Table("", ["subset", "sentences", *SCORE_HEADER], rows)


def error_table(scores: Mapping[str, Any]) -> Table:
    total = sum(scores["errors"].values())
    rows = [
        [kind, n, percent(n / total if total else None)] for kind, n in scores["errors"].items()
    ]
    return Table("", ["error", "count", "%"], rows)


def score_tables(scores: Mapping[str, Any], title: str = "") -> list[Table]:
    """Scores by type, and whichever of the other measures were asked for."""
    tables = [type_table(scores, title)]
    if "oov_rate" in scores:
        tables.append(vocabulary_table(scores))
    if "subsets" in scores:
        tables.append(subset_table(scores))
        if "errors" in scores:
            tables.append(error_table(scores))
    return tables


def page_tables(by_set: Mapping[str, Mapping[str, Any]]) -> list[list[Table]]:
    """For the HTML page: each kind of table, with one of that kind for every scored set."""
    kinds = [[type_table(scores, name) for name, scores in by_set.items()]]
    first = next(iter(by_set.values()))
    if "oov_rate" in first:
        kinds.append([vocabulary_table(s, f"{name}, by vocabulary") for name, s in by_set.items()])
    if "subsets" in first:
        kinds.append(
            [
                replace(subset_table(scores).only(range(6)), title=f"{name}, by subset")
                for name, scores in by_set.items()
            ]
        )
    return kinds

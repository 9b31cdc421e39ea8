"""The object that `evaluate` returns, as tables for the terminal and the HTML report."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from crfner.corpus.parts import counted, in_words
from crfner.corpus.sentence import WORD
from crfner.errors import option
from crfner.reporting.tables import Cell, Table, percent

SCORE_HEADER = ("precision", "recall", "F1", "gold", "predicted", "correct")
_VOCABULARY_RATES = {"oov_rate": "OOV rate", "oov_recall": "OOV recall", "iv_recall": "IV recall"}
_ACCURACY_ROWS = ("known_words", "unknown_words", "without_copies")
_CASES = ("lower_case", "capitals")
_TOTALS = (
    "names",
    "nominals",
    "micro",
    "outermost",
    "overlap",
    "untyped",
    "strict",
    "without_copies",
    *_CASES,
)
_TOTAL_NOTES = {
    "outermost": "Outermost leaves out the inner entities, gold and predicted.",
    "overlap": "By overlap, a prediction need only touch an entity of its type.",
    "strict": "Strict counts only the gold entities that open with B-.",
    "without_copies": "Copies are texts that also occur in training.",
    "capitals": "Lower case and capitals are the same texts, rewritten in that case.",
}
BLOCKS_NOTE = (
    "The documents are too few to resample, so intervals are over long blocks of them, and say "
    "little of new documents."
)
_CONFUSIONS_SHOWN = 10
_HARVEY_PAIRS = (("short", "long"), ("simple", "complex"))
_FEWEST_SENTENCES, _SMALLEST_SHARE = 20, 0.1  # in either half of a pair that is worth showing
_SUBSET_NOTES = {
    "long": "A long text has an entity of five tokens or more; a short one has only shorter.",
    "complex": "A complex text has an entity that holds a word such as at, and, in or of.",
    "seen": "A seen mention was labelled, with the very same text, in training.",
}


def score_cells(score: Mapping[str, Any]) -> list[Cell]:
    rates = [percent(score[name]) for name in ("precision", "recall", "f1")]
    counts = [score[name] for name in ("gold", "predicted", "correct")]
    return [*(rates if any(counts) else [None] * 3), *counts]


def items_in(scores: Mapping[str, Any]) -> str:
    """What the items of the scored corpus are called."""
    return next(iter(scores["size"]))


def _unfindable_note(scores: Mapping[str, Any]) -> str:
    causes = {
        "unreachable": "they begin or end inside a token or cross a break",
        "discontinuous": "they are discontinuous",
    }
    return " ".join(
        f"{scores[key]:,} of the {scores['micro']['gold']:,} gold entities could not be found, as "
        f"{cause}. They count as misses."
        for key, cause in causes.items()
        if scores.get(key)
    )


def _nesting_note(scores: Mapping[str, Any]) -> str:
    notes = []
    if inner := scores.get("inner"):
        found = f"{inner['correct']:,} of {inner['gold']:,}"
        notes.append(f"The recall of inner entities is {100 * inner['recall']:.2f} ({found}).")
    if crossing := scores.get("crossing"):
        notes.append(f"Gold entities that cross another without nesting: {crossing:,}.")
    return " ".join(notes)


def _unknown_note(scores: Mapping[str, Any]) -> str:
    if not scores.get("left_out"):
        return ""
    note = f"Left out {counted(scores['left_out'], 'predictions')} where the labels are unknown."
    if types := ", ".join(scores["unlabelled_types"]):
        note += f" A file never labels {types}; if it has none, give {option('complete', True)}."
    return note


def type_table(scores: Mapping[str, Any], title: str = "") -> Table:
    if "accuracy" in scores:
        rows = [[name, *score_cells(score)] for name, score in scores["types"].items()]
        return Table(title, ["tag", *SCORE_HEADER], rows)
    totals = [key for key in _TOTALS if key in scores]
    if len(scores["types"]) < 2 and "untyped" in totals:
        totals.remove("untyped")
    of_words = list(scores["types"]) == [WORD]
    labels = {"micro": "words" if of_words else "micro", "overlap": "by overlap"}
    named = [] if of_words else list(scores["types"].items())
    named += [(labels.get(key, key.replace("_", " ")), scores[key]) for key in totals]
    rows = [[name, *score_cells(score)] for name, score in named]
    notes = [_TOTAL_NOTES[key] for key in totals if key in _TOTAL_NOTES]
    if "unreachable" in scores:
        notes.insert(0, "The raw text was tagged, and entities were compared by their characters.")
    notes.append(_nesting_note(scores))
    note = " ".join(filter(None, [*notes, _unfindable_note(scores), _unknown_note(scores)]))
    return Table(title, ["" if of_words else "type", *SCORE_HEADER], rows, note)


def vocabulary_table(scores: Mapping[str, Any], title: str = "") -> Table:
    rates = [percent(scores[key]) for key in _VOCABULARY_RATES]
    return Table(title, list(_VOCABULARY_RATES.values()), [rates], text_columns=0)


def accuracy_table(scores: Mapping[str, Any], title: str = "") -> Table:
    whole = {**scores["micro"], "accuracy": scores["accuracy"], "tokens": scores["micro"]["gold"]}
    parts = {"all": whole} | {name: scores[name] for name in _ACCURACY_ROWS if name in scores}
    rows = [
        [name.replace("_", " "), percent(part["accuracy"]), part["tokens"], part["correct"]]
        for name, part in parts.items()
    ]
    for name in filter(scores.__contains__, _CASES):
        own = scores[name]
        rows.append([name.replace("_", " "), percent(own["recall"]), own["gold"], own["correct"]])
    if own := scores.get("whole_records"):
        rows.append(["whole records", percent(own["accuracy"]), own["records"], own["correct"]])
    note = "A word is known if it occurs in training, in the same case." * ("known_words" in parts)
    note = f"{note} {_unknown_note(scores)}".strip()
    return Table(title, ["", "accuracy", "total", "correct"], rows, note)


def confusion_table(scores: Mapping[str, Any], title: str = "") -> Table:
    """The commonest mistakes among plain tags, whose whole matrix is too large to read."""
    mistakes = Counter(
        {
            (gold, found): times
            for gold, row in scores["confusion"].items()
            for found, times in row["found_as"].items()
            if found != gold
        }
    )
    rows = [
        [*pair, times, percent(times / mistakes.total())]
        for pair, times in mistakes.most_common(_CONFUSIONS_SHOWN)
    ]
    return Table(title, ["gold", "predicted", "times", "% of errors"], rows, text_columns=2)


def subset_table(scores: Mapping[str, Any], names: Iterable[str] | None = None) -> Table:
    subsets = scores["subsets"]
    rows = [
        [name.replace("_", " "), subsets[name]["sentences"], *score_cells(subsets[name]["micro"])]
        for name in names or subsets
    ]
    return Table("", ["subset", items_in(scores), *SCORE_HEADER], rows)


def error_table(scores: Mapping[str, Any]) -> Table:
    total = sum(scores["errors"].values())
    rows = [
        [kind, n, percent(n / total if total else None)] for kind, n in scores["errors"].items()
    ]
    return Table("", ["error", "count", "%"], rows)


def _with_interval(table: Table, scores: Mapping[str, Any]) -> Table:
    if "interval" not in scores or not scores["micro"]["gold"]:
        return table
    low, high = (100 * scores["interval"][end] for end in ("low", "high"))
    score = f"{'Accuracy' if 'accuracy' in scores else 'F1'} {100 * scores['micro']['f1']:.2f}"
    note = f"{score} on {in_words(scores['size'])}, with a 95% interval of {low:.1f} to {high:.1f}."
    note += f" {BLOCKS_NOTE}" * (scores["resampled"] == "blocks")
    return replace(table, note=f"{note} {table.note}".strip())


def score_tables(scores: Mapping[str, Any], title: str = "", subsets: bool = True) -> list[Table]:
    """Scores by type, and whichever of the other measures were asked for."""
    if "accuracy" in scores:  # the long table comes first, so that the main score stays in sight
        confusions = [confusion_table(scores)] if subsets and scores["accuracy"] < 1 else []
        accuracy = _with_interval(accuracy_table(scores, title), scores)
        return [type_table(scores, title), *confusions, accuracy]
    tables = [_with_interval(type_table(scores, title), scores)]
    if "oov_rate" in scores:
        tables.append(vocabulary_table(scores))
    if subsets and "subsets" in scores:
        tables.append(subset_table(scores))
        if "errors" in scores:
            tables.append(error_table(scores))
    return tables


def telling_subsets(by_set: Iterable[Mapping[str, Any]], by_character: bool = False) -> list[str]:
    """The subsets that say something about these sets.

    HarveyNER's pairs measure English words, and mean little where the hard half is a handful.
    """
    sizes: Counter[str] = Counter()
    has_copies = False
    for scores in by_set:
        subsets = scores["subsets"]
        sizes.update({name: subset["sentences"] for name, subset in subsets.items()})
        has_copies |= subsets.get("without_copies", scores)["micro"] != scores["micro"]
    idle = set() if has_copies else {"without_copies"}
    for pair in _HARVEY_PAIRS:
        halves = [sizes[name] for name in pair]
        if by_character or min(halves) < max(_FEWEST_SENTENCES, _SMALLEST_SHARE * sum(halves)):
            idle.update(pair)
    return [name for name in sizes if name not in idle]


def page_tables(by_set: Mapping[str, Mapping[str, Any]], by_character: bool) -> list[list[Table]]:
    """For the HTML page: each kind of table, with one of that kind for every scored set."""
    kinds = [[type_table(scores, name) for name, scores in by_set.items()]]
    first = next(iter(by_set.values()))
    if "accuracy" in first:
        accuracies = [accuracy_table(scores, name) for name, scores in by_set.items()]
        errors = [confusion_table(s, f"{name}, commonest errors") for name, s in by_set.items()]
        by_tag = [type_table(scores, f"{name}, by tag") for name, scores in by_set.items()]
        return [tables for tables in (accuracies, [t for t in errors if t.rows], by_tag) if tables]
    if "oov_rate" in first:
        kinds.append([vocabulary_table(s, f"{name}, by vocabulary") for name, s in by_set.items()])
    if "subsets" in first and (shown := telling_subsets(by_set.values(), by_character)):
        note = " ".join(_SUBSET_NOTES[name] for name in shown if name in _SUBSET_NOTES)
        kinds.append(
            [
                replace(
                    subset_table(s, shown).only(range(6)), title=f"{name}, by subset", note=note
                )
                for name, s in by_set.items()
            ]
        )
    return kinds

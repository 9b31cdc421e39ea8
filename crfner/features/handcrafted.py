"""The built-in views by name, and the bundled word lists. csrc/engine/views.c has the views."""

import re
from functools import cache

from crfner.bundled import bundled_folder
from crfner.features.repeats import recurrence
from crfner.features.views import TEXT_RULES, ColumnView, Rule, RuleView, View

_PER_WORD = TEXT_RULES[: TEXT_RULES.index("prefix")]
_SIZED = re.compile(r"(prefix|suffix|grams|column)([1-9][0-9]?)")
BUILT_IN_NAMES = (*_PER_WORD, "recurrence", "prefixN", "suffixN", "gramsN", "columnN")


def built_in_view(name: str) -> View | None:
    if name == "recurrence":
        return recurrence
    if name in _PER_WORD:
        return RuleView.of(Rule(TEXT_RULES.index(name)))
    if not (sized := _SIZED.fullmatch(name)):
        return None
    kind, size = sized[1], int(sized[2])
    return ColumnView(size) if kind == "column" else RuleView.of(Rule(TEXT_RULES.index(kind), size))


@cache
def bundled_lists() -> dict[str, list[str]]:
    """The words of each bundled list, by its name."""
    paths = sorted(bundled_folder("lexicons").glob("*.txt"))
    return {path.stem: path.read_text("utf-8").split() for path in paths}


@cache
def bundled_abbreviations() -> dict[str, str]:
    lines = (bundled_folder("lexicons") / "abbreviations.tsv").read_text("utf-8").splitlines()
    return dict(line.split("\t") for line in lines)

"""Keeping users' text as text in a terminal, on a page and in a spreadsheet."""

from crfner.lazy import lazy_pattern

_CONTROL_CHARACTER = lazy_pattern(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# Control characters, line separators, and the marks that reverse the direction of what follows.
_BREAKS_A_LINE = lazy_pattern(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = lazy_pattern(r"'*\s*[-=+@－＝＋＠]")
_NEGATIVE_NUMBER = lazy_pattern(r"-[0-9]*[.,]?[0-9]+")


def printable(text: str) -> str:
    """Spell out control characters, other than tabs and line feeds."""
    return _CONTROL_CHARACTER.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def one_line(text: str) -> str:
    """A space stands for each character that is dropped, so offsets into the text still hold."""
    return text if text.isprintable() else _BREAKS_A_LINE.sub(" ", text)


def with_formula_guard(text: str) -> str:
    """A spreadsheet would run text that opens like a formula; a leading apostrophe stops it.

    Text that looks guarded already gets another, so that the guard can always be taken off.
    """
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def without_formula_guard(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and with_formula_guard(cell[1:]) == cell else cell


def spreadsheet_cell(value: object) -> object:
    return with_formula_guard(one_line(value)) if isinstance(value, str) else value

"""Keeping users' text as text in a terminal, on a page and in a spreadsheet."""

import re

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# Control characters, line separators, and the marks that reverse the direction of what follows.
_BREAKS_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]*[.,]?[0-9]+")


def printable(text: str) -> str:
    """Spell out control characters, other than tabs and line feeds."""
    return _CONTROL_CHARACTER.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def one_line(text: str) -> str:
    """A space stands for each character that is dropped, so offsets into the text still hold."""
    return _BREAKS_A_LINE.sub(" ", text)


def spreadsheet_cell(value: object) -> object:
    """A spreadsheet would run text that opens like a formula; a leading apostrophe stops it."""
    if not isinstance(value, str) or _NEGATIVE_NUMBER.fullmatch(value):
        return value
    text = one_line(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text

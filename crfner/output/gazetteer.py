"""Joining mentions with the user's own table of places."""

import html
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import regex

from crfner.errors import error_at
from crfner.features.handcrafted import bundled_abbreviations
from crfner.features.kinds.lexicon import match_form
from crfner.files import StrPath
from crfner.formats import names
from crfner.formats.source import quoted
from crfner.resources.lexicon import read_phrase_table

EXACT, APPROXIMATE, UNMATCHED = "exact", "approximate", "none"

# Each coordinate's usual headings, and the most degrees that it can have.
_COORDINATES = {
    "lat": (("lat", "latitude"), 90),
    "lon": (("lon", "longitude", "lng", "long"), 180),
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# Names are cut at all punctuation, so a match does not depend on how a corpus splits "I-10". Only
# the marks that can stand between two places are kept, and a dash only with spaces around it.
_TOKEN = regex.compile(r"[\p{L}\p{M}\p{N}]+|[@,/(]|\s\p{Pd}\s")
_POSSESSIVE = re.compile(r" ?['’](?=[sS]\b)")  # alone, the s would be short for south
# Accents, and spaces other than those that keep two numbers apart.
_LOOSELY_IGNORED = re.compile(r"[\u0300-\u036f]|(?<!\d) | (?!\d)")
# What stands between the parts of "the school at Main and 5th in Katy". Not "of", which is more
# often inside one name.
_JOINING_WORDS = frozenset(["at", "in", "near", "on", "by", "and", "between", "from", "to"])
_MOST_PARTS = 8

Place = dict[str, Any]
"""A row of a gazetteer, by column."""


class Link(NamedTuple):
    match: str
    candidates: int
    """How many different rows have the name that matched."""
    place: Place
    """The chosen row, with every column of the gazetteer; None where it has no value."""

    @property
    def point(self) -> tuple[float, float] | None:
        """Longitude first, as GeoJSON has it."""
        return (self.place["lon"], self.place["lat"]) if _is_located(self.place) else None


def _is_located(place: Place) -> bool:
    return place.get("lat") is not None and place.get("lon") is not None


def _degrees(path: StrPath, line: int, name: str, cell: str) -> float | None:
    if not cell:
        return None
    most = _COORDINATES[name][1]
    try:
        # Degrees never reach a thousand, so a comma can only be a decimal one.
        degrees = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        if abs(degrees) <= most:
            return degrees
    except ValueError:
        pass
    cause = f"{name} must be decimal degrees from -{most} to {most}, not {quoted(cell)}"
    raise error_at(path, line, f"{cause}; correct it, or leave the cell empty")


def _read_places(path: StrPath, encoding: str | None) -> Iterator[Place]:
    table = read_phrase_table(path, encoding)
    if table is None or not table.header:
        raise error_at(path, None, "needs a header that names its columns, such as name,lat,lon")
    columns = list(table.header)
    for name, (headings, _) in _COORDINATES.items():
        if (index := names.find(columns, headings)) is not None:
            columns[index] = name
    columns[table.phrase_column] = "name"
    # Two columns of one name would be one field, so later ones get their number.
    columns = [f"{n}_{i + 1}" if n in columns[:i] else n for i, n in enumerate(columns)]
    if not (rows := list(table.rows)):
        raise error_at(path, None, "holds no places below its header")
    for line, cells in rows:
        place: Place = {name: cell.strip() for name, cell in zip(columns, cells, strict=False)}
        if place.get("") == "":  # from a separator at the end of each line
            del place[""]
        for name in _COORDINATES.keys() & place.keys():
            place[name] = _degrees(path, line, name, place[name])
        yield place


def _tables(path: StrPath) -> Sequence[StrPath]:
    if not os.path.isdir(path):
        return [path]
    files = sorted(file for file in Path(path).iterdir() if not file.name.startswith("."))
    tables = [f for f in files if f.name.lower().removesuffix(".gz").endswith(_TABLE_SUFFIXES)]
    if not tables:
        raise error_at(path, None, f"holds no table; none ends in {', '.join(_TABLE_SUFFIXES)}")
    return tables


def _tokens(name: str) -> list[str]:
    """Tweets come with &amp; in place of &."""
    return _TOKEN.findall(_POSSESSIVE.sub("", html.unescape(name).replace("&", " and ")))


def _is_word(token: str) -> bool:
    return token[0].isalnum()


def _loosely(folded: str) -> str:
    """What #SaoPaulo and São Paulo have in common."""
    return _LOOSELY_IGNORED.sub("", unicodedata.normalize("NFD", folded))


class Gazetteer:
    """Rows by their name. It keeps count of how the mentions that it was given matched."""

    def __init__(self, places: Iterable[Place]) -> None:
        self._abbreviations = bundled_abbreviations()
        self._rows: dict[str, list[tuple[str, Place]]] = {}
        """Each row with its folded name, by the loose form of that."""
        self._blank: Place = {}
        self.tally: Counter[str] = Counter()
        for place in places:
            self._blank |= dict.fromkeys(place)
            if folded := self._folded(_tokens(place["name"])):
                self._rows.setdefault(_loosely(folded), []).append((folded, place))

    @classmethod
    def read(cls, paths: Iterable[StrPath], encoding: str | None = None) -> "Gazetteer":
        """Each path is a table, or a folder of them."""
        tables = [table for path in paths for table in _tables(path)]
        return cls(place for table in tables for place in _read_places(table, encoding))

    @property
    def no_link(self) -> Link:
        return Link(UNMATCHED, 0, self._blank)

    @property
    def has_points(self) -> bool:
        return any(_is_located(place) for rows in self._rows.values() for _, place in rows)

    def _folded(self, tokens: Sequence[str]) -> str:
        return " ".join(match_form(word, self._abbreviations) for word in filter(_is_word, tokens))

    def _look_up(self, tokens: Sequence[str]) -> Link | None:
        folded = self._folded(tokens)
        if not (alike := self._rows.get(_loosely(folded))):
            return None
        exact = [place for name, place in alike if name == folded]
        rows = exact or [place for _, place in alike]
        chosen = next(filter(_is_located, rows), rows[0])
        candidates = len({frozenset(row.items()) for row in rows})
        return Link(EXACT if exact else APPROXIMATE, candidates, self._blank | chosen)

    def _look_up_parts(self, tokens: Sequence[str]) -> Link | None:
        """The first run of parts that has a point, or else the first that has a row.

        The earlier part is the more exact place, and a name may itself hold "at", so runs
        are tried from the left, and the longer of two that start together first.
        """
        joints = [i for i, t in enumerate(tokens) if t.lower() in _JOINING_WORDS or not _is_word(t)]
        cuts = [-1, *joints[: _MOST_PARTS - 1], len(tokens)]
        runs = sorted(combinations(cuts, 2), key=lambda run: (run[0], -run[1]))
        found = [self._look_up(tokens[before + 1 : end]) for before, end in runs]
        links = [link._replace(match=APPROXIMATE) for link in found if link]
        return next((link for link in links if link.point), links[0] if links else None)

    def link(self, mention: str) -> Link:
        tokens = _tokens(mention)
        link = self._look_up(tokens) or self._look_up_parts(tokens) or self.no_link
        self.tally[link.match] += 1
        self.tally["ambiguous"] += link.candidates > 1
        self.tally["located"] += link.point is not None
        return link

    def summary(self) -> str:
        tally = self.tally
        linked = tally[EXACT] + tally[APPROXIMATE]
        return (
            f"Linked {linked:,} of {linked + tally[UNMATCHED]:,} mentions: {tally[EXACT]:,} exact, "
            f"{tally[APPROXIMATE]:,} approximate, {tally[UNMATCHED]:,} unmatched. Of those linked, "
            f"{tally['ambiguous']:,} are ambiguous and {tally['located']:,} have coordinates."
        )

"""Joining mentions with the user's own table of places."""

import html
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex

from crfner.corpus.marks import visible
from crfner.corpus.tokenizer import Tokenizer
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
_READER = Tokenizer.new()
_POSSESSIVE = re.compile(r" ?'(?=[sS]\b)")  # alone, the s would be short for south
# Accents, and spaces other than those that keep two numbers apart.
_LOOSELY_IGNORED = re.compile(r"[\u0300-\u036f]|(?<!\d) | (?!\d)")
# What stands between the parts of "the school at Main and 5th in Katy". Not "of", which is more
# often inside one name.
_JOINING_WORDS = frozenset(["at", "in", "near", "on", "by", "and", "between", "from", "to"])
_MOST_PARTS = 8

_QUALIFYING = (",", "in")  # as in "Old Town, Maine"
_REGION = re.compile("(?i)country|state|province|region|county|district|city|town|admin")
_PERSON = re.compile(r"(?i)per(s|son)?\b")
_NO_VALUE = frozenset(["", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n", "-"])
_ONE_PLACE_KM = 5
_EARTH_RADIUS_KM = 6371

Place = dict[str, Any]
"""A row of a gazetteer, by column."""


class Link(NamedTuple):
    match: str
    candidates: int
    """How many different places have the name that matched."""
    place: Place
    """Every column of the gazetteer; None where it has no value, or the candidates differ."""

    @property
    def point(self) -> tuple[float, float] | None:
        """Longitude first, as GeoJSON has it."""
        return (self.place["lon"], self.place["lat"]) if _is_located(self.place) else None


def _is_located(place: Place) -> bool:
    return place.get("lat") is not None and place.get("lon") is not None


def _regions(place: Place) -> dict[str, str]:
    """Where a row says in words that it lies, such as its state, by column."""
    return {c: value.casefold() for c, value in place.items() if value and _REGION.search(c)}


def _count_points(rows: Sequence[Place]) -> int:
    """The first row stands for all that are near it, then the first of the rest, and so on."""
    lat, lon = np.radians([[row["lat"] for row in rows], [row["lon"] for row in rows]])
    points = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)
    count = 0
    while len(points):
        points = points[
            np.linalg.norm(points - points[0], axis=1) * _EARTH_RADIUS_KM > _ONE_PLACE_KM
        ]
        count += 1
    return count


def _count_places(rows: Sequence[Place]) -> int:
    """A row without coordinates is another place only if it names another region."""
    located = list(filter(_is_located, rows))
    known, count = list(map(_regions, located)), _count_points(located)
    for own in (_regions(row) for row in rows if not _is_located(row)):
        if all(any(other.get(c, value) != value for c, value in own.items()) for other in known):
            known.append(own)
            count += 1
    return count


def _degrees(path: StrPath, line: int, name: str, cell: str) -> float | None:
    if cell.lower() in _NO_VALUE:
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


def _read_places(path: StrPath) -> Iterator[Place]:
    table = read_phrase_table(path)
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
    clean = visible(_READER.clean([html.unescape(name)])[0])
    return _TOKEN.findall(_POSSESSIVE.sub("", clean.replace("&", " and ")))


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
        self._links: dict[tuple[str, frozenset[str]], Link | None] = {}
        self._region_columns: dict[str, set[str]] = {}
        """The columns in which each region is named."""
        self.tally: Counter[str] = Counter()
        for place in places:
            self._blank |= dict.fromkeys(place)
            for column, region in _regions(place).items():
                self._region_columns.setdefault(region, set()).add(column)
            if folded := self._folded(_tokens(place["name"])):
                self._rows.setdefault(_loosely(folded), []).append((folded, place))

    @classmethod
    def read(cls, paths: Iterable[StrPath]) -> "Gazetteer":
        """Each path is a table, or a folder of them."""
        tables = [table for path in paths for table in _tables(path)]
        return cls(place for table in tables for place in _read_places(table))

    @property
    def no_link(self) -> Link:
        return Link(UNMATCHED, 0, self._blank)

    @property
    def has_points(self) -> bool:
        return any(_is_located(place) for rows in self._rows.values() for _, place in rows)

    def _folded(self, tokens: Sequence[str]) -> str:
        return " ".join(match_form(word, self._abbreviations) for word in filter(_is_word, tokens))

    def _fits(self, place: Place, region: str) -> bool:
        own = _regions(place)
        stated = {own[column] for column in self._region_columns[region] & own.keys()}
        return region in stated or not stated

    def _choose(self, folded: str, qualifiers: Iterable[str]) -> Link | None:
        alike = self._rows[_loosely(folded)]
        alike = [row for row in alike if all(self._fits(row[1], each) for each in qualifiers)]
        exact = [place for name, place in alike if name == folded]
        if not (rows := exact or [place for _, place in alike]):
            return None
        chosen = next(filter(_is_located, rows), rows[0])
        if (candidates := _count_places(rows)) > 1:
            agreed = {c for c in chosen if all(row.get(c) == chosen[c] for row in rows)}
            chosen = {column: chosen[column] for column in {"name", *agreed} - set(_COORDINATES)}
        return Link(EXACT if exact else APPROXIMATE, candidates, self._blank | chosen)

    def _look_up(self, tokens: Sequence[str], qualifiers: Iterable[str] = ()) -> Link | None:
        folded = self._folded(tokens)
        if _loosely(folded) not in self._rows:
            return None
        key = folded, frozenset(each for each in qualifiers if each in self._region_columns)
        if key not in self._links:
            self._links[key] = self._choose(*key)
        return self._links[key]

    def _look_up_parts(self, tokens: Sequence[str]) -> Link | None:
        """The first run of parts that has a point, or else the first that has a row.

        The earlier part is the more exact place, and a name may itself hold "at", so runs
        are tried from the left, and the longer of two that start together first.
        """
        joints = [i for i, t in enumerate(tokens) if t.lower() in _JOINING_WORDS or not _is_word(t)]
        cuts = [-1, *joints[: _MOST_PARTS - 1], len(tokens)]
        qualifiers = {
            joint: " ".join(tokens[joint + 1 : end]).casefold()
            for joint, end in pairwise(cuts[1:])
            if tokens[joint].lower() in _QUALIFYING
        }
        found = [
            self._look_up(tokens[before + 1 : end], [q for i, q in qualifiers.items() if i >= end])
            for before, end in sorted(combinations(cuts, 2), key=lambda run: (run[0], -run[1]))
        ]
        links = [link._replace(match=APPROXIMATE) for link in found if link]
        return next((link for link in links if link.point), links[0] if links else None)

    def link(self, mention: str, entity_type: str = "") -> Link:
        tokens = _tokens(mention)
        link = self._look_up(tokens) or self._look_up_parts(tokens) or self.no_link
        if link.point and _PERSON.match(entity_type):  # Mr Houston is not the city
            link = self.no_link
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
            f"{tally['ambiguous']:,} are ambiguous and got no point, and "
            f"{tally['located']:,} have coordinates."
        )

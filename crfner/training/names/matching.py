"""Labelling text with a list of names. A match that may be wrong becomes unknown, not a label."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crfner.corpus.incomplete import any_of
from crfner.corpus.sentence import UNKNOWN, UNSPACED, Sentence, Span
from crfner.features.handcrafted import bundled_abbreviations
from crfner.features.kinds.lexicon import LENGTH_CLASSES, Phrases, match_form
from crfner.features.stream import Stream, WordTypes
from crfner.training.names.name_list import NameList

_LONGEST_ACRONYM = 5
_OPENERS = frozenset(".!?:\"'“‘«„([-–—•*")  # after these, a capital may only open a sentence


class Entry(NamedTuple):
    tokens: tuple[str, ...]
    type: str


class Match(NamedTuple):
    sentence: int
    start: int
    end: int
    entries: Sequence[Entry]
    """Those that differ from its words only by case and abbreviation."""


class Matcher:
    def __init__(self, names: NameList, split: Callable[[str], Sequence[str]]) -> None:
        short, alike = bundled_abbreviations(), defaultdict(list)
        for phrase, kind in zip(names.phrases, names.types, strict=True):
            if tokens := tuple(split(phrase)):
                alike[tuple(match_form(token, short) for token in tokens)].append(
                    Entry(tokens, kind)
                )
        self._entries = list(alike.values())
        # With a type for each group of entries, a mark says which group was found.
        phrases = [entries[0].tokens for entries in self._entries]
        self._phrases = Phrases.build(phrases, list(map(str, range(len(phrases)))))
        # A list that is all in capitals does not show which of its names are acronyms.
        self.shows_case = 2 * sum(map(str.isupper, names.phrases)) <= len(names) or len(names) < 10

    def matches(self, sentences: Sequence[Sentence]) -> Iterator[Match]:
        """The longest that starts at each token. They may overlap."""
        stream = Stream([sentence.tokens for sentence in sentences], WordTypes(), 1)
        kinds = self._phrases.marks(stream)[0][stream.positions] // LENGTH_CLASSES
        firsts = np.flatnonzero(kinds)
        owners = stream.starts.searchsorted(firsts, "right") - 1
        columns = owners, firsts - stream.starts[owners], kinds[firsts] - 1
        for owner, start, kind in zip(*(column.tolist() for column in columns), strict=True):
            entries = self._entries[kind]
            if (length := len(entries[0].tokens)) == 1:  # alone, Dr is not Drive
                word = match_form(sentences[owner].tokens[start], {})
                entries = [each for each in entries if match_form(each.tokens[0], {}) == word]
            if entries:
                yield Match(owner, start, start + length, entries)


def capital_is_free(tokens: Sequence[str], index: int) -> bool:
    """Whether the writer chose the case of this token, and its place did not."""
    return index > 0 and tokens[index - 1] not in _OPENERS


def _is_acronym(tokens: Sequence[str]) -> bool:
    """Such as US, AmB or K, which in another case is another word."""
    word = tokens[0]
    marked = word != word.lower() if len(word) < 3 else word[1:] != word[1:].lower()
    return len(tokens) == 1 and len(word) <= _LONGEST_ACRONYM and marked


class _Case:
    """What the text shows of how its names and its other words are written."""

    def __init__(self, sentences: Sequence[Sentence], matches: Sequence[Match], shown: bool):
        self._shown = shown
        self._small = Counter(t for sentence in sentences for t in sentence.tokens if t.islower())
        self._capital = Counter[str]()
        self._cased = [any(map(str.istitle, s.tokens[:200])) for s in sentences]
        written: dict[Entry, bool] = {}
        for owner, start, end, entries in matches:
            tokens = sentences[owner].tokens
            if capital_is_free(tokens, start):
                capital = not "".join(tokens[start:end]).islower()
                self._capital[tokens[start].lower()] += capital
                for entry in entries:
                    if not (shown and _is_acronym(entry.tokens)):
                        written[entry] = written.get(entry, False) or capital
        votes = Counter[str]()
        for entry, capital in written.items():
            votes[entry.type] += 1 if capital else -1
        self.proper = {kind for kind, vote in votes.items() if vote >= 0}
        """The types whose names take capitals, as people do and diseases do not."""

    def agrees(self, match: Match, tokens: Sequence[str], entry: Entry) -> bool | None:
        """Whether the match is written as that name would be. None if its case cannot tell."""
        words = tuple(tokens[match.start : match.end])
        text, listed = "".join(words), "".join(entry.tokens)
        if text != listed and self._shown and _is_acronym(entry.tokens):
            return False if self._cased[match.sentence] or self._small[text] > 5 else None
        if entry.type not in self.proper:
            return True
        if text.islower() and not listed.islower():  # "reading", or a careless "houston"
            if self._small[text] > 3 * self._capital[text] and len(words) == 1:
                return False
            return None
        free = capital_is_free(tokens, match.start) and self._cased[match.sentence]
        if len(words) == 1 and not text.islower() and not (self._shown and _is_acronym(words)):
            small = self._small[text.lower()]
            if not free and small > self._capital[text.lower()]:  # "May I", "Reading is fun"
                return None
        return True


def _span(match: Match, tokens: Sequence[str], case: _Case) -> tuple[Span, bool] | None:
    """The span, and whether it is a label; if not, it is an unknown stretch."""
    verdicts = [(entry, case.agrees(match, tokens, entry)) for entry in match.entries]
    sure = [entry for entry, verdict in verdicts if verdict]
    if match.end - match.start == 1 and UNSPACED.fullmatch(tokens[match.start]):
        return Span(match.start, match.end, UNKNOWN), False  # mostly a part of some other word
    if not sure:
        doubtful = any(verdict is None for _, verdict in verdicts)
        return (Span(match.start, match.end, UNKNOWN), False) if doubtful else None
    exact = [entry for entry in sure if entry.tokens == tuple(tokens[match.start : match.end])]
    types = sorted({entry.type for entry in exact or sure} - {UNKNOWN})
    if len(types) == 1:
        return Span(match.start, match.end, types[0]), True
    return Span(match.start, match.end, any_of(types) if types else UNKNOWN), False


def _without_overlaps(found: Sequence[tuple[Span, bool]]) -> list[tuple[Span, bool]]:
    """Of names within names the outer stands. Names that cross may be either one, or both."""
    kept: list[tuple[Span, bool]] = []
    for span, is_label in found:
        if not kept or kept[-1][0].end <= span.start:
            kept.append((span, is_label))
        elif kept[-1][0].end < span.end:
            kept[-1] = Span(kept[-1][0].start, span.end, UNKNOWN), False
    return kept


def _joined(found: Sequence[tuple[Span, bool]], proper: set[str]) -> list[tuple[Span, bool]]:
    """Two names of one type that touch are one, as "hemorrhagic cystitis" is. Where names have
    capitals they may be one or two: "Paul Simon", "Paris Texas"."""
    kept: list[tuple[Span, bool]] = []
    for span, is_label in found:
        is_one = span.type not in proper
        kind = span.type if is_one else any_of([span.type])
        last = kept[-1][0] if kept else None
        if is_label and last and last.end == span.start and last.type in (span.type, kind):
            kept[-1] = Span(last.start, span.end, kind), is_one
        else:
            kept.append((span, is_label))
    return kept


def with_matches(sentences: Sequence[Sentence], matcher: Matcher) -> list[Sentence]:
    matches = list(matcher.matches(sentences))
    case, found = _Case(sentences, matches, matcher.shows_case), defaultdict(list)
    for match in matches:
        if span := _span(match, sentences[match.sentence].tokens, case):
            found[match.sentence].append(span)
    labelled = list(sentences)
    for index, own in found.items():
        kept = _joined(_without_overlaps(own), case.proper)
        spans = tuple(span for span, is_label in kept if is_label)
        unknown = tuple(span for span, is_label in kept if not is_label)
        labelled[index] = replace(sentences[index], spans=spans, unknown=unknown)
    return labelled

"""One model's results as a single HTML file, with no scripts and nothing fetched.

This module chooses what to show; page.html lays it out. Its charts are plain HTML, as importing
matplotlib would take a third as long as a whole baseline.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from crfner.corpus.sentence import WORD, Span
from crfner.escapes import one_line
from crfner.experiments.scored import Assessment, ScoredSet
from crfner.files import StrPath, write_text
from crfner.reporting.scores import page_tables
from crfner.scoring.counts import count
from crfner.scoring.mistakes import KINDS, Mistake, find_mistakes
from crfner.scoring.significance import estimate
from crfner.version import VERSION

_MISTAKES_SHOWN = 100
_CONTEXT_TOKENS = 14


class Piece(NamedTuple):
    """Of a sentence: plain text, or a span with the style in which it is marked."""

    text: str
    style: str = ""
    type: str = ""


class Example(NamedTuple):
    """A mistake in its context, as the gold labels have it and as the model does."""

    gold: list[Piece]
    predicted: list[Piece]
    separator: str
    line: int
    times: int


class MistakeList(NamedTuple):
    kind: str
    total: int
    distinct: int
    examples: list[Example]


def _pieces(
    tokens: Sequence[str], window: range, styles: Mapping[Span, str], separator: str
) -> Iterator[Piece]:
    """The tokens in `window`, with those spans of `styles` marked that lie within it."""
    position = window.start
    if window.start:
        yield Piece("…")
    for span, style in sorted(styles.items()):
        if window.start <= span.start and span.end <= window.stop:
            yield from map(Piece, tokens[position : span.start])
            mention = separator.join(tokens[span.start : span.end])
            yield Piece(mention, style, "" if span.type == WORD else span.type)
            position = span.end
    yield from map(Piece, tokens[position : window.stop])
    if window.stop < len(tokens):
        yield Piece("…")


def _example(scored: ScoredSet, mistake: Mistake, times: int) -> Example:
    sentence = scored.gold[mistake.sentence]
    tokens, involved = sentence.tokens, mistake.gold + mistake.predicted
    window = range(
        max(0, min(span.start for span in involved) - _CONTEXT_TOKENS),
        min(len(tokens), max(span.end for span in involved) + _CONTEXT_TOKENS),
    )
    by_character = 10 * sum(len(token) > 1 for token in tokens) < len(tokens)
    separator = "" if by_character else " "
    # Where spans cover every token, as words do, marking the right ones would hide the wrong.
    covered = sum(span.end - span.start for span in sentence.spans) == len(tokens)
    agreed = set() if covered else set(sentence.spans) & set(scored.predicted[mistake.sentence])

    def side(spans: Sequence[Span], style: str) -> list[Piece]:
        styles = dict.fromkeys(agreed, "agreed") | dict.fromkeys(spans, style)
        return list(_pieces(tokens, window, styles, separator))

    gold, predicted = side(mistake.gold, "gold"), side(mistake.predicted, "predicted")
    return Example(gold, predicted, separator, sentence.line, times)


def _mistake_lists(scored: ScoredSet) -> Iterator[MistakeList]:
    """For each kind that occurs, its commonest mistakes. One stands for all with its wording."""

    def wording(mistake: Mistake) -> tuple[Any, ...]:
        sentence = scored.gold[mistake.sentence]
        sides = (mistake.gold, mistake.predicted)
        return tuple(tuple((sentence.mention(s), s.type) for s in side) for side in sides)

    everything = find_mistakes([sentence.spans for sentence in scored.gold], scored.predicted)
    for kind in KINDS:
        if mistakes := [mistake for mistake in everything if mistake.kind == kind]:
            first = {wording(mistake): mistake for mistake in reversed(mistakes)}
            commonest = Counter(map(wording, mistakes)).most_common(_MISTAKES_SHOWN)
            examples = [_example(scored, first[key], times) for key, times in commonest]
            yield MistakeList(kind, len(mistakes), len(first), examples)


def _by_stage(stages: Sequence[Mapping[str, Any]], key: str, scale: int = 1) -> dict[int, float]:
    return {
        number: scale * stage[key]
        for number, stage in enumerate(stages, 1)
        if stage.get(key) is not None and math.isfinite(stage[key])
    }


def _without_controls(value: object) -> object:
    """Jinja passes every value through this before escaping it. Markup is the template's own."""
    return one_line(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def write_page(path: StrPath, assessment: Assessment) -> None:
    """Errors come from "dev" if there is such a set: whoever reads test errors tunes on them."""
    sets = assessment.sets
    studied = "dev" if "dev" in sets else next(iter(sets))
    weights = [abs(weight) for rows in assessment.top_features.values() for _, weight in rows]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_without_controls,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        **vars(assessment),
        estimates={
            name: estimate([count([sentence.spans for sentence in gold], predicted)])
            for name, (gold, predicted, _) in sets.items()
        },
        tables=page_tables({name: scored.scores for name, scored in sets.items()}),
        dev_f1s=_by_stage(assessment.stages, "dev_f1", 100),
        losses=_by_stage(assessment.stages, "loss"),
        studied=studied,
        confusion=sets[studied].scores.get("confusion"),
        mistakes=list(_mistake_lists(sets[studied])),
        largest_weight=max(weights, default=0) or 1,
        version=VERSION,
    )
    write_text(path, page + "\n")

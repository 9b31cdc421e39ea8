"""One model's results as a single HTML file, with no scripts and nothing fetched.

This module chooses what to show; page.html lays it out. Its charts are plain HTML, as importing
matplotlib would take a third as long as a whole baseline.
"""

import math
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from crfner.corpus.nesting import divided, in_order
from crfner.corpus.parts import in_words
from crfner.corpus.sentence import WORD, Offsets, Span, is_by_character
from crfner.escapes import one_line
from crfner.experiments.assessment import Assessment, ScoredSet
from crfner.files import StrPath, write_text
from crfner.reporting.scores import BLOCKS_NOTE, page_tables
from crfner.scoring.mistakes import KINDS, Mistake, find_mistakes
from crfner.text.breaks import sentence_starts
from crfner.version import VERSION

_MISTAKES_SHOWN = 100
_CONTEXT_TOKENS = 25


class Piece(NamedTuple):
    """Text of a sentence, after which a mark of some style may open, or one of some type close."""

    text: str
    opens: str = ""
    closes: bool = False
    type: str = ""


class Example(NamedTuple):
    """A mistake in its context, as the gold labels have it and as the model does."""

    gold: list[Piece]
    predicted: list[Piece]
    document: str
    place: str
    times: int


class MistakeList(NamedTuple):
    kind: str
    total: int
    distinct: int
    examples: list[Example]


def _pieces(
    text: str, offsets: Offsets, window: range, whole: range, styles: Mapping[Span, str]
) -> Iterator[Piece]:
    """The text of the tokens in `window`, with those spans of `styles` marked that lie within.

    `whole` is the sentence that the window is part of. A span that runs past another ends with it.
    """
    position, around = offsets[window.start][0], list[Span]()
    if window.start > whole.start:
        yield Piece("… ")
    shown = (s for s in in_order(styles) if window.start <= s.start and s.end <= window.stop)
    for span in [*shown, None]:
        while around and (span is None or around[-1].end <= span.start):
            _, last, name = around.pop()
            end = offsets[last - 1][1]
            yield Piece(text[position:end], closes=True, type="" if name == WORD else name)
            position = end
        if span:
            yield Piece(text[position : offsets[span.start][0]], opens=styles[span])
            position = offsets[span.start][0]
            around.append(span._replace(end=min(span.end, around[-1].end)) if around else span)
    yield Piece(text[position : offsets[window.stop - 1][1]])
    if window.stop < whole.stop:
        yield Piece(" …")


def _example(scored: ScoredSet, mistake: Mistake, times: int) -> Example:
    sentence = scored.gold[mistake.sentence]
    length, involved = len(sentence.tokens), mistake.gold + mistake.predicted
    first, last = min(span.start for span in involved), max(span.end for span in involved)
    edges = [*sentence_starts(sentence), length]
    whole = range(edges[bisect_right(edges, first) - 1], edges[bisect_right(edges, last - 1)])
    window = range(
        max(whole.start, first - _CONTEXT_TOKENS), min(whole.stop, last + _CONTEXT_TOKENS)
    )
    text, offsets = sentence.located
    # Where spans cover every token, as words do, marking the right ones would hide the wrong.
    covered = not sentence.inner and sum(end - start for start, end, _ in sentence.spans) == length
    agreed = set() if covered else set(sentence.all_spans) & set(scored.predicted[mistake.sentence])

    def side(spans: Sequence[Span], style: str) -> list[Piece]:
        # Marks cannot cross, so a right entity gives way to a wrong one that it crosses.
        clear = [a for a in agreed if not any(divided((a, b))[2] for b in spans)]
        styles = dict.fromkeys(sorted(clear), "agreed") | dict.fromkeys(spans, style)
        return list(_pieces(text, offsets, window, whole, styles))

    gold, predicted = side(mistake.gold, "gold"), side(mistake.predicted, "predicted")
    document = sentence.document
    place = f"line {sentence.line}" if sentence.line else ""
    if sentence.source:
        file = (document and document.file) or sentence.source
        several = scored.gold[0].source != scored.gold[-1].source  # perhaps only in their folders
        place = f"{file if several else os.path.basename(file)}, {place}".removesuffix(", ")
    return Example(gold, predicted, str(document or ""), place, times)


def _mistake_lists(scored: ScoredSet) -> Iterator[MistakeList]:
    """For each kind that occurs, its commonest mistakes. One stands for all with its wording."""

    def wording(mistake: Mistake) -> tuple[Any, ...]:
        sentence = scored.gold[mistake.sentence]
        sides = (mistake.gold, mistake.predicted)
        return tuple(tuple((sentence.mention(s), s.type) for s in side) for side in sides)

    everything = find_mistakes(scored.gold, scored.predicted)
    for kind in KINDS:
        if mistakes := [mistake for mistake in everything if mistake.kind == kind]:
            first = {wording(mistake): mistake for mistake in reversed(mistakes)}
            commonest = Counter(map(wording, mistakes)).most_common(_MISTAKES_SHOWN)
            examples = [_example(scored, first[key], n) for key, n in commonest]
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
    by_character = is_by_character(sets[studied].gold[:1000])
    plain = "accuracy" in sets[studied].scores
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
        tables=page_tables({name: scored.scores for name, scored in sets.items()}, by_character),
        dev_f1s=_by_stage(assessment.stages, "dev_f1", 100),
        losses=_by_stage(assessment.stages, "loss"),
        studied=studied,
        plain=plain,
        confusion=None if plain else sets[studied].scores.get("confusion"),
        mistakes=sorted(_mistake_lists(sets[studied]), key=lambda own: -own.total),
        largest_weight=max(weights, default=0) or 1,
        in_words=in_words,
        blocks_note=BLOCKS_NOTE,
        version=VERSION,
    )
    write_text(path, page + "\n")

"""One model's results as a single HTML file, with no scripts and nothing fetched."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from crfner.corpus.sentence import WORD, Sentence, Span
from crfner.experiments.report_style import STYLE
from crfner.experiments.score_tables import subset_table, type_table, vocabulary_table
from crfner.experiments.svg import line_chart
from crfner.experiments.tables import Table, one_line
from crfner.files import StrPath, write_text
from crfner.scoring.counts import count
from crfner.scoring.mistakes import Mistake, find_mistakes
from crfner.scoring.significance import estimate
from crfner.version import VERSION

_MISTAKES_SHOWN = 100
_CONTEXT_TOKENS = 14
_KINDS = {
    "boundary": "overlaps a gold span, with other ends",
    "type": "the right ends, but the wrong type",
    "missed": "a gold entity that nothing overlaps",
    "spurious": "a prediction that overlaps no gold entity",
}


class ScoredSet(NamedTuple):
    gold: Sequence[Sentence]
    predicted: Sequence[Sequence[Span]]
    scores: Mapping[str, Any]
    """What `evaluate` or `evaluate_segmentation` gave for them."""


def _text(text: str) -> str:
    return escape(one_line(text))


def _section(title: str, explanation: str, body: str) -> str:
    return body and f"<section><h2>{_text(title)}</h2><p>{_text(explanation)}</p>{body}</section>"


def _grid(panels: Iterable[tuple[str, str]], style: str = "") -> str:
    cells = "".join(f"<div><h3>{_text(title)}</h3>{body}</div>" for title, body in panels)
    return cells and f'<div class="grid {style}">{cells}</div>'


def _frame(header: Sequence[str], rows: Iterable[str], style: str, text_columns: int = 1) -> str:
    head = "".join(
        f'<th class="{"text" if index < text_columns else ""}">{_text(name)}</th>'
        for index, name in enumerate(header)
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return (
        f'<div class="scroll"><table class="{style}"><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def _table(table: Table, style: str = "") -> str:
    rows = (
        "".join(
            f"<th>{_text(cell)}</th>" if index < table.text_columns else f"<td>{_text(cell)}</td>"
            for index, cell in enumerate(row)
        )
        for row in table.shown_rows()
    )
    return _frame(table.header, rows, style, table.text_columns)


def _card(name: str, split: ScoredSet) -> str:
    f1 = estimate([count([sentence.spans for sentence in split.gold], split.predicted)])
    return (
        f'<div class="card">{_text(name)} F1<b>{100 * f1.mean:.2f}</b>95% interval '
        f"{100 * f1.low:.1f} to {100 * f1.high:.1f}, over {len(split.gold):,} sentences</div>"
    )


def _scores(splits: Mapping[str, ScoredSet]) -> str:
    scores = {name: split.scores for name, split in splits.items()}
    return (
        _grid((name, _table(type_table(each), "total")) for name, each in scores.items())
        + _grid(
            (f"{name}, by vocabulary", _table(vocabulary_table(each)))
            for name, each in scores.items()
            if "oov_rate" in each
        )
        + _grid(
            (f"{name}, by subset", _table(_without_counts(subset_table(each))))
            for name, each in scores.items()
            if "subsets" in each
        )
    )


def _without_counts(table: Table) -> Table:
    return Table(table.title, table.header[:-2], [row[:-2] for row in table.rows])


def _learning_curves(history: Sequence[Mapping[str, Any]]) -> str:
    panels = []
    for key, title, scale in (("dev_f1", "dev F1", 100), ("loss", "training loss", 1)):
        points = [
            (number, scale * stage[key])
            for number, stage in enumerate(history, 1)
            if stage.get(key) is not None and math.isfinite(stage[key])
        ]
        if points:
            panels.append((title, f'<div class="{key}">{line_chart(points, "stage", title)}</div>'))
    return _grid(panels)


def _confusion(rows: Mapping[str, Mapping[str, Any]]) -> str:
    def cells(counts: Sequence[int], right: int | None = None) -> str:
        return "".join(
            f'<td class="{"right" if index == right else ""}" '
            f'style="--share:{55 * n / max(1, sum(counts)):.0f}%">{n or "·"}</td>'
            for index, n in enumerate(counts)
        )

    lines = [
        f"<th>{_text(name)}</th>"
        + cells([*(row["found_as"].get(t, 0) for t in rows), row["boundary"], row["missed"]], index)
        for index, (name, row) in enumerate(rows.items())
    ]
    spurious = "".join(f"<td>{row['spurious'] or '·'}</td>" for row in rows.values())
    lines.append(f"<th><i>spurious</i></th>{spurious}<td></td><td></td>")
    return _frame(["gold ↓ predicted →", *rows, "wrong ends", "missed"], lines, "matrix")


def _features(top: Mapping[str, Sequence[tuple[str, float]]]) -> str:
    largest = max((abs(weight) for rows in top.values() for _, weight in rows), default=0) or 1

    def row(name: str, weight: float) -> str:
        return (
            f'<div class="feature" style="--share:{100 * abs(weight) / largest:.0f}%">'
            f"<bdi>{_text(name)}</bdi><span>{weight:+.2f}</span></div>"
        )

    panels = ((label, "".join(row(*each) for each in rows)) for label, rows in top.items() if rows)
    return _grid(panels, "narrow")


def _highlighted(
    tokens: Sequence[str], window: range, marks: Mapping[Span, str], separator: str
) -> str:
    """The tokens in `window`, with each span of `marks` that lies within it in the given style."""
    pieces = ["…"] if window.start else []
    position = window.start
    for span, style in sorted(marks.items()):
        if window.start <= span.start and span.end <= window.stop:
            pieces += map(_text, tokens[position : span.start])
            mention = _text(separator.join(tokens[span.start : span.end]))
            label = "" if span.type == WORD else f"<small>{_text(span.type)}</small>"
            pieces.append(f'<mark class="{style}">{mention}{label}</mark>')
            position = span.end
    pieces += map(_text, tokens[position : window.stop])
    return separator.join([*pieces, "…"] if window.stop < len(tokens) else pieces)


def _mistake(split: ScoredSet, mistake: Mistake, times: int) -> str:
    sentence = split.gold[mistake.sentence]
    tokens, involved = sentence.tokens, mistake.gold + mistake.predicted
    window = range(
        max(0, min(span.start for span in involved) - _CONTEXT_TOKENS),
        min(len(tokens), max(span.end for span in involved) + _CONTEXT_TOKENS),
    )
    separator = "" if 10 * sum(len(token) > 1 for token in tokens) < len(tokens) else " "
    agreed = set(sentence.spans).intersection(split.predicted[mistake.sentence])
    context = {span: "agreed" for span in agreed if span.type != WORD}
    gold, predicted = (
        _highlighted(tokens, window, context | dict.fromkeys(spans, style), separator)
        for spans, style in ((mistake.gold, "gold"), (mistake.predicted, "predicted"))
    )
    return (
        f'<div class="mistake"><small>gold</small><div dir="auto">{gold}</div>'
        f"<small>{f'line {sentence.line}' if sentence.line else ''}</small>"
        f'<small>model</small><div dir="auto">{predicted}</div>'
        f"<small>{f'{times} times' if times > 1 else ''}</small></div>"
    )


def _mistakes(split: ScoredSet) -> str:
    by_kind: dict[str, list[Mistake]] = {kind: [] for kind in _KINDS}
    for mistake in find_mistakes([sentence.spans for sentence in split.gold], split.predicted):
        by_kind[mistake.kind].append(mistake)

    def wording(mistake: Mistake) -> tuple[Any, ...]:
        sentence = split.gold[mistake.sentence]
        sides = (mistake.gold, mistake.predicted)
        return tuple(tuple((sentence.mention(s), s.type) for s in side) for side in sides)

    lists: list[str] = []
    for kind, mistakes in by_kind.items():
        if not mistakes:
            continue
        first = {wording(mistake): mistake for mistake in reversed(mistakes)}
        commonest = Counter(map(wording, mistakes)).most_common(_MISTAKES_SHOWN)
        rows = "".join(_mistake(split, first[key], times) for key, times in commonest)
        shown = f"; the {len(commonest)} commonest are shown" if len(first) > len(commonest) else ""
        lists.append(
            f"<details{'' if lists else ' open'}><summary><b>{len(mistakes):,} {kind}</b> "
            f'<span>{_KINDS[kind]}{shown}</span></summary><div class="mistakes">{rows}</div>'
            "</details>"
        )
    return "".join(lists) or "<p>There are none.</p>"


def write_report(
    path: StrPath,
    title: str,
    description: str,
    splits: Mapping[str, ScoredSet],
    history: Sequence[Mapping[str, Any]] = (),
    top_features: Mapping[str, Sequence[tuple[str, float]]] | None = None,
) -> None:
    """`history` has a "dev_f1" and a "loss" for each stage; either may be missing or None.

    Errors are taken from "dev" if there is such a split: whoever reads test errors will tune on
    them. Blank lines divide `description` into paragraphs.
    """
    name = "dev" if "dev" in splits else next(iter(splits))
    studied = splits[name]
    types = studied.scores.get("confusion")
    body = [
        f"<h1>{_text(title)}</h1>",
        *(f"<p>{_text(paragraph)}</p>" for paragraph in description.split("\n\n")),
        f'<div class="cards">{"".join(_card(*item) for item in splits.items())}</div>',
        _section(
            "Scores",
            "In percent. A prediction is correct only if it matches a gold span exactly. The "
            "intervals above are for this one model; another seed would move them.",
            _scores(splits),
        ),
        _section("Learning curve", "After each stage of training.", _learning_curves(history)),
        _section(
            f"Confusion between types on {name}",
            "What became of each type's gold entities. The last row counts predictions that "
            "overlap none.",
            _confusion(types) if types else "",
        ),
        _section(
            "Top features", "The largest weights of each label.", _features(top_features or {})
        ),
        _section(f"Errors on {name}", "Repeated errors come first.", _mistakes(studied)),
        f"<footer>Made by crfner {VERSION}.</footer>",
    ]
    write_text(
        path,
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{_text(title)}</title><style>{STYLE}</style></head>\n"
        "<body><main>\n" + "\n".join(filter(None, body)) + "\n</main></body></html>\n",
    )

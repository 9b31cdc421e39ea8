"""A small line chart as inline SVG: importing matplotlib would take as long as training."""

import math
from collections.abc import Sequence
from html import escape

_WIDTH, _HEIGHT = 480, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 466, 12, 192


def _ticks(low: float, high: float, smallest_step: float = 0.0) -> list[float]:
    """About five round numbers that enclose `low` and `high`."""
    rough = max((high - low) / 5 or abs(high) / 10 or 1.0, smallest_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [index * step for index in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _place(value: float, ticks: Sequence[float], start: int, end: int) -> str:
    return f"{start + (end - start) * (value - ticks[0]) / (ticks[-1] - ticks[0]):.1f}"


def line_chart(points: Sequence[tuple[int, float]], x_label: str, y_label: str) -> str:
    """Drawn in the current colour; each point shows its value under the pointer."""
    across = _ticks(points[0][0], points[-1][0], smallest_step=1)
    up = _ticks(min(y for _, y in points), max(y for _, y in points))
    parts = []
    for tick in up:
        y = _place(tick, up, _BOTTOM, _TOP)
        parts.append(
            f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y}" y2="{y}"/>'
            f'<text x="{_LEFT - 8}" y="{y}" dy="4" text-anchor="end">{tick:,.7g}</text>'
        )
    for tick in across:
        x = _place(tick, across, _LEFT, _RIGHT)
        parts.append(f'<text x="{x}" y="{_BOTTOM + 17}" text-anchor="middle">{tick:g}</text>')
    places = [(_place(x, across, _LEFT, _RIGHT), _place(y, up, _BOTTOM, _TOP)) for x, y in points]
    parts.append(f'<polyline points="{" ".join(map(",".join, places))}"/>')
    x_label, y_label = escape(x_label), escape(y_label)
    for (x, y), (stage, value) in zip(places, points, strict=True):
        hint = f"<title>{x_label} {stage}: {value:,.2f}</title>"
        parts.append(f'<circle cx="{x}" cy="{y}" r="2.5">{hint}</circle>')
    middle = (_LEFT + _RIGHT) // 2
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{y_label} by {x_label}">'
        f'{"".join(parts)}<text x="{middle}" y="{_HEIGHT - 3}" text-anchor="middle">{x_label}'
        "</text></svg>"
    )

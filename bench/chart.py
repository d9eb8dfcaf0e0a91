"""Draws the benchmark page's chart, from what `python -m bench calls mcp --json` printed."""

import json
import sys
from collections.abc import Iterator
from html import escape

_PANELS = {
    ", 32 connections": "Calls a second, at 32 connections (more is better)",
    ", 1 connection, median": "Median milliseconds, at one connection (less is better)",
}
_WIDTH, _LABELS, _LONGEST_BAR, _LINE = 760, 250, 440, 26
_OURS, _THEIRS = "#1f6feb", "#8c959f"


def chart(figures: dict[str, float]) -> str:
    lines = [line for ending, title in _PANELS.items() for line in _panel(figures, ending, title)]
    body = (
        f'<g transform="translate(0 {_LINE * n})">{line}</g>' for n, line in enumerate(lines, 1)
    )
    size = f'width="{_WIDTH}" height="{_LINE * len(lines)}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size}'
            ' font-family="sans-serif" font-size="14" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *body,
            "</svg>",
        ]
    )


def _panel(figures: dict[str, float], ending: str, title: str) -> Iterator[str]:
    bars = {what.removesuffix(ending): n for what, n in figures.items() if what.endswith(ending)}
    yield f'<text x="12" font-weight="bold">{title}</text>'
    for name in sorted(bars, key=lambda name: not name.startswith("Remit")):
        value, colour = bars[name], _OURS if name.startswith("Remit") else _THEIRS
        length = _LONGEST_BAR * value / max(bars.values())
        figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        yield (
            f'<text x="{_LABELS - 8}" text-anchor="end">{escape(name)}</text>'
            f'<rect x="{_LABELS}" y="-14" width="{length:.1f}" height="18" fill="{colour}"/>'
            f'<text x="{_LABELS + length + 6:.1f}">{figure}</text>'
        )
    yield ""


if __name__ == "__main__":
    print(chart({row["what"]: row["value"] for row in json.load(sys.stdin)["rows"]}))

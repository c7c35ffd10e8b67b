"""The ratios against each workload's fastest peer, as a bar chart in SVG."""

from __future__ import annotations

import math
from html import escape

from .report import Row

# Middle tones, which stand out from a white page and from a black one alike.
INK, AHEAD, BEHIND = "#747c86", "#2f86d6", "#d9762b"
TITLE = "dim0's speed over the fastest peer's"
FONT_SIZE = 14
CHARACTER_WIDTH = 0.62 * FONT_SIZE  # generous, since the reader's font is unknown
TOP, PITCH, BAR_HEIGHT, PLOT_WIDTH, GAP = 40, 26, 16, 420, 10
MOST_TICKS = 8


def ticks(largest: float) -> list[float]:
    """Round values from 0 to `largest` or beyond."""
    power = 10 ** math.floor(math.log10(largest / MOST_TICKS))
    step = next(power * n for n in (1, 2, 5, 10) if power * n * MOST_TICKS >= largest)
    return [step * i for i in range(math.ceil(largest / step) + 1)]


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    style = f'text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def upright(x: float, bottom: float, style: str) -> str:
    return f'<path d="M{x:.1f} {TOP - 4}V{bottom + 4}" stroke="{INK}" {style}/>'


def as_svg(rows: list[Row]) -> str:
    """Raises ValueError if no row is against a peer."""
    bars = [(row, row.charted) for row in rows if row.charted]
    if not bars:
        raise ValueError("there is nothing to chart: no workload ran beside a peer")
    marks = ticks(max(1.2, *(ratio for _, ratio in bars)))
    scale, bottom = PLOT_WIDTH / marks[-1], TOP + PITCH * len(bars)
    left = 2 * GAP + CHARACTER_WIDTH * max(len(row.workload) for row, _ in bars)
    # The figures stand in columns of their own, where no line can cross them.
    ratios_end = left + PLOT_WIDTH + GAP + CHARACTER_WIDTH * max(len(r.ratio) + 2 for r, _ in bars)
    width = round(ratios_end + 2 * GAP + CHARACTER_WIDTH * max(len(r.against) for r, _ in bars))
    height = bottom + 32

    parts = [f"<title>{escape(TITLE)}</title>", text(left, 22, TITLE, weight="bold")]
    for mark in marks:
        parts.append(upright(left + scale * mark, bottom, 'opacity="0.25"'))
        parts.append(text(left + scale * mark, bottom + 22, f"{mark:g}", "middle"))
    for i, (row, ratio) in enumerate(bars):
        middle = TOP + PITCH * (i + 0.5)
        baseline = middle + 0.35 * FONT_SIZE
        parts += [
            text(left - GAP, baseline, row.workload, "end"),
            f'<rect x="{left:.1f}" y="{middle - BAR_HEIGHT / 2:.1f}" width="{scale * ratio:.1f}" '
            f'height="{BAR_HEIGHT}" fill="{AHEAD if ratio >= 1 else BEHIND}"/>',
            text(ratios_end, baseline, f"{row.ratio} ×", "end", "bold"),
            text(ratios_end + GAP / 2, baseline, row.against),
        ]
    parts.append(upright(left + scale, bottom, 'stroke-width="2"'))
    if not any(math.isclose(mark, 1) for mark in marks) and scale > 2 * CHARACTER_WIDTH:
        parts.append(text(left + scale, bottom + 22, "1", "middle"))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="{FONT_SIZE}" '
        f'fill="{INK}">'
    )
    return "\n".join([opening, *parts, "</svg>", ""])

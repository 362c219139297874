"""Draws the comparison with the peers as SVG."""

import math
from collections.abc import Mapping

LEFT, WIDTH, ROW, TOP, DECADES = 120, 560, 26, 56, 5
OURS, THEIRS = "#1f77b4", "#c0504d"


def position(ratio: float) -> float:
    return LEFT + WIDTH * (math.log10(ratio) + 0.3) / (DECADES + 0.3)


def text(x: float, y: float, words: str, anchor: str = "middle", color: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}" fill="{color}">{words}</text>'


def draw_chart(slower: Mapping[str, float], faster: Mapping[str, float]) -> str:
    """`slower` is warpsan's time over PoCL's, and `faster` Oclgrind's over warpsan's."""
    bottom = TOP + ROW * len(slower)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 60}" '
        f'height="{bottom + 30}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 20, "Time with all checks, as a multiple of unchecked PoCL's", "start"),
        text(LEFT, 40, "● warpsan", "start", OURS),
        text(LEFT + 100, 40, "● Oclgrind", "start", THEIRS),
    ]
    for decade in range(DECADES + 1):
        x = position(10**decade)
        parts.append(f'<path d="M{x:.0f} {TOP - 6}V{bottom}" stroke="#ddd"/>')
        parts.append(text(x, bottom + 18, f"{10**decade:,}"))
    for row, (name, ours) in enumerate(slower.items()):
        y = TOP + ROW * row + ROW // 2
        parts.append(text(LEFT - 10, y + 4, name, "end"))
        for ratio, color in ((ours, OURS), (ours * faster[name], THEIRS)):
            label = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.1f}"
            parts.append(f'<circle cx="{position(ratio):.0f}" cy="{y}" r="5" fill="{color}"/>')
            parts.append(text(position(ratio) + 9, y + 4, label, "start", color))
    return "\n".join([*parts, "</svg>\n"])

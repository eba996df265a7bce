"""Draws the benchmark's results as an SVG bar chart."""

from html import escape
from typing import NamedTuple

WIDTH, ROW, TOP, LEFT, RIGHT = 720, 30, 60, 130, 110
OURS, THEIRS = "#1f6feb", "#b8bec6"


class Bar(NamedTuple):
    label: str
    ours: float
    theirs: float
    target: float

    @property
    def gain(self) -> float:
        return self.theirs / self.ours


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="11" fill="{colour}"/>'


def draw(title: str, bars: list[Bar]) -> str:
    """Each pair of bars is scaled to the slower one."""
    height = TOP + ROW * len(bars) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}"',
        '  font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 22, title, 'font-size="15" font-weight="bold"'),
        box(LEFT, 35, 11, OURS) + text(LEFT + 16, 44, "pinc"),
        box(LEFT + 60, 35, 11, THEIRS) + text(LEFT + 76, 44, "PnetCDF (shorter is better)"),
    ]
    for row, bar in enumerate(bars):
        y, scale = TOP + ROW * row, (WIDTH - LEFT - RIGHT) / max(bar.ours, bar.theirs)
        parts.append(text(LEFT - 8, y + 16, bar.label, 'text-anchor="end" font-size="13"'))
        for top, seconds, colour in [(y, bar.ours, OURS), (y + 12, bar.theirs, THEIRS)]:
            time = text(LEFT + seconds * scale + 4, top + 10, f"{seconds * 1e3:.0f} ms")
            parts.append(box(LEFT, top, seconds * scale, colour) + time)
        style = 'text-anchor="end" font-size="13" font-weight="bold"'
        parts.append(text(WIDTH - 10, y + 16, f"{bar.gain:.1f}x", style))
    return "\n".join([*parts, "</svg>", ""])

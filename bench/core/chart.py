"""Draws the speed-ups of the core operations as an SVG: a row of dots for each operation."""

import math

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 90, 30, 64, 34
TICKS = [0.5, 1, 2, 4, 8, 16]
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]


def x_of(speedup: float) -> float:
    share = math.log(speedup / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return LEFT + min(max(share, 0), 1) * (WIDTH - LEFT - RIGHT)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def dot(x: float, y: float, number: int) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" fill="{COLOURS[number % len(COLOURS)]}"/>'


def draw(title: str, shapes: list[tuple[int, int]], speedups: dict[str, list[float]]) -> str:
    """Each operation has a speed-up for each shape."""
    bottom = TOP + ROW * len(speedups)
    parts = [f'<rect width="{WIDTH}" height="{bottom + 30}" fill="white"/>', text(LEFT, 22, title)]
    for number, (rows, cols) in enumerate(shapes):
        x = LEFT + number * (WIDTH - LEFT - RIGHT) / len(shapes)
        parts += [dot(x + 5, 42, number), text(x + 14, 47, f"{rows}×{cols}")]
    for tick in TICKS:
        stroke = "black" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x_of(tick):.1f} {TOP}V{bottom}" stroke="{stroke}"/>')
        parts.append(text(x_of(tick), bottom + 18, f"{tick}×", "middle"))
    for row, (operation, ratios) in enumerate(speedups.items()):
        y = TOP + ROW * (row + 0.5)
        parts.append(text(LEFT - 10, y + 4, operation, "end"))
        for number, ratio in enumerate(ratios):
            parts.append(dot(x_of(ratio), y + 14 * ((number + 0.5) / len(ratios) - 0.5), number))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 30}"'
        f' width="{WIDTH}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, *parts, "</svg>\n"])

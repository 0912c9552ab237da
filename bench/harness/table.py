"""Prints Markdown tables."""

from collections.abc import Sequence

import numpy as np


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*titles: str, text_columns: Sequence[int] = (0,)) -> None:
    row(*titles)
    print(*("|---" if k in text_columns else "|--:" for k in range(len(titles))), "|", sep="")


def duration(seconds: float) -> str:
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def spreads(times: Sequence, more: dict[str, list[str]] | None = None) -> None:
    """The table of lumat's times and PyTorch's, with more columns by title."""
    more = more or {}
    heading("Library", "Median", "Fastest", "Slowest", *more)
    for name, seconds, *cells in zip(["lumat", "PyTorch"], times, *more.values(), strict=True):
        row(name, *(duration(pick(seconds)) for pick in (np.median, min, max)), *cells)
    print(f"\nPyTorch's median over lumat's: {np.median(times[1]) / np.median(times[0]):.2f}")

"""What is timed, and the right answers in double precision."""

import math
from collections.abc import Callable

import numpy as np

CORE = ["rowsum", "colsum", "rowmax", "colmax", "softmax", "normalize"]
FURTHER = ["add", "add_row", "sigmoid", "gelu", "take_rows", "trans", "rowtopk"]
NETWORK = ["layer_norm", "cross_entropy"]

SHAPES = [(32, 10), (256, 3001), (4096, 1024), (100000, 39), (64, 50257), (8192, 8192)]
LARGE_SHAPES = [(262144, 1024), (32768, 8192), (8192, 32768), (5376, 50257), (7000000, 39)]

# Each power of two, and an odd width halfway to the next, at four million elements.
SWEEP_WIDTHS = sorted(
    {2**k for k in range(19)} | {3 * 2**k + k % 2 * 2 - 1 for k in range(1, 17)} | {3}
)
SWEEP_SHAPES = [(4_000_000 // width, width) for width in SWEEP_WIDTHS]

# core.lua has the same two, and the same labels.
TOP_K = 5
ROW_STEP = 7919


def shuffled_rows(count: int) -> np.ndarray:
    return np.arange(count) * ROW_STEP % count


def labels_for(rows: int, cols: int) -> np.ndarray:
    return np.arange(rows) * ROW_STEP % cols


def result_shape(operation: str, rows: int, cols: int) -> tuple[int, int]:
    special = {
        "rowsum": (rows, 1),
        "rowmax": (rows, 1),
        "cross_entropy": (rows, 1),
        "colsum": (1, cols),
        "colmax": (1, cols),
        "trans": (cols, rows),
        "rowtopk": (rows, min(TOP_K, cols)),
    }
    return special.get(operation, (rows, cols))


def expected(operation: str, x: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """The elements of the result in rows i and columns j."""

    def rows() -> np.ndarray:
        return x[i].astype(np.float64)

    def cols() -> np.ndarray:
        return x[:, j].astype(np.float64)

    def cross() -> np.ndarray:
        return rows()[:, j]

    def layer_norm() -> np.ndarray:
        """The first row is both the gain and the bias."""
        deviation = np.sqrt(rows().var(1, keepdims=True) + 1e-5)
        return (cross() - rows().mean(1, keepdims=True)) / deviation * x[0, j] + x[0, j]

    def cross_entropy() -> np.ndarray:
        return (np.log(np.exp(rows()).sum(1)) - x[i, labels_for(*x.shape)[i]])[:, None]

    formulas: dict[str, Callable[[], np.ndarray]] = {
        "rowsum": lambda: rows().sum(1, keepdims=True),
        "rowmax": lambda: rows().max(1, keepdims=True),
        "colsum": lambda: cols().sum(0, keepdims=True),
        "colmax": lambda: cols().max(0, keepdims=True),
        "softmax": lambda: np.exp(cross()) / np.exp(rows()).sum(1, keepdims=True),
        "normalize": lambda: (cross() - cols().mean(0)) / cols().std(0),
        "add": lambda: 2 * cross(),
        "add_row": lambda: cross() + x[0, j],
        "sigmoid": lambda: 1 / (1 + np.exp(-cross())),
        "gelu": lambda: cross() * np.vectorize(math.erfc)(-cross() / math.sqrt(2)) / 2,
        "take_rows": lambda: x[shuffled_rows(len(x))[i]][:, j],
        "trans": lambda: x[j][:, i].T,
        "rowtopk": lambda: -np.sort(-rows())[:, j],
        "layer_norm": layer_norm,
        "cross_entropy": cross_entropy,
    }
    return formulas[operation]()

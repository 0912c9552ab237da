"""Ends a benchmark in which lumat and PyTorch do not compute the same."""

import sys
from typing import Any

import numpy as np


def check(name: str, ours: np.ndarray, theirs: Any, tolerance: float) -> None:
    """The tolerance is for the norm of the difference, relative to that of PyTorch's result."""
    expected = theirs if isinstance(theirs, np.ndarray) else theirs.detach().cpu().double().numpy()
    if ours.squeeze().shape != expected.squeeze().shape:
        sys.exit(f"{name}: lumat's shape is {ours.shape}, and PyTorch's {expected.shape}")
    error = np.linalg.norm(ours.ravel() - expected.ravel()) / (np.linalg.norm(expected) or 1)
    if not error <= tolerance:
        sys.exit(f"{name}: lumat's result differs from PyTorch's by {error:.3g} of its norm")

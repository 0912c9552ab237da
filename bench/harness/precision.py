"""The option --precision, which reaches the contestants' processes through the environment."""

import argparse
import os
from contextlib import AbstractContextManager

VARIABLE = "LUMAT_BENCH_PRECISION"


class Export(argparse.Action):
    def __call__(self, _parser: object, _namespace: object, value: str, _flag: str) -> None:
        os.environ[VARIABLE] = value


def add_option(parser: argparse.ArgumentParser) -> None:
    words = "with bfloat16, both libraries run under their autocast"
    parser.add_argument("--precision", choices=["float", "bfloat16"], action=Export, help=words)


def is_mixed() -> bool:
    return os.environ.get(VARIABLE) == "bfloat16"


def autocast(device: str) -> AbstractContextManager:
    """PyTorch's, for one forward pass."""
    import torch

    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=is_mixed())


def tolerance(in_float: float) -> float:
    """PyTorch also rounds results to bfloat16, so this only shows that the job is the same."""
    return 0.2 if is_mixed() else in_float

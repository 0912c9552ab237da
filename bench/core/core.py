"""Times lumat beside its peers, after checking everyone's results, and prints Markdown tables.

Each library runs in a process of its own. A request is a line of tab-separated words, and so is its
answer:

    load PATH DTYPE ROWS COLS             takes the matrix from an IDX file
    forms OPERATION                       the names of the ways to do it
    sample OPERATION FORM POSITION...     those elements of the result, counted from 0 along rows
    time OPERATION FORM COUNT             the seconds per call, after one call to warm up
"""

import argparse
import statistics
import struct
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench.core import chart, operations
from bench.harness.process import Process

HERE = Path(__file__).parent
# A shared machine changes speed within a second. Many short turns give everyone the same mix.
BATCH_SECONDS = 0.01
# A form that is this much slower than another cannot be the best, and is timed no more. PyTorch's
# best form is always timed.
HOPELESS = 3


class Contestant:
    def __init__(self, name: str, command: list) -> None:
        self.name = name
        self.process = Process(command)
        self.version = self.process.greeting

    def ask(self, *words: object) -> list[str]:
        answer = self.process.ask("\t".join(map(str, words)))
        return [word for word in answer.split("\t") if word]


@dataclass
class Entry:
    """One contestant's one way of doing an operation."""

    contestant: Contestant
    operation: str
    form: str
    times: list[float] = field(default_factory=list)

    def time(self, count: int) -> float:
        return float(self.contestant.ask("time", self.operation, self.form, count)[0])

    def median(self) -> float:
        return statistics.median(self.times)

    def is_peer(self) -> bool:
        return self.contestant.name not in ("lumat", "plain")

    def is_pytorch(self) -> bool:
        return self.contestant.name == "PyTorch"


def entries_for(contestants: list[Contestant], operation: str) -> list[Entry]:
    return [Entry(c, operation, form) for c in contestants for form in c.ask("forms", operation)]


def check(entries: list[Entry], x: np.ndarray, random: np.random.Generator) -> None:
    """Compares the corners and a random grid of each result with the reference."""
    operation = entries[0].operation
    rows, cols = operations.result_shape(operation, *x.shape)
    i, j = (np.unique([0, size - 1, *random.integers(size, size=14)]) for size in (rows, cols))
    wanted = operations.expected(operation, x, i, j).ravel()
    scale = np.abs(wanted) + (0 if operation == "softmax" else 1)
    for entry in entries:
        answer = entry.contestant.ask(
            "sample", operation, entry.form, *(i[:, None] * cols + j).flat
        )
        error = np.max(np.abs(np.array(answer, float) - wanted) / scale)
        # The peers promise no accuracy; they only have to be doing the same job.
        if not error <= (2e-2 if entry.is_peer() else 1e-5):
            sys.exit(f"{entry.contestant.name} {entry.form} is off by {error:.3g} for {operation}")


def race(entries: list[Entry], rounds: int, seconds: float) -> None:
    first_times = [entry.time(1) for entry in entries]
    first_times = [
        entry.time(int(BATCH_SECONDS / 10 / first) + 1) if first < BATCH_SECONDS else first
        for entry, first in zip(entries, first_times, strict=True)
    ]
    runners = list(zip(entries, first_times, strict=True))
    best = min(first for entry, first in runners if entry.is_peer())
    torch_best = min(first for entry, first in runners if entry.is_pytorch())
    runners = [
        (entry, first)
        for entry, first in runners
        if not entry.is_peer() or first < HOPELESS * (torch_best if entry.is_pytorch() else best)
    ]
    end = time.monotonic() + seconds
    while len(runners[0][0].times) < rounds or time.monotonic() < end:
        for entry, first in runners:
            entry.times.append(entry.time(int(BATCH_SECONDS / first) + 1))
        runners.reverse()


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 0.9995e-3 else f"{seconds * 1e3:.3g} ms"


def compare(
    contestants: list[Contestant], x: np.ndarray, operation: str, args: argparse.Namespace
) -> tuple[float, float]:
    """Prints a row of the table, and returns the speed-ups with results dropped and freed."""
    entries = entries_for(contestants, operation)
    check(entries, x, np.random.default_rng(2))
    is_reduction = operation.startswith(("row", "col")) or operation == "cross_entropy"
    (yardstick,) = entries_for(contestants, "read" if is_reduction else "copy")
    race([*entries, yardstick], args.rounds, args.seconds)
    ours, freed = (entry.median() for entry in entries[:2])
    peer = min((entry for entry in entries[2:] if entry.times), key=Entry.median)
    pytorch = min(entry.median() for entry in entries if entry.times and entry.is_pytorch())
    print(
        f"| {operation} | {x.shape[0]}×{x.shape[1]} | {duration(ours)} | {duration(peer.median())}"
        f" | {peer.contestant.name} `{peer.form}` | {peer.median() / ours:.2f}"
        f" | {peer.median() / freed:.2f} | {pytorch / ours:.2f}"
        f" | {ours / yardstick.median():.2f} × {yardstick.form} |",
        flush=True,
    )
    return peer.median() / ours, peer.median() / freed


def share_matrix(contestants: list[Contestant], shape: tuple[int, int], dtype: str) -> np.ndarray:
    x = np.random.default_rng(1).standard_normal(shape, "f4" if dtype == "float" else "f8")
    x += 1  # so that sums do not cancel
    with tempfile.NamedTemporaryFile(suffix=".idx") as file:
        file.write(struct.pack(">HBBII", 0, 0x0D if dtype == "float" else 0x0E, 2, *shape))
        x.byteswap().tofile(file)
        file.flush()
        for contestant in contestants:
            contestant.ask("load", file.name, dtype, *shape)
    return x


def parse_arguments() -> argparse.Namespace:
    def shape(text: str) -> tuple[int, int]:
        rows, cols = text.split("x")
        return int(rows), int(cols)

    usual = operations.CORE + operations.FURTHER
    every = usual + operations.NETWORK
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--dtype", choices=["float", "double"], default="float")
    parser.add_argument("--operations", nargs="+", choices=every, metavar="NAME")
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument("--shapes", nargs="+", type=shape, metavar="ROWSxCOLS")
    for flag, shapes, words in (
        ("--large", operations.LARGE_SHAPES, "the shapes of 1 GB and more"),
        ("--sweep", operations.SWEEP_SHAPES, "widths from 1 to 262,144"),
    ):
        sizes.add_argument(flag, dest="shapes", action="store_const", const=shapes, help=words)
    parser.set_defaults(shapes=operations.SHAPES)
    parser.add_argument("--rounds", type=int, default=9, help="the fewest turns of each")
    parser.add_argument("--seconds", type=float, default=1.5, help="the least time for each case")
    parser.add_argument("--chart", type=Path, help="draw the core operations in this SVG file")
    args = parser.parse_args()
    args.operations = args.operations or (every if args.device == "cuda" else usual)
    return args


def main() -> None:
    args = parse_arguments()
    speedups: dict[str, list[tuple[float, float]]] = {name: [] for name in args.operations}
    with ExitStack() as stack:
        contestants = []
        for name in ["lumat", "PyTorch", "NumPy" if args.device == "cpu" else "CuPy", "plain"]:
            lua = ["luajit", HERE / "core.lua"]
            command = (
                lua
                if name == "lumat"
                else [sys.executable, HERE.parent / "harness/contestant.py", name]
            )
            contestants.append(Contestant(name, [*command, args.device]))
            stack.callback(contestants[-1].process.kill)
        versions = ", ".join(f"{c.name} {c.version}" for c in contestants if c.version)
        print(f"{args.dtype} on {args.device}: {versions}\n")
        print("| Operation | Shape | lumat | Best peer | Its form | Speed-up ", end="")
        print("| With `free` | Over PyTorch | lumat's time |")
        print("|---|---|--:|--:|---|--:|--:|--:|--:|")
        for shape in args.shapes:
            x = share_matrix(contestants, shape, args.dtype)
            for operation in args.operations:
                speedups[operation].append(compare(contestants, x, operation, args))
    print()
    groups = {"core": operations.CORE, "further": operations.FURTHER, "network": operations.NETWORK}
    for title, group in groups.items():
        if pairs := [pair for operation in group for pair in speedups.get(operation, [])]:
            dropped, freed = (
                f"{statistics.geometric_mean(ratios):.2f}×; lowest: {min(ratios):.2f}×"
                for ratios in zip(*pairs, strict=True)
            )
            print(f"Geometric mean, {title} operations: {dropped}. With `free`: {freed}")
    if args.chart:
        core = {
            name: [dropped for dropped, _ in pairs]
            for name, pairs in speedups.items()
            if name in operations.CORE
        }
        title = f"lumat's speed over the best peer's, in {args.dtype} on the {args.device}"
        args.chart.write_text(chart.draw(title, args.shapes, core), encoding="utf-8")


if __name__ == "__main__":
    main()

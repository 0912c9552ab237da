"""Times lumat beside its peers, after checking everyone's results, and prints Markdown tables.

The requests are those of harness/race.py. "load PATH DTYPE ROWS COLS" names an IDX file.
"""

import argparse
import statistics
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.core import chart, operations
from bench.harness import table
from bench.harness.contestants import Contestant, started
from bench.harness.options import parser_for, positive
from bench.harness.race import Entry, best_peer, entries_for, race, without_hopeless

HERE = Path(__file__).parent


def check(entries: list[Entry], x: np.ndarray, random: np.random.Generator) -> None:
    """Compares the corners and a random grid of each result with the reference."""
    operation = entries[0].operation
    rows, cols = operations.result_shape(operation, *x.shape)
    i, j = (np.unique([0, size - 1, *random.integers(size, size=14)]) for size in (rows, cols))
    wanted = operations.expected(operation, x, i, j).ravel()
    scale = np.abs(wanted) + (0 if operation == "softmax" else 1)
    for entry in entries:
        error = np.max(np.abs(entry.sample((i[:, None] * cols + j).flat) - wanted) / scale)
        # The peers promise no accuracy; they only have to be doing the same job.
        if not error <= (2e-2 if entry.is_peer() else 1e-5):
            sys.exit(f"{entry.contestant.name} {entry.form} is off by {error:.3g} for {operation}")


def compare(
    contestants: list[Contestant], x: np.ndarray, operation: str, args: argparse.Namespace
) -> tuple[float, float]:
    """Prints a row of the table, and returns the speed-ups with results dropped and freed."""
    entries = entries_for(contestants, operation)
    check(entries, x, np.random.default_rng(2))
    is_reduction = operation.startswith(("row", "col")) or operation == "cross_entropy"
    (yardstick,) = entries_for(contestants, "read" if is_reduction else "copy")
    race(without_hopeless([*entries, yardstick]), args.rounds, args.seconds)
    ours, freed = (entry.median() for entry in entries[:2])
    peer = best_peer(entries)
    pytorch = min(entry.median() for entry in entries if entry.times and entry.is_pytorch())
    cells = [operation, f"{x.shape[0]}×{x.shape[1]}", *map(table.duration, (ours, peer.median()))]
    cells += [f"{peer.contestant.name} `{peer.form}`"]
    cells += [f"{r:.2f}" for r in (peer.median() / ours, peer.median() / freed, pytorch / ours)]
    table.row(*cells, f"{ours / yardstick.median():.2f} × {yardstick.form}")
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
    parser = parser_for(__doc__)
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
    parser.add_argument("--rounds", type=positive, default=9, help="the fewest turns of each")
    parser.add_argument("--seconds", type=float, default=1.5, help="the least time for each case")
    parser.add_argument("--chart", type=Path, help="draw the core operations in this SVG file")
    args = parser.parse_args()
    args.operations = args.operations or (every if args.device == "cuda" else usual)
    return args


def main() -> None:
    args = parse_arguments()
    speedups: dict[str, list[tuple[float, float]]] = {name: [] for name in args.operations}
    commands = {"lumat": ["luajit", HERE / "core.lua", args.device]}
    for name in ["PyTorch", "NumPy" if args.device == "cpu" else "CuPy", "plain"]:
        commands[name] = [sys.executable, HERE / "peers.py", name, args.device]
    print(f"{args.dtype} on {args.device}: ", end="")
    with started(commands) as contestants:
        titles = ["Operation", "Shape", "lumat", "Best peer", "Its form", "Speed-up", "With `free`"]
        table.heading(*titles, "Over PyTorch", "lumat's time", text_columns=(0, 1, 4))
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

"""Times lumat.linear with each kind of weight beside PyTorch and a plain read of the weights.

Each library runs in a process of its own, and answers as in harness/race.py:

    load PATH                      takes the weight and the inputs from an .npz file
    forms INPUT                    the names of the ways to multiply
    sample INPUT FORM POSITION...  those elements of the result, counted from 0 along rows
    time INPUT FORM COUNT          the seconds per call, after one call to warm up
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench.harness.contestants import Contestant
from bench.harness.peer import Forms, Peer, serve
from bench.harness.plain import plain_on_cpu
from bench.harness.race import BATCH_SECONDS, Entry, entries_for
from bench.harness.table import duration

ROWS = [1, 4, 16, 128, 1024]
# The inner size, the outputs, and the rows of the inputs.
CASES = [(384, 1536, ROWS), (768, 3072, ROWS), (768, 50257, ROWS), (288, 64, [25088])]
BITS = {"float": 32, "bfloat16": 16, "half": 16, "q8": 8.5}
# In norm. The peers only have to be doing the same job.
ALLOWED_ERROR = {
    "float": 1e-5,
    "mm": 1e-5,
    "autocast": 1e-2,
    "bfloat16": 1e-2,
    "half": 1e-3,
    "q8": 2e-2,
}


def pytorch() -> Peer:
    import torch

    torch.set_grad_enabled(False)

    def forms_for(arrays: dict[str, np.ndarray]) -> Forms:
        weight = torch.from_numpy(arrays.pop("weight")).clone()
        transposed = weight.t().contiguous()

        def forms_of(x: torch.Tensor) -> dict:
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, len(x))
            return {
                "MKL linear": lambda: torch.nn.functional.linear(x, weight),
                "MKL mm": lambda: x @ transposed,
                "oneDNN": lambda: torch.ops.mkldnn._linear_pointwise(
                    x, packed, None, "none", [], ""
                ),
            }

        return {name: forms_of(torch.from_numpy(x).clone()) for name, x in arrays.items()}

    return Peer(torch.__version__, forms_for)


def plain() -> Peer:
    yardsticks = plain_on_cpu()

    def forms_for(arrays: dict[str, np.ndarray]) -> Forms:
        words = arrays["weight"].ravel()
        reads = {
            form: yardsticks.forms_for(words[: int(len(words) * bits / 32)])["read"]["read"]
            for form, bits in BITS.items()
        }
        return {"1": reads}

    return Peer("", forms_for)


def check(entries: list[Entry], x: np.ndarray, weight: np.ndarray) -> None:
    random = np.random.default_rng(2)
    i, j = (np.unique([0, n - 1, *random.integers(n, size=30)]) for n in (len(x), len(weight)))
    wanted = (x[i].astype(np.float64) @ weight[j].T).ravel()
    for entry in entries:
        positions = (i[:, None] * len(weight) + j).flat
        found = np.array(
            entry.contestant.ask("sample", entry.operation, entry.form, *positions), float
        )
        error = np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
        if not error <= ALLOWED_ERROR.get(entry.form, 1e-4):
            sys.exit(f"{entry.contestant.name} {entry.form} is off by {error:.3g}")


def compare(contestants: list[Contestant], x: np.ndarray, weight: np.ndarray, rounds: int) -> None:
    """Prints a row of the table."""
    entries = entries_for(contestants, str(len(x)))
    check([entry for entry in entries if entry.contestant.name != "plain"], x, weight)
    runners = [(entry, entry.time(1)) for entry in entries]
    for _ in range(rounds if runners[0][1] < 0.1 else min(rounds, 3)):
        for entry, first in runners:
            entry.times.append(entry.time(int(BATCH_SECONDS / first) + 1))
        runners.reverse()
    ours, reads = (
        {entry.form: entry.median() for entry in entries if entry.contestant.name == name}
        for name in ("lumat", "plain")
    )
    peer = min((entry for entry in entries if entry.is_pytorch()), key=Entry.median)
    cells = [f"{len(x)}×{x.shape[1]}×{len(weight)}", duration(peer.median()), peer.form]
    for form, seconds in ours.items():
        of_read = f" ({seconds / reads[form]:.2f})" if form in reads else ""
        cells.append(f"{peer.median() / seconds:.2f}{of_read}")
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=15, help="the turns of each")
    parser.add_argument("--rows", type=int, nargs="+", help="only inputs of so many rows")
    parser.add_argument("--serve", choices=["PyTorch", "plain"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve(
            pytorch() if args.serve == "PyTorch" else plain(), lambda path: dict(np.load(path))
        )
    with ExitStack() as stack:
        contestants = [Contestant("lumat", ["luajit", Path(__file__).with_suffix(".lua")])]
        contestants += [
            Contestant(name, [sys.executable, __file__, "--serve", name])
            for name in ("PyTorch", "plain")
        ]
        for contestant in contestants:
            stack.callback(contestant.process.kill)
        print(", ".join(f"{c.name} {c.version}" for c in contestants if c.version))
        print("Speed-ups over the best peer, and in brackets the time over that of a plain read.\n")
        forms = "float | `*` | autocast | bfloat16 | half | q8"
        print(f"| Rows×inputs×outputs | Best peer | Its form | {forms} |")
        print("|---|--:|---|--:|--:|--:|--:|--:|--:|")
        random = np.random.default_rng(1)
        for inputs, outputs, counts in CASES:
            weight = random.standard_normal((outputs, inputs), "f4")
            wanted = [rows for rows in counts if rows in (args.rows or counts)]
            xs = {str(rows): random.standard_normal((rows, inputs), "f4") for rows in wanted}
            with tempfile.NamedTemporaryFile(suffix=".npz") as file:
                np.savez(file.name, weight=weight, **xs)
                for contestant in contestants if xs else []:
                    contestant.ask("load", file.name)
            for x in xs.values():
                compare(contestants, x, weight, args.rounds)


if __name__ == "__main__":
    main()

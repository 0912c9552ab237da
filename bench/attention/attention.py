"""Times lumat.attention beside PyTorch's scaled_dot_product_attention, after checking both.

Each library runs in a process of its own, and answers as in core.py. A PASS is "forward", or
"both" for that and the gradients.

    load PATH SEQUENCES HEADS KV_HEADS CAUSAL   takes q, k, v and grad from an .npz file
    forms PASS                                  the names of the layouts
    sample PASS FORM POSITION...                those elements of the results, one after another
    time PASS FORM COUNT                        the seconds per call, after one call to warm up
    memory TOKENS HEADS SIZE                    lumat's peak bytes beyond inputs and results
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.core.core import BATCH_SECONDS, Contestant, Entry, duration, entries_for
from bench.core.peers import Forms, Peer
from bench.harness.contestant import serve


class Case(NamedTuple):
    sequences: int
    queries: int
    keys: int
    heads: int
    kv_heads: int
    size: int
    causal: bool = False
    passes: tuple[str, ...] = ("forward", "both")


CASES = {
    **{
        f"{length}{'-causal' * causal}": Case(4096 // length, length, length, 4, 4, 64, causal)
        for length in (64, 512, 4096)
        for causal in (False, True)
    },
    "gpt": Case(16, 64, 64, 4, 4, 32, causal=True),
    "minilm": Case(32, 32, 32, 12, 12, 32, passes=("forward",)),
    "minilm-one": Case(1, 10, 10, 12, 12, 32, passes=("forward",)),
    "whisper": Case(1, 1500, 1500, 6, 6, 64, passes=("forward",)),
    "smollm2-100": Case(1, 1, 100, 9, 3, 64, passes=("forward",)),
    "smollm2-2000": Case(1, 1, 2000, 9, 3, 64, passes=("forward",)),
}


def pytorch(device: str) -> Peer:
    import torch

    class Results:
        """Tensors of heads, read as lumat lays them out. That costs the timed calls nothing."""

        def __init__(self, *tensors: torch.Tensor) -> None:
            self.tensors = tensors

        def reshape(self, _: int) -> torch.Tensor:
            return torch.cat([x.transpose(1, 2).flatten() for x in self.tensors])

    def forms_for(request: tuple) -> Forms:
        arrays, sequences, heads, kv_heads, causal = request
        size = arrays["q"].shape[1] // heads
        forms: Forms = {"forward": {}, "both": {}}

        def attend(*inputs: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.scaled_dot_product_attention(
                *inputs, is_causal=causal, enable_gqa=kv_heads != heads
            )

        def add_form(name: str, *tensors: torch.Tensor) -> None:
            *inputs, grad = tensors
            leaves = [x.detach().requires_grad_() for x in inputs]
            forms["forward"][name] = lambda: Results(attend(*inputs))
            forms["both"][name] = lambda: Results(
                *torch.autograd.grad(attend(*leaves), leaves, grad)
            )

        def heads_of(name: str) -> torch.Tensor:
            x = torch.from_numpy(arrays[name]).to(device, copy=True)
            return x.view(sequences, len(x) // sequences, -1, size).transpose(1, 2)

        views = [heads_of(name) for name in ("q", "k", "v", "grad")]
        add_form("views", *views)
        add_form("contiguous", *(x.contiguous() for x in views))
        return forms

    return Peer(torch.__version__, forms_for, torch.get_device_module(device).synchronize)


def load(path: str, sequences: str, heads: str, kv_heads: str, causal: str) -> tuple:
    return dict(np.load(path)), int(sequences), int(heads), int(kv_heads), causal == "True"


def share_inputs(contestants: list[Contestant], case: Case) -> dict[str, np.ndarray]:
    random = np.random.default_rng(1)
    of_queries = (case.sequences * case.queries, case.heads * case.size)
    of_keys = (case.sequences * case.keys, case.kv_heads * case.size)
    shapes = {"q": of_queries, "k": of_keys, "v": of_keys, "grad": of_queries}
    arrays = {name: random.standard_normal(shape, "f4") for name, shape in shapes.items()}
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **arrays)
        for contestant in contestants:
            contestant.ask(
                "load", file.name, case.sequences, case.heads, case.kv_heads, case.causal
            )
    return arrays


def check(entries: list[Entry], count: int) -> None:
    """Compares the ends and 500 random elements of everyone's results with lumat's."""
    positions = [0, count - 1, *np.random.default_rng(2).integers(count, size=500)]
    ours, *theirs = (
        np.array(entry.contestant.ask("sample", entry.operation, entry.form, *positions), float)
        for entry in entries
    )
    for values in theirs:
        error = np.linalg.norm(ours - values) / np.linalg.norm(values)
        if not error <= 1e-5:
            sys.exit(f"{entries[0].operation}: lumat and PyTorch differ by {error:.3g} of the norm")


def race(entries: list[Entry], rounds: int) -> tuple[float, float]:
    """lumat's median time, and that of PyTorch's better layout."""
    runners = [(entry, entry.time(1)) for entry in entries]
    for _ in range(rounds if runners[0][1] < 0.2 else min(rounds, 5)):
        for entry, first in runners:
            entry.times.append(entry.time(int(BATCH_SECONDS / first) + 1))
        runners.reverse()
    return entries[0].median(), min(entry.median() for entry in entries[1:])


def compare(contestants: list[Contestant], name: str, rounds: int) -> None:
    """Prints a row of the table."""
    case, times = CASES[name], []
    arrays = share_inputs(contestants, case)
    for which in case.passes:
        entries = entries_for(contestants, which)
        check(entries, sum(arrays[x].size for x in ("qkv" if which == "both" else "q")))
        times.append(np.array(race(entries, rounds)))
    if len(times) == 2:
        times[1] -= times[0]
    shape = f"{case.sequences} × {case.queries} × {case.keys}"
    cells = [name, shape, f"{case.heads}/{case.kv_heads} × {case.size}"]
    for ours, theirs in times:
        cells += [duration(ours), f"{theirs / ours:.2f}"]
    print("|", " | ".join(cells + [""] * (7 - len(cells))), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--memory", action="store_true", help="also measure 16,384 causal tokens")
    parser.add_argument("--rounds", type=int, default=15, help="the turns of each")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve(pytorch(args.device), load)
    with ExitStack() as stack:
        contestants = [
            Contestant("lumat", ["luajit", Path(__file__).with_suffix(".lua"), args.device]),
            Contestant("PyTorch", [sys.executable, __file__, "--serve", "--device", args.device]),
        ]
        for contestant in contestants:
            stack.callback(contestant.process.kill)
        print(", ".join(f"{c.name} {c.version}" for c in contestants), end="\n\n")
        if args.memory:
            (extra,) = contestants[0].ask("memory", 16384, 4, 64)
            print(f"Beyond inputs and results, 16,384 tokens take {float(extra) / 1e6:.1f} MB.\n")
        print("| Case | Sequences × queries × keys | Heads | Forward | Speed-up ", end="")
        print("| Backward | Speed-up |\n|---|---|---|--:|--:|--:|--:|")
        for name in args.cases:
            compare(contestants, name, args.rounds)


if __name__ == "__main__":
    main()

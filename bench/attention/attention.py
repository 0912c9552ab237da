"""Times lumat.attention beside PyTorch's scaled_dot_product_attention, after checking both.

The requests are those of harness/race.py, where the operation is "forward", or "both" for that and
the gradients, and a form is a layout. These two have words of their own:

    load PATH SEQUENCES HEADS KV_HEADS CAUSAL   takes q, k, v and grad from an .npz file
    memory TOKENS HEADS SIZE                    lumat's peak bytes beyond inputs and results
"""

from typing import NamedTuple

import numpy as np

from bench.harness import table
from bench.harness.contestants import Contestant, ask_with_file, lumat_and_pytorch, started
from bench.harness.options import parser_for, positive
from bench.harness.peer import Forms, Peer, pytorch_on, serve
from bench.harness.race import best_peer, check_samples, entries_for, race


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

    return pytorch_on(device, forms_for)


def load(path: str, sequences: str, heads: str, kv_heads: str, causal: str) -> tuple:
    return dict(np.load(path)), int(sequences), int(heads), int(kv_heads), causal == "True"


def share_inputs(contestants: list[Contestant], case: Case) -> dict[str, np.ndarray]:
    random = np.random.default_rng(1)
    of_queries = (case.sequences * case.queries, case.heads * case.size)
    of_keys = (case.sequences * case.keys, case.kv_heads * case.size)
    shapes = {"q": of_queries, "k": of_keys, "v": of_keys, "grad": of_queries}
    arrays = {name: random.standard_normal(shape, "f4") for name, shape in shapes.items()}
    words = case.sequences, case.heads, case.kv_heads, case.causal
    ask_with_file(contestants, "load", *words, **arrays)
    return arrays


def compare(contestants: list[Contestant], name: str, rounds: int) -> None:
    """Prints a row of the table."""
    case, times = CASES[name], []
    arrays = share_inputs(contestants, case)
    for which in case.passes:
        entries = entries_for(contestants, which)
        count = sum(arrays[x].size for x in ("qkv" if which == "both" else "q"))
        positions = [0, count - 1, *np.random.default_rng(2).integers(count, size=500)]
        check_samples(entries, positions, 1e-5)
        race(entries, rounds if entries[0].estimate < 0.2 else min(rounds, 5))
        times.append(np.array([entries[0].median(), best_peer(entries).median()]))
    if len(times) == 2:
        times[1] -= times[0]
    shape = f"{case.sequences} × {case.queries} × {case.keys}"
    cells = [name, shape, f"{case.heads}/{case.kv_heads} × {case.size}"]
    for ours, theirs in times:
        cells += [table.duration(ours), f"{theirs / ours:.2f}"]
    table.row(*cells, *[""] * (7 - len(cells)))


def main() -> None:
    parser = parser_for(__doc__, has_device=True)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    parser.add_argument("--memory", action="store_true", help="also measure 16,384 causal tokens")
    parser.add_argument("--rounds", type=positive, default=15, help="the turns of each")
    args = parser.parse_args()
    if args.serve:
        return serve(pytorch(args.device), load)
    with started(lumat_and_pytorch(args.device)) as contestants:
        if args.memory:
            (extra,) = contestants[0].numbers("memory", 16384, 4, 64)
            print(f"Beyond inputs and results, 16,384 tokens take {extra / 1e6:.1f} MB.\n")
        titles = ["Case", "Sequences × queries × keys", "Heads", "Forward", "Speed-up"]
        table.heading(*titles, "Backward", "Speed-up", text_columns=range(3))
        for name in args.cases:
            compare(contestants, name, args.rounds)


if __name__ == "__main__":
    main()

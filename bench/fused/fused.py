"""Times a formula of eight cheap operations as a lumat.kernel and in eager PyTorch.

Each library runs in a process that is stopped while the other takes its turn. A process answers
"CASE CALLS" with the seconds that each of so many calls took, and "memory" with the bytes that a
row sum takes beyond its inputs. At "check PATH", lumat saves its inputs and results there, and
PyTorch takes over those inputs and fails unless it gets the same results.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench.harness.process import Process

CALLS_PER_TURN = 10
TOLERANCE = 1e-4
CASES = {
    "new": "new result",
    "into": "into a matrix, with PyTorch's temporaries allocated beforehand",
    "rowsum": "row sums",
    "colsum": "column sums",
    "gradient": "total, and its gradient by both inputs",
}


def serve_pytorch(args: argparse.Namespace) -> None:
    import numpy as np
    import torch

    from bench.harness import agreement

    x, y, out, spare = (torch.randn(args.rows, args.cols, device=args.device) for _ in range(4))

    def formula(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.relu(x * y + 0.5) * (x - y) + x.abs() * 0.25

    def into() -> list[torch.Tensor]:
        torch.mul(x, y, out=out).add_(0.5).relu_().mul_(torch.sub(x, y, out=spare))
        return [out.add_(torch.abs(x, out=spare).mul_(0.25))]

    def gradient() -> list[torch.Tensor]:
        inputs = [x.detach().requires_grad_(), y.detach().requires_grad_()]
        total = formula(*inputs).sum()
        return [total, *torch.autograd.grad(total, inputs)]

    cases = {
        "new": lambda: [formula(x, y)],
        "into": into,
        "rowsum": lambda: [formula(x, y).sum(1)],
        "colsum": lambda: [formula(x, y).sum(0)],
        "gradient": gradient,
    }

    def check(path: str) -> str:
        ours = np.load(path)
        x.copy_(torch.from_numpy(ours["x"]))
        y.copy_(torch.from_numpy(ours["y"]))
        for case, compute in cases.items():
            for k, theirs in enumerate(compute(), 1):
                agreement.check(CASES[case], ours[f"{case}.{k}"], theirs, TOLERANCE)
        return "done"

    def seconds(case: str) -> float:
        start = time.perf_counter()
        cases[case]()
        if args.device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads", flush=True)
    for request in sys.stdin:
        word, rest = request.rstrip("\n").split(" ", 1)
        answer = [check(rest)] if word == "check" else [seconds(word) for _ in range(int(rest))]
        print(*answer, flush=True)


def median_times(contestants: list[Process], case: str, turns: int) -> list[float]:
    times = {contestant: [] for contestant in contestants}
    for turn in range(turns):
        for contestant in contestants if turn % 2 == 0 else reversed(contestants):
            # The first call of a turn finds the other library's data in the cache.
            times[contestant] += contestant.ask(f"{case} {CALLS_PER_TURN + 1}").split()[1:]
    return [statistics.median(map(float, seconds)) for seconds in times.values()]


def compare(args: argparse.Namespace) -> None:
    lua_side = Path(__file__).with_suffix(".lua")
    both: list[Process] = []
    try:
        both.append(Process(["luajit", lua_side, str(args.rows), str(args.cols), args.device]))
        both.append(Process([sys.executable, __file__, *sys.argv[1:], "--serve"]))
        row_sum_bytes = both[0].ask("memory")
        with tempfile.TemporaryDirectory() as folder:
            for contestant in both:
                contestant.ask(f"check {folder}/results.npz")
        print(
            f"| {args.rows}×{args.cols} floats | {both[0].greeting} | {both[1].greeting} | Ratio |"
        )
        print("|---" * 4 + "|")
        for case, title in CASES.items():
            ours, theirs = median_times(both, case, args.turns)
            print(
                f"| {title} | {ours * 1e3:.2f} ms | {theirs * 1e3:.2f} ms | {theirs / ours:.1f} |"
            )
    finally:
        for contestant in both:
            contestant.kill()
    print(
        f"\nlumat's row sums take {row_sum_bytes} bytes; an input has {4 * args.rows * args.cols}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=4096)
    parser.add_argument("--cols", type=int, default=1024)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--turns", type=int, default=8)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if min(args.rows, args.cols, args.turns) < 1:
        parser.error("--rows, --cols and --turns must be at least 1")
    if args.serve:
        serve_pytorch(args)
    else:
        compare(args)


if __name__ == "__main__":
    main()

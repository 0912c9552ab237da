"""Times a formula of eight cheap operations as a lumat.kernel and in eager PyTorch.

A library answers "time CASE CALLS" with the seconds that each of so many calls took, and lumat
"memory" with the bytes that a row sum takes beyond its inputs. At "check PATH", lumat saves its
inputs and results there, and PyTorch takes over those inputs and fails unless its results agree.
"""

import argparse

import numpy as np

from bench.harness import agreement, table
from bench.harness.contestants import ask_with_file, lumat_and_pytorch, started, times_in_turns
from bench.harness.options import parser_for, positive
from bench.harness.peer import pytorch_on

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
    import torch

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

    def check(path: str) -> None:
        ours = np.load(path)
        x.copy_(torch.from_numpy(ours["x"]))
        y.copy_(torch.from_numpy(ours["y"]))
        for case, compute in cases.items():
            for k, theirs in enumerate(compute(), 1):
                agreement.check(CASES[case], ours[f"{case}.{k}"], theirs, TOLERANCE)

    peer = pytorch_on(args.device)
    peer.answer(check=check, time=lambda case, calls: peer.seconds_of_each(cases[case], int(calls)))


def compare(args: argparse.Namespace) -> None:
    with started(lumat_and_pytorch(args.rows, args.cols, args.device)) as contestants:
        (extra,) = contestants[0].ask("memory")
        ask_with_file(contestants, "check")
        table.heading(f"{args.rows}×{args.cols} floats", "lumat", "PyTorch", "Ratio")
        for case, title in CASES.items():
            times = times_in_turns(contestants, args.turns, CALLS_PER_TURN, "time", case)
            ours, theirs = np.median(times, axis=1)
            table.row(title, table.duration(ours), table.duration(theirs), f"{theirs / ours:.1f}")
    print(f"\nlumat's row sums take {extra} bytes; an input has {4 * args.rows * args.cols}.")


def main() -> None:
    parser = parser_for(__doc__, has_device=True)
    parser.add_argument("--rows", type=positive, default=4096)
    parser.add_argument("--cols", type=positive, default=1024)
    parser.add_argument("--turns", type=positive, default=8)
    args = parser.parse_args()
    if args.serve:
        serve_pytorch(args)
    else:
        compare(args)


if __name__ == "__main__":
    main()

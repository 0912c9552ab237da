"""Times a training step of examples/gpt/model.lua in lumat, and of the same model in PyTorch.

PyTorch's uses scaled_dot_product_attention and the fused AdamW. Each library runs in a process that
is stopped while the other takes its turn, and answers "time COUNT" with the seconds that each of so
many steps took.

First comes "check PATH". lumat saves there its weights, a batch, the loss and the gradients on that
batch, and how a few steps on it change the logits. PyTorch takes over the weights, does the same,
and fails unless its results agree.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import agreement
import numpy as np
import torch
from process import Process
from torch import nn
from torch.nn import functional

WINDOW, WIDTH, HEADS, LAYERS = 64, 128, 4, 4
VOCABULARY, SEQUENCES, CHECKED_STEPS = 65, 16, 3
STEPS_PER_TURN = 10
TOLERANCE = 1e-4


class Block(nn.TransformerEncoderLayer):
    """Its parent's parameters, without the masks and the transposed copies of its forward."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        attention = self.self_attn
        qkv = functional.linear(self.norm1(x), attention.in_proj_weight, attention.in_proj_bias)
        q, k, v = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in qkv.split(WIDTH, 2))
        heads = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + attention.out_proj(heads.transpose(1, 2).flatten(2))
        return x + self.linear2(functional.gelu(self.linear1(self.norm2(x))))


class GPT(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(WINDOW, WIDTH)
        self.blocks = nn.Sequential(*(Block(WIDTH, HEADS, 4 * WIDTH) for _ in range(LAYERS)))
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        x = self.tokens(ids.view(SEQUENCES, WINDOW)) + self.positions.weight
        return self.head(self.norm(self.blocks(x))).flatten(0, 1)


class Trainer:
    def __init__(self, device: str) -> None:
        self.device, self.model = device, GPT().to(device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), fused=True)

    def step(self) -> torch.Tensor:
        self.optimizer.zero_grad()
        loss = functional.cross_entropy(self.model(self.ids), self.labels)
        loss.backward()
        self.optimizer.step()
        return loss

    def check(self, path: str) -> list:
        ours, model = np.load(path), self.model

        def tensor(name: str) -> torch.Tensor:
            return torch.from_numpy(ours[name]).to(self.device).squeeze()

        model.load_state_dict({name: tensor(f"start.{name}") for name in model.state_dict()})
        self.ids, self.labels = tensor("ids") - 1, tensor("labels") - 1
        before = model(self.ids)
        agreement.check("loss", ours["loss"], self.step(), TOLERANCE)
        for name, parameter in model.named_parameters():
            agreement.check(f"gradient of {name}", ours[f"grad.{name}"], parameter.grad, TOLERANCE)
        for _ in range(CHECKED_STEPS - 1):
            self.step()
        agreement.check("change of logits", ours["change"], model(self.ids) - before, TOLERANCE)
        return []

    def time(self, count: str) -> list[float]:
        times = []
        for _ in range(int(count)):
            start = time.perf_counter()
            self.step()
            if self.device != "cpu":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return times


def serve_pytorch(device: str) -> None:
    trainer = Trainer(device)
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads", flush=True)
    for request in sys.stdin:
        word, argument = request.rstrip("\n").split("\t")
        print(*getattr(trainer, word)(argument), flush=True)


def compare(args: argparse.Namespace) -> None:
    times: dict[Process, list[float]] = {}
    try:
        times[Process(["luajit", Path(__file__).with_suffix(".lua"), args.device])] = []
        times[Process([sys.executable, __file__, *sys.argv[1:], "--serve"])] = []
        with tempfile.TemporaryDirectory() as folder:
            for contestant in times:
                contestant.ask(f"check\t{folder}/results.npz")
        for turn in range(args.turns):
            for contestant in times if turn % 2 == 0 else reversed(times):
                # The first step of a turn finds the other library's data in the cache.
                answer = contestant.ask(f"time\t{STEPS_PER_TURN + 1}")
                times[contestant] += map(float, answer.split()[1:])
    finally:
        for contestant in times:
            contestant.kill()
    print("| Library | Median step | Fastest | Slowest |\n" + "|---" * 4 + "|")
    for contestant, seconds in times.items():
        cells = (f"{pick(seconds) * 1e3:.1f} ms" for pick in (statistics.median, min, max))
        print(f"| {contestant.greeting} | {' | '.join(cells)} |")
    ours, theirs = map(statistics.median, times.values())
    print(f"\nPyTorch's median over lumat's: {theirs / ours:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--turns", type=int, default=8)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.turns < 1:
        parser.error("--turns must be at least 1")
    if args.serve:
        serve_pytorch(args.device)
    else:
        compare(args)


if __name__ == "__main__":
    main()

"""Times examples/gpt/model.lua in lumat, and the same model in PyTorch.

The job "step" is a training step, for which PyTorch uses scaled_dot_product_attention and the fused
AdamW. "decode" is one greedy token after half a window in a cache; with --precision bfloat16, both
libraries then store their weights in 16 bits.

Each library runs in a process that is stopped while the other takes its turn, and answers
"JOB COUNT" with the seconds that each of so many took. First comes "check_JOB PATH". lumat saves
there its weights, a batch and its results. PyTorch takes over the weights, does the same, and fails
unless its results agree.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.harness import agreement, precision
from bench.harness.process import Process


class Size(NamedTuple):
    vocabulary: int
    window: int
    width: int
    heads: int
    layers: int
    sequences: int


SIZES = {"tiny": Size(65, 64, 128, 4, 4, 16), "gpt2": Size(50257, 1024, 768, 12, 12, 8)}
CHECKED_STEPS, CHECKED_ROWS = 3, 64
TOLERANCES = {"tiny": 1e-4, "gpt2": 1e-2}


class Block(nn.TransformerEncoderLayer):
    """Its parent's parameters, without the masks and the transposed copies of its forward."""

    def forward(self, x: Tensor, cache: Tensor | None, first: int) -> Tensor:
        attention = self.self_attn
        qkv = functional.linear(self.norm1(x), attention.in_proj_weight, attention.in_proj_bias)
        q, k, v = (
            p.unflatten(2, (attention.num_heads, -1)).transpose(1, 2) for p in qkv.chunk(3, 2)
        )
        if cache is not None:
            end = first + x.shape[1]
            cache[0, :, :, first:end], cache[1, :, :, first:end] = k, v
            k, v = cache[:, :, :, :end]
        heads = functional.scaled_dot_product_attention(q, k, v, is_causal=first == 0)
        x = x + attention.out_proj(heads.transpose(1, 2).flatten(2))
        return x + self.linear2(functional.gelu(self.linear1(self.norm2(x))))


class GPT(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        vocabulary, window, width, heads, layers, _ = size
        self.tokens, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(window, width)
        self.blocks = nn.ModuleList(Block(width, heads, 4 * width) for _ in range(layers))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocabulary)

    def forward(self, ids: Tensor, caches: Tensor | None = None, first: int = 0) -> Tensor:
        x = self.tokens(ids) + self.positions.weight[first : first + ids.shape[1]]
        for k, block in enumerate(self.blocks):
            x = block(x, None if caches is None else caches[k], first)
        return self.head(self.norm(x)).flatten(0, 1)


class Peer:
    def __init__(self, device: str, size: Size, tolerance: float) -> None:
        self.device, self.size, self.allowed = device, size, precision.tolerance(tolerance)
        self.model = GPT(size).to(device)

    def tensor(self, name: str) -> Tensor:
        return torch.from_numpy(self.ours[name]).to(self.device).squeeze()

    def load(self, path: str) -> None:
        self.ours, model = np.load(path), self.model
        model.load_state_dict({name: self.tensor(f"start.{name}") for name in model.state_dict()})
        self.ids = self.tensor("ids").view(self.size.sequences, -1) - 1

    def times_of(self, count: str, work: Callable[[int], object]) -> list[float]:
        times = []
        for k in range(int(count)):
            start = time.perf_counter()
            work(k)
            if self.device != "cpu":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return times

    def train(self) -> Tensor:
        self.optimizer.zero_grad()
        with precision.autocast(self.device):
            loss = functional.cross_entropy(self.model(self.ids), self.labels)
        loss.backward()
        self.optimizer.step()
        return loss

    def check_step(self, path: str) -> list:
        self.load(path)
        ours, model, first_ids = self.ours, self.model, self.ids[:1, :CHECKED_ROWS]
        self.labels = self.tensor("labels") - 1
        self.optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        before = model(first_ids)
        agreement.check("loss", ours["loss"], self.train(), self.allowed)
        for name, weights in model.named_parameters():
            agreement.check(f"gradient of {name}", ours[f"grad.{name}"], weights.grad, self.allowed)
        for _ in range(CHECKED_STEPS - 1):
            self.train()
        agreement.check("change of logits", ours["change"], model(first_ids) - before, self.allowed)
        return []

    def step(self, count: str) -> list[float]:
        return self.times_of(count, lambda _: self.train())

    @torch.inference_mode()
    def check_decode(self, path: str) -> list:
        self.load(path)
        _, window, width, heads, layers, _ = self.size
        half, dtype = window // 2, torch.bfloat16 if precision.is_mixed() else torch.float
        self.model.to(dtype).eval()
        self.caches = torch.empty(layers, 2, 1, heads, window, width // heads).to(
            self.device, dtype
        )
        self.model(self.ids[:1, :half], self.caches)
        logits = self.model(self.ids[:1, half : half + 1], self.caches, half)
        agreement.check("logits", self.ours["logits"], logits, self.allowed)
        return []

    @torch.inference_mode()
    def decode(self, count: str) -> list[float]:
        token = self.ids[:1, :1]

        def decode_one(k: int) -> int:
            nonlocal token
            token = self.model(token, self.caches, self.size.window // 2 + k).argmax(1, True)
            return token.item()

        return self.times_of(count, decode_one)


def serve_pytorch(peer: Peer) -> None:
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads", flush=True)
    for request in sys.stdin:
        word, argument = request.rstrip("\n").split("\t")
        print(*getattr(peer, word)(argument), flush=True)


def compare(args: argparse.Namespace, size: Size) -> None:
    lua_side = Path(__file__).with_suffix(".lua")
    times: dict[Process, list[float]] = {}
    try:
        times[Process(["luajit", lua_side, args.device, json.dumps(size._asdict())])] = []
        times[Process([sys.executable, __file__, *sys.argv[1:], "--serve"])] = []
        with tempfile.TemporaryDirectory() as folder:
            for contestant in times:
                contestant.ask(f"check_{args.job}\t{folder}/results.npz")
        for turn in range(args.turns):
            for contestant in times if turn % 2 == 0 else reversed(times):
                # The first call of a turn finds the other library's data in the cache.
                answer = contestant.ask(f"{args.job}\t{args.count + 1}")
                times[contestant] += map(float, answer.split()[1:])
    finally:
        for contestant in times:
            contestant.kill()
    print("| Library | Median | Fastest | Slowest |\n" + "|---" * 4 + "|")
    for contestant, seconds in times.items():
        cells = (f"{pick(seconds) * 1e3:.2f} ms" for pick in (statistics.median, min, max))
        print(f"| {contestant.greeting} | {' | '.join(cells)} |")
    ours, theirs = map(statistics.median, times.values())
    print(f"\nPyTorch's median over lumat's: {theirs / ours:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--job", choices=["step", "decode"], default="step")
    parser.add_argument("--size", choices=SIZES, default="tiny", help="gpt2 is GPT-2 small")
    parser.add_argument("--sequences", type=int, help="in a batch, if not the size's own number")
    parser.add_argument("--turns", type=int, default=8)
    parser.add_argument("--count", type=int, default=10, help="steps or tokens in a turn")
    precision.add_option(parser)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    size = SIZES[args.size]._replace(sequences=args.sequences or SIZES[args.size].sequences)
    if args.turns < 1 or not 0 < args.count < size.window // 2:
        parser.error("--turns must be at least 1, and --count from 1 to under half the window")
    if args.serve:
        serve_pytorch(Peer(args.device, size, TOLERANCES[args.size]))
    else:
        compare(args, size)


if __name__ == "__main__":
    main()

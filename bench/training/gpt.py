"""Times examples/gpt/model.lua in lumat, and the same model in PyTorch.

The job "step" is a training step, for which PyTorch uses scaled_dot_product_attention and the fused
AdamW. "decode" is one greedy token after half a window in a cache; with --precision bfloat16, both
libraries then store their weights in 16 bits.

A library answers "JOB COUNT" with the seconds that each of so many took. First comes
"check_JOB PATH". lumat saves there its weights, a batch and its results. PyTorch takes over the
weights, does the same, and fails unless its results agree.
"""

import json
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.harness import agreement, precision, table
from bench.harness.contestants import ask_with_file, lumat_and_pytorch, started, times_in_turns
from bench.harness.options import parser_for, positive
from bench.harness.peer import pytorch_on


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


class PyTorch:
    def __init__(self, device: str, size: Size, tolerance: float) -> None:
        self.device, self.size, self.allowed = device, size, precision.tolerance(tolerance)
        self.model, self.peer = GPT(size).to(device), pytorch_on(device)

    def tensor(self, name: str) -> Tensor:
        return torch.from_numpy(self.ours[name]).to(self.device).squeeze()

    def load(self, path: str) -> None:
        self.ours, model = np.load(path), self.model
        model.load_state_dict({name: self.tensor(f"start.{name}") for name in model.state_dict()})
        self.ids = self.tensor("ids").view(self.size.sequences, -1) - 1

    def train(self) -> Tensor:
        self.optimizer.zero_grad()
        with precision.autocast(self.device):
            loss = functional.cross_entropy(self.model(self.ids), self.labels)
        loss.backward()
        self.optimizer.step()
        return loss

    def check_step(self, path: str) -> None:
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

    def step(self, count: str) -> list[float]:
        return self.peer.seconds_of_each(self.train, int(count))

    @torch.inference_mode()
    def check_decode(self, path: str) -> None:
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

    @torch.inference_mode()
    def decode(self, count: str) -> list[float]:
        token, position = self.ids[:1, :1], self.size.window // 2

        def decode_one() -> int:
            nonlocal token, position
            token, position = self.model(token, self.caches, position).argmax(1, True), position + 1
            return token.item()

        return self.peer.seconds_of_each(decode_one, int(count))

    def serve(self) -> None:
        requests = self.check_step, self.step, self.check_decode, self.decode
        self.peer.answer(**{request.__name__: request for request in requests})


def main() -> None:
    parser = parser_for(__doc__, has_device=True)
    parser.add_argument("--job", choices=["step", "decode"], default="step")
    parser.add_argument("--size", choices=SIZES, default="tiny", help="gpt2 is GPT-2 small")
    parser.add_argument(
        "--sequences", type=positive, help="in a batch, if not the size's own number"
    )
    parser.add_argument("--turns", type=positive, default=8)
    parser.add_argument("--count", type=positive, default=10, help="steps or tokens in a turn")
    precision.add_option(parser)
    args = parser.parse_args()
    size = SIZES[args.size]._replace(sequences=args.sequences or SIZES[args.size].sequences)
    if args.count >= size.window // 2:
        parser.error("--count must be under half the window")
    if args.serve:
        return PyTorch(args.device, size, TOLERANCES[args.size]).serve()
    with started(lumat_and_pytorch(args.device, json.dumps(size._asdict()))) as contestants:
        ask_with_file(contestants, f"check_{args.job}")
        table.spreads(times_in_turns(contestants, args.turns, args.count, args.job))


if __name__ == "__main__":
    main()

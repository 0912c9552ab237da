"""attention.py PATH: inputs for attention_pytorch_spec.lua, and PyTorch's results, in double."""

import sys

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

LENGTHS, KEY_LENGTHS, SIZE = [131, 1, 9], [131, 70, 12], 6


def as_heads(x: Tensor) -> Tensor:
    return x.unflatten(1, (-1, SIZE)).transpose(0, 1)


def as_rows(x: Tensor) -> Tensor:
    return x.transpose(0, 1).flatten(1)


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None = None) -> Tensor:
    def of_sequence(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        mask = torch.ones(len(q), len(k), dtype=torch.bool).tril(len(k) - len(q))
        heads = functional.scaled_dot_product_attention(
            *map(as_heads, (q, k, v)), mask if causal else None, scale=scale, enable_gqa=True
        )
        return as_rows(heads)

    sequences = map(of_sequence, q.split(LENGTHS), k.split(KEY_LENGTHS), v.split(KEY_LENGTHS))
    return torch.cat(list(sequences))


def rope(x: Tensor, interleaved: bool, base: float = 10000, first: int = 1) -> Tensor:
    positions = torch.cat([torch.arange(length) for length in LENGTHS]) + first - 1
    turns = torch.exp(1j * positions[:, None] * base ** (-torch.arange(0, SIZE, 2) / SIZE))
    side = -1 if interleaved else -2
    pairs = as_heads(x).unflatten(-1, (-1, 2) if interleaved else (2, -1))
    turned = torch.complex(*pairs.unbind(side)) * turns
    return as_rows(torch.stack([turned.real, turned.imag], side).flatten(-2))


torch.set_default_dtype(torch.float64)
torch.manual_seed(1)
queries, keys = (sum(LENGTHS), 4 * SIZE), (sum(KEY_LENGTHS), 2 * SIZE)
shapes = {"q": queries, "k": keys, "v": keys, "gain": (1, 4 * SIZE)}
inputs = {name: torch.randn(shape, requires_grad=True) for name, shape in shapes.items()}
q, k, v, gain = inputs.values()
outputs = {
    "attention": attention(q, k, v, causal=False, scale=0.7),
    "causal attention": attention(q, k, v, causal=True),
    "rope": rope(q, interleaved=False),
    "interleaved rope": rope(q, interleaved=True, base=500, first=1000),
    "rms_norm": functional.rms_norm(q, [4 * SIZE], gain[0], eps=1e-6),
}
grad = torch.randn(queries)
saved = {**inputs, **outputs, "grad": grad}
for title, output in outputs.items():
    grads = torch.autograd.grad(output, [q, k, v, gain], grad, materialize_grads=True)
    saved |= {f"{title} at {name}": x for name, x in zip(inputs, grads, strict=True)}
np.savez(sys.argv[1], **{name: x.detach().numpy() for name, x in saved.items()})

"""PyTorch's side of transformer_spec.lua. The argument is the folder for the exchanged files."""

import sys
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional
from torch.optim import lr_scheduler

SIZE, HEADS, STEPS = 6, 2, 8
LENGTHS, MEMORY_LENGTHS = [3, 1, 4], [2, 5, 1]


def mask(x: torch.Tensor) -> torch.Tensor:
    return nn.Transformer.generate_square_subsequent_mask(len(x), dtype=x.dtype)


def encoder(**options: object) -> nn.Module:
    return nn.TransformerEncoderLayer(SIZE, HEADS, 10, dropout=0, **options)


def causal_encoder() -> nn.Module:
    return encoder(activation="gelu", norm_first=True, layer_norm_eps=0.01, bias=False)


def run_causal(layer: nn.Module, x: torch.Tensor, _memory: torch.Tensor) -> torch.Tensor:
    return layer(x, mask(x))


# Each layer, and how to run it on one sequence and its memory.
LAYERS = {
    "encoder": (encoder, lambda layer, x, _: layer(x)),
    "causal_encoder": (causal_encoder, run_causal),
    "cross_attention": (
        lambda: nn.MultiheadAttention(SIZE, HEADS),
        lambda layer, x, memory: layer(x, memory, memory)[0],
    ),
    "norms": (
        lambda: nn.Sequential(nn.RMSNorm(SIZE, 1e-6), nn.SiLU(), nn.LayerNorm(SIZE, bias=False)),
        lambda layer, x, _: layer(x),
    ),
}


def losses(y: torch.Tensor, data: dict) -> dict:
    labels, weight, soft = data["labels"] - 1, data["weight"][0], data["soft"]
    known = labels.clamp(min=0)
    return {
        "ignore": functional.cross_entropy(y, labels, ignore_index=-1),
        "weight": functional.cross_entropy(y, known, weight),
        "smooth": functional.cross_entropy(y, known, label_smoothing=0.2),
        "all": functional.cross_entropy(y, labels, weight, ignore_index=-1, label_smoothing=0.2),
        "soft": functional.cross_entropy(y, soft, weight, label_smoothing=0.2),
    }


def output(layer: nn.Module, run: Callable, data: dict) -> torch.Tensor:
    pairs = zip(data["x"].split(LENGTHS), data["memory"].split(MEMORY_LENGTHS), strict=True)
    return torch.cat([run(layer, x, memory) for x, memory in pairs])


def train(layer: nn.Module, data: dict) -> None:
    """With groups, a schedule, and gradients that accumulate over the sequences."""
    norms = [value for name, value in layer.named_parameters() if name.startswith("norm")]
    others = [value for name, value in layer.named_parameters() if not name.startswith("norm")]
    groups = [{"params": others}, {"params": norms, "lr": 0.05, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, lr=0.01, weight_decay=0.1)
    warmup = lr_scheduler.LinearLR(optimizer, 1 / 3, total_iters=2)
    cosine = lr_scheduler.CosineAnnealingLR(optimizer, STEPS - 3)
    schedule = lr_scheduler.SequentialLR(optimizer, [warmup, cosine], [3])
    for _ in range(STEPS):
        optimizer.zero_grad()
        for x, soft in zip(data["x"].split(LENGTHS), data["soft"].split(LENGTHS), strict=True):
            (functional.cross_entropy(layer(x, mask(x)), soft) / len(LENGTHS)).backward()
        optimizer.step()
        schedule.step()


def main(folder: Path) -> None:
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)

    def save(name: str, tensors: dict) -> None:
        save_file({key: value.detach() for key, value in tensors.items()}, folder / name)

    data = load_file(folder / "data")
    data["labels"] = data["labels"][0].long()
    data["x"].requires_grad_()
    results = {}
    for name, loss in losses(data["x"], data).items():
        results |= {name: loss, f"{name}.grad": torch.autograd.grad(loss, data["x"])[0]}
    save("losses", results)

    for name, (make, run) in LAYERS.items():
        layer = make()
        layer.load_state_dict(load_file(folder / f"{name}.lumat"), strict=True)
        with torch.no_grad():  # so that what lumat loads back differs from what it saved
            for value in layer.parameters():
                value += torch.randn_like(value) / 4
        save(f"{name}.pytorch", layer.state_dict())
        y = output(layer, run, data)
        inputs = dict(layer.named_parameters()) | {"x": data["x"]}
        grads = torch.autograd.grad((y * data["soft"]).sum(), list(inputs.values()))
        save(f"{name}.results", dict(zip(inputs, grads, strict=True)) | {"y": y})
        if name == "causal_encoder":
            train(layer, data)
            save("trained", layer.state_dict())


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""PyTorch's side of convolution_spec.lua. The argument is the folder for exchanging files."""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn


def make_layer(kind: str, arguments: list, options: dict) -> nn.Module:
    if kind == "GlobalAvgPool":
        return nn.AdaptiveAvgPool2d(1)
    return getattr(nn, "BatchNorm1d" if kind == "BatchNorm" else kind)(*arguments, **options)


def run(layer: nn.Module, x: torch.Tensor, case: dict) -> tuple[torch.Tensor, list[int]]:
    """The result and its geometry. Both the input and the result are laid out as in lumat."""
    if case["kind"] == "Conv1d":
        results = [layer(frames.T).T for frames in x.split(case["geometry"])]
        return torch.cat(results), [len(frames) for frames in results]
    if case["kind"] == "BatchNorm":
        return layer(x), []
    y = layer(x.reshape(len(x), *case["geometry"], -1).permute(0, 3, 1, 2))
    return (y.permute(0, 2, 3, 1).flatten(1) if y.dim() == 4 else y), list(y.shape[2:])


def main(folder: Path) -> None:
    torch.set_default_dtype(torch.float64)
    cases = json.loads((folder / "cases.json").read_text())
    layers = nn.ModuleList(
        make_layer(case["kind"], case["arguments"], case["options"] or {}) for case in cases
    )
    layers.load_state_dict(load_file(folder / "lumat.safetensors"), strict=True)
    inputs = load_file(folder / "inputs.safetensors")
    results = {}
    for number, (layer, case) in enumerate(zip(layers, cases, strict=True)):
        x = inputs[str(number)].requires_grad_()
        y, geometry = run(layer.train(case["trains"]), x, case)
        y.sin().sum().backward()
        found = {name: parameter.grad for name, parameter in layer.named_parameters()}
        found |= {"x": x.grad, "y": y, "geometry": torch.tensor([*geometry, 0])}
        results |= {
            f"{number}.{name}": value.detach().contiguous() for name, value in found.items()
        }
    save_file(results, folder / "results.safetensors")
    save_file(layers.state_dict(), folder / "pytorch.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""PyTorch's side of sequences_pytorch_spec.lua.

The argument is a folder. For each NAME.json there, lumat has saved inputs in NAME.in.safetensors,
and this writes the outputs and gradients to NAME.out.safetensors.
"""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn


def recurrent(path: Path, inputs: dict, kind: str, size: int, lengths: list, opts: dict) -> dict:
    """Also loads lumat's checkpoint, and saves it doubled."""
    layer = getattr(nn, kind)(inputs["x"].shape[1], size, **opts)
    layer.load_state_dict(load_file(path.with_suffix(".ours.safetensors")), strict=True)
    doubled = {name: 2 * value for name, value in layer.state_dict().items()}
    save_file(doubled, path.with_suffix(".theirs.safetensors"))

    names = "hc" if kind == "LSTM" else "h"
    first = [inputs[name].view(len(lengths), -1, size).transpose(0, 1) for name in names]
    packed = nn.utils.rnn.pack_sequence(inputs["x"].split(lengths), enforce_sorted=False)
    packed, last = layer(packed, tuple(first) if kind == "LSTM" else first[0])
    outputs = {"y": torch.cat(nn.utils.rnn.unpack_sequence(packed))}
    for name, state in zip(names, last if kind == "LSTM" else [last], strict=True):
        outputs[f"last_{name}"] = state.transpose(0, 1).flatten(1)
    sum(output.sin().sum() for output in outputs.values()).backward()
    return outputs | {name: param.grad for name, param in layer.named_parameters()}


def ctc(_path: Path, inputs: dict, targets: list, opts: dict) -> dict:
    lengths = opts.pop("lengths")
    loss = nn.functional.ctc_loss(
        nn.utils.rnn.pad_sequence(inputs["x"].log_softmax(1).split(lengths)),
        torch.tensor([label - 1 for target in targets for label in target], dtype=torch.long),
        lengths,
        [len(target) for target in targets],
        **(opts | {"blank": opts["blank"] - 1}),
    )
    loss.square().sum().backward()
    return {"loss": loss.view(-1, 1)}


def main(folder: Path) -> None:
    torch.set_default_dtype(torch.float64)
    for path in folder.glob("*.json"):
        settings = json.loads(path.read_text())
        inputs = load_file(path.with_suffix(".in.safetensors"))
        inputs = {name: value.requires_grad_() for name, value in inputs.items()}
        results = (ctc if "targets" in settings else recurrent)(path, inputs, **settings)
        results |= {name: value.grad for name, value in inputs.items()}
        results = {name: value.detach().contiguous() for name, value in results.items()}
        save_file(results, path.with_suffix(".out.safetensors"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

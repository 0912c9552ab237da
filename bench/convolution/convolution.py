"""Times convolution, pooling and batch normalization in lumat and in both of PyTorch's layouts.

"step" trains a small network on a batch, with Adam. "resnet" classifies one image. The other cases
are one layer, with the gradients of its input and its parameters.

The requests are those of harness/race.py. "load CASE FOLDER [HEIGHT WIDTH]" prepares a case on the
inputs in that folder. lumat saves its weights and results there; PyTorch takes over the weights,
and fails unless its results agree.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.harness import agreement, precision, table
from bench.harness.contestants import Contestant, lumat_and_pytorch, started
from bench.harness.options import parser_for, positive
from bench.harness.peer import Forms, pytorch_on, serve
from bench.harness.race import entries_for, race

# The description, then the shapes of the input and the result, with the channels last.
CASES = {
    "step": ("Training step: 3×3 layers of 16 and 32, 64 images", (64, 28, 28, 1), None),
    "resnet": ("ResNet-18, one image of 224×224", (1, 224, 224, 3), None),
    "conv": ("Conv2d 3×3, 64 to 64", (8, 28, 28, 64), (8, 28, 28, 64)),
    "strided": ("Conv2d 3×3, 128 to 256, stride 2", (8, 28, 28, 128), (8, 14, 14, 256)),
    "pointwise": ("Conv2d 1×1, 256 to 64", (8, 28, 28, 256), (8, 28, 28, 64)),
    "depthwise": ("Conv2d 3×3, depthwise, 96", (8, 28, 28, 96), (8, 28, 28, 96)),
    "conv1d": ("Conv1d 3, 384 to 384, stride 2", (3000, 384), (1500, 384)),
    "max_pool": ("MaxPool2d 3×3, stride 2", (8, 56, 56, 64), (8, 28, 28, 64)),
    "avg_pool": ("AvgPool2d 2×2", (8, 56, 56, 64), (8, 28, 28, 64)),
    "batch_norm2d": ("BatchNorm2d 64", (8, 28, 28, 64), (8, 28, 28, 64)),
    "batch_norm": ("BatchNorm 512", (256, 512), (256, 512)),
}
LAYOUTS = ["contiguous_format", "channels_last"]
TOLERANCE = 1e-3  # of each result's norm, and for ResNet-18 of each logit
BATCH_SECONDS = 0.04
# Or malloc returns PyTorch's results to the system, and page faults double its times.
KEEP_MEMORY = ["env", f"MALLOC_MMAP_THRESHOLD_={1 << 25}", f"MALLOC_TRIM_THRESHOLD_={1 << 32}"]


def serve_pytorch(device: str) -> None:
    import torch
    from safetensors.torch import load_file

    from bench.convolution.convolution_models import MODELS

    def prepare(name: str, folder: Path, layout: str) -> Callable:
        _, x_shape, y_shape = CASES[name]
        memory_format = getattr(torch, layout)
        inputs, ours = np.load(folder / "inputs.npz"), np.load(folder / "results.npz")

        def channels_first(key: str, shape: tuple) -> torch.Tensor:
            tensor = torch.from_numpy(inputs[key]).to(device).reshape(shape)
            if name == "conv1d":
                return tensor.T[None] if layout == "channels_last" else tensor.T[None].contiguous()
            is_images = len(shape) == 4
            return tensor.movedim(-1, 1).clone(memory_format=memory_format) if is_images else tensor

        model = MODELS[name]().to(device, memory_format=memory_format)
        if model.state_dict():
            model.load_state_dict(load_file(folder / "weights.safetensors"))
        x = channels_first("x", x_shape).requires_grad_(y_shape is not None)
        grad = y_shape and channels_first("grad", y_shape)
        labels = torch.from_numpy(inputs["labels"]).to(device) - 1
        optimizer = name == "step" and torch.optim.Adam(model.parameters(), fused=True)

        def run() -> torch.Tensor:
            if name == "resnet":
                with torch.inference_mode(), precision.autocast(device):
                    return model(x)
            model.zero_grad()
            with precision.autocast(device):
                x.grad, y = None, model(x)
                loss = (
                    torch.nn.functional.cross_entropy(y, labels) if optimizer else (y * grad).sum()
                )
            loss.backward()
            if optimizer:
                optimizer.step()
            return y

        y, allowed = run().float(), precision.tolerance(TOLERANCE)
        theirs = {key: value.grad for key, value in model.named_parameters() if name != "resnet"}
        theirs |= {"y": y.movedim(1, -1)} | ({"x": x.grad.movedim(1, -1)} if y_shape else {})
        for key, value in theirs.items():
            agreement.check(f"{name}: {key}", ours[key].ravel(), value.flatten(), allowed)
        if name == "resnet" and not np.abs(ours["y"] - y.cpu().numpy()).max() <= allowed:
            sys.exit(f"a logit differs by more than {allowed}")
        return run

    def forms_for(words: tuple[str, ...]) -> Forms:
        name, folder, *_ = words
        return {name: {layout: prepare(name, Path(folder), layout) for layout in LAYOUTS}}

    torch.backends.cudnn.allow_tf32 = False  # as in lumat
    serve(pytorch_on(device, forms_for), lambda *words: words)


def load_and_check(contestants: list[Contestant], name: str) -> None:
    _, x_shape, y_shape = CASES[name]
    random = np.random.default_rng(0)

    def rows(shape: tuple) -> np.ndarray:
        return random.standard_normal(shape, np.float32).reshape(shape[0], -1)

    labels = random.integers(10, size=x_shape[0]) + 1
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/inputs", x=rows(x_shape), grad=rows(y_shape or (1,)), labels=labels)
        for contestant in contestants:
            contestant.ask("load", name, folder, *x_shape[1:-1])


def main() -> None:
    parser = parser_for(__doc__, has_device=True)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--model", default="resnet18.a1_in1k", help="from lumat fetch")
    parser.add_argument("--rounds", type=positive, default=9)
    precision.add_option(parser)
    args = parser.parse_args()
    if args.serve:
        return serve_pytorch(args.device)
    commands = lumat_and_pytorch(args.device, args.model)
    with started(commands | {"PyTorch": KEEP_MEMORY + commands["PyTorch"]}) as contestants:
        table.heading("Case", "lumat", "PyTorch", "Channels last", "Speed-up")
        for name in args.cases:
            load_and_check(contestants, name)
            entries = entries_for(contestants, name)
            race(entries, args.rounds, batch_seconds=BATCH_SECONDS)
            ours, *theirs = medians = [entry.median() for entry in entries]
            table.row(CASES[name][0], *map(table.duration, medians), f"{min(theirs) / ours:.2f}")


if __name__ == "__main__":
    main()

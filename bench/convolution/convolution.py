"""Times convolution, pooling and batch normalization in lumat and in both of PyTorch's layouts.

"step" trains a small network on a batch, with Adam. "resnet" classifies one image. The other cases
are one layer, with the gradients of its input and its parameters.

Each library is a process. "check CASE FOLDER [HEIGHT WIDTH]" prepares a case on the inputs in that
folder. lumat saves its weights and results there; PyTorch takes over the weights, and fails unless
its results agree. "time LAYOUT COUNT" gives the seconds for one of so many runs.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.harness import precision
from bench.harness.process import Process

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
SECONDS_PER_SAMPLE = 0.04


def serve_pytorch(device: str) -> None:
    import torch
    from safetensors.torch import load_file

    from bench.convolution.convolution_models import MODELS
    from bench.harness import agreement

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

    def seconds() -> float:
        if device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter()

    torch.backends.cudnn.allow_tf32 = False  # as in lumat
    print(f"{torch.__version__} ({torch.get_num_threads()} threads)", flush=True)
    for line in sys.stdin:
        request, *words = line.rstrip("\n").split("\t")
        if request == "check":
            runs = {layout: prepare(words[0], Path(words[1]), layout) for layout in LAYOUTS}
            print(flush=True)
            continue
        run, count = runs[words[0]], int(words[1])
        run()
        start = seconds()
        for _ in range(count):
            run()
        print((seconds() - start) / count, flush=True)


def check(name: str, processes: list[Process]) -> None:
    _, x_shape, y_shape = CASES[name]
    random = np.random.default_rng(0)

    def rows(shape: tuple) -> np.ndarray:
        return random.standard_normal(shape, np.float32).reshape(shape[0], -1)

    labels = random.integers(10, size=x_shape[0]) + 1
    size = map(str, x_shape[1:-1])
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/inputs", x=rows(x_shape), grad=rows(y_shape or (1,)), labels=labels)
        request = "\t".join(["check", name, folder, *size])
        for process in processes:
            process.ask(request)


def compare(args: argparse.Namespace, ours: Process, theirs: Process) -> None:
    print(f"{ours.greeting} and PyTorch {theirs.greeting}\n")
    print("| Case | lumat | PyTorch | Channels last | Speed-up |\n|---|--:|--:|--:|--:|")
    entrants = [(ours, "own"), *((theirs, layout) for layout in LAYOUTS)]
    for name in args.cases:
        check(name, [ours, theirs])
        count = max(1, round(SECONDS_PER_SAMPLE / float(ours.ask("time\town\t1"))))
        rounds = [
            [float(process.ask(f"time\t{layout}\t{count}")) for process, layout in entrants]
            for _ in range(args.rounds)
        ]
        medians = [statistics.median(samples) for samples in zip(*rounds, strict=True)]
        cells = " | ".join(f"{1000 * median:.2f} ms" for median in medians)
        print(f"| {CASES[name][0]} | {cells} | {min(medians[1:]) / medians[0]:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--model", default="resnet18.a1_in1k", help="from scripts/fetch-model")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--rounds", type=int, default=9)
    precision.add_option(parser)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve_pytorch(args.device)
    processes = [Process(["luajit", Path(__file__).with_suffix(".lua"), args.device, args.model])]
    try:
        # Or malloc returns PyTorch's results to the system, and page faults double its times.
        os.environ |= {
            "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
            "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
        }
        processes.append(Process([sys.executable, __file__, "--serve", "--device", args.device]))
        compare(args, *processes)
    finally:
        for process in processes:
            process.kill()


if __name__ == "__main__":
    main()

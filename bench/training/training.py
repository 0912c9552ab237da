"""Times epochs of training in lumat and in PyTorch with a fused optimizer.

The networks are that of Fashion-MNIST, with Adam, and the one in speech.lua, with SGD and four
steps to an epoch.

The two libraries take turns, each in a process. That answers the line "epoch" when it has trained
for one, and the line "accuracy" with its share of right test labels.

First comes "check PATH". lumat saves there its weights, a batch, the gradients on that batch, and
how a few steps on it change the outputs. PyTorch takes over the weights, does the same, and fails
unless its results agree.
"""

import argparse
import gzip
import statistics
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path

from bench.harness import precision
from bench.harness.process import Process

CHECKED_STEPS = 3
# Rounding can switch a ReLU, which changes a gradient by some thousandths.
TOLERANCE = 1e-2


def fashion(folder: Path, device: str) -> tuple:
    import torch
    from torch import nn

    def read(name: str, header_bytes: int) -> torch.Tensor:
        data = bytearray(gzip.decompress((folder / name).read_bytes()))
        return torch.frombuffer(data, dtype=torch.uint8, offset=header_bytes).to(device)

    def load(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        images = read(f"{name}-images-idx3-ubyte.gz", 16).reshape(-1, 784).float()
        return images, read(f"{name}-labels-idx1-ubyte.gz", 8).long()

    (images, labels), (test_images, test_labels) = load("train"), load("t10k")
    mean = images.mean(0)
    images, test_images = (images - mean) / 255, (test_images - mean) / 255
    layers = [nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)]
    model = nn.Sequential(*layers).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)
    return model, optimizer, 128, (images, labels), (test_images, test_labels)


def speech(_folder: Path, device: str) -> tuple:
    import torch
    from torch import nn

    hidden = [(nn.Linear(inputs, 2048), nn.Sigmoid()) for inputs in [429] + 6 * [2048]]
    model = nn.Sequential(*chain(*hidden), nn.Linear(2048, 3001)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)
    frames = torch.randn(1024, 429, device=device), torch.randint(3001, (1024,), device=device)
    return model, optimizer, 256, frames, frames


NETWORKS = {"fashion": fashion, "speech": speech}


def serve_pytorch(network: str, folder: Path, device: str, seed: int) -> None:
    import numpy as np
    import torch
    from torch import nn

    from bench.harness import agreement

    torch.manual_seed(seed)
    model, optimizer, batch_size, training_set, test_set = NETWORKS[network](folder, device)
    (inputs, labels), (test_inputs, test_labels) = training_set, test_set

    def step(inputs: torch.Tensor, labels: torch.Tensor) -> None:
        optimizer.zero_grad()
        with precision.autocast(device):
            loss = nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()

    def check(path: str) -> str:
        ours, allowed = np.load(path), precision.tolerance(TOLERANCE)

        def tensor(name: str) -> torch.Tensor:
            return torch.from_numpy(ours[name]).to(device).squeeze()

        model.load_state_dict({name: tensor(f"start.{name}") for name in model.state_dict()})
        batch = tensor("inputs"), tensor("labels") - 1
        before = model(batch[0])
        step(*batch)
        for name, parameter in model.named_parameters():
            agreement.check(f"gradient of {name}", ours[f"grad.{name}"], parameter.grad, allowed)
        for _ in range(CHECKED_STEPS - 1):
            step(*batch)
        agreement.check("change of outputs", ours["change"], model(batch[0]) - before, allowed)
        return "done"

    def epoch() -> str:
        for rows in torch.randperm(len(inputs), device=device).split(batch_size):
            step(inputs.index_select(0, rows), labels[rows])
        if device != "cpu":
            torch.cuda.synchronize()
        return "done"

    @torch.no_grad()
    def accuracy() -> float:
        return (model(test_inputs).argmax(1) == test_labels).double().mean().item()

    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads", flush=True)
    answers = {"check": check, "epoch": epoch, "accuracy": accuracy}
    for request in sys.stdin:
        word, *rest = request.rstrip("\n").split("\t")
        print(answers[word](*rest), flush=True)


class Trainer(Process):
    def __init__(self, command: list) -> None:
        super().__init__(command)
        self.seconds: list[float] = []

    def time_epoch(self) -> None:
        start = time.perf_counter()
        self.ask("epoch")
        self.seconds.append(time.perf_counter() - start)


def compare(args: argparse.Namespace) -> None:
    lua_side = Path(__file__).with_suffix(".lua")
    trainers: list[Trainer] = []
    try:
        trainers.append(
            Trainer(["luajit", lua_side, args.network, args.data, args.device, str(args.seed)])
        )
        trainers.append(Trainer([sys.executable, __file__, *sys.argv[1:], "--serve"]))
        with tempfile.TemporaryDirectory() as folder:
            for trainer in trainers:
                trainer.ask(f"check\t{folder}/results.npz")
        for epoch in range(args.epochs):
            for trainer in trainers if epoch % 2 == 0 else reversed(trainers):
                trainer.time_epoch()
        print("| Library | Median epoch | Fastest | Slowest | Test accuracy |\n" + "|---" * 5 + "|")
        for trainer in trainers:
            times = [pick(trainer.seconds) for pick in (statistics.median, min, max)]
            cells = " | ".join(f"{seconds:.2f} s" for seconds in times)
            print(f"| {trainer.greeting} | {cells} | {float(trainer.ask('accuracy')):.2%} |")
    finally:
        for trainer in trainers:
            trainer.kill()
    ours, theirs = (statistics.median(trainer.seconds) for trainer in trainers)
    print(f"\nPyTorch's median over lumat's: {theirs / ours:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--network", choices=NETWORKS, default="fashion")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    precision.add_option(parser)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")
    if args.serve:
        serve_pytorch(args.network, args.data, args.device, args.seed)
    else:
        compare(args)


if __name__ == "__main__":
    main()

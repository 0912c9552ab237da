"""Times epochs of training in lumat and in PyTorch with a fused optimizer.

The networks are that of Fashion-MNIST, with Adam, and the one in speech.lua, with SGD and four
steps to an epoch.

A library answers "epoch" with the seconds for one, and "accuracy" with its share of right test
labels.

First comes "check PATH". lumat saves there its weights, a batch, the gradients on that batch, and
how a few steps on it change the outputs. PyTorch takes over the weights, does the same, and fails
unless its results agree.
"""

import gzip
from itertools import chain
from pathlib import Path

import numpy as np

from bench.harness import agreement, precision, table
from bench.harness.contestants import ask_with_file, in_turns, lumat_and_pytorch, started
from bench.harness.options import parser_for, positive
from bench.harness.peer import pytorch_on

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
    import torch
    from torch import nn

    torch.manual_seed(seed)
    model, optimizer, batch_size, training_set, test_set = NETWORKS[network](folder, device)
    (inputs, labels), (test_inputs, test_labels) = training_set, test_set

    def step(inputs: torch.Tensor, labels: torch.Tensor) -> None:
        optimizer.zero_grad()
        with precision.autocast(device):
            loss = nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()

    def check(path: str) -> None:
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

    def epoch() -> None:
        for rows in torch.randperm(len(inputs), device=device).split(batch_size):
            step(inputs.index_select(0, rows), labels[rows])

    @torch.no_grad()
    def accuracy() -> list[float]:
        return [(model(test_inputs).argmax(1) == test_labels).double().mean().item()]

    peer = pytorch_on(device)
    peer.answer(check=check, epoch=lambda: peer.seconds_of_each(epoch, 1), accuracy=accuracy)


def main() -> None:
    parser = parser_for(__doc__, has_device=True)
    parser.add_argument("--network", choices=NETWORKS, default="fashion")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--epochs", type=positive, default=8)
    parser.add_argument("--seed", type=int, default=0)
    precision.add_option(parser)
    args = parser.parse_args()
    arguments = args.network, args.data, args.device, args.seed
    if args.serve:
        return serve_pytorch(*arguments)
    with started(lumat_and_pytorch(*arguments)) as trainers:
        ask_with_file(trainers, "check")
        times = in_turns(trainers, args.epochs, lambda trainer: trainer.numbers("epoch")[0])
        accuracies = [f"{trainer.numbers('accuracy')[0]:.2%}" for trainer in trainers]
    table.spreads(times, {"Test accuracy": accuracies})


if __name__ == "__main__":
    main()

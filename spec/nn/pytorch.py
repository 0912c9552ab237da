"""PyTorch's side of pytorch_spec.lua. The argument is the folder in which files are exchanged."""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn, optim
from torch.nn import functional

STEPS = 10
OPTIMIZERS = {
    "sgd": lambda params: optim.SGD(params, lr=0.05),
    "momentum": lambda params: optim.SGD(params, lr=0.05, momentum=0.9, weight_decay=0.01),
    "nesterov": lambda params: optim.SGD(params, lr=0.05, momentum=0.9, nesterov=True),
    "adam": lambda params: optim.Adam(params),
    "decayed": lambda params: optim.Adam(params, lr=0.01, betas=(0.8, 0.9), weight_decay=0.1),
    "adamw": lambda params: optim.AdamW(params),
}


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(5, 3)
        self.lstm = nn.LSTMCell(3, 4)
        self.gru = nn.GRUCell(4, 4)
        self.head = nn.Sequential(
            *(nn.Linear(4, 6, bias=False), nn.BatchNorm1d(6), nn.GELU(), nn.LayerNorm(6)),
            *(nn.ReLU(), nn.Linear(6, 5), nn.Tanh(), nn.GELU("tanh"), nn.Linear(5, 3)),
        )
        self.outputs = nn.ModuleList([nn.Sigmoid(), nn.Softmax(1), nn.LogSoftmax(1)])

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        state = recurrent = None
        for column in tokens.T:
            state = self.lstm(self.embedding(column), state)
            recurrent = self.gru(state[0], recurrent)
        return self.head(recurrent)


def loss_of(model: Model, data: dict) -> tuple[torch.Tensor, torch.Tensor]:
    logits, targets = model(data["tokens"]), data["targets"]
    loss = functional.cross_entropy(logits, data["labels"])
    loss = loss + functional.cross_entropy(logits, targets)
    loss = loss + functional.binary_cross_entropy_with_logits(logits, targets)
    return loss + sum(functional.mse_loss(last(logits), targets) for last in model.outputs), logits


def exchange_foreign(folder: Path) -> None:
    """Loads lumat's convolution, and saves it doubled in shards, beside every float of 8 bits."""
    convolution = nn.Conv2d(1, 16, 3)
    convolution.load_state_dict(load_file(folder / "convolution.safetensors"), strict=True)
    weight_map = {}
    for name, value in convolution.state_dict().items():
        weight_map[name] = f"{name}.safetensors"
        save_file({name: 2 * value}, folder / weight_map[name], {"format": "pt"})
    index = json.dumps({"metadata": {"total_size": 1280}, "weight_map": weight_map}, indent=2)
    (folder / "model.safetensors.index.json").write_text(index)

    narrow = {
        "float8_e4m3": torch.arange(256).byte().view(torch.float8_e4m3fn),
        "float8_e5m2": torch.arange(256).byte().view(torch.float8_e5m2),
    }
    save_file(narrow, folder / "narrow.safetensors")
    save_file({name: value.float() for name, value in narrow.items()}, folder / "wide.safetensors")


def main(folder: Path) -> None:
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    exchange_foreign(folder)
    data = {
        "tokens": torch.randint(5, (8, 2)),
        "labels": torch.randint(3, (8,)),
        "targets": torch.rand(8, 3).softmax(1),
    }
    save_file(data, folder / "data.safetensors")

    def from_lumat() -> Model:
        model = Model()
        model.load_state_dict(load_file(folder / "lumat.safetensors"), strict=True)
        return model

    model = from_lumat()
    loss, logits = loss_of(model, data)
    loss.backward()
    results = {name: param.grad for name, param in model.named_parameters()}
    results |= {"loss": loss, "logits": logits, "eval": model.eval()(data["tokens"])}
    save_file({name: value.detach() for name, value in results.items()}, folder / "one.safetensors")

    for name, make in OPTIMIZERS.items():
        model = from_lumat()
        optimizer = make(model.parameters())
        for _ in range(STEPS):
            optimizer.zero_grad()
            loss_of(model, data)[0].backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
        save_file(model.state_dict(), folder / f"{name}.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

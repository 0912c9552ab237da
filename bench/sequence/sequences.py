"""Times recurrent layers, the CTC loss and sum_rows_by beside PyTorch, in float on the CPU.

The requests are those of harness/race.py, and "size OPERATION" for the elements of lumat's result.
A case is an .npz file of inputs and weights, and its result is checked on a random sample.
"""

import numpy as np

from bench.harness import precision, table
from bench.harness.contestants import Contestant, ask_with_file, lumat_and_pytorch, started
from bench.harness.options import parser_for, positive
from bench.harness.peer import Forms, Peer, pytorch_on, serve
from bench.harness.race import best_peer, check_samples, entries_for, race, without_hopeless

TOLERANCE = 1e-3  # in norm; PyTorch's CTC is not more accurate in float
SAMPLE_SIZE = 2000
random = np.random.default_rng(1)


def recurrent(gates: int, layers: int, size: int, lengths: list[int]) -> dict:
    arrays = {"x": random.standard_normal((sum(lengths), size), "f4"), "lengths": np.array(lengths)}
    for layer in range(layers):
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
            shape = (gates * size, size) if "weight" in name else gates * size
            arrays[f"{name}_l{layer}"] = random.uniform(-1, 1, shape).astype("f4") / size**0.5
    return arrays


def ctc(sequences: int, frames: int, labels: int, classes: int) -> dict:
    logits = random.standard_normal((sequences * frames, classes), "f4")
    return {"x": logits, "targets": random.integers(1, classes, (sequences, labels))}


def grouped(rows: int, cols: int, groups: int, zipf: bool = False) -> dict:
    odds = 1 / np.arange(1, groups + 1) if zipf else np.ones(groups)
    idx = random.choice(groups, rows, p=odds / odds.sum())
    return {"x": random.standard_normal((rows, cols), "f4"), "idx": idx, "n": np.array([groups])}


RAGGED = [int(length) for length in random.integers(20, 181, 32)]
# The operation, the title, and a function and its arguments that make the arrays.
CASES = [
    ("train LSTM", "2 layers of 256, 32 sequences of 100", recurrent, 4, 2, 256, 32 * [100]),
    ("train LSTM", "2 layers of 256, 32 sequences of 20 to 180", recurrent, 4, 2, 256, RAGGED),
    ("train LSTM", "1 layer of 64, 16 sequences of 100", recurrent, 4, 1, 64, 16 * [100]),
    ("train LSTM", "1 layer of 1024, 8 sequences of 25", recurrent, 4, 1, 1024, 8 * [25]),
    ("train GRU", "2 layers of 256, 32 sequences of 100", recurrent, 3, 2, 256, 32 * [100]),
    ("run LSTM", "2 layers of 256, 32 sequences of 100", recurrent, 4, 2, 256, 32 * [100]),
    ("run LSTM", "2 layers of 256, 1 sequence of 100", recurrent, 4, 2, 256, [100]),
    ("run LSTM", "2 layers of 256, 1 step", recurrent, 4, 2, 256, [1]),
    ("CTC", "32 sequences of 100, 5 labels of 11 classes", ctc, 32, 100, 5, 11),
    ("CTC", "32 sequences of 400, 80 labels of 29 classes", ctc, 32, 400, 80, 29),
    ("CTC", "16 sequences of 250, 40 labels of 1024 classes", ctc, 16, 250, 40, 1024),
    ("sum_rows_by", "4096×128 into 65", grouped, 4096, 128, 65),
    ("sum_rows_by", "8192×384 into 8192, by Zipf's law", grouped, 8192, 384, 8192, True),
    ("sum_rows_by", "1024×768 into 50,257, by Zipf's law", grouped, 1024, 768, 50257, True),
    ("sum_rows_by", "100,000×64 into 1000", grouped, 100_000, 64, 1000),
    ("sum_rows_by", "100,000×8 into 100,000", grouped, 100_000, 8, 100_000),
    ("sum_rows_by", "1,000,000×1 into 100", grouped, 1_000_000, 1, 100),
]


def pytorch() -> Peer:
    import torch
    from torch import nn

    def recurrent_forms(arrays: dict) -> Forms:
        x, lengths = arrays.pop("x"), arrays.pop("lengths").tolist()
        size = x.shape[1]
        kind = nn.LSTM if len(arrays["bias_ih_l0"]) == 4 * size else nn.GRU
        model = kind(size, size, len(arrays) // 4)
        model.load_state_dict(arrays)
        model.forward = precision.autocast("cpu")(model.forward)
        # oneDNN takes only the padded form, which gives the same in one direction.
        padded = nn.utils.rnn.pad_sequence(x.split(lengths))
        mask = nn.utils.rnn.pad_sequence(torch.ones(len(x), 1).split(lengths))
        packed = nn.utils.rnn.pack_sequence(x.split(lengths), enforce_sorted=False)

        def train(outputs: torch.Tensor) -> torch.Tensor:
            model.zero_grad()
            outputs.float().square().sum().backward()
            return model.weight_hh_l0.grad

        def train_padded() -> torch.Tensor:
            return train(model(padded)[0] if mask.all() else model(padded)[0] * mask)

        return {
            f"train {kind.__name__}": {
                "padded": train_padded,
                "packed": lambda: train(model(packed)[0].data),
            },
            "run LSTM": {"padded": torch.no_grad()(lambda: model(padded)[0].transpose(0, 1))},
        }

    def ctc_forms(x: torch.Tensor, targets: torch.Tensor) -> Forms:
        count, labels = targets.shape
        logits = x.view(count, -1, x.shape[1]).transpose(0, 1).contiguous().requires_grad_()
        sizes = count * [len(logits)], count * [labels]

        def gradient() -> torch.Tensor:
            loss = nn.functional.ctc_loss(logits.log_softmax(2), targets, *sizes)
            return torch.autograd.grad(loss, logits)[0].transpose(0, 1)

        return {"CTC": {"ctc_loss": gradient}}

    def grouped_forms(x: torch.Tensor, idx: torch.Tensor, n: torch.Tensor) -> Forms:
        out, x = torch.empty(n.item(), x.shape[1]).squeeze(1), x.squeeze(1)
        return {"sum_rows_by": {"index_add_": lambda: out.zero_().index_add_(0, idx, x)}}

    def forms_for(arrays: dict) -> Forms:
        arrays = {name: torch.from_numpy(array).clone() for name, array in arrays.items()}
        if "lengths" in arrays:
            return recurrent_forms(arrays)
        return (ctc_forms if "targets" in arrays else grouped_forms)(**arrays)

    return pytorch_on("cpu", forms_for)


def compare(contestants: list[Contestant], operation: str, title: str, rounds: int) -> None:
    entries = entries_for(contestants, operation)
    (size,) = contestants[0].ask("size", operation)
    positions = random.integers(int(size), size=SAMPLE_SIZE)
    check_samples(entries, positions, precision.tolerance(TOLERANCE))
    race(without_hopeless(entries), rounds)
    peer = best_peer(entries)
    ours, theirs = entries[0].median(), peer.median()
    table.row(
        title, table.duration(ours), table.duration(theirs), peer.form, f"{theirs / ours:.2f}"
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=positive, default=7, help="the turns of each")
    parser.add_argument("--only", default="", help="the cases whose row starts with this text")
    precision.add_option(parser)
    args = parser.parse_args()
    if args.serve:
        return serve(pytorch())
    with started(lumat_and_pytorch()) as contestants:
        table.heading("Work", "lumat", "PyTorch", "Its form", "Ratio", text_columns=(0, 3))
        for operation, words, make, *arguments in CASES:
            title = f"{operation}: {words}"
            if title.startswith(args.only):
                ask_with_file(contestants, "load", **make(*arguments))
                compare(contestants, operation, title, args.rounds)


if __name__ == "__main__":
    main()

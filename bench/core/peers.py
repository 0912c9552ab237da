"""The ways in which other libraries do each operation. Each call makes a new result."""

import sys
from typing import Any

import numpy as np

from bench.core.operations import TOP_K, labels_for, shuffled_rows
from bench.harness.peer import Forms, Peer, pytorch_on, serve
from bench.harness.plain import plain


def pytorch(device: str) -> Peer:
    import torch
    from torch.nn import functional

    torch.set_grad_enabled(False)

    def forms_for(data: np.ndarray) -> Forms:
        x = torch.from_numpy(data).to(device, copy=True)
        y, row = x.clone(), x[:1].clone()
        across, down = x.new_ones(x.shape[1]), x.new_ones(x.shape[0])
        rows = torch.from_numpy(shuffled_rows(len(data))).to(device)
        labels = torch.from_numpy(labels_for(*data.shape)).to(device)
        gain = row[0]
        k = min(TOP_K, x.shape[1])

        def by_moments() -> torch.Tensor:
            deviation, mean = torch.std_mean(x, 0, correction=0)
            return (x - mean).div_(deviation)

        return {
            "rowsum": {"sum": lambda: x.sum(1), "mv": lambda: x.mv(across)},
            "colsum": {"sum": lambda: x.sum(0), "mv": lambda: down @ x},
            "rowmax": {"amax": lambda: x.amax(1)},
            "colmax": {"amax": lambda: x.amax(0)},
            "softmax": {"softmax": lambda: x.softmax(1)},
            "normalize": {
                "batch_norm": lambda: torch.batch_norm(
                    x, None, None, None, None, True, 0, 1e-12, False
                ),
                "std_mean": by_moments,
            },
            "add": {"add": lambda: x + y},
            "add_row": {"add": lambda: x + row},
            "sigmoid": {"sigmoid": x.sigmoid},
            "gelu": {"gelu": lambda: functional.gelu(x)},
            "take_rows": {"index_select": lambda: x.index_select(0, rows)},
            "trans": {"contiguous": lambda: x.t().contiguous()},
            "rowtopk": {"topk": lambda: x.topk(k)[0]},
            "layer_norm": {"layer_norm": lambda: functional.layer_norm(x, gain.shape, gain, gain)},
            "cross_entropy": {
                "cross_entropy": lambda: functional.cross_entropy(x, labels, reduction="none")
            },
        }

    return pytorch_on(device, forms_for)


def array_forms(xp: Any, data: np.ndarray) -> Forms:
    """For NumPy and CuPy alike. Neither has GELU, LayerNorm or cross-entropy."""
    x = xp.array(data)
    y, row = x.copy(), x[:1].copy()
    across, down = xp.ones(x.shape[1], x.dtype), xp.ones(x.shape[0], x.dtype)
    rows = xp.array(shuffled_rows(len(data)))
    k = min(TOP_K, x.shape[1])

    def softmax() -> Any:
        result = x - x.max(1, keepdims=True)
        xp.exp(result, out=result)
        result /= result.sum(1, keepdims=True)
        return result

    def normalize() -> Any:
        result = x - x.mean(0)
        result /= xp.sqrt(xp.einsum("ij,ij->j", result, result) / len(x))
        return result

    def top_k() -> Any:
        best = xp.argpartition(x, x.shape[1] - k, axis=1)[:, -k:]
        values = xp.take_along_axis(x, best, 1)
        return xp.take_along_axis(values, xp.argsort(-values, axis=1), 1)

    return {
        "rowsum": {"sum": lambda: x.sum(1), "dot": lambda: x.dot(across)},
        "colsum": {"sum": lambda: x.sum(0), "dot": lambda: down.dot(x)},
        "rowmax": {"max": lambda: x.max(1)},
        "colmax": {"max": lambda: x.max(0)},
        "softmax": {"exp": softmax},
        "normalize": {"einsum": normalize},
        "add": {"add": lambda: x + y},
        "add_row": {"add": lambda: x + row},
        "sigmoid": {"exp": lambda: 1 / (1 + xp.exp(-x))},
        "take_rows": {"take": lambda: x.take(rows, 0)},
        "trans": {"copy": lambda: x.T.copy()},
        "rowtopk": {"argpartition": top_k},
    }


def numpy(_device: str) -> Peer:
    return Peer(np.__version__, lambda data: array_forms(np, data))


def cupy(_device: str) -> Peer:
    import cupy as cp

    return Peer(cp.__version__, lambda data: array_forms(cp, data), cp.cuda.Device().synchronize)


def load_idx(path: str, dtype: str, rows: str, cols: str) -> np.ndarray:
    element = np.dtype(np.float32 if dtype == "float" else np.float64)
    stored = np.fromfile(path, element.newbyteorder(">"), offset=12)
    return stored.astype(element).reshape(int(rows), int(cols))


PEERS = {"PyTorch": pytorch, "NumPy": numpy, "CuPy": cupy, "plain": plain}

if __name__ == "__main__":
    serve(PEERS[sys.argv[1]](sys.argv[2]), load_idx)

"""The ways in which other libraries do each operation. Each call makes a new result."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.core.operations import TOP_K, labels_for, shuffled_rows

Forms = dict[str, dict[str, Callable[[], Any]]]


@dataclass
class Peer:
    version: str
    forms_for: Callable[[np.ndarray], Forms]
    wait: Callable[[], Any] = lambda: None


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

    wait = torch.cuda.synchronize if device != "cpu" else lambda: None
    return Peer(torch.__version__, forms_for, wait)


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


def plain_on_cpu() -> Peer:
    with tempfile.TemporaryDirectory() as folder:
        source, built = "bench/harness/plain.cpp", f"{folder}/plain.so"
        flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run(["c++", *flags, source, "-o", built], check=True)
        library = ctypes.CDLL(built)

    def forms_for(data: np.ndarray) -> Forms:
        x, y = data.copy(), data.copy()
        source, target = x.ctypes.data_as(ctypes.c_void_p), y.ctypes.data_as(ctypes.c_void_p)
        words = ctypes.c_size_t(x.nbytes // 4)
        return {
            "read": {"read": lambda: library.plain_read(source, words)},
            "copy": {"copy": lambda: library.plain_copy(target, source, words)},
        }

    return Peer("", forms_for)


GPU_READ = """
extern "C" __global__ void plain_read(const uint4* packs, long long count, unsigned* out) {
  unsigned bits = 0;
  #pragma unroll 4
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    bits ^= packs[i].x ^ packs[i].y ^ packs[i].z ^ packs[i].w;
  if (bits == 0x9e3779b9) *out = bits;
}"""


def plain_on_gpu() -> Peer:
    import cupy as cp

    read = cp.RawKernel(GPU_READ, "plain_read")

    def forms_for(data: np.ndarray) -> Forms:
        x, y = cp.array(data), cp.array(data)
        count = x.nbytes // 16
        grid = (min(8192, count // 256 + 1),)
        return {
            "read": {"read": lambda: read(grid, (256,), (x, np.int64(count), y))},
            "copy": {"copy": lambda: y.data.copy_from_device_async(x.data, x.nbytes)},
        }

    return Peer("", forms_for, cp.cuda.Device().synchronize)


def plain(device: str) -> Peer:
    return plain_on_cpu() if device == "cpu" else plain_on_gpu()


PEERS = {"PyTorch": pytorch, "NumPy": numpy, "CuPy": cupy, "plain": plain}

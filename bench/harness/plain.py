"""The yardsticks: a plain read and a plain copy of a matrix's bytes."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.harness.peer import Forms, Peer


def plain_on_cpu() -> Peer:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".cpp"), f"{folder}/plain.so"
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

"""Prints what the compiler made of the hot float kernels, and how they would fill an H100.

It reads the lumat that luajit finds, which must have machine code for sm_90, and needs cuobjdump,
nvdisasm and c++filt, but no GPU.

The loads are those on the path that takes no conditional branch. "In flight" is the most bytes that
a thread asks for before it uses one, and then that of all threads on a multiprocessor. To draw
3 TB/s at a latency of 700 ns, an H100 needs 16 KB on average. The table gives a peak, so it can
show that a kernel is slow, but never that it is fast.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

COMPILE_SWISH = """
local lumat = require "lumat"
local swish = lumat.kernel(function(x, beta) return x * lumat.fn.sigmoid(beta * x) end)
require("lumat.core").internal["kernel:compile"](90, swish, lumat.ones(2, 4, {device = "cpu"}), 1)
io.write(package.searchpath("lumat.cuda", package.cpath))
"""
INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(@\S+ )?([A-Z][\w.]+) ([^;]*);")


class Kernel(NamedTuple):
    title: str
    pattern: str  # of its name, without namespaces and spaces
    threads: int = 256
    shared_kb: int = 1


def held(operation: str, storage: str, width: int = 4) -> str:
    return f"held_row_kernel<{operation}<float>,HeldItem<float,{width},.>,{storage}"


FOUR_PACKS = "InRegisters.*,4,512>"
SUM = r"Sum<float,\(Term\)0>"
BUILT_IN = [
    Kernel("`rowsum`", f"reduce_segments_kernel<{SUM},float,ResultSink"),
    Kernel("`rowmax`", r"reduce_segments_kernel<Extreme<float,\(End\)0>"),
    Kernel("`colsum`", f"reduce_slices_kernel<{SUM},float,4,[^,]*,AllRows", shared_kb=2),
    Kernel("`colsum`, odd width", f"reduce_slices_kernel<{SUM},float,1,[^,]*,AllRows", shared_kb=2),
    Kernel("`colmax`", r"reduce_slices_kernel<Extreme<float,\(End\)0>,float,4"),
    Kernel("`rowvar`", "reduce_segments_kernel<FloatDeviations"),
    Kernel("`softmax`, 64 columns", held("Softmax", "InRegisters", width=1)),
    Kernel("`softmax`, 1024", held("Softmax", FOUR_PACKS), 64),
    Kernel("`softmax`, 8192", held("Softmax", FOUR_PACKS), 512),
    Kernel("`softmax`, 16,384", held("Softmax", "InRegisters.*,8,512>"), 512),
    Kernel("`softmax`, 32,768", held("Softmax", "InBoth"), 512, 89),
    Kernel("`softmax`, 65,536", held("Softmax", "InBoth"), 512, 217),
    Kernel("`softmax`, first of two reads", "reduce_segments_kernel<OnlineExpSum<float>,float,Fin"),
    Kernel("`softmax_grad`, 1024", held("SoftmaxGrad", FOUR_PACKS), 64),
    Kernel("`cross_entropy`, 1024", held("Loss", FOUR_PACKS), 64),
    Kernel("`layer_norm`, 1024", held("LayerNorm", FOUR_PACKS), 64),
    Kernel("`normalize`, statistics", "slices_kernel<Summarize<float,[^,]*,float,2", 256, 8),
    Kernel("`normalize`, rescaling", "RescaleStep<float,4>"),
    Kernel("`normalize`, rescaling an odd width", "RescaleStep<float,1>"),
    Kernel("`sigmoid`", "MapStep<sigmoid_formula,float>"),
    Kernel("`a + b`", "MapStep<plus_formula,float>"),
    Kernel("Adam", "UpdateStep<AdamRule<float>"),
]
GENERATED = [
    Kernel("`swish`", "FusedStep<F>"),
    Kernel("`swish:rowsum`", "sum_segments_kernel<F,4"),
    Kernel("`swish:colsum`", f"reduce_slices_kernel<{SUM},float,4", shared_kb=2),
]


def output_of(*command: str | Path, **variables: str) -> str:
    return subprocess.check_output(command, text=True, env=os.environ | variables)


def straight_path(sass: str) -> Iterator[tuple[str, str]]:
    """The names and operands of what runs if no conditional branch and no loop is taken."""
    resume_at = 0
    for address, condition, name, operands in INSTRUCTION.findall(sass):
        if int(address, 16) < resume_at:
            continue
        if name == "BRA" and not condition and operands.startswith("0x"):
            resume_at = int(operands, 16)
        yield name, operands


def loads_in(sass: str) -> tuple[int, int]:
    """The bytes of the widest load, and the most that are asked for before one of them is used."""
    widest = most = 0
    pending: set[int] = set()
    for name, operands in straight_path(sass):
        registers = [int(number) for number in re.findall(r"\bR(\d+)", operands)]
        writes_first = re.match(r"(P\w, )?R\d", operands) is not None
        if pending.intersection(registers[1:] if writes_first else registers):
            pending.clear()
        if name.startswith("LDG"):
            words = 4 if ".128" in name else 2 if ".64" in name else 1
            pending.update(range(registers[0], registers[0] + words))
            widest, most = max(widest, 4 * words), max(most, 4 * len(pending))
    return widest, most


def resident_blocks(kernel: Kernel, registers: int) -> int:
    """By the limits of compute capability 9.0."""
    warps_by_registers = 4 * (16384 // (32 * 8 * -(-registers // 8)))
    by_warps = min(64, warps_by_registers) // (kernel.threads // 32)
    return min(32, by_warps, 228 // (kernel.shared_kb + 1))


def print_rows(binary: Path, kernels: list[Kernel]) -> None:
    dump = ("cuobjdump", "--gpu-architecture=sm_90", binary)
    report = output_of(*dump, "--dump-resource-usage")
    functions = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", report)
    spelled = output_of("c++filt", *(symbol for symbol, _, _ in functions))
    names = re.sub(r"\w+::|\(anonymous namespace\)::| ", "", spelled).splitlines()
    by_name = dict(zip(names, functions, strict=True))
    chosen = [next(by_name[name] for name in names if re.search(k.pattern, name)) for k in kernels]
    symbols = ",".join({symbol for symbol, _, _ in chosen})
    # cuobjdump warns of each object file that lacks one of them.
    listing = subprocess.check_output(
        [*dump, "--dump-sass", "--function", symbols], text=True, stderr=subprocess.DEVNULL
    )
    sass = dict(part.split(maxsplit=1) for part in listing.split("Function : ")[1:])
    for kernel, (symbol, registers, stack) in zip(kernels, chosen, strict=True):
        widest, in_flight = loads_in(sass[symbol])
        blocks = resident_blocks(kernel, int(registers))
        threads = blocks * kernel.threads
        cells = (kernel.title, registers, stack, widest, in_flight, f"{blocks} × {kernel.threads}")
        print("|", *(f"{cell} |" for cell in cells), f"{threads * in_flight // 1024} |")


def main() -> None:
    print("| Kernel | Registers | Local B | Widest load B | In flight B | Blocks | In flight KB |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        library = output_of("luajit", "-e", COMPILE_SWISH, LUMAT_KEEP_KERNELS=folder)
        print_rows(Path(library), BUILT_IN)
        print_rows(next(Path(folder).glob("*.bin")), GENERATED)


if __name__ == "__main__":
    main()

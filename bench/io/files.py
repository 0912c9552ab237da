"""Times loading beside NumPy and safetensors, measures cmvn.lua's memory, and prints tables.

Each measurement is a fresh process that reads a file from the page cache. The libraries take turns.
"""

import gzip
import statistics
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from bench.harness import table
from bench.harness.contestants import in_turns
from bench.harness.options import parser_for, positive

CMVN = Path(__file__).parents[2] / "examples" / "cmvn.lua"
MB = 10**6
UTTERANCE_SHAPE = (500, 40)

# Each child prints its seconds, a checksum, and then /proc/self/status for its peak memory.
LUA_CHILD = """
local lumat, now = require "lumat", require "bench.harness.clock"
local start = now()
local matrix = arg[2] and lumat.open(arg[1]):read(arg[2], { device = "cpu" })
  or lumat.load(arg[1], { device = "cpu" })
local seconds, status = now() - start, io.open("/proc/self/status"):read("*a")
print(seconds, matrix:row(matrix:nrow()):sum() + matrix:col(2):sum(), status)
"""
NUMPY_CHILD = """
import sys, time, zipfile, gzip, numpy as np, safetensors
path = sys.argv[1]
start = time.perf_counter()
if path.endswith(".safetensors"):
    array = safetensors.safe_open(path, "np").get_tensor(sys.argv[2])
elif path.endswith(".npz"):
    array = np.load(path)[sys.argv[2]]
else:
    array = np.load(path) if path.endswith(".npy") else np.loadtxt(path, delimiter=",")
seconds, status = time.perf_counter() - start, open("/proc/self/status").read()
print(seconds, array[-1].sum(dtype="f8") + array[:, 1].sum(dtype="f8"), status)
"""
CMVN_CHILD = """
arg[0] = table.remove(arg, 1)
dofile(arg[0])
print(os.clock(), 0, io.open("/proc/self/status"):read("*a"))
"""
REPORT_AT_EXIT = """
reporter = newproxy(true)
getmetatable(reporter).__gc = function()
  io.stderr:write(io.open("/proc/self/status"):read("*a"))
end
"""


@dataclass
class Measurement:
    seconds: float
    checksum: float
    peak: int


def peak_in(status: list[str]) -> int:
    return 1024 * int(status[status.index("VmHWM:") + 1])


def measure(program: str, source: str, *arguments: object) -> Measurement:
    command = [program, "-", *map(str, arguments)]
    words = subprocess.check_output(command, input=source, text=True).split()
    return Measurement(float(words[0]), float(words[1]), peak_in(words))


def write_npy(path: Path, size: int) -> None:
    np.save(path, np.random.default_rng(0).random((size // 4000, 1000), dtype="f4"))


def write_csv(path: Path, size: int, style: str) -> None:
    np.savetxt(path, np.random.default_rng(0).normal(10, 30, (2000, 20)), style, ",")
    block = path.read_bytes()
    path.write_bytes(block * round(size / len(block)))


def write_archive(path: Path, utterances: int) -> None:
    rows, cols = UTTERANCE_SHAPE
    frames = np.random.default_rng(0).random(UTTERANCE_SHAPE, dtype="f4")
    entry = b" \0BFM " + struct.pack("<bibi", 4, rows, 4, cols) + frames.tobytes()
    with path.open("wb") as file:
        for number in range(utterances):
            file.write(b"utterance%d" % number + entry)


def compare(title: str, path: Path, rounds: int, *entry: str) -> None:
    children = [("luajit", LUA_CHILD), (sys.executable, NUMPY_CHILD)]
    ours, theirs = in_turns(children, rounds, lambda child: measure(*child, path, *entry))
    checksums = ([run.checksum for run in runs] for runs in (ours, theirs))
    np.testing.assert_allclose(*checksums, 1e-6, equal_nan=False)
    seconds = [statistics.median(run.seconds for run in runs) for runs in (ours, theirs)]
    peaks = [max(run.peak for run in runs) for runs in (ours, theirs)]
    cells = [f"{path.stat().st_size / MB:.0f} MB", *map(table.duration, seconds)]
    cells += [f"{seconds[1] / seconds[0]:.2f}×", *(f"{peak / MB:.0f} MB" for peak in peaks)]
    table.row(title, *cells)


def print_heading(peer: str) -> None:
    print()
    table.heading("File", "Size", "lumat", peer, "Speed ratio", "lumat's peak", f"{peer}'s peak")


def time_loading(folder: Path, rounds: int) -> None:
    print_heading("NumPy")
    for size in (40 * MB, 400 * MB):
        write_npy(folder / "a.npy", size)
        compare("`.npy`, float", folder / "a.npy", rounds)
    for style in ("%.6g", "%.18e"):
        for size in (10 * MB, 100 * MB):
            write_csv(folder / "a.csv", size, style)
            compare(f"CSV, `{style}`", folder / "a.csv", rounds)


def time_packed(folder: Path, rounds: int) -> None:
    print_heading("Peer")
    random = np.random.default_rng(0)
    arrays = {f"w{number}": random.random((1000, 1000), dtype="f4") for number in range(125)}
    safetensors.numpy.save_file(arrays, folder / "a.safetensors")
    compare("One 4 MB tensor, safetensors", folder / "a.safetensors", rounds, "w60")
    np.savez(folder / "a.npz", **arrays)
    compare("One 4 MB tensor, `.npz`", folder / "a.npz", rounds, "w60")
    np.savez_compressed(folder / "a.npz", w=random.random((10000, 1000), dtype="f4"))
    compare("One 40 MB tensor, compressed `.npz`", folder / "a.npz", rounds, "w")
    write_csv(folder / "a.csv", 10 * MB, "%.6g")
    (folder / "a.csv.gz").write_bytes(gzip.compress((folder / "a.csv").read_bytes(), 6))
    compare("10 MB of CSV, gzipped", folder / "a.csv.gz", rounds)


def peak_in_pipeline(source: Path) -> int:
    cmvn = f"luajit -e '{REPORT_AT_EXIT}' {CMVN} ark:- ark:- --device cpu"
    pipeline = f"cat {source} | {cmvn} | wc -c"
    result = subprocess.run(pipeline, shell=True, check=True, capture_output=True, text=True)
    assert int(result.stdout) == source.stat().st_size, result.stderr
    return peak_in(result.stderr.split())


def measure_cmvn(folder: Path) -> None:
    print()
    table.heading("Frames", "Archive", "Per utterance", "Global", "Between pipes", text_columns=())
    source = folder / "in.ark"
    command = [CMVN, source, folder / "out.ark", "--device", "cpu", "--per"]
    for utterances in (500, 5000):
        write_archive(source, utterances)
        runs = [measure("luajit", CMVN_CHILD, *command, per) for per in ("utterance", "global")]
        peaks = [*(run.peak for run in runs), peak_in_pipeline(source)]
        cells = [f"{utterances * UTTERANCE_SHAPE[0]:,}", f"{source.stat().st_size / MB:.0f} MB"]
        table.row(*cells, *(f"{peak / MB:.1f} MB" for peak in peaks))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--rounds", type=positive, default=7, help="measurements behind each median"
    )
    tables = {
        "plain": time_loading,
        "packed": time_packed,
        "cmvn": lambda folder, _: measure_cmvn(folder),
    }
    parser.add_argument("--only", choices=tables, help="print just this table")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else tables:
            tables[name](Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()

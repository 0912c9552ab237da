"""Times the tokenizer beside the tokenizers library, each on one thread, and compares their ids.

Each measurement is a fresh process, and the two take turns. It needs use_build of
scripts/common.sh, and models from lumat fetch.
"""

import argparse
import random
import runpy
import statistics
import string
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.models.pretrained import folder_of

TEXTS = runpy.run_path(str(Path(__file__).parents[2] / "spec/tokenizer/texts.py"))
MB = 2**20

# Each child prints the seconds to load, the kB that loading keeps and that it takes at most, the
# seconds to encode each file, and then the ids.
LUA_CHILD = """
local tokenizer = require "lumat.tokenizer"
local function memory(key)
  collectgarbage()
  return io.open("/proc/self/status"):read("*a"):match(key .. ":%s*(%d+)")
end
local before, start = memory("VmRSS"), os.clock()
local subject = tokenizer.load(arg[1])
io.write(os.clock() - start, " ", memory("VmRSS") - before, " ", memory("VmHWM") - before)
local encoded = {}
for k = 2, #arg do
  local text = io.open(arg[k]):read("*a")
  start = os.clock()
  encoded[k - 1] = subject:encode(text)
  io.write(" ", os.clock() - start)
end
for _, ids in ipairs(encoded) do
  io.write("\\n", table.concat(ids, " "))
end
"""
PYTHON_CHILD = """
import re, sys, time, tokenizers
memory = lambda key: int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
before, start = memory("VmRSS"), time.process_time()
subject = tokenizers.Tokenizer.from_file(sys.argv[1])
print(time.process_time() - start, memory("VmRSS") - before, memory("VmHWM") - before, end="")
subject.no_truncation(), subject.no_padding()
encoded = []
for path in sys.argv[2:]:
    text = open(path, "rb").read().decode()
    start = time.process_time()
    encoded.append(subject.encode_batch_fast([text])[0].ids)
    print("", time.process_time() - start, end="")
for ids in encoded:
    print("\\n" + " ".join(str(id + 1) for id in ids), end="")
"""


def measure(program: str, source: str, paths: list[Path]) -> tuple[list[float], str]:
    output = subprocess.check_output([program, "-", *paths], input=source, text=True)
    figures, _, ids = output.partition("\n")
    return [float(figure) for figure in figures.split()], ids


def compare(model: str, texts: list[Path], rounds: int) -> None:
    paths, runs = [folder_of(model) / "tokenizer.json", *texts], {"lumat": [], "tokenizers": []}
    for _ in range(rounds):
        ours, our_ids = measure("luajit", LUA_CHILD, paths)
        theirs, their_ids = measure(sys.executable, PYTHON_CHILD, paths)
        if our_ids != their_ids:
            raise SystemExit(f"the ids of {model} differ")
        runs["lumat"].append(ours)
        runs["tokenizers"].append(theirs)
    for library, figures in runs.items():
        loading, kept, peak, *encoding = map(statistics.median, zip(*figures, strict=True))
        times = " | ".join(f"{1000 * seconds:.0f} ms" for seconds in (loading, *encoding))
        memory = f"{kept / 1024:.0f} MB | {peak / 1024:.0f} MB"
        print(f"| {model} | {library} | {memory} | {times} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", help="each with a tokenizer.json")
    parser.add_argument("--rounds", type=int, default=3, help="measurements behind each median")
    args = parser.parse_args()
    word = "".join(random.Random(0).choices(string.ascii_lowercase, k=MB))
    texts = {
        "1 MB of real text": "\n".join(TEXTS["translated_messages"](MB)),
        "One word of 0.1 MB": word[: MB // 10],
        "One word of 1 MB": word,
    }
    print(f"| Model | Library | Memory | Its peak | Loading | {' | '.join(texts)} |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for title, text in texts.items():
            Path(folder, title).write_bytes(text.encode())
        for model in args.models:
            compare(model, [Path(folder, title) for title in texts], args.rounds)


if __name__ == "__main__":
    main()

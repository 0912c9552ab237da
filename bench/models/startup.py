"""Times a process from its start to its first token, and measures what a second process adds.

Each process loads a GGUF file from the page cache, answers a question, and waits. What the second
adds is the growth of the sum of their proportional set sizes, in which shared pages count once.
llama.cpp runs in Python, so its time and memory count from when Python has imported it.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench.harness import table
from bench.harness.contestants import in_turns
from bench.harness.options import positive
from bench.models import gguf_file

# Each writes its answer and a zero byte, and ends with its input.
LUMAT = """
local model = require("lumat.models").load(os.getenv("MODEL"))
local messages = { { role = "user", content = "Why is the sky blue?" } }
for piece in model:chat(messages, { max_tokens = 64 }) do
  io.stdout:write(piece)
  io.stdout:flush()
end
io.stdout:write("\\0")
io.stdout:flush()
io.read()
"""
LLAMA = """
import os, sys, llama_cpp
print(end="\\0", flush=True)
input()
threads = len(os.sched_getaffinity(0))
model = llama_cpp.Llama(os.environ["MODEL"], n_threads=threads, verbose=False)
messages = [{"role": "user", "content": "Why is the sky blue?"}]
for piece in model.create_chat_completion(messages, temperature=0, max_tokens=64, stream=True):
    print(piece["choices"][0]["delta"].get("content", ""), end="", flush=True)
print(end="\\0", flush=True)
sys.stdin.read()
"""
COMMANDS = {"lumat": ["luajit", "-e", LUMAT], "llama.cpp": [sys.executable, "-c", LLAMA]}


def megabytes(processes: list[subprocess.Popen]) -> float:
    texts = (Path(f"/proc/{process.pid}/smaps_rollup").read_text() for process in processes)
    return sum(int(re.search(r"^Pss: +(\d+)", text, re.M)[1]) for text in texts) * 1024 / 1e6


def measure(library: str, path: Path) -> tuple[float, float, float]:
    """The first process's seconds, and the megabytes that each of the two adds."""
    running, seconds, added = [], [], []
    with ExitStack() as stack:
        for _ in range(2):
            before, start = megabytes(running), time.perf_counter()
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            process = subprocess.Popen(COMMANDS[library], env=os.environ | {"MODEL": path}, **pipes)
            running.append(stack.enter_context(process))
            if library != "lumat":
                process.stdout.read(1)
                before, start = megabytes(running), time.perf_counter()
                process.stdin.write(b"\n")
            text = byte = process.stdout.read(1)
            seconds.append(time.perf_counter() - start)
            while byte not in b"\0":
                byte = process.stdout.read(1)
                text += byte
            if b"sky" not in text:
                sys.exit(f"the answer of {library} is {text!r}")
            added.append(megabytes(running) - before)
    return seconds[0], *added


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="*", help="by default those of gguf_file.py")
    parser.add_argument("--turns", type=positive, default=5)
    args = parser.parse_args()
    titles = "File", "Library", "First token", "First process", "Second process"
    table.heading(*titles, text_columns=(0, 1))
    for path in args.files or map(gguf_file.path_of, gguf_file.KINDS):
        results = in_turns(list(COMMANDS), args.turns, lambda one, path=path: measure(one, path))
        for library, (seconds, *sizes) in zip(COMMANDS, np.median(results, axis=1), strict=True):
            cells = (f"{size:.0f} MB" for size in sizes)
            table.row(path.stem, library, table.duration(seconds), *cells)


if __name__ == "__main__":
    main()

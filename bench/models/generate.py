"""Times reading a prompt and decoding beside llama.cpp, on the same GGUF files of one model.

llama.cpp runs with and without flash attention, and the faster counts. A request is a word and a
JSON value, and ids count from 1:

    greedy {ids, count}    so many likeliest tokens after the ids, and the seconds for each
    loss IDS               the mean cross-entropy of each id after the first
"""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench.harness.contestants import in_turns
from bench.harness.options import positive
from bench.models.pretrained import lumat_with, peer, prose

PROMPT_TOKENS, NEW_TOKENS, SCORED_PROMPTS = 512, 32, 4


def compare(path: Path, turns: int) -> None:
    with ExitStack() as stack:
        servers = [stack.enter_context(lumat_with(path))]
        servers += [stack.enter_context(peer("llama", path, flash)) for flash in "01"]
        ids = servers[0].call("encode", prose())
        passages = [ids[k * PROMPT_TOKENS :][:PROMPT_TOKENS] for k in range(SCORED_PROMPTS)]
        ours, theirs = (
            np.exp(np.mean([one.call("loss", p) for p in passages])) for one in servers[:2]
        )
        if not abs(ours / theirs - 1) <= 0.02:
            sys.exit(f"the perplexity is {ours:.3f} in lumat, but {theirs:.3f} in llama.cpp")
        job = {"ids": passages[1], "count": NEW_TOKENS + 1}
        times = np.array(in_turns(servers, turns, lambda one: one.call("greedy", job)["times"]))
    cells = [path.stem]
    for rates in (
        PROMPT_TOKENS / np.median(times[:, :, 0], axis=1),
        1 / np.median(times[:, :, 1:], axis=(1, 2)),
    ):
        cells.append(f"{rates[0]:.0f} / {rates[1:].max():.0f} = {rates[0] / rates[1:].max():.2f}")
    print(
        "|", " | ".join(cells), f"| {ours:.3f} / {theirs:.3f} = {ours / theirs:.4f} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="+", help="gguf_file.py makes them")
    parser.add_argument("--turns", type=positive, default=5)
    args = parser.parse_args()
    print("Each cell is lumat's figure over llama.cpp's.\n")
    print(
        "| File | Tokens read a second | Tokens decoded a second | Perplexity |\n|---|--:|--:|--:|"
    )
    for path in args.files:
        compare(path, args.turns)


if __name__ == "__main__":
    main()

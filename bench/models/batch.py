"""Times several chats at once, beside one alone and beside llama.cpp's batch, on one GGUF file.

llama.cpp runs with and without flash attention, and with one cache or one for each sequence. The
fastest counts. A request is a word and a JSON value, and ids count from 1:

    together {prompts, count}    so many likeliest tokens after each list of ids; the seconds in
                                 all, and those of each step in which every sequence decodes
"""

import argparse
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np

from bench.harness.contestants import in_turns
from bench.harness.options import positive
from bench.models.pretrained import lumat_with, peer, prose


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, help="gguf_file.py makes it")
    parser.add_argument("--chats", type=positive, default=8)
    parser.add_argument("--words", type=positive, default=16, help="of each question")
    parser.add_argument("--tokens", type=positive, default=64, help="of each answer")
    parser.add_argument("--turns", type=positive, default=3)
    args = parser.parse_args()
    with ExitStack() as stack:
        lumat, words = stack.enter_context(lumat_with(args.file)), prose().split()
        prompts = [
            lumat.call("chat_ids", " ".join(words[k * args.words :][: args.words]))
            for k in range(args.chats)
        ]
        sides = [(lumat, prompts[:1]), (lumat, prompts)]
        for flash, one_cache in product("01", "01"):
            llama = peer("llama", args.file, flash, str(args.chats), one_cache)
            sides.append((stack.enter_context(llama), prompts))

        def rates(side: tuple) -> tuple[float, float]:
            server, own = side
            times = server.call("together", {"prompts": own, "count": args.tokens})
            return len(own) / np.median(times["steps"]), len(own) * args.tokens / times["total"]

        one, ours, *theirs = np.median(in_turns(sides, args.turns, rates), axis=1)
    print(f"Prompts have {np.mean([len(ids) for ids in prompts]):.0f} tokens on average.\n")
    print(f"| New tokens a second | One chat | {args.chats} chats | llama.cpp's {args.chats} |")
    print("|---|--:|--:|--:|")
    titles = "while all decode", "with reading the prompts"
    for title, alone, together, best in zip(titles, one, ours, np.max(theirs, axis=0), strict=True):
        cells = (f"{rate:.0f} ({together / rate:.2f} times)" for rate in (alone, best))
        print(f"| {title} | {next(cells)} | {together:.0f} | {next(cells)} |")


if __name__ == "__main__":
    main()

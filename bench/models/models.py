"""Times all-MiniLM-L6-v2 beside ONNX Runtime, and SmolLM2-135M-Instruct beside llama.cpp.

Each library runs in a process that is stopped while another takes its turn. A request is a word and
a JSON value, and ids count from 1:

    embed TEXTS                  a vector for each text
    time_embed {texts, count}    the seconds that each of so many calls took
    greedy {ids, count}          so many likeliest tokens after the ids, and the seconds for each
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from bench.models import gguf_file
from bench.models.pretrained import Server, folder_of, lumat_with, prose

ENCODER, LANGUAGE_MODEL = "all-MiniLM-L6-v2", "SmolLM2-135M-Instruct"
PROMPT_TOKENS, NEW_TOKENS = 128, 32
FIRST_PIECE = """
local model = require("lumat.models").load(%r, { weights = "q8" })
local messages = { { role = "user", content = "Why is the sky blue?" } }
for piece in model:chat(messages, { max_tokens = 128 }) do
  io.write(piece)
  io.flush()
end
"""


def peer(*arguments: object) -> Server:
    return Server([sys.executable, Path(__file__).with_name("model_peers.py"), *arguments])


def in_turns(servers: list[Server], turns: int, request: str, job: dict) -> list[list]:
    """Each server's answers."""
    answers = {server: [] for server in servers}
    for turn in range(turns):
        for server in servers if turn % 2 == 0 else reversed(servers):
            answers[server].append(server.call(request, job))
    return list(answers.values())


def texts_of(tokens: int, count: int) -> list[str]:
    """Texts that have exactly so many tokens, with the two marks."""
    tokenizer = Tokenizer.from_file(str(folder_of(ENCODER) / "tokenizer.json"))
    words = [word for word in prose().lower().split() if tokenizer.token_to_id(word)]
    return [" ".join(words[k * tokens :][: tokens - 2]) for k in range(count)]


def embed(args: argparse.Namespace) -> None:
    with (
        lumat_with(ENCODER, "float") as ours,
        peer("onnx", args.onnx, folder_of(ENCODER) / "tokenizer.json") as theirs,
    ):
        print(f"| Texts × tokens | lumat {ours.greeting} | {theirs.greeting} | Speed-up |")
        print("|---|--:|--:|--:|")
        for count, tokens, calls in ((1, 10, 20), (32, 32, 3)):
            texts = texts_of(tokens, count)
            error = np.abs(
                np.subtract(ours.call("embed", texts), theirs.call("embed", texts))
            ).max()
            if not error <= 1e-5:
                sys.exit(f"the embeddings differ by {error:.3g}")
            job = {"texts": texts, "count": calls}
            answers = in_turns([ours, theirs], args.turns, "time_embed", job)
            # The first call of a turn finds the other library's weights in the cache.
            a, b = (1e3 * np.median(np.array(times)[:, 1:]) for times in answers)
            print(f"| {count} × {tokens} | {a:.3g} ms | {b:.3g} ms | {b / a:.2f} |", flush=True)


def generate(args: argparse.Namespace) -> None:
    folder = folder_of(LANGUAGE_MODEL)
    # After a passage and its beginning, every library goes on to repeat the passage.
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(prose()).ids[1000:1050] * 4
    ids = [number + 1 for number in ids]
    job = {"ids": ids[:PROMPT_TOKENS], "count": NEW_TOKENS + 1}
    print("| Weights | Tokens a second | lumat | llama.cpp | Speed-up |\n|---|---|--:|--:|--:|")
    for weights in args.weights:
        path = Path(__file__).parents[2] / "build" / f"{LANGUAGE_MODEL}-{weights}.gguf"
        if not path.exists():
            gguf_file.write(folder, weights, path)
        with ExitStack() as stack:
            servers = [stack.enter_context(lumat_with(LANGUAGE_MODEL, weights))]
            servers += [stack.enter_context(peer("llama", path, flash)) for flash in "01"]
            answers = in_turns(servers, args.turns, "greedy", job)
        for server, turns in zip(servers, answers, strict=True):
            if any(turn["ids"] != ids[PROMPT_TOKENS:][: NEW_TOKENS + 1] for turn in turns):
                sys.exit(f"{server.greeting} does not repeat the passage")
        times = np.array([[turn["times"] for turn in turns] for turns in answers])
        for title, rates in (
            ("reading", PROMPT_TOKENS / np.median(times[:, :, 0], axis=1)),
            ("decoding", 1 / np.median(times[:, :, 1:], axis=(1, 2))),
        ):
            a, b = rates[0], rates[1:].max()
            print(f"| {weights} | {title} | {a:.0f} | {b:.0f} | {a / b:.2f} |", flush=True)
    print(f"\n{servers[1].greeting}, with the faster of its two ways of attention")


def start(args: argparse.Namespace) -> None:
    """A whole process that loads the model in 8 bits, and answers a question."""
    waits, peaks = [], []
    for _ in range(args.turns):
        began = time.perf_counter()
        command = ["luajit", "-e", FIRST_PIECE % str(folder_of(LANGUAGE_MODEL))]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            text = process.stdout.read(1)
            waits.append(time.perf_counter() - began)
            text += process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0 or b"sky" not in text:
            sys.exit(f"the answer is {text!r}")
        peaks.append(usage.ru_maxrss * 1024 / 1e6)
    print(f"First token after {statistics.median(waits):.2f} s, and at most {max(peaks):.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (embed, generate, start)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--onnx", type=Path, help="onnx/model.onnx of Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--weights", nargs="+", choices=gguf_file.TYPES, default=gguf_file.TYPES)
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()
    if args.turns < 1 or (args.part == "embed" and not args.onnx):
        parser.error("--turns must be at least 1, and embed needs --onnx")
    parts[args.part](args)


if __name__ == "__main__":
    main()

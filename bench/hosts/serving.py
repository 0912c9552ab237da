"""Times how long a host is held up while its worker computes, and how waiting texts share a batch.

Each host is timed without any model too, which shows the machine's own noise. It needs the models
of examples/nginx.
"""

import contextlib
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bench.harness import table
from bench.harness.options import parser_for, positive
from bench.hosts.gateway import WORDS, Gateway, chat_request, running

HERE = Path(__file__).parent
SHORT_TEXTS = ["reset my password", "How do I reset the password of my account?"]


def report(host: str, activity: str, seconds: list[float]) -> None:
    delays = [np.median(seconds), np.quantile(seconds, 0.99), max(seconds)]
    table.row(host, activity, len(seconds), *(f"{delay * 1e3:.1f} ms" for delay in delays))


def latencies_during(gateway: Gateway, work: Callable, *arguments: object) -> list[float]:
    """Of a request to the same nginx worker every 2 ms."""
    seconds = []
    with ThreadPoolExecutor(1) as other, contextlib.closing(gateway.connect()) as connection:
        working = other.submit(work, *arguments)
        while not working.done():
            start = time.perf_counter()
            connection.request("GET", "/health")
            connection.getresponse().read()
            seconds.append(time.perf_counter() - start)
            time.sleep(0.002)
        working.result()
    return seconds


def stream_answers(gateway: Gateway, rounds: int) -> None:
    for k in range(rounds):  # each prompt is new, so that none is in the cache
        prompt = " ".join(WORDS[100 * k : 100 * k + 950]) + "\nTell a long story about this."
        body = chat_request(prompt, max_tokens=100, stream=True)
        body["stream_options"] = {"include_usage": True}
        _, answer = gateway.ask("/v1/chat/completions", body)
        if int(re.search(r'"prompt_tokens":(\d+)', answer)[1]) < 1000:
            raise SystemExit("the prompt is too short")


def time_nginx(rounds: int) -> None:
    with running() as gateway:
        gateway.ask("/health")
        report("nginx", "loading", latencies_during(gateway, gateway.ask, "/v1/models"))
        report("nginx", "idle", latencies_during(gateway, time.sleep, rounds))
        report("nginx", "generating", latencies_during(gateway, stream_answers, gateway, rounds))


def time_frames(host: str, command: list, rounds: int) -> None:
    """The script prints an activity and a delay for each tick or frame."""
    delays = {}
    environment = os.environ | {"SDL_VIDEODRIVER": "dummy"}
    for _ in range(rounds):
        output = subprocess.check_output(
            command, env=environment, stdin=subprocess.DEVNULL, text=True
        )
        for activity, delay in map(str.split, output.splitlines()):
            delays.setdefault(activity, []).append(float(delay))
    for activity, seconds in delays.items():
        report(host, activity, seconds)


def embeddings_per_second(gateway: Gateway, text: str, clients: int) -> float:
    body = json.dumps({"input": text, "encoding_format": "base64"})
    with tempfile.NamedTemporaryFile("w") as script:
        print(f'wrk.method, wrk.body = "POST", [[{body}]]', file=script, flush=True)
        url = f"http://127.0.0.1:{gateway.port}/v1/embeddings"
        command = ["wrk", "-t1", f"-c{clients}", "-d2s", "-s", script.name, url]
        output = subprocess.check_output(command, text=True)
    if "Non-2xx" in output or "Socket errors" in output:
        raise SystemExit(output)
    return float(re.search(r"Requests/sec: *(\S+)", output)[1])


def time_embeddings(rounds: int) -> None:
    print()
    table.heading("Embeddings a second", "One client", "32 clients", "Ratio")
    with running() as gateway:
        gateway.ask("/v1/models")
        for text in SHORT_TEXTS:
            turns = [
                [embeddings_per_second(gateway, text, n) for n in (1, 32)] for _ in range(rounds)
            ]
            one, many = map(statistics.median, zip(*turns, strict=True))
            table.row(text, f"{one:.0f}", f"{many:.0f}", f"{many / one:.2f}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=positive, default=5)
    parts = ["nginx", "neovim", "love", "embeddings"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    table.heading("Host", "While", "Count", "Median", "99%", "Worst", text_columns=(0, 1))
    if "nginx" in args.only:
        time_nginx(args.rounds)
    if "neovim" in args.only:
        neovim = ["nvim", "--headless", "--clean", "-n", "-S", HERE / "delays/neovim.lua"]
        time_frames("Neovim", neovim, args.rounds)
    if "love" in args.only:
        time_frames("LÖVE", ["love", HERE / "delays"], args.rounds)
    if "embeddings" in args.only:
        time_embeddings(args.rounds)


if __name__ == "__main__":
    main()

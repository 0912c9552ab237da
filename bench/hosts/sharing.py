"""Times lumat where its processes compete for the cores: by default, and with one thread each.

There are as many nginx workers, and as many training processes, as cores. The two settings take
turns.
"""

import argparse
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from bench.harness import table
from bench.harness.contestants import in_turns
from bench.harness.options import parser_for, positive

HERE = Path(__file__).parent
CORES = len(os.sched_getaffinity(0))
DEFAULT = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
ONE_THREAD = DEFAULT | {"OMP_NUM_THREADS": "1"}


def requests_per_second(environment: dict, args: argparse.Namespace) -> float:
    server = [HERE.parents[1] / "spec/support/hosts/with-nginx", HERE / "nginx.conf", str(CORES)]
    load = ["wrk", "-t1", f"-c{16 * CORES}", f"-d{args.seconds}s", "http://127.0.0.1:8080/"]
    report = subprocess.check_output(server + load, env=environment, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    return float(re.search(r"Requests/sec: *(\S+)", report)[1])


def epoch_seconds(environment: dict, args: argparse.Namespace) -> float:
    command = ["luajit", HERE.parent / "training/training.lua", "fashion", args.data, "cpu", "1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    trainers = [subprocess.Popen(command, env=environment, **pipes) for _ in range(CORES)]
    for trainer in trainers:
        trainer.stdout.readline()  # it has loaded the data
    start = time.monotonic()
    for trainer in trainers:
        print("epoch", file=trainer.stdin, flush=True)
    if not all(trainer.stdout.readline() for trainer in trainers):
        raise SystemExit("a training process has failed")
    seconds = time.monotonic() - start
    for trainer in trainers:
        trainer.communicate()
    return seconds


def compare(title: str, measure: Callable, args: argparse.Namespace) -> None:
    turns = in_turns([DEFAULT, ONE_THREAD], args.rounds, lambda setting: measure(setting, args))
    default, one_thread = map(statistics.median, turns)
    table.row(title, f"{default:.4g}", f"{one_thread:.4g}", f"{default / one_thread:.2f}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--data", default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--rounds", type=positive, default=5, help="the turns of each setting")
    parser.add_argument("--seconds", type=positive, default=2, help="how long nginx is under load")
    args = parser.parse_args()
    table.heading("Case", "Default", "One thread each", "Ratio")
    compare(f"nginx with {CORES} workers, requests a second", requests_per_second, args)
    compare(f"{CORES} training processes, seconds for an epoch", epoch_seconds, args)


if __name__ == "__main__":
    main()

"""The libraries of a benchmark. Each runs in a process of its own, and they take turns.

A request is a line of tab-separated words, and so is its answer. serve.lua and peer.py answer them.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from bench.harness.process import Process


class Contestant:
    def __init__(self, name: str, command: list) -> None:
        self.name = name
        self.process = Process(command)
        self.version = self.process.greeting

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def ask(self, *words: object) -> list[str]:
        answer = self.process.ask("\t".join(map(str, words)))
        return [word for word in answer.split("\t") if word]

    def numbers(self, *words: object) -> np.ndarray:
        return np.array(self.ask(*words), float)


@contextmanager
def started(commands: dict[str, list]) -> Iterator[list[Contestant]]:
    with ExitStack() as stack:
        contestants = []
        for name, command in commands.items():
            contestants.append(Contestant(name, [str(word) for word in command]))
            stack.callback(contestants[-1].process.kill)
        print(", ".join(str(one) for one in contestants if one.version), end="\n\n")
        yield contestants


def lumat_and_pytorch(*lua_arguments: object) -> dict[str, list]:
    """The commands for the Lua file beside the running script, and for that script with --serve."""
    return {
        "lumat": ["luajit", Path(sys.argv[0]).with_suffix(".lua"), *lua_arguments],
        "PyTorch": [sys.executable, *sys.argv, "--serve"],
    }


def ask_with_file(
    contestants: list[Contestant], request: str, *words: object, **arrays: object
) -> None:
    """Asks each in turn, with the path of one .npz file, which starts out with those arrays."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arrays.npz")
        np.savez(path, **arrays)
        for contestant in contestants:
            contestant.ask(request, path, *words)


def in_turns(sides: Sequence, turns: int, measure: Callable) -> list[list]:
    """Each side's measurements. Every other turn is in reverse, so that none always goes first."""
    results = [(side, []) for side in sides]
    for turn in range(turns):
        for side, measurements in reversed(results) if turn % 2 else results:
            measurements.append(measure(side))
    return [measurements for _, measurements in results]


def times_in_turns(
    contestants: list[Contestant], turns: int, calls: int, *request: str
) -> np.ndarray:
    """A row of seconds for each. "REQUEST... COUNT" gives the seconds of each of so many calls."""
    # The first call of a turn finds the other library's data in the cache.
    times = in_turns(contestants, turns, lambda one: one.numbers(*request, calls + 1)[1:])
    return np.reshape(times, (len(contestants), -1))

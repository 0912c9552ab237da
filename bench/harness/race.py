"""Times each way in which each library does an operation. The contestants answer these requests:

load PATH WORD...                   takes the inputs from a file
forms OPERATION                     the names of the ways to do it
sample OPERATION FORM POSITION...   those elements of the result, counted from 0 along rows
time OPERATION FORM COUNT           the seconds per call, after one call to warm up
"""

import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bench.harness import agreement
from bench.harness.contestants import Contestant

# A shared machine changes speed within a second. Many short turns give everyone the same mix.
BATCH_SECONDS = 0.01
# A form that is this much slower than another cannot be the best.
HOPELESS = 3


@dataclass
class Entry:
    """One contestant's one way of doing an operation."""

    contestant: Contestant
    operation: str
    form: str
    times: list[float] = field(default_factory=list)

    def sample(self, positions: Iterable[int]) -> np.ndarray:
        return self.contestant.numbers("sample", self.operation, self.form, *positions)

    def time(self, count: int) -> float:
        return float(self.contestant.ask("time", self.operation, self.form, count)[0])

    @cached_property
    def estimate(self) -> float:
        first = self.time(1)
        return self.time(int(BATCH_SECONDS / 10 / first) + 1) if first < BATCH_SECONDS else first

    def median(self) -> float:
        return statistics.median(self.times)

    def is_peer(self) -> bool:
        return self.contestant.name not in ("lumat", "plain")

    def is_pytorch(self) -> bool:
        return self.contestant.name == "PyTorch"


def entries_for(contestants: list[Contestant], operation: str) -> list[Entry]:
    return [Entry(c, operation, form) for c in contestants for form in c.ask("forms", operation)]


def check_samples(entries: list[Entry], positions: list[int], tolerance: float) -> None:
    """Compares those elements of everyone's result with the first entry's, which is lumat's."""
    ours, *theirs = (entry.sample(positions) for entry in entries)
    for values in theirs:
        agreement.check(entries[0].operation, ours, values, tolerance)


def without_hopeless(entries: list[Entry]) -> list[Entry]:
    """Leaves out the peers' slow forms, but never PyTorch's best."""
    best = min(entry.estimate for entry in entries if entry.is_peer())
    torch_best = min(entry.estimate for entry in entries if entry.is_pytorch())
    return [
        entry
        for entry in entries
        if not entry.is_peer()
        or entry.estimate < HOPELESS * (torch_best if entry.is_pytorch() else best)
    ]


def race(
    entries: list[Entry], rounds: int, seconds: float = 0, batch_seconds: float = BATCH_SECONDS
) -> None:
    """Adds to the entries' times, for at least so many rounds and seconds."""
    runners = [(entry, int(batch_seconds / entry.estimate) + 1) for entry in entries]
    end = time.monotonic() + seconds
    while len(entries[0].times) < rounds or time.monotonic() < end:
        for entry, count in runners:
            entry.times.append(entry.time(count))
        runners.reverse()


def best_peer(entries: list[Entry]) -> Entry:
    return min((entry for entry in entries if entry.is_peer() and entry.times), key=Entry.median)

"""A peer's side of a benchmark, which answers the requests of contestants.py and race.py."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Forms = dict[str, dict[str, Callable[[], Any]]]


@dataclass
class Peer:
    version: str
    forms_for: Callable[[Any], Forms]
    wait: Callable[[], Any] = lambda: None

    def clock(self) -> float:
        self.wait()
        return time.perf_counter()

    def seconds_per_call(self, call: Callable, count: int) -> float:
        call()
        start = self.clock()
        for _ in range(count):
            call()
        return (self.clock() - start) / count

    def seconds_of_each(self, call: Callable, count: int) -> list[float]:
        times = [self.clock()]
        for _ in range(count):
            call()
            times.append(self.clock())
        return np.diff(times).tolist()

    def answer(self, **requests: Callable) -> None:
        """Calls each request's function with its words. That returns a list, or nothing."""
        print(self.version, flush=True)
        for line in sys.stdin:
            request, *words = line.rstrip("\n").split("\t")
            print(*requests[request](*words) or [], sep="\t", flush=True)


def pytorch_on(device: str, forms_for: Callable[[Any], Forms] = dict) -> Peer:
    import torch

    version = f"{torch.__version__} ({torch.get_num_threads()} threads)"
    module = torch.get_device_module(device)
    return Peer(version, forms_for, lambda: module.synchronize(device))


def serve(peer: Peer, read: Callable = lambda path: dict(np.load(path))) -> None:
    """Takes part in races. `read` turns the words of a load into the argument of forms_for."""
    forms: Forms = {}

    def load(*words: str) -> None:
        forms.clear()  # frees the last inputs first
        forms.update(peer.forms_for(read(*words)))

    def sample(operation: str, form: str, *positions: str) -> list[float]:
        result = forms[operation][form]().reshape(-1)
        return [float(result[int(position)]) for position in positions]

    def time_form(operation: str, form: str, count: str) -> list[float]:
        return [peer.seconds_per_call(forms[operation][form], int(count))]

    peer.answer(load=load, forms=forms.get, sample=sample, time=time_form)

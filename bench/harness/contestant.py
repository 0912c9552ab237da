"""One peer in a process of its own. core.py describes the requests that it answers."""

import sys
import time
from collections.abc import Callable

import numpy as np

from bench.core.peers import PEERS, Forms, Peer


def load_idx(path: str, dtype: str, rows: str, cols: str) -> np.ndarray:
    element = np.dtype(np.float32 if dtype == "float" else np.float64)
    stored = np.fromfile(path, element.newbyteorder(">"), offset=12)
    return stored.astype(element).reshape(int(rows), int(cols))


def serve(peer: Peer, load: Callable) -> None:
    forms: Forms = {}
    print(peer.version, flush=True)
    for line in sys.stdin:
        request, *words = line.rstrip("\n").split("\t")
        answer = []
        if request == "load":
            forms = {}  # frees the last matrix first
            forms = peer.forms_for(load(*words))
        elif request == "forms":
            answer = list(forms.get(words[0], []))
        elif request == "sample":
            result = forms[words[0]][words[1]]().reshape(-1)
            answer = [float(result[int(position)]) for position in words[2:]]
            del result
        elif request == "time":
            call, count = forms[words[0]][words[1]], int(words[2])
            call()
            peer.wait()
            start = time.perf_counter()
            for _ in range(count):
                call()
            peer.wait()
            answer = [(time.perf_counter() - start) / count]
        print(*answer, sep="\t", flush=True)


if __name__ == "__main__":
    serve(PEERS[sys.argv[1]](sys.argv[2]), load_idx)

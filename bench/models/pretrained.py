"""What the benchmarks of pretrained models share."""

import json
import os
from pathlib import Path

from bench.harness.process import Process

# The text is in English, and on every Debian system.
TEXT = Path("/usr/share/common-licenses/GPL-3")


def folder_of(name: str) -> Path:
    """Where scripts/fetch-model puts that model."""
    folder = Path(os.environ.get("LUMAT_MODELS") or ".") / name
    if not folder.is_dir():
        raise SystemExit(f"there is no {folder}; run: scripts/fetch-model {name}")
    return folder


def prose() -> str:
    return " ".join(TEXT.read_text().split())


class Server(Process):
    """A process that takes a word and a JSON value, and answers with a JSON value."""

    def call(self, request: str, value: object) -> object:
        return json.loads(self.ask(f"{request}\t{json.dumps(value)}"))

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


def lumat_with(name: str, weights: str) -> Server:
    return Server(["luajit", Path(__file__).with_name("models.lua"), folder_of(name), weights])

"""What the benchmarks of pretrained models share."""

import json
import subprocess
import sys
from pathlib import Path

from bench.harness.process import Process

# The text is in English, and on every Debian system.
TEXT = Path("/usr/share/common-licenses/GPL-3")


def folder_of(name: str) -> Path:
    """Where lumat finds that model."""
    find = 'io.write(require("lumat.models").find(io.read()))'
    found = subprocess.run(["luajit", "-e", find], input=name, capture_output=True, text=True)
    if found.returncode != 0:
        raise SystemExit(found.stderr.partition("\n")[0])
    return Path(found.stdout)


def prose() -> str:
    return " ".join(TEXT.read_text().split())


def paragraphs() -> list[str]:
    return [" ".join(text.split()) for text in TEXT.read_text().split("\n\n")]


class Server(Process):
    """A process that takes a word and a JSON value, and answers with a JSON value."""

    def call(self, request: str, value: object) -> object:
        return json.loads(self.ask(f"{request}\t{json.dumps(value)}"))

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


def lumat_with(model: str | Path, *weights: str) -> Server:
    """For a model's name, or its file."""
    path = model if isinstance(model, Path) else folder_of(model)
    return Server(["luajit", Path(__file__).with_name("models.lua"), path, *weights])


def peer(*arguments: object) -> Server:
    return Server([sys.executable, Path(__file__).with_name("model_peers.py"), *arguments])

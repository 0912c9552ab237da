"""Runs examples/nginx from its own configuration, for the benchmarks beside this file."""

import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORDS = re.findall(r"[a-z]+", Path("/usr/share/common-licenses/GPL-3").read_text())


@dataclass
class Gateway:
    master: int
    port: int

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def ask(self, path: str, body: object = None) -> tuple[int, str]:
        """The status and the answer. A body that is not text is sent as JSON."""
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET" if text is None else "POST", path, text)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def processes(self) -> list[Path]:
        workers = Path(f"/proc/{self.master}/task/{self.master}/children").read_text().split()
        return [Path(f"/proc/{pid}") for pid in (self.master, *workers)]

    def megabytes(self) -> float:
        """Of all nginx's processes, with each shared page counted once."""
        reports = [(process / "smaps_rollup").read_text() for process in self.processes()]
        return sum(int(re.search(r"Pss_Anon: *(\d+)", report)[1]) for report in reports) / 1024

    def open_files(self) -> int:
        return sum(len(os.listdir(process / "fd")) for process in self.processes())


def chat_request(text: str, **options: object) -> dict:
    return {"messages": [{"role": "user", "content": text}], **options}


@contextlib.contextmanager
def running() -> Iterator[Gateway]:
    """With private modules and a free port. The models may still be loading."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "build").mkdir()
        (folder / "examples").symlink_to(ROOT / "examples")
        for source in (ROOT / "examples/nginx").glob("*.conf"):
            text = source.read_text().replace(":8080", f":{port}")
            text = text.replace("/usr/lib/nginx/modules", os.environ["LUMAT_NGINX_MODULES"])
            (folder / source.name).write_text(text)
        command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        command += ["-g", "user root;"] if os.geteuid() == 0 else []
        with subprocess.Popen(command) as server:
            try:
                while not (folder / "build/nginx.pid").exists():
                    if server.poll() is not None:
                        raise SystemExit("nginx did not start")
                    time.sleep(0.02)
                yield Gateway(server.pid, port)
            finally:
                server.terminate()

"""Sends examples/nginx texts of many lengths, and fails if its memory grows.

It needs the model all-MiniLM-L6-v2.
"""

import argparse
import http.client
import json
import os
import random
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORDS = (ROOT / "README.md").read_text().split()
WORKERS, REPORTS = 2, 10


def start_nginx(folder: Path, port: int) -> subprocess.Popen:
    """Runs the example's own configuration, with private modules and a free port."""
    (folder / "build").mkdir()
    (folder / "examples").symlink_to(ROOT / "examples")
    for source in (ROOT / "examples/nginx").glob("*.conf"):
        text = source.read_text().replace(":8080", f":{port}").replace(" auto;", f" {WORKERS};")
        text = text.replace("/usr/lib/nginx/modules", os.environ["LUMAT_NGINX_MODULES"])
        (folder / source.name).write_text(text)
    server = subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
    while not (folder / "build/nginx.pid").exists():
        if server.poll() is not None:
            raise SystemExit("nginx did not start")
        time.sleep(0.02)
    return server


def megabytes_of(master: int) -> float:
    """Of all nginx's processes, with each shared page counted once."""
    workers = Path(f"/proc/{master}/task/{master}/children").read_text().split()
    reports = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in (master, *workers)]
    return sum(int(re.search(r"Pss_Anon: *(\d+)", report)[1]) for report in reports) / 1024


def send(port: int, dice: random.Random) -> None:
    texts = [" ".join(dice.sample(WORDS, dice.randint(1, 8))) for _ in range(dice.randint(1, 2))]
    is_valid = dice.random() < 0.95
    body = json.dumps({"input": texts})
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/v1/embeddings", body if is_valid else body[:-1])
    answer = json.load(connection.getresponse())
    connection.close()
    if len(answer.get("data", [])) != (len(texts) if is_valid else 0):
        raise SystemExit(f"{body} got {answer}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=10000)
    parser.add_argument("--most-growth", type=float, default=2, help="in MB, in the second half")
    args = parser.parse_args()
    batch = args.requests // REPORTS
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    dice, sizes = random.Random(0), []
    with tempfile.TemporaryDirectory() as folder, start_nginx(Path(folder), port) as server:
        try:
            for report in range(1, REPORTS + 1):
                for _ in range(batch):
                    send(port, dice)
                sizes.append(megabytes_of(server.pid))
                print(f"{report * batch} requests: {sizes[-1]:.1f} MB", flush=True)
        finally:
            server.terminate()
    if sizes[-1] > max(sizes[: REPORTS // 2]) + args.most_growth:
        raise SystemExit("memory grew in the second half")


if __name__ == "__main__":
    main()

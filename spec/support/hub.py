"""hub.py FOLDER FAULT,... COMMAND...: runs a command beside a model hub on loopback.

The files in FOLDER are the models owner/tiny and other/tiny, with a + in a name for a /. Weights
are served by a redirection, as on the hub, and suffer most faults. Each download of them is
printed. With the fault `changes`, main moves on to other files once the weights have been sent.
"""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

FOLDER, FAULTS, COMMAND = Path(sys.argv[1]), sys.argv[2].split(","), sys.argv[3:]
BYTES_BEFORE_BREAK = 1000


class Hub(BaseHTTPRequestHandler):
    has_changed = False

    def log_message(self, *_: object) -> None:
        pass

    def answer(self, status: int, headers: dict | None = None, body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def send_weights(self, data: bytes) -> None:
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if self.command == "GET":
            print("weights from", start, flush=True)
            Hub.has_changed = "changes" in FAULTS
        if "no-ranges" in FAULTS:
            start = 0
        headers = {"Content-Length": len(data) - start, "ETag": '"' + "0" * 64 + '"'}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        body = data[start:]
        if "breaks" in FAULTS:
            body = body[:BYTES_BEFORE_BREAK]
        elif "damages" in FAULTS:
            body = b"?" + body[1:]
        self.answer(206 if start else 200, headers, body)

    def do_GET(self) -> None:
        model, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        path = FOLDER / name.replace("/", "+")
        is_shut = "gated" in FAULTS and self.headers["Authorization"] != "Bearer open-sesame"
        if is_shut or model not in ("owner/tiny", "other/tiny", "storage"):
            return self.answer(401)
        if "busy" in FAULTS and name == "tokenizer.json":
            return self.answer(503)
        if not path.is_file():
            return self.answer(404)
        data = path.read_bytes()
        if model == "storage":
            return self.send_weights(data)
        is_later = Hub.has_changed and revision == "main"
        data += b" " if is_later else b""
        headers = {} if "no-commit" in FAULTS else {"X-Repo-Commit": "ab"[is_later] * 40}
        weak = "W/" if "weak" in FAULTS else ""
        if name.endswith(".safetensors"):
            checksum = f'{weak}"{hashlib.sha256(data).hexdigest()}"'
            location = f"/storage/resolve/main/{name}"
            return self.answer(302, headers | {"Location": location, "X-Linked-ETag": checksum})
        checksum = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
        return self.answer(200, headers | {"ETag": f'{weak}"{checksum}"'}, data)

    do_HEAD = do_GET


server = HTTPServer(("127.0.0.1", 0), Hub)
threading.Thread(target=server.serve_forever, daemon=True).start()
settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
sys.exit(subprocess.call(COMMAND, env=os.environ | settings))

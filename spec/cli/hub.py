"""hub.py FOLDER FAULT,... COMMAND...: runs a command beside a model hub on loopback.

The files in FOLDER are the models owner/tiny and other/tiny, with a + in a name for a /. As on the
hub, weights come from another server, to which it redirects. They suffer most faults, and each
download of them is printed. So is a token that reaches that server.
"""

import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

FOLDER, FAULTS, COMMAND = Path(sys.argv[1]), sys.argv[2].split(","), sys.argv[3:]
BYTES_BEFORE_BREAK = 1000
FILES = {path.name.replace("+", "/"): path.read_bytes() for path in FOLDER.iterdir()}
COMMIT = hashlib.sha1(repr(sorted(FILES.items())).encode()).hexdigest()


def is_large(name: str) -> bool:
    return name.endswith((".safetensors", ".gguf"))


def git_checksum(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def tree_entry(name: str, data: bytes) -> dict:
    entry = {"type": "file", "path": name, "size": len(data), "oid": git_checksum(data)}
    lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 1}
    return entry | ({"lfs": lfs} if is_large(name) else {})


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def answer(self, status: int, headers: dict | None = None, body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self) -> None:
        self.do_GET()


class Storage(Handler):
    def do_GET(self) -> None:
        data, start = FILES[self.path[1:]], int(self.headers.get("Range", "bytes=0-")[6:-1])
        print(f"weights from {start}\n", end="", flush=True)
        if self.headers["Authorization"]:
            print("the storage got a token", flush=True)
        start = 0 if "no-ranges" in FAULTS else start
        body = data[start:] + (b"more" if "overruns" in FAULTS else b"")
        headers = {"Content-Length": len(body), "ETag": '"' + "0" * 64 + '"'}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        if "breaks" in FAULTS:
            body = body[:BYTES_BEFORE_BREAK]
        elif "stalls" in FAULTS:
            body = body[: len(body) // 2]
        elif "damages" in FAULTS:
            body = b"?" + body[1:]
        time.sleep(0.3 if "slow" in FAULTS else 0)
        self.answer(206 if start else 200, headers, body)
        time.sleep(100 if "stalls" in FAULTS else 0)


class Hub(Handler):
    def send_file(self, name: str) -> None:
        if "busy" in FAULTS and name == "tokenizer.json":
            return self.answer(503)
        if name not in FILES:
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        data, headers = FILES[name], {"X-Repo-Commit": COMMIT}
        weak = "W/" if "weak" in FAULTS else ""
        if is_large(name):
            checksum = "../../../x" if "odd-etag" in FAULTS else hashlib.sha256(data).hexdigest()
            place = "file:///" if "to-file" in FAULTS else f"{STORAGE}/{name}"
            linked = {"X-Linked-ETag": f'{weak}"{checksum}"', "X-Linked-Size": len(data)}
            return self.answer(302, headers | linked | {"Location": place})
        return self.answer(200, headers | {"ETag": f'{weak}"{git_checksum(data)}"'}, data)

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if "/old/tiny/" in path:
            return self.answer(307, {"Location": path.replace("/old/", "/owner/")})
        owner, model, action, revision, *name = path.removeprefix("/api/models").split("/")[1:]
        is_shut = "gated" in FAULTS and self.headers["Authorization"] != "Bearer open-sesame"
        if is_shut or owner not in ("owner", "other") or model != "tiny":
            return self.answer(401)
        if unquote(revision) not in ("main", "refs/pr/1", COMMIT):
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if action == "resolve":
            return self.send_file("/".join(name))
        if action == "tree":
            return self.answer(
                200, {}, json.dumps([tree_entry(*f) for f in FILES.items()]).encode()
            )
        commit = "../../../x" if "odd-commit" in FAULTS else COMMIT
        listing = {"id": model, "sha": commit, "siblings": [{"rfilename": name} for name in FILES]}
        return self.answer(200, {}, json.dumps(listing).encode())


def serve(handler: type) -> str:
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


STORAGE = serve(Storage)
settings = {"HF_ENDPOINT": serve(Hub), "no_proxy": "127.0.0.1"}
sys.exit(subprocess.call(COMMAND, env=os.environ | settings))

"""What huggingface_hub makes of the cache. lumat has fetched owner/tiny, and not other/tiny."""

import subprocess
import sys
from pathlib import Path

from huggingface_hub import (
    constants,
    hf_hub_download,
    scan_cache_dir,
    snapshot_download,
    try_to_load_from_cache,
)
from huggingface_hub.file_download import _CACHED_NO_EXIST
from huggingface_hub.utils import WeakFileLock


def links_in(snapshot: Path) -> dict:
    paths = filter(Path.is_symlink, snapshot.rglob("*"))
    return {path.relative_to(snapshot): path.readlink() for path in paths}


def lumat(*arguments: str) -> subprocess.Popen:
    return subprocess.Popen(["lumat", *arguments], stdin=subprocess.DEVNULL)


own = Path(snapshot_download("owner/tiny", local_files_only=True))
assert own == Path(sys.argv[1]).resolve()
assert hf_hub_download("owner/tiny", "model.safetensors", local_files_only=True)
assert try_to_load_from_cache("owner/tiny", "chat_template.jinja") is _CACHED_NO_EXIST
assert not scan_cache_dir().warnings

print("a part", flush=True)
snapshot_download("other/tiny", ignore_patterns="modules.json")
assert lumat("embed", "other/tiny").wait() == 1

print("the rest", flush=True)
theirs = Path(snapshot_download("other/tiny"))
assert links_in(own) == links_in(theirs)
assert lumat("embed", "other/tiny").wait() == 0
assert lumat("fetch", "other/tiny").wait() == 0
snapshot_download("owner/tiny")

print("locked", flush=True)
blob = (own / "model.safetensors").resolve()
blob.unlink()
with WeakFileLock(Path(constants.HF_HUB_CACHE, ".locks/models--owner--tiny", blob.name + ".lock")):
    fetch = lumat("fetch", "owner/tiny")
    while f" -> FLOCK  ADVISORY  WRITE {fetch.pid} " not in Path("/proc/locks").read_text():
        assert fetch.poll() is None
    print("unlocked", flush=True)
assert fetch.wait() == 0

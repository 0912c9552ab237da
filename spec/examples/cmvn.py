"""`cmvn.py FOLDER PRELOAD` pipes an archive through cmvn.lua, and checks it with kaldiio."""

import os
import subprocess
import sys

import kaldiio
import numpy as np

CMVN = f"LD_PRELOAD='{sys.argv[2]}' luajit {os.path.abspath('examples/cmvn.lua')} --device cpu"
os.chdir(sys.argv[1])
random = np.random.default_rng(1)
features = {f"u{k}": random.normal(k, 3, (50 + 400 * k, 13)).astype("f4") for k in range(5)}
everything = np.concatenate(list(features.values()), dtype="f8")
kaldiio.save_ark("feats.ark", features)
subprocess.run(["gzip", "feats.ark"], check=True)

for options in ("", "--save-stats global.cmvn --kaldi-stats"):
    pipeline = f"gunzip -c feats.ark.gz | {CMVN} ark:- ark:- {options} | gzip > out.gz"
    subprocess.run(["bash", "-o", "pipefail", "-c", pipeline], check=True)
    normalized = dict(kaldiio.ReadHelper("ark:gunzip -c out.gz |"))
    assert list(normalized) == list(features)
    for name, frames in features.items():
        basis = everything if options else frames.astype("f8")
        expected = (frames - basis.mean(0)) / basis.std(0)
        np.testing.assert_allclose(normalized[name], expected, atol=1e-6, equal_nan=False)

sums = [[*everything.sum(0), len(everything)], [*(everything**2).sum(0), 0]]
np.testing.assert_allclose(kaldiio.load_mat("global.cmvn"), sums, rtol=1e-12, equal_nan=False)

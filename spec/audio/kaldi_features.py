"""python kaldi_features.py CASES.json OUT.npz: the features that kaldi-native-fbank computes.

CASES lists objects of a `kind`, a `path`, a `count` of samples to use, and lumat's `opts`.
"""

import json
import sys
import wave
from pathlib import Path

import kaldi_native_fbank as kaldi
import numpy as np

KINDS = {
    "fbank": (kaldi.FbankOptions, kaldi.OnlineFbank),
    "mfcc": (kaldi.MfccOptions, kaldi.OnlineMfcc),
}
KALDI_NAMES = {
    "rate": "samp_freq",
    "bins": "num_bins",
    "ceps": "num_ceps",
    "frame_length": "frame_length_ms",
    "frame_shift": "frame_shift_ms",
    "preemphasis": "preemph_coeff",
    "window": "window_type",
}


def features(kind: str, path: str, count: int, opts: dict) -> np.ndarray:
    make_options, make_computer = KINDS[kind]
    options = make_options()
    options.frame_opts.dither = 0
    for key, value in opts.items():
        name = KALDI_NAMES.get(key, key)
        parts = (options.frame_opts, options.mel_opts, options)
        setattr(next(part for part in parts if hasattr(part, name)), name, value)
    with wave.open(path) as file:
        samples = np.frombuffer(file.readframes(count), np.int16)
    computer = make_computer(options)
    computer.accept_waveform(options.frame_opts.samp_freq, samples.tolist())
    computer.input_finished()
    return np.stack([computer.get_frame(k) for k in range(computer.num_frames_ready)])


cases = json.loads(Path(sys.argv[1]).read_text())
np.savez(sys.argv[2], **{str(k): features(**case) for k, case in enumerate(cases, 1)})

"""Times Whisper on five LibriVox recordings, from the file to the text.

The peer is transformers, or with --weights q8 faster-whisper in int8 with one beam. Each library
runs in a process of its own, and they take turns. With --minutes, lumat transcribes the recordings
repeated to that length, and to a fifth of it.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np

from bench.harness.process import Process
from bench.models.pretrained import folder_of

RECORDINGS = sorted(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav"))
RATE = 16000

# From the samples and the language, if it is given, to the text.
Transcriber = Callable[[np.ndarray, str | None], str]


def read_bytes(path: Path | str) -> bytes:
    with wave.open(str(path)) as file:
        return file.readframes(file.getnframes())


def in_transformers(folder: str) -> tuple[str, Transcriber]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder).eval()
    processor = transformers.WhisperProcessor.from_pretrained(folder)

    def text_of(samples: np.ndarray, language: str | None) -> str:
        features = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features
        ids = model.generate(features, language=language)
        return processor.decode(ids[0], skip_special_tokens=True)

    return f"transformers {transformers.__version__}", text_of


def faster_whisper(folder: str) -> tuple[str, Transcriber]:
    from faster_whisper import WhisperModel, __version__

    with tempfile.TemporaryDirectory() as converted:
        command = [sys.executable, "-Wignore", "-m", "ctranslate2.converters.transformers"]
        command += ["--model", folder, "--force", "--output_dir", converted]
        subprocess.run([*command, "--copy_files", "tokenizer.json"], check=True, stdout=sys.stderr)
        model = WhisperModel(converted, "cpu", compute_type="int8", cpu_threads=os.cpu_count())

    def text_of(samples: np.ndarray, language: str | None) -> str:
        segments, _ = model.transcribe(
            samples, language, beam_size=1, temperature=0, without_timestamps=True
        )
        return "".join(segment.text for segment in segments)

    return f"faster-whisper {__version__}", text_of


def serve(name: str, text_of: Transcriber) -> None:
    print(name, flush=True)
    for line in sys.stdin:
        _, path, *language = line.strip().split("\t")
        start = time.perf_counter()
        samples = np.frombuffer(read_bytes(path), np.int16) / np.float32(32768)
        text = text_of(samples, language[0] if language else None)
        print(time.perf_counter() - start, text, sep="\t", flush=True)


def transcribe(process: Process, path: Path | str, language: str = "") -> tuple[float, str]:
    seconds, text = process.ask(f"transcribe\t{path}\t{language}").split("\t")
    return float(seconds), text


def words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower().replace("mr.", "mister"))


def peak_megabytes(process: Process) -> float:
    status = Path(f"/proc/{process.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def race(ours: Process, peer: Process, rounds: int, must_agree: bool) -> None:
    said = words(re.sub(r"<.*?>|\(.*\)", "", RECORDINGS[0].with_name("transcription").read_text()))
    print(f"lumat {ours.greeting}, {peer.greeting}\n")
    print(
        "| Language | lumat | Peer | Ratio | Word errors | The peer's |\n|---|--:|--:|--:|--:|--:|"
    )
    for process in (ours, peer):
        transcribe(process, RECORDINGS[0])
    for language in ("", "en"):
        turns = [
            [[transcribe(side, path, language) for side in (ours, peer)] for path in RECORDINGS]
            for _ in range(rounds)
        ]
        mine, theirs = (median(sum(pair[k][0] for pair in turn) for turn in turns) for k in (0, 1))
        texts = [" ".join(pair[k][1] for pair in turns[0]) for k in (0, 1)]
        if must_agree and texts[0] != texts[1]:
            sys.exit(f"the texts differ: {turns[0]}")
        cells = f"{mine:.2f} s | {theirs:.2f} s | {theirs / mine:.2f}"
        errors = " | ".join(f"{word_error_rate(said, words(text)):.1%}" for text in texts)
        print(f"| {language or 'detected'} | {cells} | {errors} |", flush=True)
    print(f"\nPeak memory: {peak_megabytes(ours):.0f} MB and {peak_megabytes(peer):.0f} MB")


def endure(ours: Process, minutes: float) -> None:
    sound = b"".join(read_bytes(path) for path in RECORDINGS)
    spoken = [word for path in RECORDINGS for word in words(transcribe(ours, path)[1])]
    print("| Minutes | Time | Peak memory | Word errors |\n|--:|--:|--:|--:|")
    for length in (minutes / 5, minutes):
        repeats = math.ceil(length * 60 * 2 * RATE / len(sound))
        with tempfile.NamedTemporaryFile(suffix=".wav") as temporary:
            with wave.open(temporary.name, "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes(sound * repeats)
            seconds, text = transcribe(ours, temporary.name)
        errors = word_error_rate(spoken * repeats, words(text))
        print(f"| {length:g} | {seconds:.1f} s | {peak_megabytes(ours):.0f} MB | {errors:.1%} |")


def word_error_rate(expected: list[str], found: list[str]) -> float:
    distances = list(range(len(found) + 1))
    for word in expected:
        above, distances = distances, [distances[0] + 1]
        for k, other in enumerate(found):
            distances.append(min(above[k] + (word != other), above[k + 1] + 1, distances[k] + 1))
    return distances[-1] / len(expected)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=folder_of, help="a Whisper model")
    parser.add_argument("--weights", default="float", help="the format of lumat's weights")
    parser.add_argument("--rounds", type=int, default=3, help="the turns of each")
    parser.add_argument("--minutes", type=float, help="the length of a long recording")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve(*(faster_whisper if args.weights == "q8" else in_transformers)(args.model))
    if not RECORDINGS:
        sys.exit("the recordings are missing; install the package pocketsphinx-testdata")
    with ExitStack() as stack:
        ours = Process(["luajit", Path(__file__).with_suffix(".lua"), args.model, args.weights])
        stack.callback(ours.kill)
        if args.minutes:
            return endure(ours, args.minutes)
        peer = Process([sys.executable, __file__, "--serve", *sys.argv[1:]])
        stack.callback(peer.kill)
        race(ours, peer, args.rounds, must_agree=args.weights == "float")


if __name__ == "__main__":
    main()

"""Times an encoder beside ONNX Runtime, in float or with both quantized to 8 bits.

ONNX Runtime's time leaves out tokenizing and pooling, and lumat's includes them. A request is a
word and a JSON value:

    embed TEXTS                  a vector for each text
    time_embed {texts, count}    the seconds that each of so many calls took
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from onnxruntime.quantization import quantize_dynamic
from tokenizers import Tokenizer

from bench.harness.contestants import in_turns
from bench.harness.options import positive
from bench.models.pretrained import Server, folder_of, lumat_with, paragraphs, peer, prose

# Texts, tokens in each, and calls in a turn.
CASES = [(1, 10, 20), (32, 32, 3), (8, 128, 3)]


def texts_of(tokenizer: Tokenizer, count: int, tokens: int) -> list[str]:
    """Texts that have exactly so many tokens, with the two special ones."""
    words = [word for word in prose().lower().split() if len(tokenizer.encode(word)) == 3]
    return [" ".join(words[k * tokens :][: tokens - 2]) for k in range(count)]


def cosines(server: Server, texts: list[str], wanted: np.ndarray) -> np.ndarray:
    found = np.concatenate([server.call("embed", [text]) for text in texts])
    return (found * wanted).sum(1) / np.linalg.norm(found, axis=1) / np.linalg.norm(wanted, axis=1)


def compare(args: argparse.Namespace, onnx: Path) -> None:
    path = folder_of(args.model) / "tokenizer.json"
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    texts = [text for text in paragraphs() if len(tokenizer.encode(text)) <= 128]
    with lumat_with(args.model, "float") as exact:
        wanted = np.array(exact.call("embed", texts))
    with lumat_with(args.model, args.weights) as ours, peer("onnx", onnx, path) as theirs:
        for server in (ours, theirs):
            found = cosines(server, texts, wanted)
            print(f"{server.greeting}: cosine {found.mean():.5f}, at least {found.min():.5f}")
            if not found.mean() > (1 - 1e-6 if args.weights == "float" else 0.5):
                sys.exit("these are not the same embeddings")
        print("\n| Texts × tokens | lumat | ONNX Runtime | Speed-up |\n|---|--:|--:|--:|")
        for count, tokens, calls in CASES:
            job = {"texts": texts_of(tokenizer, count, tokens), "count": calls}
            answers = in_turns(
                [ours, theirs], args.turns, lambda one, job=job: one.call("time_embed", job)
            )
            # The first call of a turn finds the other library's weights in the cache.
            a, b = (1e3 * np.median(np.array(times)[:, 1:]) for times in answers)
            print(f"| {count} × {tokens} | {a:.3g} ms | {b:.3g} ms | {b / a:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("onnx", type=Path, help="the same model in float, as an .onnx file")
    parser.add_argument("--model", default="all-MiniLM-L6-v2")
    parser.add_argument("--weights", choices=["float", "q8"], default="q8")
    parser.add_argument("--turns", type=positive, default=7)
    args = parser.parse_args()
    if args.weights == "float":
        return compare(args, args.onnx)
    with tempfile.TemporaryDirectory() as folder:
        quantize_dynamic(args.onnx, f"{folder}/int8.onnx")
        compare(args, Path(folder, "int8.onnx"))


if __name__ == "__main__":
    main()

"""What the benchmarks' command lines share."""

import argparse


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parser_for(docstring: str, has_device: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=docstring.splitlines()[0])
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    if has_device:
        parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    return parser

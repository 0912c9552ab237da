"""Draws FOLDER/photo.png, and writes what Pillow and PyTorch make of it to FOLDER/chances.npy."""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

sys.path.append("bench/convolution")
from convolution_models import resnet18

WIDTH, HEIGHT = 500, 360


def main(folder: Path, weights: Path) -> None:
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    rings = np.sin(np.hypot(x - 220, y - 170) / 9)
    colours = np.dstack([128 + 90 * rings, 40 + x / 3, 200 - y / 3 + 30 * np.sin(x / 2)])
    photo = Image.fromarray(colours.astype(np.uint8))
    photo.save(folder / "photo.png")

    side = 0.95 * HEIGHT
    box = (WIDTH - side) / 2, (HEIGHT - side) / 2, (WIDTH + side) / 2, (HEIGHT + side) / 2
    planes = [band.convert("F").resize((224, 224), Image.BICUBIC, box) for band in photo.split()]
    pixels = (np.dstack(planes) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    model = resnet18()
    model.load_state_dict(load_file(weights))
    logits = model(torch.from_numpy(pixels).float().permute(2, 0, 1)[None])
    np.save(folder / "chances.npy", logits.softmax(1).detach().numpy())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

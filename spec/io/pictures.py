"""`pictures.py FOLDER` writes pictures there, and in shown.npz what Pillow shows of each."""

import os
import sys

import numpy as np
from PIL import ExifTags, Image, ImageOps

HEIGHT, WIDTH = 19, 26
random = np.random.default_rng(1)
shown = {}


def save(name: str, image: Image.Image, **options: object) -> None:
    image.save(name, **options)
    upright = ImageOps.exif_transpose(Image.open(name))
    if upright.mode == "I;16":  # which Pillow would clip to 8 bits, where viewers scale it
        upright = Image.fromarray(np.rint(np.asarray(upright) / 257).astype("u1"))
    white = Image.new("RGBA", upright.size, "white")
    shown[name] = np.asarray(Image.alpha_composite(white, upright.convert("RGBA")))[..., :3]


os.chdir(sys.argv[1])
noise = Image.fromarray(random.integers(0, 256, (HEIGHT, WIDTH, 4), "u1"))
colour = noise.convert("RGB")
for mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
    save(f"{mode}.png", noise.convert(mode))
save("palette-4-bits.png", colour.quantize(16), bits=4, transparency=3)
save("transparent-colour.png", colour, transparency=colour.getpixel((2, 3)))
save("16-bits.png", Image.fromarray(random.integers(0, 65536, (HEIGHT, WIDTH), "u2")))
save("animated.png", colour, save_all=True, append_images=[ImageOps.invert(colour)])
save("really-png.jpg", colour, format="PNG")

save("grey.jpg", colour.convert("L"))
save("inks.jpg", Image.frombytes("CMYK", noise.size, noise.tobytes()))
save("progressive.jpeg", colour, progressive=True)
save("restarts.JPG", colour, restart_marker_blocks=1)
for subsampling in range(3):
    save(f"subsampling-{subsampling}.jpg", colour, subsampling=subsampling)

for orientation in range(1, 9):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif.update({ExifTags.Base.Make: "camera", ExifTags.Base.Orientation: orientation})
    for extension in ("jpg", "png"):
        save(f"orientation-{orientation}.{extension}", colour, exif=exif)
np.savez("shown.npz", **shown)

"""The other side of peers_spec.lua: `peers.py write FOLDER` and `peers.py check FOLDER`.

Element (i, j) of every matrix, from 0, is 3i - j.
"""

import os
import sys
import zipfile

import gguf
import kaldiio
import numpy as np
import safetensors.numpy

TYPES = "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1".split()


def pattern(rows: int, cols: int, dtype: str) -> np.ndarray:
    return (3 * np.arange(rows)[:, None] - np.arange(cols)).astype(dtype)


def write_gguf() -> None:
    """Random blocks of every format, each with the values that the gguf package reads in it."""
    random, writer = np.random.default_rng(1), gguf.GGUFWriter("all.gguf", "none")
    writer.add_array("words", ["größe", ""])
    writer.add_float32("rate", 0.25)
    for name in "Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q4_K Q5_K Q6_K IQ4_NL F16 BF16".split():
        kind = gguf.GGMLQuantizationType[name]
        values, size = gguf.GGML_QUANT_SIZES[kind]
        blocks = random.integers(256, size=(2 * 7 * 512 // values, size), dtype="u1")
        with np.errstate(all="ignore"):
            finite = np.isfinite(gguf.dequantize(blocks, kind)).all(axis=1)
        rows = blocks[finite][: len(blocks) // 2].reshape(7, -1)
        writer.add_tensor(name, rows, raw_dtype=kind)
        np.save(f"{name}.npy", gguf.dequantize(rows, kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write() -> None:
    write_gguf()
    column = pattern(4, 1, "i8")
    for code in TYPES:
        np.save(f"{code}.npy", column.astype(code))
        np.save(f"{code}-big.npy", column.astype(">" + code))
    safetensors.numpy.save_file(
        {code: column.astype(code) for code in TYPES}, "all.safetensors", {"by": "python"}
    )
    for major in (1, 2, 3):
        with open(f"version{major}.npy", "wb") as file:
            np.lib.format.write_array(file, pattern(4, 3, "f4"), version=(major, 0))
    np.save("tall.npy", np.asfortranarray(pattern(4100, 35, ">i2")))
    np.save("deep.npy", np.asfortranarray(pattern(5, 24, "f8").reshape(5, 2, 3, 4)))
    arrays = {code: column.astype(code) for code in TYPES}
    arrays |= {name: np.load(f"{name}.npy") for name in ("tall", "deep")}
    np.savez("plain.npz", **arrays)
    np.savez_compressed("compressed.npz", **arrays)
    np.savetxt("plain.csv.gz", pattern(4, 3, "f8"), header="a,b,c", delimiter=",", comments="")
    np.savetxt("plain.txt", pattern(4, 3, "f8"), header="a b c")
    np.savetxt("plain.csv", pattern(4, 3, "f8"), header="a,b,c", delimiter=",", comments="")

    entries = {"f": pattern(4, 3, "f4"), "d": pattern(4, 3, "f8"), "v": pattern(1, 5, "f4")[0]}
    kaldiio.save_ark("text.ark", entries, text=True)
    kaldiio.save_ark("binary.ark", {**entries, "i": pattern(1, 5, "i4")[0]}, scp="binary.scp")
    with open("binary.scp") as file:
        absolute = file.read().replace("binary.ark", os.path.abspath("binary.ark"))
    with open("binary.scp", "w") as file:
        file.write(absolute)
    for form, method in {"CM": 2, "CM2": 3, "CM3": 5}.items():
        features = np.random.default_rng(1).normal(size=(40, 6)).astype("f4")
        kaldiio.save_ark(f"{form}.ark", {"x": features}, compression_method=method)
        np.save(f"{form}.npy", dict(kaldiio.load_ark(f"{form}.ark"))["x"])


def assert_same(actual: np.ndarray, expected: np.ndarray) -> None:
    np.testing.assert_array_equal(actual, expected, strict=True)


def check_gguf() -> None:
    reader = gguf.GGUFReader("all.gguf")
    assert reader.fields["words"].contents() == ["größe", "b"]
    assert reader.fields["rate"].types == [gguf.GGUFValueType.FLOAT32]
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    for name, code in {"float": "f4", "double": "f8", "int": "i8"}.items():
        assert_same(tensors[name].data, pattern(5, 3, code))
    assert_same(tensors["bias"].data, pattern(1, 3, "f4")[0])
    padded = np.pad(pattern(5, 40, "f4"), ((0, 0), (0, 24)))
    for name, kind in {"q8": "Q8_0", "q4": "Q4_0"}.items():
        assert tensors[name].tensor_type.name == kind
        values = gguf.dequantize(tensors[name].data, tensors[name].tensor_type)
        assert_same(values[:, :40], np.load(f"{name}.npy"))
        np.testing.assert_allclose(values, padded, atol=0.2 if name == "q8" else 4, equal_nan=False)


def check() -> None:
    check_gguf()
    tensors = safetensors.numpy.load_file("all.safetensors")
    for name, code in {"float": "f4", "double": "f8", "int": "i8"}.items():
        assert_same(np.load(f"{name}.npy"), pattern(5, 3, code))
        assert_same(tensors[name], pattern(5, 3, code))
    assert_same(tensors["bias"], pattern(1, 3, "f4")[0])
    with safetensors.safe_open("all.safetensors", "np") as file:
        assert file.metadata() == {"by": "lumat"}

    for name, method in {"plain": zipfile.ZIP_STORED, "compressed": zipfile.ZIP_DEFLATED}.items():
        with np.load(f"{name}.npz") as arrays:
            assert arrays.files == ["bias", "double", "float", "int"]
            assert {member.compress_type for member in arrays.zip.infolist()} == {method}
            assert_same(arrays["bias"], pattern(1, 3, "f4")[0])
            assert_same(arrays["double"], pattern(5, 3, "f8").reshape(5, 1, 3))
            assert_same(arrays["float"], pattern(5, 3, "f4"))
            assert_same(arrays["int"], pattern(5, 3, "i8"))
    with np.load("odd.npz") as arrays:
        assert_same(arrays["größe"], np.array(2, "i8"))
        assert_same(arrays["view"], pattern(300, 100, "f4")[:, 1:])
    assert np.load("none.npz").files == []

    sevenths = np.load("sevenths.npy")
    assert_same(np.loadtxt("sevenths.csv", delimiter=",", skiprows=1), sevenths)
    assert_same(np.loadtxt("sevenths.tsv", delimiter="\t"), sevenths)
    assert_same(np.loadtxt("sevenths.txt"), sevenths)

    for entries in (dict(kaldiio.load_ark("binary.ark")), kaldiio.load_scp("binary.scp")):
        assert_same(entries["float"], pattern(5, 3, "f4"))
        assert_same(entries["double"], pattern(5, 3, "f8"))
        assert_same(entries["alignment"], pattern(1, 3, "i4")[0])
    assert_same(dict(kaldiio.load_ark("text.ark"))["x"], sevenths.astype("f4"))
    assert_same(dict(kaldiio.load_ark("vectors.ark"))["x"], pattern(1, 3, "f4")[0])

    stats = safetensors.numpy.load_file("stats.safetensors")
    assert stats["count"].shape == () and stats["count"] == 5
    offset = stats["sum"] / 5
    np.testing.assert_allclose(stats["pivot"] + offset, sevenths.mean(0), equal_nan=False)
    np.testing.assert_allclose(stats["squares"] / 5 - offset**2, sevenths.var(0), equal_nan=False)
    assert_same(stats["min"], sevenths.min(0))
    assert_same(stats["max"], sevenths.max(0))


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    {"write": write, "check": check}[sys.argv[1]]()

"""Makes GGUF files of SmolLM2-135M-Instruct without lumat, and prints their paths.

The gguf package writes the model in bfloat16, and llama.cpp's quantizer makes the others of that.
"""

import argparse
import json
from pathlib import Path

import gguf
import numpy as np
import safetensors

from bench.models.pretrained import folder_of

MODEL = "SmolLM2-135M-Instruct"
KINDS = ("Q8_0", "Q4_0", "Q4_K_M")


def interleaved(weight: np.ndarray, heads: int) -> np.ndarray:
    """llama.cpp rotates neighbouring rows, and transformers one from each half of a head."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def add_settings(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    file = json.loads((folder / "tokenizer.json").read_text())
    ids, special = file["model"]["vocab"], {token["content"] for token in file["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
    writer.add_token_types([kinds[token in special] for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def convert(folder: Path, path: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    add_settings(writer, config)
    add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    bfloat16 = gguf.GGMLQuantizationType.BF16
    for name, stored in sorted(
        safetensors.deserialize((folder / "model.safetensors").read_bytes())
    ):
        rows = np.frombuffer(stored["data"], "u1").reshape(-1, 2 * stored["shape"][-1])
        layer, new_name = name.split(".")[-2], names.get_name(name, try_suffixes=[".weight"])
        if len(stored["shape"]) == 1:
            writer.add_tensor(new_name, gguf.dequantize(rows, bfloat16)[0])
        else:
            rows = interleaved(rows, heads[layer]) if layer in heads else rows
            writer.add_tensor(new_name, rows, raw_dtype=bfloat16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(source: Path, kind: str, path: Path) -> None:
    import llama_cpp

    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = gguf.LlamaFileType[f"MOSTLY_{kind}"]
    llama_cpp.set_verbose(False)
    if llama_cpp.llama_model_quantize(bytes(source), bytes(path), options) != 0:
        raise SystemExit(f"llama.cpp could not make {path}")


def path_of(kind: str) -> Path:
    """The file of that kind, or of "BF16". It is made at the first call."""
    path = Path(__file__).parents[2] / "build" / "gguf" / f"{MODEL}-{kind}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        if kind == "BF16":
            convert(folder_of(MODEL), partial)
        else:
            quantize(path_of("BF16"), kind, partial)
        partial.rename(path)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kinds", nargs="+", choices=("BF16", *KINDS), default=KINDS)
    for kind in parser.parse_args().kinds:
        print(path_of(kind))

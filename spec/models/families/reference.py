"""What transformers computes, for comparison.lua. Each line of the input is a job, and each line
of the output its result. Ids count from 1 in both."""

import dataclasses
import functools
import json
import sys
import traceback
from unittest import mock

import gguf
import PIL.Image
import safetensors.torch
import torch
import transformers


@functools.lru_cache(maxsize=1)
def loaded(kind: str, folder: str) -> tuple[torch.nn.Module, dict]:
    return getattr(transformers, kind).from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )


def load(job: dict) -> torch.nn.Module:
    return loaded(job["class"], job["folder"])[0].eval()


def batch_of(ids: list[int]) -> torch.Tensor:
    return torch.tensor([ids]) - 1


def pixels_of(job: dict) -> torch.Tensor:
    processor = transformers.AutoImageProcessor.from_pretrained(job["folder"], backend="pil")
    images = [transformers.image_utils.load_image(path) for path in job["images"]]
    return processor(images, return_tensors="pt").pixel_values


def outputs(model: torch.nn.Module, job: dict) -> torch.Tensor:
    """The model's first result, with a row for each token, text or image."""
    if "images" in job:
        return model(pixels_of(job))[0].flatten(0, -2)
    rows = []
    for ids in map(batch_of, job["sequences"]):
        is_target = "source" in job
        result = model(batch_of(job["source"]), decoder_input_ids=ids) if is_target else model(ids)
        rows.append(result[0].flatten(0, -2))
    return torch.cat(rows)


def make(job: dict) -> None:
    """Gives the folder's config.json random weights, and writes it anew."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(job["folder"])
    model = getattr(transformers, job["class"])(config)
    if not getattr(config, "scale_decoder_outputs", True):  # as Flan-T5 has it
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    for name, parameter in model.named_parameters():
        is_gain = parameter.dim() == 1 and "bias" not in name and "gemma" not in config.model_type
        parameter.data = 0.3 * torch.randn(parameter.shape) + is_gain
    model.save_pretrained(job["folder"])


def paint(job: dict) -> list[str]:
    """Writes pictures of these sizes, with noise and hard edges, in turn as PNG and as JPEG."""
    torch.manual_seed(0)
    paths = []
    for k, (height, width) in enumerate(job["sizes"]):
        pixels = (torch.randn(height, width, 3) * 150 + 128).clamp(0, 255).byte()
        paths.append(f"{job['stem']}-{k}.{'jpg' if k % 2 else 'png'}")
        PIL.Image.fromarray(pixels.numpy()).save(paths[-1])
    return paths


def prepare(job: dict) -> None:
    rows = pixels_of(job).permute(0, 2, 3, 1).flatten(1).float()
    safetensors.torch.save_file({"rows": rows.contiguous()}, job["into"])


def run(job: dict) -> dict:
    """Saves the outputs. Returns the names of the tensors that did not fit."""
    rows = outputs(load(job), job).detach()
    safetensors.torch.save_file({"rows": rows.contiguous()}, job["into"])
    return {key: sorted(names) for key, names in loaded(job["class"], job["folder"])[1].items()}


def differentiate(job: dict) -> None:
    """Saves the gradients in place of the weights, and so under the names that files have."""
    model = load(job)
    loaded.cache_clear()
    rows = outputs(model, job)
    weights = torch.arange(1, rows.numel() + 1, dtype=torch.float64).cos()
    (rows.flatten() * weights.float()).mean().backward()
    for parameter in model.parameters():
        parameter.data = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
    model.save_pretrained(job["into"])


def generate(job: dict) -> list[int]:
    """The likeliest tokens, past any end token."""
    model, count = load(job), job["count"]
    config = {"do_sample": False, "max_new_tokens": count, "eos_token_id": None}
    return (model.generate(batch_of(job["ids"]), **config)[0, -count:] + 1).tolist()


def transcribe(job: dict) -> list:
    """Each segment's start, stop and ids of text."""
    model = load(job)
    samples = safetensors.torch.load_file(job["samples"])["samples"][0].numpy()
    seconds, zero = job["window"] // 16000, model.generation_config.no_timestamps_token_id + 1
    extractor = transformers.WhisperFeatureExtractor(
        model.config.num_mel_bins, chunk_length=seconds
    )
    padding = "longest" if len(samples) > job["window"] else "max_length"
    inputs = extractor(samples, truncation=False, padding=padding, return_tensors="pt")
    result = model.generate(**inputs, language="en", return_timestamps=True, return_segments=True)
    return [
        [float(one["start"]), float(one["end"]), (one["tokens"][one["tokens"] < zero] + 1).tolist()]
        for one in result["segments"][0]
    ]


def dropouts(job: dict) -> list[float]:
    """The probability of each dropout in training, in their order."""
    model = load(job).train()
    with mock.patch("torch.nn.functional.dropout", wraps=torch.nn.functional.dropout) as spy:
        outputs(model, job)
    every = [call.kwargs["p"] if "p" in call.kwargs else call.args[1] for call in spy.mock_calls]
    return [p for p in every if p > 0]


def gguf_names(job: dict) -> dict:
    """The name that llama.cpp gives to each tensor of the folder."""
    architectures = {name: number for number, name in gguf.MODEL_ARCH_NAMES.items()}
    names = gguf.get_tensor_name_map(architectures[job["architecture"]], 9)
    tensors = safetensors.torch.load_file(job["folder"] + "/model.safetensors")
    return {name: names.get_name(name, (".weight", ".bias")) for name in tensors}


def tag(job: dict) -> list:
    """Each entity's label, score, and the text up to its start and up to its end."""
    pipeline = transformers.pipeline("ner", job["folder"], aggregation_strategy="first")
    text = job["text"]
    return [
        [one["entity_group"], float(one["score"]), text[: one["start"]], text[: one["end"]]]
        for one in pipeline(text)
    ]


def embed(job: dict) -> list:
    import sentence_transformers  # which only published.lua needs

    model = sentence_transformers.SentenceTransformer(job["folder"])
    return model.encode(job["texts"], prompt=job.get("prompt")).tolist()


def encode(job: dict) -> list[list[int]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["folder"])
    return [[number + 1 for number in tokenizer.encode(text)] for text in job["texts"]]


def keys(job: dict) -> list[str]:
    """Those that the class for the family's settings declares."""
    config = transformers.CONFIG_MAPPING[job["family"]]
    names = [field.name for field in dataclasses.fields(config)] + list(config.attribute_map)
    return [name for name in names if name[0] != "_"]


if __name__ == "__main__":
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    functions = (make, paint, prepare, run, differentiate, generate, transcribe, dropouts)
    tasks = {task.__name__: task for task in (*functions, gguf_names, tag, embed, encode, keys)}
    for job in map(json.loads, sys.stdin):
        try:
            reply = {"result": tasks[job["task"]](job)}
        except Exception:  # the spec fails with it, and the next one goes on
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), flush=True)

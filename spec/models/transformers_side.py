"""The reference for transformers_spec.lua. It reads FOLDER/jobs.json, and writes results.json."""

import dataclasses
import inspect
import json
import sys
from pathlib import Path

import jinja2
import torch
import transformers


def load(job: dict, key: str = "folder") -> torch.nn.Module:
    kind = getattr(transformers, job["class"])
    model, info = kind.from_pretrained(job[key], dtype=torch.float32, output_loading_info=True)
    assert not any(info.values()), info
    return model


def outputs(model: torch.nn.Module, job: dict) -> torch.Tensor:
    """A row for each id, or for each sequence of a classifier."""
    rows = []
    for k, ids in enumerate(job["sequences"]):
        types = {"token_type_ids": torch.tensor([job["types"][k]]) - 1} if "types" in job else {}
        rows.append(model(torch.tensor([ids]) - 1, **types)[0].flatten(0, -2))
    return torch.cat(rows)


def tune(job: dict) -> dict:
    """The outputs before and after a step of descent, and those of the model that lumat saved."""
    model = load(job)
    before = outputs(model, job)
    before.sin().mean().backward()
    torch.optim.SGD(model.parameters(), lr=job["rate"]).step()
    after, saved = outputs(model, job), outputs(load(job, "saved"), job)
    return {"before": before.tolist(), "after": after.tolist(), "saved": saved.tolist()}


def run(job: dict) -> dict:
    """As a user loads it, in the dtype that the folder names."""
    named = json.loads(Path(job["folder"], "config.json").read_text()).get("architectures")
    assert named in (None, [job["class"]]), named
    kind = getattr(transformers, job["class"])
    model, info = kind.from_pretrained(job["folder"], output_loading_info=True)
    assert not any(info.values()), info
    return {"rows": outputs(model, job).tolist(), "labels": list(model.config.id2label.values())}


def speech_logits(job: dict) -> list:
    extractor = transformers.AutoFeatureExtractor.from_pretrained(job["folder"])
    features = extractor(job["samples"], sampling_rate=16000, return_tensors="pt")
    ids = torch.tensor([job["ids"]]) - 1
    return load(job)(**features, decoder_input_ids=ids).logits[0, :, :50].tolist()


def transcribe(job: dict) -> dict:
    """What two Whispers with a window of one second make of the samples."""

    def features(bins: int) -> torch.Tensor:
        extractor = transformers.WhisperFeatureExtractor(feature_size=bins, chunk_length=1)
        return extractor(job["samples"], sampling_rate=16000, return_tensors="pt").input_features

    model, saved, ids = load(job), load(job, "saved"), torch.tensor([job["ids"]]) - 1
    inputs = features(model.config.num_mel_bins)
    results = {
        "mel80": features(80)[0].T,
        "mel128": features(128)[0].T,
        "logits": model(inputs, decoder_input_ids=ids).logits[0],
        "saved_logits": saved(inputs, decoder_input_ids=ids).logits[0],
        "saved_ids": saved.generate(inputs)[0] + 1,
        "language": model.detect_language(inputs)[0],
        "detected": model.generate(inputs, task="transcribe")[0] + 1,
        "translated": model.generate(inputs, language="fr", task="translate")[0] + 1,
    }
    return {name: values.tolist() for name, values in results.items()}


def tokenize(job: dict) -> dict:
    tokenizer, text = transformers.AutoTokenizer.from_pretrained(job["folder"]), job["text"]
    whole = tokenizer(text, return_offsets_mapping=True)
    pair = tokenizer("a", "b", return_token_type_ids=True)
    offsets = whole.offset_mapping
    return {
        "ids": [k + 1 for k in whole.input_ids],
        "offsets": [[len(text[:a].encode()) + 1, len(text[:b].encode())] for a, b in offsets],
        "cut": [k + 1 for k in tokenizer.encode(text, truncation=True, max_length=5)],
        "pair": [[k + 1 for k in numbers] for numbers in (pair.input_ids, pair.token_type_ids)],
        "text": tokenizer.decode(whole.input_ids, skip_special_tokens=True),
    }


def keys(job: dict) -> list[str]:
    """Those that the classes for the family's settings, tokenizer and generation declare."""
    config = transformers.CONFIG_MAPPING[job["family"]]
    names = [field.name for field in dataclasses.fields(config)] + list(config.attribute_map)
    tokenizer = (
        transformers.BertTokenizer if job["family"] == "bert" else transformers.GPT2Tokenizer
    )
    names += inspect.signature(tokenizer.__init__).parameters
    if job["family"] != "bert":
        names += vars(transformers.GenerationConfig())
    return [name for name in names if name[0] != "_" and name not in ("self", "kwargs")]


def chat(job: dict) -> list[list[int] | None]:
    """The ids of each call, or None if the template refuses it."""
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(job["folder"])

    def ids(messages: list, opts: dict) -> list[int] | None:
        tools = json.loads(opts.get("tools", "null"))
        variables = {"add_generation_prompt": True, **opts.get("variables", {})}
        try:
            inputs = tokenizer.apply_chat_template(messages, tools, **variables)
        except (jinja2.TemplateError, TypeError):
            return None
        return [number + 1 for number in inputs["input_ids"]]

    return [ids(json.loads(call["ordered"]), call["opts"]) for call in job["calls"]]


def embed(job: dict) -> list:
    model, tokenizer = load(job), transformers.AutoTokenizer.from_pretrained(job["folder"])
    inputs = [
        tokenizer(t, truncation=True, max_length=256, return_tensors="pt") for t in job["texts"]
    ]
    means = torch.cat([model(**one).last_hidden_state.mean(1) for one in inputs])
    return torch.nn.functional.normalize(means).tolist()


def classify(job: dict) -> list:
    model, tokenizer = load(job), transformers.AutoTokenizer.from_pretrained(job["folder"])
    return [
        model(**tokenizer(*pair, return_tensors="pt")).logits[0].tolist() for pair in job["texts"]
    ]


def generate(job: dict) -> str:
    model, tokenizer = load(job), transformers.AutoTokenizer.from_pretrained(job["folder"])
    prompt = tokenizer(job["text"], return_tensors="pt", return_token_type_ids=False)
    ids = model.generate(**prompt, **{"max_new_tokens": job["count"]} if "count" in job else {})
    return tokenizer.decode(ids[0, prompt.input_ids.shape[1] :], skip_special_tokens=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    home = Path(sys.argv[1])
    functions = (
        tune,
        run,
        speech_logits,
        transcribe,
        tokenize,
        keys,
        chat,
        embed,
        classify,
        generate,
    )
    tasks = {task.__name__: task for task in functions}
    jobs = json.loads((home / "jobs.json").read_text())
    results = {title: tasks[job["task"]](job) for title, job in jobs.items()}
    (home / "results.json").write_text(json.dumps(results))

"""Compares pretrained models with transformers, and their weights in 8 bits with those in float.

It fails if a figure is beyond its limit. Beyond the requests of models.py, lumat answers:

    classify PAIRS    the logits for each pair of texts
    loss IDS          the mean cross-entropy of each id after the first
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers

from bench.models.pretrained import TEXT, folder_of, lumat_with, prose

WINDOW, WINDOWS, GREEDY_TOKENS = 256, 8, 64


def report(name: str, title: str, value: float, is_good: bool) -> bool:
    print(f"| {name} | {title} | {value:.5g} |{'' if is_good else ' FAILED'}", flush=True)
    return is_good


def reference(kind: type, folder: Path) -> tuple:
    model = kind.from_pretrained(folder, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def paragraphs() -> list[str]:
    return [*TEXT.read_text().split("\n\n")[:40], "", "a cat", "Grüße aus 東京", prose()]


def embeddings(name: str) -> list[bool]:
    model, tokenizer = reference(transformers.AutoModel, folder_of(name))
    texts = paragraphs()
    inputs = [tokenizer(t, truncation=True, max_length=256, return_tensors="pt") for t in texts]
    means = torch.cat([model(**one).last_hidden_state.mean(1) for one in inputs])
    wanted = torch.nn.functional.normalize(means).numpy()
    with lumat_with(name, "float") as exact, lumat_with(name, "q8") as compact:
        error = np.abs(exact.call("embed", texts) - wanted).max()
        cosine = (compact.call("embed", texts) * wanted).sum(1).min()
    return [
        report(name, "largest difference of embeddings", error, error <= 1e-5),
        report(name, "least cosine in 8 bits", cosine, cosine >= 0.999),
    ]


def scores(name: str) -> list[bool]:
    model, tokenizer = reference(transformers.AutoModelForSequenceClassification, folder_of(name))
    pairs = [["may I sell copies?", text] for text in paragraphs() if text]
    inputs = [tokenizer(*pair, truncation=True, return_tensors="pt") for pair in pairs]
    wanted = torch.cat([model(**one).logits for one in inputs]).numpy()
    with lumat_with(name, "float") as ours:
        error = np.abs(ours.call("classify", pairs) - wanted).max()
    return [report(name, "largest difference of logits", error, error <= 1e-4)]


def language(name: str) -> list[bool]:
    model, tokenizer = reference(transformers.AutoModelForCausalLM, folder_of(name))
    prompt = tokenizer("Once upon a time, in a village by the sea,", return_tensors="pt")
    wanted = model.generate(**prompt, max_new_tokens=GREEDY_TOKENS, do_sample=False)
    job = {"ids": (prompt.input_ids[0] + 1).tolist(), "count": GREEDY_TOKENS}
    ids = np.array(tokenizer(prose()).input_ids[: WINDOWS * WINDOW]).reshape(WINDOWS, WINDOW) + 1
    with lumat_with(name, "float") as exact, lumat_with(name, "q8") as compact:
        found = np.array(exact.call("greedy", job)["ids"]) - 1
        before, after = (
            np.exp(np.mean([ours.call("loss", window) for window in ids.tolist()]))
            for ours in (exact, compact)
        )
    equal, rise = np.sum(found == wanted[0, -GREEDY_TOKENS:].numpy()), 100 * (after / before - 1)
    return [
        report(name, f"equal greedy tokens of {GREEDY_TOKENS}", equal, equal == GREEDY_TOKENS),
        report(name, f"% rise in 8 bits of a perplexity of {before:.1f}", rise, rise < 1),
    ]


def main() -> None:
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"| Model | Against transformers {transformers.__version__} | |\n|---|---|--:|")
    results = embeddings("all-MiniLM-L6-v2") + scores("ms-marco-MiniLM-L6-v2")
    results += language("gpt2") + language("SmolLM2-135M-Instruct")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()

"""What transformers and PEFT compute, for peft_spec.lua. Each line of the input is a job, and each
line of the output its result. Ids count from 1 in both."""

import dataclasses
import json
import sys
import traceback
import warnings

import peft
import torch
import transformers


def load(job: dict) -> torch.nn.Module:
    """The folder's model, which must fit it unless an adapter brings the rest."""
    kind = getattr(transformers, job["class"])
    model, info = kind.from_pretrained(
        job["folder"], output_loading_info=True, **job.get("config", {})
    )
    if "adapter" in job:
        return peft.PeftModel.from_pretrained(model, job["adapter"], is_trainable=True).eval()
    info["unexpected_keys"] = [key for key in info["unexpected_keys"] if ".pooler." not in key]
    assert "lora" in job or not any(info.values()), info
    return model


def output(model: torch.nn.Module, ids: list[int]) -> torch.Tensor:
    return model(input_ids=torch.tensor([ids]) - 1)[0].flatten(0, -2)


def run(job: dict) -> dict:
    model = load(job)
    labels = list(model.config.id2label.values())
    return {"rows": output(model, job["ids"]).tolist(), "labels": labels}


def adapt(job: dict) -> list:
    """Saves random adapters, and returns the output with them."""
    torch.manual_seed(0)
    model = peft.get_peft_model(load(job), peft.LoraConfig(**job["lora"])).eval()
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn(parameter.shape) * parameter.requires_grad
    model.save_pretrained(job["into"])
    return output(model, job["ids"]).tolist()


def loss_of(model: torch.nn.Module, batch: list[dict]) -> torch.Tensor:
    """An item has ids with a class, with those of an answer, or with the places that count."""
    rows = [output(model, item["ids"]) for item in batch]
    if "class" in batch[0]:
        logits, labels = torch.cat(rows), [item["class"] - 1 for item in batch]
    elif "answer" in batch[0]:
        rows += [output(model, item["answer"]) for item in batch]
        vectors = torch.nn.functional.normalize(torch.stack([row.mean(0) for row in rows]))
        logits, labels = 20 * vectors[: len(batch)] @ vectors[len(batch) :].T, range(len(batch))
    else:
        places = [(k, place - 1) for k, item in enumerate(batch) for place in item["counted"]]
        logits = torch.stack([rows[k][place - 1] for k, place in places])
        labels = [batch[k]["ids"][place] - 1 for k, place in places]
    return torch.nn.functional.cross_entropy(logits, torch.tensor(labels))


def tune(job: dict) -> list[float]:
    """The loss of each step, with Trainer's groups and clipping, and without dropout."""
    model, steps = load(job), job["steps"]
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [parameter for parameter in trained if parameter.dim() > 1]},
        {"params": [parameter for parameter in trained if parameter.dim() == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=job["lr"], weight_decay=job["weight_decay"])
    # lumat's warm-up starts one step further on, since a rate of 0 would waste a batch.
    warmup = torch.optim.lr_scheduler.LinearLR(optimizer, 0.5, total_iters=steps // 10 - 1)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps - steps // 10)
    schedule = torch.optim.lr_scheduler.SequentialLR(optimizer, [warmup, cosine], [steps // 10])
    losses = []
    for _ in range(steps):
        loss = loss_of(model, job["batch"])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.item())
    return losses


def keys(_: dict) -> list[str]:
    return [field.name for field in dataclasses.fields(peft.LoraConfig)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", ".*(tie_word_embeddings|save_embedding_layers)")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tasks = {task.__name__: task for task in (run, adapt, tune, keys)}
    for job in map(json.loads, sys.stdin):
        try:
            reply = {"result": tasks[job["task"]](job)}
        except Exception:  # the spec fails with it, and the next one goes on
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), flush=True)

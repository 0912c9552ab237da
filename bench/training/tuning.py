"""Times fine-tuning in lumat, and in transformers with PEFT.

The job "lora" is a step of models.tune on a language model, and "memory" is lumat's peak in such
steps with q8 weights and recompute. "classifier" is a whole run on the texts of examples/router.

    adapt JOB     loads the model, with the adapters that lumat saves and PEFT then reads
    loss          takes a step, and gives its loss
    step COUNT    the seconds that each of so many steps took
    examples      lumat's labels, training examples and held-out examples
    tune JOB      the seconds of a run, with tokenizing, and then the held-out accuracy
"""

import argparse
import json
import re
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.harness import agreement, table
from bench.harness.contestants import in_turns, lumat_and_pytorch, started
from bench.harness.options import parser_for, positive
from bench.harness.peer import pytorch_on
from bench.models.pretrained import folder_of, prose

LANGUAGE_MODEL, ENCODER = "SmolLM2-135M-Instruct", "all-MiniLM-L6-v2"
CHECKED_STEPS, MOST_TOKENS = 2, 4096
STEPS, RATE = 1000, 1e-2  # of a run, of which only the first few steps are taken
BATCH_SIZE, CONTEXT = 16, 256  # as in lumat


class PyTorch:
    """Only its process imports the libraries, which takes seconds."""

    def adapt(self, text: str) -> None:
        import peft
        import torch
        import transformers

        job = json.loads(text)
        base = transformers.AutoModelForCausalLM.from_pretrained(job["model"], dtype=torch.float32)
        self.model = peft.PeftModel.from_pretrained(base, job["adapter"], is_trainable=True).train()
        trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(trained, lr=RATE, fused=True)
        self.warmup = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, lambda taken: (taken + 1) / (STEPS / 10)
        )
        self.clip = lambda: torch.nn.utils.clip_grad_norm_(trained, 1)
        tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"])
        self.ids = tokenizer.encode(job["text"], return_tensors="pt")[:, : job["tokens"]]

    def loss(self) -> list[float]:
        loss = self.model(input_ids=self.ids, labels=self.ids, use_cache=False).loss
        loss.backward()
        self.clip()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.warmup.step()
        return [loss.item()]

    def step(self, count: str) -> list[float]:
        return self.peer.seconds_of_each(self.loss, int(count))

    def tune(self, text: str) -> list[float]:
        import transformers

        job = json.loads(text)
        labels, training, held_out = job["examples"]
        transformers.set_seed(job["seed"])
        tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"])
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            job["model"], num_labels=len(labels)
        )

        def encoded(examples: list[dict]) -> list[dict]:
            return [
                {**tokenizer(one["text"], truncation=True, max_length=CONTEXT)}
                | {"label": labels.index(one["label"])}
                for one in examples
            ]

        with tempfile.TemporaryDirectory() as folder:
            arguments = transformers.TrainingArguments(
                folder,
                num_train_epochs=job["epochs"],
                per_device_train_batch_size=BATCH_SIZE,
                train_sampling_strategy="group_by_length",
                optim="adamw_torch_fused",
                learning_rate=job["lr"],
                weight_decay=0.01,
                warmup_steps=0.1,
                lr_scheduler_type="cosine",
                seed=job["seed"],
                use_cpu=True,
                save_strategy="no",
                disable_tqdm=True,
            )
            trainer = transformers.Trainer(model, arguments, processing_class=tokenizer)
            trainer.remove_callback(transformers.PrinterCallback)
            start = time.perf_counter()
            trainer.train_dataset = encoded(training)
            trainer.train()
            seconds = time.perf_counter() - start
            found = trainer.predict(encoded(held_out))
        return [seconds, np.mean(found.predictions.argmax(1) == found.label_ids)]

    def serve(self) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.peer = pytorch_on("cpu")
        self.peer.answer(adapt=self.adapt, loss=self.loss, step=self.step, tune=self.tune)


def adapt(contestants: list, tokens: int, **job: object) -> None:
    job |= {"model": str(folder_of(LANGUAGE_MODEL)), "text": prose(), "tokens": tokens}
    with tempfile.TemporaryDirectory() as folder:
        for contestant in contestants:
            contestant.ask("adapt", json.dumps(job | {"adapter": folder}))


def lora(args: argparse.Namespace) -> None:
    with started(lumat_and_pytorch()) as contestants:
        adapt(contestants, args.tokens, weights="float")
        losses = in_turns(contestants, CHECKED_STEPS, lambda one: one.numbers("loss")[0])
        agreement.check("losses", *map(np.array, losses), 1e-4)
        table.spreads(in_turns(contestants, args.turns, lambda one: one.numbers("step", 1)[0]))


def memory(args: argparse.Namespace) -> None:
    with started({"lumat": lumat_and_pytorch()["lumat"]}) as (lumat,):
        adapt([lumat], args.tokens, weights="q8", recompute=True)
        seconds = lumat.numbers("step", CHECKED_STEPS)[-1]
        status = Path(f"/proc/{lumat.process.process.pid}/status").read_text()
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024
    print(f"A step takes {table.duration(seconds)}, and the process peaks at {peak / 1e6:.0f} MB.")


def classifier(args: argparse.Namespace) -> None:
    with started(lumat_and_pytorch()) as contestants:
        job = {"model": str(folder_of(ENCODER)), "epochs": args.epochs, "lr": 1e-4}
        job["examples"] = json.loads(contestants[0].ask("examples")[0])
        seeds = {one: iter(range(args.seed, args.seed + args.turns)) for one in contestants}
        runs = in_turns(
            contestants,
            args.turns,
            lambda one: one.numbers("tune", json.dumps(job | {"seed": next(seeds[one])})),
        )
    times, accuracies = np.moveaxis(runs, 2, 0)
    table.spreads(times, {"Mean accuracy": [f"{mean:.2%}" for mean in accuracies.mean(1)]})


def main() -> None:
    jobs = {job.__name__: job for job in (lora, memory, classifier)}
    parser = parser_for(__doc__)
    parser.add_argument("--job", choices=jobs, default="lora")
    parser.add_argument("--tokens", type=positive, default=512, help="for the language model")
    parser.add_argument("--epochs", type=positive, default=1, help="for the classifier")
    parser.add_argument("--seed", type=positive, default=1, help="of the classifier's first turn")
    parser.add_argument("--turns", type=positive, default=5)
    args = parser.parse_args()
    if args.tokens > MOST_TOKENS:
        parser.error(f"the text has only enough for --tokens {MOST_TOKENS}")
    return PyTorch().serve() if args.serve else jobs[args.job](args)


if __name__ == "__main__":
    main()

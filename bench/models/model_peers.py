"""ONNX Runtime or llama.cpp in a process of its own, which answers as the scripts here describe.

Arguments: onnx FILE TOKENIZER, or llama FILE FLASH_ATTENTION [SEQUENCES ONE_CACHE].
"""

import json
import logging
import os
import sys
import time

import numpy as np

THREADS = int(os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0)))


class Onnx:
    def __init__(self, path: str, tokenizer: str) -> None:
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        self.session = onnxruntime.InferenceSession(path, options)
        self.tokenizer = tokenizers.Tokenizer.from_file(tokenizer)
        self.tokenizer.no_padding()
        self.greeting = f"ONNX Runtime {onnxruntime.__version__}"

    def inputs(self, texts: list[str]) -> dict:
        ids = np.array([self.tokenizer.encode(text).ids for text in texts])
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        return {wanted.name: inputs[wanted.name] for wanted in self.session.get_inputs()}

    def embed(self, texts: list[str]) -> list:
        means = self.session.run(None, self.inputs(texts))[0].mean(axis=1)
        return (means / np.linalg.norm(means, axis=1, keepdims=True)).tolist()

    def time_embed(self, job: dict) -> list[float]:
        inputs, times = self.inputs(job["texts"]), []
        for _ in range(job["count"]):
            start = time.perf_counter()
            self.session.run(None, inputs)
            times.append(time.perf_counter() - start)
        return times


class Llama:
    def __init__(
        self, path: str, flash_attention: str, sequences: str = "1", one_cache: str = "0"
    ) -> None:
        import llama_cpp

        logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
        self.api = api = llama_cpp
        api.llama_backend_init()
        model = api.llama_model_load_from_file(path.encode(), api.llama_model_default_params())
        options = api.llama_context_default_params()
        options.n_threads = options.n_threads_batch = THREADS
        options.n_ctx = 1024 * int(sequences)
        options.n_seq_max, options.kv_unified = int(sequences), one_cache == "1"
        options.n_batch = options.n_ctx
        options.flash_attn_type = int(flash_attention)
        self.context = api.llama_init_from_model(model, options)
        self.size = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))
        self.greeting = f"llama-cpp-python {api.__version__}"

    def loss(self, ids: list[int]) -> float:
        api, count = self.api, len(ids) - 1
        api.llama_memory_clear(api.llama_get_memory(self.context), False)
        batch = api.llama_batch_init(count, 0, 1)
        batch.n_tokens = count
        for k in range(count):
            batch.token[k], batch.pos[k], batch.logits[k] = ids[k] - 1, k, True
            batch.n_seq_id[k], batch.seq_id[k][0] = 1, 0
        if api.llama_decode(self.context, batch) != 0:
            sys.exit("llama_decode has failed")
        api.llama_batch_free(batch)
        logits = np.ctypeslib.as_array(api.llama_get_logits(self.context), [count, self.size])
        shifted = logits - logits.max(1, keepdims=True)
        right = shifted[range(count), np.subtract(ids[1:], 1)]
        return float(np.mean(np.log(np.exp(shifted).sum(1)) - right))

    def greedy(self, job: dict) -> dict:
        api, ids, chosen, times = self.api, job["ids"], [], []
        api.llama_memory_clear(api.llama_get_memory(self.context), False)
        for _ in range(job["count"]):
            tokens = (api.llama_token * len(ids))(*(number - 1 for number in ids))
            start = time.perf_counter()
            if api.llama_decode(self.context, api.llama_batch_get_one(tokens, len(ids))) != 0:
                sys.exit("llama_decode has failed")
            logits = np.ctypeslib.as_array(api.llama_get_logits_ith(self.context, -1), [self.size])
            ids = [int(logits.argmax()) + 1]
            times.append(time.perf_counter() - start)
            chosen += ids
        return {"ids": chosen, "times": times}

    def together(self, job: dict) -> dict:
        api, unread = self.api, job["prompts"]
        api.llama_memory_clear(api.llama_get_memory(self.context), False)
        batch = api.llama_batch_init(sum(map(len, unread)), 0, 1)
        lengths, times = [0] * len(unread), []
        for _ in range(job["count"]):
            k, lasts = 0, []
            for sequence, ids in enumerate(unread):
                for place, number in enumerate(ids, 1):
                    batch.token[k], batch.pos[k] = number - 1, lengths[sequence] + place - 1
                    batch.n_seq_id[k], batch.seq_id[k][0] = 1, sequence
                    batch.logits[k], k = place == len(ids), k + 1
                lengths[sequence] += len(ids)
                lasts.append(k - 1)
            batch.n_tokens, start = k, time.perf_counter()
            if api.llama_decode(self.context, batch) != 0:
                sys.exit("llama_decode has failed")
            rows = (api.llama_get_logits_ith(self.context, last) for last in lasts)
            unread = [[int(np.ctypeslib.as_array(row, [self.size]).argmax()) + 1] for row in rows]
            times.append(time.perf_counter() - start)
        api.llama_batch_free(batch)
        return {"total": sum(times), "steps": times[1:]}


if __name__ == "__main__":
    peer = {"onnx": Onnx, "llama": Llama}[sys.argv[1]](*sys.argv[2:])
    print(peer.greeting, flush=True)
    for line in sys.stdin:
        request, value = line.split("\t")
        print(json.dumps(getattr(peer, request)(json.loads(value))), flush=True)

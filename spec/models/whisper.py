"""python whisper.py FOLDER SAVED: what transformers makes of FOLDER/samples.npy with two models."""

import sys

import numpy as np
import torch
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

folder = sys.argv[1]
samples = np.load(f"{folder}/samples.npy")[0]
model = WhisperForConditionalGeneration.from_pretrained(folder).eval()
saved = WhisperForConditionalGeneration.from_pretrained(sys.argv[2]).eval()
ids = torch.tensor([[9, 10, 13, 14, 0, 5]])


def features(bins: int) -> torch.Tensor:
    extractor = WhisperFeatureExtractor(feature_size=bins, chunk_length=1)
    return extractor(samples, sampling_rate=16000, return_tensors="pt").input_features


heard = features(model.config.num_mel_bins)
with torch.no_grad():
    np.savez(
        f"{folder}/expected.npz",
        mel80=features(80)[0].T,
        mel128=features(128)[0].T,
        logits=model(heard, decoder_input_ids=ids).logits[0],
        saved_logits=saved(heard, decoder_input_ids=ids).logits[0],
        saved_text=saved.generate(heard),
        language=model.detect_language(heard),
        detected=model.generate(heard, task="transcribe"),
        translated=model.generate(heard, language="fr", task="translate"),
    )

"""library.py FOLDER MEGABYTES [MODEL]...: writes what the tokenizers library makes of some texts.

FOLDER gets texts.json, and for each tokenizer NAME.json and NAME.expected. The tokenizers are those
of the model folders, and small ones that have the other supported settings. From 1 megabyte of
real text on, every character is tried too.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import texts
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre
from tokenizers import processors as post

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2 = LLAMA3.replace("{1,3}", "")
MARKS = ("[SEP]", 1), ("[CLS]", 0)


def shown(step: pre.PreTokenizer) -> pre.PreTokenizer:
    """Puts a space before each word, so that the ids show every cut."""
    return pre.Sequence([step, pre.ByteLevel(add_prefix_space=True, use_regex=False)])


def split(pattern: str) -> pre.PreTokenizer:
    return shown(pre.Split(Regex(pattern), "isolated"))


BPE_SETTINGS = {
    "roberta": {
        "normalizer": norm.NFD(),
        "pre_tokenizer": pre.ByteLevel(add_prefix_space=True),
        "post_processor": post.RobertaProcessing(*MARKS),
    },
    "gpt2-pattern": {"pre_tokenizer": split(GPT2), "normalizer": norm.Lowercase()},
    "llama3": {
        "pre_tokenizer": split(LLAMA3),
        "post_processor": post.Sequence(
            [post.ByteLevel(), post.TemplateProcessing("[CLS] $A", "$A [CLS]:1 $B:1", MARKS)]
        ),
    },
    "qwen2": {"pre_tokenizer": split(QWEN2), "normalizer": norm.NFC()},
    "digits": {
        "pre_tokenizer": shown(pre.Digits()),
        "normalizer": norm.Sequence([norm.NFKD(), norm.Sequence([norm.NFKC()])]),
    },
    "bert-steps": {
        "pre_tokenizer": shown(pre.BertPreTokenizer()),
        "normalizer": norm.BertNormalizer(),
    },
}
WORDPIECE_SETTINGS = {
    "cased": {
        "normalizer": norm.BertNormalizer(False, False, None, False),
        "pre_tokenizer": pre.BertPreTokenizer(),
        "post_processor": post.BertProcessing(*MARKS),
        "decoder": decoders.WordPiece(cleanup=False),
    },
}


def trained(model: models.Model, trainer: trainers.Trainer, steps: tuple, corpus: list[str]) -> str:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer, tokenizer.decoder = steps
    tokenizer.train_from_iterator(corpus, trainer)
    return tokenizer.to_str()


def small_tokenizers(corpus: list[str]) -> Iterator[tuple[str, Tokenizer]]:
    options = {"special_tokens": ["[CLS]", "[SEP]", "[UNK]"], "show_progress": False}
    bpe = trained(
        models.BPE(),
        trainers.BpeTrainer(vocab_size=900, initial_alphabet=pre.ByteLevel.alphabet(), **options),
        (pre.ByteLevel(), decoders.ByteLevel()),
        corpus,
    )
    wordpiece = trained(
        models.WordPiece(max_input_chars_per_word=20),
        trainers.WordPieceTrainer(vocab_size=2000, **options),
        (pre.BertPreTokenizer(), decoders.WordPiece()),
        corpus,
    )
    for base, table in (bpe, BPE_SETTINGS), (wordpiece, WORDPIECE_SETTINGS):
        for name, settings in table.items():
            tokenizer = Tokenizer.from_str(base)
            for part, value in settings.items():
                setattr(tokenizer, part, value)
            if name == "llama3":
                tokenizer.model.ignore_merges = True
            tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True, rstrip=True)])
            tokenizer.add_tokens([AddedToken("<left>", lstrip=True, normalized=False), "<tool>s"])
            tokenizer.add_tokens([AddedToken("<right>", rstrip=True), "<tool>"])
            yield name, tokenizer


def expected_of(path: Path, groups: dict[str, list[str]]) -> dict:
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    expected = {
        name: [encoding.ids for encoding in tokenizer.encode_batch_fast(group)]
        for name, group in groups.items()
    }
    tokenizer.encode_special_tokens = False
    samples = groups["random"][:200]
    special = [tokenizer.encode(text, add_special_tokens=False).ids for text in samples]
    expected["special"] = special
    expected["decoded"] = [
        [tokenizer.decode(ids[1:], skip_special_tokens=skips) for skips in (True, False)]
        for ids in special
    ]
    expected["pairs"] = []
    for k, pair in enumerate(zip(samples[:60], samples[1:], strict=False)):
        tokenizer.enable_truncation(5 + 3 * k)
        single, both = tokenizer.encode(pair[0]), tokenizer.encode(*pair)
        expected["pairs"].append([5 + 3 * k, single.ids, both.ids, both.type_ids])
    return expected


def main(folder: Path, size: float, model_folders: list[str]) -> None:
    groups = {"real": texts.translated_messages(size), "random": texts.random_unicode(size / 2)}
    characters = {"characters": texts.each_character(1 if size >= 2**20 else 499)}
    (folder / "texts.json").write_text(json.dumps(groups | characters))

    def write_expected(name: str, groups: dict[str, list[str]]) -> None:
        expected = expected_of(folder / f"{name}.json", groups)
        (folder / f"{name}.expected").write_text(json.dumps(expected))

    for model in map(Path, model_folders):
        shutil.copy(model / "tokenizer.json", folder / f"{model.name}.json")
        write_expected(model.name, groups)
    corpus = [text[:500] for text in groups["real"]] + groups["random"][:30]
    for name, tokenizer in small_tokenizers(corpus):
        tokenizer.save(str(folder / f"{name}.json"))
        write_expected(name, groups | characters)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) * 2**20, sys.argv[3:])

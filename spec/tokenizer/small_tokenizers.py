"""Small tokenizers that have, between them, each setting that lumat supports."""

import io
import json
from collections.abc import Iterator

import sentencepiece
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
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*|"
    r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL = ["[CLS]", "[SEP]", "[UNK]"]
SEP_AND_CLS = ("[SEP]", 1), ("[CLS]", 0)
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def shown(*steps: pre.PreTokenizer) -> pre.PreTokenizer:
    """Puts a space before each word, so that the ids show every cut."""
    return pre.Sequence([*steps, pre.ByteLevel(add_prefix_space=True, use_regex=False)])


def split(pattern: str) -> pre.PreTokenizer:
    return shown(pre.Split(Regex(pattern), "isolated"))


def byte_fallback(*more: decoders.Decoder) -> decoders.Decoder:
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    return decoders.Sequence([*steps, *more])


BYTE_LEVEL_SETTINGS = {
    "roberta": {
        "normalizer": norm.NFD(),
        "pre_tokenizer": pre.ByteLevel(add_prefix_space=True),
        "post_processor": post.RobertaProcessing(*SEP_AND_CLS),
    },
    "gpt2-pattern": {
        "pre_tokenizer": shown(pre.Split(Regex(GPT2), "removed", invert=True)),
        "normalizer": norm.Lowercase(),
    },
    "llama3": {
        "pre_tokenizer": split(LLAMA3),
        "post_processor": post.Sequence(
            [
                post.ByteLevel(trim_offsets=False),
                post.TemplateProcessing("[CLS] $A", "$A [CLS]:1 $B:1", SEP_AND_CLS),
            ]
        ),
        "ignore_merges": True,
    },
    "qwen2": {"pre_tokenizer": split(QWEN2), "normalizer": norm.NFC()},
    "tekken": {"pre_tokenizer": split(TEKKEN)},
    "digits": {
        "pre_tokenizer": shown(pre.Digits()),
        "normalizer": norm.Sequence([norm.NFKD(), norm.Sequence([norm.NFKC()])]),
    },
    "bert-steps": {
        "pre_tokenizer": shown(pre.BertPreTokenizer()),
        "normalizer": norm.BertNormalizer(),
    },
    "strings": {
        "pre_tokenizer": shown(
            pre.Split("xx", "removed"),
            pre.Split(" ", "merged_with_previous"),
            pre.Split("'", "merged_with_next", invert=True),
            pre.Split("a", "contiguous"),
        ),
        "normalizer": norm.Sequence([norm.Replace("12", ""), norm.Replace("af", "é é")]),
    },
}
WORDPIECE_SETTINGS = {
    "cased": {
        "normalizer": norm.BertNormalizer(False, False, None, False),
        "post_processor": post.BertProcessing(*SEP_AND_CLS),
        "decoder": decoders.WordPiece(cleanup=False),
    },
    "mpnet": {
        "post_processor": post.RobertaProcessing(*SEP_AND_CLS, add_prefix_space=False),
        "decoder": None,
    },
}
CHARACTER_BPE_SETTINGS = {
    "llama2": {
        "normalizer": norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]),
        "pre_tokenizer": None,
        "decoder": byte_fallback(decoders.Strip(" ", 1)),
        "byte_fallback": True,
    },
    "mistral": {
        "pre_tokenizer": pre.Metaspace(prepend_scheme="first", split=False),
        "decoder": byte_fallback(decoders.Strip(" ", 1)),
        "byte_fallback": True,
    },
    "gemma": {
        "normalizer": norm.Replace(" ", "▁"),
        "pre_tokenizer": pre.Split(" ", "merged_with_previous"),
        "decoder": byte_fallback(),
        "byte_fallback": True,
    },
    "unknown": {
        "pre_tokenizer": pre.Metaspace(prepend_scheme="never"),
        "decoder": decoders.Metaspace(prepend_scheme="never"),
    },
    "fused-unknown": {"normalizer": norm.Strip(), "fuse_unk": True},
}


def unigram_settings() -> dict[str, dict]:
    # The table is a field of a protocol buffer. Its length takes three bytes, and it starts with
    # the length of its trie.
    proto = sentencepiece.SentencePieceNormalizer(rule_name="nmt_nfkc").serialized_model_proto()
    start = proto.index(b"nmt_nfkc\x12") + 9
    length = sum((byte & 0x7F) << 7 * k for k, byte in enumerate(proto[start : start + 3]))
    precompiled = norm.Precompiled(proto[start + 3 :][:length])
    return {
        "xlm-roberta": {
            "normalizer": precompiled,
            "pre_tokenizer": pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]),
        },
        "t5": {
            "normalizer": norm.Sequence(
                [precompiled, norm.Strip(left=False), norm.Replace(Regex(" {2,}"), "▁")]
            ),
            "pre_tokenizer": pre.Metaspace(prepend_scheme="first"),
        },
    }


def trained(model: models.Model, trainer: trainers.Trainer, steps: tuple, corpus: list[str]) -> str:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer, tokenizer.decoder = steps
    tokenizer.train_from_iterator(corpus, trainer)
    return tokenizer.to_str()


def trained_by_sentencepiece(
    corpus: list[str], **options: object
) -> sentencepiece.SentencePieceProcessor:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus),
        model_writer=model,
        vocab_size=1500,
        hard_vocab_limit=False,
        character_coverage=0.98,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def unigram(corpus: list[str], has_byte_fallback: bool) -> str:
    source = trained_by_sentencepiece(corpus, bos_piece="[CLS]", eos_piece="[SEP]")
    vocab = [(source.id_to_piece(k), source.get_score(k)) for k in range(len(source))]
    tokenizer = Tokenizer(models.Unigram(vocab, 0, has_byte_fallback))
    tokenizer.add_special_tokens(["<unk>", "[CLS]", "[SEP]"])
    tokenizer.pre_tokenizer = pre.Metaspace(split=False)
    tokenizer.decoder = byte_fallback() if has_byte_fallback else decoders.Metaspace()
    return tokenizer.to_str()


def bases(corpus: list[str]) -> Iterator[tuple[str, dict[str, dict]]]:
    """Each trained tokenizer, with the settings to try on it."""
    options = {"special_tokens": SPECIAL, "show_progress": False}
    trainer = trainers.BpeTrainer(
        vocab_size=900, initial_alphabet=pre.ByteLevel.alphabet(), **options
    )
    steps = pre.ByteLevel(), decoders.ByteLevel()
    yield trained(models.BPE(), trainer, steps, corpus), BYTE_LEVEL_SETTINGS

    trainer = trainers.WordPieceTrainer(vocab_size=2000, **options)
    model = models.WordPiece(max_input_chars_per_word=20)
    steps = pre.BertPreTokenizer(), decoders.WordPiece()
    yield trained(model, trainer, steps, corpus), WORDPIECE_SETTINGS

    trainer = trainers.BpeTrainer(vocab_size=1500, limit_alphabet=500, **options)
    steps = pre.Metaspace(), decoders.Metaspace()
    file = json.loads(trained(models.BPE(unk_token="[UNK]"), trainer, steps, corpus))
    vocab = file["model"]["vocab"]
    vocab |= {token: len(vocab) + k for k, token in enumerate(BYTES)}
    yield json.dumps(file), CHARACTER_BPE_SETTINGS

    yield unigram(corpus, False), unigram_settings()
    yield unigram(corpus, True), {"unigram-bytes": {}}


def small_tokenizers(corpus: list[str]) -> Iterator[tuple[str, Tokenizer]]:
    for base, table in bases(corpus):
        for name, settings in table.items():
            tokenizer = Tokenizer.from_str(base)
            for part, value in settings.items():
                setattr(tokenizer if hasattr(tokenizer, part) else tokenizer.model, part, value)
            tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True, rstrip=True)])
            tokenizer.add_tokens([AddedToken("<left>", lstrip=True, normalized=False), "<tool>s"])
            tokenizer.add_tokens([AddedToken("<right>", rstrip=True), "<tool>"])
            yield name, tokenizer

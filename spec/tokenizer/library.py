"""library.py FOLDER MEGABYTES [MODEL]...: writes what the tokenizers library makes of some texts.

FOLDER gets texts.json, names.json, and for each tokenizer NAME.json, NAME.expected and, for each
group of texts, NAME.GROUP with a line for each. The tokenizers are those of the model folders, and
the small ones. From 1 megabyte of real text on, every character is tried too. FOLDER also gets
sentencepiece.json, with the lists of a BPE that SentencePiece has trained, and its ids.
"""

import itertools
import json
import re
import shutil
import sys
from pathlib import Path

import texts
from small_tokenizers import small_tokenizers, trained_by_sentencepiece
from tokenizers import Encoding, Tokenizer

# Where a precompiled normalizer removes the first character of a text, or the first after an added
# token, the library's offsets lag behind from there on. lumat's do not.
LAGGING = re.compile(r"(^|[>\]]\s*)[\x01-\x08\x0b\x0e-\x1f\x7f\x8f\x9f]")


def loaded(file: dict) -> Tokenizer:
    tokenizer = Tokenizer.from_str(json.dumps(file))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def for_plain_text(file: dict) -> Tokenizer:
    """The library's Unigram finds special tokens in plain text, so these get other spellings."""
    if isinstance(file["model"]["vocab"], list):
        new = {t["content"]: f"\U0010fffe{t['id']}" for t in file["added_tokens"] if t["special"]}
        added = [t | {"content": new.get(t["content"], t["content"])} for t in file["added_tokens"]]
        vocab = [[new.get(token, token), score] for token, score in file["model"]["vocab"]]
        file = file | {"added_tokens": added, "model": file["model"] | {"vocab": vocab}}
    tokenizer = loaded(file)
    tokenizer.encode_special_tokens = True
    return tokenizer


def spelled(encoding: Encoding, sources: list[str], may_lag: bool) -> list[str]:
    """The ids, and the offsets unless they lag, both as lumat counts them."""
    ids = " ".join(str(number + 1) for number in encoding.ids)
    if may_lag and any(map(LAGGING.search, sources)):
        return [ids]
    starts = [[0, *itertools.accumulate(len(c.encode()) for c in text)] for text in sources]
    places = zip(encoding.offsets, encoding.sequence_ids, strict=True)
    return [ids, " ".join(f"{starts[k or 0][a] + 1}-{starts[k or 0][b]}" for (a, b), k in places)]


def with_special_tokens(tokenizer: Tokenizer, samples: list[str], may_lag: bool) -> dict:
    expected = {"special": [], "decoded": [], "pairs": []}
    for text in samples:
        encoding = tokenizer.encode(text, add_special_tokens=False)
        expected["special"].append(spelled(encoding, [text], may_lag))
        # This may start within a word or a character. Of a run of byte tokens that is not UTF-8,
        # the library loses the whole characters too, so it does not start within such a run.
        rest = itertools.dropwhile(
            lambda k: tokenizer.id_to_token(k).startswith("<0x"), encoding.ids[1:]
        )
        ids = list(rest)
        decoded = [tokenizer.decode(ids, skip_special_tokens=skips) for skips in (True, False)]
        expected["decoded"].append([[number + 1 for number in ids], decoded])
    for k, pair in enumerate(zip(samples[:60], samples[1:], strict=False)):
        tokenizer.enable_truncation(5 + 3 * k)
        single, both = tokenizer.encode(pair[0]), tokenizer.encode(*pair)
        results = spelled(single, pair[:1], may_lag), spelled(both, pair, may_lag)
        expected["pairs"].append([5 + 3 * k, *results, [kind + 1 for kind in both.type_ids]])
    return expected


def write_expected(path: Path, groups: dict[str, list[str]]) -> None:
    file = json.loads(path.read_text())
    may_lag = "Precompiled" in str(file["normalizer"])
    plain = for_plain_text(file)
    for name, group in groups.items():
        lines = [json.dumps(spelled(plain.encode(text), [text], may_lag)) for text in group]
        path.with_suffix(f".{name}").write_text("\n".join(lines))
    expected = with_special_tokens(loaded(file), groups["random"][:200], may_lag)
    path.with_suffix(".expected").write_text(json.dumps(expected))


def of_sentencepiece(corpus: list[str], samples: list[str]) -> dict:
    source = trained_by_sentencepiece(corpus, model_type="bpe", allow_whitespace_only_pieces=True)
    numbers = range(len(source))
    return {
        "tokens": [source.id_to_piece(k) for k in numbers],
        "scores": [source.get_score(k) for k in numbers],
        "token_types": [
            2
            if source.is_unknown(k)
            else 3
            if source.is_control(k)
            else 6
            if source.is_byte(k)
            else 1
            for k in numbers
        ],
        "cases": [[text, [k + 1 for k in source.encode(text)]] for text in samples],
    }


def main(folder: Path, size: float, model_folders: list[str]) -> None:
    groups = {"real": texts.translated_messages(size), "random": texts.random_unicode(size / 2)}
    characters = {"characters": texts.each_character(1 if size >= 2**20 else 499)}
    (folder / "texts.json").write_text(json.dumps(groups | characters))
    names = {}
    for model in map(Path, model_folders):
        write_expected(shutil.copy(model / "tokenizer.json", folder / f"{model.name}.json"), groups)
        names[model.name] = list(groups)
    corpus = [text[:500] for text in groups["real"]] + groups["random"][:30]
    for name, tokenizer in small_tokenizers(corpus):
        tokenizer.save(str(folder / f"{name}.json"))
        write_expected(folder / f"{name}.json", groups | characters)
        names[name] = list(groups | characters)
    (folder / "names.json").write_text(json.dumps(names))
    samples = groups["real"] + groups["random"]
    (folder / "sentencepiece.json").write_text(json.dumps(of_sentencepiece(corpus, samples)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) * 2**20, sys.argv[3:])

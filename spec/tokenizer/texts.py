"""Texts to tokenize: real ones in many scripts, and seeded random Unicode."""

import random
import re
import struct
from collections.abc import Iterator
from pathlib import Path

LANGUAGES = "ar bg de el fr he hi ja ko pl ru ta th tr uk vi zh_CN zh_TW".split()

# The planes beyond these hold only unassigned and private characters.
CHARACTERS = [
    *range(0xD800),
    *range(0xE000, 0x34000),
    *range(0xE0000, 0xE0200),
    *(0xF0000, 0x10FFFF),
]
FRAGMENTS = [
    *" \t\n\r\0\x0b\x85\xa0\u180e\u200b\u2028\u3000\ufeff\ufffd'.,!#-aAsſİΣß²½7٣",
    *"\u0301\u0323\u0345\u1100\u1161\u11a7\u11a8가\U00011935\U00011930",
    *("  ", "\r\n", " \n ", "'s", "'LL", "n't", " do not", "12345", " the", "unaffable", "x" * 99),
    *("[CLS]", "[MASK]", "[mask]", "<|endoftext|>", "<|im_start|>", "<|en|>", "<|0.02|>", "<|"),
    *("<mask>", "<left>", "<right>", "<tool>", "<tool>s", "Café", "CAFE\u0301"),
    *("<s>", "</s>", "<unk>", "＜/s＞", "▁", "™", "ｶﾞ", "ª\u0301", "ﬁ", "\u0600", "\u200d", "+" * 9),
]


def messages_in(catalogue: Path) -> Iterator[str]:
    """The originals and translations in a .mo file."""
    data = catalogue.read_bytes()
    count, originals, translations = struct.unpack_from("<3I", data, 8)
    for k in range(1, count):
        for table in (originals, translations) if k % 8 == 0 else (translations,):
            length, start = struct.unpack_from("<2I", data, table + 8 * k)
            yield data[start : start + length].decode(errors="ignore")


def translated_messages(size: float) -> list[str]:
    """About `size` bytes of the system's messages, a text for each language."""
    texts = []
    for language in LANGUAGES:
        catalogues = sorted(Path("/usr/share/locale", language).glob("LC_MESSAGES/*.mo"))
        messages, remaining = [], size / len(LANGUAGES)
        for message in (message for path in catalogues for message in messages_in(path)):
            if remaining <= 0:
                break
            messages.append(message)
            remaining -= len(message.encode()) + 1
        texts.append("\n".join(messages))
    return [text for text in texts if text]


def random_unicode(size: float) -> list[str]:
    """About `size` bytes in short texts, of any characters and of those that rules single out."""
    dice = random.Random(1)
    pools = [CHARACTERS, range(0x80), range(0x3000), range(0x10000, 0x12000)]

    def fragment() -> str:
        if dice.random() < 0.5:
            return dice.choice(FRAGMENTS)
        return chr(dice.choice(dice.choice(pools)))

    texts = [""]
    while size > 0:
        texts.append("".join(fragment() for _ in range(dice.randrange(1, 40))))
        size -= len(texts[-1].encode())
    return texts


def each_character(step: int) -> list[str]:
    """Characters at that step, and at the ends of lumat's ranges, where their class would show."""
    tables = Path("tokenizer/unicode_versions.h").read_text()
    ends = [int(end, 16) + offset for end in re.findall(r"0x\w+", tables) for offset in (-1, 0, 1)]
    context = "a{0}1{0}.\u0345{0}Aaª\u0301{0}\n"
    contexts = [context.format(chr(c)) for c in CHARACTERS[::step] + ends]
    return ["".join(contexts[k : k + 200]) for k in range(0, len(contexts), 200)]

"""Split free text into words, in any script."""

import unicodedata

import regex

SENTENCE = 4  # words that make a value free text
MAX_WORDS = 1_000  # distinct ones in a value; later ones are ignored
MAX_LETTERS = 100_000  # of a value
LONGEST_WORD = 40  # letters that tell words apart

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_RUNS = regex.compile(rf"([{_UNSPACED}]+)|([\w--[{_UNSPACED}]]+|\p{{So}})", regex.V1)
_ASCII = bytes(ord(each.lower() if each.isalnum() else " ") for each in map(chr, range(256)))
_LONG_RUN = regex.compile(rf"[{_UNSPACED}]{{{2 * SENTENCE}}}")


def words(text: str) -> list[str]:
    """The words, in lower case. A script without spaces gives pairs of characters.

    >>> words("Gift cards, gift cards again!"), words("退款申请")
    (['gift', 'cards', 'gift', 'cards', 'again'], ['退款', '款申', '申请'])
    """
    return [word for word in spaced(text).decode().split(" ") if word]


def spaced(text: str) -> bytes:
    """The words in UTF-8, with one or more spaces between them. Kernels read this form."""
    text = text[:MAX_LETTERS]
    if text.isascii():
        line = text.encode().translate(_ASCII)
    else:
        found = []
        for run, word in _RUNS.findall(unicodedata.normalize("NFKC", text).casefold()):
            found += [word] if word else [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
        line = " ".join(found).encode()
    if len(line) > 2 * MAX_WORDS and len(every := line.split()) > MAX_WORDS:
        return b" ".join([*dict.fromkeys(every)][:MAX_WORDS])
    return line


def is_sentence(text: str) -> bool:
    start = text[:1_000]
    return len(start.split(maxsplit=SENTENCE)) >= SENTENCE or bool(_LONG_RUN.search(start))

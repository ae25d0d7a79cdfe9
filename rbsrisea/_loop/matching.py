"""Tie a bare model's late labels to its earlier predictions, as River's delayed evaluator needs.

A learned row is sought among the latest predicted ones. That measures the delay, and lets the row
be learned with the history that it was predicted with. Both begin only once most learned rows were
predicted some rows earlier, so predictions of other rows, or just before a label, change nothing.
"""

import math

import numpy as np

from rbsrisea._loop.example import Example
from rbsrisea._native.jit import inner
from rbsrisea._native.random import mix
from rbsrisea._native.struct import Struct, record, scratch

MARK = record(digest="u4", serial="u4", number="u4")
HEAD = record(number="u4", n_signals="u2", n_classes="u2", leader="i4", vote="i4")
FIRST_ROW = 120  # so that a model with few rows stays small
MAX_MARKS = 2**17
MAX_WORDS = 2**23
ROUND = 64  # learned rows, that give one measurement
ROUNDS = 8  # that the delay is a mean of


class Matcher(Struct):
    marks: np.ndarray = scratch(MARK, "marks")  # by digest; a later row overwrites an earlier one
    n_predicted: int = scratch()
    # A ring of the latest predictions' signals and inputs. It is empty while labels are prompt.
    heads: np.ndarray = scratch(HEAD, "ring")
    words: np.ndarray = scratch("f4", "ring words")
    width: int = scratch()  # the words that the latest prediction needed
    n_learned: int = scratch()  # in this round, …
    n_found: int = scratch()
    total: float = scratch(fill=0.0)  # … and the sum of the logarithms of their delays
    n_rounds: int = scratch()
    mean: float = scratch(fill=0.0)

    def make_room(self, n_seen: int) -> None:
        """An array is lengthened by repeating it, so that each entry is still found."""
        length = min(8 << n_seen.bit_length(), MAX_MARKS) * (n_seen >= FIRST_ROW)
        if length > len(self.marks):
            self.marks = np.resize(self.marks, length)
        if not self.n_rounds:
            return
        (old, n_words), width = self.words.shape, 16 * math.ceil(self.width / 16)
        wanted = max(8 << delay(self).bit_length(), old)
        length = min(wanted, 1 << (MAX_WORDS // width).bit_length() - 1)
        if length > old or width > n_words:
            words = np.pad(
                np.resize(self.words, (length, n_words)), [(0, 0), (0, max(width - n_words, 0))]
            )
            self.update(heads=np.resize(self.heads, length), words=words)


@inner
def delay(matcher: Matcher) -> int:
    return int(math.exp(matcher.mean) - 0.5)


@inner
def _digest(example: Example) -> int:
    """It leaves out categories and words, whose cells are 1: they may get columns in between."""
    total, words = np.uint64(0), example.values.view(np.uint64)
    for cell in range(example.size):
        if example.values[cell] != 1:
            total += mix(words[cell] + np.uint64(example.columns[cell]))
    return int(np.int64(total >> np.uint64(32)))


@inner
def note_prediction(matcher: Matcher, example: Example) -> None:
    if not len(matcher.marks):
        return
    digest, number = _digest(example), matcher.n_predicted + 1
    mark = matcher.marks[digest & (len(matcher.marks) - 1)]
    mark["digest"], mark["serial"], mark["number"] = digest, example.serial, number
    matcher.n_predicted = number
    matcher.width = example.n_signals + len(example.inputs) * example.n_classes
    if len(matcher.heads) and matcher.width <= matcher.words.shape[1]:
        at = number & (len(matcher.heads) - 1)
        head, words = matcher.heads[at], matcher.words[at]
        head["number"], head["leader"], head["vote"] = number, example.leader, example.vote
        head["n_signals"], head["n_classes"] = example.n_signals, example.n_classes
        for signal in range(example.n_signals):
            words[signal] = example.signals[signal]
        for at in range(matcher.width - example.n_signals):
            input, label = divmod(at, example.n_classes)
            words[example.n_signals + at] = example.inputs[input, label]


@inner
def _restore(matcher: Matcher, example: Example, number: int) -> None:
    at = number & (len(matcher.heads) - 1)
    head, words = matcher.heads[at], matcher.words[at]
    if head["number"] == number:
        example.leader, example.vote, example.is_restored = head["leader"], head["vote"], True
        example.n_signals, example.n_classes = head["n_signals"], head["n_classes"]
        for signal in range(example.n_signals):
            example.signals[signal] = words[signal]
        for at in range(len(example.inputs) * example.n_classes):
            input, label = divmod(at, example.n_classes)
            example.inputs[input, label] = words[example.n_signals + at]


@inner
def match(matcher: Matcher, example: Example) -> bool:
    """Make a row that is about to be learned as it was predicted. True if `delay` is new."""
    if not len(matcher.marks):
        return False
    digest = _digest(example)
    mark = matcher.marks[digest & (len(matcher.marks) - 1)]
    if mark["digest"] == digest and digest:
        matcher.n_found, mark["digest"] = matcher.n_found + 1, 0
        n_rows = (example.serial - mark["serial"]) % 2**32
        matcher.total += math.log(np.float32(1 + n_rows)) if n_rows else 0.0
        if n_rows and len(matcher.heads):
            _restore(matcher, example, mark["number"])
    matcher.n_learned += 1
    if matcher.n_learned < ROUND:
        return False
    n_found, total = matcher.n_found, matcher.total
    matcher.n_learned, matcher.n_found, matcher.total = 0, 0, 0.0
    if 2 * n_found <= ROUND or not (2 * total > n_found or matcher.n_rounds):
        return False
    matcher.n_rounds += 1
    matcher.mean += (total / n_found - matcher.mean) / min(matcher.n_rounds, ROUNDS)
    return True

"""Give labels their codes, and refuse what can't be a class."""

import reprlib
from collections.abc import Hashable, Iterable
from typing import Any

import narwhals as nw
import numpy as np

from rbsrisea._base.saved import Saved
from rbsrisea._schema.values import is_missing, natural_order

MAX_CLASSES = 100
SORTED_RUN = 30  # rows of each class, in one run, that show a table to be sorted by its labels
_PLAIN = {bool, int, float, str}  # not their subclasses, such as enums, which NumPy would unwrap


class Labels(Saved):
    """Codes follow first appearance, so results don't depend on what the classes are called.

    Kernels refer to `codes` and `classes`, so those change only in place.
    """

    closed = False  # whether the classes were declared, so that any other label is refused
    _working = ("names", "classes", "order", "_array")
    _array = np.zeros(0, object)  # of `names`, once `decode` has needed it

    def __init__(self, declared: Iterable[Any] | None = None) -> None:
        self.codes: dict[Any, int] = {}
        self._attach()
        if declared is not None:
            self.declare(declared)

    def declare(self, classes: Iterable[Any]) -> None:
        self.closed = False
        self.add(self.find_new(classes))
        self.closed = True

    def _attach(self) -> None:
        self.names: list[Any] = list(self.codes)  # by code
        self.classes: list[Any] = sorted(self.codes, key=natural_order)  # as users see them
        self.order = self.encode(self.classes)  # the code of each of `classes`

    def __len__(self) -> int:
        return len(self.codes)

    def find_new(self, labels: Iterable[Any]) -> list[Any]:
        """Check labels, and list those not seen before. Nothing changes until `add`."""
        try:
            new = [label for label in dict.fromkeys(labels) if label not in self.codes]
        except TypeError as error:
            raise ValueError(f"a label must be a bool, an int or a string ({error})") from None
        if new and self.closed:
            raise ValueError(f"the label {new[0]!r:.60} is not one of the classes {self.classes}")
        if new:
            check_classes([*self.codes, *new])
        return new

    def add(self, new: list[Any]) -> None:
        if new:
            codes = self.codes | {label: code for code, label in enumerate(new, len(self.codes))}
            classes = sorted(codes, key=natural_order)
            order = np.array([codes[label] for label in classes], np.int64)
            try:
                self.codes.update(codes)
                self.names, self.classes[:], self.order = [*codes], classes, order
            except BaseException:  # Ctrl-C must not part them
                self.codes.update(codes)
                self.names, self.classes[:], self.order = [*codes], classes, order
                raise

    def code(self, label: Any) -> int:
        """A label's code, which a new label gets here."""
        self.add(self.find_new([label]))
        return self.codes[label]

    def encode(self, labels: list[Any]) -> np.ndarray:
        return np.fromiter(map(self.codes.__getitem__, labels), np.int64, len(labels))

    def decode(self, codes: np.ndarray) -> np.ndarray:
        if len(self._array) < len(labels := self.names):
            kinds = {type(label) for label in labels}
            typed = len(kinds) == 1 and (kinds <= _PLAIN or isinstance(labels[0], np.generic))
            self._array = np.array(labels) if typed else np.fromiter(labels, object, len(labels))
        return self._array[codes]


def check_classes(classes: list[Hashable]) -> None:
    """Refuse distinct labels that are missing, too many, or a mix of text and numbers."""
    for label in classes:
        if is_missing(label) or (isinstance(label, float | np.floating) and np.isinf(label)):
            raise ValueError(f"a label is {label!r}: rows without a label can't be learned")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"the labels take {len(classes):,} values, such as {reprlib.repr(classes[-1])}, which "
            f"doesn't look like classes; the limit is {MAX_CLASSES}"
        )
    kinds = {isinstance(label, str): label for label in classes}
    if len(kinds) > 1:
        raise ValueError(f"the labels mix text ({kinds[True]!r}) with {kinds[False]!r}")


def read_labels(y: Any) -> list[Any]:
    """List a column of labels, each with the type that it came in."""
    if getattr(y, "ndim", 1) != 1 or y is None or isinstance(y, str):
        raise ValueError("y must be one column of labels")
    if hasattr(y, "tolist"):
        return y.tolist()
    if isinstance(y, list | tuple):
        return list(y)
    series = nw.from_native(y, series_only=True, pass_through=True)
    return series.to_list() if isinstance(series, nw.Series) else list(y)


def refuse_sorted(labels: list[Any]) -> None:
    if len(labels) < 2 * SORTED_RUN or labels[0] == labels[-1]:
        return
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    order = np.fromiter(map(codes.__getitem__, labels), np.int64, len(labels))
    if (np.diff(order) >= 0).all() and np.sort(np.bincount(order))[-2] >= SORTED_RUN:
        raise ValueError(
            "the rows are sorted by label, which a stream model would take for a lasting change to "
            "the last class. Put them in time order, or shuffle them. If this is their true "
            "order, give them to the model's learn_many with allow_sorted=True"
        )

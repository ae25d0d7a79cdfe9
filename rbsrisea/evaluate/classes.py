"""Give the labels of a run their codes."""

from typing import Any

import numpy as np

from rbsrisea._base.metrics import NO_CLASS
from rbsrisea._schema.labels import check_classes
from rbsrisea._schema.values import is_missing


class Classes(dict[Any, int]):
    """Maps a label to its code, making one when it is new. Missing labels map to `NO_CLASS`."""

    def __init__(self) -> None:
        self.names: dict[int, Any] = {}  # as the stream spells them: a model may say True for 1

    def __missing__(self, label: Any) -> int:
        if is_missing(label):
            return NO_CLASS
        check_classes([*self, label])
        self[label] = len(self)
        return self[label]

    def encode(self, labels: np.ndarray | list[Any]) -> np.ndarray:
        if isinstance(labels, np.ndarray) and labels.dtype.kind in "biuf":
            distinct = np.unique(labels, return_counts=True)[0]  # sorting beats hashing here
            return self.encode(distinct.tolist()).take(distinct.searchsorted(labels))
        if isinstance(labels, np.ndarray):
            labels = labels.tolist()
        try:
            return np.fromiter(map(self.__getitem__, labels), np.int8, len(labels))
        except TypeError as error:
            raise ValueError(f"a label must be a bool, an int or a string ({error})") from None

    def encode_truth(self, labels: np.ndarray | list[Any]) -> np.ndarray:
        codes = self.encode(labels)
        for code in self.values():
            if code not in self.names and (found := codes == code).any():
                label = labels[found.argmax()]
                self.names[code] = label.item() if isinstance(label, np.generic) else label
        return codes

    def spelled(self) -> list[Any]:
        """Each code's label."""
        return [self.names.get(code, label) for label, code in self.items()]

"""Turn a graph of objects into a list of JSON nodes and the bytes of its arrays, and back.

A value is written as a JSON scalar, or as `[n]`, which stands for node `n`. A node is a list: its
kind, then its parts. An object that is reached twice is one node, so it comes back shared.

    ["list", value, …], ["deque", maxlen, value, …]
    ["dict", key, value, …]                    keys and values in turn
    ["array", dtype, shape, order, offset]     bytes among the arrays; `dtype` is as in .npy files
    ["scalar", dtype, shape, order, offset]    a NumPy scalar
    ["generator", state]                       NumPy's PCG64
    ["object", name, attribute, value, …]      a class from the table in `classes`
    ["record", name, value, …]                 a named tuple from that table
    ["event", attributes, row, kind, concept]
    ["enum", module, class, member]
    ["builtins.tuple", value, …], …            the kinds in `values`
    ["pickled", n]                             item `n` of the pickled list
"""

import contextlib
import enum
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from rbsrisea._base.events import Event
from rbsrisea._base.learner import ChunkLearner
from rbsrisea.checkpoint import values
from rbsrisea.checkpoint.classes import name_of

_PLAIN = {type(None), bool, int, str}


class Writer:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.blocks: list[Any] = []
        self._n_locks = 0  # of the models that are being written
        self.foreign: list[Any] = []  # what only pickle can save
        self._offset = 0
        self._seen: dict[int, tuple[list[int], Any]] = {}  # a held object keeps its id

    def write(self, value: Any) -> Any:
        if type(value) in _PLAIN or (type(value) is float and math.isfinite(value)):
            return value
        if seen := self._seen.get(id(value)):
            return seen[0]
        reference = [len(self.nodes)]
        self._seen[id(value)] = reference, value
        self.nodes.append(None)
        self.nodes[reference[0]] = self._node(value)
        return reference

    def _all(self, items: Iterable[Any]) -> list[Any]:
        return [item if type(item) in _PLAIN else self.write(item) for item in items]

    def _node(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind is np.ndarray and not value.dtype.hasobject:
            return ["array", *self._array(value)]
        if kind is list:
            return ["list", *self._all(value)]
        if kind is dict:
            return ["dict", *self._all(chain.from_iterable(value.items()))]
        if name := name_of(kind):
            if isinstance(value, Event):
                return ["event", self.write(vars(value)), *self._all(value)]
            if isinstance(value, tuple):
                return ["record", name, *self._all(value)]
            with (
                self._locked(value) if isinstance(value, ChunkLearner) else contextlib.nullcontext()
            ):
                return ["object", name, *self._all(chain.from_iterable(_state(value).items()))]
        if (name := values.kind_of(kind)) in values.KINDS:
            return [name, *self._all(values.KINDS[name][0](value))]
        if kind is deque:
            return ["deque", value.maxlen, *self._all(value)]
        if isinstance(value, enum.Enum):
            if names := values.enum_names(value):
                return ["enum", *names]
        elif isinstance(value, np.generic) and not value.dtype.hasobject:
            return ["scalar", *self._array(np.asarray(value))]
        elif isinstance(value, str):  # as database drivers give for column names
            return ["builtins.str", str.__str__(value)]
        elif kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
            return ["generator", self.write(value.bit_generator.state)]
        self.foreign.append(value)
        return ["pickled", len(self.foreign) - 1]

    @contextlib.contextmanager
    def _locked(self, model: ChunkLearner) -> Iterator[None]:
        """A model's lock is held while its arrays are copied, and not while they are packed."""
        with model._lock:
            self._n_locks += 1
            yield
            self._n_locks -= 1

    def _array(self, array: np.ndarray) -> list[Any]:
        order: Any = "F" if array.flags.fnc else "C"  # it affects the rounding of sums
        dtype = dtype_to_descr(array.dtype) if array.dtype.names else array.dtype.str
        flat = _bytes_of(array, order)
        self.blocks.append((flat.copy() if self._n_locks else flat).data)
        self._offset += array.nbytes
        return [dtype, array.shape, order, self._offset - array.nbytes]


def _bytes_of(array: np.ndarray, order: Any) -> np.ndarray:
    return array.ravel(order).view(np.uint8) if array.nbytes else np.zeros(0, np.uint8)


def _state(value: Any) -> dict[str, Any]:
    """A sampler is saved as its parameters, without its results for the last table."""
    return value.get_params(deep=False) if hasattr(value, "fit_resample") else value.__getstate__()


class Reader:
    def allocate(self, index: Any, n_bytes: int) -> Iterator[np.ndarray]:
        """Make each array, and yield its bytes to be filled. They lie in the order of the nodes."""
        self._nodes, self._built, end = index["nodes"], dict[int, Any](), 0
        for number, node in enumerate(self._nodes):
            if node[0] in ("array", "scalar"):
                kind, descr, shape, order, offset = node
                dtype = descr_to_dtype(descr)
                end += math.prod(shape) * dtype.itemsize
                if dtype.hasobject or end > n_bytes:
                    raise ValueError(f"node {number} is no array that the file holds")
                array = np.empty(shape, dtype, order)
                if offset + array.nbytes != end:
                    raise ValueError(f"the array of node {number} is out of place")
                yield _bytes_of(array, order)
                self._built[number] = array if kind == "array" else array[()]

    def restore(self, root: Any, foreign: list[Any], class_named: Callable[[str], Any]) -> Any:
        self._foreign, self._class_named = foreign, class_named
        return self.read(root)

    def read(self, value: Any) -> Any:
        if type(value) is not list:
            return value
        (number,) = value
        if number not in self._built:
            kind, *parts = self._nodes[number]
            self._built[number] = self._build(number, kind, parts)
        return self._built[number]

    def _all(self, items: list[Any]) -> list[Any]:
        return [self.read(item) if type(item) is list else item for item in items]

    def _pairs(self, items: list[Any]) -> Iterable[tuple[Any, Any]]:
        both = iter(self._all(items))
        return zip(both, both, strict=True)

    def _build(self, number: int, kind: str, parts: list[Any]) -> Any:
        # A container is noted before it is filled, since its parts may refer back to it.
        built: Any
        match kind:
            case "list":
                built = self._built[number] = []
                built.extend(self._all(parts))
            case "dict":
                built = self._built[number] = {}
                built.update(self._pairs(parts))
            case "deque":
                built = self._built[number] = deque(maxlen=parts[0])
                built.extend(self._all(parts[1:]))
            case "object":
                built = self._built[number] = object.__new__(self._class_named(parts[0]))
                restore = getattr(built, "__setstate__", vars(built).update)
                restore(dict(self._pairs(parts[1:])))
            case "event":
                built = Event(*self._all(parts[1:])).described(**self.read(parts[0]))
            case "record":
                built = self._class_named(parts[0])._make(self._all(parts[1:]))
            case "generator":
                built = np.random.Generator(np.random.PCG64(0))
                built.bit_generator.state = self.read(parts[0])
            case "enum":
                built = values.find_enum(*parts)
            case "pickled":
                built = self._foreign[parts[0]]
            case _:
                built = values.KINDS[kind][1](*self._all(parts))
        return built

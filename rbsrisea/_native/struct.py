"""Objects that Python and kernels share.

Handing Numba a tuple of arrays costs more than predicting a row. So a `Struct` keeps the addresses
and shapes of its arrays in one table, and kernels get a pointer to that table. They read and write
its fields by name, as Python does. Python alone allocates. `entry` is Numba's side of this.
"""

import ctypes
import functools
import struct as packing
import sys
from array import array as Words
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

_FLOAT = packing.Struct("d")
FIRST_FIELD = object.__basicsize__  # bytes into an object


@dataclass
class _Field:
    """A run of words in a struct's table."""

    name: str = field(init=False)
    offset: int = field(init=False)
    saved: bool = field(default=True, kw_only=True)
    words: int = field(default=1, init=False)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


@dataclass
class ScalarField(_Field):
    default: float
    limit: str | None

    def write(self, table: Words, value: float, owners: dict[str, Any]) -> None:
        packing.pack_into("qd"[type(self.default) is float], table, 8 * self.offset, value)

    def as_property(self) -> property:
        """Python reads these in half the time of a descriptor that is written in Python."""
        at, read, write = self.offset, _FLOAT.unpack_from, _FLOAT.pack_into

        def set_int(struct: Any, value: int) -> None:
            struct._table[at] = value

        if type(self.default) is int:
            return property(lambda s: s._table[at], set_int)
        return property(
            lambda s: read(s._table, 8 * at)[0],
            lambda s, value: write(s._table, 8 * at, value),
        )


@dataclass
class ArrayField(_Field):
    dtype: np.dtype
    axes: list[str]
    fill: float
    below: str | dict[str, str] | None

    def __post_init__(self) -> None:
        self._fixed = {axis: int(axis) for axis in self.axes if axis.isdigit()}
        self.least = tuple(self._fixed.get(axis, 0) for axis in self.axes)
        self.words = 1 + len(self.axes)  # the address, and the lengths
        self._pack = packing.Struct(f"{self.words}q").pack_into

    def shape(self, sizes: Mapping[str, int], old: tuple[int, ...]) -> tuple[int, ...]:
        """An axis that `sizes` doesn't name keeps its length, unless a number fixes that."""
        shape = [*old]
        for at, axis in enumerate(self.axes):
            shape[at] = self._fixed.get(axis) or sizes.get(axis, old[at])
        return tuple(shape)

    def make(self, shape: tuple[int, ...]) -> np.ndarray:
        if 0 in shape:
            return _empty(shape, self.dtype)
        return np.full(shape, self.fill, self.dtype) if self.fill else np.zeros(shape, self.dtype)

    def is_sound(self, value: np.ndarray, sizes: Mapping[str, int]) -> bool:
        indices = [(value, self.below)] if isinstance(self.below, str) else []
        if isinstance(self.below, dict):
            indices = [(value[name], axis) for name, axis in self.below.items()]
        return value.shape == self.shape(sizes, value.shape) and all(
            not own.size or (min(self.fill, 0) <= own.min() and own.max() < sizes[axis])
            for own, axis in indices
        )

    def write(self, table: Words, value: np.ndarray, owners: dict[str, Any]) -> None:
        if value.ndim != len(self.axes) or (
            self._fixed and value.shape != self.shape({}, value.shape)
        ):
            raise ValueError(f"{self.name} must have the axes {' × '.join(self.axes)}")
        if not value.size:
            value = _empty(value.shape, self.dtype)
        elif value.dtype is not self.dtype or not value.flags.carray:  # each copy of a dtype is big
            value, given = np.empty(value.shape, self.dtype), value
            value[...] = given
        owners[self.name] = value
        self._pack(table, 8 * self.offset, address_of(value), *value.shape)

    def __set__(self, struct: Any, value: np.ndarray) -> None:
        struct.update(**{self.name: value})


@dataclass
class LinkField(_Field):
    kind: type
    many: bool

    def __post_init__(self) -> None:
        self.words = 1 + self.many  # many are the address of a list of addresses, and its length

    def write(self, table: Words, value: Any, owners: dict[str, Any]) -> None:
        if {*map(type, value if self.many else [value])} - {self.kind}:
            raise ValueError(f"{self.name} must hold {self.kind.__name__}")
        owners[self.name] = value
        if self.many:
            addresses = owners[sys.intern(f"_{self.name}")] = Words(
                "q", [part.address for part in value]
            )
            table[self.offset], table[self.offset + 1] = addresses.buffer_info()
        else:
            table[self.offset] = value.address

    def __set__(self, struct: Any, value: Any) -> None:
        struct.update(**{self.name: value})


@dataclass
class ObjectField(_Field):
    def write(self, table: Words, value: Any, owners: dict[str, Any]) -> None:
        table[self.offset], owners[self.name] = id(value), value

    def __set__(self, struct: Any, value: Any) -> None:
        self.write(struct._table, value, vars(struct))


@dataclass
class CallbackField(_Field):
    kinds: tuple[Any, ...]  # of the result, and of each parameter

    def __post_init__(self) -> None:
        self.words = 2  # the addresses of a function, and of its first argument

    def write(self, table: Words, value: tuple[int, Struct], owners: dict[str, Any]) -> None:
        table[self.offset], table[self.offset + 1] = value[0], value[1].address
        owners[sys.intern(f"_{type(value[1]).__name__}")] = value[1]  # to keep it alive


def address_of(values: np.ndarray) -> int:
    """Read the first field of NumPy's C struct, in a tenth of the time of asking for it."""
    return ctypes.c_ssize_t.from_address(id(values) + FIRST_FIELD).value


@functools.lru_cache(maxsize=1024)
def _empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Most arrays of a young model are empty, and an array's header takes 100 bytes."""
    return np.zeros(shape, dtype)


def _copy(old: np.ndarray, new: np.ndarray) -> None:
    """Copy the part that two arrays have in common."""
    common = tuple([slice(min(pair)) for pair in zip(old.shape, new.shape, strict=True)])
    if old.dtype.names:  # records would be copied field by field
        old, new = old.view(f"V{old.itemsize}"), new.view(f"V{old.itemsize}")
    new[common] = old[common]


def scalar(default: float = 0, limit: str | None = None) -> Any:
    """An int or a float, as `default` is. A count names the axis that is its `limit`."""
    return ScalarField(default, limit)


def array(dtype: Any, axes: str, fill: float = 0, below: str | dict[str, str] | None = None) -> Any:
    """An array with named axes. Indices in it or its fields name the axis they stay `below`."""
    return ArrayField(np.dtype(dtype), axes.split(), fill, below)


def scratch(dtype: Any = None, axes: str = "", fill: float = 0) -> Any:
    """Working space, which isn't saved: an array or, without a dtype, a number like `fill`."""
    if dtype is None:
        return ScalarField(fill, None, saved=False)
    return ArrayField(np.dtype(dtype), axes.split(), fill, None, saved=False)


def link(kind: type, saved: bool = True) -> Any:
    return LinkField(kind, many=False, saved=saved)


def links(kind: type, saved: bool = True) -> Any:
    """A tuple of structs."""
    return LinkField(kind, many=True, saved=saved)


def reference() -> Any:
    """A Python object, which kernels use through `objects`. It isn't saved."""
    return ObjectField(saved=False)


def callback(*parameters: Any, returns: type | None = None) -> Any:
    """A kernel that `bind` chooses. A parameter is a Python type, or the dtype of a vector."""
    return CallbackField((returns, *parameters), saved=False)


def record(**fields: str) -> np.dtype:
    """A dtype with named fields, packed. List the widest first."""
    return np.dtype(list(fields.items()))


def roomy(needed: int, length: int = 0) -> int:
    """The length of an axis that must hold `needed`, with some to spare if it has to grow."""
    return length if needed <= length else max(needed, length * 5 // 4)


class _Addressed:
    __slots__ = ("address",)  # kernels find it at `FIRST_FIELD`, so it has a class of its own


class Struct(_Addressed):
    """Declare fields with `scalar`, `array`, `scratch`, `link` and the other functions above.

    An axis is empty until `grow` gives it a length. The fields' names are those in checkpoints,
    and a field that a checkpoint lacks starts as in a new struct.
    """

    __slots__ = ("__dict__", "_table")
    fields: ClassVar[dict[str, Any]]
    _arrays: ClassVar[dict[str, ArrayField]]
    _links: ClassVar[dict[str, LinkField]]
    _blank: ClassVar[Words]  # a table with the scalars' defaults

    def __init_subclass__(cls) -> None:
        cls.fields = {name: f for name, f in vars(cls).items() if isinstance(f, _Field)}
        cls._arrays = {name: f for name, f in cls.fields.items() if isinstance(f, ArrayField)}
        cls._links = {name: f for name, f in cls.fields.items() if isinstance(f, LinkField)}
        cls._blank = Words("q")
        for name, each in cls.fields.items():
            each.offset = len(cls._blank)
            cls._blank.extend([0] * each.words)
            if isinstance(each, ScalarField):
                each.write(cls._blank, each.default, {})
                setattr(cls, name, each.as_property())

    def __init__(self, sizes: Mapping[str, int] | None = None, **values: Any) -> None:
        self._table = self._blank[:]
        self.address = self._table.buffer_info()[0]
        for name, each in self._arrays.items():
            if name not in values:
                values[name] = each.make(each.shape(sizes, each.least) if sizes else each.least)
        for name, part in self._links.items():
            if name not in values:
                values[name] = () if part.many else part.kind(sizes)
        self.update(**values)

    def update(self, **values: Any) -> None:
        """Set fields in one step, which neither Ctrl-C nor a thread can interrupt."""
        table, owners = self._table[:], vars(self).copy()
        for name, value in values.items():
            self.fields[name].write(table, value, owners)
        self._table[:], self.__dict__ = table, owners

    def grow(self, sizes: Mapping[str, int]) -> Self:
        """Give axes these lengths, here and in the structs that this one links to."""
        grown, owners = {}, vars(self)
        for name, each in self._arrays.items():
            if sizes.keys().isdisjoint(each.axes):
                continue
            old = owners[name]
            if old.shape != (shape := each.shape(sizes, old.shape)):
                new = grown[name] = each.make(shape)
                if old.size and each.saved:
                    _copy(old, new)
        if grown:
            self.update(**grown)
        for part in self._parts():
            part.grow(sizes)
        return self

    def check(self, bounds: Mapping[str, int]) -> None:
        """Refuse shapes and indices that would lead kernels, which check none, out of bounds."""
        arrays, sizes = self._arrays, dict(bounds)
        for name, each in arrays.items():
            for axis, length in zip(each.axes, getattr(self, name).shape, strict=True):
                if each.saved and not axis.isdigit():
                    sizes.setdefault(axis, length)
        for name, each in self.fields.items():
            sound = True
            if name in arrays and each.saved:
                sound = each.is_sound(getattr(self, name), sizes)
            elif isinstance(each, ScalarField) and each.limit:
                sound = 0 <= getattr(self, name) <= sizes[each.limit]
            if not sound:
                raise ValueError(f"{type(self).__name__}.{name} doesn't fit the rest of the model")
        for part in self._parts():
            part.check(bounds)

    def _parts(self) -> Iterator[Struct]:
        for name, each in self._links.items():
            yield from getattr(self, name) if each.many else [getattr(self, name)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, each in self.fields.items() if each.saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore what was saved. The owner then calls `grow`, which brings back the scratch."""
        Struct.__init__(self, **state)

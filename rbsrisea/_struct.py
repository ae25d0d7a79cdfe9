"""Objects that Python and kernels share.

Handing Numba a tuple of arrays costs more than predicting a row. So a `Struct` keeps the addresses
and shapes of its arrays in one table, and kernels get a pointer to that table. They read and write
its fields by name, as Python does. Python alone allocates.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import imputils
from numba.core.typing import templates

from rbsrisea._jit import cached

_WORD = ir.IntType(64)


@dataclass
class _Field:
    """A run of words in a struct's table."""

    name: str = field(init=False)
    offset: int = field(init=False)
    saved: bool = field(default=True, kw_only=True)
    words: ClassVar[int] = 1

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


@dataclass
class _Scalar(_Field):
    default: float
    limit: str | None

    @property
    def type(self) -> Any:
        return types.int64 if isinstance(self.default, int) else types.float64

    def __get__(self, struct: Any, owner: type) -> Any:
        return (struct._ints if type(self.default) is int else struct._floats)[self.offset]

    def __set__(self, struct: Any, value: Any) -> None:
        (struct._ints if type(self.default) is int else struct._floats)[self.offset] = value


@dataclass
class _Array(_Field):
    dtype: str
    axes: list[str]
    fill: float
    below: str | None
    words: ClassVar[int] = 4  # the address, and up to three lengths

    @property
    def type(self) -> Any:
        return types.Array(numba.from_dtype(np.dtype(self.dtype)), len(self.axes), "C")

    def shape(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(int(axis) if axis.isdigit() else sizes[axis] for axis in self.axes)

    def __set__(self, struct: Any, value: np.ndarray) -> None:
        struct.__dict__[self.name] = value = np.require(value, self.dtype, "CAW")
        for at, word in enumerate([value.ctypes.data, *value.shape], self.offset):
            struct._ints[at] = word


@dataclass
class _Link(_Field):
    kind: type
    many: bool
    words: ClassVar[int] = 2  # the address of a list of addresses, and its length

    @property
    def type(self) -> Any:
        return (_ListType if self.many else _StructType)(self.kind)

    def __set__(self, struct: Any, value: Any) -> None:
        addresses = np.array([s.address for s in (value if self.many else [value])], np.int64)
        struct.__dict__.update({self.name: value, f"_{self.name}_addresses": addresses})
        struct._ints[self.offset] = addresses.ctypes.data if self.many else value.address
        struct._ints[self.offset + 1] = len(addresses)


def scalar(default: float = 0, limit: str | None = None) -> Any:
    """An int or a float, as `default` is. A count names the axis that is its `limit`."""
    return _Scalar(default, limit)


def array(dtype: str, axes: str, fill: float = 0, below: str | None = None) -> Any:
    """An array with named axes. One that holds indices names the axis that they stay `below`."""
    return _Array(dtype, axes.split(), fill, below)


def scratch(dtype: str = "", axes: str = "", fill: float = 0) -> Any:
    """Working space, which isn't saved: an array or, without a dtype, a number like `fill`."""
    if not dtype:
        return _Scalar(fill, None, saved=False)
    return _Array(dtype, axes.split(), fill, None, saved=False)


def link(kind: type) -> Any:
    return _Link(kind, many=False)


def links(kind: type) -> Any:
    """A tuple of structs."""
    return _Link(kind, many=True)


class Struct:
    """Declare fields with `scalar`, `array`, `link` and `links`; `sizes` gives the axes."""

    fields: ClassVar[dict[str, Any]]
    n_words: ClassVar[int]

    def __init_subclass__(cls) -> None:
        cls.fields = {name: f for name, f in vars(cls).items() if isinstance(f, _Field)}
        cls.n_words = 0
        for each in cls.fields.values():
            each.offset = cls.n_words
            cls.n_words += each.words

    def __init__(self, sizes: Mapping[str, int], **values: Any) -> None:
        self._allocate()
        for name, each in self.fields.items():
            if name in values:
                setattr(self, name, values[name])
            elif isinstance(each, _Scalar):
                setattr(self, name, each.default)
            elif isinstance(each, _Array):
                setattr(self, name, np.full(each.shape(sizes), each.fill, each.dtype))
            else:
                setattr(self, name, () if each.many else each.kind(sizes))

    def _allocate(self) -> None:
        table = np.zeros(self.n_words, np.int64)
        self.address = table.ctypes.data
        self._ints, self._floats = table.data, table.view(np.float64).data

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, each in self.fields.items() if each.saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore what was saved. The owner then calls `grow`, which brings back the scratch."""
        self._allocate()
        for name, each in self.fields.items():
            if each.saved:
                setattr(self, name, state[name])
            elif isinstance(each, _Array):
                setattr(self, name, np.empty((0,) * len(each.axes)))
            else:
                setattr(self, name, each.default)

    def _parts(self) -> list["Struct"]:
        linked = [getattr(self, name) for name, f in self.fields.items() if isinstance(f, _Link)]
        return [s for value in linked for s in (value if isinstance(value, tuple) else [value])]

    def grow(self, sizes: Mapping[str, int]) -> Self:
        """Lengthen the axes of this struct and of those that it links to."""
        for name, each in self.fields.items():
            if isinstance(each, _Array) and (old := getattr(self, name)).shape != each.shape(sizes):
                new = np.full(each.shape(sizes), each.fill, each.dtype)
                if each.saved:
                    new[tuple(map(slice, old.shape))] = old
                setattr(self, name, new)
        for part in self._parts():
            part.grow(sizes)
        return self

    def check(self, sizes: Mapping[str, int]) -> None:
        """Refuse shapes and indices that would lead kernels, which check none, out of bounds."""
        for name, each in self.fields.items():
            value = getattr(self, name)
            if isinstance(each, _Array):
                sound = value.shape == each.shape(sizes)
                if each.below and value.size:
                    sound &= value.min() >= 0 and value.max() < sizes[each.below]
            elif isinstance(each, _Scalar):
                sound = not each.limit or 0 <= value <= sizes[each.limit]
            else:
                sound = all(type(s) is each.kind for s in (value if each.many else [value]))
            if not sound:
                raise ValueError(f"{type(self).__name__}.{name} doesn't fit the rest of the model")
        for part in self._parts():
            part.check(sizes)


def entry(function: Callable[..., Any]) -> Any:
    """Compile a kernel that takes structs, for the argument types of its first call.

    Later calls skip Numba's choice among types, which would cost more than most of them do.
    """
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = cached(numba.njit(function, **options))

    def first_call(*args: Any) -> Any:
        call.compiled = dispatcher.compile(tuple(map(numba.typeof, args)))
        return call.compiled(*args)

    call: Any = functools.wraps(function)(lambda *args: call.compiled(*args))
    call.compiled = first_call
    return call


class _StructType(types.Type):
    def __init__(self, kind: type) -> None:
        self.kind: Any = kind
        super().__init__(f"{type(self).__name__}({kind.__module__}.{kind.__name__})")


class _ListType(types.Type):
    def __init__(self, kind: type) -> None:
        self.kind = kind
        super().__init__(f"{type(self).__name__}({kind.__module__}.{kind.__name__})")


@extending.register_model(_StructType)
@extending.register_model(_ListType)
class _PointerModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@extending.typeof_impl.register(Struct)
def _typeof(struct: Struct, context: Any) -> Any:
    return _StructType(type(struct))


@extending.unbox(_StructType)
def _unbox(kind: Any, struct: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(struct, "address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return extending.NativeValue(c.builder.bitcast(pointer, _WORD.as_pointer()))


@templates.infer_getattr
class _FieldTypes(templates.AttributeTemplate):
    key = _StructType

    def generic_resolve(self, struct: Any, name: str) -> Any:
        return struct.kind.fields[name].type if name in struct.kind.fields else None


def _place(builder: Any, table: Any, offset: int, kind: Any = _WORD) -> Any:
    return builder.bitcast(builder.gep(table, [_WORD(offset)]), kind.as_pointer())


def _fixed(builder: Any, table: Any, offset: int, kind: Any = _WORD) -> Any:
    """Load a word that no kernel changes, which lets LLVM lift the load out of loops."""
    word = builder.load(_place(builder, table, offset, kind))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


@imputils.lower_getattr_generic(_StructType)
def _get_field(context: Any, builder: Any, struct: Any, table: Any, name: str) -> Any:
    each = struct.kind.fields[name]
    if isinstance(each, _Scalar):
        return builder.load(_place(builder, table, each.offset, context.get_value_type(each.type)))
    if isinstance(each, _Link):
        if each.many:
            return _place(builder, table, each.offset)
        return _fixed(builder, table, each.offset, _WORD.as_pointer())
    view = context.make_array(each.type)(context, builder)
    shape = [_fixed(builder, table, each.offset + 1 + axis) for axis in range(len(each.axes))]
    strides = [itemsize := _WORD(np.dtype(each.dtype).itemsize)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = _fixed(builder, table, each.offset, view.data.type)
    context.populate_array(
        view, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
    )
    return view._getvalue()


@imputils.lower_setattr_generic(_StructType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    each = signature.args[0].kind.fields[name]
    value = context.cast(builder, args[1], signature.args[1], each.type)
    builder.store(value, _place(builder, args[0], each.offset, value.type))


@templates.infer_global(operator.getitem)
class _ItemType(templates.AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        if isinstance(args[0], _ListType):
            return _StructType(args[0].kind)(args[0], types.int64)


@templates.infer_global(len)
class _LengthType(templates.AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        return types.int64(*args) if isinstance(args[0], _ListType) else None


@extending.lower_builtin(operator.getitem, _ListType, types.int64)
def _item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    addresses = _fixed(builder, args[0], 0, _WORD.as_pointer().as_pointer())
    return builder.load(builder.gep(addresses, [args[1]]))


@extending.lower_builtin(len, _ListType)
def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _fixed(builder, args[0], 1)

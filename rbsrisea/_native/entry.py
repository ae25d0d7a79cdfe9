"""Teach Numba to read and write structs, and compile the kernels that take them."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Annotated, Any

import numba
from llvmlite import binding, ir
from numba import extending, types
from numba.core import imputils, typeconv
from numba.core.typing import templates

from rbsrisea._native.cache import cached
from rbsrisea._native.jit import OPTIONS
from rbsrisea._native.pipeline import Pipeline, RowPipeline
from rbsrisea._native.struct import (
    FIRST_FIELD,
    CallbackField,
    LinkField,
    ObjectField,
    ScalarField,
    Struct,
)

_WORD = ir.IntType(64)
_GLOBALS: set[type] = set()
Object = Annotated[Any, "object"]
"""Any Python object, which a kernel uses through `objects`. There only None is false."""


def dispatcher_of(function: Callable[..., Any], pipeline: type, nogil: bool = False) -> Any:
    options: dict[str, Any] = OPTIONS | {"_nrt": False, "nogil": nogil}
    return cached(numba.njit(function, pipeline_class=pipeline, **options))


def entry(function: Callable[..., Any], pipeline: type = Pipeline, nogil: bool = False) -> Any:
    """Compile a kernel that takes structs, for the argument types of its first call.

    Later calls skip Numba's choice among types, which would cost more than most of them do.
    """
    dispatcher = dispatcher_of(function, pipeline, nogil)

    def first_call(*args: Any) -> Any:
        parameters = inspect.signature(function).parameters.values()
        kinds = (
            _DECLARED.get(parameter.annotation) or _type_of_argument(value)
            for parameter, value in zip(parameters, args, strict=True)
        )
        call.compiled = dispatcher.compile(tuple(kinds))
        return call.compiled(*args)

    call: Any = functools.wraps(function)(lambda *args: call.compiled(*args))
    call.compiled = first_call
    return call


def _type_of_argument(value: Any) -> Any:
    """Kernels only read what users give, so a read-only array needs no version of its own."""
    if type(value) is tuple:
        return types.BaseTuple.from_types([_type_of_argument(part) for part in value])
    kind = numba.typeof(value)
    return kind.copy(readonly=False) if isinstance(kind, types.Array) else kind


def row_entry(function: Callable[..., Any]) -> Any:
    """An entry that works on one row at a time, in loops that are too short for vectors."""
    return entry(function, RowPipeline)


def batch_entry(function: Callable[..., Any]) -> Any:
    """A `row_entry` that lets other threads run, such as one that parses a file's next block."""
    return entry(function, RowPipeline, nogil=True)


def as_global[S: Struct](struct: S) -> S:
    """Let kernels read a module's struct, the only one of its class, without being handed it.

    Numba would freeze other globals. This one's address is looked up when a kernel is loaded, so
    Python can change its fields between calls.
    """
    binding.add_symbol(f"rbsrisea_{type(struct).__name__}", struct.address)
    _GLOBALS.add(type(struct))
    return struct


class _ObjectType(types.Integer):
    """An object's address."""

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return typeconv.Conversion.safe if other == types.int64 else None


OBJECT = _ObjectType("object", 64, True)
_DECLARED = {Object: OBJECT, float: types.float64}
extending.register_model(_ObjectType)(extending.models.IntegerModel)


@extending.unbox(_ObjectType)
def _unbox_object(kind: Any, item: Any, c: Any) -> Any:
    is_none = c.builder.icmp_unsigned("==", item, c.pyapi.borrow_none())
    return extending.NativeValue(
        c.builder.select(is_none, _WORD(0), c.builder.ptrtoint(item, _WORD))
    )


class _PointerType(types.Type):
    def __init__(self, kind: type) -> None:
        self.kind: Any = kind
        super().__init__(f"{type(self).__name__}({kind.__module__}.{kind.__name__})")


class StructType(_PointerType):
    """Points to a struct's table."""


class _ListType(_PointerType):
    """Points to the words of a `links` field."""


@extending.register_model(StructType)
@extending.register_model(_ListType)
class _PointerModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@extending.typeof_impl.register(Struct)
def _typeof(struct: Struct, context: Any) -> Any:
    return StructType(type(struct))


@extending.unbox(StructType)
def _unbox(kind: Any, struct: Any, c: Any) -> Any:
    """Looking the address up by its name would cost as much as the rest of the call."""
    slot = place(c.builder, c.builder.bitcast(struct, _WORD.as_pointer()), FIRST_FIELD // 8)
    pointer = c.pyapi.long_as_voidptr(c.builder.inttoptr(c.builder.load(slot), c.pyapi.pyobj))
    return extending.NativeValue(c.builder.bitcast(pointer, _WORD.as_pointer()))


@imputils.lower_constant(StructType)
def _global(context: Any, builder: Any, kind: Any, struct: Struct) -> Any:
    name = f"rbsrisea_{kind.kind.__name__}"
    return builder.module.globals.get(name) or ir.GlobalVariable(builder.module, _WORD, name)


def _type_of(each: Any) -> Any:
    if isinstance(each, ScalarField):
        return types.int64 if type(each.default) is int else types.float64
    if isinstance(each, ObjectField):
        return types.int64
    if isinstance(each, LinkField):
        return (_ListType if each.many else StructType)(each.kind)
    return types.Array(numba.from_dtype(each.dtype), len(each.axes), "C")


@templates.infer_getattr
class _FieldTypes(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: Any, name: str) -> Any:  # type: ignore[override]
        each = struct.kind.fields.get(name)
        return None if each is None or isinstance(each, CallbackField) else _type_of(each)


def place(builder: Any, table: Any, offset: int, kind: Any = _WORD) -> Any:
    return builder.bitcast(builder.gep(table, [_WORD(offset)]), kind.as_pointer())


def _fixed(builder: Any, table: Any, offset: int, kind: Any = _WORD) -> Any:
    """Load a word that no kernel changes, which lets LLVM lift the load out of loops."""
    word = builder.load(place(builder, table, offset, kind))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


@imputils.lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, struct: Any, table: Any, name: str) -> Any:
    each = struct.kind.fields[name]
    if isinstance(each, ScalarField | ObjectField):
        kind = context.get_value_type(_type_of(each))
        if struct.kind in _GLOBALS:
            return _fixed(builder, table, each.offset, kind)
        return builder.load(place(builder, table, each.offset, kind))
    if isinstance(each, LinkField):
        if each.many:
            return place(builder, table, each.offset)
        return _fixed(builder, table, each.offset, _WORD.as_pointer())
    view = context.make_array(_type_of(each))(context, builder)
    shape = [
        _WORD(length) if length else _fixed(builder, table, each.offset + 1 + axis)
        for axis, length in enumerate(each.least)
    ]
    strides = [itemsize := _WORD(each.dtype.itemsize)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = _fixed(builder, table, each.offset, view.data.type)
    context.populate_array(
        view, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
    )
    return view._getvalue()


@imputils.lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    each = signature.args[0].kind.fields[name]
    value = context.cast(builder, args[1], signature.args[1], _type_of(each))
    builder.store(value, place(builder, args[0], each.offset, value.type))


@templates.infer_global(operator.getitem)
class _ItemType(templates.AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        if isinstance(args[0], _ListType):
            return StructType(args[0].kind)(args[0], types.int64)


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

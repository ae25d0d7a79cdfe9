"""Read and write Python's objects from kernels, through CPython's C API.

In Python, unpacking a row and packing its answer take longer than the model does. Kernels know an
object by an opaque handle, which is its address. So callers keep the objects alive, and these
kernels must hold the GIL.
"""

import ctypes
from typing import Any

import numpy as np
from numba import extending, types
from numba.cpython.unsafe import numbers

from rbsrisea._native.jit import inner
from rbsrisea._native.struct import address_of

handle = id  # for an object that a kernel finds in an array; other objects are passed as they are
trailing_zeros: Any = numbers.trailing_zeros
_OBJECT = types.intp
_external: Any = types.ExternalFunction
_intrinsic: Any = extending.intrinsic  # its callers leave out the first argument

dict_item = _external("PyDict_GetItem", _OBJECT(_OBJECT, _OBJECT))  # 0 if there is none
dict_size = _external("PyDict_Size", types.intp(_OBJECT))
list_item = _external("PyList_GetItem", _OBJECT(_OBJECT, types.intp))
list_size = _external("PyList_Size", types.intp(_OBJECT))
append = _external("PyList_Append", types.intc(_OBJECT, _OBJECT))
clear_list = _external("PyList_Clear", types.intc(_OBJECT))
tuple_item = _external("PyTuple_GetItem", _OBJECT(_OBJECT, types.intp))
as_int = _external("PyLong_AsLongLong", types.int64(_OBJECT))
release = _external("Py_DecRef", types.void(_OBJECT))
_as_float = _external("PyFloat_AsDouble", types.float64(_OBJECT))
_new_int = _external("PyLong_FromDouble", _OBJECT(types.float64))
new_float = _external("PyFloat_FromDouble", _OBJECT(types.float64))
new_text = _external("PyObject_Str", _OBJECT(_OBJECT))
decode = _external("PyUnicode_FromStringAndSize", _OBJECT(_OBJECT, types.intp))
_set_item = _external("PyDict_SetItem", types.intc(_OBJECT, _OBJECT, _OBJECT))
_next = _external("PyDict_Next", types.intc(_OBJECT, _OBJECT, _OBJECT, _OBJECT))
_utf8 = _external("PyUnicode_AsUTF8AndSize", _OBJECT(_OBJECT, _OBJECT))
bytes_start = _external("PyBytes_AsString", _OBJECT(_OBJECT))
bytes_size = _external("PyBytes_Size", types.intp(_OBJECT))
_call = _external("PyObject_CallOneArg", _OBJECT(_OBJECT, _OBJECT))
_error = _external("PyErr_Occurred", _OBJECT())
_clear_error = _external("PyErr_Clear", types.void())
_type_flags = _external("PyType_GetFlags", types.uintc(_OBJECT))
_INT, _TEXT = 1 << 24, 1 << 28  # the flags of their subclasses
_TYPE_OFFSET = object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p)


def handles(objects: np.ndarray) -> np.ndarray:
    """The handle of each object in an array."""
    data = ctypes.string_at(address_of(objects := np.ascontiguousarray(objects)), objects.nbytes)
    return np.frombuffer(data, np.intp).reshape(objects.shape)


def _reader(kind: Any) -> Any:
    def read(typing: Any, place: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(
                builder.inttoptr(args[0], context.get_value_type(kind).as_pointer())
            )

        return kind(_OBJECT), generate

    read.__name__ = f"{kind}_at"
    return _intrinsic(read)


byte_at, _short_at, _word_at = _reader(types.uint8), _reader(types.uint16), _reader(_OBJECT)


@_intrinsic
def _start(typing: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.ptrtoint(data, context.get_value_type(_OBJECT))

    return _OBJECT(array), generate


@inner
def type_of(item: int) -> int:
    return _word_at(item + _TYPE_OFFSET)


@inner
def is_text(item: int) -> bool:
    return _type_flags(type_of(item)) & _TEXT != 0


@inner
def is_small_int(item: int) -> bool:
    """Whether `as_int` can read it."""
    if not _type_flags(type_of(item)) & _INT:
        return False
    overflows = as_int(item) == -1 and _error() != 0
    if overflows:
        _clear_error()
    return not overflows


@inner
def next_item(x: int, cursor: np.ndarray) -> bool:
    """Step through a dict. `cursor` holds the position, from 0, and then the key and the value."""
    start = _start(cursor)
    return _next(x, start, start + 8, start + 16) != 0


@inner
def as_float(item: int) -> float:
    """An object's number, or infinity if it has none."""
    value = _as_float(item)
    if value == -1 and _error():
        _clear_error()
        return np.inf
    return value


@inner
def call(function: int, item: int) -> int:
    """What a function gives for an object, which the caller must `release`; or 0 if it raises."""
    result = _call(function, item)
    if not result:
        _clear_error()
    return result


@inner
def new_whole_text(value: float) -> int:
    """Spell a whole number. The caller must `release` the text, as after `new_text`."""
    number = _new_int(value)
    text = new_text(number)
    release(number)
    return text


@inner
def utf8(text: int, length: np.ndarray) -> int:
    """Where a string's bytes begin, or 0 if it has no such form. Their count goes in `length`."""
    start = _utf8(text, _start(length))
    if not start:
        _clear_error()
    return start


@inner
def n_shorts(packed: int) -> int:
    """The number of 16-bit integers in a bytes object."""
    return bytes_size(packed) // 2


@inner
def short(packed: int, at: int) -> int:
    return int(_short_at(bytes_start(packed) + 2 * at))


@inner
def set_float(answer: int, key: int, value: float) -> None:
    number = new_float(value)
    _set_item(answer, key, number)
    release(number)

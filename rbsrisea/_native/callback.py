"""Let a kernel call another that is chosen at run time, as Python calls a bound method.

The caller is then compiled once, whatever it calls, and the callee once for all its callers.
"""

import functools
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates

from rbsrisea._native.entry import OBJECT, StructType, dispatcher_of, place
from rbsrisea._native.pipeline import RowPipeline
from rbsrisea._native.struct import CallbackField, Struct

_SCALARS = {None: types.none, bool: types.boolean, int: types.int64, float: types.float64}


def bind(holder: Struct, struct: Struct, **functions: Callable[..., Any]) -> None:
    """Fill in `holder`'s callbacks with functions whose first argument will be `struct`."""
    fields, kind = holder.fields, cast(Any, type(struct))
    holder.update(
        **{
            name: (_compiled(function, kind, fields[name].kinds)[0], struct)
            for name, function in functions.items()
        }
    )


def _signature(owner: type, kinds: tuple[Any, ...]) -> Any:
    result, *parameters = (
        _SCALARS.get(kind) or OBJECT if type(kind) is not str else _vector(kind) for kind in kinds
    )
    return result(StructType(owner), *parameters)


def _vector(dtype: str) -> Any:
    return types.Array(numba.from_dtype(np.dtype(dtype)), 1, "C")


@functools.cache
def _compiled(function: Callable[..., Any], owner: type, kinds: tuple[Any, ...]) -> tuple[int, Any]:
    """The address of a function's machine code, and what keeps that alive."""
    dispatcher, signature = dispatcher_of(function, RowPipeline), _signature(owner, kinds)
    dispatcher.compile(signature.args)
    result = dispatcher.overloads[signature.args]
    if types.unliteral(result.signature.return_type) != signature.return_type:
        raise TypeError(f"{function.__name__} must return {signature.return_type}")
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), result


@functools.cache
def _method(owner: type, name: str) -> Any:
    field = owner.fields[name]  # type: ignore[attr-defined]
    signature, token = _signature(owner, field.kinds), f"{owner.__qualname__}.{name}"
    receiver, *parameters = signature.args

    class Template(templates.AbstractTemplate):
        key = token

        def generic(self, args: Any, keywords: Any) -> Any:
            return templates.signature(signature.return_type, *parameters, recvr=receiver)

    @extending.lower_builtin(token, StructType, types.VarArg(types.Any))
    def call(context: Any, builder: Any, _: Any, args: Any) -> Any:
        result, convention, (table, *given) = signature.return_type, context.call_conv, args
        pointer = convention.get_function_type(result, signature.args).as_pointer()
        function = builder.load(place(builder, table, field.offset, pointer))
        struct = builder.load(place(builder, table, field.offset + 1, table.type))
        status, value = convention.call_function(
            builder, function, result, signature.args, [struct, *given]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    return types.BoundFunction(Template, receiver)


@templates.infer_getattr
class _Methods(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: Any, name: str) -> Any:  # type: ignore[override]
        is_callback = isinstance(struct.kind.fields.get(name), CallbackField)
        return _method(struct.kind, name) if is_callback else None

"""How kernels are compiled. Numba's default pipeline would take twice as long.

Numba optimises each function together with all that it calls, and turns it into machine code, at
every level of calls. Here that happens once, for the kernel that Python calls.
"""

import functools
import gc
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba import extending, types
from numba.core import codegen, compiler, compiler_machinery, ir, typed_passes
from numba.core.registry import cpu_target
from numba.core.typing import templates


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(compiler_machinery.FunctionPass):
    """Skip the test for a negative index, so a variable index must never be negative."""

    _name = "unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for place, signature in list(state.calltypes.items()):
            indexes = isinstance(place, ir.SetItem) or getattr(place, "op", None) == "getitem"
            if indexes and isinstance(signature.args[0], types.Array):
                array, index, *value = signature.args
                del state.calltypes[place]
                state.calltypes[place] = signature.replace(args=(array, _unsigned(index), *value))
        return True


def _unsigned(index: Any) -> Any:
    if parts := getattr(index, "types", ()):
        return types.BaseTuple.from_types([_unsigned(part) for part in parts])
    return types.uintp if isinstance(index, types.Integer) else index


class _Part(codegen.JITCodeLibrary):
    """The code of a function that only kernels call. Its own callees are linked beside it."""

    def finalize(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "weak_odr"  # so that it is linked in any order
        self._finalized = True


class _Whole(codegen.JITCodeLibrary):
    """The code of a kernel that Python calls, with all its parts."""

    vectorises = True

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage in (binding.Linkage.linkonce_odr, binding.Linkage.weak_odr):
                function.linkage = "internal"  # so that LLVM may change how it is called
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.loop_unrolling = self.vectorises
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class Pipeline(compiler.Compiler):
    vectorises = True

    def compile_extra(self, function: Any) -> Any:
        """Pause the garbage collector, which would add a tenth to the compile time."""
        collects = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collects:
                gc.enable()

    def define_pipelines(self) -> list[Any]:
        state = self.state
        if state.library is None:
            state.library = _Whole(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.vectorises = self.vectorises
            state.library.enable_object_caching()
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        passes.add_pass_after(_UnsignedIndices, typed_passes.NopythonRewrites)
        passes.finalize()
        return [passes]


class RowPipeline(Pipeline):
    """For the steps of one row. Their loops are so short that unrolling them only costs time."""

    vectorises = False


def _widened(kind: Any) -> Any:
    """Short integers are passed as long ones, or each kind would get a version of its own."""
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind != types.uint64 else kind


def as_part(function: Callable[..., Any], **options: Any) -> Any:
    """Let kernels call a function. It is compiled once for each set of argument types."""

    @functools.cache
    def compiled(kinds: tuple[Any, ...]) -> Any:
        context, flags = cpu_target.target_context, compiler.Flags()
        hidden = dict.fromkeys(("no_compile", "no_cpython_wrapper", "no_cfunc_wrapper"), True)
        cpu_target.options.parse_as_flags(flags, {"nopython": True} | options)
        for name, value in hidden.items():
            setattr(flags, name, value)
        library = _Part(context.codegen(), function.__qualname__)
        return compiler.compile_extra(
            context.typing_context, context, function, kinds, None, flags, {}, library, Pipeline
        )

    class Types(templates.AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return compiled(tuple(map(_widened, args))).signature

    templates.infer_global(function, types.Function(Types))

    @extending.lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        part = compiled(signature.args)
        context.add_linking_libs(
            list(dict.fromkeys([part.library, *part.library._linking_libraries]))
        )
        return context.call_internal(builder, part.fndesc, signature, args)

    vars(function)["options"] = options  # for the digest
    return function

"""What a loaded function does, and what it names. Its file may have changed since."""

import dis
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any


def instructions(code: CodeType) -> tuple[Any, ...]:
    """A code object's contents, without its constants and its position in a file."""
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_varnames
    return *arguments, code.co_code, code.co_exceptiontable, code.co_names, code.co_freevars


def inputs(function: FunctionType, is_library: Callable[[str], bool]) -> list[Any]:
    """Its code, and the values that it may use: defaults, captured variables and globals.

    Modules are searched for the same names, unless they belong to a library.
    """
    codes = [*_nested(function.__code__)]
    names = dict.fromkeys(name for code in codes for name in code.co_names)
    package = function.__globals__.get("__package__")
    found = [(each.__name__, each) for code in codes for each in _imported(code, package)]
    found += _look_up(names, function.__globals__)
    searched = set()
    for _, value in found:  # the list grows during this loop
        if isinstance(value, ModuleType) and not (value in searched or is_library(value.__name__)):
            searched.add(value)
            found += _look_up(names, vars(value))
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, cells, found]


def _look_up(names: dict[str, None], scope: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(name, scope[name]) for name in names if name in scope]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _imported(code: CodeType, package: str | None) -> Iterator[ModuleType]:
    """The modules that it imports as it runs."""
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                yield __import__(
                    step.argval, {"__package__": package}, {}, names.argval, level.argval
                )

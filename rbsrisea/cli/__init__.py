"""The `rbsrisea` command.

Each command is a function in the module of its name. It reports bad input by raising `ValueError`
or `OSError`, and imports what is slow to load only when it runs.
"""

import io
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer
from numba.core import event

from rbsrisea.cli import (
    compare,
    concepts,
    demo,
    evaluate,
    generate,
    groups,
    learn,
    predict,
    resample,
    serve,
)
from rbsrisea.cli.terminal import CompileNotice, err, printable

app = typer.Typer(
    help="Classify imbalanced streams whose concepts come back.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    evaluate.evaluate,
    compare.compare,
    generate.generate,
    resample.resample,
    learn.learn,
    predict.predict,
    concepts.concepts,
    serve.serve,
):
    app.command()(groups.expand(command))


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit. Bad input ends in one line on standard error."""
    args = sys.argv[1:] if args is None else args
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a code page such as cp1252 lacks most characters
            stream.reconfigure(errors="backslashreplace")
    try:
        with event.install_listener("numba:compile", CompileNotice()):
            status = app(args or ["--help"], prog_name="rbsrisea", standalone_mode=False)
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ValueError as error:
        _fail(str(error))
    sys.exit(status or 0)


def _fail(message: str, status: int = 1) -> NoReturn:
    err.print("Error: " + printable(" ".join(message.split())), style="red")
    sys.exit(status)

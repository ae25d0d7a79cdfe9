"""What the commands print: results on standard output, everything else on standard error."""

import contextlib
import json
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

# Without markup and emoji codes, a label such as "[red]" or ":x:" stays text.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def printable(value: Any) -> str:
    """Escape control characters, so that the terminal shows them and doesn't obey them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def print_json(data: Any) -> None:
    """Print strict JSON: NaN becomes null."""
    sys.stdout.write(json.dumps(_strict(data), indent=2, allow_nan=False, default=str) + "\n")


def _strict(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _strict(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextlib.contextmanager
def progress_bar(title: str, unit: str = "rows") -> Iterator[Callable[[int, float | None], None]]:
    """Show a bar on a terminal. Yields `update(count, share)`; the share done may be None."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[count]:,} " + unit),
        TimeElapsedColumn(),
    )
    hidden = not err.is_terminal
    with Progress(
        *columns, console=err, transient=True, disable=hidden, redirect_stdout=False
    ) as bar:
        task = bar.add_task(printable(title), total=None, count=0)

        def update(count: int, share: float | None) -> None:
            bar.update(task, count=count, completed=share, total=None if share is None else 1)

        yield update


class CompileNotice(event.Listener):
    """Explain the wait, once, when Numba compiles. Loading from its cache raises no event."""

    def __init__(self) -> None:
        self.told = False

    def on_start(self, event: event.Event) -> None:
        if not self.told:
            self.told = True
            err.print("Compiling for this machine. Later runs reuse the result.", style="dim")

    def on_end(self, event: event.Event) -> None:
        pass

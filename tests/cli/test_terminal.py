import importlib
import io

import numba
from numba.core import event
from rich.console import Console

from rbsrisea.cli import terminal


def test_the_notice_comes_once_and_only_when_something_compiles(tmp_path, capsys, monkeypatch):
    (tmp_path / "doubling.py").write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)

    def notices():
        double = numba.njit(importlib.import_module("doubling").double, cache=True)
        with event.install_listener("numba:compile", terminal.CompileNotice()):
            double(1), double(1.5)
        out, err = capsys.readouterr()
        return out, err.count("Compiling")

    assert (notices(), notices()) == (("", 1), ("", 0))


def test_control_characters_are_spelt_out():
    assert terminal.printable("é\x1b[2J\n") == "é\\x1b[2J\\n"


def test_the_bar_shows_on_a_terminal_only(monkeypatch):
    def shown(is_terminal):
        screen = Console(file=io.StringIO(), force_terminal=is_terminal, _environ={"TERM": "xterm"})
        monkeypatch.setattr(terminal, "err", screen)
        with terminal.progress_bar("[red].csv") as update:
            update(1_200, 0.5)
        return screen.file.getvalue()

    assert all(part in shown(True) for part in ("[red].csv", "50%", "1,200 rows"))
    assert shown(False) == ""


def test_the_bare_command_lists_all_commands(command):
    outcome = command()
    assert outcome.status == 0
    for name in "demo", "evaluate", "compare", "generate", "resample", "learn", "predict":
        assert f" {name} " in outcome.out

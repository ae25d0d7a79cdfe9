"""Starting: the cache of compiled code is read wherever it is sound, and never where it isn't."""

import errno
import importlib
import logging
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numba
import pytest

from rbsrisea._native import cache
from rbsrisea._native.digest import digest
from rbsrisea.serving import warm_up

SOURCES = {
    "__init__": "",
    "plain": """
        import collections, enum
        import numpy as np

        SENTENCE = 4
        BY_MODULE = 5
        DEFAULT = 6
        CAPTURED = 7
        TABLE = np.arange(2000.0)
        UNUSED = 8
        Pair = collections.namedtuple("Pair", "left right")

        class Kind(enum.IntEnum):
            WORD = 9
    """,
    "parts": """
        from rbsrisea._native.entry import as_global
        from rbsrisea._native.jit import fused, inner
        from rbsrisea._native.struct import Struct, array, link, scalar
        from toy.plain import CAPTURED, DEFAULT, SENTENCE, TABLE, Kind

        class Leaf(Struct):
            first: int = scalar(1)
            second: int = scalar(2)
            cells: object = array("f4", "3")

        class Root(Struct):
            leaf: Leaf = link(Leaf)

        class ToyTuning(Struct):
            rate: float = scalar(0.5)

        TUNING = as_global(ToyTuning())

        def adder(step):
            return inner(lambda value: value + step)

        add = adder(CAPTURED)

        @inner
        def part(value, more=DEFAULT):
            # A comment.
            return add(value) + more + SENTENCE + TABLE[1000] + Kind.WORD.value + TUNING.rate
    """,
    "kernels": """
        from rbsrisea._native.jit import kernel
        from toy import plain
        from toy.parts import part

        @kernel
        def answer(value):
            return part(value, 6) + plain.BY_MODULE
    """,
}
ANSWER = 1 + 7 + 6 + 4 + 1000 + 9 + 0.5 + 5


class Toy:
    """A package with one kernel. Each `start` imports it afresh, as a new process would."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text(textwrap.dedent(source))

    def edit(self, name, old, new):
        file = self.folder / f"{name}.py"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def unload(self):
        for name in ["toy", *(f"toy.{name}" for name in SOURCES)]:
            sys.modules.pop(name, None)

    def start(self):
        self.unload()
        return importlib.import_module("toy.kernels").answer

    def run(self):
        """The kernel's answer, and whether it was compiled."""
        kernel = self.start()
        return kernel(1), bool(kernel.stats.cache_misses)

    def digest(self):
        kernel = self.start()
        arguments = sys.modules["toy.parts"].Root(), sys.modules["toy.plain"].Pair(1, 2)
        return digest(kernel, (numba.typeof(arguments),))


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    cache._warn_once.cache_clear()
    toy = Toy(tmp_path / "toy")
    yield toy
    toy.unload()


def make_read_only(monkeypatch, folder):
    """Permissions wouldn't stop root."""

    def guarded(write, path_of):
        def call(*args, **keywords):
            if Path(path_of(*args, **keywords)).is_relative_to(folder):
                raise OSError(errno.EROFS, "Read-only file system")
            return write(*args, **keywords)

        return call

    monkeypatch.setattr(tempfile, "TemporaryFile", guarded(tempfile.TemporaryFile, lambda dir: dir))
    monkeypatch.setattr(Path, "write_bytes", guarded(Path.write_bytes, lambda path, _: path))


@pytest.mark.parametrize("chosen", ["", "chosen"])
def test_a_read_only_cache_is_read(toy, tmp_path, monkeypatch, chosen):
    monkeypatch.setattr(numba.config, "CACHE_DIR", chosen and str(tmp_path / chosen))
    assert toy.run() == (ANSWER, True)
    assert len([*(tmp_path / (chosen or "toy")).rglob("*.nbc")]) == 1
    make_read_only(monkeypatch, tmp_path)
    assert toy.run() == (ANSWER, False)


def test_what_a_read_only_cache_lacks_is_kept_in_the_next_folder(toy, monkeypatch):
    toy.run()
    toy.edit("plain", "SENTENCE = 4", "SENTENCE = 5")
    make_read_only(monkeypatch, toy.folder)
    assert [toy.run(), toy.run()] == [(ANSWER + 1, True), (ANSWER + 1, False)]


def test_it_says_once_that_nothing_can_be_saved(toy, tmp_path, monkeypatch, caplog):
    make_read_only(monkeypatch, tmp_path)
    assert [toy.run(), toy.run()] == [(ANSWER, True)] * 2
    (record,) = (each for each in caplog.records if each.levelno == logging.WARNING)
    assert "NUMBA_CACHE_DIR" in record.getMessage()


def test_a_damaged_file_is_compiled_again_and_replaced(toy):
    toy.run()
    (file,) = toy.folder.rglob("*.nbc")
    whole = file.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for damaged in (b"", whole[:-100], bytes(len(whole)), flipped):
        file.write_bytes(damaged)
        assert [toy.run(), toy.run()] == [(ANSWER, True), (ANSWER, False)]


def test_an_upgrade_under_a_running_process_leaves_no_old_code_behind(toy):
    running = toy.start()
    toy.edit("plain", "SENTENCE = 4", "SENTENCE = 5")
    assert running(1) == ANSWER
    assert toy.run() == (ANSWER + 1, True)
    assert len([*toy.folder.rglob("*.nbc")]) == 1


def test_code_with_bounds_checks_is_kept_apart(toy, monkeypatch):
    toy.run()
    with monkeypatch.context() as patch:
        patch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
        assert toy.run() == (ANSWER, True)
    assert toy.run() == (ANSWER, False)


@pytest.mark.parametrize(
    ("file", "old", "new", "matters"),
    [
        ("plain", "SENTENCE = 4", "SENTENCE = 4.0", True),
        ("plain", "BY_MODULE = 5", "BY_MODULE = 0", True),
        ("plain", "DEFAULT = 6", "DEFAULT = 0", True),
        ("plain", "CAPTURED = 7", "CAPTURED = 0", True),
        ("plain", "UNUSED = 8", "TABLE[1000] = 0", True),
        ("plain", "WORD = 9", "WORD = 0", True),
        ("plain", "left right", "right left", True),
        ("parts", "value + step", "value - step", True),
        ("parts", "@inner", "@fused", True),
        ("parts", "first: int", "zeroth: int = scalar()\n    first: int", True),
        ("parts", "scalar(2)", "scalar(2.0)", True),
        ("parts", '"f4"', '"f8"', True),
        ("parts", '"3"', '"4"', True),
        ("parts", "rate: float", "other: int = scalar()\n    rate: float", True),
        ("plain", "UNUSED = 8", "def helper(): return 0", False),
        ("parts", "# A comment.", "# Two\n    # lines.", False),
        ("parts", "scalar(0.5)", "scalar(0.7)", False),
    ],
)
def test_the_digest_changes_with_what_a_kernel_uses_and_nothing_else(toy, file, old, new, matters):
    before = toy.digest()
    toy.edit(file, old, new)
    assert (toy.digest() != before) == matters


def test_a_second_process_compiles_nothing():
    warm_up()
    script = """
from numba.core import event
from rbsrisea.serving import warm_up
with event.install_recorder("numba:compile") as compiled:
    warm_up()
print(len(compiled.buffer))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"0"


def test_python_without_the_lock_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "_is_gil_enabled", lambda: False, raising=False)
    with pytest.raises(ImportError, match="PYTHON_GIL=1"):
        importlib.reload(sys.modules["rbsrisea._native"])

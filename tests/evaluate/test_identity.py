"""The cache of `compare` notices a change of code."""

import os
import subprocess
import sys
import textwrap

import pytest

from rbsrisea._base.tuning import tuned
from rbsrisea.evaluate import cells, compare

SOURCES = {
    "own_helpers": """
        import functools
        SCALE = 1

        @functools.cache
        def scaled(value):
            return SCALE * value
    """,
    "own_late": "SHIFT = 0",
    "own_model": """
        import dataclasses, enum
        from river import base
        from sklearn.linear_model import SGDClassifier
        import own_helpers

        CUT = 0.5

        class Side(enum.Enum):
            HIGH = 1

        @dataclasses.dataclass
        class Rule:
            feature: str = "a"

        class Parent(base.Classifier):
            def learn_one(self, x, y):
                pass

            @property
            def bias(self):
                return 0.0

        class Model(Parent):
            margin = 0.0

            def predict_proba_one(self, x):
                from own_late import SHIFT
                value = own_helpers.scaled(x[Rule().feature]) + self.bias + self.margin + SHIFT
                return {Side.HIGH.value: float(value > CUT), 0: 0.5 * ("a" in {"a", "b", "c"})}

        class Wrapped(SGDClassifier):
            def predict(self, X):
                return super().predict(X)[:]

        def wait(x, y):
            return 2
    """,
}
ROWS = [({"a": row % 10 / 10, "b": 0.0}, int(row % 10 > 5)) for row in range(40)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
    yield tmp_path
    unload()


def unload():
    for name in SOURCES:
        sys.modules.pop(name, None)


@pytest.fixture
def n_runs(folder, monkeypatch):
    """Import the models afresh, compare them, and count the cells that really ran."""
    started, run = [], cells.Cell.run
    monkeypatch.setattr(cells.Cell, "run", lambda cell: started.append(cell) or run(cell))

    def count():
        started.clear()
        unload()
        import own_model as own

        models = [own.Model(), own.Wrapped()]
        assert not compare(models, ROWS, seeds=1, cache=folder / "runs", delay=own.wait).failures
        return len(started)

    return count


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("own_model", "value > CUT", "value < CUT", 1),
        ("own_model", "CUT = 0.5", "CUT = 0.7", 1),
        ("own_model", "margin = 0.0", "margin = 0.1", 1),
        ("own_model", "return 0.0", "return 0.1", 1),
        ("own_model", "HIGH = 1", "HIGH = 2", 1),
        ("own_model", 'str = "a"', 'str = "b"', 1),
        ("own_model", "[:]", "[::-1]", 1),
        ("own_model", "return 2", "return 3", 2),
        ("own_helpers", "SCALE = 1", "SCALE = 2", 1),
        ("own_late", "0", "1", 1),
        ("own_model", "CUT = 0.5", "# A comment.\nCUT, UNUSED = 0.5, 1", 0),
    ],
)
def test_only_the_runs_that_an_edit_reaches_are_repeated(folder, n_runs, file, old, new, expected):
    assert n_runs() == 2
    path = folder / f"{file}.py"
    path.write_text(path.read_text().replace(old, new))
    assert (n_runs(), n_runs()) == (expected, 0)


def test_other_tuning_is_run_again(n_runs):
    n_runs()
    with tuned(n_trees=8):
        assert n_runs() == 2


def test_another_process_finds_the_runs(folder):
    script = f"""
import own_model
from rbsrisea import RBSRISEA
from rbsrisea.evaluate import compare
models = [own_model.Model(), own_model.Wrapped(), RBSRISEA()]
compare(models, {ROWS}, seeds=1, cache="runs", progress=lambda done, total: print(done))
"""
    for seed, found in (("1", b"0"), ("2", b"3")):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed = subprocess.check_output(
            [sys.executable, "-c", script], cwd=folder, env=environment
        )
        assert printed.split()[0] == found

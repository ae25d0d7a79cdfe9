"""Imports run one way, and a service needs none of the large libraries."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import rbsrisea

ROOT = Path(rbsrisea.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}
SERVICE = """
import sys

for name in ("pandas", "pyarrow", "sklearn", "matplotlib"):
    sys.modules[name] = None
from rbsrisea import RBSRISEA
from rbsrisea.serving import Service

for _ in range(2):
    with Service.open("model", RBSRISEA(threshold="9/day"), time="at") as service:
        start = service.health()["n_seen"]
        for id in range(start, start + 300):
            x = {"at": 1.7e9 + 600 * id, "a": id % 10, "user_id": id % 7, "note": "a b c d"}
            service.predict(x, id)
            service.label(id, id % 10 == 9)
        print(service.health()["n_learned"], service.explain(x).top(1))
"""


def imports(path):
    """Those inside functions and for type checkers count too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module != "rbsrisea":
            names = (f"{node.module}.{each.name}" for each in node.names)
            yield from (name if name in MODULES else node.module for name in names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"rbsrisea.{each.name}" for each in node.names)


GRAPH = {name: {*imports(path)} & MODULES.keys() for name, path in MODULES.items()}


def used_by(package):
    own = (used for name, used in GRAPH.items() if name.startswith(f"rbsrisea.{package}"))
    return {name.split(".")[1] for used in own for name in used}


def test_no_modules_import_each_other_in_a_circle():
    assert len([*graphlib.TopologicalSorter(GRAPH).static_order()]) == len(MODULES)


def test_serving_and_evaluation_stand_on_the_loop_and_not_on_each_other():
    assert "serving" not in used_by("checkpoint") | used_by("evaluate")
    assert "evaluate" not in used_by("serving")
    assert used_by("_loop") <= {"_loop", "_base", "_native", "_schema"}


def test_a_service_runs_without_the_large_libraries(tmp_path):
    run = subprocess.run(
        [sys.executable, "-c", SERVICE], cwd=tmp_path, capture_output=True, text=True
    )
    assert [line.split()[0] for line in run.stdout.splitlines()] == ["300", "600"], run.stderr

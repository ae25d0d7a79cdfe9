import json
from typing import NamedTuple

import pytest

from rbsrisea import streams
from rbsrisea.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} in JSON"))

    @property
    def words(self):
        """The output without its padding and line breaks."""
        return " ".join(self.out.split())


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `rbsrisea` in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments)])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def export(tmp_path_factory):
    """A small CSV with a clock, a category, gaps, and names that look like markup."""
    X, y = streams.recipe("demo", n_samples=600, stretch=300, shares=0.2).arrays()
    lines = ["at,$a_b^$,x,[red],wait,<b>y</b>"]
    for row, ((a, b, c, *_), label) in enumerate(zip(X, y, strict=True)):
        gap = "" if row % 100 == 50 else f"{b:.3f}"
        colour, name = "up" if c > 0.5 else "down", "[/bold]" if label else ":smile:"
        lines.append(f"{60 * row},{a:.3f},{gap},{colour},{row % 3},{name}")
    path = tmp_path_factory.mktemp("export") / "export.csv"
    path.write_text("\n".join(lines))
    return path

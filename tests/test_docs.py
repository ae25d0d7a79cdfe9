"""The manual builds, its examples print what it shows, and its links lead somewhere.

A `text` block right after an example is that example's output, in which `...` stands for any text.
An example is a `python` block, or a `sh` block of `rbsrisea` commands that has an output.

    REFRESH_DOCS=1 pytest tests/test_docs.py

writes the real outputs into the pages and the tour notebook; add `-k model.md` for one page. It
fills an empty `text` block, and keeps each line with `...` that still fits.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
REFRESH = os.environ.get("REFRESH_DOCS") == "1"
LINES = r"(?:(?!```).*\n)*"
BLOCK = re.compile(
    rf"^```(?P<language>python|sh)\n(?P<code>{LINES})```\n(?:\n*```text\n(?P<shown>{LINES})```)?",
    re.M,
)


def examples(page):
    blocks = BLOCK.finditer(page.read_text("utf-8"))
    return [
        block for block in blocks if block["language"] == "python" or block["shown"] is not None
    ]


def run(example, page, names):
    """Return what an example prints, without spaces at the ends of its lines."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if example["language"] == "python":
            exec(compile(example["code"], page.name, "exec"), names)
        else:
            for line in example["code"].splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "rbsrisea", "only this package's commands can show an output"
                command = [sys.executable, "-m", "rbsrisea.cli", *arguments]
                print(subprocess.check_output(command, encoding="utf-8"), end="")
    return "".join(f"{line.rstrip()}\n" for line in printed.getvalue().rstrip().splitlines())


def fits(shown, printed):
    return bool(re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed, re.S))


def refreshed(shown, printed):
    """Return the real output, with those of the old lines that still fit one of its lines."""
    patterns = [line for line in shown.splitlines() if "..." in line and line.strip() != "..."]
    lines = printed.splitlines()
    return "".join(next((old for old in patterns if fits(old, new)), new) + "\n" for new in lines)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    text = page.read_text("utf-8")
    outputs = [(example, run(example, page, names)) for example in examples(page)]
    for example, printed in reversed(outputs):  # from the end, so that the positions stay right
        shown = example["shown"]
        if shown is None or fits(shown, printed):
            continue
        if not REFRESH:
            assert printed == shown, "if the new output is right, run again with REFRESH_DOCS=1"
        start, end = example.span("shown")
        text = text[:start] + refreshed(shown, printed) + text[end:]
        page.write_text(text, "utf-8")


def test_dots_stand_for_any_text_and_outlast_a_refresh():
    assert fits("took ... s\n...\nend\n", "took 1.5 s\na\nb\nend\n")
    assert not fits("score 0.5\n", "score 0x5\n")
    assert not fits("score 0.5\n", "score 0.5\nmore\n")
    assert refreshed("took ... s\nscore 1\n", "took 2 s\nscore 3\n") == "took ... s\nscore 3\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_notebooks_run(path):
    nbclient = pytest.importorskip("nbclient", reason="the dev extra runs the notebooks")
    import nbformat

    notebook = nbformat.read(path, as_version=4)
    nbclient.execute(notebook, cwd=path.parent, timeout=600, record_timing=False)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    if REFRESH and path.name == "tour.ipynb":
        nbformat.write(notebook, path)


def test_the_site_builds_strictly_and_loads_nothing_from_outside(tmp_path):
    pytest.importorskip("mkdocs", reason="the docs extra builds the site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    assert 'id="rbsrisea.RBSRISEA.learn_many"' in (tmp_path / "api.html").read_text("utf-8")
    for page in tmp_path.glob("*.html"):
        outside = re.findall(r'<(?:script|link|img)\b[^>]*"(?:https?:)?//', page.read_text("utf-8"))
        assert not outside, page.name

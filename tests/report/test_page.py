import shutil

import pytest

from rbsrisea import report

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def folder(comparison, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    report.write_all(comparison, folder)
    return folder


def test_the_folder_holds_tables_and_figures(folder):
    assert sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*")) == [
        "by_stream.md",
        "by_stream.tex",
        "figures/1-_red_-concepts.pdf",
        "figures/1-_red_-pool.pdf",
        "figures/1-_red_-scores.pdf",
        "figures/2-_100_-concepts.pdf",
        "figures/2-_100_-pool.pdf",
        "figures/2-_100_-scores.pdf",
        "figures/ranks.pdf",
        "protocol.json",
        "recognition.md",
        "recognition.tex",
        "report.html",
        "runs.csv",
        "summary.csv",
        "summary.md",
        "summary.tex",
    ]


def test_names_are_escaped(folder):
    html = (folder / "report.html").read_text("utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;" in html
    assert "<b>x" not in html
    assert "<i>yes" not in html


def test_the_report_stands_alone_in_a_browser(folder):
    api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    address, requests, complaints = (folder / "report.html").as_uri(), [], []
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 420, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)
        text = page.inner_text("body")
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        width = page.evaluate("document.documentElement.scrollWidth")
        browser.close()
    assert (requests, complaints, drawn, width) == ([address], [], [True] * 7, 420)
    for expected in "<b>x</b>", "'<i>yes</i>'", "Friedman", "Labels: per row", "ZeroDivisionError":
        assert expected in text

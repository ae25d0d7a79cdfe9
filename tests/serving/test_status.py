import shutil
import socket
import threading

import numpy as np
import pytest

from rbsrisea import RBSRISEA
from rbsrisea.baselines import UCB
from rbsrisea.checkpoint import dumps
from rbsrisea.serving import Service
from rbsrisea.serving.status import read_status

pytest.importorskip("httpx")
pytest.importorskip("prometheus_client")
uvicorn = pytest.importorskip("uvicorn")
TestClient = pytest.importorskip("fastapi.testclient").TestClient
http = pytest.importorskip("rbsrisea.serving.http")

NAME, SHOP, LABEL = "<img src=x>$a_b$", "<script>document.write(1)</script>", "<i>fraud</i>"
TOKEN = "a secret of the test"
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]


def payments(n_rows):
    rng = np.random.default_rng(0)
    for row in range(n_rows):
        x = {"at": 1.7e9 + 60 * row, "amount": round(rng.lognormal(5), 2)}
        x |= {"shop": SHOP if rng.random() < 0.05 else "corner", "card": f"c{rng.integers(999)}"}
        x[NAME] = rng.random() if row < 3_000 else None
        yield row, x, LABEL if x["amount"] > 800 or x["shop"] == SHOP else "genuine"


@pytest.fixture
def service(tmp_path):
    with Service.open(tmp_path / "model", RBSRISEA(seed=1), time="at") as service:
        service.name = "<b>shop</b>"
        ids, X, y = zip(*payments(4_000), strict=True)
        service.replay(list(X), y, id=ids)
        yield service


def test_the_latest_alerts_have_the_reasons_that_explain_gives(service):
    x = {"at": 1.7e9 + 240_000, "amount": 4795.0, "shop": "corner", "card": "c1"}
    answer = service.predict(x, "last")
    before = service.version
    newest, earlier, *_ = alerts = read_status(service)["alerts"]
    assert newest == (4_000, x["at"], answer.proba[LABEL], None, newest.reasons)
    assert newest.reasons[0] == service.explain(x, id="last").top()[0]
    assert newest.reasons[0].startswith("amount 4,795, higher than 99.9% of rows")
    assert len(alerts) == 15 and earlier.label == LABEL and service.version == before
    service.forget("card", "c1")
    assert read_status(service)["alerts"][0].row < 4_000


def test_looking_changes_nothing():
    service = Service(RBSRISEA(seed=1), time="at")
    ids, X, y = zip(*payments(1_000), strict=True)
    service.replay(list(X), y, id=ids)
    before = dumps(service)
    assert read_status(service)["alerts"] and dumps(service) == before


@pytest.mark.parametrize("model", [RBSRISEA, UCB])
@pytest.mark.parametrize("n_rows", [0, 1, 1_200])
def test_any_service_has_a_page(model, n_rows):
    service = Service(model())
    for row, x, y in payments(n_rows):
        service.predict({"amount": x["amount"], "\ud800": 1}, row)
        service.label(row, y)
    assert "There are no warnings" in TestClient(http.create_app(service)).get("/").text


def test_a_password_opens_the_page_and_nothing_else():
    client = TestClient(http.create_app(Service(), TOKEN))
    assert client.get("/").headers["WWW-Authenticate"].startswith("Basic")
    assert client.get("/", auth=("", "wrong")).status_code == 401
    assert client.get("/", headers={"Authorization": "Basic a"}).status_code == 401
    assert client.get("/", auth=("anyone", TOKEN)).status_code == 200
    assert client.get("/", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.post("/label", json={"id": 1, "label": 1}, auth=("", TOKEN)).status_code == 401


def test_the_page_in_a_browser(service):
    api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with service.hold() as model:
        model.name_concept(0, "<u>calm</u>")
    server = uvicorn.Server(uvicorn.Config(http.create_app(service, TOKEN), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener, api.sync_playwright() as playwright:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            address, requests = f"http://127.0.0.1:{listener.getsockname()[1]}/", set()
            browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
            page = browser.new_page(
                viewport={"width": 420, "height": 800},
                http_credentials={"username": "", "password": TOKEN},
            )
            page.on("request", lambda request: requests.add(request.url))
            page.goto(address)
            text, warnings = page.inner_text("body"), page.get_by_role("alert").all_inner_texts()
            drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
            width = page.evaluate("document.documentElement.scrollWidth")
            n_active = page.locator("script, form, input, button, i, u").count()
            browser.close()
        finally:
            server.should_exit = True
            thread.join()
    assert (requests, drawn, width, n_active) == ({address}, [True], 420, 0)
    assert warnings == [f"{NAME!r} is missing in 100% of the latest rows, and usually in 0%."]
    for expected in "<b>shop</b>", f"shop {SHOP}", LABEL, "<u>calm</u>", "higher than", "ROC AUC":
        assert expected in text

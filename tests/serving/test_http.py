import json

import pytest

from rbsrisea import RBSRISEA, load
from rbsrisea.serving import LogError, Service

pytest.importorskip("httpx")
pytest.importorskip("prometheus_client")
TestClient = pytest.importorskip("fastapi.testclient").TestClient
http = pytest.importorskip("rbsrisea.serving.http")


@pytest.fixture
def service(tmp_path, rows):
    service = Service.open(tmp_path / "model", RBSRISEA(seed=1))
    service.learn_many(*zip(*rows[:500], strict=True))
    return service


@pytest.fixture
def client(service):
    with TestClient(http.create_app(service)) as client:
        yield client


def test_each_route_gives_what_the_service_does(service, rows, tmp_path):
    twin, (x, y, z) = Service(RBSRISEA(seed=1)), (row | {"user_id": "u1"} for row, _ in rows[:3])
    twin.learn_many(*zip(*rows[:500], strict=True))

    def expected(answer):
        return answer.label, {json.dumps(label): share for label, share in answer.proba.items()}

    with TestClient(http.create_app(service)) as client:
        reply = client.post("/predict", json={"features": x, "id": 1}).json()
        assert (reply["label"], reply["proba"]) == expected(twin.predict(x, 1))
        assert reply["version"] == service.version
        why = client.post("/explain", json={"features": x, "id": 1}).json()
        assert (why["top"], why["probability"]) == (twin.explain(x).top(), reply["proba"]["true"])
        batch = [{"features": y, "id": "1"}, {"features": {"a": [1]}}, {"features": z}]
        first, bad, last = client.post("/predict/batch", json={"rows": batch}).json()["answers"]
        assert (first["label"], first["proba"]) == expected(twin.predict(y, "1"))
        assert "'a'" in bad["detail"] and (last["label"], last["proba"]) == expected(
            twin.predict(z)
        )
        labels = [(1, True), (1, True), (1, False), ("1", None), (2, True)]
        statuses = [client.post("/label", json={"id": id, "label": y}).json() for id, y in labels]
        assert [each["status"] for each in statuses] == [
            *("taken", "repeated", "corrected", "withdrawn", "unknown")
        ]
        assert client.post("/forget", json={"feature": "user_id", "value": "u1"}).json()["n_rows"]
        assert client.get("/health").json()["n_seen"] == 503
        assert 'seconds_count{call="label",service=""} 5.0' in client.get("/metrics").text
        assert {"/predict", "/label", "/ready"} < set(client.get("/openapi.json").json()["paths"])
        client.post("/predict", json={"features": x, "id": 3})
    assert load(tmp_path / "model").health()["n_seen"] == 504


@pytest.mark.parametrize(
    ("path", "body", "word"),
    [
        ("/predict", '{"features": {"a": 1}, "ID": 1}', "ID"),
        ("/predict", '{"features": {"a": 1}, "id": true}', "id"),
        ("/predict", '{"features": {"a": 1}, "weight": NaN}', "weight"),
        ("/predict", '{"features": {"a": Infinity}}', "finite"),
        ("/predict", '{"features": {"\\ud800": {"b": 1}}}', "body: Invalid JSON"),
        ("/predict", '{"features": ', "JSON"),
        ("/predict/batch", json.dumps({"rows": [{"features": {}}] * 1_001}), "1000"),
        ("/label", '{"id": 1}', "label"),
        ("/explain", '{"features": {"a": 1}, "id": 7}', "id 7"),
        ("/forget", '{"feature": "nobody", "value": 1}', "feature"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_request_is_told_its_fault(client, path, body, word):
    reply = client.post(path, content=body, headers={"content-type": "application/json"})
    assert reply.status_code == 422 and word in reply.json()["detail"]
    assert client.get("/health").json()["n_seen"] == 500


def test_a_form_from_a_web_page_is_no_label(client):
    headers = {"content-type": "text/plain"}
    assert (
        client.post("/label", content='{"id": 1, "label": 1}', headers=headers).status_code == 422
    )


def test_a_large_request_is_refused_with_or_without_its_length(client):
    body = json.dumps({"features": {"note": "a" * http.MAX_BYTES}}).encode()
    for content in (body, iter([body])):
        reply = client.post(
            "/predict", content=content, headers={"content-type": "application/json"}
        )
        assert reply.status_code == 413


def test_a_token_guards_all_but_readiness_and_the_schema(service):
    with TestClient(http.create_app(service, "a-long-enough-secret")) as client:
        for path, methods in client.get("/openapi.json").json()["paths"].items():
            for given in ("", "Bearer wrong", "Bearer a-long-enough-secret"):
                reply = client.request(*methods, path, headers={"authorization": given})
                assert (reply.status_code == 401) == (path != "/ready" and "secret" not in given)


def test_without_its_log_it_predicts_and_asks_for_labels_again(client, service, monkeypatch):
    def fail(*arguments):
        raise LogError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(service._log, "append", fail)
        reply = client.post("/predict", json={"features": {"a": 0.99}, "id": 1}).json()
        assert (reply["label"], reply["version"]) == (True, None)
        reply = client.post("/label", json={"id": 1, "label": True})
        assert (reply.status_code, reply.json()) == (503, {"detail": "the disk is full"})
        assert 'rbsrisea_log_available{service=""} 0.0' in client.get("/metrics").text
        assert client.get("/ready").is_success

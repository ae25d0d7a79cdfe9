"""A service behind HTTP, on FastAPI. It needs the `serve` extra."""

import base64
import contextlib
import hmac
import json
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr
from pydantic_core import ValidationError, to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from rbsrisea import __version__
from rbsrisea.ensemble.reasons import Explanation
from rbsrisea.serving.health import plain
from rbsrisea.serving.prediction import Prediction
from rbsrisea.serving.prometheus import Collector
from rbsrisea.serving.service import Service
from rbsrisea.serving.status import read_status
lazy from rbsrisea.report.status import status_page

MAX_BYTES = 2**20  # of a request's body
MAX_ROWS = 1_000  # of a batch
PAGE = "/"  # for the person on call
PUBLIC = ("/ready", "/openapi.json")  # the paths that need no token

Id = StrictStr | StrictInt
Value = StrictStr | StrictBool | StrictInt | StrictFloat


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt "id" would lose the row's label


class Row(_Body):
    features: dict[str, Any]
    id: Id | None = Field(None, description="With an id, the row waits for its label.")
    weight: float = 1.0


class Batch(_Body):
    rows: Annotated[list[Row], Field(max_length=MAX_ROWS)]


class Label(_Body):
    id: Id
    label: Value | None = Field(description="null withdraws the row.")


class Question(_Body):
    features: dict[str, Any]
    id: Id | None = Field(None, description="For the reasons of the answer that this row got.")
    label: Value | None = Field(None, description="The class to explain.")


class Entity(_Body):
    feature: str
    value: Value


class Answer(BaseModel):
    label: Value | None
    proba: dict[str, float]
    version: str | None = Field(description="null if the log was unavailable, and lacks the row.")


class Refusal(BaseModel):
    detail: str


class Answers(BaseModel):
    answers: list[Answer | Refusal]


class Receipt(BaseModel):
    status: str = Field(description="taken, corrected, withdrawn, repeated, unknown or too late.")


class Reasons(BaseModel):
    label: Value
    probability: float
    top: list[str]
    contributions: dict[str, float]
    parts: dict[str, float]


class Erased(BaseModel):
    n_rows: int


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null")


def create_app(
    service: Service, token: str | None = None, routes: APIRouter | None = None
) -> FastAPI:
    """Make the application that `rbsrisea serve` runs. It closes the service when it stops.

    Parameters
    ----------
    token
        Requests must then carry `Authorization: Bearer` with it.
    routes
        Your own routes. Each replaces the standard route with the same path.
    """

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with service:
            yield

    # The interactive pages are left out, as they load scripts from another site.
    app = FastAPI(
        title="rbsrisea",
        version=__version__,
        lifespan=lifespan,
        max_body_size=MAX_BYTES,
        docs_url=None,
        redoc_url=None,
        responses={422: {"model": Refusal}, 503: {"model": Refusal}},
    )
    if routes:
        app.include_router(routes)
    _add_routes(app, service)
    for kind in (ValueError, TypeError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    if token:
        app.add_middleware(_Guard, token=token)
    return app


def _add_routes(app: FastAPI, service: Service) -> None:
    """Predictions and labels are `async`, as they take less time than a switch of threads."""
    registry = CollectorRegistry()
    registry.register(Collector(service))

    @app.post("/predict", response_model=Answer, openapi_extra=_taking(Row))
    async def predict(request: Request) -> Response:
        """Predict a row. The same request again is a retry, and counts once."""
        row = await _read(Row, request)
        return _Json(_answer(service.predict(row.features, row.id, row.weight)))

    @app.post("/label", response_model=Receipt, openapi_extra=_taking(Label))
    async def label(request: Request) -> Response:
        """Give a row its label, or correct it."""
        body = await _read(Label, request)
        return _Json({"status": service.label(body.id, body.label).status})

    @app.post("/predict/batch", response_model=Answers)
    def predict_batch(batch: Batch) -> Response:
        """Predict rows in their order. A row that is refused stops no other."""
        answers: list[dict[str, Any]] = []
        for row in batch.rows:
            try:
                answers.append(_answer(service.predict(row.features, row.id, row.weight)))
            except (ValueError, TypeError) as error:
                answers.append({"detail": _printable(error)})
        return _Json({"answers": answers})

    @app.post("/explain", response_model=Reasons)
    def explain(body: Question) -> Response:
        """Give the reasons for a row's answer."""
        return _Json(_reasons(service.explain(body.features, body.label, id=body.id)))

    @app.post("/forget")
    def forget(entity: Entity) -> Erased:
        """Erase the rows and the history of one entity."""
        return Erased(n_rows=service.forget(entity.feature, entity.value))

    @app.get("/health")
    def health() -> Response:
        """The model's condition, its recent scores and any warnings."""
        return Response(json.dumps(service.health()), media_type=_Json.media_type)

    @app.get(PAGE, response_class=HTMLResponse)
    def page() -> Response:
        """The warnings, scores, concepts and latest alerts, for a browser."""
        text = _printable(status_page(read_status(service)))
        return HTMLResponse(text, headers={"Cache-Control": "no-store"})

    @app.get("/ready")
    async def ready() -> dict[str, bool]:
        """A worker answers once its model is loaded. It stays ready if the log fails."""
        return {"ready": True}

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """The metrics of all workers, for Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


async def _read[Body: _Body](kind: type[Body], request: Request) -> Body:
    """Parse the body here, since FastAPI's own parsing takes longer than the prediction."""
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise ValueError("send the body as application/json")  # a web form can't do that
    return kind.model_validate_json(await request.body())


def _taking(kind: type[BaseModel]) -> dict[str, Any]:
    content = {"application/json": {"schema": kind.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}


def _answer(answer: Prediction) -> dict[str, Any]:
    proba = {plain(label): share for label, share in answer.proba.items()}
    return {"label": plain(answer.label), "proba": proba, "version": answer.version}


def _reasons(why: Explanation) -> dict[str, Any]:
    return {
        "label": plain(why.label),
        "probability": why.probability,
        "top": [*map(_printable, why.top())],
        "contributions": {_printable(name): share for name, share in why.contributions.items()},
        "parts": why.parts,
    }


def _printable(text: Any) -> str:
    return str(text).encode(errors="replace").decode()


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        return _Json({"detail": _printable(error)}, 503, {"Retry-After": "1"})
    if isinstance(error, RequestValidationError | ValidationError):  # its text repeats the body
        faults = [
            f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in error.errors()
        ]
        return _Json({"detail": _printable("; ".join(faults[:5]))}, 422)
    return _Json({"detail": _printable(error)}, 422)


def _as_bearer(header: bytes) -> bytes:
    with contextlib.suppress(ValueError):
        if header.startswith(b"Basic "):
            return b"Bearer " + base64.b64decode(header[6:]).partition(b":")[2]
    return header


class _Guard:
    """Checks the token before a body is read.

    A browser sends the token as a password, and then repeats it in every request, even one that
    another site causes. So only the status page accepts a password.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._expected = app, f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and scope["path"] not in PUBLIC:
            given = dict(scope["headers"]).get(b"authorization", b"")
            if is_page := (scope["path"], scope.get("method")) == (PAGE, "GET"):
                given = _as_bearer(given)
            if not hmac.compare_digest(given, self._expected):
                detail = "send the token, as Authorization: Bearer TOKEN"
                scheme = 'Basic realm="rbsrisea", charset="UTF-8"' if is_page else "Bearer"
                app = _Json({"detail": detail}, 401, {"WWW-Authenticate": scheme})
        await app(scope, receive, send)

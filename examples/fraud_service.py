"""A fraud endpoint with 10 alerts a day and their reasons. It learns from late reports.

    pip install ".[serve]"
    uvicorn fraud_service:app --app-dir examples --workers 2

It is `rbsrisea serve` with two routes of its own. Whoever can send labels can steer the model, so
set RBSRISEA_TOKEN before others can reach it.
"""

import contextlib
import datetime as dt
import os
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from rbsrisea import RBSRISEA
from rbsrisea.serving import Service
from rbsrisea.serving.http import create_app

service = Service.open(
    os.environ.get("CHECKPOINT", "fraud.ckpt"),
    RBSRISEA(threshold="10/day", positive=True, classes=[False, True], seed=1),
    time="time",
    default_label=False,  # a payment that nobody has reported …
    default_after="7d",  # … within a week is genuine
)
routes = APIRouter()


class Payment(BaseModel):
    id: str
    time: dt.datetime = Field(default_factory=lambda: dt.datetime.now(dt.UTC))
    features: dict[str, Any]


class Outcome(BaseModel):
    id: str
    fraud: bool


@routes.post("/predict")
def predict(payment: Payment) -> dict[str, Any]:
    answer = service.predict(x := payment.features | {"time": payment.time}, payment.id)
    alert, probability, reasons = answer.label is True, answer.proba.get(True), []
    if alert:
        with contextlib.suppress(ValueError):  # there are none until both classes are learned
            reasons = service.explain(x).top(3)
    return dict(alert=alert, probability=probability, reasons=reasons, version=answer.version)


@routes.post("/label", status_code=204)
def label(outcome: Outcome) -> None:
    if not service.label(outcome.id, outcome.fraud):
        raise HTTPException(404, "no payment with this id lacks this label")


app = create_app(service, os.environ.get("RBSRISEA_TOKEN"), routes)

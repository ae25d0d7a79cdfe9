"""A fraud endpoint that raises an alert on 1% of payments, learns from late labels, and restarts.

    pip install fastapi uvicorn
    uvicorn fraud_service:app --app-dir examples

It has no authentication, and whoever can send labels can steer the model: keep it behind yours.
"""

import asyncio
import contextlib
import logging
import os
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from rbsrisea import RBSRISEA
from rbsrisea.serving import Service

CHECKPOINT = os.environ.get("CHECKPOINT", "fraud.ckpt")
SAVE_EVERY = 60  # seconds: the most that a crash can lose

logging.basicConfig(level=logging.INFO)  # shows the drift events
service = Service.open(CHECKPOINT, RBSRISEA(threshold="1%", positive=True, seed=1))


async def keep_saving() -> None:
    while True:
        await asyncio.sleep(SAVE_EVERY)
        try:
            await asyncio.to_thread(service.save, CHECKPOINT)
        except OSError:
            logging.exception("the checkpoint wasn't saved")


@contextlib.asynccontextmanager
async def lifespan(app: FastAPI) -> Any:
    service.save(CHECKPOINT)  # a place that can't be written should stop the start, not the end
    saving = asyncio.create_task(keep_saving())
    yield
    saving.cancel()
    service.save(CHECKPOINT)


app = FastAPI(title="Fraud alerts", lifespan=lifespan)


class Payment(BaseModel):
    id: str
    features: dict[str, Any]


class Outcome(BaseModel):
    id: str
    fraud: bool


@app.post("/predict")
def predict(payment: Payment) -> dict[str, Any]:
    answer = service.predict(payment.features, payment.id)
    return {"alert": answer.label is True, "probability": answer.proba.get(True)}


@app.post("/label", status_code=204)
def label(outcome: Outcome) -> None:
    if not service.label(outcome.id, outcome.fraud):
        raise HTTPException(404, "no payment with this id is waiting for a label")


@app.get("/health")
def health() -> dict[str, Any]:
    return service.health()


@app.exception_handler(ValueError)
def refuse(request: Request, error: ValueError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 422)

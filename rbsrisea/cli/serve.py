"""`rbsrisea serve`"""

import contextlib
import importlib.util
import ipaddress
import json
import logging
import os
import tempfile
from pathlib import Path
from time import sleep
from typing import Annotated, Any

import typer
lazy import uvicorn
lazy from starlette.middleware.trustedhost import TrustedHostMiddleware

from rbsrisea.cli import groups, models, options
from rbsrisea.cli.saved import Trusted
from rbsrisea.cli.terminal import err, printable
from rbsrisea.serving import LogError, Service
lazy from rbsrisea.serving.http import create_app

TOKEN, LOG = "RBSRISEA_TOKEN", "RBSRISEA_LOG"
WORKER = "_RBSRISEA_WORKER"  # by which the command tells its workers what to open
MIN_TOKEN = 16  # characters
TIMEOUT = 300  # seconds for a worker to start, or to answer its supervisor


def serve(
    path: Annotated[Path, typer.Argument(metavar="CHECKPOINT", help="A model or a service.")],
    host: Annotated[
        str, typer.Option(help=f"Any but loopback needs a token in {TOKEN}.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes; one model.")] = 1,
    log: Annotated[
        str, typer.Option(envvar=LOG, help="sqlite, or a URL such as redis://host:6379/0.")
    ] = "sqlite",
    keep: Annotated[str, typer.Option(help="The age or number of snapshots to keep.")] = "7d",
    save_every: Annotated[str | None, typer.Option(help="Time between saves, as 10m.")] = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    time: groups.Time = None,
    time_unit: groups.TimeUnit = None,
    default_label: groups.DefaultLabel = None,
    default_after: groups.DefaultAfter = None,
    value: groups.Value = None,
    cooldown: groups.Cooldown = None,
    cooldown_by: groups.CooldownBy = None,
    trusted: Trusted = False,
) -> None:
    """Serve a checkpoint over HTTP, and learn from the labels that are sent.

    A setting that is left out stays as it was saved. SIGHUP replaces the workers one by one.
    """
    token = os.environ.get(TOKEN)
    check_token(host, token)
    if not all(map(importlib.util.find_spec, ("fastapi", "prometheus_client", "uvicorn"))):
        raise ValueError("this command needs rbsrisea's `serve` extra")
    opening = {"path": str(path), "log": log, "trusted": trusted, "save_every": save_every}
    opening["keep"] = int(keep) if keep.isdecimal() else keep
    # Open it here first, so that an error is printed once and the kernels are compiled once.
    with Service.open(**opening) as service:  # type: ignore[arg-type]
        settings = groups.clock(time, time_unit, None, default_label, default_after)
        settings |= groups.alerts(value, cooldown, cooldown_by)
        _configure(service, threshold, positive, settings)
        if not service.health()["n_learned"]:
            err.print(printable(f"{path} has learned nothing yet, so it starts without answers."))
    del service
    os.environ[WORKER] = json.dumps({"opening": opening, "host": host})
    with contextlib.ExitStack() as stack:
        if workers > 1:
            folder = tempfile.TemporaryDirectory(prefix="rbsrisea-metrics-")
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(folder)
        uvicorn.run(
            f"{__name__}:{worker.__name__}",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            access_log=False,
            timeout_worker_healthcheck=TIMEOUT,
        )


def check_token(host: str, token: str | None) -> None:
    """Anyone who can send labels can change the model, so other machines need a token."""
    if token is not None and len(token) < MIN_TOKEN:
        raise ValueError(f"{TOKEN} must have at least {MIN_TOKEN} characters")
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = host == "localhost"
    if not (token or is_loopback):
        raise ValueError(f"--host {host} lets other machines in, so set a secret in {TOKEN}")


def _configure(
    service: Any, threshold: str | None, positive: str | None, settings: groups.Settings
) -> None:
    with service._editing() as inner:
        model = inner._model
        if (threshold, positive) != (None, None) and not hasattr(model, "threshold"):
            raise ValueError(f"--threshold and --positive don't apply to {type(model).__name__}")
        if threshold is not None and options.parse_threshold(threshold) != model.threshold:
            model.threshold = options.parse_threshold(threshold)
        if positive is not None and _label(positive, model) != model.positive:
            model.positive = _label(positive, model)
        models.set_value(model, settings.pop("value", None))
        if "default_label" in settings:
            settings["default_label"] = _label(settings["default_label"], model)
        inner._configure(inner._settings._replace(**settings))


def _label(text: str, model: Any) -> Any:
    """A model without classes will get its labels as JSON, where `false` and `0` are no text."""
    flags = text.lower() in ("true", "false")
    return options.parse_label(text, model.classes or [False if flags else 0])


def _open_when_possible(opening: dict[str, Any]) -> Service:
    """A worker that fails to start would stop the others, which can predict without the log."""
    while True:
        try:
            return Service.open(**opening)
        except LogError as error:
            logging.getLogger("rbsrisea.serving").error("%s; this worker waits for it", error)
            sleep(5)


def worker() -> Any:
    logging.basicConfig(format="%(levelname)s: [%(process)d] %(message)s")
    logging.getLogger("rbsrisea").setLevel(logging.INFO)
    given, token = json.loads(os.environ[WORKER]), os.environ.get(TOKEN)
    app = create_app(_open_when_possible(given["opening"]), token)
    if not token:  # or a web page could reach loopback under its own site's name
        hosts = ["localhost", "127.0.0.1", "[::1]", given["host"]]
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts)
    return app

"""`rbsrisea demo payments`"""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
lazy from sklearn.ensemble import HistGradientBoostingClassifier

from rbsrisea.baselines import Retrained
from rbsrisea.cli.summary import columns_taken, print_events, print_facts, print_scores, understood
from rbsrisea.cli.terminal import out, print_json, printable, progress_bar
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.evaluate import Result, prequential
from rbsrisea.evaluate.prepare import warm_up
lazy from rbsrisea import report, streams

N_ROWS = 137_000  # it ends in the campaign's fifth season
N_NEXT = 1_500  # the payments after those, among which alerts are explained
N_ALERTS = 3
BUDGET = "20/day"
CONCEPTS = ("usual", "campaign")
RIVAL = "Retrained boosting"
RETRAINED = 10_000
RIVAL_NOTE = (
    f"scikit-learn's histogram boosting, refitted every {RETRAINED:,} labels, "
    "on amount, hour, weekday, category and country"
)
SHOWN = ("roc_auc", "average_precision", "log_loss", "budget_precision", "budget_recall", "seconds")


def payments(plot: Path | None, seed: int, as_json: bool) -> None:
    stream = streams.Payments(n_samples=N_ROWS + N_NEXT, seed=seed)
    X, y = stream.frame()
    starts, concepts = (column.tolist() for column in stream.stretches)
    seasons = {at: CONCEPTS[c] for at, c in zip(starts, concepts, strict=True) if at < N_ROWS}
    plain = X.drop(columns=["customer", "terminal", "device"])
    plain = plain.assign(hour=X.time.dt.hour, weekday=X.time.dt.day_of_week)
    ours = RBSRISEA(threshold=BUDGET, seed=seed)
    warm_up(ours)
    results = [
        _run("RBSRISEA", ours, (X, y), seasons),
        _run(RIVAL, _rival(seed), (plain, y), seasons),
    ]
    alerts = _alerts(results[0].model, X[N_ROWS:].drop(columns="label_time"), y[N_ROWS:])
    if plot:
        title = "Card payments with late labels, and a fraud campaign that returns"
        report.save_figure(report.plot_run(results, "average_precision", title=title), plot)
    if as_json:
        print_json({"results": [r.to_dict() for r in results], "alerts": alerts, "plot": plot})
        return
    taken = columns_taken(results[0].model, hidden=["label_time"])
    print_facts(understood(results[0], stream) | taken | {"Rival": RIVAL_NOTE})
    print_scores(results, SHOWN)
    print_events(results[0].events, results[0].dated)
    out.print(f"\nAlerts among the next {N_NEXT:,} payments, as the trained model explains them:")
    for alert in alerts:
        truth = "a fraud" if alert["label"] else "genuine"
        out.print(
            f"\n{alert['time']:%Y-%m-%d %H:%M}  {alert['probability']:.0%} likely; it was {truth}"
        )
        for reason in alert["reasons"]:
            out.print(f"  {printable(reason)}")
    out.print(f"\nThe picture is in {printable(plot)}", soft_wrap=True)


def _rival(seed: int) -> Retrained:
    boosting = HistGradientBoostingClassifier(
        max_iter=40, learning_rate=0.15, max_depth=5, l2_regularization=10, early_stopping=False
    )
    return Retrained(boosting, every=RETRAINED, window=50_000, seed=seed)


def _run(name: str, model: Any, rows: tuple[Any, Any], seasons: dict[int, str]) -> Result:
    with progress_bar(name) as update:
        result = prequential(
            model,
            rows,
            time="time",
            label_time="label_time",
            budget=BUDGET,
            concepts=seasons,
            window=2_500,
            warm_up=2 * RETRAINED,  # by then the rival has been fitted
            limit=N_ROWS,
            progress=lambda done: update(done, done / N_ROWS),
        )
    return dataclasses.replace(result, model_name=name, stream_name="payments")


def _alerts(model: RBSRISEA, X: Any, y: np.ndarray) -> list[dict[str, Any]]:
    """Among the likeliest frauds, the first for each leading feature."""
    scores = np.asarray(model.predict_proba_many(X, calibrated=True))[:, 1]
    found: dict[Any, dict[str, Any]] = {}
    for at in np.argsort(-scores)[: 10 * N_ALERTS]:
        x = X.iloc[at].to_dict()
        why = model.explain_one(x)
        alert = {"time": x["time"], "probability": why.probability, "reasons": why.top()}
        found.setdefault(next(iter(why.contributions)), alert | {"label": y[at]})
    return list(found.values())[:N_ALERTS]

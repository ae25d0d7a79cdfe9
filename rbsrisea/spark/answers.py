"""Answer one key's rows of one micro-batch. A bad row gets an error, and the others go on."""

import math
from typing import Any

import pandas as pd

from rbsrisea._loop.times import read_times
from rbsrisea._schema.values import is_missing
from rbsrisea.serving import Service

_NAMELESS = "\0"
Answer = tuple[Any, dict[Any, float] | None, str | None]  # prediction, probabilities, error


def answer_in_time(
    service: Service,
    X: pd.DataFrame,
    y: list[Any],
    ids: list[Any] | None,
    times: list[Any] | None,
) -> list[Answer]:
    """Serve the rows, and give each label at its time, or else at once.

    A row with a label and an id that was seen before only gives that label. It isn't predicted.
    """
    answers: list[Answer] = []
    loop, nothing = service._loop, [None] * len(y)
    for x, label, id, known in zip(
        X.to_dict("records"), y, ids or nothing, times or nothing, strict=True
    ):
        try:
            if label is not None:
                loop.labels.find_new([label])
            loop.find_unit([x.get(loop.schema.clock)])
            due = -math.inf if known is None else read_times("label_time", [known], loop.unit)[0]
            if label is not None and id is not None and loop.slot_of(id):
                loop.expect(id, label, due)
                answers.append((None, None, None))
                continue
            if id is not None and all(
                is_missing(x[name]) for name in x if name != loop.schema.clock
            ):
                raise ValueError(f"it has no features, and no row with the id {id!r:.60} waits")
            name = _NAMELESS if id is None else id
            prediction, proba = loop.serve(x, name)
            # A label that is scheduled is known to the loop before its time.
            proba = {each: p for each, p in proba.items() if p or each == prediction}
            if label is not None and not (times and known is None):
                loop.expect(name, label, due)
            if id is None:
                loop.release(name)
            answers.append((prediction, proba or None, None))
        except ValueError as error:
            answers.append((None, None, str(error)))
    return answers


def answer_at_once(model: Any, X: pd.DataFrame, y: list[Any]) -> list[Answer]:
    """Predict each row and learn its label, as a bare model does.

    It goes row by row up to the last unlabelled row or new class, and on from there in one batch.
    So a row's answer lists the classes known at its turn, wherever the micro-batches are cut.
    """
    known, start = set(model.classes), 0
    for at, label in enumerate(y):
        if label not in known:
            start = at + 1
            known |= {label} - {None}
    answers = _answer_rows(model, X.iloc[:start], y[:start])
    X, y = X.iloc[start:], y[start:]
    if set(y) <= set(model.classes):  # unless the row that brought a class was refused
        try:
            proba, labels = model.test_then_train(X, y, calibrated=True)
        except ValueError:  # the model is unchanged
            pass
        else:
            classes = model.classes
            lines = [dict(zip(classes, line, strict=True)) for line in proba.tolist()]
            return answers + list(zip(labels.tolist(), lines, [None] * len(y), strict=True))
    return answers + _answer_rows(model, X, y)


def _answer_rows(model: Any, X: pd.DataFrame, y: list[Any]) -> list[Answer]:
    answers: list[Answer] = []
    for x, label in zip(X.to_dict("records") if y else [], y, strict=True):
        try:
            prediction, proba = model.predict_one(x), model.predict_proba_one(x, calibrated=True)
            if label is not None:
                model.learn_one(x, label)
            answers.append((prediction, proba or None, None))
        except ValueError as error:  # raising would stop every key, again at each restart
            answers.append((None, None, str(error)))
    return answers

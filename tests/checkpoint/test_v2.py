"""Services in format 2 go on as they would have. `expected.json` holds the old answers."""

import json
import uuid
from pathlib import Path

import numpy as np
import pytest

from rbsrisea import checkpoint

FOLDER = Path(__file__).parent / "fixtures" / "v2" / "more"
SAVED_AT, SIZE = 500, 800


def as_id(row):
    return [row, f"order-{row}", f"{'long' * 20}{row}", uuid.UUID(int=row), (row, "a")][row % 5]


def live(service, start, stop):
    """Reports take 30 rows, or for some 150. Every seventh row is sent twice."""
    numbers, answers = np.random.default_rng(0).random((SIZE, 2)).round(3).tolist(), []
    for row in range(start, stop):
        for earlier in (row - 150, row - 30):
            if (
                earlier >= 0
                and (earlier % 4 == 0) == (earlier == row - 150)
                and numbers[earlier][0] > 0.8
            ):
                assert service.label(as_id(earlier), True)
        for each in [row, *[row - 3] * (row % 7 == 3)]:
            x = {
                "at": 60 * each,
                "a": numbers[each][0],
                "b": numbers[each][1],
                "shop": f"s{each % 40}",
            }
            answers.append(service.predict(x, as_id(each)).proba.get(True, 0))
    return answers


@pytest.mark.parametrize("name", ["RBSRISEA", "UCB", "inside_a_pickle"])
def test_a_service_with_rows_in_every_state_goes_on_as_it_did(name):
    expected = json.loads((FOLDER / "expected.json").read_text())[name]
    service = checkpoint.load(FOLDER / f"{name}.ckpt", trusted=name == "inside_a_pickle")
    service = service.service if name == "inside_a_pickle" else service
    counts = [{key: service.health()[key] for key in expected["before"]}]
    errors = abs(np.array(live(service, SAVED_AT, SIZE)) - expected["answers"])
    # The answers are the same until the next training, which follows today's rules.
    assert errors[:60].max() < 1e-3 and errors.mean() < 0.02
    counts.append({key: service.health()[key] for key in expected["after"]})
    assert counts == [expected["before"], expected["after"]] and min(counts[0].values()) > 0
    assert service._settings.max_waiting > 100_000  # which was only the default

import math

import numpy as np
import pytest
from river import dummy

from rbsrisea import streams
from rbsrisea.baselines import LearnNIE
from rbsrisea.evaluate import prequential, recognition
from rbsrisea.evaluate.concepts import members_per_drift, read_stretches, recovery_time

TRUTH = {0: "a", 100: "b", 200: "a", 300: "c", 400: "b", 500: "a"}


def test_a_worked_example():
    events = [
        (10, "new", 0),
        (120, "new", 1),
        (210, "recurring", 1),  # wrong at first,
        (220, "recurring", 0),  # then right for most of the stretch
        # c is missed
        (440, "new", 2),  # b returns, and is taken for new
        (530, "recurring", 1),  # a returns, and is taken for b
    ]
    assert recognition(events, TRUTH, 600) == {
        "true_concepts": 3,
        "announced_concepts": 3,
        "recurrences": 3,
        "recognised": 1 / 3,
        "drifts": 5,
        "missed_drifts": 1,
        "detection_delay": (20 + 10 + 40 + 30) / 4,
        "false_alarms": 1,
    }


def test_an_event_at_a_stretchs_first_row_has_seen_none_of_it():
    found = recognition([(10, "new", 0), (100, "new", 1)], [0] * 100 + [1] * 100)
    assert (found["false_alarms"], found["missed_drifts"]) == (1, 1)


def test_without_drift_or_events_the_shares_are_undefined():
    found = recognition([], [7] * 50)
    assert math.isnan(found["recognised"])
    assert math.isnan(found["detection_delay"])
    assert recognition([], TRUTH, 600)["recognised"] == 0


def test_recovery_time():
    truth = np.arange(3_000) % 2
    chosen = truth.copy()
    chosen[1_000:1_300] ^= 1  # the 200 rows from 1,280 on are the first that are 90% right
    chosen[2_000:] ^= 1  # never recovers
    stretches = read_stretches({0: 0, 1_000: 1, 2_000: 0}, 3_000)
    assert recovery_time(truth, chosen, 1, stretches) == (280 + 1_000) / 2


def test_members_per_drift():
    trained = {100: 5, 200: 17, 300: 19, 400: 33, 500: 37, 600: 37}
    assert members_per_drift(trained, read_stretches(TRUTH, 600)) == {
        "members_per_drift": 32 / 5,
        "members_per_new": 13,
        "members_per_recurrence": 2,
    }


def test_a_generator_supplies_its_concepts():
    stream = streams.recipe("demo", n_samples=1_400, stretch=400)
    result = prequential(LearnNIE(chunk_size=100, seed=1), stream, limit=1_200)
    assert [stretch[:2] for stretch in result.stretches] == [(0, 400), (400, 800), (800, 1_200)]
    assert result.recognition["members_per_drift"] == result.model.n_trained / 3
    assert "recognised" not in result.recognition


@pytest.mark.parametrize("later", [[], [(210, "recurring", 0)]])
def test_a_model_that_never_changes_its_concept_recognises_none(later):
    found = recognition([(10, "new", 0), *later], ["a"] * 100 + ["b"] * 100 + ["a"] * 100)
    assert (found["recurrences"], found["recognised"]) == (1, 0)


@pytest.mark.parametrize(
    "concepts", [{0: "a", 20: "b", 40: "a"}, [*"a" * 20, *"b" * 20, *"a" * 20]]
)
def test_a_limit_before_the_first_recurrence_is_pointed_out(concepts):
    def notices(limit):
        rows = [({}, row % 2) for row in range(60)]
        return prequential(dummy.NoChangeClassifier(), rows, concepts=concepts, limit=limit).notices

    assert "No concept recurs in these 40 rows: the first does at row 40." in notices(40)[0]
    assert notices(41) == notices(None) == []

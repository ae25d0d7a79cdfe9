import numpy as np
import pytest

from rbsrisea.streams import SEA, Schedule


def test_a_listed_order_repeats_and_equal_neighbours_are_one_stretch():
    stream = SEA(Schedule(n_samples=11, order=[2, 2, 0], stretch=2), seed=1)
    assert stream.concepts.tolist() == [2, 2, 2, 2, 0, 0, 2, 2, 2, 2, 0]
    assert stream.stretches.first_rows.tolist() == [0, 4, 6, 10]


def test_random_stretches_keep_their_bounds_and_use_every_concept():
    schedule = Schedule(n_samples=50_000, order="random", stretch=(80, 220))
    first_rows, concepts = schedule.stretches(np.random.default_rng(1))
    lengths = np.diff(first_rows)
    assert 80 <= lengths.min() < 90 and 210 < lengths.max() <= 220
    assert set(concepts) == {0, 1, 2, 3}


def test_a_gradual_change_rises_in_a_line():
    schedule = Schedule(n_samples=40_000, n_concepts=2, stretch=20_000, transition=15_000)
    shares = SEA(schedule, seed=1).concepts.reshape(8, -1).mean(axis=1)
    assert shares == pytest.approx([0, 0, 0, 0, 1 / 6, 1 / 2, 5 / 6, 1], abs=0.02)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_samples": 0},
        {"n_concepts": 1.5},
        {"order": "backwards"},
        {"order": [0, 4]},
        {"stretch": (5, 2)},
        {"transition": 5000},
        {"shares": 8},
        {"shares": [0.5, 0.4]},
        {"final_shares": 0.5},
        {"noise": float("nan")},
    ],
)
def test_bad_settings_are_refused_by_name(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Schedule(**setting)

import pickle

import numpy as np
import pytest

from rbsrisea._native.entry import entry
from rbsrisea._native.struct import Struct, array, link, links, scalar, scratch


class Part(Struct):
    count: int = scalar(limit="rows")
    rate: float = scalar(0.5)
    table: np.ndarray = array("f4", "rows 2", 1)
    places: np.ndarray = array("i8", "rows", below="rows")
    spare: np.ndarray = scratch("f8", "rows", 7)


class Whole(Struct):
    first: Part = link(Part)
    others: tuple = links(Part)


@pytest.fixture
def whole():
    sizes = {"rows": 2}
    return Whole(sizes, others=(Part(sizes), Part(sizes, rate=2.0)))


def test_kernels_and_python_see_each_others_writes(whole, monkeypatch):
    monkeypatch.setattr("rbsrisea._native.entry.cached", lambda dispatcher: dispatcher)

    @entry
    def bump(whole, by):
        for at in range(len(whole.others)):
            part = whole.others[at]
            part.count += 1
            part.table[-1, 1] += by * part.rate
        return whole.first.rate * len(whole.first.table)

    assert bump(whole, 4) == 1
    assert [(part.count, part.table[1, 1]) for part in whole.others] == [(1, 3), (1, 9)]
    whole.first.rate = 3.0
    assert bump(whole.grow({"rows": 3}), 1) == 9
    assert whole.others[1].table.tolist() == [[1, 1], [1, 9], [1, 3]]


def test_a_failed_update_changes_nothing(whole):
    with pytest.raises(ValueError, match="table must have the axes rows × 2"):
        whole.first.update(count=1, table=np.ones(4))
    assert whole.first.count == 0 and whole.first.table.shape == (2, 2)


def test_scratch_is_not_saved(whole):
    whole.first.spare[:], whole.first.table[:] = 0, 5
    copy = pickle.loads(pickle.dumps(whole)).grow({"rows": 2})
    assert copy.first.spare.tolist() == [7, 7] and (copy.first.table == 5).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("count", 3),
        ("places", np.array([0, 2])),
        ("places", np.array([-1, 0])),
        ("table", np.ones((3, 2))),
    ],
)
def test_check_refuses_what_is_out_of_bounds(whole, name, value):
    whole.check({"rows": 2})
    setattr(whole.others[1], name, value)
    with pytest.raises(ValueError, match=name):
        whole.check({"rows": 2})

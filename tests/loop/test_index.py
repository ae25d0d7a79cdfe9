"""The index of ids, against a dict."""

import uuid

import numpy as np
import pytest

from rbsrisea import RBSRISEA
from rbsrisea._loop import index
from rbsrisea._native.entry import entry
from rbsrisea.baselines import UCB
from rbsrisea.serving import Service

find, add, remove = map(entry, (index.find, index.add, index.remove))


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_what_a_dict_would(seed):
    rng, ours, plain = np.random.default_rng(seed), index.Index().widened(8), {}
    names = [*range(-20, 20), *(2**40 * n for n in range(1, 20)), *"abcdefgh\ud800"]
    for step in range(2_000):
        name, slot = names[rng.integers(len(names))], int(rng.integers(2, len(ours.links)))
        if name in plain:
            remove(ours, plain.pop(name))
        elif slot not in plain.values():
            add(ours, slot, id(name))
            plain[name] = slot
        if step % 500 == 499:
            ours = ours.widened(2 * len(ours.links))
        assert [find(ours, id(each)) for each in names] == [plain.get(each, 0) for each in names]
    assert {name: slot for slot, name in enumerate(ours.sweep()) if name is not None} == plain


@pytest.mark.parametrize("make", [RBSRISEA, UCB])
@pytest.mark.parametrize("name", [uuid.UUID(int=7), ("shop", 7), "x" * 65, 2**70, -7])
def test_any_id_can_be_retried_and_bring_the_first_label(make, name):
    service = Service(make(seed=1))
    for _ in range(2):
        service.predict({"amount": 1.0}, name)
    assert service.health()["n_seen"] == 1
    assert service.label(name, "fraud")

"""`forget` erases one id, all of it, and nobody else's."""

import struct
import uuid
from pathlib import Path

import envelopes
import numpy as np
import pytest
from river import naive_bayes, tree

from rbsrisea import RBSRISEA, checkpoint
from rbsrisea._schema.cells import digest_of
from rbsrisea.serving import Service

FIXTURES = Path(__file__).parents[1] / "checkpoint" / "fixtures"
ANN = {
    "customer": "ann@example.com",
    "email": "ann@mail.example",
    "card": "4111222233334444",
    "note": "ship to 12 Zanzibarstrasse please",
    "account": 9876543210123456,
    "amount": 7654.321987,
}
TRACES = [b"ann@example.com", b"ann@mail.example", b"4111222233334444", b"zanzibarstrasse"]
TRACES += [struct.pack("<d", ANN[name]) for name in ("account", "amount")]


def unpacked(saved):
    index, arrays, pickled = envelopes.unseal(checkpoint.dumps(saved))
    return repr(index).encode() + bytes(arrays) + bytes(pickled)


def traces(saved):
    data = unpacked(saved)
    return [trace for trace in TRACES if trace in data]


def orders(size, anns):
    rng = np.random.default_rng(0)
    rows = [
        {
            "customer": f"u{who}@example.com",
            "email": f"e{who}@mail.example",
            "card": str(5000000000000000 + who),
            "note": f"ship to {who} street{who} please",
            "account": 1234567890123456 + who,
            "amount": rng.exponential(50),
        }
        for who in rng.integers(300, size=size).tolist()
    ]
    for at in anns:
        rows[at] = ANN
    return rows, (rng.random(size) < 0.1).tolist()


@pytest.mark.parametrize("first", [0, 510, 1_410], ids=["first", "later", "only waiting"])
@pytest.mark.parametrize("served", [False, True], ids=["model", "service"])
def test_what_only_her_rows_held_leaves_the_checkpoint(first, served):
    (rows, y), saved = orders(1_530, range(first, 1_530, 50)), RBSRISEA(seed=1)
    if served:
        saved = Service(saved)
        for at, x in enumerate(rows):
            saved.predict(x, f"order {at}")
            if at < 1_400:
                saved.label(f"order {at}", y[at])
    else:
        saved.test_then_train(rows, y, delay=130)
    assert set(traces(saved)) >= set(TRACES if first == 0 else TRACES[3:])
    assert saved.forget("customer", ANN["customer"]) >= len(range(first, 1_530, 50)) // 2
    assert traces(saved) == []
    data = unpacked(saved)
    for nth, name in enumerate(["card", "customer", "email"]):
        hashes = [digest_of(ANN[name], 2**15 + 2 + nth), digest_of(ANN[name])]
        assert struct.pack("<q", hashes[0]) not in data and str(hashes[1]).encode() not in data
        assert struct.pack("<q", digest_of(rows[-1][name], 2**15 + 2 + nth)) in data
    assert rows[-1]["note"].split()[3].encode() in data and b"please" in data
    if served:
        waiting = [saved.label(f"order {at}", False) for at in range(1_400, 1_530)]
        assert waiting == [x is not ANN for x in rows[1_400:]]


@pytest.mark.parametrize("memory", [0, 20])
def test_strings_of_rows_that_are_no_longer_stored_go_too_and_change_no_answer(memory):
    (rows, y), model = orders(1_500, [1]), RBSRISEA(memory=memory, seed=1)
    y[1] = False
    model.learn_many(rows, y)
    twin = model.clone(include_attributes=True)
    assert set(traces(model)) >= set(TRACES[:4])
    assert model.forget("customer", ANN["customer"]) == 0
    assert traces(model) == []
    assert np.array_equal(model.predict_proba_many(rows[2:]), twin.predict_proba_many(rows[2:]))
    assert model.explain_one(rows[2]).top(6) == twin.explain_one(rows[2]).top(6)
    model = checkpoint.loads(checkpoint.dumps(model))
    model.learn_many(rows[2:], y[2:])
    assert len(model._schema) == len(twin._schema)


@pytest.mark.parametrize("members", [naive_bayes.GaussianNB(), tree.HoeffdingTreeClassifier()])
def test_river_members_let_go_of_her_strings(members):
    (rows, y), model = orders(300, range(0, 300, 10)), RBSRISEA(members, n_models=3, seed=1)
    y[::10] = [True] * 30
    model.learn_many([{name: x[name] for name in ("customer", "email")} for x in rows], y)
    n_members = model.n_members
    assert TRACES[1] in bytes(envelopes.unseal(checkpoint.dumps(model))[2])
    model.forget("customer", ANN["customer"])
    assert traces(model) == [] and model.n_members == n_members
    assert sum(model.predict_proba_one({"email": "e1@mail.example"}).values()) == pytest.approx(1)


def test_a_concept_that_has_left_the_pool_is_erased_too():
    (rows, y), model = orders(400, range(0, 400, 10)), RBSRISEA(seed=1)
    model.learn_many(rows, y)
    ensemble = model._ensemble
    announced = ensemble.announcer.announced
    ensemble.edit(lambda: (ensemble.pool.remove(announced), ensemble.recogniser.mend()))
    model.forget("customer", ANN["customer"])
    assert ensemble.announcer.announced is announced and traces(model) == []


def test_a_snapshot_that_was_erased_too_can_still_be_gone_back_to(tmp_path):
    rows, y = orders(900, range(0, 900, 50))
    with Service.open(tmp_path / "model", RBSRISEA(memory=30, seed=1), keep=3) as service:
        for part in (slice(300), slice(300, 900)):
            service.learn_many(rows[part], y[part])
            service.save()
        service.forget("customer", ANN["customer"])
        assert not any(traces(checkpoint.load(path)) for path in service.snapshots)
        service.rollback(service.snapshots[0])
        assert service.health()["n_learned"] == 300 and traces(service) == []


def stored(service):
    """The values of "row" in each of a service's stores."""
    with service.hold() as model:
        ensemble, column = model._ensemble, model._schema.columns["row", None]
        boosted = ensemble.state.boosted
        remembered = [concept.state.memory.read()[0] for concept in ensemble.pool.concepts]
        sampled = boosted.sample.table[:, boosted.sources.tolist().index((column, 0))]
        sampled = sampled[: boosted.sample.size]
    found = [rows.values[rows.columns == column] for rows in remembered]
    return [sorted(own[own == own].tolist()) for own in (np.concatenate(found), sampled)]


@pytest.mark.parametrize("name", ["customer", "customer_id"])
@pytest.mark.parametrize(
    "spell",
    [
        *(base.__add__ for base in (0, 2**24 - 17, 411122200, 4111222233330000, 10**18, 10**30)),
        (-(10**18)).__add__,
        lambda who: float(411122200 + who),
        lambda who: uuid.UUID(int=who),
        lambda who: f"c{who}" if who else 0,
        lambda who: f"{who}" if who else 0,
        lambda who: "x" * 1_100 + str(who),
    ],
)
def test_only_that_ids_rows_go(name, spell):
    service, rng = Service(RBSRISEA(seed=1)), np.random.default_rng(0)
    for at in range(800):
        service.predict({name: spell(at % 40), "row": at}, at)
        if at < 600:
            service.label(at, rng.random() < 0.2)
    before = stored(service)
    assert service.forget(name, spell(17)) >= sum(at % 40 == 17 for own in before for at in own) > 0
    assert stored(service) == [[at for at in own if at % 40 != 17] for own in before]
    assert [service.label(at, True) for at in range(600, 800)] == [
        at % 40 != 17 for at in range(600, 800)
    ]


def test_an_id_is_found_as_a_number_and_as_a_string():
    model = RBSRISEA(seed=1)
    model.learn_many([{"shop": 7}, {"shop": "8"}, {"shop": "9"}, {"shop": 7}], [0, 1, 0, 1])
    assert model.forget("shop", "7") == 2
    assert model.forget("shop", 8) == 1


def test_a_long_numbers_tag_changes_no_answer():
    rng = np.random.default_rng(0)
    X, y = rng.integers(100, size=(600, 2)) * 2.0**30, rng.random(600) < 0.2
    tagged, untagged = RBSRISEA(seed=1), RBSRISEA(seed=1)
    untagged._schema._add_id = lambda name: None
    proba = tagged.test_then_train(X, y)[0]
    assert len(tagged._schema.ids) == 2 and tagged._ensemble.state.history.size == 1
    for at in range(0, 600, 100):
        found = untagged.test_then_train(X[at : at + 100], y[at : at + 100])[0]
        assert np.array_equal(found, proba[at : at + 100])


@pytest.mark.parametrize("path", ["v1/RBSRISEA", "v1/Service", "v2/RBSRISEA", "v2/Service"])
def test_an_older_checkpoint_loses_the_string_and_keeps_the_other_rows(path):
    saved = checkpoint.load(FIXTURES / f"{path}.ckpt")
    twin = checkpoint.load(FIXTURES / f"{path}.ckpt")
    assert b"'up'" in unpacked(saved)
    assert saved.forget("c", "up") > 0
    assert b"'up'" not in unpacked(saved) and b"'down'" in unpacked(saved)
    assert saved.forget("c", "up") == 0
    assert saved.forget("c", "down") == twin.forget("c", "down") > 0

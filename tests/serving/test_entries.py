import collections
import datetime as dt
import decimal
import enum
import fractions
import http
import ipaddress
import types
import uuid

import numpy as np
import pandas as pd
import pytest

from rbsrisea.serving.log import entries
from rbsrisea.serving.log.entries import decode, encode
from rbsrisea.serving.snapshots import Retention, Snapshot

ZONE = dt.timezone(dt.timedelta(hours=5, minutes=30))
MOMENT = dt.datetime(2024, 3, 1, 12, 30, 1, 250)


@pytest.mark.parametrize(
    "value",
    [
        *[None, True, -7, 2**64, -(10**40), 0.1, float("inf"), "", "é\ud800", b"\0", [1, [2]]],
        *[(1, ("a", 2)), {1: 2, (3, 4): 5, None: 6}, uuid.UUID(int=7), http.HTTPStatus.OK],
        *[MOMENT, MOMENT.replace(tzinfo=ZONE), MOMENT.date(), MOMENT.time(), dt.timedelta(1, 2, 3)],
        *[decimal.Decimal("12.50"), fractions.Fraction(1, 3), frozenset([1])],
    ],
    ids=ascii,
)
def test_a_value_comes_back_as_it_was(value):
    assert repr(decode(encode([value]))) == repr([value])


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (np.float32(0.1), float(np.float32(0.1))),
        (np.uint64(2**63), 2**63),
        (np.True_, True),
        (np.str_("a"), "a"),
        (np.datetime64(MOMENT, "ns"), MOMENT),
        (np.timedelta64(2, "h"), dt.timedelta(hours=2)),
        (pd.Timestamp(MOMENT, tz=ZONE), MOMENT.replace(tzinfo=ZONE)),
        (pd.Timedelta("2h"), dt.timedelta(hours=2)),
        *[(gap, None) for gap in (pd.NA, pd.NaT, np.datetime64("NaT", "s"))],
        (type("Own", (int,), {})(3), 3),
        (type("Own", (uuid.UUID,), {})(int=7), uuid.UUID(int=7)),
        (enum.StrEnum("Local", {"A": "a"}).A, "a"),
        (enum.Enum("Local", {"A": 2}).A, 2),
        (ipaddress.ip_address("127.0.0.1"), "127.0.0.1"),
        (collections.namedtuple("Pair", "a b")(1, 2), (1, 2)),
        (types.MappingProxyType({"a": 1}), {"a": 1}),
    ],
    ids=repr,
)
def test_another_librarys_value_comes_back_as_pythons(value, plain):
    assert repr(decode(encode(value))) == repr(plain)


def test_an_array_keeps_its_type_and_shape():
    array = np.asfortranarray(np.arange(6, dtype="f4").reshape(2, 3))
    np.testing.assert_array_equal(decode(encode(array)), array, strict=True)


def test_what_is_no_data_or_too_large_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="a function: values must be"):
        encode({"a": lambda: 1})
    monkeypatch.setattr(entries, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="the limit is 100"):
        encode("a" * 100)


def test_a_few_snapshots_always_reach_back_the_span():
    retention, kept = Retention("7d"), []
    for hour in range(24 * 30):
        kept = retention.kept([*kept, Snapshot(f"{hour:05}", 3_600.0 * hour, "run", hour)])
        assert kept[0].position <= max(hour - 7 * 24, 0) and hour - kept[0].position < 9 * 24
        assert len(kept) <= 7 and kept[-1].position == hour
    assert Retention(2).kept(kept) == kept[-2:] and Retention(0).kept(kept) == []

import datetime as dt
import pickle
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest

from rbsrisea._schema import Rows, Schema, columns
from rbsrisea._schema.rows import CLOCK
from rbsrisea._schema.tables import read_table


def cells_of(rows):
    parts = (rows.cut(at, at + 1) for at in range(rows.size))
    return [list(zip(part.columns, part.values, strict=True)) for part in parts]


def encode_row(schema, x, learn=False):
    schema.read(x, learn)
    return dict(*cells_of(schema.last_row()))


def test_columns_follow_appearance_then_natural_order():
    schema = Schema()
    assert encode_row(schema, {"x10": 1, "x2": "red", "gap": None}, learn=True) == {0: 1, 1: 1}
    assert encode_row(schema, {"x10": 5, "a": 2, "x2": "blue"}, learn=True) == {1: 5, 2: 2, 3: 1}
    assert list(schema.columns) == [("x2", "red"), ("x10", None), ("a", None), ("x2", "blue")]
    assert encode_row(schema, {"a": 3, "new": 1, "x2": "green"}) == {2: 3}
    assert len(schema) == 4


@pytest.mark.parametrize("seed", range(12))
def test_batches_equal_rows_also_past_the_limits(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    for name, value in [("MAX_COLUMNS", 120), ("SHARED_COLUMNS", 9), ("MAX_CATEGORIES", 3)]:
        monkeypatch.setattr(columns, name, value)
    monkeypatch.setattr("rbsrisea._schema.schema.MAX_COLUMNS", 120)
    names = [rng.permutation(90)[: rng.choice([0, 3, 20, 80])] for _ in range(40)]
    rows = [
        {f"f{name}": rng.normal() if name % 3 else f"c{rng.integers(9)}" for name in some}
        for some in names
    ]
    by_row, by_batch = Schema(max_categories=3), Schema(max_categories=3)
    expected = [list(encode_row(by_row, x, learn=True).items()) for x in rows]
    parts = [by_batch.encode(read_table(part), learn=True) for part in (rows[:7], rows[7:])]
    assert cells_of(Rows.join(parts)) == expected == cells_of(by_batch.encode(read_table(rows)))
    assert list(by_batch.columns) == list(by_row.columns)
    assert 120 < len(by_row) <= 129


def test_ids_and_vocabularies_stop_adding_columns():
    schema = Schema()
    schema.encode(read_table([{"id": f"u{at}"} for at in range(5_000)]), learn=True)
    assert len(schema) == 2 * columns.MAX_CATEGORIES
    rows = schema.encode(read_table([{f"w{at}": 1} for at in range(25_000)]), learn=True)
    assert columns.MAX_COLUMNS < len(schema) <= columns.MAX_COLUMNS + columns.SHARED_COLUMNS
    assert len(rows.values) == 25_000


def test_the_limit_on_a_row_counts_values_only():
    schema, wide = Schema(), np.ones((2, columns.MAX_CELLS + 1))
    with pytest.raises(ValueError, match="limit is 10,000"):
        schema.encode(read_table(wide), learn=True)
    with pytest.raises(ValueError, match="limit is 10,000"):
        encode_row(schema, dict(enumerate(wide[0])), learn=True)
    assert len(schema) == 0
    wide[:, 0] = np.nan
    assert schema.encode(read_table(wide), learn=True).width == columns.MAX_CELLS


def test_dense_tables_decode_to_the_rows_given():
    rows, schema = [{"size": 2.0, "colour": "red"}, {}, {"colour": "blue", 7: -1.0}], Schema()
    encoded = schema.encode(read_table(rows), learn=True)
    table = encoded.dense(len(schema))
    assert schema.decode(table) == rows
    assert cells_of(Rows.from_dense(table)) == cells_of(encoded)
    assert np.array_equal(encoded.dense(2), table[:, :2], equal_nan=True)


def test_a_time_gives_the_calendar_that_datetime_does():
    schema = Schema(entities="auto")
    for seconds in np.random.default_rng(0).integers(-(10**9), 4 * 10**9, 200).tolist():
        time = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=seconds)
        number, hour, weekday, season = encode_row(schema, {"at": time}, learn=True).values()
        assert (number, weekday) == (seconds, time.weekday())
        assert hour == pytest.approx(time.hour + time.minute / 60 + time.second / 3_600)
        assert season == time.month - 1 or not 4 < time.day < 27


def test_a_refused_batch_leaves_no_trace():
    schema = Schema(entities="auto", text="auto")
    schema.encode(read_table([{"a": 1.0, "b": "x"}]), learn=True)
    before = pickle.dumps(schema)
    rows = [{"a": 0, "b": "a few more words", "c": "y"}, *({at: 1} for at in range(60))]
    with pytest.raises(ValueError, match="feature 'a'"):
        schema.encode(read_table([*rows, {"a": np.inf}]), learn=True)
    assert pickle.dumps(schema) == before
    assert encode_row(schema, {"a": 0, 5: 1}) == {0: 0}


def test_no_two_features_share_the_hash_of_an_id():
    rows = [{f"{name}_id": at for name in "abcdefgh"} for at in range(300)]
    cells = Schema(entities="auto").encode(read_table(rows), learn=True)
    assert len(set(cells.values[cells.columns > CLOCK])) == 8 * 300


@pytest.mark.parametrize("max_columns", [columns.MAX_COLUMNS, 60])
def test_new_phrases_get_the_cells_that_the_long_way_gives(max_columns, monkeypatch):
    monkeypatch.setattr(columns, "MAX_COLUMNS", max_columns)
    monkeypatch.setattr("rbsrisea._schema.schema.MAX_COLUMNS", max_columns)
    rng, words = np.random.default_rng(0), [*(f"w{at}" for at in range(90)), "x" * 50, "退款申请"]

    def phrase():
        return " ".join(rng.choice(words, rng.integers(7))) or rng.choice(["?", "!"]).item()

    rows = [{"b": phrase(), "n": float(rng.integers(3)), "a": phrase()} for _ in range(300)]
    quick, slow, listed, framed = (Schema("auto", "auto") for _ in range(4))
    expected = []
    for x in rows:
        for learn in (False, True):  # the kernels read only plain dicts
            found = encode_row(quick, x, learn)
            assert found == encode_row(slow, MappingProxyType(x), learn)
        expected.append(list(found.items()))
    assert cells_of(listed.encode(rows, learn=True)) == expected
    assert cells_of(framed.encode(read_table(pd.DataFrame(rows)), learn=True)) == expected
    assert quick.columns == slow.columns == listed.columns == framed.columns


def test_a_full_cache_of_words_changes_no_cell(monkeypatch):
    monkeypatch.setattr("rbsrisea._schema.vocabulary.MAX_SLOTS", 8)
    rng, words = np.random.default_rng(0), [*"abcdefghij", "naïve", "snake_case", "退款", "☃"]
    quick, slow = Schema("auto", "auto"), Schema("auto", "auto")
    for _ in range(100):
        x = {name: " ".join(rng.choice(words, 6)) for name in "ab"}
        assert encode_row(quick, x, True) == encode_row(slow, MappingProxyType(x), True)
    assert len(quick.reader.vocabulary.slots) == 8


def test_a_bad_row_teaches_none_of_its_words():
    schema = Schema("auto", "auto")
    schema.read({"note": "one two three four", "n": 1}, learn=True)
    schema.read({"note": "four three two one"}, learn=True)
    before = dict(schema.columns)
    with pytest.raises(ValueError, match="finite"):
        schema.read({"note": "five", "n": np.inf}, learn=True)
    with pytest.raises(ValueError, match="finite"):
        schema.encode([{"note": "five"}, {"n": np.inf}], learn=True)
    assert schema.columns == before
    schema.read({"note": "six five"}, learn=True)
    assert [part[1] for _, part in list(schema.columns)[-2:]] == ["six", "five"]


VALUES = [0, 0.0, 1, -1, 2.5, True, False, 2**24, 10**17 + 1, 2.0**60, np.float32(1.5), None, ""]
VALUES += ["0", "5", "6", "3.0", "true", "a", "b", "?", "x" * 1_200, "2026-01-02", "2026-13-45"]
VALUES += ["one long sentence here", "and then another one", "a\u00a0b\u00a0c\u00a0d"]
VALUES += [dt.date(1970, 1, 1), dt.datetime(2026, 1, 1, tzinfo=dt.UTC), dt.timedelta(0)]


@pytest.mark.parametrize("max_columns", [columns.MAX_COLUMNS, 20])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kinds", [(), ("auto", "auto", 4, False), (["a"], ["b"], 4, True)])
def test_kernels_read_any_mix_of_values_as_the_long_way_does(
    kinds, sparse, max_columns, monkeypatch
):
    monkeypatch.setattr(columns, "MAX_COLUMNS", max_columns)
    monkeypatch.setattr("rbsrisea._schema.schema.MAX_COLUMNS", max_columns)
    for rng in map(np.random.default_rng, range(25)):
        pools = {name: rng.integers(len(VALUES), size=4) for name in ("a", "b", "c", "user_id")}
        quick, slow = Schema(*kinds), Schema(*kinds)
        for each in (quick, slow):
            each.__setstate__({"n_sparse_rows": 5 * sparse})
        for _ in range(30):
            x = {name: VALUES[rng.choice(pool)] for name, pool in pools.items()}
            for learn in (False, True):
                assert encode_row(quick, x, learn) == encode_row(slow, MappingProxyType(x), learn)
        assert quick.__getstate__() == slow.__getstate__()

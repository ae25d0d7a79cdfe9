"""Kernels that turn users' rows into cells. They decline a row that has anything new or odd.

A cell is a column and a number. A row's plain cells come first, in rising order of column. They
are followed by its clock, and by a hash of each of its strings, in the columns from `CLOCK` on.
"""

import datetime as dt
import math

import numpy as np

from rbsrisea._native import objects
from rbsrisea._native.entry import row_entry
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, record, scratch
from rbsrisea._schema.rows import CLOCK
from rbsrisea._schema.text import SENTENCE
from rbsrisea._schema.values import LARGEST

# What a value is. A table's column of `OBJECT` holds addresses.
NUMBER, WHOLE, STRING, TIME, GAP, OBJECT = range(6)
KINDS: dict[type, int] = {
    **dict.fromkeys((float, np.float64, np.float32, bool, np.bool_), NUMBER),
    **dict.fromkeys((int, np.int64, np.int32, np.uint8), WHOLE),
    **dict.fromkeys((dt.datetime, dt.date, np.datetime64), TIME),
    str: STRING,
    type(None): GAP,
}
# How a row is read: to predict it, to learn it, or once the schema has made it plain.
PREDICTING, LEARNING, TRUSTING = range(3)
CALENDAR = ("hour", "weekday", "season")
YEAR = 365.2425  # days
EARLIEST_DATE = 1e8  # seconds; a clock that shows less counts something else

FEATURE = record(
    number="i4",  # its columns, or −1
    calendar="i4",
    id="i4",
    is_entity="?",  # so its numbers are names
    asks="?",  # whether a string that isn't known needs the schema, as free text does
    has_room="?",  # for more categories
    is_text="?",  # so it gives words
    may_be_text="?",
    has_zero="?",  # whether it was learned as 0
    known="i8",  # a dict from strings to their columns, packed as bytes
    name="i8",  # as it stands in `places`
    type="i8",  # of its latest value, and what kind that is
    kind="i8",
)


class Reader(Struct):
    """What kernels know of a schema, and the row that they are reading."""

    features: np.ndarray = scratch(FEATURE, "features")
    places: int = scratch()  # a dict from names to places among the features
    n_places: int = scratch()
    order: np.ndarray = scratch("i4", "features")  # the places of the latest dict's names
    phrases: int = scratch()  # a dict of the new texts, by name, if the row was declined for those
    kinds: int = scratch()  # `KINDS`
    seconds: int = scratch()  # the function that turns a time into a number
    full: int = scratch()  # whether a new name would share a column
    sparse: int = scratch()  # whether 0 means absent, for a feature that was never learned as 0
    clock_unit: float = scratch(fill=1.0)  # in seconds
    clock_calendar: int = scratch(fill=-1)  # the first of the clock's calendar columns
    n_unknown: int = scratch()  # names in the row
    cursor: np.ndarray = scratch("i8", "4")
    # Marking the columns that have a value, and then reading the marks, sorts them.
    first_id: int = scratch()  # the place in `spread` of the column `CLOCK`
    spread: np.ndarray = scratch("f8", "spread")
    marks: np.ndarray = scratch("u8", "marks")
    size: int = scratch()
    columns: np.ndarray = scratch("u4", "spread")
    values: np.ndarray = scratch("f8", "spread")


@inner
def calendar(seconds: float) -> tuple[float, float, float]:
    """The hour, the day of the week from Monday, and the twelfth of the year, all in UTC."""
    days = seconds / 86_400
    return days % 1 * 24, (math.floor(days) + 3) % 7 * 1.0, days % YEAR // (YEAR / 12)


@inner
def _put(reader: Reader, column: int, value: float) -> None:
    """Of values that share a column, the largest stays."""
    place = np.uint64(column if column < CLOCK else column - CLOCK + reader.first_id)
    word, bit = place >> np.uint64(6), np.uint64(1) << (place & np.uint64(63))
    if not reader.marks[word] & bit or value > reader.spread[place]:
        reader.spread[place] = value
    reader.marks[word] |= bit


@inner
def _collect(reader: Reader) -> None:
    size = 0
    for word in range(len(reader.marks)):
        marks = reader.marks[word]
        reader.marks[word] = 0
        while marks:
            place = 64 * word + int(objects.trailing_zeros(marks))
            marks &= marks - np.uint64(1)
            reader.columns[size] = place + (CLOCK - reader.first_id) * (place >= reader.first_id)
            reader.values[size] = reader.spread[place]
            size += 1
    reader.size = size


@inner
def _read_number(reader: Reader, place: int, value: float, is_time: bool, mode: int) -> bool:
    feature = reader.features[place]
    if not abs(value) <= LARGEST:
        return value != value
    if feature["id"] == CLOCK:
        _put(reader, CLOCK, value / reader.clock_unit if is_time else value)
        value = value if is_time else value * reader.clock_unit
        is_time = is_time or value >= EARLIEST_DATE
    elif feature["number"] >= 0:
        if value == 0 and not feature["has_zero"] and (reader.sparse or mode == LEARNING):
            return reader.sparse != 0
        _put(reader, feature["number"], value)
    elif feature["is_entity"] and value == math.floor(value):
        text = objects.new_whole_text(value)
        read = _read_string(reader, place, text, mode)
        objects.release(text)
        return read
    elif mode != TRUSTING:
        return False
    if is_time and feature["calendar"] >= 0:
        for offset, part in enumerate(calendar(value)):
            _put(reader, feature["calendar"] + offset, part)
    return not (is_time and feature["calendar"] == -1 and mode == LEARNING)


@inner
def _read_string(reader: Reader, place: int, text: int, mode: int) -> bool:
    feature = reader.features[place]
    start = objects.utf8(text, reader.cursor[3:])
    if not start:
        return False
    if not reader.cursor[3]:
        return True
    # The feature must stir all the bits, or another first letter could stand for another feature.
    digest, n_spaces, n_wide = np.uint64(feature["id"]) * np.uint64(0x9E3779B97F4A7C15), 0, 0
    if feature["id"] > CLOCK:
        for at in range(reader.cursor[3]):  # FNV-1a
            byte = objects.byte_at(start + at)
            digest = (digest ^ np.uint64(byte)) * np.uint64(0x100000001B3)
            n_spaces, n_wide = n_spaces + (byte <= 32), n_wide + (byte >= 224)
        digest = (digest ^ (digest >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        _put(reader, feature["id"], float(np.int64(digest >> np.uint64(11))))
    known = objects.dict_item(feature["known"], text)
    if known:
        _put_all(reader, known)
    if known or mode == TRUSTING:
        return True
    if feature["is_text"]:
        return objects.set_item(reader.phrases, feature["name"], text) == 0
    wordy = feature["may_be_text"] and (n_spaces >= SENTENCE - 1 or n_wide >= SENTENCE)
    return not (feature["asks"] or (mode == LEARNING and (feature["has_room"] or wordy)))


@inner
def _put_all(reader: Reader, packed: int) -> None:
    for at in range(objects.n_shorts(packed)):
        _put(reader, objects.short(packed, at), 1.0)


@inner
def _kind_of(reader: Reader, place: int, item: int) -> int:
    own_type = objects.type_of(item)
    if place >= 0 and reader.features[place]["type"] == own_type:
        return reader.features[place]["kind"]
    found = objects.dict_item(reader.kinds, own_type)
    kind = objects.as_int(found) if found else OBJECT
    if found and place >= 0:
        reader.features[place]["type"], reader.features[place]["kind"] = own_type, kind
    return kind


@inner
def _place_of(reader: Reader, name: int, nth: int) -> int:
    """Rows mostly hold the same names in the same order, which spares looking them up."""
    if nth < reader.n_places and reader.features[reader.order[nth]]["name"] == name:
        return reader.order[nth]
    found = objects.dict_item(reader.places, name)
    place = objects.as_int(found) if found else -1
    if found and nth < reader.n_places:
        reader.order[nth] = place
    return place


@inner
def _may_skip(reader: Reader, mode: int) -> bool:
    return mode == TRUSTING or (mode == PREDICTING and not reader.full)


@inner
def _read_object(reader: Reader, place: int, item: int, mode: int) -> bool:
    kind = _kind_of(reader, place, item)
    if kind >= GAP:
        return kind == GAP
    if place < 0:  # an unknown name's value must still be usable
        usable = kind > WHOLE or not abs(objects.as_float(item)) > LARGEST
        return usable and _may_skip(reader, mode)
    if kind == STRING:
        return _read_string(reader, place, item, mode)
    if kind == WHOLE and reader.features[place]["is_entity"]:  # a float would round a long id
        text = objects.new_text(item)
        read = text != 0 and _read_string(reader, place, text, mode)
        objects.release(text)
        return read
    value = objects.call_for_float(reader.seconds, item) if kind == TIME else objects.as_float(item)
    return _read_number(reader, place, value, kind == TIME, mode)


@inner
def _finish(reader: Reader, read: bool) -> bool:
    _collect(reader)
    if not read:
        objects.clear_dict(reader.phrases)
    return read and not objects.dict_size(reader.phrases)


@inner
def read_dict(reader: Reader, x: int, mode: int) -> bool:
    """Add the cells of the dict at the address `x`, and collect them. False declines it."""
    cursor, read, nth = reader.cursor, True, 0
    cursor[0] = reader.n_unknown = 0
    objects.clear_dict(reader.phrases)
    while read and objects.next_item(x, cursor):
        place, nth = _place_of(reader, cursor[1], nth), nth + 1
        reader.n_unknown += place < 0
        read = _read_object(reader, place, cursor[2], mode)
    return _finish(reader, read)


@row_entry
def read_row(reader: Reader, x: int, derived: int, mode: int) -> bool:
    """Read a dict, beside the columns that the schema has `derived` from its strings."""
    _put_all(reader, derived)
    return read_dict(reader, x, mode)


@row_entry
def read_rows(
    reader: Reader,
    dicts: int,
    table: tuple[np.ndarray, ...],
    rows: tuple[np.ndarray, ...],
    row: int,
    derived: int,
    usual_mode: int,
) -> int:
    """Read a list of dicts, or else a table, from `row` on. Stop at a row that is declined.

    A table is the parts of `tables.Table`, and each of its names' place among the features.
    With `derived`, the first row is one that was declined for its phrases, and those are their
    columns.
    """
    starts, names, numbers, kinds, places = table
    ends, columns, values = rows
    items = numbers.view(np.int64)
    while row < len(ends) - 1:
        read, mode = True, TRUSTING if derived else usual_mode
        if derived:
            _put_all(reader, derived)
            derived = 0
        if dicts:
            read = read_dict(reader, objects.list_item(dicts, row), mode)
        else:
            objects.clear_dict(reader.phrases)
            for cell in range(starts[row], starts[row + 1]):
                name = names[cell] if len(names) else cell - starts[row]
                place, value = places[name], numbers[cell]
                if kinds[name] == OBJECT:
                    read &= _read_object(reader, place, items[cell], mode)
                elif place >= 0:
                    read &= _read_number(reader, place, value, kinds[name] == TIME, mode)
                elif value == value:
                    read &= _may_skip(reader, mode) and abs(value) <= LARGEST
            read = _finish(reader, read)
        end = ends[row]
        if not read or end + reader.size > len(values):
            break
        for cell in range(reader.size):
            columns[end + cell], values[end + cell] = reader.columns[cell], reader.values[cell]
        row += 1
        ends[row] = end + reader.size
    return row

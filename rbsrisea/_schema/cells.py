"""Kernels that turn users' rows into cells. They decline a row that has anything new or odd.

A cell is a column and a number. A row's plain cells come first, in rising order of column. They
are followed by its clock, and by a hash of each of its strings, in the columns from `CLOCK` on.
A long whole number gets a negative hash there, its *tag*, which serves only to erase it by.
"""

import math
from typing import Any

import numpy as np

from rbsrisea._native import objects
from rbsrisea._native.entry import Object, row_entry
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, link, record, reference, scratch
from rbsrisea._schema import vocabulary
from rbsrisea._schema.rows import CLOCK
from rbsrisea._schema.text import SENTENCE
from rbsrisea._schema.values import LARGEST, Moment
from rbsrisea._schema.vocabulary import Vocabulary

# What a value is. An `OBJECT` must be asked its meaning, and a table's column holds its handle.
NUMBER, WHOLE, STRING, TIME, GAP, OBJECT = range(6)
KINDS: dict[type, int] = {
    **dict.fromkeys((float, np.float64, np.float32, bool, np.bool_), NUMBER),
    **dict.fromkeys((int, np.int64, np.int32, np.uint8), WHOLE),
    str: STRING,
    Moment: TIME,
    type(None): GAP,
}
# How a row is read: to predict it, to learn it, or once the schema has made it plain.
PREDICTING, LEARNING, TRUSTING = range(3)
CALENDAR = ("hour", "weekday", "season")
YEAR = 365.2425  # days
EARLIEST_DATE = 1e8  # seconds; a clock that shows less counts something else
LONG_NUMBER, EXACT = 2**24, 2**53  # from where float32 and float64 round whole numbers
DASH, SPACE = b"- "

FEATURE = record(
    number="i4",  # its columns, or −1
    calendar="i4",
    id="i4",
    lone="i4",  # the checksum of its only number, or −1
    is_number="?",
    is_plain="?",  # a number that has varied
    is_probability="?",
    has_codes="?",  # so its whole numbers are names
    takes_dates="?",
    counts_times="?",  # as it has been learned with fewer than two
    asks="?",  # whether a string that isn't known needs the schema, as free text does
    has_room="?",  # for more categories
    is_text="?",  # so all its strings give words
    has_words="?",  # so its sentences do
    may_be_text="?",
    has_digests="?",
    has_zero="?",  # whether it was learned as 0
    known="i8",  # a dict from strings, or their digests, to their columns, packed as bytes
    name="i8",  # as it stands in `places`
    type="i8",  # of its latest value, and what kind that is
    kind="i8",
)


class Reader(Struct):
    """What kernels know of a schema, and the row that they are reading."""

    features: np.ndarray = scratch(FEATURE, "features")
    places: Any = reference()  # a dict from names to places among the features
    n_places: int = scratch()
    n_indexed: int = scratch()  # of the schema's columns
    order: np.ndarray = scratch("i4", "features")  # the places of the latest dict's names
    # If a row was declined only for its new words: a list of their feature's name and each word.
    new_words: Any = reference()
    kinds: Any = reference()  # `KINDS`
    meaning: Any = reference()  # the functions that read an object, and a string that may be a date
    read_date: Any = reference()
    spaced: Any = reference()  # `text.spaced`
    vocabulary: Vocabulary = link(Vocabulary, saved=False)
    zones: int = scratch()  # whether a calendar is that of its time's own zone
    takes_tags: int = scratch()
    full: int = scratch()  # whether a new name would share a column
    sparse: int = scratch()  # whether 0 means absent, for a feature that was never learned as 0
    clock_unit: float = scratch(fill=1.0)  # in seconds
    clock_calendar: int = scratch(fill=-1)  # the first of the clock's calendar columns
    value_column: int = scratch(fill=-1)  # of the feature that says what is at stake
    base_column: int = scratch(fill=-1)  # of the feature with another model's probability
    # By mode: whether the schema must see a row that has a 0, and one with fewer numbers than this.
    asks_zeros: np.ndarray = scratch("i8", "3")
    asks_below: np.ndarray = scratch("i8", "3")
    n_unknown: int = scratch()  # names in the row
    n_numbers: int = scratch()
    n_zeros: int = scratch()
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
    """The hour, the day of the week from Monday, and the twelfth of the year."""
    days = seconds / 86_400
    return days % 1 * 24, (math.floor(days) + 3) % 7 * 1.0, days % YEAR // (YEAR / 12)


@inner
def checksum(number: float) -> int:
    """Enough of a number to tell that another differs, and too little to give it away."""
    mantissa, exponent = math.frexp(number)
    return (int(mantissa * EXACT) + exponent) % 65_521


@inner
def _digest(start: int, length: int, column: int) -> float:
    """Hash some bytes, by FNV-1a, into a whole number that a float can hold."""
    # The column must stir all the bits, or another first letter could stand for another feature.
    digest = np.uint64(column) * np.uint64(0x9E3779B97F4A7C15)
    for at in range(length):
        digest = (digest ^ np.uint64(objects.byte_at(start + at))) * np.uint64(0x100000001B3)
    digest = (digest ^ (digest >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return float(np.int64(digest >> np.uint64(11)))


@row_entry
def _digest_text(text: Object, length: np.ndarray, column: int) -> float:
    start = objects.utf8(text, length)
    return _digest(start, length[0], column) if start else 0.0


def digest_of(text: str, column: int = CLOCK) -> int:
    """A string's hash in an id's column, or by default the digest that may be stored for it."""
    return int(_digest_text.compiled(text, np.zeros(1, np.int64), column))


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
def _read_number(reader: Reader, place: int, value: float, whole: int, mode: int) -> bool:
    """`whole` is the value as an integer object, if it came as one, since a float may round it."""
    feature = reader.features[place]
    if feature["is_plain"] and 0 < abs(value) < LONG_NUMBER:  # the usual case
        _put(reader, feature["number"], value)
        reader.n_numbers += 1
        return True
    if not abs(value) <= LARGEST:
        return value != value
    if feature["is_probability"] and not 0 <= value <= 1:
        return False
    if feature["id"] == CLOCK:
        _put(reader, CLOCK, value)
        seconds = value * reader.clock_unit
        return seconds < EARLIEST_DATE or _put_calendar(reader, place, seconds, mode)
    if (feature["has_codes"] or abs(value) >= LONG_NUMBER) and value == math.floor(value):
        text = objects.new_text(whole) if whole else objects.new_whole_text(value)
        if feature["has_codes"]:
            read = _read_string(reader, place, text, mode)
        else:
            read = _put_tag(reader, place, text, mode) and _put_number(reader, place, value, mode)
        objects.release(text)
        return read
    if value == 0 and not feature["has_zero"] and (reader.sparse or mode == LEARNING):
        return reader.sparse != 0 and feature["is_number"]
    reader.n_zeros += value == 0
    return _put_number(reader, place, value, mode)


@inner
def _put_number(reader: Reader, place: int, value: float, mode: int) -> bool:
    feature = reader.features[place]
    if feature["number"] < 0:
        return mode == TRUSTING
    _put(reader, feature["number"], value)
    reader.n_numbers += 1
    if feature["lone"] < 0 or mode == TRUSTING:
        return True
    is_doubted = mode == LEARNING or not feature["is_number"]
    return not is_doubted or checksum(value) == feature["lone"]


@inner
def _put_tag(reader: Reader, place: int, text: int, mode: int) -> bool:
    column = reader.features[place]["id"]
    if column < 0:
        return not (mode == LEARNING and reader.takes_tags)
    start = objects.utf8(text, reader.cursor[3:])
    _put(reader, column, -1 - _digest(start, reader.cursor[3], column))
    return True


@inner
def _read_time(reader: Reader, place: int, seconds: float, offset: float, mode: int) -> bool:
    if seconds != seconds:
        return True
    if reader.features[place]["id"] == CLOCK:
        _put(reader, CLOCK, seconds / reader.clock_unit)
    elif not _put_number(reader, place, seconds, mode):
        return False
    return _put_calendar(reader, place, seconds + offset * reader.zones, mode)


@inner
def _put_calendar(reader: Reader, place: int, seconds: float, mode: int) -> bool:
    first = reader.features[place]["calendar"]
    if first >= 0:
        for nth, part in enumerate(calendar(seconds)):
            _put(reader, first + nth, part)
    return not (mode == LEARNING and reader.features[place]["counts_times"])


@inner
def _read_string(reader: Reader, place: int, text: int, mode: int) -> bool:
    feature = reader.features[place]
    start = objects.utf8(text, reader.cursor[3:])
    length = reader.cursor[3]
    if not (start and length):
        return start != 0
    if feature["id"] > CLOCK:
        _put(reader, feature["id"], _digest(start, length, feature["id"]))
    known = objects.dict_item(feature["known"], text)
    if feature["has_digests"] and not known:
        digest = objects.new_float(_digest(start, length, CLOCK))
        known = objects.dict_item(feature["known"], digest)
        objects.release(digest)
    if known:
        _put_all(reader, known)
    if mode == TRUSTING:
        return True
    if feature["is_text"]:
        return not feature["is_number"] and _read_words(reader, place, text, known, mode)
    return known != 0 or _may_skip_string(feature, start, length, mode)


@inner
def _read_words(reader: Reader, place: int, text: int, category: int, mode: int) -> bool:
    """Put the cells of the words that are known, and list the others."""
    feature, line = reader.features[place], objects.call(reader.spaced, text)
    if not line:
        return False
    start, n_words = objects.bytes_start(line), 0
    stop = start + objects.bytes_size(line)
    while start < stop:
        length = 0
        while start + length < stop and objects.byte_at(start + length) != SPACE:
            length += 1
        if length:
            _read_word(reader, place, start, length)
            n_words += 1
        start += length + 1
    objects.release(line)
    return n_words > 0 or category != 0 or not _needs_column(feature, mode)


@inner
def _read_word(reader: Reader, place: int, start: int, length: int) -> None:
    column = vocabulary.find(reader.vocabulary, place, start, length)
    if column >= 0:
        _put(reader, column, 1.0)
    else:
        word = objects.decode(start, length)
        objects.append(reader.new_words, reader.features[place]["name"])
        objects.append(reader.new_words, word)
        objects.release(word)


@inner
def _needs_column(feature: np.void, mode: int) -> bool:
    """Whether the schema must see a string that is no known category."""
    return feature["asks"] or (mode == LEARNING and feature["has_room"])


@inner
def _may_skip_string(feature: np.void, start: int, length: int, mode: int) -> bool:
    splits = feature["has_words"] or (mode == LEARNING and feature["may_be_text"])
    return not (_needs_column(feature, mode) or (splits and _may_be_sentence(start, length)))


@inner
def _may_be_sentence(start: int, length: int) -> bool:
    n_breaks = 0  # bytes that start a space of any kind, or a character of a script without spaces
    for at in range(length):
        byte = objects.byte_at(start + at)
        n_breaks += (byte <= 32) | (byte == 0xC2) | (byte >= 0xE0)
    return n_breaks >= SENTENCE - 1


@inner
def _may_be_date(reader: Reader, text: int) -> bool:
    start = objects.utf8(text, reader.cursor[3:])
    if not start or reader.cursor[3] < len("2026-05-01"):
        return False
    return objects.byte_at(start + 4) == DASH and objects.byte_at(start + 7) == DASH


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
def _may_skip(reader: Reader, value: float, mode: int) -> bool:
    """Whether a value can be left out, as its name isn't known. It must still be usable."""
    if value != value or (value == 0 and reader.sparse):
        return True
    return abs(value) <= LARGEST and (mode == TRUSTING or (mode == PREDICTING and not reader.full))


@inner
def _read_object(reader: Reader, place: int, item: int, mode: int) -> bool:
    kind, asked = _kind_of(reader, place, item), 0
    if kind == OBJECT:
        item = asked = objects.call(reader.meaning, item)
        if not asked:
            return False
        kind = _kind_of(reader, -1, item)
    takes_dates = kind == STRING and place >= 0 and reader.features[place]["takes_dates"]
    if takes_dates and _may_be_date(reader, item):
        item = objects.call(reader.read_date, item)
        objects.release(asked)
        if not item:
            return False
        kind, asked = _kind_of(reader, -1, item), item
    read = _read_plain(reader, place, item, kind, mode)
    if asked:
        objects.release(asked)
    return read


@inner
def _read_plain(reader: Reader, place: int, item: int, kind: int, mode: int) -> bool:
    if kind == GAP:
        return True
    if place < 0:
        return _may_skip(reader, objects.as_float(item) if kind <= WHOLE else 1.0, mode)
    if kind == STRING:
        return _read_string(reader, place, item, mode)
    if kind == TIME:
        seconds, offset = objects.tuple_item(item, 0), objects.tuple_item(item, 1)
        return _read_time(reader, place, objects.as_float(seconds), objects.as_float(offset), mode)
    return _read_number(reader, place, objects.as_float(item), item * (kind == WHOLE), mode)


@inner
def _begin(reader: Reader) -> None:
    reader.n_unknown = reader.n_numbers = reader.n_zeros = 0
    objects.clear_list(reader.new_words)


@inner
def _finish(reader: Reader, read: bool, mode: int) -> bool:
    _collect(reader)
    if (reader.n_zeros and reader.asks_zeros[mode]) or reader.n_numbers < reader.asks_below[mode]:
        read = False
    if not read:
        objects.clear_list(reader.new_words)
    return read and not objects.list_size(reader.new_words)


@inner
def read_dict(reader: Reader, x: Object, mode: int) -> bool:
    """Add a dict's cells, and collect them. False declines it."""
    cursor, read, nth = reader.cursor, True, 0
    cursor[0] = 0
    _begin(reader)
    while read and objects.next_item(x, cursor):
        place, nth = _place_of(reader, cursor[1], nth), nth + 1
        reader.n_unknown += place < 0
        read = _read_object(reader, place, cursor[2], mode)
    return _finish(reader, read, mode)


@row_entry
def read_row(reader: Reader, x: Object, derived: Object, mode: int) -> bool:
    """Read a dict, beside the columns that the schema has `derived` from its strings."""
    _put_all(reader, derived)
    return read_dict(reader, x, mode)


@row_entry
def add_cells(reader: Reader, columns: np.ndarray, values: np.ndarray, derived: Object) -> None:
    """Collect the cells of the row that was last read, beside the columns of its new words."""
    for cell in range(reader.size):
        _put(reader, columns[cell], values[cell])
    _put_all(reader, derived)
    _collect(reader)


@row_entry
def read_rows(
    reader: Reader,
    dicts: Object,
    table: tuple[np.ndarray, ...],
    rows: tuple[np.ndarray, ...],
    row: int,
    mode: int,
) -> int:
    """Read a list of dicts, or else a table, from `row` on. Stop at a row that is declined.

    A table is the parts of `tables.Table`, and each of its names' place among the features.
    """
    starts, names, numbers, kinds, offsets, places = table
    ends, columns, values = rows
    items = numbers.view(np.int64)
    while row < len(ends) - 1:
        read = True
        if dicts:
            read = read_dict(reader, objects.list_item(dicts, row), mode)
        else:
            _begin(reader)
            for cell in range(starts[row], starts[row + 1]):
                name = names[cell] if len(names) else cell - starts[row]
                place, value = places[name], numbers[cell]
                if kinds[name] == OBJECT:
                    read &= _read_object(reader, place, items[cell], mode)
                elif place < 0:
                    is_time = kinds[name] == TIME and value == value
                    read &= _may_skip(reader, 1.0 if is_time else value, mode)
                elif kinds[name] == TIME:
                    offset = float(offsets[cell]) if len(offsets) else 0.0
                    read &= _read_time(reader, place, value, offset, mode)
                else:
                    read &= _read_number(reader, place, value, 0, mode)
            read = _finish(reader, read, mode)
        end = ends[row]
        if not read or end + reader.size > len(values):
            break
        for cell in range(reader.size):
            columns[end + cell], values[end + cell] = reader.columns[cell], reader.values[cell]
        row += 1
        ends[row] = end + reader.size
    return row

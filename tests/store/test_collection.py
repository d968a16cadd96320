"""Keys, encoding and ranges of a collection, on both backends."""

import msgspec
import pytest

from farwatch.backends.errors import Conflict
from farwatch.backends.table import ABSENT, Key
from farwatch.store.collection import Collection


class Note(msgspec.Struct):
    text: str


@pytest.fixture
def notes(unregistered):
    return Collection("notes#{workspace}", "{monitor}#{number:04}", Note, "Notes")


def test_a_key_is_its_templates_filled_in_and_can_be_taken_apart(notes):
    assert notes.key("w", "m", 7) == Key("notes#w", "m#0007")
    assert notes.parts_of(Key("notes#w", "m#0007")) == {"workspace": "w", "monitor": "m", "number": "0007"}
    assert notes.parts_of(Key("notes#w", "m")) is notes.parts_of(Key("other#w", "m#0007")) is None


def test_a_record_cannot_be_written_under_part_of_a_key(notes):
    with pytest.raises(TypeError, match="2 were given"):
        notes.put(Note("a"), "w", "m")


def test_records_come_back_typed_and_a_stale_version_is_refused(backend, notes):
    backend.table.write(notes.put(Note("a"), "w", "m", 1, expect=ABSENT))
    first = notes.get(backend, "w", "m", 1)
    backend.table.write(notes.replace(first, Note("b")))
    with pytest.raises(Conflict):
        backend.table.write(notes.replace(first, Note("c")))
    assert (notes.value(backend, "w", "m", 1), notes.value(backend, "w", "m", 2)) == (Note("b"), None)
    assert list(notes.get_many(backend, [("w", "m", 1), ("w", "m", 2)])) == [("w", "m", 1)]


def test_leading_parts_select_a_range_and_no_neighbour_whose_name_starts_alike(backend, notes):
    backend.table.write_many([notes.put(Note(f"{m}{n}"), "w", m, n) for m in ("m", "mm") for n in (1, 2, 10)])

    def texts(*parts, **bounds):
        return [note.text for note in notes.values(backend, *parts, **bounds)]

    assert texts("w", "m") == ["m1", "m2", "m10"]
    assert texts("w", "m", after="0001", before="0010") == ["m2"]
    assert texts("w", descending=True, limit=1) == ["mm10"]
    assert [notes.clear(backend, "w", "m", most=2) for _ in range(2)] == [False, True]
    assert texts("w") == ["mm1", "mm2", "mm10"]


def test_an_update_that_loses_a_race_starts_again_from_what_won(backend, notes):
    def append(note):
        if not note:
            backend.table.write(notes.put(Note("theirs"), "w", "m", 1))
        return Note(f"{note and note.text}, ours")

    assert notes.update(backend, append, "w", "m", 1) == Note("theirs, ours")


def test_raw_records_are_stored_as_they_are_in_the_table_that_is_named(backend, unregistered):
    packed = Collection("packed", "{name}", msgspec.Raw, "Bytes", table="tail")
    backend.tail.write(packed.put(msgspec.Raw(b"\x00\xff"), "a"))
    assert backend.tail.get(Key("packed", "a")).body == bytes(packed.value(backend, "a")) == b"\x00\xff"

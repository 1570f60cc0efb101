"""A row's columns are read back from its body, and must be what the event itself says."""

from typing import get_args

import pytest
from msgspec import NODEFAULT
from msgspec.structs import fields
from support.paths import RECORDINGS

from hindcast import import_files
from hindcast.core.model.events import AnyEvent, Record, encode_event, subjects, type_of
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.events.requests import Ask
from hindcast.store.log.packed_records import pack, unchained_rows
from hindcast.store.log.reader import open_log


def plain_row(record):
    event = record.event
    names = [name or "" for name in subjects(event)]
    texts = [encode_event(event).decode(), record.origin or "", record.source or ""]
    return [record.idx, record.step, record.at_ns, event.kind, type_of(event), *names, *texts]


def test_the_rows_of_an_import(tmp_path):
    import_files(RECORDINGS / "healthy-master", log := tmp_path / "log.db")
    with open_log(log) as reader:
        records = list(reader.records())
    assert unchained_rows(pack(records)) == list(map(plain_row, records))


def test_a_line_break_in_a_name_does_not_divide_its_row():
    text = "a\nb\r\x85\u2028"
    records = [Record(7, 7, -1, Ask(text, text, {})), Record(8, 7, 0, Noted("t", text), text, text)]
    assert unchained_rows(pack(records)) == list(map(plain_row, records))


@pytest.mark.parametrize("name", ["app", "node", "key"])
def test_no_event_is_about_something_that_its_body_leaves_out(name):
    for kind in get_args(AnyEvent):
        if hasattr(kind, name):
            (field,) = (field for field in fields(kind) if field.encode_name == name)
            assert field.default in (NODEFAULT, None, ""), kind

"""A format says how it is known and read, and gets the wrappers, the ordering and the dating for nothing."""

import json
import re
from datetime import UTC

import pytest
import yaml
from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.importers.formats import FORMATS
from hindcast.core.importers.source_format import DocumentFormat, LogFormat
from hindcast.core.importers.wrappers.documents import walk
from hindcast.store.execution.progress import silent
from hindcast.store.sources.evidence import Evidence


class Tick(Struct):
    at_ns: int
    origin: str = ""


class TickLog(LogFormat):
    id, title, rank = "ticks", "a log of ticks", 2
    line_start = own_line = re.compile(r'\{"at_ns": ?\d+, ?"origin"')

    def record_path(self, outline):
        return next((path for path in ("", "payload") if outline.has(f"{path}.origin".lstrip("."))), None)

    def clock(self, zone):
        return lambda line: json.loads(line)["at_ns"]

    def parser(self, zone):
        return self

    def read(self, path, lines, tally):
        return (Tick(**json.loads(line)) for _, line in lines)


class TickStream(DocumentFormat):
    id, title, rank, is_stream = "stream", "a stream of ticks", 1, True

    def recognises(self, outline):
        return "Tick" in outline.values("kind")

    def read(self, document):
        return (tick for _, tick in document.records(Tick) if tick)


class TickList(DocumentFormat):
    id, title, rank, dates_others = "list", "a list of ticks", 3, True

    def recognises(self, outline):
        return outline.has("ticks")

    def read(self, document):
        return (Tick(at_ns, document.name) for at_ns in document.values("ticks.item"))


def read(folder, files):
    with Evidence(None, UTC, print, silent, [TickLog(), TickStream(), TickList()]) as evidence:
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(content)
            evidence.add(folder / name)
        return [[tick.at_ns for tick in source] for source in evidence.sources(None, None)]


def jsonl(values, **style):
    return "".join(json.dumps(value, **style) + "\n" for value in values)


TIMES = [n * 10**9 for n in range(1, 6)]
TICKS = [{"at_ns": at_ns, "origin": "somewhere"} for at_ns in TIMES]


@pytest.mark.parametrize(
    "saved",
    [
        jsonl(TICKS),
        jsonl(TICKS, indent=2),
        jsonl({"payload": tick} for tick in reversed(TICKS)),
        jsonl({"message": json.dumps(tick)} for tick in TICKS),
        "".join(f"Jan 1 host: {json.dumps(tick)}\n" for tick in TICKS),
        yaml.safe_dump_all(TICKS),
    ],
)
def test_a_log_of_records_is_read_out_of_any_wrapper(tmp_path, saved):
    assert read(tmp_path, {"log": saved}) == [TIMES]


@pytest.mark.parametrize("save", [jsonl, lambda ticks: jsonl(ticks, indent=4), yaml.safe_dump_all])
def test_a_stream_keeps_its_order_and_survives_a_damaged_record(tmp_path, save):
    ticks = [{"kind": "Tick", "at_ns": at_ns} for at_ns in (3, 1, "damaged", 2)]
    assert read(tmp_path, {"stream": save(ticks)}) == [[3, 1, 2]]


def test_sources_come_by_rank_and_moments_by_time(tmp_path):
    files = {
        "a": '{"ticks": [9]}',
        "b": "$ get\nticks:\n- 8\n",
        "c": jsonl(TICKS),
        "d": '{"kind": "Tick", "at_ns": 7}',
    }
    assert read(tmp_path, files) == [[7], TIMES, [8, 9]]


def test_what_has_no_time_takes_that_of_the_last_dump_beside_it(tmp_path):
    undated = '{"kind": "Tick", "at_ns": 0}'
    files = {
        "a/reply": undated,
        "a/dump": '{"ticks": [4, 5]}',
        "b/dump": '{"ticks": [9]}',
        "c/reply": undated,
    }
    assert read(tmp_path, files) == [[5], [9], [4, 5, 9]]
    assert read(tmp_path, {"reply": undated, "log": jsonl(TICKS)}) == [TIMES[-1:], TIMES]
    with pytest.raises(InputError, match="nothing here has a time"):
        read(tmp_path, {"reply": undated})


def test_a_refusal_names_every_format(tmp_path):
    with pytest.raises(InputError, match="expected a log of ticks, a stream of ticks, or a list of ticks"):
        read(tmp_path, {"notes": "to do: nothing\n"})


def test_yaml_is_read_as_json_is():
    value = {
        "a": [{"b": "1", "c": 1, "d": None}, [], {}],
        "at": "2026-01-01T00:00:00Z",
        "e": [True, 0.5, "x\ny"],
    }
    for whole in (lambda path: False, lambda path: path == "a.item", lambda path: True):
        from_yaml = walk(yaml.safe_dump(value).splitlines(True), "file", whole, is_yaml=True)
        assert list(from_yaml) == list(walk([json.dumps(value, sort_keys=True)], "file", whole))


def test_no_two_formats_share_an_id():
    assert len({format_.id for format_ in FORMATS}) == len(FORMATS)

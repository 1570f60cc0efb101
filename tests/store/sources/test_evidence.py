"""However a log was saved, it gives the source events of the clean file."""

import csv
import gzip
import io
import json
import random
import tracemalloc
from datetime import UTC
from itertools import groupby

import msgspec
import pytest
from msgspec.structs import replace
from support.paths import RECORDINGS
from support.yarn_logs import job, written

from hindcast.core.errors import InputError
from hindcast.core.importers.source_events import SawAlive, SawAllocated, SawAsk, SawLost
from hindcast.core.importers.yunikorn.console import line_time
from hindcast.core.importers.yunikorn.dump_reader import read_dumps
from hindcast.core.yunikorn.wire import Dump
from hindcast.store.execution.progress import silent
from hindcast.store.sources.evidence import Evidence

RECORDING = RECORDINGS / "healthy-master"
STAMP = "2026-12-25T10:41:00.123456789Z"


def recorded(name):
    return gzip.decompress((RECORDING / name).read_bytes()).decode()


LOG = recorded("scheduler.log.gz").splitlines()[:1500]
STREAM = recorded("events-stream.jsonl.gz").splitlines()[:900]
RECORDS = [json.loads(line) for line in STREAM[1:]]


def text(lines):
    return "".join(f"{line}\n" for line in lines)


def jsonl(values):
    return text(map(json.dumps, values))


def table(rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


def batch(first, end, lowest=0):
    header = json.loads(STREAM[0]) | {"LowestID": lowest, "HighestID": end - 1}
    return header | {"EventRecords": RECORDS[first:end]}


class Reading:
    def __init__(self, folder, contents, field=None, since=None, until=None):
        folder.mkdir(exist_ok=True)
        self.warnings = []
        with Evidence(field, UTC, self.warnings.append, silent) as evidence:
            for n, content in enumerate([contents] if isinstance(contents, str) else contents):
                (path := folder / f"file{n}").write_text(content, newline="")
                evidence.add(path)
            self.events = [s for source in evidence.sources(since, until) for s in source]
            self.files = evidence.summaries()
        said = (s for s in self.events if not isinstance(s, SawAlive))
        self.said = [replace(s, origin="", text="") for s in said]
        self.lost = [s.reason for s in self.events if isinstance(s, SawLost)]


@pytest.fixture
def read(tmp_path):
    return lambda contents, **options: Reading(tmp_path, contents, **options)


def cri(line):
    *starts, end = [line[n : n + 200] for n in range(0, len(line) or 1, 200)]
    return [*(f"{STAMP} stdout P {piece}" for piece in starts), f"{STAMP} stdout F {end}"]


def docker(line):
    pieces = (line[:250], line[250:] + "\n") if len(line) > 250 else (line + "\n",)
    return [{"log": piece, "stream": "stdout", "time": STAMP} for piece in pieces]


def shipped(line):
    return json.dumps({"stream": "stdout", "log": line, "kubernetes": {"pod_name": "yunikorn"}})


def hit(line):
    return {"_id": "1", "_source": {"event": {"original": line}, "message": line}}


def instants_reversed(lines):
    instants = [list(alike) for _, alike in groupby(lines, key=line_time)]
    return [line for instant in reversed(instants) for line in instant]


LOG_SAVED_AS = {
    "timestamps and prefix": lambda: text(f"[pod/yunikorn-0/scheduler] {STAMP} {line}" for line in LOG),
    "journal": lambda: text(f"Dec 25 10:41:00 host yunikorn[1]: {line}" for line in LOG),
    "colours": lambda: text(line.replace("\tINFO\t", "\t\x1b[34mINFO\x1b[0m\t") for line in LOG),
    "cri": lambda: text(piece for line in LOG for piece in cri(line)),
    "docker": lambda: jsonl(piece for line in LOG for piece in docker(line)),
    "tabs lost": lambda: text(line.expandtabs() for line in LOG),
    "pasted from a page": lambda: "".join(line.replace("\t", "\xa0 ") + "  \r" for line in LOG),
    "prompts": lambda: text(["[me@box ~]$ kubectl logs yunikorn-0", *LOG, "[me@box ~]$ "]),
    "newest first": lambda: text(reversed(LOG)),
    "logcli": lambda: jsonl({"labels": {}, "line": line, "timestamp": STAMP} for line in reversed(LOG)),
    "grafana": lambda: json.dumps([{"line": line, "timestamp": "1"} for line in reversed(LOG)], indent=2),
    "loki": lambda: json.dumps({"data": {"result": [{"values": [["17", line] for line in reversed(LOG)]}]}}),
    "elasticsearch": lambda: json.dumps({"took": 1, "hits": {"hits": list(map(hit, LOG))}}, indent=1),
    "elasticdump": lambda: jsonl(map(hit, LOG)),
    "aws logs": lambda: (
        "$ aws logs\n" + json.dumps({"events": [{"message": shipped(x)} for x in LOG]}) + "\n$"
    ),
    "insights": lambda: json.dumps(
        {"results": [[{"field": "@ptr", "value": "Cm"}, {"field": "@message", "value": x}] for x in LOG]}
    ),
    "csv": lambda: table([("@timestamp", "@message"), *((STAMP, line) for line in reversed(LOG))]),
    "csv of records": lambda: table([("@timestamp", "@message"), *((STAMP, shipped(line)) for line in LOG)]),
    "csv, titled": lambda: table(
        [["Export"], [], ("Line", "Time"), *((x, STAMP) for x in LOG)], delimiter=";"
    ),
    "csv of records, no header": lambda: table([(STAMP, shipped(line)) for line in LOG], delimiter="\t"),
    "csv, spaced": lambda: table([("time", "line"), *((STAMP, line) for line in LOG)]).replace(
        ',"2026', ', "2026'
    ),
    "csv, one column": lambda: table([line] for line in LOG),
    "records behind a prefix": lambda: text(f'{STAMP} {{app="yk"}} {shipped(line)}' for line in LOG),
    "fluentd": lambda: text(f"{STAMP}\tkubernetes.var.log\t{shipped(line)}" for line in LOG),
    "records in CRI's": lambda: text(f"{STAMP} stdout F {shipped(line)}" for line in LOG),
    "labels as a prefix": lambda: text(f'{STAMP} {{"app":"yk"}} {line}' for line in LOG),
    "aws text": lambda: text(f"EVENTS\t1789984800900\t{line}\t1789984800000" for line in LOG),
    "aws text of records": lambda: text(f"EVENTS\t1789984800900\t{shipped(x)}\t1789984800000" for x in LOG),
    "rsyslog": lambda: text("Dec 25 10:41:00 host yk[1]: " + line.replace("\t", "#011") for line in LOG),
    "gcloud": lambda: text(f"---\ninsertId: a\ntextPayload: {json.dumps(line)}" for line in reversed(LOG)),
    "newest first, each millisecond in order": lambda: jsonl(map(hit, instants_reversed(LOG))),
    "rotated": lambda: [text(LOG[900:]), text(LOG[:300]), text(LOG[300:900])],
    "overlapping": lambda: [text(LOG[700:]), text(LOG[:1100]), text(LOG[200:400])],
    "barely overlapping": lambda: [text(LOG[:700]), text(LOG[697:])],
    "overlapping and cut": lambda: [text(LOG[:700]) + LOG[700][:-20], text(LOG[690:])[30:]],
    "cut, inside a longer one": lambda: [text(LOG), text(LOG[100:700]) + LOG[700][:-20]],
    "cut, long overlap": lambda: [text(LOG[:700]) + LOG[700][:-20], text(LOG[100:])],
    "twice": lambda: [text(LOG), text(LOG)],
    "filtered and whole": lambda: [text(line for line in LOG if "allocation" in line), text(LOG)],
    "pasted twice": lambda: text(LOG[:1200] + LOG[300:]),
    "pasted in the wrong order": lambda: text(LOG[800:] + LOG[:800]),
}
EVENTS_SAVED_AS = {
    "batch": lambda: json.dumps(batch(0, 899)),
    "pretty batch under HTTP headers": lambda: "HTTP/1.1 200 OK\n\n" + json.dumps(batch(0, 899), indent=2),
    "pages": lambda: [json.dumps(batch(400, 899)), json.dumps(batch(0, 400))],
    "overlapping polls in one file": lambda: jsonl(batch(n, n + 250) for n in range(0, 899, 100)),
    "stream through jq": lambda: text(json.dumps(json.loads(line), indent=2) for line in STREAM),
    "streams, one cut": lambda: [text(STREAM[:500]) + STREAM[500][:-9], text(STREAM[100:])],
    "stream reconnected": lambda: text([*STREAM[:500], STREAM[0], *STREAM[490:]]),
    "stream under a prompt": lambda: text(["$ curl localhost:9080/ws/v1/events/stream", *STREAM]),
}


@pytest.mark.parametrize("form", LOG_SAVED_AS)
def test_log_saved_as(read, form):
    clean = read(text(LOG)).said
    assert len(clean) > 500
    assert read(LOG_SAVED_AS[form]()).said == clean


@pytest.mark.parametrize("form", EVENTS_SAVED_AS)
def test_events_saved_as(read, form):
    clean = read(text(STREAM)).said
    assert len(clean) > 500
    assert read(EVENTS_SAVED_AS[form]()).said == clean


def test_a_shippers_record_that_is_cut_short_is_no_line(read):
    lines = [f"{STAMP} {shipped(line)}" for line in written(job("3.3.6"))]

    reading = read(text([*lines, lines[-3][:-60]]))

    assert reading.said == read(text(written(job("3.3.6")))).said
    assert reading.files[0].not_understood == 1


def test_bare_list_of_events(read):
    assert read(json.dumps(RECORDS)).said == read(text(STREAM[1:])).said


def test_unordered_export_is_sorted(read):
    distinct = list({line_time(line): line for line in LOG if line_time(line)}.values())
    shuffled = random.Random(1).sample(distinct, len(distinct))
    assert read(jsonl(map(hit, shuffled))).said == read(text(sorted(distinct))).said


def test_streams_of_an_export_are_interleaved(read):
    lines = sorted({line_time(line): line for line in LOG if line_time(line)}.values())
    streams = [lines[:100] + lines[100::2], lines[101::2]]
    export = {"data": {"result": [{"values": [["1", line] for line in s[::-1]]} for s in streams]}}
    assert sorted(read(json.dumps(export)).said, key=repr) == sorted(read(text(lines)).said, key=repr)


def asked(key, time="10:00:00.000"):
    fields = {"appID": "a", "user": "u", "ask": key, "placeholder": False, "pendingDelta": "map[vcore:1]"}
    return f"2026-01-01T{time}Z\tINFO\tcore.app\ta.go:1\task added successfully to application\t{json.dumps(fields)}"


def keys(reading):
    return "".join(getattr(s, "key", "") for s in reading.events)


def test_lines_that_repeat_are_not_overlap(read):
    assert keys(read([text(map(asked, "wxy")), text(map(asked, "xz"))])) == "wxyxz"
    assert keys(read([text(map(asked, "wxyxy")), text(map(asked, "xyxyxz"))])) == "wxyxyxz"


def test_a_clock_set_back_keeps_the_files_order(read):
    times = ["10:00:00.000", "10:00:09.000", "10:00:04.000", "10:00:05.000", "10:00:10.000"]
    assert keys(read(text(map(asked, "abcde", times)))) == "abcde"


def test_a_missing_rotated_file_is_a_gap(read):
    (reason,) = read([text(LOG[:400]), text(LOG[1100:])]).lost
    assert "file0 and" in reason and "do not meet" in reason


def test_skipped_batch_ids_are_a_gap(read):
    pages = [json.dumps(batch(0, 400)), json.dumps(batch(402, 899, lowest=402))]
    assert read(pages).lost == ["the batches skip event IDs 400 to 401"]


def test_a_broken_record_inside_a_stream_is_a_gap(read):
    (reason,) = read(text([*STREAM[:400], STREAM[400][:-9], *STREAM[401:]])).lost
    assert reason.endswith("file0:401 is broken")


def test_unrelated_logs_of_one_period_are_pointed_out(read):
    (warning,) = read([text(LOG), text(LOG).replace(".go:", ".go:1")]).warnings
    assert "share no line" in warning


def test_every_line_is_accounted_for(read):
    first, second = read([text([*LOG[:1100], "?!"]), text(LOG[700:])]).files
    assert (first.used + first.ignored, first.not_understood) == (1100, 1)
    assert (second.used + second.ignored, second.not_understood, second.repeated) == (800, 0, 400)


@pytest.mark.parametrize(("form", "place"), [("cri", ":"), ("csv", ":"), ("grafana", ":record:")])
def test_origins_point_into_the_saved_file(read, tmp_path, form, place):
    content = LOG_SAVED_AS[form]()
    seen = next(s for s in read(content).events if isinstance(s, SawAllocated))
    number = int(seen.origin.removeprefix(f"{tmp_path}/file0{place}"))
    holder = (
        json.loads(content)[number - 1]["line"] if form == "grafana" else content.splitlines()[number - 1]
    )
    assert seen.text[:90] in holder


def test_field_chooses_between_two_logs(read):
    export = jsonl({"message": asked("a"), "nested": {"raw": asked("b")}} for _ in range(2))
    assert keys(read(export)) == "aa"
    assert keys(read(export, field="raw")) == keys(read(export, field="nested.raw")) == "bb"
    with pytest.raises(
        InputError, match="no field 'text' holds log lines; they are in 'message', 'nested.raw'"
    ):
        read(export, field="text")


def test_window_is_one_unbroken_stretch(read):
    times = ["10:00:01.000", "10:00:02.000", "10:00:01.990", "10:00:03.000", "10:00:04.000", "10:00:02.900"]
    lines = list(map(asked, "abcdef", times))
    assert keys(read(text(lines), since=line_time(lines[1]), until=line_time(lines[3]))) == "bcd"


def test_batch_cut_short_gives_its_whole_records(read):
    whole = json.dumps(batch(0, 899))
    cut = read(whole[: whole.index(json.dumps(RECORDS[600])) + 30])
    assert cut.said == read(json.dumps(batch(0, 600))).said
    assert "cut short or broken" in cut.warnings[0]


@pytest.mark.parametrize("sort_keys", [False, True])
def test_streamed_dump_equals_the_dump_read_whole(sort_keys):
    dump = json.loads(recorded("statedump-early.json.gz"))
    dump["nodes"].append({"partitionName": "other", "nodesInfo": [{"nodeID": "n"}]})
    dump["rmDiagnostics"] = {"cache": {"nodes": {}, "pods": {"ns/pod.a": {"uid": "1", "nodeName": "n"}}}}
    saved = json.dumps(dump, sort_keys=sort_keys)
    chunks = (saved[n : n + 999] for n in range(0, len(saved), 999))
    dump["nodes"] = [{"nodesInfo": [node for group in dump["nodes"] for node in group["nodesInfo"]]}]
    assert list(read_dumps([*chunks, saved, "\n$ "], "dump")) == [msgspec.convert(dump, Dump)] * 2


def test_memory_does_not_follow_the_length_of_a_reversed_export(tmp_path):
    def peak(count):
        times = (f"10:{n // 6000:02}:{n // 100 % 60:02}.{n % 100:02}0" for n in reversed(range(count)))
        (path := tmp_path / "export.json").write_text(
            json.dumps([{"line": asked("k" * 900, t)} for t in times])
        )
        tracemalloc.start()
        with Evidence(None, UTC, print, silent) as evidence:
            evidence.add(path)
            assert sum(isinstance(s, SawAsk) for s in evidence.sources(None, None)[0]) == count
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(16_000) < 1.3 * peak(8000)

import gzip
import json
import re
import shutil
import signal
import subprocess
import sys

import pytest
import yaml
from support.paths import RECORDINGS
from support.waiting import eventually

from hindcast import HindcastError, InputError, bisect, import_files, replay, sql, verify
from hindcast.core.text.input_limits import MAX_RECORD_CHARS
from hindcast.store.log.reader import open_log

RECORDING = RECORDINGS / "release-race-master"
TRUTH = json.loads((RECORDING / "truth.json").read_text())
HINDCAST = [sys.executable, "-c", "from hindcast.cli.main import app; app()"]


def recorded(name):
    return gzip.decompress((RECORDING / f"{name}.gz").read_bytes())


LOG = recorded("scheduler.log")
LINES = LOG.splitlines(keepends=True)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.db"


@pytest.fixture
def save(tmp_path):
    def save(content, name="saved"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else b"".join(content))
        return tmp_path / name

    return save


def orphans(log):
    return {v.alloc_key for v in replay(log).violations if v.certainty == "proven" and not v.healed_idx} - {
        None
    }


def allocations(log):
    return dict(sql(log, "select alloc_key, node_id from allocations").rows)


def test_folder_of_evidence(location):
    result = import_files(RECORDING, location, config=RECORDING / "queues.yaml")

    assert allocations(location) == TRUTH["live"]
    assert orphans(location) >= set(TRUTH["orphans"])
    assert (result.events, result.gaps) == (verify(location).events, [])
    kinds = ["event-batch", "event-stream", "health-check", "log", "state-dump", "state-dump"]
    formats = [f"yunikorn-{kind}" for kind in kinds]
    assert [file.format for file in result.files] == formats
    assert any("queues.yaml: skipped" in warning for warning in result.warnings)
    assert result.coverage == bisect(location).coverage and not result.coverage.pods


def test_config_gives_limits(log, save):
    import_files(save(LINES[:500]), log, config=RECORDING / "queues.yaml")
    assert sql(log, "select 1 from queues where max_applications > 0").rows


@pytest.mark.parametrize("name", ["scheduler.log", "events-stream.jsonl"])
def test_append_skips_the_overlap(log, save, name):
    lines = recorded(name).splitlines(keepends=True)
    import_files(save(lines[:2000]), log)

    result = import_files(save(lines[1500:]), log, append=True)

    assert result.skipped > 100 and result.gaps == []
    assert allocations(log) == TRUTH["live"]
    assert orphans(log) >= set(TRUTH["orphans"])
    assert import_files(save(lines), log, append=True).events == 0


def test_append_takes_a_later_dump_and_skips_a_known_one(log):
    dumps = sorted(RECORDING.glob("statedump*"))
    import_files(dumps[0], log)
    assert import_files(dumps, log, append=True).skipped == 1
    assert allocations(log) == TRUTH["live"]


def test_an_existing_log_is_never_harmed(log, save):
    import_files(save(LINES[3000:4000]), log)
    before = verify(log)
    deep = LOG + b"x" * (MAX_RECORD_CHARS + 1)
    attempts = [
        (LOG, False, "already has"),
        (LOG, True, r"saved:\d+: the log does not hold this record"),
        (deep, True, f"saved:{len(LINES) + 1}: the record is longer"),
        (b"", True, "empty"),
    ]
    for content, append, message in attempts:
        with pytest.raises(InputError, match=message):
            import_files(save(content), log, append=append)
        assert verify(log) == before


def test_window(log, save):
    result = import_files(
        save(LOG), log, since="2026-12-25T16:11:50", until="2026-12-25T10:41:55Z", tz="+05:30"
    )

    assert "2026-12-25T10:41:50" <= result.start < "2026-12-25T10:41:51"
    assert "2026-12-25T10:41:54" <= result.end < "2026-12-25T10:41:55.1"
    assert [gap.kind for gap in result.gaps] == ["late start"]
    (file,) = result.files
    assert file.used + file.ignored == len(LINES)


def test_yarn_times_follow_tz(log, save):
    line = b"2024-07-01 12:00:00,000 INFO capacity.CapacityScheduler: Added node n:1 clusterResource: <>\n"
    assert import_files(save(line), log, tz="Europe/Berlin").start == "2024-07-01T10:00:00.000000Z"


def test_batches_with_sorted_keys_still_show_a_restart(log, save):
    records = json.loads(recorded("events-batch.json"))["EventRecords"]
    pages = [
        {"InstanceUUID": "a", "EventRecords": records[:300]},
        {"InstanceUUID": "b", "EventRecords": records[300:400]},
    ]
    files = [save(json.dumps(page, sort_keys=True).encode(), page["InstanceUUID"]) for page in pages]
    assert "restart" in [gap.kind for gap in import_files(files, log).gaps]


def test_several_partitions_are_imported_as_one_with_a_warning(log, save):
    lines = [*LINES[:300], b"".join(LINES[300:900]).replace(b"]default", b"]gpu")]
    (warning,) = import_files(save(lines), log).warnings
    assert warning.startswith("The partitions default, gpu were imported as one")
    assert orphans(log) == set()


def test_truncated_gzip_gives_what_it_holds(log, save):
    result = import_files(save(gzip.compress(LOG)[:30_000]), log)
    assert result.events > 300
    assert len(result.warnings) == 1 and "cut short" in result.warnings[0]


def config_map(name, most_apps):
    queues = (
        f"partitions: [{{queues: [{{name: root, queues: [{{name: a, maxapplications: {most_apps}}}]}}]}}]"
    )
    return {"kind": "ConfigMap", "metadata": {"name": name}, "data": {"queues.yaml": queues}}


OPERATORS, HELMS = config_map("yunikorn-configs", 7), config_map("yunikorn-defaults", 3)
FOREIGN = {"kind": "ConfigMap", "metadata": {"name": "other"}, "data": {"password": "hunter2"}}
A_NODE = {"kind": "Node", "metadata": {"name": "n"}}


@pytest.mark.parametrize(
    ("files", "most_apps", "warning"),
    [
        ([json.dumps(OPERATORS)], 7, None),
        ([yaml.safe_dump_all([{"kind": "Service"}, OPERATORS, HELMS])], 7, None),
        ([yaml.safe_dump({"kind": "List", "items": [FOREIGN, OPERATORS]})], 7, None),
        ([json.dumps({"kind": "List", "items": [A_NODE, OPERATORS]})], 7, None),
        ([json.dumps(OPERATORS), json.dumps(HELMS), json.dumps(OPERATORS)], 7, None),
        ([json.dumps(config_map("yunikorn-configs", "many"))], None, "not used .* must be a whole number"),
        ([json.dumps(OPERATORS), json.dumps(config_map("yunikorn-configs", 3))], None, "different versions"),
    ],
    ids=range(7),
)
def test_a_config_map_among_the_files_gives_limits(log, save, files, most_apps, warning):
    saved = [save(content.encode(), f"map{n}") for n, content in enumerate(files)]

    imported = import_files([save(LINES[:40]), *saved], log)

    limit = sql(log, "select max(max_applications) from queues where queue = 'root.a'").rows[0][0]
    assert limit == most_apps
    assert [bool(re.search(warning, said)) for said in imported.warnings] == [True] * bool(warning)
    assert b"hunter2" not in log.read_bytes()


def test_pod_list_is_read(log, save):
    metadata = {"uid": "u", "name": "p", "namespace": "n", "creationTimestamp": "2026-12-25T10:42:00Z"}
    pods = {"apiVersion": "v1", "items": [{"kind": "Pod", "metadata": metadata, "spec": {"nodeName": "n"}}]}
    result = import_files([save(LOG), save(json.dumps(pods, indent=4).encode(), "pods")], log)
    assert (result.files[1].format, result.files[1].used) == ("pod-list", 1)


STREAM = recorded("events-stream.jsonl")
BAD_FILES = {
    "empty": (b"", "the file is empty; expected a YuniKorn console log"),
    "blank": (b"\n \n", "the file is empty"),
    "binary": (bytes(range(256)) * 99, "in no format that Hindcast reads; expected"),
    "YuniKorn's queues": (
        b'{"queuename": "root", "children": []}',
        "about queues; save /ws/v1/fullstatedump",
    ),
    "kubectl's table": (b"NAME   READY   STATUS\na   1/1   Running", "-o json"),
    "YARN's applications": (
        b'{"apps": {"app": [{"id": "a"}]}}',
        "YARN's REST API.*ResourceManager's own log",
    ),
    "YARN's version": (b'{"clusterInfo": {"id": 1, "resourceManagerVersion": "3"}}', "YARN's REST API"),
    "YARN's queues": (b"<allocations><queue name='a'/></allocations>", "a YARN configuration"),
    "NodeManager": (b"2024-03-01 12:00:00,000 INFO NodeStatusUpdaterImpl: Registered", "a NodeManager's log"),
    "yarn logs": (b"Container: container_1_1_01_1 on h\nLogType:stdout", "an application's own log"),
    "another's ConfigMap": (b"kind: ConfigMap\ndata: {a: b}", "none of its ConfigMaps is YuniKorn's"),
    "web page": (b"<!DOCTYPE html><pre>\n" + LOG, "this is a web page"),
    "prose": (b"Dear colleague,\nthe cluster is full.\n", "in no format"),
    "foreign JSON": (b'{"Healthy": true}', "in no format"),
    "another program's log": (
        b"2024-07-01 12:00:00,000 INFO spark.Executor: Running task\n",
        "in no format",
    ),
    "only chatter": (b"".join(LINES[1:9]), "no line says anything about nodes.* 0 not understood"),
    "broken records": (b'{"type": "x", "timestampNano": 5}\n' * 3, "3 not understood"),
    "empty batch": (
        b'{"InstanceUUID":"a","LowestID":0,"HighestID":0,"EventRecords":null}',
        "no whole record",
    ),
    "cut dump": (recorded("statedump.json")[:50_000], "cut short or broken at or after line"),
    "malformed dump": (b'{"timestamp": 1, "partitions": [{"name": 7}]}', "partitions is malformed.*name"),
    "dump without a stamp": (b'{"partitions": [], "clusterInfo": [{"startTime": 1}]}', "timestamp"),
    "deep document": (b'{"EventRecords": ' + b"[" * 500_000, "saved:1: .*nested deeper"),
    "deep record": (STREAM * 2 + b'{"type":' + b"[" * 5000 + b"\n", "saved:7619: .*nested deeper"),
    "deep line": (b"".join(LINES[:99]) + LINES[99].rstrip() + b"[" * 101, "saved:100: .*nested deeper"),
    "configuration": (b"# queues\npartitions:\n  - name: default\n", "goes with --config"),
    "old version": (b"2022-05-12T11:18:45.993Z\tINFO\tobjects/queue.go:150\thello\n", "1.3 and earlier"),
    "long string": (b'{"LowestID": 0, "x": "' + b"x" * (MAX_RECORD_CHARS + 10**6), "longer than the limit"),
    "damaged gzip": (gzip.compress(LOG)[:-8] + bytes(8), "is damaged"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_file_is_named_and_leaves_no_log(log, save, kind):
    content, message = BAD_FILES[kind]
    with pytest.raises(InputError, match=message) as caught:
        import_files(path := save(content), log)
    assert str(caught.value).startswith(f"{path}:")
    assert not log.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tz": "Mars/Olympus"}, "--tz Mars/Olympus: no such zone"),
        ({"tz": "../../etc"}, "no such zone"),
        ({"since": "yesterday"}, "--since yesterday: not an ISO 8601 time"),
        ({"since": "2027-01-02", "until": "2027-01-01"}, "later than --until"),
        ({"since": "2027-01-01"}, "the records run from 2026-12-25T10:41:43"),
        ({"config": "absent.yaml"}, "absent.yaml: cannot be read"),
    ],
)
def test_bad_option(log, save, options, message):
    with pytest.raises(InputError, match=message):
        import_files(save(LINES[:300]), log, **options)
    assert not log.exists()


def test_a_log_in_the_folder_is_not_evidence(tmp_path, log, save):
    import_files(save(LINES[:900]), log)
    result = import_files(tmp_path, log, append=True)
    assert (len(result.files), result.events) == (1, 0)


def test_archive_is_refused(tmp_path, log):
    with pytest.raises(InputError, match="an archive, to be unpacked first"):
        import_files(shutil.make_archive(tmp_path / "evidence", "gztar", RECORDING), log)


def test_folder_without_evidence_and_mixed_schedulers(tmp_path, log, save):
    save(b"hello")
    with pytest.raises(InputError, match="can read no file in this folder"):
        import_files(tmp_path, log)
    yarn = save(b"2024-07-01 12:00:00,000 INFO a.CapacityScheduler: hello\n", "rm.log")
    with pytest.raises(InputError, match="import them separately"):
        import_files([save(LOG), yarn], log)


def test_command_reads_standard_input_and_sums_up(log):
    command = [*HINDCAST, "import", "-", "--log", log]
    done = subprocess.run(
        command, input=gzip.compress(LOG[LOG.index(LINES[999]) + 50 :]), capture_output=True, check=True
    )

    summary = done.stdout.decode()
    assert "<stdin>" in summary and "already running" in summary and "Not checked: " in summary
    assert sql(log, "select distinct substr(origin, 1, 8) from events").rows == [("<stdin>:",)]


# Commits often, and stalls near the end so that the kill cannot come too late.
STALLING_IMPORT = """
import sys, time
from hindcast.store.log import writer
writer.BATCH_EVENTS = 500
from hindcast import import_files

def stall(stage, done, total):
    if total and done > 0.9 * total:
        time.sleep(120)

import_files(*sys.argv[1:], progress=stall)
"""


@pytest.mark.filterwarnings("ignore:.*unfinished")
def test_killed_import_holds_whole_steps_and_append_finishes_it(location, save):
    days = 2
    source = save(LOG.replace(b"2026-12-25T", b"2027-01-%02dT" % day) for day in range(1, days + 1))

    def committed():
        try:
            with open_log(location) as reader:
                return reader.last_idx
        except HindcastError:
            return 0

    with subprocess.Popen([sys.executable, "-c", STALLING_IMPORT, source, location]) as child:
        try:
            eventually(committed, seconds=120)
        finally:
            child.kill()
    assert child.returncode == -signal.SIGKILL

    kept = verify(location).events
    assert replay(location).events == kept > 0
    assert "unfinished" in replay(location).unfinished
    assert import_files(source, location, append=True).events > 0
    assert replay(location).unfinished is None
    assert allocations(location) == TRUTH["live"]
    assert len(sql(location, "select * from restarts").rows) == days - 1

"""Importing into a history in memory: the recordings, and console logs written by hand."""

import gzip
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache

import msgspec
from support.paths import RECORDINGS

from hindcast.core.history import History
from hindcast.core.importers.builder import Timeline
from hindcast.core.importers.source_events import Tally
from hindcast.core.importers.yunikorn.console import ConsoleParser
from hindcast.core.importers.yunikorn.dumps import read_dump
from hindcast.core.importers.yunikorn.event_records import EventParser
from hindcast.core.yunikorn.wire import Dump, EventRecord

NAMES = sorted(path.parent.name for path in RECORDINGS.glob("*/truth.json"))
HEALTHY = [name for name in NAMES if name.startswith("healthy")]
START = datetime(2027, 1, 1, tzinfo=UTC)


def ns(seconds):
    return int(START.timestamp()) * 10**9 + round(seconds * 10**9)


@cache
def read(name, file):
    return gzip.decompress((RECORDINGS / name / f"{file}.gz").read_bytes()).decode()


def truth_of(name):
    return json.loads((RECORDINGS / name / "truth.json").read_text())


def lines_of(name):
    return read(name, "scheduler.log").splitlines()


@cache
def records_of(name):
    return msgspec.convert(json.loads(read(name, "events-batch.json"))["EventRecords"], list[EventRecord])


def console(lines, tally=None):
    return ConsoleParser().read("scheduler.log", enumerate(lines, 1), tally or Tally())


def events(records, tally=None):
    return EventParser().read(((f"events:{n}", "", r) for n, r in enumerate(records, 1)), tally or Tally())


def dump(document):
    return read_dump(msgspec.convert(document, Dump), "dump.json", Tally())


def dump_of(name, file="statedump.json"):
    return json.loads(read(name, file))


def dumps_of(name):
    return [dump(dump_of(name, "statedump-early.json")), dump(dump_of(name))]


class Imported:
    def __init__(self, *sources, config=None):
        self.history, self.records = History(), []
        self.history.listeners.append(lambda step, touched: self.records.extend(step))
        self.append(*sources, config=config)

    def append(self, *sources, config=None):
        timeline = Timeline(self.history, config, [(r.at_ns, r.event) for r in self.records])
        timeline.merge(sources)
        self.summary = timeline.finish()
        return self

    @property
    def partition(self):
        return self.history.state.partitions["default"]

    @property
    def violations(self):
        return self.history.violations()

    @property
    def proven(self):
        return [v for v in self.violations if v.certainty == "proven"]

    @property
    def gaps(self):
        return [gap.kind for gap in self.summary.gaps]

    @property
    def per_node(self):
        return Counter(pod.node for pod in self.partition.pods.values() if pod.phase == "allocated")

    def of_type(self, kind):
        return [record.event for record in self.records if type(record.event) is kind]


def line(seconds, message, fields=None, **more):
    stamp = (START + timedelta(seconds=seconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    fields = (fields or {}) | more
    return "\t".join(
        [stamp, "INFO", "core.scheduler", "scheduler/x.go:1", message, *[json.dumps(fields)] * bool(fields)]
    )


SIZE = "map[vcore:500]"


def started(seconds=0):
    """A scheduler with nodes n1 and n2, and the application `app` in root.a."""
    return [
        line(seconds, "ServiceContext start all services"),
        line(
            seconds,
            "Updated available resources from added node",
            nodeID="n1",
            partitionResource="map[vcore:4000]",
        ),
        line(seconds, "updating root queue max resources", {"current max": "map[vcore:4000]"}),
        line(
            seconds,
            "Updated available resources from added node",
            nodeID="n2",
            partitionResource="map[vcore:6000]",
        ),
        line(seconds, "Added application to partition", {"placed queue": "root.a"}, applicationID="app"),
    ]


def asked(seconds, key, placeholder=False):
    message = "ask added successfully to application"
    return line(
        seconds, message, appID="app", user="ann", ask=key, placeholder=placeholder, pendingDelta=SIZE
    )


def on_node(seconds, message, key, node="n1", **more):
    return line(
        seconds, message, appID="app", allocationKey=key, allocatedResource=SIZE, targetNode=node, **more
    )


def placed(seconds, key, node="n1", placeholder=False):
    return [
        asked(seconds, key, placeholder),
        on_node(seconds, "node allocation processed", key, node, placeholder=placeholder),
        on_node(seconds, "scheduler allocation processed", key, node, placeholder=placeholder),
    ]


def idle(seconds):
    return line(seconds, "Scheduler is healthy")

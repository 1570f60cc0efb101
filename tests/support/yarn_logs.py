"""ResourceManager logs written for the tests, after the messages in Hadoop's source."""

from datetime import datetime, timedelta

from hindcast.core.history import History
from hindcast.core.importers.builder import Timeline
from hindcast.core.importers.source_events import Tally
from hindcast.core.importers.yarn.parser import YarnParser

APP = "application_1700000000000_0001"
NODE = "worker-1:8041"
GIB = 1 << 30
LAYOUTS = {
    "default": "{at:%Y-%m-%d %H:%M:%S},000 INFO org.apache.hadoop.yarn.server.resourcemanager.{cls}: {text}",
    "thread": "{at:%Y-%m-%d %H:%M:%S},000 INFO [Event Processor] resourcemanager.{cls}: {text}",
    "console": "{at:%y/%m/%d %H:%M:%S} INFO capacity.{cls}: {text}",
    "caller": "{at:%Y-%m-%d %H:%M:%S},000 INFO  capacity.{cls} ({cls}.java:handle(410)) - {text}",
    "docker": "{at:%Y-%m-%d %H:%M:%S} INFO  {cls}:242 - {text}",
    "zone": "{at:%Y-%m-%dT%H:%M:%S},000+0000 INFO resourcemanager.{cls}: {text}",
    "emr": "{at:%Y-%m-%d %H:%M:%S},000 INFO resourcemanager.{cls} (IPC Server handler 1 on 8032): {text}",
    "brackets": "{at:%Y-%m-%d %H:%M:%S}.000 [main] [INFO] resourcemanager.{cls} - {text}",
}


def container(n):
    return f"container_e08_1700000000000_0001_01_{n:06}"


def size(gib):
    return f"<memory:{gib * 1024}, vCores:{gib}>"


def start(version):
    banner = (
        f"STARTUP_MSG: \n/*****\nSTARTUP_MSG: Starting ResourceManager\nSTARTUP_MSG:   version = {version}"
    )
    registered = (
        f"(cmPort: 8041 httpPort: 8042) registered with capability: {size(8)}, assigned nodeId {NODE}"
    )
    return [
        ("ResourceManager", banner),
        ("ResourceManager", "Transitioning to active state"),
        ("ResourceTrackerService", f"NodeManager from node worker-1{registered}"),
        ("CapacityScheduler", f"Added node {NODE} clusterResource: {size(8)}"),
        *(("ParentQueue", in_parent("added", parent)) for parent in ("teams", "root")),
        ("CapacityScheduler", f"Accepted application {APP} from user: ada, in queue: etl"),
        ("RMAppImpl", f"{APP} State change from SUBMITTED to ACCEPTED on event = APP_ACCEPTED"),
    ]


def in_parent(verb, parent):
    return f"Application {verb} - appId: {APP} user: ada leaf-queue of parent: {parent} #applications: 1"


def moved(n, old, new):
    return "RMContainerImpl", f"{container(n)} Container Transitioned from {old} to {new}"


def on_node(verb, n, has, held):
    totals = f"which {has} {held} containers, {size(held)} used and {size(8 - held)} available"
    return "SchedulerNode", f"{verb} container {container(n)} of capacity {size(1)} on host {NODE}, {totals}"


def assign(n, held):
    return [moved(n, "NEW", "ALLOCATED"), on_node("Assigned", n, "has", held)]


def release(n, held, version):
    return [
        moved(n, "RUNNING", "COMPLETED"),
        *[on_node("Released", n, "currently has", held)] * (version < "3"),
    ]


def job(version):
    """Leaves containers 1 and 4 running."""
    running = ("RMAppImpl", f"{APP} State change from ACCEPTED to RUNNING")
    return [
        *(*start(version), *assign(1, 1), running),
        *(None, *assign(2, 2), *assign(3, 3)),
        *(None, *release(2, 2, version)),
        *(None, *release(3, 1, version)),
        *(None, *assign(4, 2), None, ("Server", "idle")),
    ]


def written(entries, layout="default"):
    """None is a pause."""
    at, lines = datetime(2024, 3, 1, 12), []
    for entry in entries:
        if entry is None:
            at += timedelta(seconds=5)
        else:
            lines += LAYOUTS[layout].format(at=at, cls=entry[0], text=entry[1]).split("\n")
    return lines


class Imported:
    def __init__(self, lines):
        history, self.tally, self.events = History(), Tally(), []
        history.listeners.append(lambda records, _: self.events.extend(r.event for r in records))
        timeline = Timeline(history)
        timeline.merge([YarnParser().read("rm.log", enumerate(lines, 1), self.tally)])
        self.gaps = timeline.finish().gaps
        self.partition = history.state.partitions["default"]
        self.violations = history.violations()
        self.proven = [v for v in self.violations if v.certainty == "proven"]

    def of(self, type_name):
        return [event for event in self.events if type(event).__name__ == type_name]


BUSY = [None, ("RMAppImpl", f"{APP} State change from ACCEPTED to RUNNING")] * 2


def audited(n):
    fields = f"APPID={APP}\tCONTAINERID={container(n)}\tRESOURCE={size(1)}\tQUEUENAME=etl"
    return "RMAuditLogger", f"USER=ada\tOPERATION=AM Allocated Container\tRESULT=SUCCESS\t{fields}"

"""Why a YARN application stays ACCEPTED, and what its log leaves unknown."""

import pytest
from support.command import hindcast
from support.yarn_logs import APP, BUSY, NODE, assign, audited, job, moved, on_node, size, start, written

from hindcast import copy, explain, import_files, waiting

SECOND = "application_1700000000000_0002"
ATTEMPT = "appattempt_1700000000000_0002_000001"
SUBMITTED = [
    ("CapacityScheduler", f"Accepted application {SECOND} from user: bo, in queue: root.teams.etl"),
    ("RMAppImpl", f"{SECOND} State change from SUBMITTED to ACCEPTED"),
]
ACTIVATED = ("LeafQueue", f"Application {SECOND} from user: bo activated in queue: etl")
JOINED = (
    "LeafQueue",
    (
        f"Application added - appId: {SECOND} user: bo, leaf-queue: etl #user-pending-applications: 0 "
        "#queue-pending-applications: 1 #queue-active-applications: 1"
    ),
)
UNHEALTHY = [
    ("RMNodeImpl", f"Node {NODE} reported UNHEALTHY with details: 1/1 local-dirs are bad"),
    *(moved(n, "RUNNING", "KILLED") for n in (1, 4)),
    ("CapacityScheduler", f"Removed node {NODE} clusterResource: {size(0)}"),
]
FILLED = [entry for n in range(5, 11) for entry in assign(n, n - 2)]


def of_second(entry):
    return entry[0], entry[1].replace("_0001", "_0002")


WAITS = {
    "no line says activated": ([JOINED], "master_limit", "the queue's or the user's limit"),
    "2.7's line": (
        [("LeafQueue", "not starting application for user as amIfStarted exceeds userAmLimit"), JOINED],
        "master_limit",
        "master, the user's limit",
    ),
    "at DEBUG": (
        [("LeafQueue", f"Not activating application {SECOND} as  amIfStarted: a exceeds amLimit: b"), JOINED],
        "master_limit",
        f"The masters of {APP} run there, with 1 GiB",
    ),
    "parallel": (
        [("LeafQueue", f"Application attempt {ATTEMPT} is not runnable, parallel limit reached")],
        "max_applications",
        "max-parallel-apps",
    ),
    "activated later": ([JOINED, None, ACTIVATED], "unknown", "At most 6 GiB memory is free"),
    "full": ([ACTIVATED, JOINED, *FILLED], "no_room", "The cluster is full"),
    "nodes lost": (
        [ACTIVATED, JOINED, *UNHEALTHY],
        "no_nodes",
        f"{NODE} left, because it reported UNHEALTHY",
    ),
    "placed": (map(of_second, assign(1, 3)), "master_starting", f"on {NODE}, but has not registered"),
    "placed, with no size": (
        map(of_second, [moved(1, "NEW", "ALLOCATED"), moved(1, "ALLOCATED", "ACQUIRED")]),
        "master_starting",
        "has a container",
    ),
    "failed before": (
        [
            (
                "Attempt",
                f"Updating application attempt {ATTEMPT} with final state: FAILED, and exit status: 13",
            )
        ],
        "unknown",
        "exit status 13",
    ),
}


@pytest.fixture
def imported(tmp_path):
    def imported(entries):
        (path := tmp_path / "rm.log").write_text("\n".join(written(entries)))
        import_files(path, log := tmp_path / "log.db")
        return log

    return imported


@pytest.mark.parametrize("case", WAITS)
def test_why_an_application_stays_accepted(imported, case):
    entries, reason, words = WAITS[case]
    log = imported([*job("3.3.6"), *SUBMITTED, *entries, *BUSY])

    (wait,) = explain(log, SECOND).objects[0].waits
    (row,) = waiting(log)

    assert (wait.reason, row.reason, row.app_id) == (reason, reason, SECOND)
    assert row.seconds >= 10
    assert words in " ".join([wait.reasons[0].text, *wait.reasons[0].details])


def test_the_reason_survives_a_late_start_and_redaction(imported, tmp_path):
    log = imported([("Server", "idle"), on_node("Assigned", 7, "has", 3), *SUBMITTED, JOINED, *BUSY[:1]])

    copy(log, hidden := tmp_path / "hidden.db", redact=True)

    assert [(row.app_id, row.reason) for row in waiting(log)] == [(SECOND, "master_limit")]
    assert [(row.app_id, row.reason) for row in waiting(hidden)] == [("app-2", "master_limit")]
    assert [wait.app for wait in explain(log, "root.teams").objects[0].waits] == [SECOND]
    assert "1 application was waiting" in hindcast("waiting", log).stdout


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (UNHEALTHY, "local-dirs are bad"),
        ([*UNHEALTHY[1:], ("RMNodeImpl", f"{NODE} Node Transitioned from RUNNING to LOST")], "heartbeats"),
    ],
)
def test_why_a_node_was_lost(imported, entries, words):
    assert words in explain(imported([*job("3.3.6"), *entries]), NODE).objects[0].summary


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ([audited(1)], "The node of 1 container"),
        ([moved(1, "NEW", "ALLOCATED"), moved(1, "ALLOCATED", "ACQUIRED")], "rm-audit.log"),
    ],
)
def test_a_node_is_not_called_empty_where_the_log_does_not_say(imported, entries, words):
    (node,) = explain(imported([*start("2.9.2"), *entries]), NODE).objects

    assert node.facts["Pods"] == node.facts["Allocated"] == "not in the log"
    assert words in node.cannot_know[0]

"""ResourceManager logs written for these tests, in the layouts of Hadoop 2 and 3."""

import random
import re
from zoneinfo import ZoneInfo

import pytest
from support.yarn_logs import (
    APP,
    BUSY,
    GIB,
    LAYOUTS,
    NODE,
    Imported,
    assign,
    audited,
    container,
    in_parent,
    job,
    moved,
    on_node,
    release,
    size,
    start,
    written,
)

from hindcast.core.importers.yarn.layouts import line_time


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("version", ["2.7.3", "3.3.6"])
def test_healthy_job(version, layout):
    imported = Imported(lines := written(job(version), layout))

    assert imported.violations == []
    assert imported.partition.nodes[NODE].capacity == {"memory": 8 * GIB, "vcore": 8000}
    app = imported.partition.apps[APP]
    assert (app.queue, app.user, app.state) == ("root.teams.etl", "ada", "Running")
    held = {key: (pod.node, pod.spec.resources) for key, pod in app.pods.items()}
    assert held == {container(n): (NODE, {"memory": GIB, "vcore": 1000}) for n in (1, 4)}
    assert [event.version for event in imported.of("Started")] == [f"Hadoop {version}"]
    assert (imported.tally.used + imported.tally.ignored, imported.tally.not_understood) == (len(lines), 0)


def altered(entries, entry, old, new):
    return [(e[0], e[1].replace(old, new)) if e == entry else e for e in entries]


@pytest.mark.parametrize("version", ["2.7.3", "3.3.6"])
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "excess"),
    [
        ("containers, <memory:3072", "containers, <memory:3584", {"memory": GIB // 2}),
        ("has 3 containers", "has 4 containers", {"containers": 1}),
    ],
)
def test_altered_total_stays_proven_when_the_next_is_right(version, late, old, new, excess):
    entries = altered(job(version), assign(3, 3)[1], old, new)
    (violation,) = Imported(
        written([("Server", "idle"), *entries[entries.index(None) :]] if late else entries)
    ).violations
    assert (violation.certainty, violation.node_id, violation.excess) == ("proven", NODE, excess)
    assert violation.healed_idx


@pytest.mark.parametrize("version", ["2.7.3", "3.3.6"])
def test_missing_placement_shows_in_the_next_totals(version):
    (violation,) = Imported(written(e for e in job(version) if e != assign(2, 2)[1])).proven
    assert (violation.node_id, violation.excess) == (NODE, {"memory": GIB, "vcore": 1000})


def test_missing_placement_shows_in_its_own_release():
    (violation,) = Imported(written([*start("2.7.3"), *assign(1, 1), *release(2, 1, "2")])).proven
    assert (violation.node_id, violation.excess) == (NODE, {"memory": GIB, "vcore": 1000})


def test_container_that_no_node_took_is_blamed():
    entries = [*start("3.3.6"), *assign(1, 1), audited(1), moved(2, "NEW", "ALLOCATED"), audited(2), *BUSY]
    assert [(v.alloc_key, v.book) for v in Imported(written(entries)).proven] == [
        (container(2), "app.allocated")
    ]


def test_fair_scheduler_of_hadoop_3_names_no_nodes():
    imported = Imported(written([*start("3.3.6"), audited(1), audited(2), *BUSY, *release(1, 1, "3"), *BUSY]))
    assert imported.violations == []
    assert {key: pod.node for key, pod in imported.partition.pods.items()} == {container(2): None}


def test_missing_release_line_is_only_suspected_once_the_totals_have_dropped():
    imported = Imported(written(e for e in job("2.7.3") if e != release(2, 2, "2")[1]))
    assert {(v.certainty, v.alloc_key) for v in imported.violations} == {("suspected", container(2))}


def test_application_that_leaves_the_scheduler_with_a_container():
    finished = ("RMAppImpl", f"{APP} State change from FINISHING to FINISHED")
    entries = [*job("3.3.6"), finished, *release(1, 1, "3"), ("ParentQueue", in_parent("removed", "root"))]
    assert [v.app_id for v in Imported(written([*entries, None, ("Server", "idle")])).proven] == [APP]


def busy_cluster(seed, version):
    """Three nodes; ends reach them late and out of order, and the whole process sometimes pauses."""
    rng, entries = random.Random(seed), start(version)
    entries += [
        ("CapacityScheduler", f"Added node {name} clusterResource: {size(8)}") for name in ("b:1", "c:1")
    ]
    nodes, running, leaving = {name: {} for name in (NODE, "b:1", "c:1")}, [], []

    def node_line(verb, n, gib, name):
        used = sum(nodes[name].values())
        totals = f"{len(nodes[name])} containers, {size(used)} used and {size(99 - used)} available"
        text = f"{verb} container {container(n)} of capacity {size(gib)} on host {name}, which has {totals}"
        return "SchedulerNode", text

    for n in range(1, 120):
        if pause := n % 20 == 0:
            entries.append(None)
        name = rng.choice(list(nodes))
        nodes[name][n] = gib = rng.randint(1, 3)
        entries += [moved(n, "NEW", "ALLOCATED"), node_line("Assigned", n, gib, name)]
        running.append((n, name))
        while leaving and (pause or rng.random() < 0.45):
            gone, name = leaving.pop(rng.randrange(len(leaving)))
            gib = nodes[name].pop(gone)
            entries += [node_line("Released", gone, gib, name)] * (version < "3")
        while running and rng.random() < 0.45:
            leaving.append(running.pop(rng.randrange(len(running))))
            entries.append(moved(leaving[-1][0], "RUNNING", "COMPLETED"))
    return entries


@pytest.mark.parametrize("version", ["2.7.3", "3.3.6"])
@pytest.mark.parametrize("seed", range(5))
def test_interleaved_threads_and_pauses_are_no_violation(seed, version):
    lines = written(busy_cluster(seed, version))
    assert Imported(lines).violations == []
    assert Imported(lines[40 + 30 * seed :]).violations == []


@pytest.mark.parametrize("version", ["2.7.3", "3.3.6"])
def test_altered_total_is_proven_among_interleaved_threads(version):
    entries = busy_cluster(0, version)
    for entry in [e for e in entries if e and e[1].startswith("Assigned")][10::20]:
        assert Imported(
            written(altered(entries, entry, "containers, <memory:", "containers, <memory:1"))
        ).proven


@pytest.mark.parametrize("version", ["2.7.3", "3.3.6"])
@pytest.mark.parametrize("sought", ["Assigned container", NODE, "1700000000000_0001"])
def test_the_result_of_a_search_is_no_violation(version, sought):
    lines = [
        re.sub(r"_0001(_01_\d+[13579]\b)", r"_0002\1", line) for line in written(busy_cluster(0, version))
    ]
    imported = Imported(line for line in lines if sought in line)
    assert imported.of("Allocated") and imported.violations == []


def test_opportunistic_container_is_outside_the_totals():
    opportunistic = [on_node("Assigned", 9, "has", 2), moved(9, "NEW", "ACQUIRED")]
    entries = [*job("3.3.6"), *opportunistic, *assign(5, 3), moved(9, "RUNNING", "COMPLETED"), *assign(6, 4)]
    assert Imported(written(entries)).violations == []


def test_resize_is_followed_where_it_is_logged_and_never_proven_where_not():
    grown = on_node("Increased", 4, "has", 3), on_node("Assigned", 5, "has", 4)
    increase, assigned = (
        (cls, text.replace(f"has {n + 1}", f"has {n}")) for n, (cls, text) in enumerate(grown, 2)
    )
    after = [*BUSY, moved(5, "NEW", "ALLOCATED"), assigned]
    assert Imported(written([*job("2.7.3"), increase, *after])).violations == []
    assert [v.certainty for v in Imported(written([*job("3.3.6"), *after])).violations] == ["suspected"]


def test_container_that_is_freed_without_a_transition():
    refused = ("RMContainerImpl", f"Invalid event FINISHED on container {container(4)}")
    assert Imported(written([*job("3.3.6"), refused, *BUSY, *assign(5, 2)])).violations == []


@pytest.mark.parametrize("extra", [", max memory:12288, max vCores:4>", ", disks:0.5>"])
def test_vendors_additions_to_a_size(extra):
    imported = Imported([line.replace(">", extra) for line in written(job("3.3.6"))])
    assert (imported.violations, imported.tally.not_understood) == ([], 0)
    assert imported.partition.pods[container(1)].spec.resources == {"memory": GIB, "vcore": 1000}


def test_damaged_line_is_a_hole_and_no_violation():
    imported = Imported(written(altered(job("2.7.3"), assign(2, 2)[1], "which has", "wh")))
    assert (imported.violations, len(imported.of("Gap"))) == ([], 1)


def test_container_whose_end_is_missing_shows_in_the_next_totals():
    entries = [entry for entry in job("3.3.6") if entry != moved(2, "RUNNING", "COMPLETED")]
    assert {v.node_id for v in Imported(written(entries)).proven} == {NODE}


def test_a_nodes_own_release_line_is_enough():
    imported = Imported(written(entry for entry in job("2.7.3") if entry != moved(2, "RUNNING", "COMPLETED")))
    assert (imported.violations, set(imported.partition.pods)) == ([], {container(1), container(4)})


@pytest.mark.parametrize("version", ["2.7.3", "3.3.6"])
def test_container_that_its_node_keeps_is_blamed(version):
    entries = [*start(version), *assign(1, 1), *assign(2, 2), None, moved(2, "RUNNING", "COMPLETED"), *BUSY]
    assert {v.alloc_key for v in Imported(written(entries + assign(3, 3))).proven} == {container(2)}


@pytest.mark.parametrize("version", ["2.7.3", "3.3.6"])
def test_no_cut_of_a_healthy_log_proves_anything(version):
    lines = written(job(version))
    for first in range(len(lines) - 1):
        for end in range(first + 5, len(lines) + 1):
            assert Imported(lines[first:end]).proven == [], (first, end)


def test_restart_and_takeover_begin_with_empty_books():
    takeover = [None, ("ResourceManager", "Transitioning to active state"), *job("3.3.6")[2:]]
    imported = Imported(written([*job("2.7.3"), None, *job("3.3.6"), *takeover]))
    assert [event.restart for event in imported.of("Started")] == [False, True, True]
    assert imported.violations == []


def test_restart_gap_begins_at_the_last_line_before_it():
    before = written(job("2.7.3"))
    (gap,) = Imported(written([*job("2.7.3"), None, *job("2.7.3")])).gaps
    assert (gap.from_ns, gap.to_ns) == (line_time(before[-1]), line_time(before[-1]) + 5 * 10**9)


def test_slow_scheduler_queue_is_no_leak():
    finished = ("RMAppImpl", f"{APP} State change from FINISHING to FINISHED")
    cleanup = [*release(1, 1, "3"), *release(4, 0, "3"), ("ParentQueue", in_parent("removed", "root"))]
    imported = Imported(written([*job("3.3.6"), finished, None, None, *cleanup, None, ("Server", "idle")]))
    assert imported.violations == []
    assert imported.of("AppStateChanged")[-1].state == "Completed"
    assert not imported.partition.apps


HOST = f"host: {NODE} #containers=2 available={size(6)} used={size(2)}"


@pytest.mark.parametrize(
    "reserving",
    [
        f"Reserved container={container(5)}, on node={HOST} with resource={size(7)}",
        f"Reserved container {container(5)} on node {HOST} for application {APP}",
        f"Application attempt appattempt_1_1_1 reserved container {container(5)} on node {HOST}, currently has 1",
    ],
)
@pytest.mark.parametrize(
    "ending",
    [
        [("FiCaSchedulerApp", f"Application {APP} unreserved  on node {HOST}, currently has 0")],
        [moved(5, "RESERVED", "KILLED")],
        [on_node("Assigned", 5, "has", 3)],
    ],
)
def test_reservations(reserving, ending):
    reserved = [("FiCaSchedulerApp", reserving)] * 2
    imported = Imported(written([*job("3.3.6"), *reserved, None, *ending, None, ("Server", "idle")]))
    for kind in ("Reserved", "Unreserved"):
        assert [(event.key, event.node) for event in imported.of(kind)] == [(container(5), NODE)]
    assert imported.violations == []


def test_broken_lines_are_counted():
    lines = written([*job("3.3.6"), on_node("Assigned", 9, "has", 3)])
    broken = [
        lines[-1][:-70],
        lines[-1].replace("memory:1024", "memory:lots"),
        lines[-1].replace("-03-", "-13-"),
    ]
    imported = Imported(lines[:-1] + broken)
    assert imported.tally.not_understood == 3
    assert container(9) not in imported.partition.pods


def test_times_are_in_the_given_zone():
    line = "2024-03-01 12:00:00,250 INFO a.B: c"
    assert line_time(line) == 1_709_294_400_250_000_000
    assert line_time(line) - line_time(line, ZoneInfo("Asia/Kolkata")) == 19_800 * 10**9


@pytest.mark.parametrize("version", ["2.8.5", "3.3.6"])
@pytest.mark.parametrize("ending", ["RELEASED", "KILLED"])
def test_a_node_keeps_a_killed_container_until_its_node_manager_reports_it(version, ending):
    killed = [*job(version), moved(4, "RUNNING", ending), *BUSY, *assign(5, 3), *BUSY]
    text = f"Container {container(4)} completed with event FINISHED, but corresponding RMContainer doesn't exist."
    reported = [*killed, ("AbstractYarnScheduler", text)]
    freed = [on_node("Released", 4, "currently has", 2)] * (version < "3")

    assert Imported(written([*reported, *freed, *BUSY, *assign(6, 3)])).violations == []
    kept = Imported(written([*reported, *BUSY, *assign(6, 4)]))
    assert {v.alloc_key for v in kept.proven} == {container(4)}
    never = Imported(written([*killed, *[None] * 200, *BUSY, *assign(6, 4)]))
    assert never.violations == []


def test_hadoop_2_7_waits_for_no_node_manager():
    entries = [*job("2.7.3"), moved(4, "RUNNING", "KILLED"), *BUSY]
    assert {v.alloc_key for v in Imported(written(entries)).proven} == {container(4)}


def test_only_a_container_that_was_killed_for_it_is_preempted():
    warned = [
        ("FSPreemptionThread", f"Preempting container {container(n)} from queue: root.etl") for n in (1, 4)
    ]
    counted = f"Non-AM container preempted, current appAttemptId=a, containerId={container(4)}, resource=r"
    ends = [("RMAppAttemptMetrics", counted), moved(4, "RUNNING", "KILLED"), moved(1, "RUNNING", "COMPLETED")]

    imported = Imported(written([*job("3.3.6"), *warned, None, *ends]))

    assert [event.key for event in imported.of("Releasing")] == [container(1), container(4)]
    assert [event.reason for event in imported.of("Released")[-2:]] == [
        "PREEMPTED_BY_SCHEDULER",
        "STOPPED_BY_RM",
    ]


def test_a_node_is_resized_and_decommissioned():
    resized = f"Update resource on node: worker-1 from: {size(8)}, to: {size(4)} in 0 ms"
    entries = [
        *start("3.3.6"),
        ("RMNodeImpl", f"Put Node {NODE} in DECOMMISSIONING."),
        ("Scheduler", resized),
    ]

    node = Imported(written(entries)).partition.nodes[NODE]

    assert (node.schedulable, node.capacity["memory"]) == (False, 4 * GIB)


def test_the_fair_schedulers_containers_are_recovered_located_and_moved():
    status = (
        f"[{container(1)}, CreateTime: 1, Version: 0, State: RUNNING, Capability: {size(2)}, Diagnostics: ]"
    )
    token = f"Sending NMToken for nodeId : {NODE} for container : {container(2)}"
    recovered = [("AbstractYarnScheduler", f"Recovering container {status}"), moved(1, "NEW", "RUNNING")]
    elsewhere = "RMAuditLogger", audited(2)[1].replace("=etl", "=root.adhoc")

    entries = [*start("3.3.6"), *recovered, moved(2, "NEW", "ALLOCATED"), elsewhere, ("NMTokens", token)]
    partition = Imported(written(entries)).partition

    held = {key: (pod.node, pod.spec.resources["memory"]) for key, pod in partition.pods.items()}
    assert held == {container(1): (None, 2 * GIB), container(2): (NODE, GIB)}
    assert partition.apps[APP].queue == "root.adhoc"


def test_totals_that_are_switched_on_later_allow_for_containers_without_a_node():
    assert Imported(written([*start("3.3.6"), audited(1), *assign(2, 2), *BUSY])).violations == []


def test_the_audit_log_alone_ends_its_containers():
    released = "RMAuditLogger", audited(1)[1].replace("AM Allocated", "AM Released")
    assert list(Imported(written([audited(1), audited(2), released])).partition.pods) == [container(2)]

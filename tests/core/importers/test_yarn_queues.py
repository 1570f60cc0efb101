"""Moves between the CapacityScheduler's queues, and the totals that those print."""

import random

import pytest
from support.yarn_logs import (
    APP,
    BUSY,
    GIB,
    NODE,
    Imported,
    assign,
    audited,
    in_parent,
    job,
    moved,
    release,
    size,
    start,
    written,
)

UNRESERVED = f"Application {APP} unreserved  on node host: {NODE} #containers=1, currentReservation {size(0)}"


def total(gib, queue="root"):
    text = f"assignedContainer queue={queue} usedCapacity=0.1 absoluteUsedCapacity=0.1 used={size(gib)}"
    return "ParentQueue", f"{text} cluster={size(8)}"


def move(left_gib, arrived_gib, leaf="adhoc"):
    def after(way, queue, gib):
        stats = f"{queue}: capacity=0.5, usedResources={size(gib)}, numContainers=1 used={size(gib)}"
        return "LeafQueue", f"movedContainer container=c resource={size(1)} queueMove{way}={stats} cluster=c"

    return [
        ("ParentQueue", in_parent("added", "root")),
        *(after("Out", "etl", left_gib + 1), after("In", leaf, arrived_gib - 1)),
        *(after("Out", "etl", left_gib), after("In", leaf, arrived_gib)),
        *(("ParentQueue", in_parent("removed", parent)) for parent in ("teams", "root")),
        ("CapacityScheduler", f"App: {APP} successfully moved from etl to: {leaf}"),
    ]


def found(entries):
    return [
        (v.queue, v.excess.get("memory", 0) // GIB, v.certainty)
        for v in Imported(written(entries)).violations
    ]


@pytest.mark.parametrize(("version", "leaf"), [("2.8.5", "adhoc"), ("3.3.6", "root.adhoc")])
def test_a_move_takes_the_containers_along(version, leaf):
    lines = written([*job(version), *move(0, 2, leaf), *BUSY, *assign(5, 3), total(3), *BUSY])

    app = Imported(lines).partition.apps[APP]

    assert (app.queue, len(app.pods)) == ("root.adhoc", 3)
    for first in range(len(lines) - 1):
        assert Imported(lines[first:]).violations == [], first


def test_a_reservation_that_a_move_leaves_behind_is_blamed_on_the_move():
    reserved = [*job("2.8.5"), moved(9, "NEW", "RESERVED"), total(6), None]
    later = [("FiCaSchedulerApp", UNRESERVED), None, *assign(5, 3), total(-1, "root.adhoc")]

    imported = Imported(written([*reserved, *move(4, 2), None, *later]))

    assert [(v.queue, v.excess["memory"] // GIB, v.certainty) for v in imported.violations] == [
        ("root.teams.etl", 4, "suspected"),
        ("root.adhoc", -4, "proven"),
    ]
    assert {type(imported.events[v.idx - 1]).__name__ for v in imported.violations} == {"AppChanged"}


@pytest.mark.parametrize("queue", ["root", "teams", "root.teams"])
@pytest.mark.parametrize("off", [1, -1])
def test_a_drift_is_suspected_and_then_proven(queue, off):
    path = "root" if queue == "root" else "root.teams"
    once = [*job("3.3.6"), *BUSY, *assign(5, 3), total(3 + off, queue), None]

    assert found(once) == [(path, off, "suspected")]
    assert found([*once, *assign(6, 4), total(4 + off, queue)]) == [(path, off, "proven")]
    (healed,) = Imported(written([*once, *assign(6, 4), total(4, queue)])).violations
    assert (healed.certainty, bool(healed.healed_idx)) == ("suspected", True)


def test_after_a_late_start_only_growth_is_suspected_and_only_a_negative_total_proven():
    late = [("Server", "idle"), moved(1, "NEW", "ALLOCATED"), audited(1), total(5), None]

    def then(gib):
        return found([*late, *(e for n in (2, 3) for e in (audited(n), total(gib + n - 2), None))])

    assert then(6) == then(2) == []
    assert then(7) == [("root", 1, "suspected")]
    assert then(-1)[0][::2] == ("root", "proven")


@pytest.mark.parametrize(
    "excuse",
    [
        [moved(9, "NEW", "RESERVED")],
        [moved(9, "NEW", "ALLOCATED")],  # and no line gives its size
        [("CommonNodeLabelsManager", "REPLACE labels on nodes:")],
        [("AbstractYarnScheduler", "Resource increase requests : [x]")],
        [moved(4, "RUNNING", "COMPLETED"), *assign(5, 3)],
    ],
)
def test_what_a_queue_may_count_besides(excuse):
    assert found([*job("3.3.6"), total(2), *excuse, total(3), total(3)]) == []


def busy_queue(seed):
    """Ends reach the queue late and out of order, reservations come and go, and the process pauses."""
    rng, entries, used, running, leaving, reserved = random.Random(seed), start("2.9.2"), 0, [], 0, 0
    for n in range(1, 150):
        entries += [moved(n, "NEW", "ALLOCATED"), audited(n)]
        running.append(n)
        entries.append(total(used := used + 1, rng.choice(["root", "teams"])))
        let_go = leaving if n % 15 in (1, 2) else rng.randint(0, leaving)
        used, leaving = used - let_go, leaving - let_go
        while running and rng.random() < 0.45:
            entries += release(running.pop(rng.randrange(len(running))), 0, "3")
            leaving += 1
        if not reserved and rng.random() < 0.05:
            reserved = 3
            entries += [moved(1000 + n, "NEW", "RESERVED"), total(used := used + reserved)]
        elif reserved and rng.random() < 0.3:
            entries.append(("FiCaSchedulerApp", UNRESERVED))
            leaving, reserved = leaving + reserved, 0
        if n % 15 == 0:
            entries.append(None)
    return entries


@pytest.mark.parametrize("seed", range(5))
def test_a_busy_queue_raises_no_suspicion(seed):
    lines = written(busy_queue(seed))
    assert Imported(lines).of("Observed")
    assert Imported(lines).violations == Imported(lines[30 + 50 * seed :]).violations == []


def test_a_name_that_two_parents_share_is_not_judged():
    other = f"Accepted application {APP[:-1]}2 from user: bo, in queue: root.lab.teams.x"
    assert found([*job("3.3.6"), total(2, "teams"), ("CapacityScheduler", other), total(0, "teams")]) == []

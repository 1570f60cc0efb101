"""The recordings, against what the real scheduler held at their end."""

import json
from collections import Counter
from functools import cache

import pytest
from msgspec.structs import replace
from support.importing import (
    NAMES,
    Imported,
    console,
    dump,
    dump_of,
    dumps_of,
    events,
    lines_of,
    records_of,
    truth_of,
)

from hindcast.core.errors import InputError
from hindcast.core.history import History
from hindcast.core.importers.yunikorn.console import line_time
from hindcast.core.model.events import decode_event, encode_event
from hindcast.core.model.events.decisions import Allocated, AppStateChanged, Released
from hindcast.core.yunikorn.wire import WireResource

SOURCES = {
    "log": lambda name: [console(lines_of(name))],
    "events": lambda name: [events(records_of(name))],
    "merged": lambda name: [console(lines_of(name)), events(records_of(name)), *dumps_of(name)],
}


@cache
def imported_from(source, name):
    """Shared between tests: only read it."""
    return Imported(*SOURCES[source](name))


def live(name):
    return Counter(truth_of(name)["live"].values())


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", NAMES)
def test_finds_the_bug_and_nothing_else(name, source):
    truth, imported = truth_of(name), imported_from(source, name)

    assert imported.per_node == live(name)
    assert imported.gaps == []
    assert imported.violations == imported.proven
    assert bool(imported.proven) == bool(truth["bug"] and source in truth["visible_in"])
    assert {v.alloc_key for v in imported.proven if v.rule == "orphan" and not v.healed_idx} == set(
        truth["orphans"]
    )
    assert {v.alloc_key for v in imported.proven} <= {*truth["raced"], None}


@pytest.mark.parametrize("name", NAMES)
def test_merged_books_are_the_final_dumps(name):
    imported, final = imported_from("merged", name), dump(dump_of(name))[0].view
    partition, pack = imported.partition, imported.history.state.units.pack

    for node_id, node in final.nodes.items():
        assert partition.nodes[node_id].size == pack(node.capacity)
        assert partition.nodes[node_id].allocated.recorded == pack(node.allocated or {})
        assert set(partition.nodes[node_id].allocated.entries) == {
            a.allocation_key for a in node.allocations or ()
        }
    for path, queue in final.queues.items():
        assert partition.queues[path].allocated.recorded == pack(queue.allocated_resource or {})
        assert set(partition.queues[path].slots.entries) == set(queue.allocating_accepted_apps or ())
    for app_id, app in final.apps.items():
        assert (partition.apps[app_id].state, partition.apps[app_id].user) == (
            app.application_state,
            app.user,
        )
    assert partition.allocations.recorded == final.count


@pytest.mark.parametrize("name", ["healthy-1.4.0", "healthy-1.5.2", "healthy-master"])
def test_two_sources_count_nothing_twice(name):
    def placements(source):
        return sorted(event.key for event in imported_from(source, name).of_type(Allocated))

    assert placements("merged") == placements("log")


def test_an_orphans_queue_leak_is_blamed_on_its_release():
    imported = imported_from("merged", "release-race-1.6.3")

    assert {v.book_owner for v in imported.proven if v.book == "queue.allocated"} == {"root", "root.services"}
    (idx,) = {v.idx for v in imported.proven}
    assert type(imported.records[idx - 1].event) is Released


def test_a_leaked_slot_is_blamed_on_the_gangs_end():
    imported = imported_from("merged", "slot-leak-master")

    assert len(imported.proven) == 4
    for violation in imported.proven:
        assert imported.records[violation.idx - 1].event == AppStateChanged(violation.app_id, "Failed")


def test_a_dump_alone_proves_old_slots_but_only_suspects_an_orphan():
    slots, orphan = Imported(dump(dump_of("slot-leak-master"))), Imported(dump(dump_of("release-race-1.6.3")))

    assert {v.app_id for v in slots.proven} == set(truth_of("slot-leak-master")["leaked_slots"]["root"])
    assert orphan.proven == []
    assert {v.alloc_key for v in orphan.violations} == set(truth_of("release-race-1.6.3")["orphans"])


def test_a_second_dump_proves_what_the_first_suspected():
    first = dump_of("release-race-1.6.3")
    imported = Imported(dump(first), dump(first | {"timestamp": first["timestamp"] + 60 * 10**9}))

    assert {v.book for v in imported.proven} == {"node.allocated", "queue.allocated"}


@pytest.mark.parametrize("other", ["healthy-1.8.0", "slot-leak-master"])
def test_every_partition_of_a_dump_is_audited(other):
    both, second = dump_of("healthy-master"), dump_of(other)
    for part in ("partitions", "applications", "nodes", "queues"):
        both[part] += json.loads(json.dumps(second[part]).replace('"default"', '"gpu"'))
    both["timestamp"] = max(both["timestamp"], second["timestamp"]) + 60 * 10**9

    imported = Imported(dump(both))

    assert imported.summary.partitions == ["default", "gpu"]
    assert imported.per_node == live("healthy-master") + live(other)
    assert {v.app_id for v in imported.violations} == set(truth_of(other)["leaked_slots"].get("root", ()))


def test_a_second_partitions_root_queue_is_no_restart():
    records = records_of("healthy-master")[:300]
    root = next(n for n, r in enumerate(records) if (r.type, r.change, r.object_id) == (4, 2, "root"))
    assert Imported(events([*records[: root + 1], *records[root:]])).gaps == []


def test_a_leak_is_found_after_a_late_start_and_healed_by_a_restart():
    leaking = records_of("release-race-master")
    first_node = next(n for n, record in enumerate(leaking) if record.type == 3)
    healthy = [*leaking[:first_node], replace(leaking[first_node], object_id="new"), *leaking[first_node:300]]
    keys = truth_of("release-race-master")["orphans"]
    asked = next(n for n, record in enumerate(leaking) if record.reference_id in keys)
    delay_ns = leaking[-1].at_ns - healthy[0].at_ns + 5 * 10**9

    imported = Imported(events([*leaking[asked:], *(replace(r, at_ns=r.at_ns + delay_ns) for r in healthy)]))

    assert {(v.alloc_key, v.healed_by) for v in imported.proven} == {(key, "restart") for key in keys}


def test_a_dump_of_another_process_shows_a_restart():
    first, later = dump_of("slot-leak-master"), dump_of("healthy-master")
    later["timestamp"] = first["timestamp"] + 600 * 10**9
    later["clusterInfo"][0]["startTime"] = first["timestamp"] + 60 * 10**9

    imported = Imported(dump(first), dump(later))

    assert imported.gaps == ["late start", "uncovered", "restart"]
    assert {v.healed_by for v in imported.violations} == {"restart"}
    assert imported.per_node == live("healthy-master")


@pytest.mark.parametrize("lead_ms", [0, 700])
@pytest.mark.parametrize("name", ["healthy-1.4.0", "healthy-1.5.2", "healthy-1.8.0"])
def test_a_dump_is_the_starting_state_of_a_late_capture(name, lead_ms):
    early = dump_of(name, "statedump-early.json")
    since_ns = early["timestamp"] - (lead_ms + 1) * 10**6
    lines = [line for line in lines_of(name) if (line_time(line) or 0) >= since_ns]
    records = [record for record in records_of(name) if record.at_ns >= since_ns]

    for source in (console(lines), events(records)):
        imported = Imported(dump(early), source)
        assert (imported.per_node, imported.proven) == (live(name), [])


def test_a_dump_demotes_the_leak_that_a_lost_record_feigned():
    records = records_of("healthy-master")
    surviving = set(truth_of("healthy-master")["live"].values())
    lost = next(r for r in records if (r.change, r.detail) == (3, 303) and r.object_id in surviving)
    thinned = [record for record in records if record is not lost]

    assert {v.alloc_key for v in Imported(events(thinned)).proven} == {lost.reference_id}
    checked = Imported(events(thinned), dump(dump_of("healthy-master")))
    assert {v.certainty for v in checked.violations} == {"suspected"}


def test_an_empty_user_credit_is_a_leak_unless_the_start_was_missed():
    records = list(records_of("healthy-master"))
    at = next(
        n for n, r in enumerate(records) if (r.type, r.change) == (5, 3) and records[n + 1].detail == 500
    )
    records[at] = replace(records[at], resource=WireResource())

    found = Imported(events(records)).proven
    assert {(v.book, v.user, v.alloc_key) for v in found} == {
        ("user.allocated", records[at].object_id, records[at + 1].reference_id)
    }
    assert Imported(events(records[30:])).violations == []


@pytest.mark.parametrize("name", ["healthy-1.4.0", "release-race-master"])
def test_appending_overlapping_pieces_gives_the_whole(name):
    for parse, whole in ((console, lines_of(name)), (events, records_of(name))):
        pieces = (
            Imported(parse(whole[: len(whole) // 3]))
            .append(parse(whole[: len(whole) // 2]))
            .append(parse(whole))
        )
        length = len(pieces.records)

        assert pieces.per_node == live(name)
        assert {v.alloc_key for v in pieces.proven} == set(truth_of(name)["orphans"])
        assert len(pieces.append(parse(whole)).records) == length


def test_appending_refuses_older_records_that_the_log_lacks():
    lines = lines_of("healthy-master")
    imported = Imported(console(lines[3000:]))

    with pytest.raises(InputError, match=r"scheduler\.log:1: the log does not hold this record"):
        imported.append(console(lines))


def test_the_stored_events_replay_to_the_same_findings():
    imported, replayed = imported_from("merged", "removal-race-1.8.0"), History()

    replayed.feed(
        replace(record, event=decode_event(encode_event(record.event))) for record in imported.records
    )

    assert replayed.violations() == imported.violations != []

"""SQL at any index says what the fold says there."""

import random
from collections import Counter

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.histories import books_of, full_recount, histories, play, random_steps

from hindcast.core.history import History
from hindcast.store.api.rebuild import rebuild
from hindcast.store.log import snapshots
from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder
from hindcast.store.log.views import views

QUERIES = {
    "nodes": "select node_id, schedulable, capacity from nodes",
    "queues": "select queue, parent, state, max_resources from queues",
    "apps": "select app_id, queue, user_name, state from apps",
    "asks": "select alloc_key, app_id, resources, priority from asks",
    "waiting": "select alloc_key from waits where outcome = 'waiting'",
    "allocations": "select alloc_key, app_id, node_id, queue, resources, placeholder, releasing from allocations",
    "node_allocations": "select alloc_key, app_id, node_id, resources from node_allocations",
    "foreign_pods": "select alloc_key, node_id, resources from foreign_pods",
    "reservations": "select alloc_key, app_id, node_id from reservations",
    "books": "select scope, name, book, queue, resource, recorded, recounted from books",
    "drift": "select scope, name, book, queue, resource, recorded, recounted from drift",
    "usage": """
        select queue, resource, amount from (
            select *, row_number() over (partition by queue, resource order by idx desc) as age
            from queue_usage_history
        ) latest where age = 1 and amount <> 0
    """,
}
examples = settings(max_examples=6, deadline=None, suppress_health_check=list(HealthCheck))


def bag(rows):
    return Counter(msgspec.json.encode(row, order="sorted") for row in rows)


def rows_of(state):
    """The answers to QUERIES, from the fold's own objects."""
    rows, unpack = {name: [] for name in QUERIES}, state.units.unpack
    recorded, recounted = books_of(state, "recorded"), full_recount(state)
    for partition in state.partitions.values():
        rows["nodes"] = [(n.id, n.schedulable, n.capacity) for n in partition.nodes.values()]
        for q in partition.queues.values():
            maximum = unpack(partition.capacity) or None if q.path == "root" else q.spec.max_resources
            rows["queues"].append((q.path, q.parent, q.state, maximum))
        rows["apps"] = [(a.id, a.queue, a.user, a.state) for a in partition.apps.values()]
        for p in partition.pods.values():
            if p.phase == "pending":
                rows["asks"].append((p.key, p.app.id, p.spec.resources, p.spec.priority))
                rows["waiting"].append((p.key,))
            if p.phase == "allocated":
                held = (p.node, p.app.queue, p.spec.resources, p.spec.placeholder, p.releasing)
                rows["allocations"].append((p.key, p.app.id, *held))
            if p.reserved_node:
                rows["reservations"].append((p.key, p.app.id, p.reserved_node))
        for book in partition.books.values():
            if book.kind == "node.allocated":
                rows["node_allocations"] += [
                    (k, e.app, book.name, unpack(e.amount)) for k, e in book.entries.items()
                ]
        charges = [charge.spec for charge in partition.charges.values()]
        rows["foreign_pods"] = [(c.key, c.node, c.resources) for c in charges if c.foreign]
        for key in recorded.keys() | recounted.keys():
            known = state.knows(partition.books[key[:4]])
            row = (*key, recorded.get(key, 0) if known else None, recounted.get(key, 0))
            if key[2] != "unreplaced" or recorded.get(key) != recounted.get(key):
                rows["books"].append(row)
            if known and row[-1] != row[-2]:
                rows["drift"].append(row)
    rows["usage"] = [(k[1], k[4], n) for k, n in recounted.items() if (k[0], k[2]) == ("queue", "allocated")]
    return {name: bag(found) for name, found in rows.items()}


def record_in_two_sittings(location, steps, commit_every):
    for part in (steps[: len(steps) // 2], steps[len(steps) // 2 :]):
        with Recorder(location, append=True, commit_every=commit_every) as recorder:
            play(part, recorder.history)


def everything(location):
    with open_log(location) as log, log.queries() as session:
        return {name: bag(session.run(f"select * from {name}").rows) for name in views(Sqlite.dialect)}


@pytest.fixture
def frequent_snapshots(monkeypatch):
    monkeypatch.setattr(snapshots, "LEAST_EVENTS_APART", 7)
    monkeypatch.setattr(snapshots, "EVENTS_PER_OBJECT", 0)


@examples
@given(steps=histories(), commit_every=st.sampled_from([1, 9, None]))
def test_sql_at_an_index_equals_the_fold_there(new_location, frequent_snapshots, steps, commit_every):
    record_in_two_sittings(location := new_location(), steps, commit_every)
    history = History()
    with open_log(location) as log, log.queries() as session:

        def answers(at):
            return {name: bag(session.run(query, at).rows) for name, query in QUERIES.items()}

        for number, step in enumerate(steps):
            first_idx = history.state.idx + 1
            play([step], history)
            if number % 7 == 0:
                assert answers(first_idx) == rows_of(history.state), f"at {first_idx}"
        assert answers(None) == rows_of(history.state)
        assert log.violations() == history.violations()


@examples
@given(steps=histories())
def test_snapshot_plus_tail_equals_a_full_fold(new_location, frequent_snapshots, steps):
    record_in_two_sittings(location := new_location(), steps, commit_every=5)
    history = History()
    with open_log(location) as log:
        for step in steps:
            restored = log.history_at(play([step], history).state.idx)
            assert rows_of(restored.state) == rows_of(history.state)
            assert restored.violations() == history.violations()


@pytest.mark.parametrize("seed", range(2))
def test_rebuilding_gives_the_rows_that_recording_gave(location, frequent_snapshots, seed):
    record_in_two_sittings(location, random_steps(random.Random(seed), 400), commit_every=11)
    recorded = everything(location)
    assert all(recorded[name] for name in recorded if name.endswith("_history") and name != "pods_history")

    rebuild(location)

    assert everything(location) == recorded


def test_the_log_at_an_index_looks_like_a_log_that_ended_there(new_location):
    steps = random_steps(random.Random(5), 300)
    whole, prefix = new_location(), new_location()
    for location, part in ((whole, steps), (prefix, steps[:150])):
        with Recorder(location) as recorder:
            at = play(part, recorder.history).state.idx
    expected = everything(prefix)
    del expected["violations"]  # certainty is as last judged

    with open_log(whole) as log, log.queries() as session:
        assert {name: bag(session.run(f"select * from {name}", at).rows) for name in expected} == expected

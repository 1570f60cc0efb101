from msgspec.structs import astuple
from support.sample_logs import (
    LAST_IDX,
    OPEN_IDX,
    SIZE,
    healthy_steps,
    imported_steps,
    leaking_steps,
    write_log,
)

from hindcast import diff
from hindcast.core.model.events.decisions import AppStateChanged


def objects(result):
    return [(change.change, change.kind, change.name) for change in result.objects]


def vcore(result):
    return {(b.scope, b.name, b.book): astuple(b)[-4:] for b in result.books if b.resource == "vcore"}


def test_a_leak_is_a_recount_that_moves_without_its_book(location):
    result = diff(write_log(location, leaking_steps()), OPEN_IDX - 2, OPEN_IDX)
    assert objects(result) == [("removed", "allocation", "p2")]
    assert result.objects[0].before == {"app": "app-b", "node": "n2", "resources": SIZE}
    assert vcore(result) == {
        ("app", "app-b", "allocated"): (1500, 0, 1500, 0),
        ("node", "n2", "allocated"): (1500, 1500, 1500, 0),
        ("queue", "root", "allocated"): (1500, 1500, 1500, 0),
        ("queue", "root.b", "allocated"): (1500, 1500, 1500, 0),
    }


def test_it_runs_backwards_and_from_before_the_first_event(tmp_path):
    log = write_log(tmp_path / "log.db", leaking_steps())
    assert objects(diff(log, 11, 10)) == [
        ("removed", "allocation", "p1"),
        ("added", "ask", "p1"),
        ("removed", "node entry", "p1 on n1"),
    ]
    assert {change.change for change in diff(log, 0, LAST_IDX).objects} == {"added"}


def test_two_indexes_in_one_step_are_one_state(tmp_path):
    assert astuple(diff(write_log(tmp_path / "log.db", leaking_steps()), 1, 3)) == (4, 4, [], [])


def test_a_changed_object_has_only_the_fields_that_differ(tmp_path):
    log = write_log(tmp_path / "log.db", [*healthy_steps(), [AppStateChanged("app-a", "Running")]])
    (change,) = diff(log, 12, 13).objects
    assert (change.name, change.before, change.after) == ("app-a", {"state": "New"}, {"state": "Running"})


def test_an_unreported_book_is_unknown(tmp_path):
    moved = vcore(diff(write_log(tmp_path / "log.db", imported_steps()), 8, 9))
    assert moved["node", "n1", "allocated"] == (0, 1500, 0, 1500)
    assert moved["queue", "root", "allocated"] == (None, None, 0, 1500)

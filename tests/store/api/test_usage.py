import csv
import io

import pytest
from support.command import hindcast as command
from support.small_log import write

import hindcast
from hindcast.core.errors import InputError
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.observations import Noted

HOUR, GIB = 3600, 2**30


def place(key, app, cores, node="n1", **more):
    return [d.AskAdded(key, app, {"vcore": 1000 * cores, "memory": GIB}, **more), d.Allocated(key, app, node)]


STEPS = [
    (
        0,
        [d.NodeAdded("n1"), d.NodeAdded("n2"), d.AppAdded("a", "root.p.x", "ann"), d.AppAdded("b", "root.y")],
    ),
    (0, place("a1", "a", 2, namespace="etl")),
    (HOUR // 2, place("b1", "b", 1, "n2", placeholder=True)),
    *((HOUR // 2 + n, [d.AppStateChanged("a", state)]) for n, state in enumerate(["Accepted", "Running"])),
    (HOUR, [d.PodChanged("a1", "a", {"vcore": 4000, "memory": GIB})]),
    (HOUR, [d.AppChanged("b", user="bo")]),  # learnt late
    (2 * HOUR, [d.Released("a1", "a", "n1"), d.AppRemoved("a")]),
    (2 * HOUR, [d.AppAdded("a", "root.y", "cy")]),  # the same id, for another user
    (2 * HOUR, place("a2", "a", 1)),
    (4 * HOUR, [Noted("end")]),
]
CORE_HOURS = {
    "user": {"ann": 6, "bo": 3.5, "cy": 2},
    "queue": {"root.p.x": 6, "root.y": 5.5},
    "app": {"a": 8, "b": 3.5},
    "namespace": {"etl": 6, None: 5.5},
    "node": {"n1": 8, "n2": 3.5},
}


def core_hours(log, by, **options):
    rows = [row for row in hindcast.usage(log, by, **options) if row["resource"] == "vcore"]
    return {
        (row["period"][11:16], row[by]) if "period" in row else row[by]: row["amount_seconds"] / 1000 / HOUR
        for row in rows
    }


def test_each_grouping_counts_every_pod_once_and_the_view_agrees(location):
    write(location, STEPS)

    assert {by: core_hours(location, by) for by in CORE_HOURS} == CORE_HOURS
    query = "select user_name, sum(amount_seconds) / 3600000 from usage where resource = 'vcore' group by 1"
    assert dict(hindcast.sql(location, query).rows) == CORE_HOURS["user"]
    assert dict(hindcast.sql(location, query, at="1970-01-01T01:00:00Z").rows) == {"ann": 2, "bo": 0.5}


def test_periods_and_windows_split_a_pod_where_they_fall(tmp_path):
    log = write(tmp_path / "log.db", STEPS)

    assert core_hours(log, "app", every="hour", start="1970-01-01T00:45Z", to="1970-01-01T03:30Z") == {
        ("00:00", "a"): 0.5,
        ("01:00", "a"): 4,
        ("02:00", "a"): 1,
        ("03:00", "a"): 0.5,
        ("00:00", "b"): 0.25,
        ("01:00", "b"): 1,
        ("02:00", "b"): 1,
        ("03:00", "b"): 0.5,
    }
    assert core_hours(log, "app", every="day") == {("00:00", "a"): 8, ("00:00", "b"): 3.5}
    assert core_hours(log, "app", to=11) == {"a": 2, "b": 0.5}
    assert hindcast.usage(log, "app", start="1970-01-02") == []


def test_a_pruned_log_counts_from_its_cut(tmp_path):
    log = write(tmp_path / "log.db", STEPS)
    before = hindcast.usage(log, "user", start="1970-01-01T01:00Z")

    hindcast.prune(log, "1970-01-01T01:30Z")

    assert hindcast.usage(log, "user") == before


def test_people_get_hours_and_spreadsheets_get_both(tmp_path):
    log = write(tmp_path / "log.db", STEPS)

    table = [line.split() for line in command("usage", log, "--by", "namespace").stdout.splitlines()]
    assert table[1:4] == [
        ["etl", "6.000", "2.000"],
        ["(unknown)", "5.500", "5.500"],
        ["total", "11.500", "7.500"],
    ]
    first = next(csv.DictReader(io.StringIO(command("usage", log, "--by", "user", "--csv").stdout)))
    assert list(first.values()) == ["ann", "memory", f"{2.0 * HOUR * GIB}", "2.0", "memory GiB-hours"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "users"}, "did you mean 'user'"),
        ({"every": "week"}, "period"),
        ({"start": 12, "to": 2}, "later than"),
    ],
)
def test_a_bad_option_is_named(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        hindcast.usage(write(tmp_path / "log.db", STEPS), **{"by": "user"} | options)

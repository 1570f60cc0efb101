import re

import pytest
from support.paths import ROOT
from support.small_log import SIZE, write

from hindcast.core.errors import InputError
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import observations as o
from hindcast.store.api.sql import sql
from hindcast.store.api.verify import verify
from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.reader import open_log
from hindcast.store.log.views import views

MANUAL = (ROOT / "docs/sql.md").read_text()


def time(seconds):
    return f"1970-01-01T00:00:{seconds:02}.000000Z"


@pytest.fixture
def session(location):
    with open_log(write(location)) as log, log.queries() as opened:
        yield opened


def test_history_rows_carry_their_steps_first_index_and_time(session):
    query = "select alloc_key, resources, placeholder, from_idx, to_idx, from_time, to_time from allocations_history"

    assert session.run(query).rows == [("k", SIZE, False, 7, 8, time(3), time(5))]
    assert session.run(query, at=7).rows == [("k", SIZE, False, 7, None, time(3), None)]
    assert session.run(query, at=6).rows == []


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("select * from alocations", "did you mean 'allocations'"),
        ("select * from nodes where node_id = \u2018n\u2019", "left single quotation mark"),
        (".tables", "The views are events, nodes, "),
        (
            "select n.node from nodes n",
            "nodes has node_id, schedulable, capacity, partition_name, labels, taints.",
        ),
    ],
)
def test_a_guessed_name_is_answered_with_the_real_ones(session, query, advice):
    with pytest.raises(InputError, match=advice):
        session.run(query, at=7)


def test_a_leak_shows_in_books_and_drift_until_the_restart(session):
    leak = [("node", "n", "allocated", "memory", 2**33, 0), ("node", "n", "allocated", "vcore", 500, 0)]
    columns = "scope, name, book, resource, recorded, recounted"

    for rows in ("drift", "books where recorded <> recounted"):
        query = f"select {columns} from {rows} order by resource"
        assert [session.run(query, at).rows for at in (7, 8, None)] == [[], leak, []]
    assert session.run("select alloc_key from node_allocations", at=8).rows == [("k",)]
    assert session.run("select * from restarts").objects() == [{"idx": 11, "time": time(8), "version": "1.0"}]


def test_waits_and_usage(session):
    waits = "select alloc_key, asked_time, ended_time, outcome, seconds from waits order by 1"
    usage = "select idx, time, amount from queue_usage_history where queue = 'root' and resource = 'vcore'"

    assert session.run(waits).rows == [
        ("k", time(1), time(3), "allocated", 2.0),
        ("late", time(6), time(8), "forgotten", 2.0),
    ]
    assert session.run(waits, at=5).rows == [("k", time(1), None, "waiting", 0.0)]
    assert session.run(f"{usage} order by idx").rows == [(7, time(3), 500), (8, time(5), 0)]


def test_a_resize_continues_a_wait_and_a_rollback_starts_another(location):
    events = [
        d.AppAdded("a", "root.q"),
        d.AskAdded("k", "a", SIZE),
        d.PodChanged("k", "a", {"vcore": 1}),
        d.Allocated("k", "a", None),
        d.RolledBack("k", "a", None),
        d.AskRemoved("k", "a"),
    ]
    write(location, [(second, [event]) for second, event in enumerate(events)])

    rows = sql(location, "select outcome, seconds from waits order by asked_time").rows
    assert rows == [("allocated", 2.0), ("cancelled", 1.0)]


def test_an_unreported_book_is_unknown_until_it_is_observed(location):
    reading = o.Reading("app", "a", "pending", {"vcore": 7})
    events = [
        o.Covered(()),
        d.AppAdded("a"),
        d.AskAdded("k", "a", {"vcore": 5}),
        o.Observed("dump", (reading,)),
    ]
    write(location, [(0, [event]) for event in events])

    query = "select recorded, recounted from books"
    assert [sql(location, query, at=at).rows for at in (3, 4)] == [[(None, 5)], [(7, 5)]]


def test_results_are_plain_values(session):
    result = session.run("select 1 as n, sum(idx) as n, avg(idx) as n_2, '100%?' as text from events; -- all")

    assert result.objects() == [{"n": 1, "n_3": 66, "n_2": 6.0, "text": "100%?"}]
    assert session.run("select idx from EVENTS order by 1 desc", at=5, limit=2).rows == [(6,), (5,)]
    assert list(session.run("select capacity from nodes", at=4).rows[0][0]) == ["memory", "vcore"]


def test_sql_cannot_write(location, session, tmp_path):
    outside = tmp_path / "outside"
    writes = [
        "delete from events",
        "delete from event_log",
        "select 1; delete from event_log",
        "commit; delete from event_log",
        "with gone as (delete from event_log returning 1) select * from gone",
        "update log_head set last_idx = 0 returning last_idx",
        "update sqlite_master set sql = '' returning 1",
        "drop view books",
        "create temp table t (n int)",
        "select 1 as n into t",
        "pragma user_version = 3",
        "pragma writable_schema = on",
        "set transaction read write",
        f"attach '{outside}' as other",
        f"vacuum into '{outside}'",
        f"copy (select 1) to '{outside}'",
    ]
    before = verify(location)

    for statement in writes:
        for at in (None, 7):
            with pytest.raises(InputError, match="bad query"):
                session.run(statement, at)

    assert verify(location) == before
    assert not outside.exists()
    assert session.run("select count(*) from books", at=7).rows != [(0,)]


def test_a_bad_query_names_its_cause(session):
    causes = {
        "select nope from nodes": "nope",
        "select * from jobs": "jobs",
        "delete from event_log": "must only read",
        " ; ": "empty",
        "-- nothing": "bad query",
        "select '\0'": "NUL",
        "select '\udcff'": "UTF-8",
        "select ?": "bad query",
    }
    for query, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            session.run(query)


def test_sqlite_may_use_table_valued_functions(tmp_path):
    location = write(tmp_path / "log.db")

    assert sql(location, "select key from nodes, json_each(capacity)", at=4).rows == [("memory",), ("vcore",)]
    assert ("time",) in sql(location, "select name from pragma_table_info('events')").rows


def test_the_manual_names_every_column(session):
    for name in views(Sqlite.dialect):
        columns = set(session.run(f"select * from {name}").columns) - {"partition_name"}
        described = re.search(rf"^\| `{name}` \|.*", MANUAL, re.MULTILINE)
        if described is None:
            described = re.search(rf"^\| `{name.removesuffix('_history')}` \|.*", MANUAL, re.MULTILINE)
            columns -= {"from_idx", "to_idx", "from_time", "to_time"}
        assert columns <= set(re.findall(r"`(\w+)`", described[0])), name


@pytest.mark.parametrize("sizes", [(2**62, 2**62), (2**62, 2**62 + 1)], ids=["alike", "unlike"])
def test_a_sum_past_64_bits_fails_the_query(location, sizes):
    asks = [d.AskAdded(f"k{n}", "a", {"memory": size}) for n, size in enumerate(sizes)]
    write(location, [(0, [d.AppAdded("a", "root.q"), asks[0]]), (1, [asks[1]])])

    assert sql(location, "select max(recounted) from books", at=1).rows == [(2**62,)]
    with pytest.raises(InputError, match="integer overflow|bigint out of range"):
        sql(location, "select recounted from books")


ENDLESS = "with recursive numbers (n) as (select 1 union all select n + 1 from numbers) select n from numbers"


def test_rows_come_before_the_query_has_ended(session):
    with session.stream(ENDLESS) as result:
        assert (result.columns, next(result.rows), next(result.rows)) == (["n"], (1,), (2,))
    assert session.run("select 1").rows == [(1,)]


def test_a_query_can_be_given_a_time_limit(session):
    with pytest.raises(InputError, match="stopped after 0.05 s"):
        session.run(f"{ENDLESS} where n < 0", seconds=0.05)
    assert session.run("select 1", seconds=30).rows == [(1,)]

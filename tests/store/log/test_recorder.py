import signal
import subprocess
from pathlib import Path

import pytest
from support.small_log import SIZE, STEPS, endless_writer, record, write

from hindcast.core.errors import InputError, LogError
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.runs import Acknowledged
from hindcast.store.api.sql import sql
from hindcast.store.api.verify import verify
from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder


def test_a_log_with_events_is_continued_only_on_request(new_location):
    location = write(new_location(), STEPS[:3])

    with pytest.raises(InputError, match="already has 7 events"):
        Recorder(location)
    write(location, STEPS[3:], append=True)

    assert verify(location) == verify(write(new_location()))


def test_readers_see_whole_steps_once_they_are_flushed(location):
    with Recorder(location, commit_every=None) as recorder, open_log(location) as log:
        record(recorder.history, STEPS[:3])
        assert (log.refresh(), recorder.durable_idx) == (0, 0)
        recorder.history.record(0, d.NodeRemoved("n"))  # a step that never ends
        recorder.flush()
        assert (log.refresh(), recorder.durable_idx) == (7, 7)
        assert sql(location, "select node_id from nodes").rows == [("n",)]
    assert verify(location).events == 7


def test_idempotency_keys_are_indexed(location):
    write(location, [(0, [Acknowledged(token, "digest", 1)]) for token in "aba"], commit_every=2)

    assert sql(location, "select token, idx from acknowledgement_log order by idx").rows == [
        ("a", 1),
        ("b", 2),
        ("a", 3),
    ]


def test_a_second_writer_is_refused_while_the_first_lives(location):
    with Recorder(location) as recorder:
        with pytest.raises(LogError, match="locked by another writer"):
            Recorder(location, append=True)
        record(recorder.history)
    assert verify(write(location, STEPS[:1], append=True)).events == 15


def test_a_deposed_writer_changes_nothing(location):
    with Recorder(location) as deposed:
        database = deposed._writer.database
        if isinstance(database, Sqlite):
            database._release_lock()
        else:
            database.execute("select pg_advisory_unlock_all()")
        with Recorder(location) as successor:
            record(deposed.history)
            with pytest.raises(LogError, match="taken over"):
                deposed.flush()
            record(successor.history, STEPS[:1])
    assert verify(location).events == 4


def test_a_failure_drops_unflushed_steps_and_removes_a_new_empty_log(location):
    def fail(steps):
        with pytest.raises(ZeroDivisionError), Recorder(location, append=True) as recorder:
            record(recorder.history, steps)
            raise ZeroDivisionError

    fail(STEPS)
    with pytest.raises(InputError, match="no such log"):
        open_log(location)
    write(location, STEPS[:2])
    fail(STEPS[2:])
    assert verify(location).events == 6


def test_a_sqlite_log_is_one_file_even_after_being_read(tmp_path):
    location = write(tmp_path / "a log?#%41é.db")
    verify(location)

    assert list(tmp_path.iterdir()) == [location]


def test_a_reader_that_outlives_the_writer_keeps_no_step_out_of_the_file(tmp_path):
    with Recorder(tmp_path / "log.db") as recorder:
        reader = open_log(tmp_path / "log.db")
        record(recorder.history)
    # In another process: closing the file here would drop the reader's locks.
    subprocess.run(["cp", tmp_path / "log.db", tmp_path / "sent.db"], check=True)
    reader.close()

    assert verify(tmp_path / "sent.db").events == 11


def continue_after_failure(recorder, location, repair):
    record(recorder.history, [(4, [d.AskAdded(f"lost-{n}", "a", SIZE) for n in range(2000)])])
    with pytest.raises(LogError):
        recorder.flush()
    with pytest.raises(LogError, match="has not recovered"):
        recorder.flush()
    repair()
    recorder.recover()
    assert recorder.history.state.idx == 7
    record(recorder.history, STEPS[3:])
    recorder.flush()
    assert verify(location).events == 11
    assert sql(location, "select alloc_key from waits order by 1").rows == [("k",), ("late",)]


def test_a_writer_recovers_from_a_full_disk(tmp_path):
    location = write(tmp_path / "log.db", STEPS[:3])
    with Recorder(location, append=True) as recorder:
        recorder._writer.database.execute("pragma max_page_count = 1")  # no more than it has
        continue_after_failure(recorder, location, repair=lambda: None)


def test_a_writer_recovers_from_a_postgres_restart(postgres_cluster):
    location = write(postgres_cluster.url, STEPS[:3])
    with Recorder(location, append=True) as recorder:
        postgres_cluster.stop()

        def repair():
            with pytest.raises(LogError):
                recorder.recover()
            postgres_cluster.start()

        continue_after_failure(recorder, location, repair)


def test_a_killed_writer_leaves_whole_steps_and_no_lock(location):
    with subprocess.Popen(endless_writer(location, 50, 200), stdout=subprocess.PIPE) as writer:
        try:
            acknowledged = int(writer.stdout.readline())
            with pytest.raises(LogError, match="locked"):
                Recorder(location, append=True)
        finally:
            writer.send_signal(signal.SIGKILL)

    with Recorder(location, append=True):
        verified = verify(location)
    assert verified.events == 3 * verified.steps >= acknowledged > 0
    assert sql(location, "select count(*) from nodes").rows == [(verified.events,)]
    assert not Path(f"{location}-lock").exists()


@pytest.mark.parametrize("name", ["a\0b", "tab\t'\"\\N %s ? \\u0000\n", "ñ😀␀"])
def test_any_name_can_be_stored_found_and_ended(location, name):
    shown = name.replace("\0", "␀")
    events = [d.AppAdded(name, f"root.{name}", name), d.AskAdded(name, name, {name: 1})]
    with Recorder(location) as recorder:
        for event in [*events, d.AskRemoved(f"{name}?", name)]:
            recorder.history.record(0, event, "caf\udce9.log:1", name)
        recorder.history.end_step()

    assert sql(location, "select alloc_key, resources from asks").rows == [(shown, {shown: 1})]
    assert sql(location, "select body ->> 'type' from events where idx = 1").rows == [("app_added",)]
    write(location, [(1, [d.AskRemoved(name, name)])], append=True)
    assert sql(location, "select * from asks").rows == []
    assert verify(location).events == 4
    with open_log(location) as log:
        assert [record.event for record in log.records(1, 2)] == events
        assert [(row.idx, row.origin) for row in log.events(key=name, limit=1)] == [(2, "caf\\udce9.log:1")]
        assert log.violations()[0].app_id == name


@pytest.mark.parametrize(("at_ns", "node", "cause"), [(0, "\ud800", "Unicode"), (2**63, "n", "2262")])
def test_what_cannot_be_stored_is_blamed_on_its_source(location, at_ns, node, cause):
    with pytest.raises(InputError, match=f"in.log:3: .*{cause}"), Recorder(location) as recorder:
        recorder.history.record(at_ns, d.NodeAdded(node), "in.log:3")
        recorder.history.end_step()

"""A writer may prune between any two of a reader's queries. What the log still holds must be read all the same."""

from contextlib import closing

import pytest
from support.small_log import STEPS, record

from hindcast.core.errors import PrunedError
from hindcast.core.model.events.decisions import AskAdded, AskRemoved
from hindcast.store.log import snapshots
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder
from hindcast.store.service.event_lines import EventLines
from hindcast.store.service.state_cache import StateCache
from hindcast.store.service.yunikorn_events import YuniKornEvents

# Events 5 to 12. Each ask ends, so pruning keeps none of them as evidence.
CHURN = [(1, [event]) for key in "wxyz" for event in (AskAdded(key, "a", {"vcore": 1}), AskRemoved(key, "a"))]
CUT, LAST = 10, 12


@pytest.fixture
def prune_before(location, monkeypatch):
    """Arranges one cut, just before another connection's next query that has some text in it."""
    with Recorder(location) as recorder:
        record(recorder.history, STEPS[:1])
        recorder.flush()
        record(recorder.history, CHURN)
        recorder.flush()
        own, awaited = recorder.log.database, []

        def pruning_first(read):
            def patched(database, sql, *parameters):
                if awaited and database is not own and awaited[0] in sql:
                    awaited.clear()
                    recorder.prune(recorder.log.history_at(CUT))
                return read(database, sql, *parameters)

            return patched

        for name in ("rows", "pages"):
            monkeypatch.setattr(type(own), name, pruning_first(getattr(type(own), name)))
        yield awaited.append
        assert recorder.log.first_idx == CUT + 1


def test_the_present_state(location, prune_before):
    prune_before("idx between")
    with open_log(location) as log:
        assert log.history_at().state.idx == LAST


def test_a_state_whose_snapshot_goes(location, monkeypatch, request):
    monkeypatch.setattr(snapshots, "is_due", lambda history, previous: history.state.idx < CUT)
    request.getfixturevalue("prune_before")("select data from snapshots")
    with open_log(location) as log:
        assert log.history_at().state.idx == LAST


def test_a_state_that_goes_is_still_refused(location, prune_before):
    prune_before("idx between")
    with open_log(location) as log, pytest.raises(PrunedError, match="begins with event 11"):
        log.history_at(7)


def test_a_cached_state_that_is_carried_on(location, prune_before):
    with closing(StateCache(location, None)) as states:
        with states.at(6) as (cached, _):
            assert cached.state.idx == 6
        prune_before("idx between")
        with states.at(11) as (cached, _):
            assert cached.state.idx == 11


def test_events_from_wherever_the_log_begins(location, prune_before):
    prune_before("idx between")
    with closing(EventLines(location, None)) as events:
        batch = events.lines(0)
    assert (len(batch.lines), batch.next) == (LAST - CUT, LAST + 1)


@pytest.mark.parametrize("ask", [lambda events: events.batch(0, 100), lambda events: events.minutes(None)])
def test_yunikorns_records(location, prune_before, ask):
    prune_before("idx between")
    with closing(YuniKornEvents(location, None)) as during, closing(YuniKornEvents(location, None)) as after:
        assert ask(during) == ask(after)

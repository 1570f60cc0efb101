import pickle

from hindcast.core.importers.source_events import SawAppState, SawAsk, SawStart
from hindcast.core.importers.yarn.source_events import SawContainerEnded
from hindcast.store.sources.event_columns import in_columns


def sent(events):
    return list(pickle.loads(pickle.dumps(in_columns(events))).events())


def test_events_of_mixed_kinds_arrive_whole_and_in_order():
    events = [
        SawAsk(1, "log:1", "one", "p1", "etl", size={"vcore": 1}, placeholder=True),
        SawStart(2, "log:2", "two"),
        SawContainerEnded(3, "log:3", "three", "p1", termination="TIMEOUT", awaits_node=True),
        SawAsk(4, "log:4", "four", "p2", "etl"),
    ]
    assert sent(events) == events


def test_equal_names_arrive_as_one_string():
    ask, state = sent([SawAsk(1, "", "", "p", "ETL".lower()), SawAppState(2, "", "", "ETL".lower(), "New")])
    assert ask.app is state.app

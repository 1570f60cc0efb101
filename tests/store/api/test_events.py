import pytest
from support.sample_logs import LAST_IDX, leaking_steps, write_log

from hindcast import InputError, events


def test_ranges_and_filters(location):
    def indexes(**filters):
        return [row.idx for row in events(location, **filters)]

    write_log(location, leaking_steps())
    assert indexes() == list(range(1, LAST_IDX + 1))
    assert indexes(start=6, to=7) == [6, 7, 8]
    assert indexes(start="1970-01-01T00:00:04Z", to="1970-01-01T01:00:05+01:00") == [11, 12]
    assert indexes(node="n1") == [5, 11, 13, 15]
    assert indexes(app="app-a", node="n1") == [11, 13]
    assert indexes(key="p2") == indexes(key="etl/load") == [10, 12, 16, 17]
    assert indexes(key="p2", to=4) == indexes(app="app-a", node="n2") == []


def test_a_uuid_is_found_by_the_digits_that_listings_show(location):
    write_log(location, leaking_steps("7eb18c72-b449-4f33-9527-1b004d901472"))
    assert [row.idx for row in events(location, key="7eb18c72")] == [10, 12, 16, 17]


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"key": "p22"}, "no event names the pod 'p22'; did you mean 'p2'"),
        ({"app": "x' or '1'='1"}, "no event names the application"),
        *(({name: ""}, "one is empty") for name in ("app", "node", "key")),
        ({"start": 12, "to": 5}, "starts at event 12, after its end at 6"),
        ({"to": "yesterday"}, "neither an event's index nor an ISO 8601 time"),
    ],
)
def test_bad_input(tmp_path, filters, message):
    with pytest.raises(InputError, match=message):
        list(events(write_log(tmp_path / "log.db", leaking_steps()), **filters))

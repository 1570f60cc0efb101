import shlex

import pytest
from support.sample_logs import HEALED_IDX, LAST_IDX, OPEN_IDX, healthy_steps, leaking_steps, write_log

from hindcast import InputError, bisect


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("bisect") / "log.db", leaking_steps())


def test_the_first_cause_is_found_although_it_healed(location):
    found = bisect(write_log(location, leaking_steps()))
    assert (found.idx, found.event.origin, found.exact) == (HEALED_IDX, "scheduler.log:13", True)
    assert (found.violation.rule, found.violation.alloc_key) == ("orphan", "p1")
    assert [row.idx for row in found.details.nearby if row.alloc_key] == [9, 11, HEALED_IDX]
    assert [finding.violation.idx for finding in found.others] == [OPEN_IDX]


@pytest.mark.parametrize(
    ("filters", "idx"),
    [
        ({"open_only": True}, OPEN_IDX),
        ({"node": "n2"}, OPEN_IDX),
        ({"node": "n3"}, None),
        ({"app": "app-b"}, OPEN_IDX),
        ({"app": "app-a", "open_only": True}, None),
        ({"queue": "root.b"}, OPEN_IDX),
        ({"queue": "root.a"}, HEALED_IDX),  # only the node's book is wrong, but its application is there
        ({"queue": "root"}, HEALED_IDX),
        ({"invariant": "totals"}, HEALED_IDX),
        ({"invariant": "stuck"}, None),
        ({"good": HEALED_IDX}, OPEN_IDX),
        ({"good": "1970-01-01T00:00:06Z"}, OPEN_IDX),
        ({"bad": HEALED_IDX - 1}, None),
    ],
)
def test_filters(log, filters, idx):
    assert bisect(log, **filters).idx == idx


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node": "n22"}, "no event names the node 'n22'; did you mean 'n2'"),
        ({"app": "app-bb"}, "did you mean 'app-b'"),
        ({"queue": "root.c"}, "no event names the queue"),
        ({"invariant": "total"}, "did you mean 'totals'"),
        ({"sql": "select 1", "run": "true"}, "choose one test"),
        ({"sql": "select 1", "open_only": True}, "choose one test"),
        ({"good": 12, "bad": 11}, "must be before"),
        ({"bad": LAST_IDX + 1}, "out of range"),
        ({"sql": "select 1 from nodes", "good": 6}, "already bad"),
        ({"sql": "delete from events"}, "log.db"),
        ({"run": "./no-such-check"}, "could not find or execute"),
    ],
)
def test_bad_input(log, options, message):
    with pytest.raises(InputError, match=message):
        bisect(log, **options)


def test_a_query_finds_the_first_index_of_every_step(location):
    steps = leaking_steps()
    write_log(location, steps)
    starts = [1 + sum(map(len, steps[:n])) for n, step in enumerate(steps) for _ in step]
    for idx, start in enumerate(starts, 1):
        found = bisect(location, sql=f"select idx from events where idx = {idx}")
        assert (found.idx, found.rows, found.exact) == (start, [{"idx": idx}], False)
        assert found.probes <= LAST_IDX.bit_length() + 1


def test_a_query_that_is_good_at_the_end_finds_nothing_unless_given_a_bad_point(log):
    query = "select 1 from allocations where alloc_key = 'p1'"
    assert bisect(log, sql=query).idx is None
    assert bisect(log, sql=query, bad=12).idx == 11


def test_a_command_is_run_at_the_ends_of_steps_with_the_log(log, tmp_path, capfd):
    seen = tmp_path / "seen"
    script = f'echo "$HINDCAST_AT $HINDCAST_LOG" | tee -a {shlex.quote(str(seen))}; test $HINDCAST_AT -lt 8'
    found = bisect(log, run=script)
    probes = [line.split(" ", 1) for line in seen.read_text().splitlines()]
    assert (found.idx, found.probes) == (7, len(probes))
    assert {int(at) for at, _ in probes} <= {4, 6, 8, 10, 11, 12, 13, 14, 15, 17, 18}
    assert {path for _, path in probes} == {str(log)}
    assert capfd.readouterr().out == ""


def test_a_healthy_log_has_no_bad_event(tmp_path):
    found = bisect(write_log(tmp_path / "log.db", healthy_steps()))
    assert (found.idx, found.event, found.violation, found.others) == (None, None, None, [])

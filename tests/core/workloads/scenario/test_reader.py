import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hindcast.core.errors import InputError
from hindcast.core.model.config import Settings
from hindcast.core.model.events.requests import AddApp, AddNode, Ask, Configure, Release, Schedule, Wait
from hindcast.core.workloads.scenario.reader import Scenario, decode_requests, read_lines
from hindcast.core.workloads.scenario.writer import scenario_lines

SECOND = 10**9
ASK = {"type": "ask", "app": "a", "key": "k", "resources": {"vcore": 1}}


def read(text, **options):
    return list(read_lines(text.split("\n"), "s", **options))


def ask(**changes):
    return json.dumps(ASK | changes)


def test_json_lines_and_yaml_agree():
    expected = [
        (0, Configure("", Settings(reservation_policy="latest", completing_timeout_s=1.5))),
        (0, AddNode("007", {"vcore": 2000, "memory": 2 << 30, "gpu": 4}, {"spot": "true"}, drained=True)),
        (1_500_000_000, Ask("a", "k", {"vcore": 500}, -3, node_selector={"zone": ("1", "2")}, duration=9)),
        (1_500_000_000, Schedule((Release("a", "k", "TIMEOUT", partition="gpu"),))),
    ]
    json_lines = """
# A comment.
{"type": "configure", "config": "", "settings": {"reservation.policy": "latest", "completing.timeout": 1.5}}
{"type": "add_node", "node": "007", "capacity": {"vcore": "2", "memory": "2Gi", "gpu": 4}, \
"attributes": {"spot": "true"}, "drained": true}

{"app": "a", "at": 1.5, "type": "ask", "key": "k", "resources": {"vcore": 500}, "priority": -3, \
"node_selector": {"zone": ["1", "2"]}, "duration": 9}
{"type": "schedule", "during": [{"type": "release", "app": "a", "key": "k", "reason": "TIMEOUT", \
"partition": "gpu"}]}"""
    yaml = """
# A comment.
- {type: configure, config: "", settings: {reservation.policy: latest, completing.timeout: 1.5}}
- {type: add_node, node: 007, capacity: {vcore: "2", memory: 2Gi, gpu: 4}, attributes: {spot: true}, drained: yes}
- {at: 1.5, type: ask, app: a, key: k, resources: {vcore: 500m}, priority: -3, node_selector: {zone: [1, 2]},
   duration: 9, task_group: null}
- type: schedule
  during:
  - {type: release, app: a, key: k, reason: TIMEOUT, partition: gpu}"""
    assert read(json_lines) == expected
    assert read(yaml) == expected


@pytest.mark.parametrize(
    ("at", "at_ns"),
    [
        ("1790000000.000000001", 1790000000_000000001),
        ("0.30000000000000004", 300_000_000),
        ("1e3", 1000 * SECOND),
    ],
)
@pytest.mark.parametrize(
    "line", ['{"at":%s,"type":"wait"}', '{"type": "wait", "at": %s}', "- {at: %s, type: wait}"]
)
def test_times_are_exact(line, at, at_ns):
    assert read(line % at) == [(at_ns, Wait())]


def test_an_inner_at_is_not_the_time():
    assert read(ask(resources={"at": 5, "gpu": 1})) == [(0, Ask("a", "k", {"at": 5, "gpu": 1}))]


def test_a_continued_history_keeps_its_clock_and_its_types():
    assert read('{"type": "wait"}', start_ns=7) == [(7, Wait())]
    with pytest.raises(InputError, match="limit of 64 resource types"):
        read(ask(), resource_types=map(str, range(64)))


def test_a_negative_ask_is_left_for_the_scheduler_to_reject():
    assert read(ask(resources={"vcore": -1})) == [(0, Ask("a", "k", {"vcore": -1}))]


BAD = [
    (ask(type="aks"), "'type': unknown type 'aks'; did you mean 'ask'?"),
    (ask(priorty=1), "'priorty': unknown field; did you mean 'priority'?"),
    (ask(sender="manager"), "'sender'"),
    ('{"type": "ask", "app": "a", "key": "k"}', "'resources': missing"),
    ('{"node": "n"}', "needs a 'type'"),
    (ask(key=""), "'key': must not be empty"),
    (ask(key=["k"]), "'key': expected `str`"),
    (ask(placeholder="true"), "'placeholder': expected `bool`"),
    (ask(priority=2**31), "'priority': does not fit in 32 bits"),
    (ask(priority=1.5), "'priority': expected `int`"),
    (ask(duration=-1), "'duration': must be from 0"),
    (ask(duration=float("inf")), "'duration'"),
    (ask(resources={"vcore": 2**63}), "'resources.vcore'"),
    (ask(resources={"vcore": 0.5}), "'resources.vcore': must be a whole number"),
    (ask(resources={"vcore": True}), "'resources.vcore'"),
    (ask(resources={"memory": "1.5Gi"}), "write 1536Mi"),
    (ask(resources={"count": 1}), "reserved"),
    (ask(resources={str(n): 1 for n in range(65)}), "'resources.64': one more than the limit"),
    (ask(tags={"a": "\0"}), "'tags': holds '\\x00'"),
    (ask(at=-1), "'at': must be a number"),
    (ask(at=float("nan")), "'at': must be a number"),
    (ask(at="5"), "'at': must be a number"),
    ('{"at": 9999999999, "type": "wait"}', "'at': must be a number"),
    ('{"at": 0.5, "type": "wait"}', "0.5 is before 1"),
    ('{"type": "add_node", "node": "n", "capacity": {"vcore": -1}}', "'capacity.vcore': must be from 0"),
    ('{"type": "release", "reason": "timeout"}', "did you mean 'TIMEOUT'?"),
    ('{"type": "configure", "config": "partitions:\\n- queue: []"}', "line 2 of its text"),
    ('{"type": "configure", "config": "", "settings": {"reservation.polcy": 1}}', "'reservation.policy'?"),
    ('{"type": "configure", "config": "", "settings": {"expiry.timeout": -1}}', "'settings.expiry.timeout'"),
    ('{"type": "configure", "config": "", "settings": {"queue.sweep.interval": 0}}', "above zero"),
    ('{"type": "schedule", "during": [{"type": "restart"}]}', "'during[0].type': restart cannot"),
    ('{"type": "schedule", "during": [{"at": 1, "type": "release"}]}', "'during[0].at'"),
    (f'{{"type": "schedule", "during": [{ask(priority=2**40)}]}}', "'during[0].priority'"),
    ("7", "must be an object"),
    ('{"tags": ' + "[" * 200, "nested"),
]


@pytest.mark.parametrize("prefix", ["", "- "], ids=["JSON Lines", "YAML"])
@pytest.mark.parametrize(("line", "cause"), BAD, ids=range(len(BAD)))
def test_a_bad_request_names_line_field_and_cause(prefix, line, cause):
    with pytest.raises(InputError) as raised:
        read(f'{prefix}{{"at": 1, "type": "wait"}}\n\n{prefix}{line}')
    assert str(raised.value).startswith("s:3: ")
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"at": 1,', "s:1: not valid JSON .* on one line"),
        ('{"at": 1, "type": "wait",}', "s:1: not valid JSON at column"),
        (ask(key="\ud800"), "s:1: field 'key': holds"),
        ('{"at": ' + "9" * 5000 + "}", "s:1: a number has too many digits"),
        ("- type: ask\n  app: a\n  key: k\n  resources:\n    vcore: x", "s:5: field 'resources.vcore'"),
        ("---\ntype: wait", "s:2: a YAML scenario must be a list"),
    ],
    ids=range(6),
)
def test_faults_of_one_format(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_an_http_body():
    assert decode_requests(f"[{ask(resources={'vcore': '1'})}]".encode()) == [Ask("a", "k", {"vcore": 1000})]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"[{ask()}, {ask(at=1)}]".encode(), "request 2: field 'at'"),
        (f"[{ask(duration=-1)}]".encode(), "request 1: field 'duration'"),
        (ask().encode(), "JSON list"),
        (b"[", "not valid JSON"),
        (b"\xff", "utf-8"),
    ],
)
def test_a_bad_http_body(body, message):
    with pytest.raises(InputError, match=message):
        decode_requests(body)


names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1) | st.just('"at": 5, {')
sizes = st.dictionaries(st.sampled_from(["vcore", "at", "gpu"]), st.integers(0, 2**63 - 1))
changes = st.builds(Ask, names, names, sizes, duration=st.floats(0, 1e9)) | st.builds(
    AddApp, names, user=names
)


@given(st.lists(st.integers(0, 4 * 10**18)), st.lists(changes | st.builds(Schedule, st.tuples(changes))))
def test_what_is_written_reads_back(times, requests):
    timed = list(zip(sorted(times), requests, strict=False))
    scenario = Scenario(read_lines(scenario_lines(timed), "s"))
    assert (list(scenario), len(scenario)) == (timed, len(timed))


def test_a_logged_request_is_written_without_its_sender():
    lines = scenario_lines([(SECOND // 4, Schedule((Release("a", sender="during"),), sender="manager"))])
    assert list(lines) == ['{"at": 0.25, "type": "schedule", "during": [{"type": "release", "app": "a"}]}']

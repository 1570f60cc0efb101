import re

import pytest
from support.command import hindcast
from support.paths import ROOT
from support.scheduling import cores

from hindcast import InputError, export, run, shrink
from hindcast.core.config import OPEN_QUEUE_CONFIG
from hindcast.core.model.config import Settings
from hindcast.core.model.constraints import Constraints, HostPort, Taint
from hindcast.core.model.events import requests as r
from hindcast.core.model.resources import to_ns
from hindcast.store.files.outputs import write_scenario

NODE, APP = r.AddNode("n", cores(8)), r.AddApp("a", "root.default")


def incident(name):
    return next((ROOT / "tests/data/incidents").glob(f"{name}*"))


@pytest.fixture
def scenario(tmp_path):
    def scenario(*moments):
        timed = [(to_ns(seconds), request) for seconds, *requests in moments for request in requests]
        write_scenario(tmp_path / "scenario.jsonl", timed)
        return tmp_path / "scenario.jsonl"

    return scenario


def played(path):
    """The scenario's own statements."""
    return path.read_text().partition("play := func")[2].partition("\n\t}\n")[0]


def calls(path):
    return re.findall(r"(?m)^\t+rm\.(\w+)\(", played(path))


def test_a_race_lands_inside_a_cycle_and_is_tried_again(tmp_path):
    test = export(incident("YUNIKORN-3481.release"), out := tmp_path / "release_race_test.go")
    assert (test.name, test.attempts) == ("TestReplayReleaseRace", 10)
    assert re.search(
        r'rm.cycleWith\(func\(\) \{\s+rm.release\("default", "app-1", "pod-1", "STOPPED_BY_RM"\)\s+\}\)',
        played(out),
    )
    assert "const attempts = 10" in out.read_text()
    assert "${" not in out.read_text()


def test_a_long_timeout_is_shortened_and_still_fires_between_the_same_requests(tmp_path):
    test = export(incident("YUNIKORN-3530.gang"), out := tmp_path / "slot_test.go")
    text = played(out)
    timeout_ms = int(re.search(r"ExecutionTimeoutMilliSeconds: (\d+)", text)[1])
    started_ms, fired_ms = map(int, re.findall(r"waitUntil\((\d+)", text))
    assert started_ms + timeout_ms < fired_ms < test.seconds * 1000 < 10_000
    assert text.index(f"waitUntil({fired_ms}") < text.index("removeApplication")
    assert test.attempts == 1


def test_a_duration_becomes_a_release(scenario, tmp_path):
    export(scenario((0, NODE, APP, r.Ask("a", "p", cores(1), duration=86400))), out := tmp_path / "a_test.go")
    assert calls(out) == [
        *("configure", "updateNode", "addApplication", "allocate", "scheduleAndCheck"),
        *("release", "scheduleAndCheck"),
    ]


def test_an_ask_reserves_only_once_the_scenario_has_it_do_so(tmp_path):
    export(incident("YUNIKORN-2978"), out := tmp_path / "a_test.go")
    assert played(out).index("At 3") < played(out).index('rm.mayReserve("big")') < played(out).index("At 10")


def test_names_stay_text(scenario, tmp_path):
    name = 'a"\n\u202e${x}`\\'
    export(scenario((0, NODE, r.AddApp(name, "root.default"))), out := tmp_path / "a_test.go")
    assert r'ApplicationID: "a\"\n\U0000202e${x}`\\"' in played(out)


@pytest.mark.parametrize(
    ("request_", "problem"),
    [
        (r.SetNamespace("ns"), r"request 3 \(set_namespace at 5 s\).*no such request"),
        (r.AddNode("m", cores(1), taints=(Taint("gpu"),)), r"request 3 \(add_node.*`taints`"),
        (r.Ask("a", "p", cores(1), constraints=Constraints(host_ports=(HostPort(80),))), "`constraints`"),
        (r.Schedule((r.SetNamespace("ns"),)), r"request 3 \(set_namespace"),
        (r.Configure(OPEN_QUEUE_CONFIG, Settings(reservation_policy="latest")), "`reservation.policy`"),
    ],
)
def test_what_a_test_cannot_express_is_refused_by_request(request_, problem, scenario, tmp_path):
    with pytest.raises(InputError, match=f"scenario.jsonl: .*{problem}"):
        export(scenario((0, NODE, APP), (5, request_)), tmp_path / "a_test.go")
    assert not (tmp_path / "a_test.go").exists()


def test_only_a_test_of_ours_is_replaced(scenario, tmp_path):
    path, out = scenario((0, NODE)), tmp_path / "leak.go"
    for _ in range(2):
        assert "pkg/scheduler/tests/leak_test.go" in hindcast("export", path, "--go-test", out).stdout
    out.write_text("package tests\n")
    with pytest.raises(InputError, match="exists and is not"):
        export(path, out)


def test_shrink_writes_the_same_test_as_export(tmp_path):
    run(incident("YUNIKORN-3481.removal"), log := tmp_path / "log.db", faults=["YUNIKORN-3481"])
    shrunk = shrink(log, out=tmp_path / "small.jsonl", go_test=(out := tmp_path / "leak_test.go"))
    text = out.read_text()
    assert (export(shrunk.out, out), out.read_text()) == (shrunk.go_test, text)


def test_shrink_writes_no_test_that_would_pass_in_spite_of_the_bug(tmp_path):
    run(incident("YUNIKORN-2171"), log := tmp_path / "log.db", faults=["YUNIKORN-2171"])
    small, out = tmp_path / "small.jsonl", tmp_path / "leak_test.go"
    assert "would pass in spite" in hindcast("shrink", log, "--out", small, "--go-test", out, status=2).stderr
    assert (small.exists(), out.exists()) == (True, False)

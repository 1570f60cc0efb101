import json

import pytest
from support.burying import INCIDENTS, buried, fault_of
from support.command import hindcast
from support.importing import idle, line, placed, started, truth_of
from support.paths import DATA, RECORDINGS
from support.sample_logs import imported_steps, leaking_steps, write_log
from support.scheduling import cores, read_scenario

from hindcast import InputError, diagnose, import_files, replay, report, run, shrink, verify
from hindcast.core.faults import known_faults
from hindcast.core.forensics.shrinking.reproduction import violations_of
from hindcast.core.model.events import requests as r
from hindcast.core.model.events import subjects
from hindcast.core.model.resources import to_ns
from hindcast.store.files.outputs import write_scenario


def identity(violation):
    v = violation
    return v.invariant, v.rule, v.book, v.book_owner, v.app_id, v.alloc_key, v.certainty


def logged(timed, log, *faults):
    write_scenario(scenario := log.with_suffix(".jsonl"), timed)
    run(scenario, log, faults=faults)
    return log


def race(at_s, app, key):
    requests = r.AddApp(app), r.Ask(app, key, cores(1)), r.Schedule((r.Release(app, key),))
    return [(to_ns(at_s), request) for request in requests]


def test_every_fault_has_a_scenario():
    assert {fault_of(path) for path in INCIDENTS} == set(known_faults())


@pytest.mark.parametrize("path", INCIDENTS, ids=lambda path: path.stem)
def test_a_buried_fault_is_dug_out_and_named(path, tmp_path):
    fault, story = fault_of(path), read_scenario(path)
    count = 2000 if fault in ("YUNIKORN-3481", "YUNIKORN-2171") else 300  # a narrow search, and a wide one
    timed = buried(path, count)
    assert len(timed) - len(story) >= count
    assert violations_of(story, ()) == []
    log = logged(timed, tmp_path / "log.db", fault)

    shrunk = shrink(log, out=tmp_path / "small.jsonl", out_log=tmp_path / "small.db")
    small = read_scenario(tmp_path / "small.jsonl")
    assert len(small) <= 12
    names = {name for _, request in story for name in subjects(request)}
    assert {name for _, request in small for name in subjects(request)} <= names
    assert identity(shrunk.violation) in map(identity, violations_of(small, [fault]))
    assert violations_of(small, ()) == []

    excerpt = replay(tmp_path / "small.db")
    assert excerpt.events <= 25
    assert identity(shrunk.violation) in map(identity, excerpt.violations)

    diagnosed = diagnose(log)
    assert ([match.fault for match in diagnosed.matches], diagnosed.unknown) == ([fault], [])


def test_it_never_drifts_to_the_same_leak_on_another_pod(tmp_path):
    node = [(0, r.AddNode("n", cores(8)))]
    slow = [(to_ns(1), r.AddApp("a")), (to_ns(1), r.Ask("a", "keeps-it-alive", cores(1)))]
    log = logged(
        node + slow + race(2, "a", "first")[1:] + race(3, "b", "second"), tmp_path / "log.db", "YUNIKORN-3481"
    )
    assert [request.get("key") for request in shrink(log).requests] == [None, None, "first", None]
    scenarios = {match.violation.alloc_key: json.dumps(match.requests) for match in diagnose(log).matches}
    assert "second" in scenarios["second"]
    assert "first" not in scenarios["second"]


def test_an_invariant_chooses_a_later_symptom(tmp_path):
    run(
        DATA / "incidents" / "YUNIKORN-3509.rollback.jsonl",
        log := tmp_path / "log.db",
        faults=["YUNIKORN-3509"],
    )
    shrunk = shrink(log, invariant="stuck", out=tmp_path / "stuck.jsonl")
    found = violations_of(read_scenario(tmp_path / "stuck.jsonl"), shrunk.faults)
    assert "stuck" in [violation.invariant for violation in found]
    assert len(shrunk.requests) > len(shrink(log).requests)


def test_a_recorded_race_shrinks_to_its_own_source_lines(location, tmp_path):
    import_files([RECORDINGS / "release-race-master" / "scheduler.log.gz"], log := tmp_path / "log.db")
    shrunk = shrink(log, out_log=location)
    assert shrunk.violation.alloc_key in truth_of("release-race-master")["orphans"]
    assert [row.type for row in shrunk.events if row.kind == "decision"] == [
        "node_added",
        "app_added",
        "ask_added",
        "allocated",
        "released",
    ]
    kept = replay(location).violations
    assert {(v.certainty, v.origin, v.alloc_key) for v in kept} == {
        ("proven", shrunk.violation.origin, shrunk.violation.alloc_key)
    }
    assert verify(location).events == len(shrunk.events) + 1


def test_an_unknown_bug_gets_its_recorded_evidence_and_no_scenario(tmp_path):
    """A pod that ran for seconds is left on its node, which no race explains."""
    key = "p1"
    lines = [*started(), *(text for n in range(8) for text in placed(1, f"p{n}"))]
    lines += [
        line(5, "node not found while releasing allocation", appID="app", allocationKey=key, nodeID=""),
        idle(9),
    ]
    (tmp_path / "scheduler.log").write_text("\n".join(lines))
    import_files([tmp_path / "scheduler.log"], log := tmp_path / "log.db")

    shrunk = shrink(log, out=tmp_path / "small.jsonl")
    assert (shrunk.violation.alloc_key, shrunk.requests, shrunk.out) == (key, [], None)
    assert not (tmp_path / "small.jsonl").exists()
    diagnosed = diagnose(log)
    assert diagnosed.matches == []
    (unknown,) = diagnosed.unknown
    assert [row.type for row in unknown.events if row.alloc_key == key] == [
        "ask_added",
        "allocated",
        "released",
    ]
    assert len(unknown.events) <= 8
    report(log, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert ("YUNIKORN-3481" in page, "give the same violation" in page) == (True, False)  # only a candidate


def test_a_clean_log_says_so_and_writes_nothing(tmp_path):
    log = write_log(tmp_path / "log.db", imported_steps())
    said = hindcast("shrink", log, "--out", tmp_path / "s.jsonl", "--out-log", tmp_path / "s.db").stdout
    assert "No proven violation" in said
    assert [path.name for path in tmp_path.iterdir()] == ["log.db"]


def test_bad_arguments_lose_nothing(tmp_path):
    log = write_log(tmp_path / "log.db", leaking_steps())
    before = log.read_bytes()
    for options, message in [
        ({"invariant": "refrences"}, "did you mean 'references'"),
        ({"out": log}, "is a database"),
        ({"out_log": log}, "already has"),
        ({"out": tmp_path / "x", "out_log": tmp_path / "x"}, "a file each"),
    ]:
        with pytest.raises(InputError, match=message):
            shrink(log, **options)
    assert log.read_bytes() == before


def test_names_stay_text(tmp_path):
    key = "=1+1<script>alert(1)</script>\x1b[2J\x9b"
    log = logged([(0, r.AddNode("n", cores(1))), *race(1, "a", key)], tmp_path / "log.db", "YUNIKORN-3481")
    printed = hindcast("shrink", log, "--out", tmp_path / "s.jsonl", "--out-log", tmp_path / "s.db").stdout
    printed += hindcast("diagnose", log).stdout
    assert "<script>" in printed
    assert not {"\x1b", "\x9b"} & set(printed)
    assert key in [subjects(request)[2] for _, request in read_scenario(tmp_path / "s.jsonl")]
    report(log, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "YUNIKORN-3481" in page
    assert "<script>" not in page

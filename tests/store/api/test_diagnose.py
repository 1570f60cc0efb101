import pytest
from support.burying import INCIDENTS, fault_of
from support.command import hindcast
from support.importing import truth_of
from support.paths import CLUSTERS, RECORDINGS

from hindcast import diagnose, import_files, rerun, run
from hindcast.core.faults import known_faults

EVERYTHING = ("scheduler.log.gz", "events-batch.json.gz", "statedump.json.gz")


def imported(name, files, log):
    import_files([RECORDINGS / name / file for file in files], log)
    return log


def counts(diagnosed):
    return {w.fault: (w.harmless, w.harmful, w.unchecked) for w in diagnosed.windows}


@pytest.mark.parametrize(
    ("name", "files", "findings", "leaked"),
    [
        (
            "release-race-1.6.3",
            EVERYTHING,
            1,
            "768 MiB memory, 1 pod, 0.25 vcore of node capacity and of queue quota",
        ),
        (
            "removal-race-1.8.0",
            ["events-batch.json.gz"],
            2,
            "768 MiB memory, 1 pod, 0.25 vcore of node capacity",
        ),
        ("slot-leak-master", EVERYTHING, 2, "2 application slots"),
        ("slot-leak-master", EVERYTHING[1:], 2, "2 application slots"),
        ("node-race-1.4.0", EVERYTHING, 1, ""),
        ("node-race-1.4.0", ["scheduler.log.gz"], 1, ""),
    ],
)
def test_each_real_bug_is_named(name, files, findings, leaked, tmp_path):
    diagnosed, bug = diagnose(imported(name, files, tmp_path / "log.db")), truth_of(name)["bug"]
    assert ([match.fault for match in diagnosed.matches], diagnosed.unknown) == ([bug] * findings, [])
    assert diagnosed.leaked == {bug: leaked}
    assert {fault: harmful for fault, (_, harmful, _) in counts(diagnosed).items() if harmful} == {
        bug: findings
    }


@pytest.mark.parametrize("path", INCIDENTS, ids=lambda path: path.stem)
def test_a_clean_run_shows_that_the_fix_was_exercised(path, tmp_path):
    run(path, tmp_path / "log.db")
    diagnosed, fault = diagnose(tmp_path / "log.db"), fault_of(path)
    assert diagnosed.matches == diagnosed.unknown == []
    entered = {name: count for name, count in counts(diagnosed).items() if any(count)}
    assert entered == ({fault: (1, 0, 0)} if known_faults()[fault].window else {})


def test_an_entry_is_not_harmless_where_no_source_could_show_harm(tmp_path):
    log = imported("slot-leak-master", ["scheduler.log.gz"], tmp_path / "log.db")
    assert counts(diagnose(log))["YUNIKORN-3530"] == (0, 0, 2)


def test_an_imported_log_re_runs_into_its_own_leak_only_with_the_fault(tmp_path):
    log = imported("slot-leak-master", EVERYTHING, tmp_path / "log.db")
    faulty, correct = rerun(log, faults=["YUNIKORN-3530"]), rerun(log, out=tmp_path / "again.db")
    leaked = {v.app_id for v in faulty.violations if v.book == "queue.slots"}
    assert (leaked, correct.violations) == (set(truth_of("slot-leak-master")["leaked_slots"]["root"]), [])
    assert correct.divergence.recorded.body["key"] == correct.divergence.decided.body["key"]
    assert rerun(tmp_path / "again.db").divergence is None
    printed = hindcast("replay", log, "--rerun", status=1).stdout
    assert "requests, so they were worked out" in printed
    assert "not YuniKorn's code" in printed


def test_findings_beyond_the_allowance_are_not_called_unknown(location, monkeypatch):
    monkeypatch.setattr("hindcast.store.forensics.diagnosis._FEWEST_WIDE_TRIES", 0)
    monkeypatch.setattr("hindcast.store.forensics.diagnosis._EVENTS_FOR_WIDE_TRIES", 0)
    (path,) = (path for path in INCIDENTS if fault_of(path) == "YUNIKORN-2171")
    run(path, log := location, faults=["YUNIKORN-2171"])
    assert "Not yet tried in full: 1 finding" in hindcast("diagnose", log).stdout
    assert "YUNIKORN-2171 reproduces" in hindcast("diagnose", log, "--thorough").stdout


def test_the_users_slot_leak_of_a_real_cluster_is_reproduced(tmp_path):
    import_files([CLUSTERS / "userslot-1.9.0"], tmp_path / "log.db")
    (match,) = diagnose(tmp_path / "log.db").matches
    assert (match.fault, match.violation.app_id) == ("YUNIKORN-USER-SLOT", "bob-first")

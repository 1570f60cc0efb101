import gzip
import json

import pytest
from support.burying import INCIDENTS, fault_of
from support.command import hindcast
from support.importing import truth_of
from support.paths import RECORDINGS

from hindcast import InputError, diagnose, import_files, run
from hindcast.core.forensics.findings import findings
from hindcast.store.forensics.diagnosis import diagnose_findings
from hindcast.store.log.reader import open_log


def from_dump(name, tmp_path, change=None):
    dump = json.loads(gzip.decompress((RECORDINGS / name / "statedump.json.gz").read_bytes()))
    if change:
        change(dump)
    (tmp_path / "dump.json").write_text(json.dumps(dump))
    import_files([tmp_path / "dump.json"], tmp_path / "log.db")
    return tmp_path / "log.db"


def named(entries):
    return [entry.fault for entry in entries]


def by_symptom(log, version=None):
    with open_log(log) as opened:
        found = findings(opened.violations())
        return diagnose_findings(opened, found, most_experiments=0, scheduler_version=version)


@pytest.mark.parametrize("name", ["release-race-1.6.3", "removal-race-1.8.0", "slot-leak-master"])
def test_a_dump_alone_names_the_ticket(name, tmp_path):
    truth = truth_of(name)
    diagnosed = diagnose(from_dump(name, tmp_path))
    assert [(c.fault, c.confidence) for c in diagnosed.candidates] == [(truth["bug"], "likely")]
    assert (diagnosed.version, diagnosed.matches, diagnosed.unexplained) == (truth["version"], [], [])


@pytest.mark.parametrize("path", INCIDENTS, ids=lambda path: path.stem)
def test_the_symptoms_in_the_catalogue_are_those_that_the_model_gives(path, tmp_path):
    run(path, tmp_path / "log.db", faults=[fault_of(path)])
    candidates = {candidate.fault: candidate for candidate in by_symptom(tmp_path / "log.db").candidates}
    assert candidates[fault_of(path)].evidence.against == []


def test_the_version_rules_bugs_out_and_a_development_build_does_not(tmp_path):
    log = from_dump("release-race-1.6.3", tmp_path)
    assert set(named(diagnose(log, scheduler_version="1.6.3").ruled_out)) == {
        "YUNIKORN-2978",
        "YUNIKORN-1900",
    }
    assert named(diagnose(log, scheduler_version="1.6.0").candidates) == ["YUNIKORN-3481", "YUNIKORN-2978"]
    older = diagnose(log, scheduler_version="1.5.2")
    assert (older.candidates, len(older.unexplained)) == ([], 1)
    unreleased = diagnose(log, scheduler_version="1.9.0-SNAPSHOT")
    assert (len(unreleased.candidates), unreleased.ruled_out) == (3, [])
    assert {candidate.confidence for candidate in unreleased.candidates} == {"possible"}
    with pytest.raises(InputError, match="is empty"):
        diagnose(log, scheduler_version=" ")


def test_a_model_whose_bug_is_fixed_in_the_version_is_no_match(tmp_path):
    (path,) = (path for path in INCIDENTS if fault_of(path) == "YUNIKORN-2978")
    run(path, log := tmp_path / "log.db", faults=["YUNIKORN-2978"])
    affected, fixed = (diagnose(log, scheduler_version=version) for version in ("1.6.0", "1.6.1"))
    assert [(m.fault, m.advice.fix) for m in affected.matches] == [
        ("YUNIKORN-2978", "Upgrade to 1.6.1 or later.")
    ]
    assert (affected.candidates, fixed.matches) == ([], [])
    assert "YUNIKORN-2978" in named(fixed.ruled_out)


def test_a_history_that_lacks_the_trigger_excludes_the_bug(tmp_path):
    run(
        next(path for path in INCIDENTS if "3481.release" in path.name),
        log := tmp_path / "log.db",
        faults=["YUNIKORN-3481"],
    )
    candidate, *others = by_symptom(log, "1.6.0").candidates
    assert (candidate.fault, "YUNIKORN-2978" in named(others)) == ("YUNIKORN-3481", False)
    assert "The pod ended within a second of its placement." in candidate.evidence.for_


def test_unrelated_leaks_in_one_dump_each_get_their_ticket(tmp_path):
    def leak_a_slot(dump):
        dump["queues"][0]["allocatingAcceptedApps"] = ["long-gone"]

    diagnosed = diagnose(from_dump("release-race-1.6.3", tmp_path, leak_a_slot), scheduler_version="latest")
    assert {"YUNIKORN-3481", "YUNIKORN-3530"} <= set(named(diagnosed.candidates))


@pytest.mark.parametrize(
    ("age_s", "waiting_pods", "tickets"),
    [(59, {}, []), (61, {}, ["YUNIKORN-3089"]), (61, {"ns/p": {"labels": {"applicationId": "blink"}}}, [])],
)
def test_an_application_that_stays_new_with_no_pod(age_s, waiting_pods, tickets, tmp_path):
    def add_application(dump):
        app = {"applicationID": "blink", "queueName": "root.services", "applicationState": "New"}
        dump["applications"].append(app | {"submissionTime": dump["timestamp"] - age_s * 10**9})
        dump["rmDiagnostics"] = {"cache": {"pods": waiting_pods}}

    diagnosed = diagnose(from_dump("release-race-1.6.3", tmp_path, add_application))
    assert named(diagnosed.candidates) == ["YUNIKORN-3481", *tickets]


def test_a_person_is_told_how_sure_it_is_and_what_to_do(tmp_path):
    log = from_dump("slot-leak-master", tmp_path)
    printed = " ".join(hindcast("diagnose", log, "--scheduler-version", "1.8.0").stdout.split())
    for words in (
        "YUNIKORN-3530 is the likely cause",
        "Upgrade to 1.11.0",
        "Raising the parent's",
        "browse/",
    ):
        assert words in printed
    (candidate,) = json.loads(hindcast("diagnose", log, "--json").stdout)["candidates"]
    assert "Only parent queues are wrong." in candidate["evidence"]["for"]
    assert candidate["leaked"] == "2 application slots"

"""Each founding bug is absent by default, and shows its symptoms when its fault is on."""

import json

import pytest
from support.paths import DATA
from support.scheduling import Run, configure, cores

from hindcast.core.errors import InputError
from hindcast.core.faults import find_faults
from hindcast.core.history import History
from hindcast.core.model.events.requests import AddApp, AddNode, Ask, Foreign, Schedule
from hindcast.core.replay.rerun import first_divergence, rerun

EXPECTED = json.loads((DATA / "incidents" / "expected.json").read_text())
FIRST_FINDING = {
    "YUNIKORN-3481.release": ("proposal_dropped", {"totals", "references"}),
    "YUNIKORN-3481.removal": ("proposal_dropped", {"totals", "references"}),
    "YUNIKORN-3509.rollback": ("rolled_back", {"totals", "app-state", "stuck"}),
    "YUNIKORN-3530.gang-timeout": ("app_state_changed", {"totals", "idle"}),
    "YUNIKORN-2171.node-removal": ("node_removing", {"commit"}),
    "YARN-11992.skipped-node": ("ask_added", {"starved"}),
}


def play(name, faulty):
    return Run([name.split(".")[0]] if faulty else []).play(DATA / "incidents" / f"{name}.jsonl")


def check_end_state(run, expected):
    apps = {app.id: app.state for app in run.partition.apps.values()}
    found = {"allocations": run.placed, "reservations": run.reserved, "apps": apps}
    assert {part: found[part] for part in found.keys() & expected} == {
        part: expected[part] for part in found.keys() & expected
    }


@pytest.mark.parametrize("name", FIRST_FINDING)
def test_the_scenario_is_clean_by_default(name):
    run = play(name, faulty=False)
    check_end_state(run, EXPECTED[name]["correct"])
    assert run.history.violations() == []


@pytest.mark.parametrize("name", FIRST_FINDING)
def test_the_fault_shows_the_bug(name):
    run, expected, (blamed_type, invariants) = (
        play(name, faulty=True),
        EXPECTED[name]["faulty"],
        FIRST_FINDING[name],
    )
    check_end_state(run, expected)
    violations, units = run.history.violations(), run.partition.units
    assert {violation.invariant for violation in violations} == invariants
    assert run.records[min(violation.idx for violation in violations) - 1].event in run.events(blamed_type)
    assert all(violation.healed_idx for violation in violations) == expected.get("heals", False)
    books = run.partition.books.values()
    drift = [
        [book.scope, book.name, book.book, n] for book in books for n in units.unpack(book.drift).values()
    ]
    assert [row for row in expected["drift"] if row not in drift] == []


@pytest.mark.parametrize("name", FIRST_FINDING)
def test_a_faulty_run_diverges_only_without_its_fault(name):
    records = play(name, faulty=True).records
    assert first_divergence(records, rerun(History(), records)) is None
    assert first_divergence(records, rerun(History(), records, faults=())) is not None


@pytest.mark.parametrize("name", FIRST_FINDING)
def test_a_log_cut_after_any_step_is_a_prefix_and_its_snapshot_goes_on_alike(name):
    run = play(name, faulty=True)
    for cut in sorted({record.step - 1 for record in run.records})[1:]:
        assert first_divergence(run.records[:cut], rerun(History(), run.records[:cut])) is None
        before = History()
        before.feed(run.records[:cut])
        after = History.restore(before.snapshot())
        after.feed(run.records[cut:])
        assert after.violations() == run.history.violations()


def test_an_unknown_fault_gets_the_nearest_name():
    with pytest.raises(InputError, match="did you mean 'YUNIKORN-3481'"):
        find_faults(["YUNIKORN-3418"])


def walk(faults, *nodes, then=()):
    """An old ask for 4 cores meets nodes of (cores, cores taken), in that order, under `latest`."""
    run = Run(faults).at(0, configure({"name": "default"}, settings={"reservation_policy": "latest"}))
    for number, (size, taken) in enumerate(nodes, 1):
        run.at(0, AddNode(f"n{number}", cores(size)), Foreign(f"f{number}", f"n{number}", cores(taken)))
    return run.at(
        9, AddApp("a", "root.default"), Ask("a", "big", cores(4), tags={"creationTime": "0"}), *then
    )


def test_yarn_11992_a_reservation_survives_a_later_skipped_node():
    assert walk([], (8, 6), (2, 1)).reserved == {"big": "n1"}
    assert walk(["YARN-11992"], (8, 6), (2, 1)).reserved == {}


@pytest.mark.parametrize("faults", [[], ["YARN-11992"]])
def test_yarn_11992_the_last_reservable_node_wins(faults):
    assert walk(faults, (8, 6), (2, 1), (8, 5)).reserved == {"big": "n3"}


def test_yarn_11992_a_failed_commit_does_not_fall_back_to_an_earlier_reservation():
    marker = AddApp("after-the-cycle", "root.default")
    run = walk([], (8, 6), (8, 1), then=[Schedule((Foreign("late", "n2", cores(6)),)), marker])
    events = [record.event for record in run.records]
    (dropped,) = run.events("proposal_dropped")
    assert (dropped.node, events[events.index(dropped) + 1]) == ("n2", marker)

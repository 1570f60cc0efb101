"""Each later model does the damage that its fix describes, and none where the real bug did none."""

import pytest
from support.paths import DATA
from support.scheduling import Run, cores, read_scenario

from hindcast.core.forensics.findings import findings
from hindcast.core.history import History
from hindcast.core.model.events import requests as r
from hindcast.core.replay.rerun import first_divergence, rerun

ONE, COUNTED = cores(1), {"count": 1}
# The type of the event that is blamed, and each rule that breaks or book that drifts, with its excess.
DAMAGE = {
    "3036.last-placeholder": ("released", {"queue.allocated": ONE}),
    "2174.deleted-placeholder": ("released", {"partition.placeholders": COUNTED}),
    "2926.small-placeholder": ("released", {"app.unreplaced": COUNTED, "unplaced": None}),
    "2953.partial-gang": ("releasing", {"app.unreplaced": {"count": -1}}),
    "3190.timeout": ("releasing", {"misfit": None}),
    "3003.one-victim": ("releasing", {"misfit": None, "queue.preempting": cores(2)}),
    "2976.two-daemons": ("ask_added", {"unreserved": None}),
    "3092.stale-reservation": ("preemption_tried", {"shut-out": None}),
    "3380.release-all": ("released", {"user.allocated": ONE, "user.running": COUNTED}),
    "USER-SLOT.last-ask": ("app_state_changed", {"user.running": COUNTED, "unplaced": None}),
    "3317.created-and-updated": ("foreign", {"uncounted-foreign": None}),
    "3089.deleted-at-once": ("ask", {"never-asked": None}),
    "3374.node-flap": ("allocated", {"unbound": None}),
}
NODE, APP = r.AddNode("n", cores(2)), r.AddApp("a", "root.default")
POD, OTHER, TOO_BIG = r.Ask("a", "p", ONE), r.Ask("a", "q", ONE), r.Ask("a", "big", cores(9))
GANG = r.AddApp("a", "root.default", placeholder_ask=ONE, gang_timeout=10)
PLACEHOLDER = r.Ask("a", "ph", ONE, task_group="g", placeholder=True)
MEMBER = r.Ask("a", "p", ONE, task_group="g")
FOREIGN, FLAP = r.Foreign("f", "n", ONE), [r.RemoveNode("n"), NODE]


def path_of(name):
    return DATA / "incidents" / f"YUNIKORN-{name}.jsonl"


def faulty(name):
    return Run([f"YUNIKORN-{name.partition('.')[0]}"]).play(path_of(name))


def played(ticket, batches, **options):
    run = Run([f"YUNIKORN-{ticket}"], **options).at(0, NODE)
    for at_s, requests in batches.items():
        run.at(at_s, *requests)
    return run


def still_wrong(run):
    return {v.book or v.rule for v in run.history.violations() if v.healed_idx is None}


@pytest.mark.parametrize("name", DAMAGE)
def test_the_scenario_is_clean_without_the_fault_and_one_finding_with_it(name):
    assert Run().play(path_of(name)).history.violations() == []
    run, (blamed_type, damage) = faulty(name), DAMAGE[name]
    (finding,) = findings(run.history.violations())
    assert {v.book or v.rule: v.excess for v in finding.violations} == damage
    assert run.records[finding.violation.idx - 1].event in run.events(blamed_type)


@pytest.mark.parametrize("name", DAMAGE)
def test_a_faulty_log_reruns_exactly_and_replays_to_the_same_violations_from_any_snapshot(name):
    run = faulty(name)
    assert first_divergence(run.records, rerun(History(), run.records)) is None
    rows = [(record.idx, record.step, record.at_ns, record.event) for record in run.records]
    for cut in sorted({record.step - 1 for record in run.records})[::3]:
        before = History()
        before.skim(rows[:cut])
        after = History.restore(before.snapshot())
        after.skim(rows[cut:])
        assert after.violations() == run.history.violations()


@pytest.mark.parametrize(
    ("ticket", "batches"),
    [
        pytest.param("3036", {1: [GANG, PLACEHOLDER], 20: [r.Wait()]}, id="the application lives on"),
        pytest.param("2174", {1: [GANG, PLACEHOLDER], 2: [MEMBER]}, id="a replacement is counted"),
        pytest.param("2174", {1: [GANG, PLACEHOLDER], 2: [r.Release("a")]}, id="so is a release of all"),
        pytest.param("2926", {1: [GANG, PLACEHOLDER], 2: [r.Release("a", "ph")]}, id="deleted by name"),
        pytest.param("2926", {1: [GANG, PLACEHOLDER], 20: [r.Wait()]}, id="timed out by the gang's timer"),
        pytest.param("2953", {1: [GANG, PLACEHOLDER], 20: [r.Wait()]}, id="the gang was complete"),
        pytest.param("3380", {1: [APP, POD, OTHER], 2: [r.Release("a")]}, id="nothing was pending"),
        pytest.param("3380", {1: [APP, POD, TOO_BIG], 2: [r.Release("a", "p")]}, id="the pod is named"),
        pytest.param(
            "USER-SLOT",
            {1: [APP, POD, TOO_BIG], 2: [r.Release("a", "big"), r.Release("a", "p")], 60: [r.Wait()]},
            id="the allocation goes last",
        ),
        pytest.param(
            "USER-SLOT", {1: [APP, POD, TOO_BIG], 2: [r.RemoveApp("a")]}, id="the application is removed"
        ),
        pytest.param("3317", {1: [FOREIGN], 2: [FOREIGN, FOREIGN]}, id="the creation was seen"),
        pytest.param("3317", {1: [FOREIGN, r.Foreign("f", "n", cores(2))]}, id="the update resizes it"),
        pytest.param("3089", {1: [APP], 2: [POD, r.Release("a", "p")]}, id="accepted already"),
        pytest.param("3089", {1: [APP, POD, OTHER, r.Release("a", "p")]}, id="another pod stays"),
        pytest.param("3374", {1: [APP, POD], 9: FLAP}, id="the bind was over"),
        pytest.param("3374", {1: [APP, POD], 1.5: FLAP[:1]}, id="the node stays away"),
        pytest.param("3374", {1: [APP, POD], 1.5: [r.Restart()]}, id="a restart resends real pods"),
    ],
)
def test_a_near_miss_does_no_harm(ticket, batches):
    assert played(ticket, batches).history.violations() == []


@pytest.mark.parametrize(
    ("ticket", "batches", "cure"),
    [
        ("3317", {1: [FOREIGN, FOREIGN]}, r.Release(key="f")),
        ("3317", {1: [FOREIGN, FOREIGN]}, r.Foreign("f", "n", cores(2))),
        ("3317", {1: [FOREIGN, FOREIGN]}, r.RemoveNode("n")),
        ("3089", {1: [APP, POD, r.Release("a", "p")]}, OTHER),
        ("3089", {1: [APP, POD, r.Release("a", "p")]}, r.RemoveApp("a")),
        ("3374", {1: [APP, POD], 1.5: FLAP}, r.Release("a", "p")),
        ("2926", {1: [GANG, PLACEHOLDER], 2: [r.Release("a")]}, r.RemoveApp("a")),
        ("2926", {1: [GANG, PLACEHOLDER], 2: [r.Release("a", "ph", "PLACEHOLDER_REPLACED")]}, r.Restart()),
    ],
)
def test_the_violation_lasts_as_long_as_the_disagreement(ticket, batches, cure):
    run = played(ticket, batches).at(4, r.Wait())
    assert still_wrong(run)
    assert not still_wrong(run.at(5, cure))


def test_the_core_overfills_a_node_whose_foreign_pod_it_never_heard_of():
    name = "3317.created-and-updated"
    assert (faulty(name).placed, Run().play(path_of(name)).placed) == ({"pod-1": "node-1"}, {})


def test_an_ask_that_was_shut_out_runs_without_the_fault():
    name = "3092.stale-reservation"
    assert "urgent" in Run().play(path_of(name)).placed.keys() - faulty(name).placed.keys()


def test_a_reservation_that_a_required_node_cancels_stays_in_the_count():
    *setting, (_, daemon), _ = read_scenario(path_of("2976.two-daemons"))
    run = Run(["YUNIKORN-2976"]).at(0, *(request for _, request in setting))
    run.at(1, r.DrainNode("node-2"), r.Ask("app-1", "waiting", ONE)).at(9, daemon)
    assert still_wrong(run) == {"partition.reservations"}


def test_a_timer_releases_a_placeholder_whose_preemption_is_unconfirmed():
    daemon = [r.AddNode("spare", cores(2)), r.AddApp("d"), r.Ask("d", "ds", cores(2), required_node="n")]
    run = played("3190", {1: [GANG, PLACEHOLDER], 2: daemon, 20: [r.Wait()]}, builtin_manager=False)
    assert [event.reason for event in run.events("releasing")] == ["PREEMPTED_BY_SCHEDULER", "TIMEOUT"]
    assert still_wrong(run) == {"misfit"}

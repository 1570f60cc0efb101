import json

import msgspec
import pytest
from support.command import hindcast
from support.paths import RECORDINGS
from support.sample_logs import OPEN_IDX, leaking_steps, write_log

from hindcast import InputError, explain, import_files, sql
from hindcast.core.model.events.requests import AnyRequest
from hindcast.core.scheduler.driver import Scheduler
from hindcast.store.files.inputs import read_scenario
from hindcast.store.log.recorder import Recorder

INCIDENTS = RECORDINGS.parent / "incidents"
SECOND = 10**9


def config(*queues, partitions=("default",), **settings):
    root = {"name": "root", "submitacl": "*", "queues": queues}
    text = json.dumps({"partitions": [{"name": name, "queues": [root], **settings} for name in partitions]})
    return {"type": "configure", "config": text}


def node(name="n1", cores=4, **more):
    return {"type": "add_node", "node": name, "capacity": {"vcore": cores * 1000}, **more}


def app(name="app", queue="root.default", **more):
    return {"type": "add_app", "app": name, "queue": queue, **more}


def ask(key, cores=1, app="app", **more):
    return {"type": "ask", "app": app, "key": key, "resources": {"vcore": cores * 1000}, **more}


def release(key, app="app", **more):
    return {"type": "release", "app": app, "key": key, **more}


def wait(at):
    return {"type": "wait", "at": at}


def placeholder(key, cores=1, **more):
    return ask(key, cores, task_group="workers", placeholder=True, **more)


@pytest.fixture
def play(tmp_path):
    def play(*requests, faults=(), confirming=True, log=tmp_path / "log.db"):
        at, timed = 0, []
        for request in map(dict, requests):
            at = request.pop("at", at)
            timed.append((at * SECOND, msgspec.convert(request, AnyRequest)))
        with Recorder(log) as recorder:
            Scheduler(recorder.history, faults, builtin_manager=confirming).play(timed)
        return log

    return play


def incident(log, name, *faults):
    with Recorder(log) as recorder:
        Scheduler(recorder.history, faults).play(read_scenario(INCIDENTS / f"{name}.jsonl"))
    return log


def one(log, name, **options):
    (told,) = explain(log, name, **options).objects
    return told


def why(log, name="p", **options):
    return one(log, name, **options).waits[0]


def text(log, *arguments):
    """As printed, with the wrapping undone."""
    return " ".join(hindcast("explain", log, *arguments).stdout.split())


def first_idx(log, condition):
    return sql(log, f"select min(idx) from events where {condition}").rows[0][0]


# Limits


def test_every_limit_that_holds_is_named_by_its_key_with_figures(play):
    limits = [{"limit": "ana", "users": ["ana"], "maxresources": {"vcore": 4}}]
    queue = {"name": "q", "resources": {"max": {"vcore": 5}}, "limits": limits}
    log = play(config(queue), node(cores=20), app(queue="root.q", user="ana"), ask("old", 3), ask("p", 3))
    found = why(log)
    assert [(r.setting, r.queue, r.limit, r.used, r.short) for r in found.reasons] == [
        ("limits.maxresources", "root.q", {"vcore": 4000}, {"vcore": 3000}, {"vcore": 2000}),
        ("resources.max", "root.q", {"vcore": 5000}, {"vcore": 3000}, {"vcore": 1000}),
    ]
    assert "for user ana is reached: it needs 3 vcore, with 3 of 4 vcore in use (2 vcore short)" in text(
        log, "p"
    )
    assert "never tried for a user's" in found.preemption


def test_a_full_slot_limit_is_no_leak(play):
    queue = {"name": "q", "maxapplications": 1}
    log = play(
        config(queue), node(), app("first", "root.q"), ask("a", app="first"), app(queue="root.q"), ask("p")
    )
    (reason,) = why(log).reasons
    assert (reason.setting, reason.leak, reason.details) == ("maxapplications", False, ["Running: first."])


def test_a_leaked_slot_points_to_its_violation(location):
    log = incident(location, "YUNIKORN-3530.gang-timeout", "YUNIKORN-3530")
    (reason,) = why(log, "pod-1").reasons
    assert (reason.setting, reason.queue, reason.leak) == ("maxapplications", "root.parent", True)
    assert [(v.book, v.app_id) for v in reason.violations] == [("queue.slots", "app-1")]
    for name in ("pod-1", "app-2", "root.parent"):
        assert "A leak is the reason" in text(log, name)
    assert reason.violations[0].idx in [c.idx for c in one(log, "root.parent").story if c.blamed]


def test_an_orphan_on_a_node_is_the_reason_that_nothing_fits(play):
    race = {"type": "schedule", "during": [release("raced")]}
    later = [node("tiny", 2, at=1), node("tinier", 2), ask("p", 3)]
    log = play(node(), app(), ask("keep", node="n1"), ask("raced", 3), race, *later, faults=["YUNIKORN-3481"])
    leaks = [reason for reason in why(log).reasons if reason.leak]
    assert [v.alloc_key for v in leaks[-1].violations] == ["raced"]
    assert "by a recount there is room on n1" in leaks[-1].details[0]


def test_a_leak_keeps_an_application_from_completing(tmp_path):
    log = incident(tmp_path / "log.db", "YUNIKORN-3509.rollback", "YUNIKORN-3509")
    assert "A leak keeps it from completing" in one(log, "app-1").facts["Next"]


def test_a_queue_that_became_a_parent(play):
    parent = {"name": "q", "queues": [{"name": "child"}]}
    log = play(config({"name": "q"}), app(queue="root.q"), ask("p"), config(parent), node())
    assert (why(log).reasons[0].cause, why(log).reasons[0].queue) == ("not-a-leaf", "root.q")


def test_a_back_off(play):
    queue = {"name": "q", "properties": {"application.unschedasks.backoff": "1"}}
    log = play(config(queue), node(), node("n2"), app(queue="root.q"), ask("huge", 5), ask("p"), wait(10))
    (reason,) = why(log).reasons
    assert (reason.setting, "another 20 s" in reason.text) == ("application.unschedasks.backoff", True)


# Nodes

HALF_FULL = [node(), node("n2"), app(), ask("a", 2, node="n1"), ask("b", 3, node="n2")]


@pytest.mark.parametrize(
    ("requests", "cause", "words"),
    [
        ([app(), ask("p")], "no-node", "has no nodes"),
        (
            [node(), app(), ask("a", 3), ask("p", 2)],
            "cluster-full",
            "3 of 4 vcore in use",
        ),
        (
            [node(), node("n2", 3), app(), ask("p", 5)],
            "too-large",
            "The nearest, n1, has 4 vcore (1 vcore short)",
        ),
        ([*HALF_FULL, ask("p", 3)], "no-node", "The nearest is n1: it has 2 vcore free (1 vcore short)"),
        ([*HALF_FULL, ask("p", 3), wait(1)], "no-node", "too young to reserve a node, for another 1 s"),
        ([*HALF_FULL, ask("p", 3), wait(9)], "reserved", "It has reserved n1"),
        ([*HALF_FULL, ask("big", 3), wait(9), ask("p", 2)], "no-node", "Reserved: n1 for big (it has room)"),
        ([node(drained=True), app(), ask("p")], "no-node", "With room, but drained: n1"),
        ([node(), app(), ask("p", node_selector={"zone": ["a", "b"]})], "no-node", "selector (zone=a|b)"),
        ([node(), app(), ask("p", required_node="n9")], "required-node", "no such node"),
        (
            [node(), node("n2"), app(), ask("a", 4, node="n1", priority=9), ask("p", required_node="n1")],
            "required-node",
            "only pods of priority 0 or lower",
        ),
    ],
)
def test_why_no_node_takes_it(play, requests, cause, words):
    log = play(*requests)
    assert why(log).reasons[0].cause == cause
    assert words in text(log, "p")


def test_a_reservation_that_a_bug_withholds(tmp_path):
    log = incident(tmp_path / "log.db", "YARN-11992.skipped-node", "YARN-11992")
    assert "due a reservation on node-2, yet scheduling came to rest" in text(log, "big")


def test_before_its_turn_nothing_holds_it(play):
    log = play(node(), app(), ask("p"))
    (reason,) = why(log, at=first_idx(log, "type = 'ask_added'")).reasons
    assert (reason.cause, reason.node) == ("nothing", "n1")


# Gangs

GANG = [node(), app(placeholder_ask={"vcore": 2000}, gang_timeout=60)]
MEMBER = ask("p", task_group="workers", at=1)


@pytest.mark.parametrize(
    ("requests", "causes", "words"),
    [
        ([placeholder("ph"), MEMBER], ["unconfirmed-release"], "replacing placeholder ph on n1"),
        (
            [placeholder("ph"), MEMBER | ask("p", 2)],
            ["larger-than-placeholder"],
            "minResource needs 1 vcore more",
        ),
        ([placeholder("ph", 5), MEMBER], ["placeholders", "cluster-full", "too-large"], "cannot time out"),
        ([placeholder("ph", 5), release("ph"), MEMBER], ["placeholders"], "outstanding for good"),
        ([placeholder("ph"), ask("p", at=70)], ["gang-timed-out"], "yet to confirm the release of ph"),
    ],
)
def test_what_holds_a_gang_member(play, requests, causes, words):
    log = play(*GANG, *requests, confirming=False)
    assert [reason.cause for reason in why(log).reasons] == causes
    assert words in text(log, "p")


# Preemption


def contest(asker=None, holder=None, size=2, victim=None, partition=None, **options):
    guarantee = {"resources": {"guaranteed": {"vcore": 2}}}
    queues = {"name": "a", **guarantee, **(asker or {})}, {"name": "b", **(holder or {})}
    held = [ask(f"v{n}", 2, "hog", **(victim or {})) for n in (1, 2)]
    asking = [app(queue="root.a", at=1), ask("p", size, **options), wait(11)]
    return [config(*queues, **(partition or {})), node(), app("hog", "root.b"), *held, *asking]


@pytest.mark.parametrize(
    ("requests", "words"),
    [
        (contest(partition={"preemption": {"enabled": False}}), "preemption.enabled is false"),
        (contest(can_preempt=False), "allowPreemptOther"),
        (contest(asker={"resources": {}}), "no resources.guaranteed on root.a"),
        (contest(size=3), "with 0 of 2 vcore in use that is 1 vcore short"),
        (
            contest(holder={"properties": {"preemption.policy": "disabled"}}),
            "preemption.policy disabled: root.b",
        ),
        (contest(holder={"resources": {"guaranteed": {"vcore": 4}}}), "Within resources.guaranteed: root.b"),
        (contest(victim={"priority": 5}), "Of higher priority"),
    ],
)
def test_why_preemption_does_not_help_and_it_really_does_not(play, requests, words):
    log = play(*requests, wait(200))
    assert words in why(log).preemption


def test_preemption_is_foretold_and_then_awaits_confirmation(play):
    log = play(*contest(), wait(40), confirming=False)
    early = why(log, at="1970-01-01T00:00:11").preemption
    assert "in 20 s" in early and "evict v2 of hog" in early
    assert "yet to confirm 1 release (v2). That will free 2 vcore, which is enough" in text(log, "p")
    assert one(log, "v2").status == "releasing"
    assert "v2: told to go: preempted, for p" in text(log, "p")


# Since when


def changing_obstacles(play):
    limit = {"name": "q", "resources": {"max": {"vcore": 3}}}
    start = [config(limit), node(), app(queue="root.q"), ask("a", 3), ask("p", 3, at=5)]
    shuffle = [release("a", at=10), ask("b", 3, priority=1)]  # the room lasts no time at all
    drain = [{"type": "drain_node", "node": "n1", "at": 20}, release("b"), wait(25)]
    return play(*start, *shuffle, *drain, {"type": "undrain_node", "node": "n1", "at": 50})


def test_since_when_and_what_a_placed_pod_had_to_wait_for(play):
    log = changing_obstacles(play)
    spells = why(log, at="1970-01-01T00:00:25").spells
    quota = "room under resources.max of root.q"
    assert [(s.waited_for, s.from_ns // SECOND, s.or_earlier) for s in spells] == [
        (quota, 5, False),
        ("a node", 20, False),
    ]
    assert [(s.waited_for, s.lasted_ns // SECOND) for s in one(log, "p").waited] == [
        (quota, 15),
        ("a node", 30),
    ]


def test_a_bounded_look_back_says_so(play, monkeypatch):
    monkeypatch.setattr("hindcast.store.api.explain.MOST_FOLLOWED", 1)
    assert " or earlier, " in text(changing_obstacles(play), "p", "--at", "1970-01-01T00:00:25")


def test_an_application_groups_its_asks(play):
    log = play(node(), node("n2"), app(), *(ask(f"p{n}", 5) for n in range(40)), ask("other", 6))
    assert [(wait.key, wait.asks) for wait in one(log, "app").waits] == [("p0", 40), ("other", 1)]


# Names and lives


def test_ended_objects(play):
    refused = app("lost", user="")
    start = [
        node(),
        app(),
        refused,
        ask("done"),
        ask("never", 9),
        {"type": "foreign", "key": "f", "node": "n1", "resources": {"vcore": 1}},
    ]
    log = play(*start, release("done", at=1), release("never"), {"type": "remove_node", "node": "n1"})
    assert {name: one(log, name).status for name in ("done", "never", "n1", "f")} == {
        "done": "released",
        "never": "withdrawn",
        "n1": "removed",
        "f": "removed",
    }
    assert one(log, "lost").status.lower() == "rejected"


def test_a_restart_forgets(play):
    log = play(node(), app(), ask("p"), {"type": "restart", "at": 5}, confirming=False)
    assert {one(log, name).status for name in ("p", "app", "n1")} == {"forgotten"}


def test_an_id_used_twice(play):
    log = play(node(), app(), ask("p"), release("p", at=1), ask("p", 9, at=2))
    told = one(log, "p")
    (earlier,) = told.earlier_lives
    assert (told.status, [chapter.type for chapter in told.story]) == ("pending", ["ask_added"])
    assert [chapter.type for chapter in one(log, "p", at=earlier.last_idx).story] == [
        "ask_added",
        "allocated",
        "released",
    ]


def test_a_name_shared_by_kinds_and_partitions(play):
    setup = config({"name": "default"}, partitions=("default", "gpu"))
    log = play(setup, node("x"), app("x"), ask("x", app="x"), node("x", partition="gpu"))
    assert [(told.kind, told.partition) for told in explain(log, "x").objects] == [
        ("node", "default"),
        ("application", "default"),
        ("pod", "default"),
        ("node", "gpu"),
    ]
    assert one(log, "x", kind="node", partition="gpu").facts["Pods"] == "none"
    with pytest.raises(InputError, match="only: node in partition default"):
        explain(log, "x", kind="queue")
    with pytest.raises(InputError, match="did you mean 'application'"):
        explain(log, "x", kind="aplication")


def test_a_pod_by_its_kubernetes_name_with_its_source_lines(location):
    told = one(write_log(location, leaking_steps()), "etl/load")
    assert (told.name, told.status) == ("p2", "orphan")
    assert [(c.idx, c.origin) for c in told.story if c.blamed] == [(OPEN_IDX, f"scheduler.log:{OPEN_IDX}")]
    assert f"| {OPEN_IDX} Released(" in text(location, "etl/load", "--sources")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("app-c", [], "did you mean 'app-b' or 'app-a'"),
        ("loa", [], "did you mean 'etl/load'"),
        ("ROOT.A", [], "did you mean 'root.a'"),
        ("n3", ["--at", 5], "does not exist at event 6; it first appears at 18"),
        ("", [], "is not a name"),
        ("%", [], "no pod, application, node or queue is named '%'"),
    ],
)
def test_an_unknown_name(location, name, options, message):
    write_log(location, leaking_steps())
    with pytest.raises(InputError, match=message):
        explain(location, name, at=options[1] if options else None)


def test_a_typing_mistake_among_thousands_of_names(play):
    log = play(app(), *(ask(f"executor-{n * 7919}") for n in range(2100)))
    with pytest.raises(InputError, match="did you mean 'executor-15838000'"):
        explain(log, "exceutor-15838000")


def test_a_long_story_keeps_its_ends_and_accounts_for_the_rest(play):
    pods = [ask(f"p{n}", at=n, duration=1) for n in range(300)]
    drain = [{"type": "drain_node", "node": "n1", "at": 150}, {"type": "undrain_node", "node": "n1"}]
    log = play(node(), app(), *pods[:150], *drain, *pods[150:])
    story = one(log, "n1").story
    assert len(story) < 30
    assert {"joins with 4 vcore", "drained", "schedulable"} <= {chapter.text for chapter in story}
    decisions = sql(log, "select count(*) from events where node_id = 'n1' and kind = 'decision'").rows[0][0]
    assert len(story) + sum(sum(chapter.left_out_before.values()) for chapter in story) == decisions


def test_names_stay_text(play):
    key = "p\x1b[2J\nforged line"
    log = play(node(), app(), ask(key, 9))
    for name in (key, "app"):
        printed = hindcast("explain", log, name).stdout
        assert "\x1b" not in printed and "\nforged" not in printed
    assert json.loads(hindcast("explain", log, key, "--json").stdout)["objects"][0]["name"] == key


# Imported logs

LEAKY, STARVED_APP = RECORDINGS / "slot-leak-master", "finetune-1bb24888"


def imported(tmp_path, *files, **options):
    import_files([LEAKY / name for name in files], tmp_path / "log.db", **options)
    return tmp_path / "log.db"


def test_with_a_dump_the_leak_is_proven_and_dated_by_the_source(tmp_path):
    log = imported(tmp_path, "scheduler.log.gz", "statedump.json.gz", config=LEAKY / "queues.yaml")
    found = why(log, STARVED_APP)
    (said,) = [remark for remark in found.source_said if "maxapplications" in remark.text]
    assert (found.reasons[0].queue, found.reasons[0].leak) == ("root.training", True)
    assert found.spells[-1].from_idx == said.idx
    assert "A slot has leaked. Only event" in text(log, STARVED_APP, "--at", said.idx)


def test_without_limits_it_quotes_the_source_and_says_what_is_missing(tmp_path):
    told = one(imported(tmp_path, "scheduler.log.gz"), STARVED_APP)
    (reason,) = told.waits[0].reasons
    assert (reason.cause, reason.leak, reason.limit) == ("application-limit", False, None)
    assert any("--config" in line for line in told.cannot_know)


@pytest.mark.parametrize("file", ["scheduler.log.gz", "events-stream.jsonl.gz"])
def test_a_healthy_recording_draws_no_hint_of_a_leak(tmp_path, file):
    healthy, log = RECORDINGS / "healthy-1.8.0", tmp_path / "log.db"
    events = import_files([healthy / file], log, config=healthy / "queues.yaml").events
    found = [wait for at in range(100, events, 200) for wait in one(log, "root", at=at).waits]
    assert found and "leak" not in str([(r.text, r.details) for wait in found for r in wait.reasons])


def test_a_shortened_uuid_is_enough(tmp_path):
    import_files([RECORDINGS / "release-race-master" / "scheduler.log.gz"], log := tmp_path / "log.db")
    assert "but worker-c-1fb17 still counts it" in text(log, "7934f0b8")

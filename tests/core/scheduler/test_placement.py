from types import SimpleNamespace

import pytest

from hindcast.core.config import parse_config
from hindcast.core.model.config import Filter, QueueSpec, Rule, Template
from hindcast.core.scheduler.acl import Identity, acl_admits, filter_admits, identify
from hindcast.core.scheduler.placement import RECOVERY_QUEUE, Placed, PlacementRefused, place

SPECS = parse_config("""
partitions:
- queues:
  - {name: open, submitacl: '*'}
  - {name: closed}
  - {name: leaving, submitacl: '*'}
  - {name: gone, submitacl: '*', parent: true}
  - name: teams
    adminacl: ' staff'
    childtemplate: {maxapplications: 2, resources: {guaranteed: {vcore: 1}}}
    queues: [{name: etl, submitacl: bob}]
""")["default"].queues
TEMPLATE = Template(guaranteed={"vcore": 1000}, max_applications=2)
FROM_TEMPLATE = QueueSpec(dynamic=True, guaranteed={"vcore": 1000}, max_applications=2)
CREATE, TEAMS, FALL_BACK = Rule("provided", True), Rule("fixed", value="teams"), Rule("fixed", value="open")
FORCED = {"application.create.force": "true"}


def placed(*rules, queue="", user="ana.b", groups=("staff",), tags=None, extra=None):
    queues = {
        path: SimpleNamespace(
            spec=spec, state="Draining" if path in ("root.leaving", "root.gone") else "Active"
        )
        for path, spec in (SPECS | (extra or {})).items()
    }
    return place(rules, queues, queue, user, groups, tags or {})


@pytest.mark.parametrize(
    ("rules", "queue", "path"),
    [
        ((), "root.OPEN", "root.open"),
        ((), "open", "root.open"),
        ((), "root.teams.etl", "root.teams.etl"),
        ((Rule("user", True, parent=TEAMS),), "", "root.teams.ana_dot_b"),
        ((Rule("tag", True, "namespace", TEAMS),), "", "root.teams.web"),
        ((Rule("provided", True, parent=TEAMS),), "a.b", "root.teams.a_dot_b"),
        ((Rule("provided", parent=TEAMS),), "root.open", "root.open"),
        ((Rule("fixed", value="teams.etl"),), "", "root.teams.etl"),
    ],
)
def test_each_rule(rules, queue, path):
    assert placed(*rules, queue=queue, tags={"NameSpace": "Web"}).path == path


@pytest.mark.parametrize(
    ("rule", "queue", "reason"),
    [
        (CREATE, "", "no queue was named"),
        (Rule("provided"), "root.new", "does not exist"),
        (CREATE, "root.new", "no ACL admits ana.b to root"),
        (CREATE, "root.closed", "no ACL admits"),
        (CREATE, "root.teams", "is a parent"),
        (CREATE, "root.leaving", "draining"),
        (Rule("user", True, parent=Rule("tag", value="absent")), "", "no tag absent"),
        (Rule("provided", filter=Filter(deny=True)), "root.open", "filter"),
    ],
)
def test_passing_to_the_next_rule(rule, queue, reason):
    assert reason in placed(rule, queue=queue).reason
    assert placed(rule, FALL_BACK, queue=queue) == Placed("root.open", {})


@pytest.mark.parametrize(
    ("rule", "queue", "reason"),
    [
        (CREATE, "root.a b", "cannot name a queue"),
        (CREATE, "root.open.x", "root.open is a leaf"),
        (CREATE, "root.gone.x", "root.gone is draining"),
        (CREATE, "root.teams.@recovery@", "reserved"),
        (CREATE, "root.teams" + ".x" * 60, "at most 50 levels"),
        (Rule("fixed", True, "rooted"), "", "below root"),
        (Rule("user", True, parent=FALL_BACK), "", "which is a leaf"),
    ],
)
def test_rejection_stops_at_once(rule, queue, reason):
    assert reason in placed(rule, FALL_BACK, queue=queue, tags=FORCED).reason


def test_root_default_is_the_last_resort_if_it_admits_the_user():
    assert placed(extra={"root.default": QueueSpec(submit_acl="*")}).path == "root.default"
    assert isinstance(placed(extra={"root.default": QueueSpec()}), PlacementRefused)


def test_only_forced_applications_reach_the_recovery_queue():
    recovery = {RECOVERY_QUEUE: QueueSpec(dynamic=True)}
    assert placed(tags=FORCED, extra={"root.default": QueueSpec(submit_acl="*")}) == Placed(
        RECOVERY_QUEUE, recovery
    )
    open_root = {"root": QueueSpec(leaf=False, submit_acl="*")}
    assert isinstance(placed(queue=RECOVERY_QUEUE, extra=recovery | open_root), PlacementRefused)


def test_new_parents_come_first_and_pass_the_template_on():
    assert list(placed(CREATE, queue="root.teams.a.b").queues.items()) == [
        ("root.teams.a", QueueSpec(leaf=False, dynamic=True, template=TEMPLATE)),
        ("root.teams.a.b", FROM_TEMPLATE),
    ]


def test_namespace_tags_override_dynamic_leaves_only():
    tags = {
        "namespace.resourcequota": '{"resources": {"gpu": {"value": 4}}}',
        "namespace.resourcemaxapps": "7",
    }
    changed = {"root.teams.a": QueueSpec(dynamic=True, max_resources={"gpu": 4}, max_applications=7)}
    assert placed(CREATE, queue="root.teams.a", tags=tags).queues == changed
    assert placed(queue="root.teams.a", tags=tags, extra={"root.teams.a": FROM_TEMPLATE}).queues == changed
    assert placed(queue="root.teams.a", tags=tags, extra=changed).queues == {}
    assert placed(queue="root.open", tags=tags).queues == {}


@pytest.mark.parametrize(
    "quota", ["{", '{"resources": {"gpu": {"value": -1}}}', '{"resources": {"gpu": {}}}']
)
def test_a_bad_quota_tag_is_ignored(quota):
    result = placed(CREATE, queue="root.teams.a", tags={"namespace.resourcequota": quota})
    assert result.queues == {"root.teams.a": FROM_TEMPLATE}


@pytest.mark.parametrize(
    ("acl", "admitted"),
    [("*", True), (" *", True), ("bob *", True), ("bob,ana", True), (" ops", True), ("bob x,ops", True)]
    + [
        ("", False),
        (" ", False),
        ("Ana", False),
        ("ops", False),
        (" ana", False),
        ("*,bob", False),
        (" a.b", False),
    ],
)
def test_acls(acl, admitted):
    assert acl_admits(acl, Identity("ana", ("ops", "a.b"))) == admitted


@pytest.mark.parametrize(
    ("users", "groups", "matches"),
    [((), (), True), (("n[[:alpha:]]$",), (), True), (("bob",), ("ops",), True), (("an",), (), False)]
    + [(("a.*", "bob"), (), False)],
)
def test_filters(users, groups, matches):
    who = Identity("ana", ("ops",))
    assert filter_admits(Filter(False, users, groups), who) == matches
    assert filter_admits(Filter(True, users, groups), who) != matches


def test_user_names():
    assert identify("", ("g",), forced=True) == Identity("nobody", ("nogroup",))
    assert identify("", (), forced=False) == "the user name is empty"
    assert identify("1 x", (), forced=False) == Identity("1 x", ())
    assert "malformed" in identify("1 x", ("g",), forced=False)

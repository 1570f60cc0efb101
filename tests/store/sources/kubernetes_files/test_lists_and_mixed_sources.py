"""Kubernetes' lists as evidence, alone and beside its other sources, from the file to the SQL."""

import json

import pytest
import yaml
from support.kubernetes_files import (
    BINDING,
    EVER_PLACED,
    PLACED,
    RECORDS,
    WAITS,
    audit,
    bound,
    event,
    lines,
    watch,
)
from support.kubernetes_objects import YUNIKORN, node_json, pod_json, stamp

from hindcast.core.errors import InputError

SECRET = "hunter2"


def test_a_list_supplies_what_is_older_than_the_audit_log(imported):
    listed = {
        "kind": "List",
        "items": [node_json("n0", labels={"zone": "a"}), bound("old", "n0"), bound("e", created=2, at=9)],
    }
    rows = imported(lines(RECORDS), yaml.safe_dump(listed))

    assert rows(PLACED, at=stamp(4)) == [("old", "n0")]
    assert ("e", "allocated", 3) in rows(WAITS)


def test_two_sources_tell_each_change_once(imported):
    changes = [
        ("ADDED", node_json("n1")),
        ("ADDED", pod_json("a", created=2)),
        ("MODIFIED", bound("a", created=2, at=5)),
    ]
    records = [
        audit(2, "create", "a", response=pod_json("a", created=2)),
        audit(5, "create", "a", "binding", BINDING),
    ]
    rows = imported(
        watch(*changes), lines([*records, audit(8, "delete", "a", request={"gracePeriodSeconds": 0})])
    )

    assert (rows(WAITS), rows(PLACED)) == ([("a", "allocated", 3)], [])


def test_events_say_what_holds_a_pod(imported):
    missing = 'persistentvolumeclaim "data" not found'
    events = [
        event("a", "FailedScheduling", missing, 1),
        event("b", "FailedScheduling", missing, 1),
        event("b", "Scheduling", "shop/b is queued and waiting for allocation", 4),
        event("c", "PodBindFailure", "connection refused", 2),
    ]
    pods = [pod_json(name, created=1) for name in "abc"]
    rows = imported(json.dumps({"items": events}), json.dumps({"items": pods}))

    assert rows("select pod, hold from pods order by pod") == [
        ("a", "volume"),
        ("b", None),
        ("c", "bind_failed"),
    ]
    assert rows("select detail from pods where pod = 'a'") == [(missing,)]


def test_no_environment_argument_or_annotation_is_stored(imported):
    container = {"name": "main", "env": [{"name": "KEY", "value": SECRET}], "args": [SECRET]}
    pod = bound(
        "a",
        containers=[container],
        meta={"annotations": {"last-applied": SECRET, f"{YUNIKORN}app-id": "etl"}},
    )
    rows = imported(
        watch(("ADDED", pod)), lines([audit(1, "create", "a", response=pod)]), json.dumps({"items": [pod]})
    )

    assert rows("select app_id from allocations") == [("etl",)]
    assert SECRET not in str(rows("select * from events"))


def test_a_bad_quantity_is_refused_with_its_place(imported):
    with pytest.raises(InputError, match=r"item 2 is malformed: .*lots.* is not a quantity of cpu"):
        imported(json.dumps({"items": [pod_json("a"), pod_json("b", cpu="lots")]}))


def aged(body, month="01"):
    return json.loads(json.dumps(body).replace("2026-03", f"2026-{month}"))


MONTHS_OLD = [
    aged(node_json("n1")),
    aged(bound("old", at=2)),
    aged(pod_json("stuck"), "02"),
    aged(bound("done", at=2, phase="Succeeded")),
    bound("recent", at=1),
    aged(bound("older")),
]


@pytest.mark.parametrize(
    "texts",
    [
        [json.dumps({"items": MONTHS_OLD}), lines(RECORDS[1:2])],
        [json.dumps({"items": [*MONTHS_OLD, pod_json("a", created=2)]})],
        [watch(*(("ADDED", body) for body in [*MONTHS_OLD, pod_json("a", created=2)]))],
    ],
    ids=["list and audit log", "list", "watch"],
)
def test_pods_that_were_bound_months_before_have_no_wait(imported, texts):
    rows = imported(*texts)

    assert imported.result.start.startswith("2026-03-01")
    assert rows(EVER_PLACED) == [("old", "n1"), ("older", "n1"), ("recent", "n1")]
    waits = [row[:2] for row in rows(WAITS) if row[0] != "recent"]
    assert waits == [("a", "waiting"), ("stuck", "waiting")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps({"apiVersion": "v1", "items": [], "kind": "List"}, indent=4), "found nothing"),
        ("apiVersion: v1\nitems: []\nkind: List\n", "found nothing"),
        ("TimeGenerated [UTC],AuditId,Verb,ObjectRef\n1,2,3,4\n", "az monitor"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_for_what_it_is(imported, text, words):
    with pytest.raises(InputError, match=words):
        imported(text)


def test_a_list_from_before_since_brings_back_no_pod_that_had_gone_by_then(imported):
    early = json.dumps({"items": [bound("c", created=2, at=5)]})
    rows = imported(lines(RECORDS), early, since=stamp(9))

    assert rows(PLACED) == [("b", "n1"), ("e", "n1")]

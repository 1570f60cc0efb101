"""Kubernetes' own objects as evidence, from the file to the SQL."""

import json

import pytest
import yaml
from support.importing import START, idle, placed, started
from support.kubernetes_objects import YUNIKORN, node_json, pod_json, stamp

import hindcast
from hindcast.core.errors import InputError

PLACED = "select pod, node_id from allocations order by pod"
EVER_PLACED = "select distinct pod, node_id from allocations_history order by pod"
WAITS = "select pod, outcome, seconds from waits order by pod"
SECRET = "hunter2"


def bound(name, node="n1", created=0, at=0, phase="Running", **given):
    scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": stamp(at)}
    status = {"phase": phase, "conditions": [scheduled]}
    return pod_json(name, created=created, nodeName=node, status=status, **given)


def deleted(pod, at):
    return pod | {
        "metadata": pod["metadata"] | {"deletionTimestamp": stamp(at), "deletionGracePeriodSeconds": 0}
    }


def lines(records):
    return "".join(f"{json.dumps(record, separators=(',', ':'))}\n" for record in records)


def watch(*changes):
    return lines({"type": change, "object": body} for change, body in changes)


def audit(second, verb, name, subresource="", request=None, response=None, code=200, resource="pods", **more):
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "auditID": f"{second}-{verb}-{name}",
        "stage": "ResponseComplete",
        "verb": verb,
        "objectRef": {"resource": resource, "namespace": "shop", "name": name, "subresource": subresource},
        "responseStatus": {"code": code},
        "requestObject": request,
        "responseObject": response,
        **more,
        "stageTimestamp": stamp(second).replace("Z", ".250000Z"),
    }


@pytest.fixture
def imported(tmp_path):
    def run(*texts, **options):
        paths = [tmp_path / f"file-{len(list(tmp_path.iterdir())) + n}" for n in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        run.result = hindcast.import_files(paths, run.log, **options)
        return lambda query, **at: hindcast.sql(run.log, query, **at).rows

    run.log = tmp_path / "log.db"
    return run


LIFE = [
    ("ADDED", node_json("n1")),
    ("ADDED", bound("old")),
    ("ADDED", pod_json("a", created=10)),
    ("ADDED", pod_json("b", created=11)),
    ("MODIFIED", bound("a", created=10, at=14)),
    ("DELETED", deleted(bound("old"), 20)),
]


@pytest.mark.parametrize(
    "text",
    [
        watch(*LIFE),
        "\n".join(json.dumps({"type": change, "object": body}, indent=4) for change, body in LIFE),
        "\n".join(json.dumps(body, indent=4) for _, body in LIFE),
        yaml.safe_dump_all(body for _, body in LIFE),
        "".join(
            json.dumps(body, indent=4) + ("\nerror: unexpected EOF\n" if n == 2 else "\n")
            for n, (_, body) in enumerate(LIFE)
        ),
    ],
    ids=["API", "kubectl with events", "kubectl", "kubectl YAML", "kubectl with errors"],
)
def test_a_watch_alone_gives_placements_and_waits(imported, text):
    rows = imported(text)

    assert rows(PLACED) == [("a", "n1")]
    assert rows(EVER_PLACED) == [("a", "n1"), ("old", "n1")]
    assert rows(WAITS) == [("a", "allocated", 4), ("b", "waiting", 9)]
    assert rows("select distinct queue from allocations") == [("root.shop",)]


def test_a_pod_stays_on_a_node_that_is_deleted_or_unknown(imported):
    node, later = node_json("n1"), node_json("n1", created=600)
    rows = imported(
        watch(
            ("ADDED", node),
            ("ADDED", bound("a")),
            ("ADDED", bound("b", "nowhere")),
            ("DELETED", node),
            ("MODIFIED", bound("a", at=300)),
            ("ADDED", later),
            ("DELETED", deleted(bound("a"), 900)),
        )
    )

    assert rows(PLACED, at=stamp(400)) == [("a", "n1"), ("b", "nowhere")]
    assert rows(PLACED) == [("b", "nowhere")]
    assert hindcast.replay(imported.log).violations == []


def test_what_a_new_list_lacks_has_gone_in_a_gap(imported):
    relisted = [
        ("ERROR", {"kind": "Status", "code": 410}),
        ("ADDED", bound("b")),
        ("ADDED", bound("c", at=9)),
    ]
    first = [("ADDED", bound("a")), ("ADDED", bound("b")), ("MODIFIED", bound("b", at=1))]
    rows = imported(watch(*first, *relisted, ("MODIFIED", bound("c", at=12))))

    assert rows(PLACED) == [("b", "n1"), ("c", "n1")]
    assert [gap.kind for gap in imported.result.gaps] == ["late start", "hole"]


def test_a_gated_pod_asks_only_when_its_gates_have_gone(imported):
    gated = pod_json("a", created=5, schedulingGates=[{"name": "example.com/quota"}])
    freed = pod_json("a", created=5, meta={"managedFields": [{"time": stamp(30)}]})
    rows = imported(watch(("ADDED", node_json("n1")), ("ADDED", gated), ("MODIFIED", freed)))

    assert rows("select pod, hold from pods", at=stamp(10)) == [("a", "scheduling_gate")]
    assert rows("select pod from asks", at=stamp(10)) == []
    assert (rows("select pod from asks"), rows("select hold from pods")) == ([("a",)], [(None,)])


def test_the_placement_rules_of_a_configuration_choose_the_queue(imported, tmp_path):
    rule = {
        "name": "tag",
        "value": "namespace",
        "create": True,
        "parent": {"name": "fixed", "value": "root.ns"},
    }
    root = {"name": "root", "submitacl": "*", "queues": [{"name": "ns", "parent": True}]}
    config = {"partitions": [{"name": "default", "placementrules": [rule], "queues": [root]}]}
    (path := tmp_path / "queues.yaml").write_text(yaml.safe_dump(config))

    assert imported(watch(("ADDED", bound("a"))), config=path)("select queue from apps") == [
        ("root.ns.shop",)
    ]


BINDING = {"target": {"name": "n1"}}
RECORDS = [
    audit(
        1,
        "create",
        "n1",
        response=node_json("n1") | {"metadata": {"name": "n1", "uid": "u"}},
        resource="nodes",
    ),
    *(audit(2, "create", name, response=pod_json(name, created=2)) for name in "abcdef"),
    audit(3, "create", "dry", response=pod_json("dry"), requestURI="/api/v1/pods?dryRun=All"),
    *(audit(5, "create", name, "binding", BINDING) for name in "abcde"),
    audit(5, "create", "f", "binding", BINDING, code=409),
    audit(6, "patch", "a", "status", {"status": {"phase": "Succeeded"}}),
    audit(6, "patch", "b", "", [{"op": "remove", "path": "/metadata/finalizers"}]),
    audit(7, "create", "b", "eviction", {"deleteOptions": {}}),
    audit(7, "delete", "c", request={"gracePeriodSeconds": 30}),
    audit(8, "delete", "c", user={"username": "system:node:n1"}),
    audit(9, "deletecollection", "", request={"gracePeriodSeconds": 0}, response={"items": [bound("d")]}),
]


def google(record):
    target = record["objectRef"]
    path = "/".join(filter(None, ["core/v1/namespaces/shop", target["resource"], target["name"]]))
    method = ".".join(
        filter(None, ["io.k8s.core.v1", target["resource"], target["subresource"], record["verb"]])
    )
    call = {
        "methodName": method,
        "resourceName": path,
        "status": {"code": 10 * (record["responseStatus"]["code"] > 299)},
    }
    request = {"gracePeriodSeconds": 0} if "user" in record else record["requestObject"]
    return {
        "protoPayload": call | {"request": request, "response": record["responseObject"]},
        "timestamp": record["stageTimestamp"],
    }


def azure(record, nested=json.dumps):
    """A row of AKSAudit. `az` gives nested columns as text, and an export to storage as they are."""
    plain = {"AuditId": "auditID", "Stage": "stage", "Verb": "verb", "RequestUri": "requestURI"}
    names = ("User", "ObjectRef", "ResponseStatus", "RequestObject", "ResponseObject")
    bodies = {name: record.get(name[0].lower() + name[1:]) for name in names}
    return (
        {column: record.get(field, "/") for column, field in plain.items()}
        | {name: nested(body) if body else "None" for name, body in bodies.items()}
        | {"StageReceivedTime": record["stageTimestamp"].replace(".250000", ".25")}
    )


@pytest.mark.parametrize(
    "text",
    [
        lines(RECORDS),
        lines([RECORDS[0], *RECORDS[1:8], *RECORDS[14:], *RECORDS[8:14]]),
        json.dumps([azure(record) for record in RECORDS[::-1]], indent=1, sort_keys=True),
        lines(azure(record, lambda body: body) for record in RECORDS),
        lines(record for record in RECORDS for _ in range(2)),
        "".join(f"2026-03-01T09:00:00.000Z {line}" for line in lines(RECORDS).splitlines(keepends=True)),
        json.dumps(
            {"events": [{"message": line, "timestamp": 1} for line in lines(RECORDS).splitlines()]}, indent=1
        ),
        lines(
            {"category": "kube-audit", "properties": {"log": line}} for line in lines(RECORDS).splitlines()
        ),
        json.dumps([google(record) for record in RECORDS[::-1] if "requestURI" not in record], indent=1),
    ],
    ids=[
        "plain",
        "two servers' joined",
        "AKSAudit",
        "AKSAudit exported",
        "repeated",
        "prefixed",
        "CloudWatch",
        "AKS",
        "GKE, newest first",
    ],
)
def test_an_audit_log_alone_gives_placements_and_waits(imported, text):
    rows = imported(text)

    assert rows(PLACED) == [("b", "n1"), ("e", "n1")]
    assert rows(WAITS) == [*((name, "allocated", 3) for name in "abcde"), ("f", "waiting", 7)]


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


def test_appending_the_same_watch_adds_nothing(imported):
    imported(watch(*LIFE))
    rows = imported(watch(*LIFE), append=True)

    assert (imported.result.events, rows(PLACED)) == (0, [("a", "n1")])


def event(name, reason, message, second):
    about = {"kind": "Pod", "namespace": "shop", "name": name, "uid": f"uid-{name}"}
    meta = {"uid": f"{name}-{second}", "creationTimestamp": stamp(second)}
    return {"kind": "Event", "metadata": meta, "involvedObject": about, "reason": reason, "message": message}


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


def test_a_watch_that_outlasts_the_scheduler_s_log_proves_nothing_about_it(imported):
    """The log ends between a placement's two lines, which is no leak however long the cluster goes on."""
    console = [*started(), *placed(1, "a"), idle(2), *placed(3, "b")[:2]]
    later = (START.replace(year=START.year + 1)).isoformat()
    imported(
        "\n".join(console) + "\n",
        watch(("ADDED", node_json("n1") | {"metadata": {"name": "n1", "creationTimestamp": later}})),
    )

    assert [v for v in hindcast.replay(imported.log).violations if v.certainty == "proven"] == []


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


def test_a_watch_since_a_time_begins_with_what_existed_then(imported):
    gone = [("ADDED", pod_json("gone", created=11)), ("DELETED", pod_json("gone", created=11))]
    held = ("ADDED", event("b", "FailedScheduling", 'persistentvolumeclaim "data" not found', 11))
    rows = imported(watch(*LIFE[:4], *gone, held, *LIFE[4:]), since=stamp(12))

    assert imported.result.start.startswith("2026-03-01T09:00:12")
    assert rows(PLACED, at=stamp(13)) == [("old", "n1")]
    assert rows(WAITS) == [("a", "allocated", 4), ("b", "waiting", 9)]
    assert rows("select hold from pods where pod = 'b'") == [("volume",)]


@pytest.mark.parametrize(("since", "running"), [(6, "abcde"), (8, "bcde"), (9, "bde")])
def test_an_audit_log_since_a_time_begins_with_what_existed_then(imported, since, running):
    rows = imported(lines(RECORDS), since=stamp(since))

    assert rows(EVER_PLACED) == [(name, "n1") for name in running]
    assert (rows(PLACED), rows(WAITS)) == ([("b", "n1"), ("e", "n1")], [("f", "waiting", 7.25)])


def test_each_api_server_s_audit_file_has_its_own_lines(imported):
    rows = imported(lines(RECORDS[::2]), lines(RECORDS[1::2]))

    assert (rows(PLACED), imported.result.warnings) == ([("b", "n1"), ("e", "n1")], [])


@pytest.mark.parametrize("appended", [False, True])
def test_what_a_later_watch_does_not_begin_with_has_gone_in_a_gap(imported, appended):
    first = watch(("ADDED", node_json("n0")), *LIFE[:4])
    later = watch(LIFE[0], ("ADDED", bound("a", created=10, at=50)), ("ADDED", pod_json("c", created=60)))
    rows = imported(first) and imported(later, append=True) if appended else imported(first, later)

    assert rows("select pod from pods order by pod") == [("a",), ("c",)]
    assert (rows("select node_id from nodes"), imported.result.gaps[-1].kind) == ([("n1",)], "hole")


@pytest.mark.parametrize("change", ["MODIFIED", "ADDED"])
def test_a_watch_that_goes_on_from_a_version_shows_nothing_to_have_gone(imported, change):
    pod = bound("a", created=10, at=50) if change == "MODIFIED" else pod_json("c", created=50)
    rows = imported(watch(*LIFE[:4]), watch((change, pod)))

    assert ("old", "n1") in rows(PLACED)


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


def test_whatif_applies_the_new_placement_rules_to_a_cluster_that_never_had_any(imported, tmp_path):
    labelled = {"labels": {"queue": "root.chosen", "applicationId": "etl"}}
    changes = [("ADDED", node_json("n1")), ("ADDED", pod_json("a", created=5))]
    changes += [("ADDED", pod_json("b", created=6, meta=labelled))]
    imported(watch(*changes))
    by_namespace = {"name": "tag", "value": "namespace", "create": True}
    rules = [{"name": "provided"}, by_namespace | {"parent": {"name": "fixed", "value": "root.ns"}}]
    root = {
        "name": "root",
        "submitacl": "*",
        "queues": [{"name": "ns", "parent": True}, {"name": "chosen"}, {"name": "shop"}],
    }
    config = {"partitions": [{"name": "default", "placementrules": rules, "queues": [root]}]}
    (path := tmp_path / "queues.yaml").write_text(yaml.safe_dump(config))
    runs = hindcast.whatif(imported.log, path, repeats=1, workers=1).runs

    queues = [{row.queue for row in run.queues if row.pods} for run in runs]
    assert queues == [{"root.shop", "root.chosen"}, {"root.ns.shop", "root.chosen"}]


def test_an_audit_log_without_the_objects_says_what_it_lacks(imported):
    with pytest.raises(InputError, match="no record describes a pod or a node.*RequestResponse"):
        imported(lines([audit(1, "create", "a"), audit(2, "create", "a", "binding")]))

    imported(lines([audit(2, "create", "a", "binding", BINDING | {"metadata": {"uid": "uid-a"}})]))
    assert "The size of 1 pod is unknown" in imported.result.warnings[0]

"""Kubernetes' objects as watches and audit logs save them, and queries on their import."""

import json

from support.kubernetes_objects import node_json, pod_json, stamp

PLACED = "select pod, node_id from allocations order by pod"
EVER_PLACED = "select distinct pod, node_id from allocations_history order by pod"
WAITS = "select pod, outcome, seconds from waits order by pod"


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


LIFE = [
    ("ADDED", node_json("n1")),
    ("ADDED", bound("old")),
    ("ADDED", pod_json("a", created=10)),
    ("ADDED", pod_json("b", created=11)),
    ("MODIFIED", bound("a", created=10, at=14)),
    ("DELETED", deleted(bound("old"), 20)),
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


def event(name, reason, message, second):
    about = {"kind": "Pod", "namespace": "shop", "name": name, "uid": f"uid-{name}"}
    meta = {"uid": f"{name}-{second}", "creationTimestamp": stamp(second)}
    return {"kind": "Event", "metadata": meta, "involvedObject": about, "reason": reason, "message": message}

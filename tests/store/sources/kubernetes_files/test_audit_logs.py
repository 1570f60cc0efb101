"""Audit logs as evidence, from the file to the SQL."""

import json

import pytest
from support.kubernetes_files import (
    BINDING,
    EVER_PLACED,
    PLACED,
    RECORDS,
    WAITS,
    audit,
    lines,
)
from support.kubernetes_objects import stamp

from hindcast.core.errors import InputError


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


@pytest.mark.parametrize(("since", "running"), [(6, "abcde"), (8, "bcde"), (9, "bde")])
def test_an_audit_log_since_a_time_begins_with_what_existed_then(imported, since, running):
    rows = imported(lines(RECORDS), since=stamp(since))

    assert rows(EVER_PLACED) == [(name, "n1") for name in running]
    assert (rows(PLACED), rows(WAITS)) == ([("b", "n1"), ("e", "n1")], [("f", "waiting", 7.25)])


def test_each_api_server_s_audit_file_has_its_own_lines(imported):
    rows = imported(lines(RECORDS[::2]), lines(RECORDS[1::2]))

    assert (rows(PLACED), imported.result.warnings) == ([("b", "n1"), ("e", "n1")], [])


def test_an_audit_log_without_the_objects_says_what_it_lacks(imported):
    with pytest.raises(InputError, match="no record describes a pod or a node.*RequestResponse"):
        imported(lines([audit(1, "create", "a"), audit(2, "create", "a", "binding")]))

    imported(lines([audit(2, "create", "a", "binding", BINDING | {"metadata": {"uid": "uid-a"}})]))
    assert "The size of 1 pod is unknown" in imported.result.warnings[0]

"""Kubernetes' objects as the API server writes them, with only what a test cares about."""

import json
from operator import attrgetter

import msgspec

from hindcast.core.importers.kubernetes.lists import read_list
from hindcast.core.importers.source_events import Tally
from hindcast.core.importers.wrappers.documents import Document
from hindcast.core.importers.wrappers.layout import Layout, SavedAs
from hindcast.core.kubernetes.objects import NodeObject, PodObject

YUNIKORN = "yunikorn.apache.org/"


def stamp(seconds):
    return f"2026-03-01T09:{seconds // 60:02}:{seconds % 60:02}Z"


def container(name="main", **requests):
    return {"name": name, "resources": {"requests": requests}}


def pod_json(name, *, created=0, cpu="1", meta=None, status=None, **spec):
    about = {"name": name, "namespace": "shop", "uid": f"uid-{name}", "creationTimestamp": stamp(created)}
    return {
        "kind": "Pod",
        "metadata": about | (meta or {}),
        "spec": {"schedulerName": "hindcast", "containers": [container(cpu=cpu)]} | spec,
        "status": status or {"phase": "Pending"},
    }


def node_json(name, *, created=0, labels=None, spec=None, **allocatable):
    return {
        "kind": "Node",
        "metadata": {"name": name, "creationTimestamp": stamp(created), "labels": labels or {}},
        "spec": spec or {},
        "status": {"allocatable": {"cpu": "4", "pods": "110"} | allocatable},
    }


def pod(name, **given):
    return msgspec.convert(pod_json(name, **given), PodObject)


def node(name, **given):
    return msgspec.convert(node_json(name, **given), NodeObject)


def listed(*items):
    """The source events of a saved list."""
    document = Document("pods.json", [json.dumps({"items": items})], Layout(SavedAs.JSON), Tally(), print)
    return sorted(read_list(document, "Pod"), key=attrgetter("at_ns"))

"""What the Kubernetes shim's console lines add: pod names, task states and why a pod never ran.

A task's ID is its pod's UID, which is also its allocation key.
"""

import re

from msgspec import Struct

from hindcast.core.importers.source_events import Saw, Sighting
from hindcast.core.importers.yunikorn.console_fields import Context, reads

BUILD_INFO = "Build info: "  # the one message that is matched by its beginning
_VERSION = re.compile(r"version=(\S+)")
_JSON_NAMES = {
    "app_id": "appID",
    "task_id": "taskID",
    "key": "allocationKey",
    "alias": "taskAlias",
    "pod_name": "podName",
    "pod_uid": "podUID",
    "node": "nodeID",
    "task_name": "taskName",
    "task_group": "taskGroupName",
    "originator": "original task",
}


class Fields(Struct, kw_only=True, gc=False, rename=_JSON_NAMES):
    app: str = ""
    app_id: str = ""
    task: str = ""
    task_id: str = ""
    key: str = ""
    alias: str = ""
    destination: str = ""
    pod_name: str = ""
    pod_uid: str = ""
    node: str = ""
    task_name: str = ""
    task_group: str = ""
    originator: str = ""
    reason: str = ""
    error: str = ""


@reads(Saw.STARTED, "", BUILD_INFO)
def _build_info(s: Sighting, f: Fields, context: Context) -> None:
    version = _VERSION.search(s.text)
    s.detail = version[1] if version else None


@reads(Saw.POD, "task destination", "Task state transition")
def _task_state(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.key, s.other, s.reason = f.app, f.task, f.alias, f.destination


@reads(Saw.POD, "pod_uid node", "bind pod to node")
def _binding(s: Sighting, f: Fields, context: Context) -> None:
    s.key, s.other, s.node = f.pod_uid, f.pod_name, f.node


@reads(Saw.TASK_GROUP, "app_id task_name task_group", "placeholder is bound")
def _placeholder_bound(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.other, s.reason = f.app_id, f.task_name, f.task_group


@reads(Saw.ROLLED_BACK, "key", "task allocation rolled back, will retry on a different node")
def _rolled_back(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.key = f.app_id, f.key


@reads(Saw.NOTE, "task_id", "task failed")
def _task_failed(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.key, s.detail, s.reason = f.app_id, f.task_id, "task failed", f.reason


@reads(
    Saw.NOTE,
    "task_id",
    "bind pod to node failed",
    "bind pod to node failed after retries",
    "bind volumes to pod failed",
    "bind volumes to pod failed after retries",
    "bind volumes to pod failed due to volume binding error, stopping retries",
)
def _bind_failed(s: Sighting, f: Fields, context: Context) -> None:
    s.key, s.detail, s.reason = f.task_id, "bind failed", f.error


@reads(Saw.NOTE, "app_id", "app has taskGroups defined, trying to reserve resources for gang members")
def _gang(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.detail, s.reason = f.app_id, "gang", "its members wait until every placeholder is placed"


@reads(Saw.NOTE, "app_id originator", "app request originating pod added")
def _originator(s: Sighting, f: Fields, context: Context) -> None:
    s.app, s.key, s.detail = f.app_id, f.originator, "originator"
    s.reason = "this pod began the application"

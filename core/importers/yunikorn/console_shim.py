"""What the Kubernetes shim's console lines add: pod names, task states and why a pod never ran.

A task's ID is its pod's UID, which is also its allocation key.
"""

import re

from msgspec import Struct

from hindcast.core.importers.source_events import Place, SawNote, SawRolledBack, SawStart
from hindcast.core.importers.yunikorn.console_fields import Context, reads
from hindcast.core.importers.yunikorn.shim_tasks import (
    SawBindFailed,
    SawGangReserving,
    SawTask,
    SawTaskAdded,
    SawTaskGroup,
    SawVolumesBinding,
)
from hindcast.core.model.events.notes import Topic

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


class ShimFields(Struct, kw_only=True, gc=False, rename=_JSON_NAMES):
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


@reads("", BUILD_INFO)
def _build_info(at: Place, f: ShimFields, context: Context) -> SawStart:
    _, _, line = at
    version = _VERSION.search(line)
    return SawStart(*at, version=version[1] if version else None)


@reads("app_id task_id", "task added", explains=True)
def _task_added(at: Place, f: ShimFields, context: Context) -> SawTaskAdded:
    return SawTaskAdded(*at, f.task_id, f.app_id)


@reads("pod_name", "Binding Pod Volumes", explains=True)
def _binding_volumes(at: Place, f: ShimFields, context: Context) -> SawVolumesBinding:
    return SawVolumesBinding(*at, "", name=f.pod_name)


@reads("task destination", "Task state transition", explains=True)
def _task_state(at: Place, f: ShimFields, context: Context) -> SawTask:
    return SawTask(*at, f.task, f.app, name=f.alias, state=f.destination)


@reads("pod_uid node", "bind pod to node", explains=True)
def _binding(at: Place, f: ShimFields, context: Context) -> SawTask:
    return SawTask(*at, f.pod_uid, node=f.node, name=f.pod_name)


@reads("app_id task_name task_group", "placeholder is bound", explains=True)
def _placeholder_bound(at: Place, f: ShimFields, context: Context) -> SawTaskGroup:
    return SawTaskGroup(*at, "", f.app_id, name=f.task_name, task_group=f.task_group)


@reads("key", "task allocation rolled back, will retry on a different node")
def _rolled_back(at: Place, f: ShimFields, context: Context) -> SawRolledBack:
    return SawRolledBack(*at, f.key, f.app_id)


@reads("task_id", "task failed", explains=True)
def _task_failed(at: Place, f: ShimFields, context: Context) -> SawNote:
    return SawNote(*at, f.task_id, f.app_id, topic=Topic.TASK_FAILED, says=f.reason)


@reads(
    "task_id",
    "bind pod to node failed",
    "bind pod to node failed after retries",
    "bind volumes to pod failed",
    "bind volumes to pod failed after retries",
    "bind volumes to pod failed due to volume binding error, stopping retries",
    explains=True,
)
def _bind_failed(at: Place, f: ShimFields, context: Context) -> SawBindFailed:
    return SawBindFailed(*at, f.task_id, error=f.error)


@reads("app_id", "app has taskGroups defined, trying to reserve resources for gang members", explains=True)
def _gang(at: Place, f: ShimFields, context: Context) -> SawGangReserving:
    return SawGangReserving(*at, "", f.app_id)


@reads("app_id originator", "app request originating pod added", explains=True)
def _originator(at: Place, f: ShimFields, context: Context) -> SawNote:
    return SawNote(*at, f.originator, f.app_id, topic=Topic.ORIGINATOR, says="this pod began the application")

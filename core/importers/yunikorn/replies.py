"""YuniKorn's replies that have no time of their own: usage, the health check, and the version."""

from typing import Any, Literal

from hindcast.core.errors import InputError
from hindcast.core.importers.source_events import SawReply
from hindcast.core.importers.timeline.objects import note_version
from hindcast.core.importers.timeline.state import ImportState, handles
from hindcast.core.importers.wrappers.documents import convert
from hindcast.core.importers.yunikorn.dumps import version_in
from hindcast.core.importers.yunikorn.health import SawHealthReply
from hindcast.core.importers.yunikorn.usage_audit import SawUsage
from hindcast.core.text.wording import plural
from hindcast.core.yunikorn.wire import ClusterInfo, HealthReply, UsageTracker


class SawVersion(SawReply):
    version: str


@handles(SawVersion)
def version_replied(importer: ImportState, seen: SawVersion) -> None:
    note_version(importer, seen, seen.version)


def read_usage(reply: Any, origin: str, at_ns: int = 0) -> list[SawUsage]:
    """Of all users or groups, or of one. Here and below, a time of 0 is to be filled in."""
    trackers = convert(_as_list(reply), list[UsageTracker], origin, "the usage")
    if not all(tracker.user_name or tracker.group_name for tracker in trackers):
        raise InputError(f"{origin}: the usage is malformed: an entry names neither a user nor a group.")
    if not trackers:
        return []
    scope: Literal["user", "group"] = "user" if trackers[0].user_name else "group"
    return [SawUsage(at_ns, origin, f"the usage of {plural(len(trackers), scope)}", scope, trackers)]


def read_health(reply: Any, origin: str, at_ns: int = 0) -> list[SawHealthReply]:
    checks = convert(reply, HealthReply, origin, "the health check").health_checks or []
    failed = "; ".join(f"{check.name}: {check.diagnosis_message}" for check in checks if not check.succeeded)
    return [SawHealthReply(at_ns, origin, failed or "the health check passes", checks)]


def read_clusters(reply: Any, origin: str, at_ns: int = 0) -> list[SawVersion]:
    versions = map(
        version_in, convert(_as_list(reply), list[ClusterInfo], origin, "the cluster's description")
    )
    return [SawVersion(at_ns, origin, f"version {version}", version) for version in versions if version][:1]


def _as_list(reply: Any) -> Any:
    return reply if isinstance(reply, list) else [] if reply is None else [reply]

"""Writing down that other evidence contradicts what the scheduler holds, and what such checks share."""

from collections.abc import Container
from dataclasses import dataclass, field

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.timeline.state import ImportState
from hindcast.core.invariants.evidence import subject_of
from hindcast.core.model.events.observations import DisputeRule, PodDisputed
from hindcast.core.model.resources import SECOND_NS, Quantities
from hindcast.core.model.state import Charge, Pod

POD_SETTLE_NS = 300 * SECOND_NS
WORTH_A_MENTION_NS = 10 * SECOND_NS  # a release follows its pod's end within milliseconds
SLOW_NS = 30 * SECOND_NS  # for a bind, or for news of a pod to reach the core


@dataclass
class DumpedPods:
    """What the latest state dump said of pods."""

    in_dump: dict[str, int] = field(default_factory=dict)  # its allocations, with their times
    cached: set[str] = field(default_factory=set)  # the pods in its copy of the shim's cache
    occupied: dict[str, Quantities] = field(default_factory=dict)  # by node, if it has only that sum
    occupied_ns: int = 0


def dispute(importer: ImportState, seen: SourceEvent, event: PodDisputed) -> None:
    """Write it, unless the log already says as much."""
    known = importer.history.checker.tracker.open.get(subject_of(event))
    if known is None or (event.certain and known.certainty != "proven"):
        importer.write(seen, event)


def withdraw(importer: ImportState, seen: SourceEvent, rule: DisputeRule, standing: Container[str]) -> None:
    """Later evidence shows that of the disputes under this rule, only those of these keys or nodes still stand."""
    for subject, violation in list(importer.history.checker.tracker.open.items()):
        key, node = violation.alloc_key or "", None if violation.alloc_key else violation.node_id
        if violation.rule == rule and (key or node or "") not in standing:
            event = PodDisputed(key, "that is no longer so", node=node, rule=rule, withdrawn=True)
            if subject == subject_of(event):
                importer.write(seen, event)


def room_held_for(importer: ImportState, key: str) -> Pod | Charge | None:
    """What takes room on a node under this key."""
    pod, charge = importer.partition.pods.get(key), importer.partition.charges.get(key)
    return pod if pod and pod.phase == "allocated" else charge if charge and charge.spec.foreign else None

"""The signs that the events before a violation show, such as that its pod had reserved another node.

An event proves that something happened. The lack of one proves the opposite only if the log *followed*
the pod or application: it saw it arrive, and has no gap since. A leak that is older than the log has
no such story, so nearly all its circumstances are unknown, and they count neither way.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Event, Record, subjects
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events.observations import Covered, Gap
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import FINISHED, RUNNING

_OF_APPS = (d.AppAdded, d.AppStateChanged, d.AppRemoved)
_OF_NODES = (d.NodeAdded, d.NodeRemoving, d.NodeRemoved)
_Event = TypeVar("_Event", bound=Event)


@dataclass
class Story:
    """What the log says of a violation's pod, application and node, until it was established."""

    violations: Sequence[Violation]
    pod: list[Record]
    app: list[Record]  # its own events, and those of its placeholders
    node: list[Record]
    parent_queues: set[str]
    pod_followed: bool
    app_followed: bool
    restarted: bool | None  # whether the scheduler that has the violation is known to follow another

    def of_pod(self, happened: object) -> bool | None:
        return True if happened else False if self.pod_followed else None

    def of_app(self, happened: object) -> bool | None:
        return True if happened else False if self.app_followed else None


class Chronicle:
    """Collects the stories of some violations in one reading of a log."""

    def __init__(self, records: Iterable[Record], violations: Sequence[Violation]) -> None:
        apps, keys = {v.app_id for v in violations}, {v.alloc_key for v in violations}
        self._records = defaultdict[tuple[str, str, str | None], list[Record]](list)
        self._parent_queues = defaultdict[str, set[str]](set)
        self._gaps: list[int] = []
        self._restarts: list[int] = []
        self._followed: set[int] = set()  # the arrivals that were recorded as they happened
        placeholders, live = set[str | None](), True
        for record in records:
            event = record.event
            app, node, key = subjects(event)
            if key and key in keys:
                self._records["pod", event.partition, key].append(record)
            if app and app in apps:
                if isinstance(event, d.AskAdded | d.PodChanged) and event.placeholder:
                    placeholders.add(key)
                if isinstance(event, _OF_APPS) or key in placeholders:
                    self._records["app", event.partition, app].append(record)
                if live and isinstance(event, d.AppAdded | d.AskAdded):
                    self._followed.add(record.idx)
            if isinstance(event, _OF_NODES):
                self._records["node", event.partition, node].append(record)
            elif isinstance(event, d.QueueSet):
                self._parent_queues[event.partition].add(event.queue.rpartition(".")[0])
            elif isinstance(event, Covered):
                live = bool(event.books)
            elif isinstance(event, Gap):
                self._gaps.append(record.idx)
            elif isinstance(event, d.Started) and event.restart:
                self._restarts.append(record.idx)

    def story(self, violations: Sequence[Violation]) -> Story:
        """Of violations that concern one application, the most telling first."""
        first, last = violations[0], max(v.detected_idx for v in violations)

        def since_arrival(kind: str, name: str | None, arrival: type[Event] | None) -> list[Record]:
            records = [r for r in self._records.get((kind, first.partition, name), ()) if r.idx <= last]
            # A name can be used again.
            arrivals = [n for n, r in enumerate(records) if type(r.event) is arrival and r.idx <= first.idx]
            return records[max(arrivals, default=0) :]

        def followed(records: list[Record]) -> bool:
            arrived = records[0].idx if records else 0
            return arrived in self._followed and not any(arrived < gap <= last for gap in self._gaps)

        pod = since_arrival("pod", first.alloc_key, d.AskAdded)
        app = since_arrival("app", first.app_id, d.AppAdded)
        recovered = any(ask.recovered for ask in _events(pod, d.AskAdded))
        return Story(
            violations,
            pod,
            app,
            since_arrival("node", first.node_id, None),
            self._parent_queues[first.partition],
            followed(pod) and not recovered,
            followed(app),
            any(idx <= last for idx in self._restarts) or None,
        )


def _events(records: list[Record], kind: type[_Event]) -> list[_Event]:
    return [record.event for record in records if isinstance(record.event, kind)]


def _endings(records: list[Record]) -> set[str]:
    return {r.event.reason for r in records if isinstance(r.event, d.Releasing | d.Released)}


def _states(story: Story) -> set[str]:
    return {change.state for change in _events(story.app, d.AppStateChanged)}


def _descriptions(story: Story) -> list[d.AskAdded | d.PodChanged]:
    return [record.event for record in story.pod if isinstance(record.event, d.AskAdded | d.PodChanged)]


def _is_gang(story: Story) -> bool | None:
    declared = any(app.placeholder_ask for app in _events(story.app, d.AppAdded))
    return story.of_app(declared or any(not isinstance(record.event, _OF_APPS) for record in story.app))


def _reserved_elsewhere(story: Story) -> bool | None:
    reserved = {event.node for event in _events(story.pod, d.Reserved)}
    placed = {event.node for event in _events(story.pod, d.Allocated)} | {story.violations[0].node_id}
    if reserved and placed != {None}:
        return len(reserved | placed - {None}) > 1
    return story.of_pod(False)


def _ended_as_placed(story: Story) -> bool | None:
    placed = [r.at_ns for r in story.pod if isinstance(r.event, d.Allocated | d.NodeCharged | d.Proposed)]
    if not (placed and story.pod_followed):
        return None
    ends = (d.Released, d.AskRemoved, d.ProposalDropped, d.AppRemoved)
    ended = [
        r.at_ns
        for r in (*story.pod, *(r for r in story.app if isinstance(r.event, _OF_APPS)))
        if isinstance(r.event, ends)
    ]
    return min(ended) - placed[-1] <= SECOND_NS if ended else None


def _only_on_parents(story: Story) -> bool | None:
    queues = {v.queue for v in story.violations if (v.book or "").startswith("queue.")}
    return queues <= story.parent_queues if queues and story.parent_queues else None


def _has_healed(story: Story) -> bool:
    return all(v.healed_idx is not None and v.healed_by is None for v in story.violations)


class Circumstance(NamedTuple):
    holds: Callable[[Story], bool | None]
    claim: str  # completes "The log does not show whether ..."
    denial: str


CIRCUMSTANCES = {
    "placeholder": Circumstance(
        lambda s: s.of_pod(any(pod.placeholder for pod in _descriptions(s))),
        "the pod is a placeholder",
        "the pod is no placeholder",
    ),
    "gang": Circumstance(_is_gang, "the application is a gang", "the application is no gang"),
    "gang timed out": Circumstance(
        lambda s: s.of_app("TIMEOUT" in _endings(s.app) or _states(s) & {"Failing", "Resuming"}),
        "the gang timed out",
        "the gang did not time out",
    ),
    "replaced": Circumstance(
        lambda s: s.of_app("PLACEHOLDER_REPLACED" in _endings(s.app) or _events(s.pod, d.SwapStarted)),
        "a placeholder of the application was being replaced",
        "no placeholder of the application was replaced",
    ),
    "bind failed": Circumstance(
        lambda s: True if _events(s.pod + s.app, d.RolledBack) else None,  # older releases log no rollback
        "a bind failed",
        "no bind failed",
    ),
    "preempted": Circumstance(
        lambda s: s.of_pod("PREEMPTED_BY_SCHEDULER" in _endings(s.pod)),
        "the pod was preempted",
        "the pod was not preempted",
    ),
    "reserved": Circumstance(
        lambda s: s.of_pod(_events(s.pod, d.Reserved)),
        "the pod had reserved a node",
        "the pod had reserved no node",
    ),
    "reserved elsewhere": Circumstance(
        _reserved_elsewhere,
        "the pod had reserved one node and was placed on another",
        "the pod had reserved no other node",
    ),
    "required node": Circumstance(
        lambda s: s.of_pod(any(pod.required_node for pod in _descriptions(s))),
        "the pod requires one node, as a DaemonSet's does",
        "the pod requires no particular node",
    ),
    "ended as placed": Circumstance(
        _ended_as_placed,
        "the pod ended within a second of its placement",
        "the pod ran for more than a second",
    ),
    "app ran": Circumstance(
        lambda s: s.of_app(_states(s) & RUNNING),
        "the application had been running",
        "the application never ran",
    ),
    "app ended": Circumstance(
        lambda s: s.of_app(_states(s) & {*FINISHED, "Completing"} or _events(s.app, d.AppRemoved)),
        "the application had ended, or was ending",
        "the application had not ended",
    ),
    "node removed": Circumstance(
        lambda s: any(not isinstance(record.event, d.NodeAdded) for record in s.node) or None,
        "the node had been removed",
        "the node was never removed",
    ),
    "restarted": Circumstance(
        lambda s: s.restarted, "the scheduler had restarted", "the scheduler had not restarted"
    ),
    "only parent queues": Circumstance(
        _only_on_parents, "only parent queues are wrong", "a leaf queue is wrong too"
    ),
    "healed": Circumstance(_has_healed, "it healed by itself", "it did not heal by itself"),
}


def describe_circumstance(name: str, present: bool | None) -> str:
    circumstance = CIRCUMSTANCES[name]
    if present is None:
        return f"The log does not show whether {circumstance.claim}."
    text = circumstance.claim if present else circumstance.denial
    return f"{text[0].upper()}{text[1:]}."

"""Why a YARN application stays ACCEPTED, and what a ResourceManager's log cannot tell.

An application is ACCEPTED until its master has registered. For that its queue must activate it, a node
must take the master's container, and the master must start. No request is logged, so the master's size
is unknown, and the answer rests on what the queue said and on the containers that are known to run.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from hindcast.core.explain.answers import Reason, Remark, WaitingAsk, WaitingReason
from hindcast.core.explain.blocked import is_waiting
from hindcast.core.explain.context import ExplainContext, sizes_are_known
from hindcast.core.explain.phrases import MOST_NAMED, some
from hindcast.core.importers.yarn.layouts import LINE
from hindcast.core.model.events import Record
from hindcast.core.model.events.notes import MasterNote, Topic
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.state import FINISHED, App, Partition
from hindcast.core.text.wording import plural, quantities, quantity

_CAPACITY = "yarn.scheduler.capacity"
_Answer = tuple[WaitingReason, Reason]


class _Note(NamedTuple):
    says: str
    node: str | None
    record: Record


def waits_for_master(context: ExplainContext, app: App) -> bool:
    """Not if it is only known to be at least ACCEPTED, or has a reservation, which has its own reason."""
    is_known = app.spec.queue is not None or app.state_since_ns > app.added_ns
    return (
        context.is_yarn
        and app.state == "Accepted"
        and is_known
        and not any(map(is_waiting, app.pods.values()))
    )


def wait_of(context: ExplainContext, app: App) -> WaitingAsk:
    notes = _notes(context, app.id, Topic.MASTER)[:1]
    reason, told = _answer(context, app, notes[0].says if notes else "")
    details = list(told.details)
    if reason == "unknown":
        details.append(
            f"While it waits, the diagnostics of `yarn application -status {app.id}` name the cause."
        )
    if failed := _notes(context, app.id, Topic.ATTEMPT_FAILED):
        details.append(f"{plural(len(failed), 'attempt')} failed before; in the last, {failed[0].says}.")
    return WaitingAsk(
        key=app.id,
        app=app.id,
        resources={},
        asks=1,
        asked_idx=app.idx,
        waited_ns=context.state.now_ns - app.state_since_ns,
        reasons=[replace(told, details=details)],
        preemption=None,
        source_said=[_quoted(note.record) for note in notes],
        reason=reason,
    )


def _notes(context: ExplainContext, app: str, topic: Topic) -> list[_Note]:
    """Newest first. Those on no application are under the empty name."""
    return [
        _Note(record.event.text, record.event.node, record)
        for record in context.notes_on(app)
        if isinstance(record.event, Noted) and record.event.topic == topic
    ]


def _quoted(record: Record) -> Remark:
    line = LINE.match(record.source or "")
    return Remark(record.idx, record.at_ns, record.origin, line["message"] if line else record.source or "")


def _answer(context: ExplainContext, app: App, said: str) -> _Answer:
    if said == MasterNote.UNMANAGED:
        text = (
            "Its master is unmanaged: its client starts that outside the cluster, and it has not registered."
        )
        return "master_starting", Reason("no-master", text)
    if app.pods or _unlogged_since(context, app):
        return "master_starting", _starting(app)
    if (app.queue, said) not in context.unplaced_masters:  # thousands may wait alike
        context.unplaced_masters[app.queue, said] = _why_unplaced(context, app, said)
    return context.unplaced_masters[app.queue, said]


def _why_unplaced(context: ExplainContext, app: App, said: str) -> _Answer:
    nodes = app.partition.nodes
    all_are_known = context.state.unbroken or (said == MasterNote.EMPTY_CLUSTER and not nodes)
    if all_are_known and not any(node.schedulable for node in nodes.values()):
        return "no_nodes", _no_nodes(context)
    if said == MasterNote.PARALLEL_LIMIT:
        text = "Its queue, a queue above that, or its user runs as many applications as it may."
        details = [f"The setting is max-parallel-apps, under {_CAPACITY}.QUEUE or {_CAPACITY}.user.USER."]
        return "max_applications", Reason("application-limit", text, details, "max-parallel-apps", app.queue)
    if said not in ("", MasterNote.ACTIVATED):
        return "master_limit", _master_limit(app, said)
    return _no_container(context, app)


def _unlogged_since(context: ExplainContext, app: App) -> bool:
    """Whether its present attempt was given a container that the log leaves out."""
    given = _notes(context, app.id, Topic.CONTAINERS_UNLOGGED)
    failed = _notes(context, app.id, Topic.ATTEMPT_FAILED)
    return bool(given) and (not failed or failed[0].record.idx < given[0].record.idx)


def _starting(app: App) -> Reason:
    master = max(app.pods.values(), key=lambda pod: pod.placed_idx, default=None)
    where = f", {master.key}{f' on {master.node}' if master.node else ''}," if master else ","
    details = [
        "It may be fetching its files, or unable to reach the ResourceManager.",
        f"Its own log tells which: yarn logs -applicationId {app.id} -am -1",
    ]
    return Reason("no-master", f"Its master has a container{where} but has not registered.", details)


def _no_nodes(context: ExplainContext) -> Reason:
    losses = {note.node: note.says for note in reversed(_notes(context, "", Topic.NODE_LOST)[:MOST_NAMED])}
    details = [
        *(f"The ResourceManager said: {note.says}" for note in _notes(context, "", Topic.NODE_REFUSED)[:1]),
        *(f"{node} left, because {why}." for node, why in losses.items()),
        "`yarn node -list -all` shows those that are unhealthy or lost. A NodeManager's log says why.",
    ]
    text = "No node can take its master: none has registered, or all have left or are leaving."
    return Reason("no-node", text, details)


def _master_limit(app: App, said: str) -> Reason:
    queue = app.queue or "QUEUE"
    whose = {MasterNote.QUEUE_LIMIT.value: "the queue's", MasterNote.USER_LIMIT.value: "the user's"}.get(said)
    whose = whose or "the queue's or the user's"
    text = f"Its queue has not activated it: with its application master, {whose} limit on masters would be exceeded."
    others = [other for other in app.partition.apps.values() if other.queue == app.queue and other.pods]
    masters = sum(min(other.pods.values(), key=lambda pod: pod.idx).size for other in others)
    details = [
        f"It is activated when a master ends, or if {_CAPACITY}.{queue}.maximum-am-resource-percent is raised.",
        "That is 0.1 of the queue by default, and a user's part of it follows user-limit-factor.",
    ]
    if others:
        size = quantities(app.partition.units.unpack(masters))
        details.insert(0, f"The masters of {some([other.id for other in others])} run there, with {size}.")
    return Reason("no-master", text, details, "maximum-am-resource-percent", app.queue)


def _no_container(context: ExplainContext, app: App) -> _Answer:
    partition, units = app.partition, app.partition.units
    sizes = [units.get(pod.size, "memory") for pod in partition.pods.values() if pod.phase == "allocated"]
    nodes = [node for node in partition.nodes.values() if node.schedulable]
    details = []
    if context.state.unbroken and sizes_are_known(partition):
        # Containers whose node is unknown are somewhere, so they count against the cluster's total.
        in_all = units.get(partition.capacity, "memory") - sum(sizes)
        on_one = max(units.get(node.size - node.allocated.recorded, "memory") for node in nodes)
        room = max(0, min(in_all, on_one))
        if sizes and room < min(sizes):
            text = f"The cluster is full: no node has more than {quantity('memory', room)} free"
            text += ", and every container that runs is larger than that." if room else "."
            return "no_room", Reason("cluster-full", text)
        details.append(
            f"At most {quantity('memory', room)} is free on any one node. Its master's size is not logged."
        )
    details += [
        "Its queue's maximum, its user's limit or a node label may hold it. None of them is logged at INFO.",
        "Nor are the FairScheduler's maxAMShare and maxRunningApps, which would hold it too.",
    ]
    leaks = context.leaks_in(app.queue_books("allocated"))
    text = "It may run, but no node has taken its master's container, and the log does not say why."
    return "unknown", Reason("unknown", text, details, violations=list(leaks))


def _lacks_containers(context: ExplainContext, partition: Partition) -> bool:
    apps = (app for app in partition.apps.values() if app.state not in FINISHED)
    return any(_notes(context, app.id, Topic.CONTAINERS_UNLOGGED) for app in apps)


def _without_node(partition: Partition) -> list[str]:
    return [pod.key for pod in partition.pods.values() if pod.phase == "allocated" and pod.node is None]


def may_hold_more(context: ExplainContext, partition: Partition, is_node: bool) -> bool:
    """Whether a node or a queue may have containers besides those that are known to be its own."""
    return context.is_yarn and (
        not context.state.unbroken
        or _lacks_containers(context, partition)
        or (is_node and bool(_without_node(partition)))
    )


def blind_spots(context: ExplainContext, partition: Partition, waits: bool) -> Iterator[str]:
    if unplaced := _without_node(partition):
        yield (
            f"The node of {plural(len(unplaced), 'container')} ({some(unplaced)}): Hadoop 2.9, and the "
            "FairScheduler from then on, log it only at DEBUG."
        )
    if _lacks_containers(context, partition):
        yield (
            "Some containers, because no line gives their size. If the ResourceManager writes its audit "
            "lines to another file, such as rm-audit.log, import that too."
        )
    if waits:
        yield "What applications ask for, and the queues' limits: a ResourceManager logs no requests."

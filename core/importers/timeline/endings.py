"""Writing down that an ask, an allocation, an application or a node has ended."""

from typing import get_args

from hindcast.core.importers.source_events import (
    NODE_REMOVED,
    STOPPED,
    USER_BOOK,
    PodEvent,
    SawReleased,
    SawSnapshot,
    SourceEvent,
)
from hindcast.core.importers.timeline.memory import Departure, LogPosition, Orphan
from hindcast.core.importers.timeline.state import DUMP, ImportState
from hindcast.core.importers.timeline.usage import take_credit
from hindcast.core.model.events.base import Posting, Scope, Termination
from hindcast.core.model.events.decisions import (
    AppRemoved,
    AskRemoved,
    NodeRefunded,
    NodeRemoved,
    NodeRemoving,
    Released,
    SwapCancelled,
)
from hindcast.core.model.events.observations import Observed, Posted
from hindcast.core.model.state import FINISHED, App, Pod

_SCOPES: tuple[Scope, ...] = get_args(Scope)
# Copies, because msgspec omits a default by identity, and what is stored must not depend on where a
# source's text came from.
_TERMINATIONS: dict[str, Termination] = {name: name.encode().decode() for name in get_args(Termination)}


def termination(reason: str) -> Termination:
    return _TERMINATIONS.get(reason, "UNKNOWN_TERMINATION_TYPE")


def release_event(
    importer: ImportState, seen: SourceEvent, pod: Pod, reason: str, *, node_too: bool = True
) -> Released:
    """The release, posted to the books that were seen to follow it."""
    app, key, size = pod.app, pod.spec.key, pod.spec.resources
    missed: tuple[Scope, ...] = ()
    by_dump = isinstance(seen, SawSnapshot)
    if not node_too and pod.node in importer.partition.nodes:
        missed = ("node",)
        with_app = app.id in importer.removals.apps or app.id == importer.removals.raced_app
        orphan = Orphan(key, app.id, pod.node or "", size, app.queue, importer.state.idx + 1, with_app)
        importer.orphans.add(orphan)
    if USER_BOOK in importer.state.covered and not by_dump and not take_credit(importer, app, size):
        missed += ("user",)
        if app.id in importer.removals.apps:
            importer.users.owing = app.user, app.queue
    named = isinstance(seen, PodEvent) and seen.node == pod.node and seen.app == app.id
    if not (named or by_dump):  # a dump must know that these two were busy
        importer.recent.add(SawReleased(seen.at_ns, seen.origin, "", key, app.id, pod.node or ""))
    departure = Departure(
        importer.state.idx + 1, seen.at_ns, pod.spec, pod.node, reason == NODE_REMOVED, by_dump
    )
    importer.departed.pods.put(key, departure)
    ended = termination(reason or pod.releasing or STOPPED)
    if missed:
        return Released(key, app.id, pod.node, ended, postings=tuple(x for x in _SCOPES if x not in missed))
    return Released(key, app.id, pod.node, ended)


def release(
    importer: ImportState, seen: SourceEvent, pod: Pod, reason: str, *, node_too: bool = True
) -> None:
    app, node = pod.app, pod.node
    if reason == NODE_REMOVED and node:
        begin_node_removal(importer, seen, node)
    if pod.partner and (real := app.pods.get(pod.partner)) and real.phase == "replacing":
        importer.write(seen, SwapCancelled(real.key, app.id))
    importer.write(seen, release_event(importer, seen, pod, reason, node_too=node_too))
    if node in importer.removals.nodes and node not in importer.partition.placed:
        remove_node(importer, importer.removals.nodes.pop(node), node)
    if app.id in importer.removals.apps and not holds_allocations(app):
        remove_app(importer, importer.removals.apps[app.id], app)


def holds_allocations(app: App) -> bool:
    return bool(app.allocated.recorded or app.placeholder.recorded)


def end_pod(importer: ImportState, seen: SourceEvent, pod: Pod, reason: str = "") -> None:
    if pod.gone:
        return
    if pod.phase == "allocated":
        release(importer, seen, pod, reason)
    else:
        importer.write(seen, AskRemoved(pod.key, pod.app.id, termination(reason or STOPPED)))


def refund(importer: ImportState, seen: SourceEvent, key: str) -> None:
    if charge := importer.partition.charges.get(key):
        importer.write(seen, NodeRefunded(key, charge.spec.node, charge.spec.app))
        if charge.spec.foreign:
            by_dump = isinstance(seen, SawSnapshot)
            importer.departed.foreign.put(key, Departure(importer.state.idx, seen.at_ns, by_dump=by_dump))


def credit_orphan(importer: ImportState, key: str) -> Posted | None:
    """The node's side of a release whose application's side is written already."""
    orphan = importer.orphans.on_nodes.pop(key, None)
    if orphan is None:
        return None
    importer.orphans.ever.pop(key, None)
    amount = {name: -value for name, value in orphan.size.items()}
    posting = Posting("node", orphan.node, "allocated", amount, key=key, app=orphan.app)
    return Posted((posting,), orphan.app, orphan.node, key)


def refute_orphan(importer: ImportState, key: str) -> Observed | None:
    """A dump shows that the orphan is none, so the record of its node's side was lost."""
    credit = credit_orphan(importer, key)
    return Observed(DUMP, postings=credit.postings, node=credit.node) if credit else None


def note_app_ending(importer: ImportState, seen: SourceEvent, app: App) -> None:
    """Only a dump shows whether its slots came back; it will want to know when they should have."""
    if app.state not in FINISHED:
        importer.departed.app_ends.put(app.id, LogPosition(importer.state.idx + 1, seen.at_ns))


def remove_app(importer: ImportState, seen: SourceEvent, app: App) -> None:
    importer.removals.apps.pop(app.id, None)
    if app.pods:
        raced = app.id == importer.removals.raced_app
        for pod in list(app.pods.values()):
            if raced and pod.phase == "allocated" and not pod.gone:
                release(importer, seen, pod, STOPPED, node_too=False)
            end_pod(importer, seen, pod, STOPPED)
    note_app_ending(importer, seen, app)
    importer.departed.apps.put(app.id, app.queue)
    importer.write(seen, AppRemoved(app.id))


def begin_node_removal(importer: ImportState, seen: SourceEvent, name: str) -> None:
    node = importer.partition.nodes.get(name)
    if node and node.removing_idx is None:
        importer.write(seen, NodeRemoving(name))


def remove_node(importer: ImportState, seen: SourceEvent, name: str) -> None:
    importer.departed.nodes.put(name, None)
    importer.trust.whole_nodes.pop(name, None)
    if name in importer.partition.nodes:
        importer.orphans.on_nodes = {
            key: orphan for key, orphan in importer.orphans.on_nodes.items() if orphan.node != name
        }
        importer.write(seen, NodeRemoved(name))

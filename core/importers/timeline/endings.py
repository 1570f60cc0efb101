"""Writing down that an ask, an allocation, an application or a node has ended."""

from typing import cast, get_args

from hindcast.core.importers.source_events import NODE_REMOVED, STOPPED, Saw, Sighting
from hindcast.core.importers.timeline.scribe import DUMP, Orphan, Scribe
from hindcast.core.importers.timeline.usage import USER_ALLOCATED, take_credit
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
from hindcast.core.model.state import App, Pod

NODE_ALLOCATED = "node.allocated"
_SCOPES: tuple[Scope, ...] = get_args(Scope)
_TERMINATIONS = frozenset(get_args(Termination))


def termination(reason: str) -> Termination:
    return cast(Termination, reason if reason in _TERMINATIONS else "UNKNOWN_TERMINATION_TYPE")


def release_event(scribe: Scribe, s: Sighting, pod: Pod, reason: str, *, node_too: bool = True) -> Released:
    """The release, posted to the books that were seen to follow it."""
    app, key, size = pod.app, pod.spec.key, pod.spec.resources
    missed: tuple[Scope, ...] = ()
    if not node_too and pod.node in scribe.partition.nodes:
        missed = ("node",)
        with_app = app.id in scribe.leaving_apps or app.id == scribe.raced_app
        orphan = Orphan(key, app.id, pod.node or "", size, app.queue, scribe.state.idx + 1, with_app)
        scribe.orphans[key] = scribe.unconfirmed[key] = orphan
    if (
        USER_ALLOCATED in scribe.state.covered
        and s.saw is not Saw.DUMP
        and not take_credit(scribe, app, size)
    ):
        missed += ("user",)
        if app.id in scribe.leaving_apps:
            scribe.owing = app.user, app.queue
    if (pod.node != s.node or app.id != s.app) and s.saw is not Saw.DUMP:
        scribe.recent.append(Sighting(Saw.RELEASED, s.at_ns, s.origin, "", app.id, key, pod.node or ""))
    scribe.released.put(key, (pod.spec, s.at_ns))
    ended = termination(reason or pod.releasing or STOPPED)
    if missed:
        return Released(key, app.id, pod.node, ended, postings=tuple(x for x in _SCOPES if x not in missed))
    return Released(key, app.id, pod.node, ended)


def release(scribe: Scribe, s: Sighting, pod: Pod, reason: str, *, node_too: bool = True) -> None:
    app, node = pod.app, pod.node
    if reason == NODE_REMOVED and node:
        begin_node_removal(scribe, s, node)
    if pod.partner and (real := app.pods.get(pod.partner)) and real.phase == "replacing":
        scribe.write(s, SwapCancelled(real.key, app.id))
    scribe.write(s, release_event(scribe, s, pod, reason, node_too=node_too))
    if node in scribe.leaving_nodes and node not in scribe.partition.placed:
        remove_node(scribe, scribe.leaving_nodes.pop(node), node)
    if app.id in scribe.leaving_apps and not holds_allocations(app):
        remove_app(scribe, scribe.leaving_apps[app.id], app)


def holds_allocations(app: App) -> bool:
    return bool(app.allocated.recorded or app.placeholder.recorded)


def end_pod(scribe: Scribe, s: Sighting, pod: Pod, reason: str = "") -> None:
    if pod.gone:
        return
    if pod.phase == "allocated":
        release(scribe, s, pod, reason)
    else:
        scribe.write(s, AskRemoved(pod.key, pod.app.id, termination(reason or STOPPED)))


def refund(scribe: Scribe, s: Sighting, key: str) -> None:
    if charge := scribe.partition.charges.get(key):
        scribe.write(s, NodeRefunded(key, charge.spec.node, charge.spec.app))


def credit_orphan(scribe: Scribe, key: str) -> Posted | None:
    """The node's side of a release whose application's side is written already."""
    orphan = scribe.orphans.pop(key, None)
    if orphan is None:
        return None
    scribe.unconfirmed.pop(key, None)
    amount = {name: -value for name, value in orphan.size.items()}
    posting = Posting("node", orphan.node, "allocated", amount, key=key, app=orphan.app)
    return Posted((posting,), orphan.app, orphan.node, key)


def refute_orphan(scribe: Scribe, key: str) -> Observed | None:
    """A dump shows that the orphan is none, so the record of its node's side was lost."""
    credit = credit_orphan(scribe, key)
    return Observed(DUMP, postings=credit.postings, node=credit.node) if credit else None


def note_slot_ending(scribe: Scribe, s: Sighting, app: App) -> None:
    """Only a dump shows whether the slot came back; it will want to know when it should have."""
    if app.holds_slot:
        scribe.slot_endings.put(app.id, (scribe.state.idx + 1, s.at_ns))


def remove_app(scribe: Scribe, s: Sighting, app: App) -> None:
    scribe.leaving_apps.pop(app.id, None)
    if app.pods:
        raced = app.id == scribe.raced_app
        for pod in list(app.pods.values()):
            if raced and pod.phase == "allocated" and not pod.gone:
                release(scribe, s, pod, STOPPED, node_too=False)
            end_pod(scribe, s, pod, STOPPED)
    note_slot_ending(scribe, s, app)
    scribe.gone_apps.put(app.id, app.queue)
    scribe.write(s, AppRemoved(app.id))


def begin_node_removal(scribe: Scribe, s: Sighting, name: str) -> None:
    node = scribe.partition.nodes.get(name)
    if node and node.removing_idx is None:
        scribe.write(s, NodeRemoving(name))


def remove_node(scribe: Scribe, s: Sighting, name: str) -> None:
    scribe.gone_nodes.put(name, None)
    scribe.whole_nodes.discard(name)
    if name in scribe.partition.nodes:
        scribe.orphans = {key: orphan for key, orphan in scribe.orphans.items() if orphan.node != name}
        scribe.write(s, NodeRemoved(name))

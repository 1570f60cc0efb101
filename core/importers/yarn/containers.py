"""YARN's containers, and the totals that a node prints with each one that it takes or lets go.

A node prints under its own lock, so its totals are exact at that line and need no settling. Only one
thing may overtake them: a container's end is logged first, and reaches the node a moment later. So a
total must be the containers known to be on the node, plus some of those that have just ended. From
Hadoop 2.8 on, a running container that is killed or released stays until its NodeManager reports it gone.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from hindcast.core.importers.source_events import NODE_BOOK, STOPPED, SawAllocated, SawAsk, SourceEvent
from hindcast.core.importers.timeline.allocations import allocated
from hindcast.core.importers.timeline.apps import asked
from hindcast.core.importers.timeline.endings import release
from hindcast.core.importers.timeline.memory import Latest
from hindcast.core.importers.timeline.objects import ensure_node
from hindcast.core.importers.timeline.state import ImportState, handles
from hindcast.core.importers.yarn import queue_totals
from hindcast.core.importers.yarn.node_accounts import NOTHING, Ended, Load, NodeAccount
from hindcast.core.importers.yarn.overdue import when_overdue
from hindcast.core.importers.yarn.source_events import (
    NodeTotalsEvent,
    SawContainerEnded,
    SawContainerFreed,
    SawContainerGone,
    SawContainerGranted,
    SawContainerLocated,
    SawContainerPlaced,
    SawContainerResized,
)
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.decisions import PodChanged
from hindcast.core.model.events.observations import Observed, Reading
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import Pod

_SOURCE = "node totals"


@dataclass
class YarnMemory:
    accounts: dict[str, NodeAccount] = field(default_factory=dict)
    unplaced: dict[str, SawContainerGranted] = field(default_factory=dict)  # no node has taken them yet
    awaited: Latest[NodeAccount] = field(default_factory=Latest)  # by the container that its node keeps


def _account(importer: ImportState, seen: SourceEvent, name: str) -> NodeAccount | None:
    if (node := ensure_node(importer, seen, name)) is None:
        return None
    account = importer.part(YarnMemory).accounts.get(name)
    if account is None or account.node is not node or account.after_idx != importer.trust.doubtful_idx:
        hidden = NOTHING if name in importer.trust.whole_nodes else None
        account = NodeAccount(
            node,
            importer.state.units,
            importer.trust.doubtful_idx,
            hidden,
            _load(importer, node.capacity).amount,
        )
        importer.part(YarnMemory).accounts[name] = account
    return account


def _load(importer: ImportState, size: Quantities | None, count: int = 1) -> Load:
    return Load(count, importer.state.units.pack(size or {}))


def _is_followed(importer: ImportState, pod: Pod | None) -> bool:
    """One from before a gap may have ended in it, and counts among the hidden."""
    return pod is not None and pod.phase == "allocated" and pod.placed_idx > importer.trust.doubtful_idx


def _surplus(importer: ImportState, seen: NodeTotalsEvent) -> Load:
    """What the line's totals hold beyond the containers known to be on its node."""
    totals = seen.totals
    sizes = [
        pod.size
        for pod in importer.partition.placed.get(seen.node, {}).values()
        if _is_followed(importer, pod)
    ]
    return _load(importer, totals.used, totals.count) - Load(len(sizes), sum(sizes))


@handles(SawContainerGranted)
def granted(importer: ImportState, seen: SawContainerGranted) -> None:
    if seen.key in importer.partition.pods or seen.key in importer.departed.pods:
        return
    if seen.node_will_say:
        importer.part(YarnMemory).unplaced[seen.key] = seen
        when_overdue(importer, seen, partial(_suspect_unplaced, importer, seen))
    else:
        _place(importer, seen)
        # Any node may have it, should nodes begin to print their totals.
        importer.trust.whole_nodes.clear()
        for account in importer.part(YarnMemory).accounts.values():
            account.hidden = None


def _suspect_unplaced(importer: ImportState, seen: SawContainerGranted, certain: bool) -> None:
    """The application was given a container that no node took."""
    if importer.part(YarnMemory).unplaced.pop(seen.key, None) and seen.app in importer.partition.apps:
        given = Posting("app", seen.app, "allocated", seen.size or {}, key=seen.key, app=seen.app)
        importer.write(seen, Observed("audit line", postings=(given,), certain=certain, momentary=True))


def _place(importer: ImportState, seen: SawContainerGranted | SawContainerPlaced) -> None:
    # Without an ask, it would pass for one that was placed before the log began.
    asked(importer, SawAsk(*seen.place, seen.key, seen.app, size=seen.size))
    allocated(importer, SawAllocated(*seen.place, seen.key, seen.app, seen.node, seen.size))
    if pod := importer.partition.pods.get(seen.key):
        queue_totals.note_placement(importer, pod)


@handles(SawContainerLocated)
def located(importer: ImportState, seen: SawContainerLocated) -> None:
    pod = importer.partition.pods.get(seen.key)
    if pod and pod.phase == "allocated" and pod.node is None and ensure_node(importer, seen, seen.node):
        importer.write(seen, PodChanged(seen.key, pod.app.id, node=seen.node))


@handles(SawContainerPlaced)
def placed(importer: ImportState, seen: SawContainerPlaced) -> None:
    importer.part(YarnMemory).unplaced.pop(seen.key, None)
    if (account := _account(importer, seen, seen.node)) is None:
        return
    # An opportunistic container has no line of its application's before it, and is left out of the totals.
    if (
        seen.granted
        or not seen.totals.comparable
        or not account.explains(_surplus(importer, seen) - account.suspected)
    ):
        _place(importer, seen)
        if not _is_followed(importer, importer.partition.pods.get(seen.key)):
            account.hidden = None  # an earlier import has it, or its application is gone
    _compare(importer, seen, account, _surplus(importer, seen))


@handles(SawContainerResized)
def resized(importer: ImportState, seen: SawContainerResized) -> None:
    if (account := _account(importer, seen, seen.node)) is None:
        return
    if pod := importer.partition.pods.get(seen.key):
        size = importer.state.units.unpack(pod.size + _load(importer, seen.size).amount)
        importer.write(seen, PodChanged(seen.key, pod.app.id, size))
    if not _is_followed(importer, pod):
        account.hidden = None
    _compare(importer, seen, account, _surplus(importer, seen))


@handles(SawContainerEnded)
def ended(importer: ImportState, seen: SawContainerEnded) -> None:
    if unplaced := importer.part(YarnMemory).unplaced.get(seen.key):
        _suspect_unplaced(importer, unplaced, certain=True)
    pod = importer.partition.pods.get(seen.key)
    if pod is None or pod.phase != "allocated":
        return
    account = _account(importer, seen, pod.node or "") if _is_followed(importer, pod) else None
    queue_totals.note_end(importer, seen, pod)
    release(importer, seen, pod, seen.termination)
    if account is None:
        return
    account.ended[seen.key] = Ended(seen, Load(1, pod.size), importer.state.idx)
    if seen.awaits_node:
        importer.part(YarnMemory).awaited.put(seen.key, account)
    else:
        when_overdue(importer, seen, partial(_give_up_on, importer, account, seen.key))


@handles(SawContainerGone)
def reported_gone(importer: ImportState, seen: SawContainerGone) -> None:
    if account := importer.part(YarnMemory).awaited.pop(seen.key, None):
        when_overdue(importer, seen, partial(_give_up_on, importer, account, seen.key))


def _give_up_on(importer: ImportState, account: NodeAccount, key: str, certain: bool) -> None:
    if key not in account.ended or account.node.gone:
        return
    if NODE_BOOK in importer.state.covered:
        _suspect_orphans(importer, account.ended[key].seen, account, [key], certain)
    else:
        account.ended[key].overdue = True


@handles(SawContainerFreed)
def freed(importer: ImportState, seen: SawContainerFreed) -> None:
    if (account := _account(importer, seen, seen.node)) is None:
        return
    pod = importer.partition.pods.get(seen.key)
    if seen.key in account.orphans:
        _withdraw_orphans(importer, seen, account, [seen.key])
    elif not account.ended.pop(seen.key, None) and not _is_followed(importer, pod):
        _compare(
            importer, seen, account, _surplus(importer, seen) + _load(importer, seen.size)
        )  # as it was just before
    if pod and pod.phase == "allocated":
        release(importer, seen, pod, STOPPED)
    _compare(importer, seen, account, _surplus(importer, seen))


def _listing(importer: ImportState, account: NodeAccount, end: Ended, sign: int) -> Posting:
    node, seen, size = account.node.id, end.seen, importer.state.units.unpack(sign * end.load.amount)
    return Posting("node", node, "allocated", size, key=seen.key, app=seen.app, node=node, cause_idx=end.idx)


def _suspect_orphans(
    importer: ImportState, seen: SourceEvent, account: NodeAccount, keys: Iterable[str], certain: bool
) -> None:
    for key in keys:
        end = account.orphans[key] = account.ended.pop(key)
        kept = _listing(importer, account, end, 1)
        importer.write(seen, Observed(_SOURCE, postings=(kept,), certain=certain, node=account.node.id))


def _withdraw_orphans(
    importer: ImportState, seen: SourceEvent, account: NodeAccount, keys: Iterable[str]
) -> None:
    """The node has let go after all, which leaves a suspicion and no more."""
    for key in keys:
        gone = _listing(importer, account, account.orphans.pop(key), -1)
        importer.write(seen, Observed(_SOURCE, postings=(gone,), certain=False, node=account.node.id))


def _compare(importer: ImportState, seen: NodeTotalsEvent, account: NodeAccount, surplus: Load) -> None:
    totals = seen.totals
    if not totals.comparable:
        account.hidden = None
        return
    releases_logged = NODE_BOOK in importer.state.covered
    # Used and available add up to the same capacity, whichever containers the node has.
    capacity = _load(importer, totals.used).amount + _load(importer, totals.available).amount
    misprinted, account.capacity = capacity - (account.capacity or capacity), capacity

    rest, difference, certain = surplus - account.suspected, account.difference, True
    if account.explains(rest + difference):
        rest, difference = rest + difference, NOTHING
    elif account.explains(rest):
        pass
    elif account.orphans and account.explains(surplus - difference):
        _withdraw_orphans(importer, seen, account, list(account.orphans))
        rest = surplus - difference
    elif key := account.only_overdue(rest):
        _suspect_orphans(importer, seen, account, [key], certain=True)
        rest = NOTHING
    else:
        unexplained = account.unexplained(rest, all_ended=releases_logged)
        if misprinted and account.explains(rest - Load(0, misprinted)):
            unexplained = Load(0, misprinted)
        elif not releases_logged and unexplained.amount and account.explains_count(rest):
            # From Hadoop 2.9 on, a container is resized without a line.
            unexplained, certain = Load(0, unexplained.amount), False
        rest, difference = rest - unexplained, difference + unexplained
    _write_difference(importer, seen, account, difference, certain)

    if releases_logged and rest == NOTHING:  # these have left without the line that says so
        unlogged = list(account.ended)
        _suspect_orphans(importer, seen, account, unlogged, certain=False)
        _withdraw_orphans(importer, seen, account, unlogged)
    account.learn(rest)


def _write_difference(
    importer: ImportState, seen: NodeTotalsEvent, account: NodeAccount, difference: Load, certain: bool
) -> None:
    book, units = account.node.allocated, importer.state.units

    def booked(load: Load) -> int:
        """No book counts a node's containers, so a count that is wrong by itself shows as a resource."""
        return load.amount or units.pack({"containers": load.count} if load.count else {})

    change, account.difference = booked(difference) - booked(account.difference), difference
    if change or (account.hidden == NOTHING and not importer.state.knows(book)):
        reading = Reading("node", seen.node, "allocated", units.unpack(book.recorded + change))
        importer.write(seen, Observed(_SOURCE, (reading,), certain=certain, node=seen.node, momentary=True))

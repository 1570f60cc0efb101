"""YARN's containers, and the totals that a node prints with each one that it takes or lets go.

A node prints under its own lock, so its totals are exact at that line and need no settling. Only one
thing may overtake them: a container's end is logged first, and reaches the node a moment later. So a
total must be the containers known to be on the node, plus some of those that have just ended.
"""

from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace

from hindcast.core.importers.source_events import STOPPED, NodeTotals, Saw, Sighting
from hindcast.core.importers.timeline.allocations import allocated
from hindcast.core.importers.timeline.apps import asked
from hindcast.core.importers.timeline.endings import NODE_ALLOCATED, release
from hindcast.core.importers.timeline.node_accounts import NOTHING, Account, Ended, Load
from hindcast.core.importers.timeline.objects import ensure_node
from hindcast.core.importers.timeline.scribe import SETTLE_NS, Scribe, handles
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.decisions import PodChanged
from hindcast.core.model.events.observations import Observed, Reading
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import Pod

_WAIT_NS = 3 * SETTLE_NS
_RESUME_NS = SETTLE_NS // 4
_SOURCE = "node totals"


def _when_overdue(scribe: Scribe, s: Sighting, action: Callable[[bool], None]) -> None:
    """Wait twice, since one silence of any length may be a garbage collection that stopped every thread.

    The action learns whether the log went on through the second wait.
    """

    def wait_again() -> None:
        if scribe.heard_ns >= s.at_ns + _WAIT_NS:
            due_ns = scribe.heard_ns + _RESUME_NS
            scribe.later(due_ns, lambda: action(scribe.heard_ns >= due_ns))

    scribe.later(s.at_ns + _WAIT_NS, wait_again)


def _account(scribe: Scribe, s: Sighting, name: str) -> Account | None:
    if (node := ensure_node(scribe, s, name)) is None:
        return None
    account = scribe.accounts.get(name)
    if account is None or account.node is not node or account.after_idx != scribe.doubtful_idx:
        hidden = NOTHING if name in scribe.whole_nodes else None
        account = Account(
            node, scribe.state.units, scribe.doubtful_idx, hidden, _load(scribe, node.capacity).amount
        )
        scribe.accounts[name] = account
    return account


def _load(scribe: Scribe, size: Quantities | None, count: int = 1) -> Load:
    return Load(count, scribe.state.units.pack(size or {}))


def _is_followed(scribe: Scribe, pod: Pod | None) -> bool:
    """One from before a gap may have ended in it, and counts among the hidden."""
    return pod is not None and pod.phase == "allocated" and pod.placed_idx > scribe.doubtful_idx


def _surplus(scribe: Scribe, s: Sighting) -> Load:
    """What the line's totals hold beyond the containers known to be on its node."""
    totals: NodeTotals = s.detail
    sizes = [
        pod.size for pod in scribe.partition.placed.get(s.node, {}).values() if _is_followed(scribe, pod)
    ]
    return _load(scribe, totals.used, totals.count) - Load(len(sizes), sum(sizes))


@handles(Saw.CONTAINER_GRANTED)
def granted(scribe: Scribe, s: Sighting) -> None:
    if s.key in scribe.partition.pods or s.key in scribe.released:
        return
    if s.flag:
        scribe.unplaced[s.key] = s
        _when_overdue(scribe, s, partial(_allege_unplaced, scribe, s))
    else:
        _place(scribe, s)


def _allege_unplaced(scribe: Scribe, s: Sighting, certain: bool) -> None:
    """The application was given a container that no node took."""
    if scribe.unplaced.pop(s.key, None) and s.app in scribe.partition.apps:
        given = Posting("app", s.app, "allocated", s.size or {}, key=s.key, app=s.app)
        scribe.write(s, Observed("audit line", postings=(given,), certain=certain, momentary=True))


def _place(scribe: Scribe, s: Sighting) -> None:
    s = replace(s, flag=None)
    asked(scribe, s)  # else it would pass for one that was placed before the log began
    allocated(scribe, s)


@handles(Saw.CONTAINER_PLACED)
def placed(scribe: Scribe, s: Sighting) -> None:
    scribe.unplaced.pop(s.key, None)
    if (account := _account(scribe, s, s.node)) is None:
        return
    # An opportunistic container has no line of its application's before it, and is left out of the totals.
    if s.flag or not s.detail.comparable or not account.explains(_surplus(scribe, s) - account.alleged):
        _place(scribe, s)
        if not _is_followed(scribe, scribe.partition.pods.get(s.key)):
            account.hidden = None  # an earlier import has it, or its application is gone
    _compare(scribe, s, account, _surplus(scribe, s))


@handles(Saw.CONTAINER_RESIZED)
def resized(scribe: Scribe, s: Sighting) -> None:
    if (account := _account(scribe, s, s.node)) is None:
        return
    if pod := scribe.partition.pods.get(s.key):
        size = scribe.state.units.unpack(pod.size + _load(scribe, s.size).amount)
        scribe.write(s, PodChanged(s.key, pod.app.id, size))
    if not _is_followed(scribe, pod):
        account.hidden = None
    _compare(scribe, s, account, _surplus(scribe, s))


@handles(Saw.CONTAINER_ENDED)
def ended(scribe: Scribe, s: Sighting) -> None:
    if unplaced := scribe.unplaced.get(s.key):
        _allege_unplaced(scribe, unplaced, certain=True)
    pod = scribe.partition.pods.get(s.key)
    if pod is None or pod.phase != "allocated":
        return
    account = _account(scribe, s, pod.node or "") if _is_followed(scribe, pod) else None
    release(scribe, s, pod, s.reason)
    if account:
        account.ended[s.key] = Ended(s, Load(1, pod.size), scribe.state.idx)
        _when_overdue(scribe, s, partial(_give_up_on, scribe, account, s.key))


def _give_up_on(scribe: Scribe, account: Account, key: str, certain: bool) -> None:
    if key not in account.ended or account.node.gone:
        return
    if NODE_ALLOCATED in scribe.state.covered:
        _allege_orphans(scribe, account.ended[key].sighting, account, [key], certain)
    else:
        account.ended[key].overdue = True


@handles(Saw.CONTAINER_FREED)
def freed(scribe: Scribe, s: Sighting) -> None:
    if (account := _account(scribe, s, s.node)) is None:
        return
    pod = scribe.partition.pods.get(s.key)
    if s.key in account.orphans:
        _withdraw_orphans(scribe, s, account, [s.key])
    elif not account.ended.pop(s.key, None) and not _is_followed(scribe, pod):
        _compare(scribe, s, account, _surplus(scribe, s) + _load(scribe, s.size))  # as it was just before
    if pod and pod.phase == "allocated":
        release(scribe, s, pod, STOPPED)
    _compare(scribe, s, account, _surplus(scribe, s))


def _listing(scribe: Scribe, account: Account, end: Ended, sign: int) -> Posting:
    node, s, size = account.node.id, end.sighting, scribe.state.units.unpack(sign * end.load.amount)
    return Posting("node", node, "allocated", size, key=s.key, app=s.app, node=node, cause_idx=end.idx)


def _allege_orphans(
    scribe: Scribe, s: Sighting, account: Account, keys: Iterable[str], certain: bool
) -> None:
    for key in keys:
        end = account.orphans[key] = account.ended.pop(key)
        kept = _listing(scribe, account, end, 1)
        scribe.write(s, Observed(_SOURCE, postings=(kept,), certain=certain, node=account.node.id))


def _withdraw_orphans(scribe: Scribe, s: Sighting, account: Account, keys: Iterable[str]) -> None:
    """The node has let go after all, which leaves a suspicion and no more."""
    for key in keys:
        gone = _listing(scribe, account, account.orphans.pop(key), -1)
        scribe.write(s, Observed(_SOURCE, postings=(gone,), certain=False, node=account.node.id))


def _compare(scribe: Scribe, s: Sighting, account: Account, surplus: Load) -> None:
    totals: NodeTotals = s.detail
    if not totals.comparable:
        account.hidden = None
        return
    releases_logged = NODE_ALLOCATED in scribe.state.covered
    # Used and available add up to the same capacity, whichever containers the node has.
    capacity = _load(scribe, totals.used).amount + _load(scribe, totals.available).amount
    misprinted, account.capacity = capacity - (account.capacity or capacity), capacity

    rest, difference, certain = surplus - account.alleged, account.difference, True
    if account.explains(rest + difference):
        rest, difference = rest + difference, NOTHING
    elif account.explains(rest):
        pass
    elif account.orphans and account.explains(surplus - difference):
        _withdraw_orphans(scribe, s, account, list(account.orphans))
        rest = surplus - difference
    elif key := account.only_overdue(rest):
        _allege_orphans(scribe, s, account, [key], certain=True)
        rest = NOTHING
    else:
        unexplained = account.unexplained(rest, all_ended=releases_logged)
        if misprinted and account.explains(rest - Load(0, misprinted)):
            unexplained = Load(0, misprinted)
        elif not releases_logged and unexplained.amount and account.explains_count(rest):
            # From Hadoop 2.9 on, a container is resized without a line.
            unexplained, certain = Load(0, unexplained.amount), False
        rest, difference = rest - unexplained, difference + unexplained
    _write_difference(scribe, s, account, difference, certain)

    if releases_logged and rest == NOTHING:  # these have left without the line that says so
        unlogged = list(account.ended)
        _allege_orphans(scribe, s, account, unlogged, certain=False)
        _withdraw_orphans(scribe, s, account, unlogged)
    account.learn(rest)


def _write_difference(scribe: Scribe, s: Sighting, account: Account, difference: Load, certain: bool) -> None:
    book, units = account.node.allocated, scribe.state.units

    def booked(load: Load) -> int:
        """No book counts a node's containers, so a count that is wrong by itself shows as a resource."""
        return load.amount or units.pack({"containers": load.count} if load.count else {})

    change, account.difference = booked(difference) - booked(account.difference), difference
    if change or (account.hidden == NOTHING and not scribe.state.knows(book)):
        reading = Reading("node", s.node, "allocated", units.unpack(book.recorded + change))
        scribe.write(s, Observed(_SOURCE, (reading,), certain=certain, node=s.node, momentary=True))

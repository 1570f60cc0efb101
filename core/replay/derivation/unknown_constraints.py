"""Asks that something unknown kept off the nodes.

A scheduler's own output does not show a pod's selector, affinity or tolerations. Without them a re-run
would place at once what really waited for ever. But the log shows their effect: the ask stayed pending
while a node had room for it and no limit held it. Such an ask, if it was never placed, is given a
constraint that no node meets. One that waited only for room or for a limit is left as it is.

Finding them takes the state, so the log is folded once more. Each ask is looked at twice, a settling
time apart, and then again after ever longer pauses.
"""

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from hindcast.core.fold import Ledger, fold
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events import Record
from hindcast.core.model.events.decisions import Allocated, AskAdded, QueueSet
from hindcast.core.model.events.notes import SlotNote, Topic
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.resources import SECOND_NS, Amount
from hindcast.core.model.state import Partition, Pod, State
from hindcast.core.rules import limits

_SETTLE_NS = SECOND_NS
_LONGEST_PAUSE_NS = 300 * SECOND_NS
# The scheduler's own words for a limit that holds an ask, and for its letting go.
_HELD = re.compile(
    f"does not fit in queue|exceeds the available user|Not enough (?:queue|user) quota"
    f"|{SlotNote.NO_QUEUE_SLOT}|{SlotNote.NO_USER_SLOT}"
)
_FREED = re.compile("has become schedulable|fits in the available|has a free slot again")


@dataclass(slots=True)
class _WatchedAsk:
    due_ns: int
    pause_ns: int = _SETTLE_NS
    roomy: frozenset[str] = frozenset()  # the nodes that had room for it at the first of two looks


def passed_over(records: Iterable[Record], keys: Container[str], queues: Mapping[str, QueueSpec]) -> set[str]:
    """Those of `keys` that could have run. `queues` has the limits that the log shows only later."""
    pending = _PendingAsks(keys, queues)
    for record in records:
        pending.add(record)
    pending.look(at_rest=True)
    return pending.found


class _PendingAsks:
    def __init__(self, keys: Container[str], queues: Mapping[str, QueueSpec]) -> None:
        self.found: set[str] = set()
        self._keys, self._queues = keys, queues
        self._ledger = Ledger(state := State())
        self._state = state
        self._watched: dict[Pod, _WatchedAsk] = {}
        self._said_held: set[str] = set()  # keys and applications
        self._looked_ns = 0
        self._newest_placed: int | None = None  # the index of the newest ask placed since the last look

    def add(self, record: Record) -> None:
        state, event = self._state, record.event
        if self._watched and record.at_ns >= self._looked_ns + _SETTLE_NS:
            at_rest, state.now_ns = record.at_ns >= state.now_ns + _SETTLE_NS, record.at_ns
            self.look(at_rest)
        state.idx, state.now_ns = record.idx, record.at_ns
        if isinstance(event, QueueSet) and state.config is None:
            event = replace(event, spec=self._queues.get(event.queue, event.spec))
        fold(self._ledger, event)
        pods = self._ledger.touched.pods
        if isinstance(event, AskAdded) and event.key in self._keys and pods:
            self._watched[pods[-1]] = _WatchedAsk(pods[-1].created_ns + _SETTLE_NS)
        elif isinstance(event, Allocated) and event.how == "scheduled" and pods:
            self._newest_placed = max(self._newest_placed or 0, pods[-1].idx)
        elif isinstance(event, Noted) and event.topic in (Topic.WAITING, Topic.PASSED_OVER):
            if _HELD.search(event.text):
                self._said_held.add(event.key or event.app or "")
            elif _FREED.search(event.text):
                self._said_held.discard(event.key or event.app or "")
        self._ledger.touched.clear()

    def look(self, at_rest: bool) -> None:
        """If nothing has changed for a settling time, one look is as good as two."""
        now_ns, by_size = self._state.now_ns, dict[Amount, frozenset[str]]()
        for pod, watched in list(self._watched.items()):
            if pod.gone:
                del self._watched[pod]
            elif watched.due_ns <= now_ns:
                if pod.size not in by_size:
                    by_size[pod.size] = _nodes_with_room(pod.app.partition, pod.size)
                roomy = by_size[pod.size] if self._may_run(pod) else frozenset()
                # A scheduler that is still busy with older asks has not come to this one.
                had_its_turn = self._newest_placed is None or self._newest_placed > pod.idx
                if roomy and (at_rest or (had_its_turn and roomy & watched.roomy)):
                    self.found.add(pod.key)
                    del self._watched[pod]
                elif roomy and not watched.roomy:
                    watched.roomy = roomy
                else:
                    watched.roomy, watched.due_ns = frozenset(), now_ns + watched.pause_ns
                    watched.pause_ns = min(2 * watched.pause_ns, _LONGEST_PAUSE_NS)
        self._looked_ns, self._newest_placed = now_ns, None

    def _may_run(self, pod: Pod) -> bool:
        app, spec = pod.app, pod.spec
        if pod.phase != "pending" or spec.required_node or limits.is_winding_down(app):
            return False
        if (app.placeholder.recorded and not spec.placeholder) or {pod.key, app.id} & self._said_held:
            return False
        return limits.blocker(pod, limits.recorded) is None


def _nodes_with_room(partition: Partition, size: Amount) -> frozenset[str]:
    return frozenset(
        node.id
        for node in partition.nodes.values()
        if node.schedulable
        and not node.reservations
        and partition.units.has_room(size, limits.room(node, limits.recorded))
    )

"""The scheduler as its callers see it: requests and times go in, steps come out in the history."""

from collections.abc import Callable, Iterable
from itertools import groupby
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from hindcast.core.config import OPEN_QUEUE_CONFIG
from hindcast.core.errors import InputError
from hindcast.core.faults import find_faults
from hindcast.core.faults.seams import relay
from hindcast.core.fold import Touched
from hindcast.core.history import History
from hindcast.core.model.events import Record
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.base import Request
from hindcast.core.model.events.decisions import Configured, Proposed, Started
from hindcast.core.model.events.runs import Rested, Resumed, SetUp
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.state import Partition
from hindcast.core.scheduler import app_requests, node_requests, pod_requests, reload
from hindcast.core.scheduler.builtin_shim import BuiltinShim
from hindcast.core.scheduler.commit import commit, commit_if_still_valid
from hindcast.core.scheduler.context import NEVER, DecisionContext
from hindcast.core.scheduler.cycle import Cycle
from hindcast.core.scheduler.index.cycle import IndexedCycle
from hindcast.core.scheduler.timers import Timers

_HANDLERS: dict[type[Request], Callable[[DecisionContext, Partition, Any], None]] = {
    r.AddNode: node_requests.add_node,
    r.UpdateNode: node_requests.change_node,
    r.DrainNode: node_requests.change_node,
    r.UndrainNode: node_requests.change_node,
    r.RemoveNode: node_requests.remove_node,
    r.SetNamespace: node_requests.set_namespace,
    r.AddApp: app_requests.add_app,
    r.RemoveApp: app_requests.remove_app,
    r.Ask: pod_requests.ask,
    r.Foreign: pod_requests.foreign,
    r.Release: pod_requests.release,
}
_ANSWERED = (r.AddNode, r.AddApp, r.Ask, r.Foreign)  # YuniKorn rejects these, and ignores the rest
_UPHEAVALS = (Configured, Started)  # after which the indexes are built afresh
_RESTED = Rested()


class Scheduler:
    """Continues a history, or starts an empty one.

    It has no clock. A deadline that falls between two calls is met at its own time when the second
    call comes, so the same requests at the same times give the same log, however it is driven.
    """

    cycle_type: Callable[[DecisionContext, Partition], Cycle] = IndexedCycle

    def __init__(self, history: History, faults: Iterable[str] = (), *, builtin_manager: bool = True) -> None:
        self.history, self.state = history, history.state
        if self.state.imported:
            raise InputError("this log was imported from another scheduler, so ours cannot continue it")
        self._context = DecisionContext(history, find_faults(self.state.faults))
        self._cycles: dict[str, Cycle] = {}
        self._timers, self._manager = Timers(self._context), BuiltinShim(self.state)
        self.set_up(faults, builtin_manager)
        self._current_cycles()
        history.listeners.append(self._follow)

    def set_up(self, faults: Iterable[str], builtin_manager: bool) -> None:
        """Takes effect, and is logged, with the next `submit`."""
        self._wanted = SetUp(tuple(fault.id for fault in find_faults(faults)), builtin_manager)

    def play(self, timed: Iterable[tuple[int, Request]]) -> None:
        """Run a scenario to its end: the last request, or the last pod that has a duration."""
        for at_ns, batch in groupby(timed, key=itemgetter(0)):
            self.submit(at_ns, map(itemgetter(1), batch))
        while self.state.builtin_manager and (ending_ns := self._manager.next_ending_ns()) != NEVER:
            self.advance(int(ending_ns))

    def submit(self, at_ns: int, requests: Iterable[Request], *, resumed: bool = False) -> None:
        """Meet the deadlines up to `at_ns`, apply the requests in order, and schedule until at rest.

        `resumed` is for a scheduler that was not running, and whose state may be out of date. No cycle
        runs until the requests have corrected it, and the deadlines that it missed are met after them.
        """
        if at_ns < self.state.now_ns:
            reached, asked = self.state.now_ns / SECOND_NS, at_ns / SECOND_NS
            raise InputError(f"the log has reached {reached:g} s, so it cannot take a request at {asked:g} s")
        if not resumed:
            self.advance(at_ns - 1)
        self._context.now_ns = at_ns
        self._record_set_up()
        if resumed:
            self.history.record(at_ns, Resumed())
            self.history.end_step()
        else:
            self._fire_deadlines()
        if faults := self._context.faults:
            for request, arrives in relay(faults, self.state, at_ns, requests):
                self._apply(request, arrives)
        else:
            for request in requests:
                self._apply(request)
        self._configure_by_default()
        if resumed:
            self._fire_deadlines()
        self._come_to_rest()

    def advance(self, until_ns: int) -> None:
        """Meet every deadline up to and including `until_ns`. Idle time adds nothing to the log."""
        if self.state.idx != self.state.rested_idx:  # the last writer stopped part-way
            self._come_to_rest()
        while (due_ns := self.next_deadline_ns()) is not None and due_ns <= until_ns:
            self._context.now_ns = due_ns
            self._fire_deadlines()
            self._come_to_rest()

    def next_deadline_ns(self) -> int | None:
        soonest_ns = self._timers.next_deadline_ns()
        for cycle in self._cycles.values():
            soonest_ns = min(soonest_ns, cycle.timers.next_alarm_ns())
        if self.state.builtin_manager:
            soonest_ns = min(soonest_ns, self._manager.next_ending_ns())
        return None if soonest_ns == NEVER else max(int(soonest_ns), self.state.now_ns)

    def _record_set_up(self) -> None:
        state, context, wanted = self.state, self._context, self._wanted
        if state.scheduler is None:
            context.decide(Started())
        elif (state.faults, state.builtin_manager) == (wanted.faults, wanted.builtin_manager):
            return
        self.history.record(context.now_ns, wanted)
        context.end_step()
        context.faults = find_faults(wanted.faults)

    def _configure_by_default(self) -> None:
        if self.state.config is None:
            self._apply(r.Configure(OPEN_QUEUE_CONFIG, sender="manager"))

    def _fire_deadlines(self) -> None:
        self._timers.fire()
        for release in self._manager.endings(self._context.now_ns) if self.state.builtin_manager else ():
            self._apply(release)

    def _apply(self, request: Request, arrives: bool = True) -> None:
        context = self._context
        if self.state.config is None and type(request) is not r.Configure:
            self._configure_by_default()
        self.history.record(context.now_ns, request)
        if arrives:
            self._handle(request)
        context.end_step()

    def _handle(self, request: Request) -> None:
        context = self._context
        if (handler := _HANDLERS.get(type(request))) is not None:
            if (partition := self.state.partitions.get(request.partition)) is not None:
                handler(context, partition, request)
            else:
                refuse = context.reject if isinstance(request, _ANSWERED) else context.ignore
                refuse(request, f"partition {request.partition} does not exist")
        elif isinstance(request, r.Configure):
            reload.configure(context, request)
        elif isinstance(request, r.Schedule):
            context.end_step()
            self._cycle_with(request.during)
        elif isinstance(request, r.Restart):
            self._restart()

    def _restart(self) -> None:
        context, state = self._context, self.state
        resent = self._manager.recovery(context.now_ns) if state.builtin_manager else []
        context.decide(Started(restart=True))
        reload.apply(context, state.config or "", state.settings)
        context.end_step()
        for request in resent:
            self._apply(request)

    def _come_to_rest(self) -> None:
        state, context = self.state, self._context
        while True:
            while self._cycle():
                pass
            before = state.idx
            for release in self._manager.confirmations() if state.builtin_manager else ():
                self._apply(release)
            self._fire_deadlines()  # a duration or a delay may be zero
            if state.idx == before:
                break
        for cycle in self._current_cycles():
            cycle.timers.come_to_rest(context.now_ns)
        if state.idx != state.rested_idx:
            self.history.record(context.now_ns, _RESTED)
            context.end_step()

    def _current_cycles(self) -> Iterable[Cycle]:
        if len(self._cycles) != len(self.state.partitions):
            self._cycles = {
                name: self._cycles.get(name) or self.cycle_type(self._context, partition)
                for name, partition in sorted(self.state.partitions.items())
            }
        return self._cycles.values()

    def _cycle(self) -> bool:
        """Whether another cycle might decide more."""
        before, cut_short = self.state.idx, False
        for cycle in self._current_cycles():
            if proposal := cycle.propose():
                commit(self._context, proposal)
            cut_short |= cycle.cut_short
        return cut_short or self.state.idx != before

    def _cycle_with(self, during: tuple[Request, ...]) -> None:
        """One cycle, with requests landing between its proposals and their commits."""
        if not during:
            self._cycle()
            return
        context = self._context
        proposals = [proposal for cycle in self._current_cycles() if (proposal := cycle.propose())]
        for pod, node in proposals:
            context.decide(Proposed(pod.key, pod.app.id, node.id, partition=node.partition.name))
            context.end_step()
        deferred = [request for request in during if not self._land(replace(request, sender="during"))]
        for proposal in proposals:
            commit_if_still_valid(context, proposal)
        for request in deferred:
            self._handle(request)
            context.end_step()

    def _land(self, request: Request) -> bool:
        """Apply a request inside a cycle. False if a fault leaves part of it until after the commit."""
        context, partition = self._context, self.state.partitions.get(request.partition)
        for fault in context.faults:
            if partition and partition.proposal and (half := fault.half_apply(partition, request)):
                self.history.record(context.now_ns, request)
                context.decide(half)
                context.end_step()
                return False
        self._apply(request)
        return True

    def _follow(self, records: list[Record], touched: Touched) -> None:
        if touched.cause is None or touched.cause is _RESTED:
            return
        if touched.apps or touched.queues or touched.timers:
            self._timers.follow(touched)
            self._context.ask_lists.forget_ended(touched.apps)
        self._manager.follow(touched)
        if type(touched.cause) in _UPHEAVALS:
            self._cycles = {}
        for name, cycle in self._cycles.items():
            if not cycle.follow(touched):
                self._cycles = {other: kept for other, kept in self._cycles.items() if other != name}

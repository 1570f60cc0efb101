"""What every policy is handed: the state, the time, and the way to record a decision."""

from hindcast.core.faults.fault import Fault, Safeguard
from hindcast.core.faults.seams import carry_out
from hindcast.core.history import History
from hindcast.core.model.events import subjects
from hindcast.core.model.events.base import Decision, Request
from hindcast.core.model.events.decisions import Ignored, Rejected
from hindcast.core.model.state import Pod
from hindcast.core.scheduler.ask_lists import AskLists

NEVER = float("inf")  # the deadline when there is none


class DecisionContext:
    def __init__(self, history: History, faults: tuple[Fault, ...]) -> None:
        self.history, self.state, self.faults = history, history.state, faults
        self.now_ns = history.state.now_ns
        self.end_step = history.end_step
        self.ask_lists = AskLists()

    def decide(self, decision: Decision) -> None:
        if self.faults:
            decision = carry_out(self.faults, self.state, decision, self.history.open_step)
        self.history.record(self.now_ns, decision)

    def applies(self, safeguard: Safeguard, pod: Pod) -> bool:
        """Always, unless a fault is on."""
        return not any(fault.skips(safeguard, pod, self.now_ns) for fault in self.faults)

    def reject(self, request: Request, reason: str) -> None:
        self.decide(Rejected(reason, *subjects(request), partition=request.partition))

    def ignore(self, request: Request, reason: str) -> None:
        self.decide(Ignored(reason, *subjects(request), partition=request.partition))

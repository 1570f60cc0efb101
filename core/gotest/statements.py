"""A scenario as Go statements. Each is a call on `rm`, the resource manager of the test's harness."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from hindcast.core.gotest.pacing import Instant, paced
from hindcast.core.gotest.refusals import require_expressible
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.model.resources import Quantities
from hindcast.core.model.tags import FOREIGN, REQUIRED_NODE
from hindcast.core.workloads.scenario.writer import Timed, format_seconds

_NEVER_MS = 3_600_000
_NODE_ACTIONS: dict[type[r.AnyRequest], str] = {
    r.UpdateNode: "UPDATE",
    r.DrainNode: "DRAIN_NODE",
    r.UndrainNode: "DRAIN_TO_SCHEDULABLE",
    r.RemoveNode: "DECOMISSION",  # as the interface spells it
}
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


class GoStatements(Struct, frozen=True):
    lines: list[str]  # the later lines of a raw string are part of its first
    races: int
    duration_ms: int  # an estimate, for one attempt


def go_statements(scenario: Sequence[Timed]) -> GoStatements:
    """Raises `Inexpressible`, naming the request, for a scenario that a test cannot express."""
    require_expressible(scenario)
    instants = paced(scenario)
    lines = list(_StatementWriter(instants).lines())
    return GoStatements(lines, sum(len(instant.raced) for instant in instants), instants[-1].end_ms)


class _StatementWriter:
    def __init__(self, instants: list[Instant]) -> None:
        self._instants = instants
        self._gang_timeouts_ms: dict[tuple[Instant, str, str], int] = {}
        self._completing_ms: dict[Instant, int] = {}
        for timer in (timer for instant in instants for timer in instant.fired):
            if timer.kind == "completing":
                self._completing_ms[timer.started] = timer.duration_ms
            else:
                self._gang_timeouts_ms[timer.submitted, timer.partition, timer.app] = timer.duration_ms

    def lines(self) -> Iterator[str]:
        completing_ms = _NEVER_MS
        for number, instant in enumerate(self._instants):
            if number:
                yield ""
            yield f"// At {format_seconds(instant.at_ns)} s in the scenario."
            for timer in instant.fired:
                yield f"// The {timer.kind} timer of {go_string(timer.app)} fires."
            if (wanted_ms := self._completing_ms.get(instant, _NEVER_MS)) != completing_ms:
                completing_ms = wanted_ms
                yield f"objects.SetCompletingTimeout({completing_ms} * time.Millisecond)"
            if instant.pinned and instant.start_ms:
                yield f"rm.waitUntil({instant.start_ms} * time.Millisecond)"
            yield from (f"rm.mayReserve({go_string(key)})" for key in dict.fromkeys(instant.reserving))
            for position, request in enumerate(instant.requests):
                yield from self._request(instant, request, position in instant.raced)
            yield "rm.scheduleAndCheck()"

    def _request(self, instant: Instant, request: r.AnyRequest, raced: bool = False) -> Iterator[str]:
        partition = go_string(request.partition)
        match request:
            case r.Configure(config=config):
                yield f"rm.configure({_text(config)})"
            case r.Restart():
                yield "rm.restart()"
            case r.Schedule(during=during):
                inside = [line for change in during for line in self._request(instant, change)]
                if raced:
                    yield from ("rm.cycleWith(func() {", *(f"\t{line}" for line in inside), "})")
                else:
                    yield from ("rm.cycle()", *inside)
            case r.AddNode() | r.UpdateNode() | r.DrainNode() | r.UndrainNode() | r.RemoveNode():
                yield f"rm.updateNode({partition}, {_node(request)})"
            case r.AddApp():
                timeout_ms = self._gang_timeouts_ms.get((instant, request.partition, request.app))
                yield f"rm.addApplication({_application(request, timeout_ms)})"
            case r.RemoveApp(app=app):
                yield f"rm.removeApplication({partition}, {go_string(app)})"
            case r.Ask() | r.Foreign():
                if isinstance(request, r.Ask) and request.node_selector:
                    yield f"rm.selectNodes({go_string(request.key)}, {_selector(request.node_selector)})"
                yield f"rm.allocate({_allocation(request)})"
            case r.Release(app=app, key=key, reason=reason):
                yield f"rm.release({partition}, {', '.join(map(go_string, (app or '', key or '', reason)))})"


def _application(app: r.AddApp, gang_timeout_ms: int | None) -> str:
    """`gang_timeout_ms` is None if no gang timer of the application fires."""
    is_gang = bool(app.placeholder_ask or gang_timeout_ms)
    return _struct(
        "AddApplicationRequest",
        PartitionName=_partition(app),
        ApplicationID=go_string(app.app),
        QueueName=app.queue and go_string(app.queue),
        Ugi=_struct(
            "UserGroupInformation",
            User=go_string(app.user),
            Groups=app.groups and f"[]string{_list(app.groups)}",
        ),
        Tags=app.tags and _strings(app.tags),
        PlaceholderAsk=app.placeholder_ask and _resources(app.placeholder_ask),
        GangSchedulingStyle=is_gang and go_string(app.gang_style),
        ExecutionTimeoutMilliSeconds=is_gang and (gang_timeout_ms or _NEVER_MS),
    )


def _node(request: r.AddNode | r.UpdateNode | r.DrainNode | r.UndrainNode | r.RemoveNode) -> str:
    if isinstance(request, r.AddNode):
        action, attributes = "CREATE_DRAIN" if request.drained else "CREATE", request.attributes
    else:
        action, attributes = _NODE_ACTIONS[type(request)], {}
    capacity = request.capacity if isinstance(request, r.AddNode | r.UpdateNode) else None
    return _struct(
        "NodeInfo",
        NodeID=go_string(request.node),
        Action=f"si.NodeInfo_{action}",
        SchedulableResource=capacity is not None and _resources(capacity),
        Attributes=attributes and _strings(attributes),
    )


def _allocation(pod: r.Ask | r.Foreign) -> str:
    common = {
        "PartitionName": _partition(pod),
        "AllocationKey": go_string(pod.key),
        "ResourcePerAlloc": _resources(pod.resources),
        "NodeID": pod.node and go_string(pod.node),
    }
    if isinstance(pod, r.Foreign):
        return _struct("Allocation", **common, AllocationTags=_strings({FOREIGN: "default"}))
    tags = (pod.tags or {}) | ({REQUIRED_NODE: pod.required_node} if pod.required_node else {})
    return _struct(
        "Allocation",
        ApplicationID=go_string(pod.app),
        **common,
        Priority=pod.priority,
        TaskGroupName=pod.task_group and go_string(pod.task_group),
        Placeholder=pod.placeholder and "true",
        Originator=pod.originator and "true",
        AllocationTags=tags and _strings(tags),
        PreemptionPolicy=not (pod.preemptible and pod.can_preempt)
        and _struct(
            "PreemptionPolicy",
            AllowPreemptSelf=pod.preemptible and "true",
            AllowPreemptOther=pod.can_preempt and "true",
        ),
    )


def _partition(request: r.AnyRequest) -> str | None:
    return None if request.partition == DEFAULT_PARTITION else go_string(request.partition)


def _struct(name: str, **fields: object) -> str:
    """A field whose value is false in Python is left at Go's zero value."""
    return f"&si.{name}{{{', '.join(f'{field}: {value}' for field, value in fields.items() if value)}}}"


def _resources(quantities: Quantities) -> str:
    return f"rm.resources(map[string]int64{_map({name: str(amount) for name, amount in quantities.items()})})"


def _strings(values: Mapping[str, str]) -> str:
    return f"map[string]string{_map({name: go_string(value) for name, value in values.items()})}"


def _selector(selector: r.NodeSelector) -> str:
    allowed = {name: _list([value] if isinstance(value, str) else value) for name, value in selector.items()}
    return f"map[string][]string{_map(allowed)}"


def _map(values: Mapping[str, str]) -> str:
    return f"{{{', '.join(f'{go_string(name)}: {value}' for name, value in sorted(values.items()))}}}"


def _list(values: Iterable[str]) -> str:
    return f"{{{', '.join(map(go_string, values))}}}"


def _text(text: str) -> str:
    """A raw string where Go can hold it as one, so that a queue configuration stays readable."""
    return f"`{text}`" if "`" not in text and text.replace("\n", "").isprintable() else go_string(text)


def go_string(text: str) -> str:
    escaped = (_ESCAPES.get(c) or (c if c.isprintable() else f"\\U{ord(c):08x}") for c in text)
    return f'"{"".join(escaped)}"'

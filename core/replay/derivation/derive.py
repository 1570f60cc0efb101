"""The requests behind an imported log, which records only what the scheduler did about them.

A request gets the time of the first record of its effect. An application goes to the queue that it was
placed in, because no source gives the tags and groups that placement rules read. A gang asks for the sum of
its placeholders, and its style and timeout follow from whether and when it turned Failing or Resuming. Without
a state dump, each size of placeholder is one task group. A node that is older than the log has the size that
is reported later, or else the most that it was seen to hold. At a restart, every node and application ends,
and returns when the log shows it again.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from hindcast.core.config import check_config
from hindcast.core.faults.races import Race
from hindcast.core.model.asks import as_requested, foreign_as_requested
from hindcast.core.model.cluster import updated
from hindcast.core.model.events import Record
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.cluster import NodeSeen
from hindcast.core.model.events.observations import Gap
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.model.tags import NAMED_QUEUE
from hindcast.core.replay.derivation.queue_files import as_placed, queue_file
from hindcast.core.replay.derivation.survey import SeenApp, SeenPod, Survey
from hindcast.core.replay.derivation.unknown_constraints import passed_over
from hindcast.core.scheduler.placement import DEFAULT_QUEUE
from hindcast.core.text.wording import plural
from hindcast.core.workloads.scenario.writer import Timed

Reader = Callable[[], Iterable[Record]]
Requests = Iterable[r.AnyRequest]

# The scheduler asked for these releases, and ours will ask for its own.
_CONFIRMATIONS = ("PLACEHOLDER_REPLACED", "TIMEOUT")
_ALWAYS_ASSUMED = {
    "times": "Each request arrived when the log first shows its effect.",
    "queues": "Applications go to the queue they were placed in, whatever the rules and access lists say.",
    "predicates": "Any pod may run on any node, at priority 0, unless a state dump or Kubernetes says otherwise.",
}
_UNCONFIGURED = {"config": "The log has no queues.yaml, so only the quotas that it mentions apply."}
_COUNTED = {
    "races": ("request", "that overtook a placement landed inside its scheduling cycle."),
    "gangs": ("gang", "asked for the sum of the placeholders seen, with one task group for each size."),
    "victims": ("preempted pod", "ended when the log says so, whether or not the model preempts."),
    "passed_over": (
        "pod",
        "of unknown constraints, never placed although there was room and no limit, could run on no node.",
    ),
    "unasked": ("pod", "with no ask in the log asked at the moment of placement."),
    "unsized": ("node", "of unknown size held at most what the log shows there."),
    "unqueued": ("application", f"of unknown queue ran in {DEFAULT_QUEUE}."),
    "restarts": ("restart", "ended every node and application, until the log shows it again."),
    "gaps": ("gap", "in the log, a late start included, held no requests."),
}


class Derived:
    """Timed requests. Each iteration reads the log again."""

    def __init__(self, read: Reader, config: str | None) -> None:
        self._read, self._fixed_config = read, config is not None
        self._survey = survey = Survey(read())
        descriptions = survey.descriptions
        if unknown := {key for key in survey.never_placed if not descriptions.knows_constraints(key)}:
            descriptions.passed_over = passed_over(read(), unknown, survey.queues)
        config = survey.config if config is None else config
        self.configured = config is not None
        self._config = as_placed(_from_queues_seen(survey) if config is None else config)

    @property
    def assumptions(self) -> dict[str, str]:
        """A sentence for each kind of assumption that was made."""
        survey, apps = self._survey, self._survey.apps.values()
        counts = {
            **survey.counts,
            "races": len(survey.races),
            "passed_over": len(survey.descriptions.passed_over),
            "gangs": sum(bool(app.gang and app.gang.total) for app in apps),
            "unqueued": sum(app.spec.queue is None for app in apps),
        }
        counted = {
            kind: f"{plural(counts[kind], noun)} {rest}"
            for kind, (noun, rest) in _COUNTED.items()
            if counts.get(kind)
        }
        return _ALWAYS_ASSUMED | ({} if self.configured else _UNCONFIGURED) | counted

    def __iter__(self) -> Iterator[Timed]:
        builder, now_ns = _RequestBuilder(self._survey), None
        handlers = builder.handlers(reconfigures=not self._fixed_config)
        for record in self._read():
            if now_ns is None:
                yield (now_ns := record.at_ns), r.Configure(self._config)
            now_ns = max(now_ns, record.at_ns)
            if race := self._survey.races.get(record.idx):
                now_ns += 1  # all else comes to rest first, so that the cycle picks this ask
                yield from ((now_ns, request) for request in builder.race(*race))
            elif handler := handlers.get(type(record.event)):
                for request in handler(record, record.event):
                    yield now_ns, request
        if now_ns is not None:
            yield now_ns, r.Wait()


def derive(read: Reader, *, config: str | None = None) -> Derived:
    """`config` replaces the log's own throughout."""
    return Derived(read, config)


def _from_queues_seen(survey: Survey) -> str:
    text = queue_file({path: spec for path, spec in survey.queues.items() if not spec.dynamic})
    # Quotas seen at different times need not fit together.
    return queue_file({}) if check_config(text).errors else text


class _RequestBuilder:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._config = survey.config
        self._nodes: dict[str, r.AddNode] = {}  # as they are now
        self._apps: dict[str, SeenApp] = {}
        self._asks: dict[str, r.Ask] = {}
        self._real_nodes: dict[str, NodeSeen] = {}
        self._unsent: set[str] = set()
        self._foreign: set[str] = set()

    def handlers(self, reconfigures: bool) -> dict[type, Callable[[Record, Any], Requests]]:
        return {
            **({d.Configured: self._configured} if reconfigures else {}),
            d.Started: self._forget,
            Gap: self._forget,
            d.NodeAdded: self._node_added,
            d.NodeChanged: self._node_changed,
            NodeSeen: self._node_seen,
            d.NodeRemoving: lambda _, event: self._remove_node(event.node),
            d.NodeRemoved: lambda _, event: self._remove_node(event.node),
            d.NodeCharged: self._charged,
            d.NodeRefunded: self._refunded,
            d.AppAdded: self._app_added,
            d.AppRemoved: self._app_removed,
            d.AskAdded: self._asked,
            d.Allocated: self._allocated,
            d.PodChanged: self._resized,
            d.AskRemoved: self._ended,
            d.Released: self._ended,
            d.RolledBack: self._rolled_back,
        }

    def race(self, race: Race, pod: SeenPod) -> Requests:
        if pod.spec.app not in self._apps:
            yield from self._add_app(pod.app)
        yield self._ask(pod.idx, pod.spec)
        yield r.Schedule((race.request,))
        if isinstance(race.request, r.RemoveNode):
            self._nodes.pop(race.request.node, None)
        else:
            self._asks.pop(race.key, None)
        if isinstance(race.request, r.RemoveApp):
            del self._apps[race.request.app]

    def _configured(self, record: Record, event: d.Configured) -> Requests:
        if event.config != self._config:
            self._config = event.config
            yield r.Configure(as_placed(event.config))

    def _forget(self, record: Record, event: d.Started | Gap) -> Requests:
        """Our resource manager would send everything again. The log says what really came back."""
        if (isinstance(event, d.Started) or event.forget) and (self._apps or self._nodes):
            yield from map(r.RemoveApp, self._apps)
            yield from map(r.RemoveNode, self._nodes)
            yield r.Restart()
            self._apps, self._nodes, self._asks, self._unsent, self._foreign = {}, {}, {}, set(), set()

    def _node_added(self, record: Record, event: d.NodeAdded) -> Requests:
        capacity = self._survey.capacities.get(record.idx, event.capacity or {})
        request = r.AddNode(event.node, capacity, event.attributes, not event.schedulable)
        self._nodes[event.node] = self._survey.descriptions.of_node(request, self._real_nodes.get(event.node))
        yield self._nodes[event.node]

    def _node_seen(self, record: Record, event: NodeSeen) -> Requests:
        known = self._real_nodes.get(event.node)
        self._real_nodes[event.node] = latest = updated(known, event) if known else event
        if (node := self._nodes.get(event.node)) and (
            now := self._survey.descriptions.of_node(node, latest)
        ) != node:
            self._nodes[event.node] = now
            yield r.UpdateNode(event.node, attributes=now.attributes, taints=now.taints)

    def _node_changed(self, record: Record, event: d.NodeChanged) -> Requests:
        if (node := self._nodes.get(event.node)) is None:
            return
        if event.capacity is not None and event.capacity != node.capacity:
            node = replace(node, capacity=event.capacity)
            yield r.UpdateNode(event.node, event.capacity)
        if event.schedulable == node.drained:
            node = replace(node, drained=not event.schedulable)
            yield r.UndrainNode(event.node) if event.schedulable else r.DrainNode(event.node)
        self._nodes[event.node] = node

    def _remove_node(self, node: str) -> Requests:
        if node in self._nodes:
            del self._nodes[node]
            yield r.RemoveNode(node)

    def _charged(self, record: Record, event: d.NodeCharged) -> Requests:
        if event.foreign:
            self._foreign.add(event.key)
            yield foreign_as_requested(self._survey.descriptions.of_pod(event))

    def _refunded(self, record: Record, event: d.NodeRefunded) -> Requests:
        if event.key in self._foreign:
            self._foreign.remove(event.key)
            yield r.Release(key=event.key)

    def _app_added(self, record: Record, event: d.AppAdded) -> Requests:
        app = self._survey.apps[record.idx]
        return () if self._apps.get(event.app) is app else self._add_app(app)

    def _add_app(self, app: SeenApp) -> Requests:
        spec, gang = app.spec, app.gang
        self._apps[spec.app] = app
        request = r.AddApp(spec.app, spec.queue or DEFAULT_QUEUE, spec.user or "nobody", spec.groups)
        if NAMED_QUEUE in spec.tags:  # all that placement rules read is known
            request = replace(request, tags=spec.tags)
        if gang and gang.total:
            request = replace(request, placeholder_ask=dict(gang.total))
            if gang.style and gang.timeout_ns:
                request = replace(request, gang_style=gang.style, gang_timeout=gang.timeout_ns / SECOND_NS)
        yield request

    def _app_removed(self, record: Record, event: d.AppRemoved) -> Requests:
        if self._apps.pop(event.app, None):
            yield r.RemoveApp(event.app)

    def _ask(self, idx: int, spec: d.AskAdded) -> r.Ask:
        pod = self._survey.pods.get(idx)
        if pod:
            spec = replace(pod.spec, task_group=_task_group(pod))
        spec = self._survey.descriptions.of_pod(spec)
        # A dump gives the creation times of only some asks, which would put those out of order.
        ask = self._asks[spec.key] = as_requested(replace(spec, created_ns=None))
        return ask

    def _asked(self, record: Record, event: d.AskAdded) -> Requests:
        pod = self._survey.pods.get(record.idx)
        if pod and pod.raced:
            return
        ask = self._ask(record.idx, event)
        if event.recovered:
            self._unsent.add(event.key)  # the next record says whether it came with a node
        else:
            yield ask

    def _allocated(self, record: Record, event: d.Allocated) -> Requests:
        if event.resources is not None and event.key not in self._asks:
            yield from self._asked(record, d.AskAdded(event.key, event.app, event.resources, recovered=True))
        if ask := self._asks.get(event.key):
            if event.how == "recovered" and event.node in self._nodes:
                yield replace(ask, node=event.node)
            elif event.key in self._unsent:
                yield ask
            self._unsent.discard(event.key)

    def _resized(self, record: Record, event: d.PodChanged) -> Requests:
        if event.resources and (ask := self._asks.get(event.key)) and ask.resources != event.resources:
            self._asks[event.key] = ask = replace(ask, resources=event.resources)
            yield ask

    def _ended(self, record: Record, event: d.AskRemoved | d.Released) -> Requests:
        if self._asks.pop(event.key, None) and event.reason not in _CONFIRMATIONS:
            preempted = event.reason == "PREEMPTED_BY_SCHEDULER"
            yield r.Release(event.app, event.key, event.reason if preempted else "STOPPED_BY_RM")

    def _rolled_back(self, record: Record, event: d.RolledBack) -> Requests:
        yield r.Release(event.app, event.key, "SCHEDULING_FAILED_ON_RM")


def _task_group(pod: SeenPod) -> str | None:
    gang = pod.app.gang
    if gang is None or pod.slot is None:
        return pod.spec.task_group
    return gang.group_names.setdefault(pod.slot, f"group-{len(gang.group_names) + 1}")

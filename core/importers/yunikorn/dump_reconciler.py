"""Bringing a history's facts in line with a state dump's."""

from hindcast.core.importers.source_events import NODE_REMOVED, REPLACED
from hindcast.core.importers.timeline.apps import STATES, change_state
from hindcast.core.importers.timeline.endings import end_pod, refund, refute_orphan, remove_app, remove_node
from hindcast.core.importers.timeline.objects import ensure_node, ensure_queue
from hindcast.core.importers.timeline.state import DUMP, ImportState
from hindcast.core.importers.yunikorn.dumps import SawDump
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events.decisions import (
    Allocated,
    AppAdded,
    AppChanged,
    AskAdded,
    NodeAdded,
    NodeChanged,
    NodeCharged,
    PodChanged,
    QueueSet,
    Releasing,
    Reserved,
    SlotTaken,
    Unreserved,
)
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Noted, Observed
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import FINISHED, App, Pod
from hindcast.core.yunikorn.wire import DumpAllocation, DumpApp

_META = "kubernetes.io/meta/"


def nonzero(quantities: Quantities | None) -> Quantities:
    return {name: amount for name, amount in (quantities or {}).items() if amount}


def _ask(key: str, held: DumpAllocation) -> AskAdded:
    tags, priority = held.allocation_tags or {}, str(held.priority)
    return AskAdded(
        key,
        held.application_id,
        nonzero(held.resource),
        priority=int(priority) if priority.removeprefix("-").isdecimal() and len(priority) < 12 else 0,
        task_group=held.task_group_name or None,
        placeholder=held.placeholder,
        required_node=held.required_node_id or tags.get("yunikorn.apache.org/requiredNode"),
        originator=held.originator,
        created_ns=held.request_time if 0 < held.request_time < 2**63 else None,
        namespace=tags.get(f"{_META}namespace"),
        pod=tags.get(f"{_META}podName"),
    )


class DumpReconciler:
    """`busy` names what changed around the dump's stamp, where the history is the better witness."""

    def __init__(self, importer: ImportState, seen: SawDump, busy: set[str]) -> None:
        self.importer, self.seen, self.busy = importer, seen, busy
        self.view = seen.view
        self.partition = importer.partition
        self.corrections = 0  # of nodes, applications and allocations

    def _key(self, held: DumpAllocation) -> str:
        """1.4's events may have left a UUID standing in for the key."""
        importer, key = self.importer, held.allocation_key
        uuid = "" if held.uuid.removesuffix("-0") == key else held.uuid
        if (
            uuid
            and (uuid in self.partition.pods or uuid in importer.departed.pods)
            and uuid not in importer.aliases.keys
        ):
            if ask := self.partition.pods.get(key):
                end_pod(
                    importer, self.seen, ask, REPLACED
                )  # now it is known which ask the stand-in satisfied
            importer.learn_alias(key, uuid)
            return uuid
        if uuid and uuid not in importer.aliases.keys:
            importer.learn_alias(uuid, key)
        return key

    def describe(self) -> None:
        """Say what only a dump tells about the pods and applications that are known."""
        write, seen = self.importer.write, self.seen
        for name, dumped in self.view.apps.items():
            app = self.partition.apps.get(name)
            if app and ((dumped.queue_name and not app.queue) or (dumped.user and not app.user)):
                write(seen, AppChanged(name, self._queue(dumped), dumped.user or None))
        for held in (*self.view.asks.values(), *self.view.allocations.values()):
            if pod := self.partition.pods.get(self._key(held)):
                told = _ask(pod.key, held)
                fields = (
                    "priority",
                    "task_group",
                    "placeholder",
                    "required_node",
                    "originator",
                    "namespace",
                    "pod",
                )
                news = {
                    f: value for f in fields if (value := getattr(told, f)) and value != getattr(pod.spec, f)
                }
                if (
                    pod.phase == "allocated"
                    and pod.node is None
                    and ensure_node(self.importer, seen, held.node_id)
                ):
                    news["node"] = held.node_id
                if news:
                    write(seen, PodChanged(pod.key, pod.app.id, **news))

    def explain_waits(self) -> None:
        for key, ask in self.view.asks.items():
            for passed in ask.allocation_log or ():
                text = f"{passed.message} ({passed.count} times)"
                self.importer.write(
                    self.seen, Noted(Topic.PASSED_OVER.value, text, ask.application_id, key=key)
                )

    def _queue(self, app: DumpApp) -> str | None:
        return ensure_queue(self.importer, self.seen, app.queue_name) if app.queue_name else None

    def add(self, *, overrule: bool) -> None:
        """Add what the history lacks. To `overrule` is also to change what it has otherwise."""
        self._add_queues(overrule)
        self._add_nodes(overrule)
        for name, dumped in self.view.apps.items():
            if app := self._add_app(name, dumped, overrule):
                for held in dumped.allocations or ():
                    self._add_allocation(app, held, overrule)
                for ask in dumped.requests or ():
                    if ask.allocation_key not in self.view.allocations:
                        self._add_ask(ask.allocation_key, ask)
        self._add_charges()
        self._add_reservations()
        for queue in self.view.queues.values():
            for name in queue.allocating_accepted_apps or ():
                app = self.partition.apps.get(name)
                waits = app and app.state in ("Accepted", "Resuming", "Failing") and name in self.view.apps
                if app and waits and not app.holds_slot:
                    self.importer.write(self.seen, SlotTaken(name))

    def _add_queues(self, overrule: bool) -> None:
        for path, dumped in self.view.queues.items():
            known = self.partition.queues.get(path)
            if known is None or self.importer.state.config is None or known.spec.dynamic:
                spec = QueueSpec(
                    leaf=dumped.is_leaf,
                    dynamic=not dumped.is_managed,
                    max_resources=None if path == "root" else dumped.max_resource or None,
                    guaranteed=nonzero(dumped.guaranteed_resource) or None,
                    max_applications=dumped.max_running_apps,
                    properties=dumped.properties or {},
                )
                if known is None or (overrule and known.spec != spec):
                    self.importer.write(self.seen, QueueSet(path, spec))

    def _add_nodes(self, overrule: bool) -> None:
        for name, dumped in self.view.nodes.items():
            node, capacity, attributes = (
                self.partition.nodes.get(name),
                nonzero(dumped.capacity),
                dumped.attributes or {},
            )
            if node is None:
                if name not in self.busy:
                    self.importer.departed.nodes.pop(name, None)
                    self.importer.write(self.seen, NodeAdded(name, capacity, attributes, dumped.schedulable))
                    self.corrections += 1
            elif node.capacity is None or (overrule and name not in self.busy):
                told = NodeChanged(name, capacity, dumped.schedulable, attributes)
                if told != NodeChanged(name, node.capacity, node.schedulable, node.attributes):
                    self.importer.write(self.seen, told)

    def _add_app(self, name: str, dumped: DumpApp, overrule: bool) -> App | None:
        importer, seen, app = self.importer, self.seen, self.partition.apps.get(name)
        state = dumped.application_state
        if name in self.busy:
            return app
        if app and app.state in FINISHED:
            if not overrule:
                return None
            remove_app(importer, seen, app)
        if app is None or app.gone:
            gang: Quantities = {}
            for group in dumped.placeholder_data or ():
                for resource, amount in nonzero(group.min_resource).items():
                    gang[resource] = gang.get(resource, 0) + amount * group.count
            importer.departed.apps.pop(name, None)
            user, groups = dumped.user or None, tuple(dumped.groups or ())
            importer.write(
                seen, AppAdded(name, self._queue(dumped), user, groups, placeholder_ask=gang or None)
            )
            app, overrule = self.partition.apps[name], True
            self.corrections += 1
        if (overrule or app.spec.queue is None) and app.state != state and state in STATES:
            change_state(importer, seen, app, state)
        return app

    def _add_ask(self, key: str, held: DumpAllocation) -> Pod | None:
        if key not in self.partition.pods and key not in self.busy:
            self._unlist(key)
            self.importer.departed.pods.pop(key, None)
            self.importer.write(self.seen, _ask(key, held))
        return self.partition.pods.get(key)

    def _unlist(self, key: str) -> None:
        if refutation := refute_orphan(self.importer, key):
            self.importer.write(self.seen, refutation)

    def _add_allocation(self, app: App, held: DumpAllocation, overrule: bool) -> None:
        importer, seen, key, size = self.importer, self.seen, self._key(held), nonzero(held.resource)
        listed_on, _ = self.view.listed.get(held.allocation_key, ("", None))
        node, pod = held.node_id or listed_on, self.partition.pods.get(key)
        if key in self.busy or (pod and not overrule):
            return
        if pod and pod.phase == "allocated" and node and pod.node not in (node, None):
            end_pod(importer, seen, pod)
        pod = self._add_ask(key, held)
        if pod is None:
            return
        if pod.spec.resources != size:
            importer.write(seen, PodChanged(key, app.id, size))
        if pod.phase != "allocated":
            if (charge := self.partition.charges.get(key)) and (
                charge.spec.foreign or charge.spec.node != node
            ):
                refund(importer, seen, key)
            importer.write(
                seen, Allocated(key, app.id, node if node in self.partition.nodes else None, "recovered")
            )
            self.corrections += 1
        if held.preempted and pod.releasing is None:
            importer.write(seen, Releasing(key, app.id, pod.node, "PREEMPTED_BY_SCHEDULER"))

    def _add_charges(self) -> None:
        for name, node in self.view.nodes.items():
            foreign = [(held, True) for held in node.foreign_allocations or ()]
            for held, is_foreign in foreign + [
                (held, False) for held in node.allocations or () if self.view.in_flight(held)
            ]:
                key, size = held.allocation_key, nonzero(held.resource)
                charge, pod = self.partition.charges.get(key), self.partition.pods.get(key)
                known = charge and (charge.spec.foreign, charge.spec.resources) == (is_foreign, size)
                placed = (pod and pod.phase == "allocated") or key in self.importer.orphans.on_nodes
                if not (known or placed) and key not in self.busy and name in self.partition.nodes:
                    self.importer.write(
                        self.seen, NodeCharged(key, name, size, held.application_id or None, is_foreign)
                    )

    def _add_reservations(self) -> None:
        reserved = {
            written.rpartition("|")[2]: name
            for name, node in self.view.nodes.items()
            for written in node.reservations or ()
        }
        for key, pod in list(self.partition.pods.items()):
            node = reserved.get(key)
            if pod.reserved_node != node and key not in self.busy and pod.phase == "pending":
                if pod.reserved_node:
                    self.importer.write(self.seen, Unreserved(key, pod.app.id, pod.reserved_node))
                if node in self.partition.nodes:
                    self.importer.write(self.seen, Reserved(key, pod.app.id, node))

    def subtract(self, *, refuting: bool) -> None:
        """End what the dump no longer has. If a source covers the dump, that is `refuting` it."""
        importer, seen, view, busy = self.importer, self.seen, self.view, self.busy
        held = {self._key(allocation) for allocation in view.allocations.values()}
        for key, pod in list(self.partition.pods.items()):
            if key in busy or key in held or key in view.asks or pod.gone:
                continue
            if pod.phase == "allocated":
                if pod.app.id in view.finished and key in view.listed:
                    continue  # it outlived its application, here as there
                self._correct(refuting)
                end_pod(
                    importer, seen, pod, "" if pod.node is None or pod.node in view.nodes else NODE_REMOVED
                )
            elif not view.may_be_swapping(pod.app.id):
                end_pod(importer, seen, pod)
        foreign = {
            held.allocation_key for node in view.nodes.values() for held in node.foreign_allocations or ()
        }
        for key in list(self.partition.charges):
            listed = view.listed.get(key)
            if (
                key not in busy
                and key not in foreign
                and key not in held
                and not (listed and view.in_flight(listed[1]))
            ):
                refund(importer, seen, key)
        for name, app in list(self.partition.apps.items()):
            if name in busy or name in view.apps or app.state in FINISHED:
                continue
            self.corrections += 1
            if ended := view.finished.get(name):
                change_state(importer, seen, app, ended.application_state)
            else:
                remove_app(importer, seen, app)
        for name in list(self.partition.nodes):
            if name not in busy and name not in view.nodes and name not in self.partition.placed:
                self._correct(refuting)
                remove_node(importer, seen, name)

    def _correct(self, refuting: bool) -> None:
        self.corrections += 1
        if refuting:
            # What an observation's step heals was a lost record, and never a violation.
            self.importer.open_step(self.seen, Observed(DUMP, certain=False))

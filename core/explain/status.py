"""How a pod, application, node or queue stands at one moment."""

from collections import Counter
from collections.abc import Iterable, Iterator

from hindcast.core.explain import holds, yarn
from hindcast.core.explain.answers import Explanation, Kind, WaitingAsk
from hindcast.core.explain.blocked import is_waiting
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.gangs import timeout_line
from hindcast.core.explain.phrases import joined, out_of, release_reason, some, spelled
from hindcast.core.explain.waits import wait_of_unsent, waits_among
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import Book, levels
from hindcast.core.model.cluster import ClusterPod
from hindcast.core.model.events.cluster import PodSeen
from hindcast.core.model.events.decisions import AskAdded, NodeCharged
from hindcast.core.model.state import FINISHED, App, Charge, Node, Partition, Pod, Queue
from hindcast.core.rules.limits import maximum_of
from hindcast.core.text.wording import duration, plural, quantities, taint_text

Living = Pod | Charge | ClusterPod | App | Node | Queue
Facts = Iterator[tuple[str, str | None]]

_NOT_LOGGED = "not in the log"


def find(context: ExplainContext, partition: Partition | None, kind: Kind, name: str) -> Living | None:
    if kind == "pod":
        held = partition and (partition.pods.get(name) or partition.charges.get(name))
        return held or next((real for real in holds.unsent_pods(context) if real.key == name), None)
    if partition is None:
        return None
    if kind == "application":
        return partition.apps.get(name)
    return partition.nodes.get(name) if kind == "node" else partition.queues.get(name)


def concerns(violation: Violation, told: Explanation) -> bool:
    v = violation
    named = {"pod": v.alloc_key, "application": v.app_id, "node": v.node_id, "queue": v.queue}
    return v.partition == told.partition and named[told.kind] == told.name


def describe(context: ExplainContext, thing: Living, told: Explanation) -> None:
    """Fills in the status, the summary, the facts and the waits."""
    pods: Iterable[Pod] = ()
    match thing:
        case Pod():
            told.status, told.summary = _pod_status(context, thing)
            facts, pods = pod_facts(thing), [thing]
        case ClusterPod():
            return _describe_unsent(context, thing, told)
        case Charge(spec=spec):
            told.status = "foreign" if spec.foreign else "in flight"
            why = "another scheduler placed it" if spec.foreign else "no application holds it"
            told.summary = f"is counted on {spec.node}; {why}"
            facts = iter(
                [("Pod", pod_name(spec)), ("Size", quantities(spec.resources)), ("Application", spec.app)]
            )
        case App():
            since = duration(context.state.now_ns - thing.state_since_ns)
            told.status, told.summary = thing.state, f"has been {thing.state} for {since}"
            facts, pods = _app_facts(context, thing), thing.pods.values()
        case Node():
            told.status = (
                "removing" if thing.removing_idx else "schedulable" if thing.schedulable else "drained"
            )
            told.summary = f"is {'being removed' if thing.removing_idx else told.status}"
            facts = _node_facts(context, thing)
            everyone = thing.partition.pods.values()
            pods = (pod for pod in everyone if thing.id in (pod.reserved_node, pod.spec.required_node))
        case Queue():
            told.status, told.summary = thing.state, f"is {thing.state}"
            apps = [app for app in thing.partition.apps.values() if thing.path in levels(app.queue)]
            facts, pods = (
                _queue_facts(context, thing, apps),
                (pod for app in apps for pod in app.pods.values()),
            )
    told.facts = {label: text for label, text in facts if text}
    told.waits, told.other_asks = waits_among(context, pods)
    if context.is_yarn and isinstance(thing, App | Queue):
        _add_waiting_masters(context, [thing] if isinstance(thing, App) else apps, told)
    elif told.waits and not isinstance(thing, Pod):
        told.summary += (
            f", with {plural(sum(wait.asks for wait in told.waits) + told.other_asks, 'pod')} waiting"
        )


def _add_waiting_masters(context: ExplainContext, apps: list[App], told: Explanation) -> None:
    """Those that wait alike are explained together, through the oldest."""
    alike: dict[tuple[str | None, str], WaitingAsk] = {}
    for app in apps:
        if yarn.waits_for_master(context, app):
            wait = yarn.wait_of(context, app)
            first = alike.setdefault((app.queue, wait.reason), wait)
            first.asks += first is not wait
    told.waits += alike.values()


def _describe_unsent(context: ExplainContext, real: ClusterPod, told: Explanation) -> None:
    told.facts, told.waits = cluster_facts(context, real), [wait_of_unsent(context, real)]
    if told.waits[0].reason == "rejected":
        told.status, told.summary = "rejected", "was rejected, and will not run"
    else:
        told.status, told.summary = "not sent", f"has been waiting for {duration(told.waits[0].waited_ns)}"


def cluster_facts(context: ExplainContext, real: ClusterPod) -> dict[str, str]:
    seen, app = real.seen, context.app_of(real)
    facts = {
        "Pod": pod_name(seen),
        "Application": f"{app.id} ({app.state})" if app else seen.app,
        "Queue": app.queue if app else seen.queue,
        "Size": seen.resources and quantities(seen.resources),
        "Scheduler": seen.scheduler,
    }
    return {label: text for label, text in facts.items() if text}


def pod_name(pod: AskAdded | NodeCharged | PodSeen) -> str | None:
    return pod.pod and "/".join(filter(None, (pod.namespace, pod.pod)))


def _pod_status(context: ExplainContext, pod: Pod) -> tuple[str, str]:
    now_ns, node = context.state.now_ns, pod.node or "an unknown node"
    if holds.waits(context, pod):
        return pod.phase, f"has been waiting for {duration(now_ns - holds.created_ns(context, pod))}"
    if pod.releasing:
        why = release_reason(pod.releasing)
        return (
            "releasing",
            f"was told to go ({why}), and stays on {node} until the resource manager confirms it",
        )
    return "allocated", f"has been on {node} for {duration(now_ns - pod.placed_ns)}"


def pod_facts(pod: Pod) -> Facts:
    spec = pod.spec
    yield "Pod", pod_name(spec)
    yield "Application", f"{pod.app.id} ({pod.app.state})"
    yield "Queue", pod.app.queue
    yield "User", pod.app.user
    yield "Size", quantities(spec.resources) if spec.resources else None
    yield "Priority", str(spec.priority) if spec.priority else None
    yield "Task group", spec.task_group and spec.task_group + (" (placeholder)" if spec.placeholder else "")


def _held(partition: Partition, book: Book) -> str:
    """A book's figure, with the recount where that differs."""
    recorded, recounted = (quantities(partition.units.unpack(n)) for n in (book.recorded, book.recounted))
    return recorded if book.recorded == book.recounted else f"{recorded} (a recount finds {recounted})"


def _at_least(partition: Partition, book: Book) -> str:
    return f"at least {_held(partition, book)}" if book.recorded or book.recounted else _NOT_LOGGED


def _if_any(partition: Partition, book: Book) -> str | None:
    return _held(partition, book) if book.recorded or book.recounted else None


def _app_facts(context: ExplainContext, app: App) -> Facts:
    partition = app.partition
    yield "Queue", app.queue
    yield "User", app.user and app.user + (f", charged to group {app.group}" if app.group else "")
    roles = Counter(
        "waiting" if is_waiting(pod) else "being released" if pod.releasing else "placed"
        for pod in app.pods.values()
    )
    yield "Pods", joined([f"{count:,} {role}" for role, count in roles.items()])
    yield "Allocated", _if_any(partition, app.allocated)
    yield "Placeholders", _if_any(partition, app.placeholder)
    yield "Pending", _if_any(partition, app.pending)
    if app.spec.placeholder_ask:
        style = f", style {app.spec.gang_style}" if app.spec.gang_style else ""
        yield (
            "Gang",
            " ".join([f"{quantities(app.spec.placeholder_ask)}{style}.", *timeout_line(context, app)]),
        )
    yield "Next", _next_for(context, app)


def _next_for(context: ExplainContext, app: App) -> str | None:
    if timer := app.partition.timers.get(("completing", app.id)):
        return f"It completes in {duration(timer.due_ns - context.state.now_ns)}, unless it asks for more."
    if context.is_yarn:
        return None
    if leaving := [pod.key for pod in app.pods.values() if pod.releasing]:
        return f"The resource manager has yet to confirm the release of {some(leaving)}."
    if app.state == "Completing" and app.placeholder.recorded and not app.placeholder.recounted:
        return "A leak keeps it from completing: the scheduler counts placeholders for it, and it has none to release."
    if app.state in ("New", "Accepted") and not any(map(is_waiting, app.pods.values())):
        return "It has no pod pending, so it is waiting for the resource manager to send one."
    return None


def _node_facts(context: ExplainContext, node: Node) -> Facts:
    partition, listed = node.partition, node.allocated.entries
    yield "Capacity", _NOT_LOGGED if node.capacity is None else quantities(node.capacity)
    is_partial = yarn.may_hold_more(context, partition, is_node=True)
    yield (
        "Allocated",
        _at_least(partition, node.allocated) if is_partial else _held(partition, node.allocated),
    )
    yield "Other schedulers", _if_any(partition, node.occupied)
    placed = partition.placed.get(node.id, {})
    apps = dict.fromkeys(pod.app.id for pod in placed.values())
    if placed:
        yield "Pods", f"{'at least ' * is_partial}{len(placed):,}, of {some(apps)}"
    else:
        yield "Pods", _NOT_LOGGED if is_partial else "none"
    yield (
        "Held by nobody",
        some([key for key in listed if key not in placed and key not in partition.charges]),
    )
    yield "Reserved for", some([f"{key} of {pod.app.id}" for key, pod in node.reservations.items()])
    yield "Attributes", some([f"{name}={value}" for name, value in node.attributes.items()])
    yield "Taints", some([taint_text(taint) for taint in node.taints])


def _queue_facts(context: ExplainContext, queue: Queue, apps: list[App]) -> Facts:
    partition, spec = queue.partition, queue.spec
    used = partition.units.unpack(queue.allocated.recorded)
    yield "Children", some([path for path, child in partition.queues.items() if child.parent == queue.path])
    states = Counter(app.state for app in apps if app.state not in FINISHED)
    yield "Applications", joined([f"{count:,} {state}" for state, count in states.most_common()]) or "none"
    is_partial = yarn.may_hold_more(context, partition, is_node=False)
    yield (
        "Allocated",
        _at_least(partition, queue.allocated) if is_partial else _held(partition, queue.allocated),
    )
    yield "Pending", _if_any(partition, queue.pending)
    yield "Being preempted", _if_any(partition, queue.preempting)
    if queue.parent is None and (cluster := maximum_of(queue)):
        yield "Cluster", out_of(used, partition.units.unpack(cluster.amount))
    elif spec.max_resources:
        yield "resources.max", out_of(used, spec.max_resources)
    yield "resources.guaranteed", out_of(used, spec.guaranteed or {})
    if spec.max_applications:
        taken = f"{_held(partition, queue.running)} running, {_held(partition, queue.slots)} starting"
        yield "maxapplications", f"{spec.max_applications:,}: {taken}"
    for number, limit in enumerate(spec.limits):
        who = [f"user {name}" for name in limit.users] + [f"group {name}" for name in limit.groups]
        settings = [f"maxresources {spelled(limit.max_resources)}"] if limit.max_resources else []
        settings += [f"maxapplications {limit.max_applications:,}"] if limit.max_applications else []
        yield f"limits[{number}]", f"{some(who)}: {'; '.join(settings)}"
    if timer := partition.timers.get(("quota", queue.path)):
        yield "Next", f"Quota preemption begins in {duration(timer.due_ns - context.state.now_ns)}."
    if queue.state == "Draining":
        yield (
            "Draining",
            "It has left the configuration, takes no new applications, and goes once it is empty.",
        )

"""Applications that hold what each other need, and wait.

An application is *stalled* if it waits, and all that it holds is of no use until it gets more: a gang's
placeholders, or a driver without its executors. Some stalled applications are *deadlocked* if each would
still be held even after every pod outside that set had ended, and only their own pods are in the way.
The set is found by starting with all the stalled ones, and dropping those that have a way out.
"""

from collections import Counter, defaultdict

from hindcast.core.explain.blocked import is_waiting
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.phrases import some
from hindcast.core.explain.reasons import LIMITS, limit_on, may_use, reason_for
from hindcast.core.model.books import Book
from hindcast.core.model.resources import Amount
from hindcast.core.model.state import RUNNING, App, Partition, Pod
from hindcast.core.rules import limits
from hindcast.core.rules.nodes import shape_of

_SPARK_ROLE = "spark-role"


class Deadlocks:
    def __init__(self, context: ExplainContext, partition: Partition) -> None:
        self._context, self._partition = context, partition
        self._stalled = {app: asks for app in partition.apps.values() if (asks := _needs_of_stalled(app))}
        while True:
            self._count_holdings()
            stuck = {app: asks for app, asks in self._stalled.items() if any(map(self._is_stuck, asks))}
            if len(stuck) == len(self._stalled):
                break
            self._stalled = stuck

    def holds(self, pod: Pod) -> bool:
        """It need not be of a deadlocked application itself."""
        return bool(self._stalled) and pod.phase == "pending" and self._is_stuck(pod)

    def describe(self, pod: Pod) -> str:
        """For an ask that it holds."""
        cap, judged = limit_on(self._context, pod), self._context.as_judged(pod)
        if cap:
            holders = self._holders[cap.book]
        else:
            nodes = (node for node in self._partition.nodes.values() if may_use(self._context, judged, node))
            holders = {app: None for node in nodes for app in self._holders[node.allocated]}
        names, others = (
            some([app.id for app in holders]),
            "themselves wait" if len(holders) > 1 else "itself waits",
        )
        text = f"This is a deadlock: what it needs is held by {names}, which {others} for more."
        if any(app.placeholder.recounted for app in holders):
            return f"{text} It lasts until a gang times out, an application is removed or there is more room."
        return (
            f"{text} Unless a driver can finish alone, it lasts until one is removed or there is more room."
        )

    def _count_holdings(self) -> None:
        self._held, self._holders = Counter[Book](), defaultdict[Book, dict[App, None]](dict)
        self._verdicts: dict[object, bool] = {}
        for app in self._stalled:
            shares: list[tuple[Book, Amount]] = []
            if app.holds_slot or app.state in RUNNING:
                shares += ((book, 1) for book in app.queue_books("running"))
            if app.counted:
                shares += ((book, 1) for book in app.owner_books("running"))
            for pod in _placed(app):
                shares += ((book, pod.size) for book in app.real_books)
                if node := self._partition.nodes.get(pod.node or ""):
                    shares.append((node.allocated, pod.size))
            for book, amount in shares:
                self._held[book] += amount
                self._holders[book][app] = None

    def _is_stuck(self, pod: Pod) -> bool:
        context, units = self._context, self._partition.units
        reason = reason_for(context, pod).reason
        if reason not in (*LIMITS, "no_room", "reserved"):
            return False
        if cap := limit_on(context, pod):
            if not cap.lanes:
                return self._held[cap.book] >= cap.limit
            lanes = cap.lanes & units.positive(pod.size)
            if not units.fits(pod.size, cap.limit - self._held[cap.book], lanes):
                return units.fits(pod.size, cap.limit, lanes)
        if reason in LIMITS:
            return False
        judged = context.as_judged(pod)
        if (name := (shape_of(judged), pod.spec.required_node)) not in self._verdicts:
            nodes = self._partition.nodes.values()
            self._verdicts[name] = (
                bool(nodes)
                and not any(
                    units.has_room(pod.size, node.size - self._held[node.allocated])
                    and may_use(context, judged, node)
                    for node in nodes
                )
                and all(node.capacity is not None for node in nodes)
            )
        return self._verdicts[name]


def _placed(app: App) -> list[Pod]:
    return [pod for pod in app.pods.values() if pod.phase == "allocated"]


def _needs_of_stalled(app: App) -> list[Pod]:
    """The asks of which any one, if stuck, keeps it from going on. None unless it is stalled."""
    if not app.pending.recounted or not (placed := _placed(app)) or any(pod.releasing for pod in placed):
        return []
    asks = [pod for pod in app.pods.values() if is_waiting(pod) and not limits.waits_for_placeholder(pod)]
    if not all(pod.spec.placeholder or _is_driver(pod, asks) for pod in placed):
        return []
    if placeholders := {pod.size: pod for pod in asks if pod.spec.placeholder}:
        return list(placeholders.values())
    return sorted(asks, key=lambda pod: pod.app.partition.units.total(pod.size))[:1]


def _is_driver(pod: Pod, asks: list[Pod]) -> bool:
    """The first pod of a batch job is an originator too, but it is like the others and needs none of them."""
    spec = pod.spec
    if spec.duration_ns is not None:
        return False
    if spec.labels and _SPARK_ROLE in spec.labels:
        return spec.labels[_SPARK_ROLE] == "driver"
    return spec.originator and all((ask.size, ask.spec.labels) != (pod.size, spec.labels) for ask in asks)

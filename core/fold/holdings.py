"""The postings that each fact implies. A `sign` of 1 makes them, and -1 takes them back."""

from hindcast.core.fold.ledger import Ledger
from hindcast.core.model.state import RUNNING, App, Charge, Pod


def post_pod(ledger: Ledger, pod: Pod, sign: int, on_node: bool = True) -> None:
    app, spec, phase = pod.app, pod.spec, pod.phase
    size = pod.size if sign > 0 else -pod.size
    ledger.touched.pods.append(pod)
    if spec.placeholder and phase != "replacing":
        ledger.post_entry(app.unreplaced, spec.task_group or "", app.id, sign)
    if phase == "pending":
        ledger.post(app.ask_books, size)
        return
    if phase == "replacing":
        return
    partition, key = app.partition, spec.key
    if spec.placeholder:
        ledger.post(app.placeholder_books, size)
        ledger.post((partition.allocations, partition.placeholders), sign)
    else:
        ledger.post(app.real_books, size)
        ledger.post((partition.allocations,), sign)
    if pod.releasing == "PREEMPTED_BY_SCHEDULER":
        ledger.post(app.queue_books("preempting"), size)
    if pod.node is None:
        return
    if sign > 0:
        partition.placed.setdefault(pod.node, {})[key] = pod
    else:
        del (neighbours := partition.placed[pod.node])[key]
        if not neighbours:
            del partition.placed[pod.node]
    node = partition.nodes.get(pod.node)
    # A node that never listed the allocation has nothing to give back.
    if on_node and node is not None and (sign > 0 or key in node.allocated.entries):
        ledger.post_entry(node.allocated, key, app.id, size)
        node.unscored = 0


def post_charge(ledger: Ledger, charge: Charge, sign: int) -> None:
    spec = charge.spec
    node = charge.partition.nodes[spec.node]
    ledger.touched.charges.append(charge)
    if spec.foreign:
        ledger.post((node.occupied,), sign * charge.size)
        node.unscored += sign * charge.size
    else:
        ledger.post_entry(node.allocated, spec.key, spec.app, sign * charge.size)
        ledger.touch_pod(charge.partition, spec.key)
        node.unscored = 0


def post_app(ledger: Ledger, app: App, sign: int) -> None:
    """The counts that an application is in, apart from what it holds."""
    ledger.touched.apps.append(app)
    if app.holds_slot:
        post_slot(ledger, app, sign)
    if app.state in RUNNING:
        ledger.post(app.queue_books("running"), sign)
    if app.counted:
        ledger.post(app.owner_books("running"), sign)


def post_slot(ledger: Ledger, app: App, sign: int) -> None:
    for book in app.queue_books("slots"):
        ledger.post_entry(book, app.id, app.id, sign)


def count_for_owner(ledger: Ledger, app: App, counted: bool) -> None:
    if app.counted != counted:
        app.counted = counted
        ledger.post(app.owner_books("running"), 1 if counted else -1)
        ledger.touched.apps.append(app)


def end_reservation(ledger: Ledger, pod: Pod) -> None:
    partition = pod.app.partition
    node = partition.nodes[pod.reserved_node or ""]
    del node.reservations[pod.key]
    pod.reserved_node = None
    ledger.post((partition.reservations,), -1)
    ledger.touched.pods.append(pod)
    ledger.touched.nodes.append(node)


def end_charge(ledger: Ledger, charge: Charge) -> None:
    post_charge(ledger, charge, -1)
    del charge.partition.charges[charge.spec.key]
    charge.gone = True


def end_pod(ledger: Ledger, pod: Pod) -> None:
    if pod.reserved_node is not None:
        end_reservation(ledger, pod)
    post_pod(ledger, pod, -1)
    app, key = pod.app, pod.spec.key
    del app.pods[key], app.partition.pods[key]
    pod.gone = True
    if pod.partner is not None and (partner := app.pods.get(pod.partner)) is not None:
        ledger.touched.pods.append(partner)

"""Source events of allocations.

A placement and a release each reach the node and the application in separate records. The first
is held back for a moment: if the second follows at once, the two become one ordinary event, and
only a side that really stands alone is written alone.

A node's charge alone is a `node_charged`, which a later `allocated` takes over; it is foreign if nobody
asked for it. An application's release alone is a `released` without the node's posting. If the node's side
follows, that is a `posted`, and if it never does, that is the orphan. A node's release alone is a whole
`released`, because a node lets go only after the application has.
"""

from hindcast.core.importers.source_events import (
    BIND_FAILED,
    NODE_BOOK,
    NODE_REMOVED,
    REPLACED,
    ExplainingEvent,
    PodEvent,
    SawAllocated,
    SawAppState,
    SawCommitAbandoned,
    SawNodeCharged,
    SawNodeCredited,
    SawReleased,
    SawReleaseMissNode,
    SawReleasing,
    SawResized,
    SawRolledBack,
    SawUserCharged,
    SawUserCredited,
    SourceEvent,
)
from hindcast.core.importers.timeline.apps import take_slot
from hindcast.core.importers.timeline.endings import credit_orphan, end_pod, refund, release, termination
from hindcast.core.importers.timeline.memory import Departure, Orphan
from hindcast.core.importers.timeline.objects import ensure_app, ensure_node
from hindcast.core.importers.timeline.second_holders import add_second_holder, is_held_by_another
from hindcast.core.importers.timeline.state import PATIENCE_NS, ImportState, handles
from hindcast.core.importers.timeline.usage import learn_user, take_credit
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.decisions import (
    Allocated,
    AppStateChanged,
    AskAdded,
    NodeCharged,
    PodChanged,
    Releasing,
    RolledBack,
)
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Noted, Observed
from hindcast.core.model.state import App, Pod

_BETWEEN_SIDES = frozenset({SawAppState, SawUserCharged, SawUserCredited})


def settle_held(importer: ImportState, held: SawNodeCharged | SawReleased, seen: SourceEvent) -> None:
    """Before `seen` is handled: keep waiting, let it complete the held side, or write that alone."""
    if seen.at_ns - held.at_ns < PATIENCE_NS:
        if isinstance(held, SawNodeCharged):
            if (isinstance(seen, SawAllocated) and seen.key == held.key) or type(seen) in _BETWEEN_SIDES:
                return
        elif isinstance(seen, SawNodeCredited) and seen.key == held.key:
            return
        if isinstance(seen, ExplainingEvent):
            return
    write_held(importer)


def write_held(importer: ImportState) -> None:
    seen, importer.held = importer.held, None
    if seen is None:
        return
    pod = importer.partition.pods.get(seen.key)
    if isinstance(seen, SawNodeCharged):
        _write_charge(importer, seen, pod.app.id if pod else seen.app)
    elif pod and pod.phase == "allocated":
        release(importer, seen, pod, seen.termination, node_too=False)


def _write_charge(importer: ImportState, seen: SawNodeCharged, app: str) -> None:
    """What no application has asked for is another scheduler's pod."""
    if ensure_node(importer, seen, seen.node):
        importer.write(seen, NodeCharged(seen.key, seen.node, seen.size or {}, app or None, foreign=not app))


@handles(SawNodeCharged)
def node_charged(importer: ImportState, seen: SawNodeCharged) -> None:
    if seen.foreign:
        if seen.key not in importer.partition.charges:
            _write_charge(importer, seen, "")
        return
    importer.departed.pods.pop(seen.key, None)
    pod = importer.partition.pods.get(seen.key)
    if pod and pod.phase == "allocated":
        if pod.node in (seen.node, None):
            return
        importer.write(
            seen, RolledBack(seen.key, pod.app.id, pod.node)
        )  # its return to pending went unreported
    importer.held = seen


@handles(SawAllocated)
def allocated(importer: ImportState, seen: SawAllocated) -> None:
    charged, importer.held = importer.held, None
    if charged is None and seen.key in importer.departed.pods:
        return  # the commit was logged after the release that overtook it
    app = importer.partition.apps.get(seen.app) or ensure_app(importer, seen, seen.app)
    if app is None or not seen.key:
        importer.held = charged
        return
    if isinstance(charged, SawNodeCharged):
        seen.node, seen.size = charged.node, seen.size or charged.size
    pod = _allocate(importer, seen, app)
    if pod and importer.orphans.awaited and (overtaking := importer.orphans.awaited.pop(seen.key, None)):
        _orphan_unreported(importer, overtaking, pod)


def _allocate(importer: ImportState, seen: SawAllocated, app: App) -> Pod | None:
    partition, key = importer.partition, seen.key
    pod, node, size = partition.pods.get(key), seen.node, seen.size
    if pod and pod.app is not app and is_held_by_another(importer, pod, app.id):
        node, size = node or pod.node or "", size or pod.spec.resources
        key, pod = add_second_holder(importer, seen, key, app.id), None
    if pod and pod.phase == "allocated":
        if node and pod.node is None and ensure_node(importer, seen, node):
            importer.write(seen, PodChanged(key, pod.app.id, node=node))
        return None
    if charge := partition.charges.get(key):
        node, size = node or charge.spec.node, size or charge.spec.resources
        if charge.spec.foreign or charge.spec.node != node:
            refund(importer, seen, key)
    if node not in partition.nodes and ensure_node(importer, seen, node) is None:
        node = ""
    if pod is None:
        namespace, _, name = importer.pod_names.pop(key, "").rpartition("/")
        ask = AskAdded(
            key,
            app.id,
            size or {},
            placeholder=bool(seen.placeholder),
            recovered=True,
            namespace=namespace or None,
            pod=name or None,
        )
        importer.write(seen, ask)
        pod = partition.pods[key]
    elif size and size != pod.spec.resources:
        importer.write(seen, PodChanged(key, app.id, size))
    if importer.users.charges:
        learn_user(importer, app, pod.spec.resources, seen.at_ns)
    importer.write(seen, Allocated(key, app.id, node or None, "recovered" if seen.recovered else "scheduled"))
    if app.state == "Accepted":
        if app.spec.queue is None and seen.placeholder is False:
            importer.write(seen, AppStateChanged(app.id, "Running", "it has a real allocation"))
        take_slot(importer, seen, app)
    return pod


def _orphan_unreported(importer: ImportState, seen: SawReleaseMissNode, pod: Pod) -> None:
    """1.6.0 has the release race but logs no node book; the release's warning is the proof."""
    node, app, size = pod.node, pod.app, pod.spec.resources
    release(importer, seen, pod, seen.termination)
    if node:
        orphan = Orphan(pod.key, app.id, node, size, app.queue, importer.state.idx)
        importer.orphans.add(orphan)
        kept = Posting(
            "node", node, "allocated", size, key=pod.key, app=app.id, node=node, cause_idx=orphan.idx
        )
        importer.write(seen, Observed("console log", postings=(kept,), node=node))


def _claim_charges(importer: ImportState, seen: SourceEvent, app_id: str, key: str = "") -> None:
    """The application took its placement before the commit that would have said so."""
    app = importer.partition.apps.get(app_id)
    for charge in list(importer.partition.charges.values()) if app else ():
        spec = charge.spec
        pod = importer.partition.pods.get(spec.key)
        if app and spec.app == app_id and key in ("", spec.key) and not (pod and pod.phase == "replacing"):
            _allocate(importer, SawAllocated(*seen.place, spec.key, app_id), app)


@handles(SawCommitAbandoned)
def commit_abandoned(importer: ImportState, seen: SawCommitAbandoned) -> None:
    node = seen.removed_node
    if not node:
        _claim_charges(importer, seen, seen.app)
    removed = f"node {node}" if node else "the application"
    importer.write(
        seen,
        Noted(
            Topic.COMMIT_ABANDONED.value, f"{removed} was removed during the cycle", seen.app, node or None
        ),
    )


@handles(SawReleaseMissNode)
def release_missed_node(importer: ImportState, seen: SawReleaseMissNode) -> None:
    """With a node's name, that node is being removed. Without, the allocation had not learned it yet."""
    if not seen.node:
        _claim_charges(importer, seen, seen.app, seen.key)
        text = "the allocation had no node yet"
        importer.write(seen, Noted(Topic.RELEASE_BEFORE_COMMIT.value, text, seen.app, key=seen.key or None))
    pod = importer.partition.pods.get(seen.key)
    if not seen.key:
        if not seen.node and seen.app in importer.partition.apps and NODE_BOOK in importer.state.covered:
            importer.removals.raced_app = seen.app
    elif pod and pod.phase == "allocated":
        if seen.node or NODE_BOOK in importer.state.covered:
            release(importer, seen, pod, seen.termination, node_too=bool(seen.node))
        else:
            _orphan_unreported(importer, seen, pod)
    elif pod and not seen.node:
        importer.orphans.awaited.put(seen.key, seen)


@handles(SawReleased)
def released(importer: ImportState, seen: SawReleased) -> None:
    pod = importer.partition.pods.get(seen.key)
    if pod is None or pod.phase != "allocated":
        if seen.size and (app := importer.partition.apps.get(seen.app)):
            take_credit(importer, app, seen.size)  # the user was never seen to be charged either
        if seen.node_too:
            _credit_node(importer, seen)
            _end_uncommitted(importer, seen, pod)
        return
    if seen.size and seen.size != pod.spec.resources:
        importer.write(seen, PodChanged(seen.key, pod.app.id, seen.size))
    if seen.termination == BIND_FAILED:
        _roll_back(importer, seen, pod)
    elif seen.node_too or seen.termination == NODE_REMOVED or not _node_will_say(importer, pod):
        release(importer, seen, pod, seen.termination)
    else:
        importer.held = seen


def _node_will_say(importer: ImportState, pod: Pod) -> bool:
    # A pod whose ask was not seen may be known only by 1.4's UUID, which its node never uses.
    return NODE_BOOK in importer.state.covered and not pod.spec.recovered and pod.node is not None


def _end_uncommitted(importer: ImportState, seen: SawReleased, pod: Pod | None) -> None:
    """The release was logged before the commit, so the pod ends while it still looks pending."""
    importer.departed.pods.put(seen.key, Departure(importer.state.idx, seen.at_ns, pod.spec if pod else None))
    if pod and seen.termination != REPLACED:
        end_pod(importer, seen, pod, seen.termination)


@handles(SawNodeCredited)
def node_credited(importer: ImportState, seen: SawNodeCredited) -> None:
    held, importer.held = importer.held, None
    pod = importer.partition.pods.get(seen.key)
    if not (pod and pod.phase == "allocated"):
        _credit_node(importer, seen)
    elif isinstance(held, SawReleased):
        release(importer, held, pod, held.termination)
    else:
        release(importer, seen, pod, "")  # a node lets go only after the application has


def _credit_node(importer: ImportState, seen: PodEvent) -> None:
    """The node lets go of something that no application holds."""
    if posted := credit_orphan(importer, seen.key):
        importer.write(seen, posted)
    else:
        refund(importer, seen, seen.key)


@handles(SawReleasing)
def releasing(importer: ImportState, seen: SawReleasing) -> None:
    pod = importer.partition.pods.get(seen.key)
    app = pod.app.id if pod else seen.app or None
    if seen.too_large:
        importer.write(seen, Noted(Topic.MEMBER_TOO_LARGE.value, seen.too_large, app, key=seen.key))
    if pod is None:
        importer.write(
            seen,
            Noted(
                Topic.RELEASING.value,
                f"{seen.termination} for {seen.preemptor}" if seen.preemptor else seen.termination,
                app,
                key=seen.key,
            ),
        )
    elif pod.phase == "allocated" and pod.releasing is None:
        importer.write(
            seen,
            Releasing(seen.key, pod.app.id, pod.node, termination(seen.termination), seen.preemptor or None),
        )


@handles(SawResized)
def resized(importer: ImportState, seen: SawResized) -> None:
    pod = importer.partition.pods.get(seen.key)
    if pod and seen.size != pod.spec.resources:
        importer.write(seen, PodChanged(seen.key, pod.app.id, seen.size))


@handles(SawRolledBack)
def rolled_back(importer: ImportState, seen: SawRolledBack) -> None:
    pod = importer.partition.pods.get(seen.key)
    if pod and pod.phase == "allocated":
        if seen.at_ns - pod.placed_ns >= PATIENCE_NS:  # else the core has placed it again already
            _roll_back(importer, seen, pod)
    elif (
        pod is None
        and (departure := importer.departed.pods.pop(seen.key, None))
        and (ask := departure.ask)
        and ask.app in importer.partition.apps
    ):
        importer.write(seen, ask)  # the core's line came first, and looked like a release


def _roll_back(importer: ImportState, seen: SourceEvent, pod: Pod) -> None:
    take_credit(importer, pod.app, pod.spec.resources)
    importer.write(seen, RolledBack(pod.key, pod.app.id, pod.node))

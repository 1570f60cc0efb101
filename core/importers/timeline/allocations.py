"""Sightings of allocations.

A placement and a release each reach the node and the application in separate records. The first
is held back for a moment: if the second follows at once, the two become one ordinary event, and
only a side that really stands alone is written alone.
"""

from hindcast.core.importers.source_events import BIND_FAILED, NODE_REMOVED, REPLACED, Saw, Sighting
from hindcast.core.importers.timeline.apps import take_slot
from hindcast.core.importers.timeline.endings import (
    NODE_ALLOCATED,
    credit_orphan,
    end_pod,
    refund,
    release,
    termination,
)
from hindcast.core.importers.timeline.objects import ensure_app, ensure_node
from hindcast.core.importers.timeline.scribe import PATIENCE_NS, Orphan, Scribe, handles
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
from hindcast.core.model.events.observations import Noted, Observed
from hindcast.core.model.state import App, Pod

_BETWEEN_SIDES = frozenset({Saw.APP_STATE, Saw.USER_CHARGED, Saw.USER_CREDITED, Saw.POD})
_OTHER_SIDE = {
    Saw.NODE_CHARGED: (Saw.ALLOCATED, Saw.RECOVERED),
    Saw.RELEASED: (Saw.NODE_CREDITED,),
}


def settle_held(scribe: Scribe, held: Sighting, s: Sighting) -> None:
    """Before `s` is handled: keep waiting, let it complete the held side, or write that alone."""
    if s.at_ns - held.at_ns < PATIENCE_NS:
        if s.key == held.key and s.saw in _OTHER_SIDE[held.saw]:
            return
        if s.saw in _BETWEEN_SIDES and held.saw is Saw.NODE_CHARGED:
            return
    write_held(scribe)


def write_held(scribe: Scribe) -> None:
    s, scribe.held = scribe.held, None
    if s is None:
        return
    pod = scribe.partition.pods.get(s.key)
    if s.saw is Saw.NODE_CHARGED:
        _write_charge(scribe, s, pod.app.id if pod else s.app)
    elif pod and pod.phase == "allocated":
        release(scribe, s, pod, s.reason, node_too=False)


def _write_charge(scribe: Scribe, s: Sighting, app: str) -> None:
    """What no application has asked for is another scheduler's pod."""
    if ensure_node(scribe, s, s.node):
        scribe.write(s, NodeCharged(s.key, s.node, s.size or {}, app or None, foreign=not app))


@handles(Saw.FOREIGN_ADDED)
def foreign_added(scribe: Scribe, s: Sighting) -> None:
    if s.key not in scribe.partition.charges:
        _write_charge(scribe, s, "")


@handles(Saw.NODE_CHARGED)
def node_charged(scribe: Scribe, s: Sighting) -> None:
    scribe.released.pop(s.key, None)
    pod = scribe.partition.pods.get(s.key)
    if pod and pod.phase == "allocated":
        if pod.node in (s.node, None):
            return
        scribe.write(s, RolledBack(s.key, pod.app.id, pod.node))  # its return to pending went unreported
    scribe.held = s


@handles(Saw.ALLOCATED, Saw.RECOVERED)
def allocated(scribe: Scribe, s: Sighting) -> None:
    charged, scribe.held = scribe.held, None
    if charged is None and s.key in scribe.released:
        return  # the commit was logged after the release that overtook it
    app = scribe.partition.apps.get(s.app) or ensure_app(scribe, s, s.app)
    if app is None or not s.key:
        scribe.held = charged
        return
    if charged:
        s.node, s.size = charged.node, s.size or charged.size
    pod = _allocate(scribe, s, app)
    if pod and scribe.unbound and (overtaking := scribe.unbound.pop(s.key, None)):
        _orphan_unreported(scribe, overtaking, pod)


def _allocate(scribe: Scribe, s: Sighting, app: App) -> Pod | None:
    partition, key = scribe.partition, s.key
    pod, node, size = partition.pods.get(key), s.node, s.size
    if pod and pod.phase == "allocated":
        if node and pod.node is None and ensure_node(scribe, s, node):
            scribe.write(s, PodChanged(key, pod.app.id, node=node))
        return None
    if charge := partition.charges.get(key):
        node, size = node or charge.spec.node, size or charge.spec.resources
        if charge.spec.foreign or charge.spec.node != node:
            refund(scribe, s, key)
    if node not in partition.nodes and ensure_node(scribe, s, node) is None:
        node = ""
    if pod is None:
        namespace, _, name = scribe.pod_names.pop(key, "").rpartition("/")
        ask = AskAdded(
            key,
            app.id,
            size or {},
            placeholder=bool(s.flag),
            recovered=True,
            namespace=namespace or None,
            pod=name or None,
        )
        scribe.write(s, ask)
        pod = partition.pods[key]
    elif size and size != pod.spec.resources:
        scribe.write(s, PodChanged(key, app.id, size))
    if scribe.user_charges:
        learn_user(scribe, app, pod.spec.resources, s.at_ns)
    scribe.write(
        s, Allocated(key, app.id, node or None, "recovered" if s.saw is Saw.RECOVERED else "scheduled")
    )
    if app.state == "Accepted":
        if app.spec.queue is None and s.flag is False:
            scribe.write(s, AppStateChanged(app.id, "Running", "it has a real allocation"))
        take_slot(scribe, s, app)
    return pod


def _orphan_unreported(scribe: Scribe, s: Sighting, pod: Pod) -> None:
    """1.6.0 has the release race but logs no node book; the release's warning is the proof."""
    node, app, size = pod.node, pod.app, pod.spec.resources
    release(scribe, s, pod, s.reason)
    if node:
        orphan = Orphan(pod.key, app.id, node, size, app.queue, scribe.state.idx)
        scribe.orphans[pod.key] = scribe.unconfirmed[pod.key] = orphan
        kept = Posting(
            "node", node, "allocated", size, key=pod.key, app=app.id, node=node, cause_idx=orphan.idx
        )
        scribe.write(s, Observed("console log", postings=(kept,), node=node))


def _claim_charges(scribe: Scribe, s: Sighting) -> None:
    """The application took its placement before the commit that would have said so."""
    app = scribe.partition.apps.get(s.app)
    for charge in list(scribe.partition.charges.values()) if app else ():
        spec = charge.spec
        pod = scribe.partition.pods.get(spec.key)
        if app and spec.app == s.app and s.key in ("", spec.key) and not (pod and pod.phase == "replacing"):
            _allocate(scribe, Sighting(Saw.ALLOCATED, s.at_ns, s.origin, s.text, s.app, spec.key), app)


@handles(Saw.COMMIT_ABANDONED)
def commit_abandoned(scribe: Scribe, s: Sighting) -> None:
    if not s.node:
        _claim_charges(scribe, s)
    removed = f"node {s.node}" if s.node else "the application"
    scribe.write(
        s, Noted("commit abandoned", f"{removed} was removed during the cycle", s.app, s.node or None)
    )


@handles(Saw.RELEASE_MISSED_NODE)
def release_missed_node(scribe: Scribe, s: Sighting) -> None:
    """With a node's name, that node is being removed. Without, the allocation had not learned it yet."""
    if not s.node:
        _claim_charges(scribe, s)
    pod = scribe.partition.pods.get(s.key)
    if not s.key:
        if not s.node and s.app in scribe.partition.apps and NODE_ALLOCATED in scribe.state.covered:
            scribe.raced_app = s.app
    elif pod and pod.phase == "allocated":
        if s.node or NODE_ALLOCATED in scribe.state.covered:
            release(scribe, s, pod, s.reason, node_too=bool(s.node))
        else:
            _orphan_unreported(scribe, s, pod)
    elif pod and not s.node:
        scribe.unbound.put(s.key, s)


@handles(Saw.RELEASED)
def released(scribe: Scribe, s: Sighting) -> None:
    pod = scribe.partition.pods.get(s.key)
    if pod is None or pod.phase != "allocated":
        if s.size and (app := scribe.partition.apps.get(s.app)):
            take_credit(scribe, app, s.size)  # the user was never seen to be charged either
        if s.flag:
            node_credited(scribe, s)
            _end_uncommitted(scribe, s, pod)
        return
    if s.size and s.size != pod.spec.resources:
        scribe.write(s, PodChanged(s.key, pod.app.id, s.size))
    if s.reason == BIND_FAILED:
        rolled_back(scribe, s)
    elif s.flag or s.reason == NODE_REMOVED or not _node_will_say(scribe, pod):
        release(scribe, s, pod, s.reason)
    else:
        scribe.held = s


def _node_will_say(scribe: Scribe, pod: Pod) -> bool:
    # A pod whose ask was not seen may be known only by 1.4's UUID, which its node never uses.
    return NODE_ALLOCATED in scribe.state.covered and not pod.spec.recovered and pod.node is not None


def _end_uncommitted(scribe: Scribe, s: Sighting, pod: Pod | None) -> None:
    """The release was logged before the commit, so the pod ends while it still looks pending."""
    scribe.released.put(s.key, (pod.spec if pod else None, s.at_ns))
    if pod and s.reason != REPLACED:
        end_pod(scribe, s, pod, s.reason)


@handles(Saw.NODE_CREDITED)
def node_credited(scribe: Scribe, s: Sighting) -> None:
    first, scribe.held = scribe.held or s, None
    pod = scribe.partition.pods.get(s.key)
    if pod and pod.phase == "allocated":
        release(scribe, first, pod, first.reason)  # a node lets go only after the application has
    elif posted := credit_orphan(scribe, s.key):
        scribe.write(s, posted)
    else:
        refund(scribe, s, s.key)


@handles(Saw.RELEASING)
def releasing(scribe: Scribe, s: Sighting) -> None:
    pod = scribe.partition.pods.get(s.key)
    app = pod.app.id if pod else s.app or None
    if s.detail:
        scribe.write(s, Noted("member too large", s.detail, app, key=s.key))
    if pod is None:
        scribe.write(
            s, Noted("releasing", f"{s.reason} for {s.other}" if s.other else s.reason, app, key=s.key)
        )
    elif pod.phase == "allocated" and pod.releasing is None:
        scribe.write(s, Releasing(s.key, pod.app.id, pod.node, termination(s.reason), s.other or None))


@handles(Saw.RESIZED)
def resized(scribe: Scribe, s: Sighting) -> None:
    pod = scribe.partition.pods.get(s.key)
    if pod and s.size != pod.spec.resources:
        scribe.write(s, PodChanged(s.key, pod.app.id, s.size))


@handles(Saw.ROLLED_BACK)
def rolled_back(scribe: Scribe, s: Sighting) -> None:
    pod = scribe.partition.pods.get(s.key)
    if pod and pod.phase == "allocated":
        if s.saw is Saw.ROLLED_BACK and s.at_ns - pod.placed_ns < PATIENCE_NS:
            return  # the core was quicker than the shim's line, and has placed it again
        take_credit(scribe, pod.app, pod.spec.resources)
        scribe.write(s, RolledBack(s.key, pod.app.id, pod.node))
    elif (
        pod is None and (ask := scribe.released.pop(s.key, (None, 0))[0]) and ask.app in scribe.partition.apps
    ):
        scribe.write(s, ask)  # the core's line came first, and looked like a release

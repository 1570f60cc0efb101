"""Source events of applications and their asks."""

from functools import partial
from typing import cast, get_args

from hindcast.core.importers.source_events import (
    TIMEOUT,
    SawAppAdded,
    SawAppEnded,
    SawAppRemoved,
    SawAppState,
    SawAsk,
    SawAskRemoved,
    SawGangTimeout,
    SawReserved,
    SawUnreserved,
    SourceEvent,
)
from hindcast.core.importers.timeline.endings import end_pod, holds_allocations, note_app_ending, remove_app
from hindcast.core.importers.timeline.objects import ensure_app, ensure_node, ensure_queue, note_partitions
from hindcast.core.importers.timeline.second_holders import add_second_holder, is_held_by_another
from hindcast.core.importers.timeline.state import PATIENCE_NS, ImportState, handles
from hindcast.core.model.events.base import AppState
from hindcast.core.model.events.decisions import (
    AppAdded,
    AppChanged,
    AppStateChanged,
    AskAdded,
    PodChanged,
    Releasing,
    Reserved,
    SlotTaken,
    Unreserved,
)
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.state import FINISHED, App, Pod

STATES = frozenset(get_args(AppState))
_EMPTY = FINISHED | {"Completing"}


@handles(SawAppAdded)
def app_added(importer: ImportState, seen: SawAppAdded) -> None:
    _finish_removal(importer, seen.app)
    note_partitions(importer, seen, [seen.partition])
    importer.departed.apps.pop(seen.app, None)
    queue = ensure_queue(importer, seen, seen.queue) if seen.queue else None
    app = importer.partition.apps.get(seen.app)
    if app and (
        app.state in FINISHED
        or app.idx <= importer.trust.doubtful_idx
        and app.submitted_ns < seen.at_ns - PATIENCE_NS
    ):
        remove_app(importer, seen, app)  # its ID is being used again
        del importer.departed.apps[seen.app]
    if app is None or app.gone:
        importer.departed.app_ends.pop(seen.app, None)
        importer.write(seen, AppAdded(seen.app, queue, seen.user or None))
    elif (queue and not app.queue) or (seen.user and not app.user):
        importer.write(seen, AppChanged(seen.app, queue, seen.user or None))


@handles(SawAppState)
def app_state(importer: ImportState, seen: SawAppState) -> None:
    app, state = importer.partition.apps.get(seen.app), seen.state
    if app is None and state not in _EMPTY:
        app = ensure_app(importer, seen, seen.app)
    # A rejected application was never added, so one of that ID is another.
    if app is None or state in (app.state, "Rejected") or state not in STATES:
        return
    if state == "Expired":
        if app.state in FINISHED:  # else it is an earlier application of the same ID
            remove_app(importer, seen, app)
    elif app.state not in FINISHED:
        change_state(importer, seen, app, state)


def change_state(importer: ImportState, seen: SourceEvent, app: App, state: str) -> None:
    if state in FINISHED:
        note_app_ending(importer, seen, app)
    importer.write(seen, AppStateChanged(app.id, cast(AppState, state)))
    if (
        state in _EMPTY
        and app.pods
        and (app.idx <= importer.trust.doubtful_idx or app.idx < importer.trust.typed_from_idx)
    ):
        importer.deadlines.add(seen.at_ns + PATIENCE_NS, partial(_explain_leftovers, importer, seen, app))


def _explain_leftovers(importer: ImportState, seen: SourceEvent, app: App) -> None:
    """An application that should be empty is not. Suspect nothing that ignorance explains."""
    if app.gone or app.state not in _EMPTY:
        return
    for pod in list(app.pods.values()):
        untyped = pod.idx < importer.trust.typed_from_idx
        if pod.gone or (app.state == "Completing" and pod.spec.placeholder):
            continue
        if pod.idx <= importer.trust.doubtful_idx or (untyped and pod.phase != "allocated"):
            end_pod(importer, seen, pod)
        elif untyped and app.state == "Completing":
            importer.write(seen, PodChanged(pod.key, app.id, placeholder=True))


@handles(SawAppEnded)
def app_ended(importer: ImportState, seen: SawAppEnded) -> None:
    app = importer.partition.apps.get(seen.app)
    if app is None:
        importer.departed.apps.put(seen.app, importer.departed.apps.get(seen.app))
    elif seen.state in FINISHED:
        app_state(importer, SawAppState(*seen.place, seen.app, seen.state))
    elif app.state not in FINISHED:
        # The events announce a removal first, and its releases afterwards.
        importer.removals.apps[seen.app] = seen
        if holds_allocations(app):
            importer.deadlines.add(seen.at_ns + PATIENCE_NS, partial(_finish_removal, importer, seen.app))
        else:
            remove_app(importer, seen, app)


def _finish_removal(importer: ImportState, name: str) -> None:
    if seen := importer.removals.apps.get(name):
        remove_app(importer, seen, importer.partition.apps[name])


@handles(SawAppRemoved)
def app_removed(importer: ImportState, seen: SawAppRemoved) -> None:
    if app := importer.partition.apps.get(seen.app):
        remove_app(importer, seen, app)
    else:
        importer.departed.apps.put(seen.app, importer.departed.apps.get(seen.app))
    importer.removals.raced_app = ""


@handles(SawGangTimeout)
def gang_timed_out(importer: ImportState, seen: SawGangTimeout) -> None:
    importer.write(seen, Noted(Topic.GANG_TIMEOUT.value, seen.style, seen.app))
    if app := importer.partition.apps.get(seen.app):
        for pod in list(app.pods.values()):
            if pod.spec.placeholder:
                _time_out(importer, seen, pod)


def _time_out(importer: ImportState, seen: SourceEvent, pod: Pod) -> None:
    if pod.phase == "allocated" and pod.releasing is None:
        importer.write(seen, Releasing(pod.key, pod.app.id, pod.node, "TIMEOUT"))


@handles(SawAsk)
def asked(importer: ImportState, seen: SawAsk) -> None:
    partition = importer.partition
    app = partition.apps.get(seen.app) or ensure_app(importer, seen, seen.app, seen.user)
    if app is None or not seen.key:
        return
    if seen.user and app.user is None:
        importer.write(seen, AppChanged(seen.app, user=seen.user))
    if known := partition.pods.get(seen.key):
        if known.app is app:
            return
        if is_held_by_another(importer, known, seen.app):
            seen.key = add_second_holder(importer, seen, seen.key, seen.app)
        else:
            end_pod(importer, seen, known)
    importer.departed.pods.pop(seen.key, None)
    if name := importer.pod_names.pop(seen.key, None):
        namespace, _, pod = name.rpartition("/")
        ask = AskAdded(
            seen.key,
            seen.app,
            seen.size or {},
            placeholder=bool(seen.placeholder),
            namespace=namespace or None,
            pod=pod,
        )
    else:
        ask = AskAdded(seen.key, seen.app, seen.size or {}, placeholder=bool(seen.placeholder))
    importer.write(seen, ask)


@handles(SawAskRemoved)
def ask_removed(importer: ImportState, seen: SawAskRemoved) -> None:
    app = importer.partition.apps.get(seen.app)
    if app is None or (seen.key and seen.key not in app.pods):
        return
    timed_out = not seen.key and app.state in ("Failing", "Resuming")
    for pod in [app.pods[seen.key]] if seen.key else list(app.pods.values()):
        if pod.phase != "allocated":
            end_pod(importer, seen, pod, TIMEOUT if timed_out else seen.termination)
        elif seen.termination == TIMEOUT:
            _time_out(importer, seen, pod)


def take_slot(importer: ImportState, seen: SourceEvent, app: App) -> None:
    """No source reports this, but it follows from placing or reserving for an Accepted application."""
    if app.state == "Accepted" and not app.holds_slot:
        importer.write(seen, SlotTaken(app.id))


@handles(SawReserved)
def reserved(importer: ImportState, seen: SawReserved) -> None:
    pod = importer.partition.pods.get(seen.key)
    if (
        pod is None
        or pod.phase != "pending"
        or pod.reserved_node == seen.node
        or not ensure_node(importer, seen, seen.node)
    ):
        return
    if pod.reserved_node:
        importer.write(seen, Unreserved(seen.key, pod.app.id, pod.reserved_node))
    importer.write(seen, Reserved(seen.key, pod.app.id, seen.node))
    take_slot(importer, seen, pod.app)


@handles(SawUnreserved)
def unreserved(importer: ImportState, seen: SawUnreserved) -> None:
    pod = importer.partition.pods.get(seen.key)
    if pod and pod.reserved_node == seen.node:
        importer.write(seen, Unreserved(seen.key, pod.app.id, seen.node))

"""Sightings of applications and their asks."""

from functools import partial
from typing import cast, get_args

from hindcast.core.importers.source_events import TIMEOUT, Saw, Sighting
from hindcast.core.importers.timeline.endings import end_pod, holds_allocations, note_slot_ending, remove_app
from hindcast.core.importers.timeline.objects import ensure_app, ensure_node, ensure_queue, note_partitions
from hindcast.core.importers.timeline.scribe import PATIENCE_NS, Scribe, handles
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
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.state import FINISHED, App, Pod

STATES = frozenset(get_args(AppState))
_EMPTY = FINISHED | {"Completing"}


@handles(Saw.APP_ADDED)
def app_added(scribe: Scribe, s: Sighting) -> None:
    _finish_removal(scribe, s.app)
    note_partitions(scribe, s, [s.detail])
    scribe.gone_apps.pop(s.app, None)
    queue = ensure_queue(scribe, s, s.queue) if s.queue else None
    app = scribe.partition.apps.get(s.app)
    if app and (
        app.state in FINISHED or app.idx <= scribe.doubtful_idx and app.submitted_ns < s.at_ns - PATIENCE_NS
    ):
        remove_app(scribe, s, app)  # its ID is being used again
        del scribe.gone_apps[s.app]
    if app is None or app.gone:
        scribe.write(s, AppAdded(s.app, queue, s.user or None))
    elif (queue and not app.queue) or (s.user and not app.user):
        scribe.write(s, AppChanged(s.app, queue, s.user or None))


@handles(Saw.APP_STATE)
def app_state(scribe: Scribe, s: Sighting) -> None:
    app, state = scribe.partition.apps.get(s.app), s.reason
    if app is None and state not in _EMPTY:
        app = ensure_app(scribe, s, s.app)
    # A rejected application was never added, so one of that ID is another.
    if app is None or state in (app.state, "Rejected") or state not in STATES:
        return
    if state == "Expired":
        if app.state in FINISHED:  # else it is an earlier application of the same ID
            remove_app(scribe, s, app)
    elif app.state not in FINISHED:
        change_state(scribe, s, app, state)


def change_state(scribe: Scribe, s: Sighting, app: App, state: str) -> None:
    if state in FINISHED:
        note_slot_ending(scribe, s, app)
    scribe.write(s, AppStateChanged(app.id, cast(AppState, state)))
    if state in _EMPTY and app.pods and (app.idx <= scribe.doubtful_idx or app.idx < scribe.typed_from_idx):
        scribe.later(s.at_ns + PATIENCE_NS, partial(_explain_leftovers, scribe, s, app))


def _explain_leftovers(scribe: Scribe, s: Sighting, app: App) -> None:
    """An application that should be empty is not. Allege nothing that ignorance explains."""
    if app.gone or app.state not in _EMPTY:
        return
    for pod in list(app.pods.values()):
        untyped = pod.idx < scribe.typed_from_idx
        if pod.gone or (app.state == "Completing" and pod.spec.placeholder):
            continue
        if pod.idx <= scribe.doubtful_idx or (untyped and pod.phase != "allocated"):
            end_pod(scribe, s, pod)
        elif untyped and app.state == "Completing":
            scribe.write(s, PodChanged(pod.key, app.id, placeholder=True))


@handles(Saw.APP_ENDED)
def app_ended(scribe: Scribe, s: Sighting) -> None:
    app = scribe.partition.apps.get(s.app)
    if app is None:
        scribe.gone_apps.put(s.app, scribe.gone_apps.get(s.app))
    elif s.reason in FINISHED:
        app_state(scribe, s)
    elif app.state not in FINISHED:
        # The events announce a removal first, and its releases afterwards.
        scribe.leaving_apps[s.app] = s
        if holds_allocations(app):
            scribe.later(s.at_ns + PATIENCE_NS, partial(_finish_removal, scribe, s.app))
        else:
            remove_app(scribe, s, app)


def _finish_removal(scribe: Scribe, name: str) -> None:
    if s := scribe.leaving_apps.get(name):
        remove_app(scribe, s, scribe.partition.apps[name])


@handles(Saw.APP_REMOVED)
def app_removed(scribe: Scribe, s: Sighting) -> None:
    if app := scribe.partition.apps.get(s.app):
        remove_app(scribe, s, app)
    else:
        scribe.gone_apps.put(s.app, scribe.gone_apps.get(s.app))
    scribe.raced_app = ""


@handles(Saw.GANG_TIMED_OUT)
def gang_timed_out(scribe: Scribe, s: Sighting) -> None:
    scribe.write(s, Noted("gang timeout", s.reason, s.app))
    if app := scribe.partition.apps.get(s.app):
        for pod in list(app.pods.values()):
            if pod.spec.placeholder:
                _time_out(scribe, s, pod)


def _time_out(scribe: Scribe, s: Sighting, pod: Pod) -> None:
    if pod.phase == "allocated" and pod.releasing is None:
        scribe.write(s, Releasing(pod.key, pod.app.id, pod.node, "TIMEOUT"))


@handles(Saw.ASKED)
def asked(scribe: Scribe, s: Sighting) -> None:
    partition = scribe.partition
    app = partition.apps.get(s.app) or ensure_app(scribe, s, s.app)
    if app is None or not s.key:
        return
    if s.user and app.user is None:
        scribe.write(s, AppChanged(s.app, user=s.user))
    if known := partition.pods.get(s.key):
        if known.app is app:
            return
        end_pod(scribe, s, known)
    scribe.released.pop(s.key, None)
    if name := scribe.pod_names.pop(s.key, None):
        namespace, _, pod = name.rpartition("/")
        ask = AskAdded(
            s.key, s.app, s.size or {}, placeholder=bool(s.flag), namespace=namespace or None, pod=pod
        )
    else:
        ask = AskAdded(s.key, s.app, s.size or {}, placeholder=bool(s.flag))
    scribe.write(s, ask)


@handles(Saw.ASK_REMOVED)
def ask_removed(scribe: Scribe, s: Sighting) -> None:
    app = scribe.partition.apps.get(s.app)
    if app is None or (s.key and s.key not in app.pods):
        return
    timed_out = not s.key and app.state in ("Failing", "Resuming")
    for pod in [app.pods[s.key]] if s.key else list(app.pods.values()):
        if pod.phase != "allocated":
            end_pod(scribe, s, pod, TIMEOUT if timed_out else s.reason)
        elif s.reason == TIMEOUT:
            _time_out(scribe, s, pod)


def take_slot(scribe: Scribe, s: Sighting, app: App) -> None:
    """No source reports this, but it follows from placing or reserving for an Accepted application."""
    if app.state == "Accepted" and not app.holds_slot:
        scribe.write(s, SlotTaken(app.id))


@handles(Saw.RESERVED)
def reserved(scribe: Scribe, s: Sighting) -> None:
    pod = scribe.partition.pods.get(s.key)
    if (
        pod is None
        or pod.phase != "pending"
        or pod.reserved_node == s.node
        or not ensure_node(scribe, s, s.node)
    ):
        return
    if pod.reserved_node:
        scribe.write(s, Unreserved(s.key, pod.app.id, pod.reserved_node))
    scribe.write(s, Reserved(s.key, pod.app.id, s.node))
    take_slot(scribe, s, pod.app)


@handles(Saw.UNRESERVED)
def unreserved(scribe: Scribe, s: Sighting) -> None:
    pod = scribe.partition.pods.get(s.key)
    if pod and pod.reserved_node == s.node:
        scribe.write(s, Unreserved(s.key, pod.app.id, s.node))


@handles(Saw.TASK_GROUP)
def task_group(scribe: Scribe, s: Sighting) -> None:
    app = scribe.partition.apps.get(s.app)
    for pod in app.pods.values() if app else ():
        if pod.spec.pod == s.other and pod.spec.task_group is None:
            scribe.write(s, PodChanged(pod.key, s.app, task_group=s.reason, placeholder=True))

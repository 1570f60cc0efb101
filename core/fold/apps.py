"""Folding the life of applications."""

from hindcast.core.fold.holdings import count_for_owner, end_pod, post_app, post_pod, post_slot
from hindcast.core.fold.ledger import Ledger, folds
from hindcast.core.model.books import levels
from hindcast.core.model.events.base import Event
from hindcast.core.model.events.decisions import AppAdded, AppChanged, AppRemoved, AppStateChanged, SlotTaken
from hindcast.core.model.state import FINISHED, GROUP_CACHE_NS, RUNNING, App, State


def _find(ledger: Ledger, event: Event, app_id: str) -> App | None:
    app = ledger.partition(event).apps.get(app_id)
    if app is None:
        ledger.misfit(event, f"application {app_id} does not exist")
    return app


def _admit(app: App, change: int) -> None:
    for path in levels(app.queue):
        if queue := app.partition.queues.get(path):
            queue.admitted = max(0, queue.admitted + change)
            if change > 0 and queue.spec.max_applications:
                queue.admitted = min(queue.admitted, queue.spec.max_applications)


def end_app(ledger: Ledger, app: App) -> None:
    partition = app.partition
    for pod in list(app.pods.values()):
        end_pod(ledger, pod)
    post_app(ledger, app, -1)
    if app.state in RUNNING:
        _admit(app, -1)
    for book in (app.allocated, app.placeholder, app.pending):
        ledger.close_book(partition, book)
    if app.task_groups:
        ledger.close_book(partition, app.unreplaced)
    for timer in ("gang", "completing", "backoff"):
        partition.timers.pop((timer, app.id), None)
    del partition.apps[app.id]
    app.gone = True


def _remember_groups(state: State, user: str, groups: tuple[str, ...]) -> None:
    sent = state.sent_groups
    sent.pop(user, None)
    sent[user] = (groups, state.now_ns)
    while state.now_ns - sent[oldest := next(iter(sent))][1] >= GROUP_CACHE_NS:
        del sent[oldest]


@folds(AppAdded)
def app_added(ledger: Ledger, event: AppAdded) -> None:
    partition, state = ledger.partition(event), ledger.state
    if earlier := partition.apps.get(event.app):
        if earlier.state not in FINISHED:
            return ledger.misfit(event, f"application {event.app} already exists")
        end_app(ledger, earlier)
    now_ns = state.now_ns
    app = App(partition, event, state.idx, now_ns, now_ns, now_ns, event.queue, event.user)
    partition.apps[app.id] = app
    ledger.touched.apps.append(app)
    if event.groups_sent and event.user:
        _remember_groups(state, event.user, event.groups)


@folds(AppChanged)
def app_changed(ledger: Ledger, event: AppChanged) -> None:
    app = _find(ledger, event, event.app)
    if app is None:
        return
    post_app(ledger, app, -1)
    for pod in app.pods.values():
        post_pod(ledger, pod, -1, on_node=False)
    app.queue, app.user = event.queue or app.queue, event.user or app.user
    if event.group is not None:
        app.group = event.group
    app.find_books()
    post_app(ledger, app, 1)
    for pod in app.pods.values():
        post_pod(ledger, pod, 1, on_node=False)


@folds(AppStateChanged)
def app_state_changed(ledger: Ledger, event: AppStateChanged) -> None:
    app = _find(ledger, event, event.app)
    if app is None:
        return
    runs, finished = event.state in RUNNING, event.state in FINISHED
    if change := runs - (app.state in RUNNING):
        ledger.post(app.queue_books("running"), change)
        _admit(app, change)
    if app.holds_slot and (runs or finished):
        app.holds_slot = False
        post_slot(ledger, app, -1)
    if finished:
        count_for_owner(ledger, app, False)
        app.partition.timers.pop(("gang", app.id), None)
        app.partition.timers.pop(("backoff", app.id), None)
    app.partition.timers.pop(("completing", app.id), None)
    app.state, app.state_since_ns = event.state, ledger.state.now_ns
    ledger.touched.apps.append(app)


@folds(SlotTaken)
def slot_taken(ledger: Ledger, event: SlotTaken) -> None:
    app = _find(ledger, event, event.app)
    if app is not None and not app.holds_slot:
        app.holds_slot = True
        post_slot(ledger, app, 1)
        ledger.touched.apps.append(app)


@folds(AppRemoved)
def app_removed(ledger: Ledger, event: AppRemoved) -> None:
    if app := _find(ledger, event, event.app):
        end_app(ledger, app)

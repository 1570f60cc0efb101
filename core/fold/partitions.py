"""Folding starts, configuration, queues and timers."""

from hindcast.core.fold.apps import end_app
from hindcast.core.fold.ledger import Ledger, folds
from hindcast.core.fold.nodes import end_node
from hindcast.core.model.events.decisions import (
    Configured,
    NamespaceSet,
    PartitionRemoved,
    PartitionSet,
    QueueRemoved,
    QueueSet,
    Started,
    TimerEnded,
    TimerSet,
)
from hindcast.core.model.events.runs import Acknowledged, Rested, SetUp
from hindcast.core.model.state import Partition, Queue, Timer


def _end_partition(ledger: Ledger, partition: Partition) -> None:
    for app in list(partition.apps.values()):
        end_app(ledger, app)
    for charge in partition.charges.values():
        charge.gone = True
        ledger.touched.charges.append(charge)
    partition.charges.clear()
    for node in list(partition.nodes.values()):
        end_node(ledger, node)
    for queue in partition.queues.values():
        queue.gone = True
        ledger.touched.queues.append(queue)
    for book in list(partition.books.values()):
        ledger.close_book(partition, book)
    del ledger.state.partitions[partition.name]


def forget_everything(ledger: Ledger) -> None:
    for partition in list(ledger.state.partitions.values()):
        _end_partition(ledger, partition)
    ledger.state.sent_groups.clear()


@folds(Started)
def started(ledger: Ledger, event: Started) -> None:
    forget_everything(ledger)
    state = ledger.state
    state.scheduler, state.version, state.unbroken = event.scheduler, event.version, True
    state.restarted_idx = state.idx if event.restart else 0


@folds(SetUp)
def set_up(ledger: Ledger, event: SetUp) -> None:
    ledger.state.faults, ledger.state.builtin_manager = event.faults, event.builtin_manager


@folds(Rested)
def rested(ledger: Ledger, event: Rested) -> None:
    state = ledger.state
    state.rested_idx, state.rested_ns = state.idx, state.now_ns


@folds(Acknowledged)
def acknowledged(ledger: Ledger, event: Acknowledged) -> None:
    if ledger.state.rested_idx == ledger.state.idx - 1:
        ledger.state.rested_idx += 1


@folds(Configured)
def configured(ledger: Ledger, event: Configured) -> None:
    ledger.state.config, ledger.state.settings = event.config, event.settings


@folds(PartitionSet)
def partition_set(ledger: Ledger, event: PartitionSet) -> None:
    partition = ledger.partition(event)
    partition.spec = event.spec
    for node in partition.nodes.values():
        node.unscored = 0


@folds(PartitionRemoved)
def partition_removed(ledger: Ledger, event: PartitionRemoved) -> None:
    _end_partition(ledger, ledger.partition(event))


@folds(QueueSet)
def queue_set(ledger: Ledger, event: QueueSet) -> None:
    partition = ledger.partition(event)
    queue = partition.queues.get(event.queue)
    if queue is None:
        queue = partition.queues[event.queue] = Queue(partition, event.queue, event.spec, event.state)
    else:
        queue.spec, queue.state = event.spec, event.state
        queue.maximum = partition.bound(event.spec.max_resources)
    partition.memo.clear()
    ledger.touched.queues.append(queue)


@folds(QueueRemoved)
def queue_removed(ledger: Ledger, event: QueueRemoved) -> None:
    partition = ledger.partition(event)
    queue = partition.queues.pop(event.queue, None)
    if queue is None:
        return ledger.misfit(event, f"queue {event.queue} does not exist")
    # Cleared and not closed: finished applications still point at them.
    for book in (queue.allocated, queue.pending, queue.preempting, queue.slots, queue.running):
        ledger.clear_book(book)
    partition.timers.pop(("quota", queue.path), None)
    partition.memo.clear()
    queue.gone = True
    ledger.touched.queues.append(queue)


@folds(NamespaceSet)
def namespace_set(ledger: Ledger, event: NamespaceSet) -> None:
    partition = ledger.partition(event)
    if event.labels:
        partition.namespaces[event.namespace] = event.labels
    else:
        partition.namespaces.pop(event.namespace, None)
    ledger.touched.namespaces.append(partition)


@folds(TimerSet)
def timer_set(ledger: Ledger, event: TimerSet) -> None:
    partition = ledger.partition(event)
    partition.timers[event.timer, event.name] = Timer(event.due_ns, ledger.state.idx)
    _touch_owner(ledger, partition, event)


@folds(TimerEnded)
def timer_ended(ledger: Ledger, event: TimerEnded) -> None:
    partition = ledger.partition(event)
    partition.timers.pop((event.timer, event.name), None)
    _touch_owner(ledger, partition, event)


def _touch_owner(ledger: Ledger, partition: Partition, event: TimerSet | TimerEnded) -> None:
    ledger.touched.timers.append((partition, event.timer, event.name))
    if event.timer != "quota" and (app := partition.apps.get(event.name)):
        ledger.touched.apps.append(app)

"""Applying a configuration, the first or a later one."""

from msgspec.structs import replace

from hindcast.core.config import ConfigError, checksum, parse_config
from hindcast.core.model.books import levels
from hindcast.core.model.config import PartitionConfig, QueueSpec, Settings
from hindcast.core.model.events.decisions import (
    AppChanged,
    Configured,
    PartitionRemoved,
    PartitionSet,
    QueueSet,
)
from hindcast.core.model.events.requests import Configure
from hindcast.core.model.state import App, Partition
from hindcast.core.rules.limits import choose_group
from hindcast.core.scheduler.app_requests import evict
from hindcast.core.scheduler.context import DecisionContext
from hindcast.core.scheduler.holding import choose_group_again
from hindcast.core.scheduler.preemption import quota


def configure(context: DecisionContext, request: Configure) -> None:
    state = context.state
    settings = request.settings or state.settings
    try:
        parse_config(request.config)
    except ConfigError as error:
        return context.reject(request, str(error))
    if state.config is not None and (checksum(request.config), settings) == (
        checksum(state.config),
        state.settings,
    ):
        return context.ignore(request, "the configuration is unchanged")
    apply(context, request.config, settings)


def apply(context: DecisionContext, text: str, settings: Settings) -> None:
    config, partitions = parse_config(text), context.state.partitions
    context.decide(Configured(text, settings))
    for name in sorted(partitions.keys() - config.keys()):
        for _, app in sorted(partitions[name].apps.items()):
            evict(context, app)
        context.decide(PartitionRemoved(partition=name))
    for name in sorted(config):
        context.decide(PartitionSet(config[name].spec, partition=name))
        _apply_queues(context, partitions[name], config[name])


def _apply_queues(context: DecisionContext, partition: Partition, config: PartitionConfig) -> None:
    before = {path: queue.spec for path, queue in partition.queues.items()}
    groups_before = {app: choose_group(app) for app in partition.apps.values() if _has_group(context, app)}
    for path, spec in config.queues.items():
        queue = partition.queues.get(path)
        wanted = (
            spec if queue is None else _as_reloaded(queue.spec, spec, config.queues.get(queue.parent or ""))
        )
        if queue is None or (queue.spec, queue.state) != (wanted, "Active"):
            context.decide(QueueSet(path, wanted, partition=partition.name))
    for path in sorted(before.keys() - config.queues.keys()):
        if not before[path].dynamic and partition.queues[path].state == "Active":
            unlimited = replace(before[path], limits=())  # user and group limits come only from the file
            context.decide(QueueSet(path, unlimited, "Draining", partition=partition.name))
    for app in partition.apps.values():
        if app.pods and app not in groups_before:
            choose_group_again(context, app)
    for app, group in groups_before.items():
        # It keeps its group. But usage under a limit that is removed is no longer tracked.
        lost = app.counted and any(
            _names(before.get(path), group) and not _names(config.queues.get(path), group)
            for path in levels(app.queue)
        )
        kept = "" if lost else group
        if kept != choose_group(app):
            context.decide(AppChanged(app.id, group=kept, partition=partition.name))
    quota.review_deadlines(context, partition, before)


def _has_group(context: DecisionContext, app: App) -> bool:
    """It is chosen when a cycle first comes to the application, so not yet for asks of this instant."""
    return app.counted or any(pod.created_ns < context.now_ns for pod in app.pods.values())


def _as_reloaded(old: QueueSpec, new: QueueSpec, parent: QueueSpec | None) -> QueueSpec:
    """Two settings that YuniKorn reads differently for a queue that already exists."""
    if parent is None:
        return replace(new, max_applications=old.max_applications)
    passed_on = new.template is not None and new.template is parent.template
    return replace(new, template=None) if passed_on else new


def _names(spec: QueueSpec | None, group: str) -> bool:
    return spec is not None and any(group in limit.groups for limit in spec.limits)

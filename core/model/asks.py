"""The conversions between an ask as it is requested (`Ask`) and as it is recorded (`AskAdded`),
and the same for a foreign pod.

A new field of an ask is carried across here and nowhere else. A test fails if a field that both
shapes have is lost in either direction.
"""

from hindcast.core.model.events.decisions import AskAdded, NodeCharged
from hindcast.core.model.events.requests import Ask, Foreign
from hindcast.core.model.resources import SECOND_NS, to_ns
from hindcast.core.model.tags import NAMESPACE, POD_CREATED, POD_NAME, REQUIRED_NODE, unix_seconds

_NO_TAGS: dict[str, str] = {}


def as_recorded(ask: Ask) -> AskAdded:
    """Tags that have a meaning become fields, and the others are dropped."""
    tags = ask.tags or _NO_TAGS
    created_s = unix_seconds(tags.get(POD_CREATED)) if tags else None
    return AskAdded(
        ask.key,
        ask.app,
        ask.resources,
        priority=ask.priority,
        task_group=ask.task_group or None,
        placeholder=ask.placeholder,
        required_node=ask.required_node or tags.get(REQUIRED_NODE) or None,
        node_selector=ask.node_selector or None,
        can_preempt=ask.can_preempt,
        preemptible=ask.preemptible,
        originator=ask.originator,
        duration_ns=None if ask.duration is None else to_ns(ask.duration),
        created_ns=None if created_s is None else created_s * SECOND_NS,
        recovered=bool(ask.node),
        namespace=tags.get(NAMESPACE),
        pod=tags.get(POD_NAME),
        labels=ask.labels,
        constraints=ask.constraints,
        terminating=ask.terminating,
        partition=ask.partition,
    )


def as_requested(added: AskAdded) -> Ask:
    """The request for the same pod. It names no node, since `AskAdded` does not hold one."""
    created = None if added.created_ns is None else str(added.created_ns // SECOND_NS)
    tags = {POD_CREATED: created, NAMESPACE: added.namespace, POD_NAME: added.pod}
    return Ask(
        added.app,
        added.key,
        added.resources,
        priority=added.priority,
        task_group=added.task_group,
        placeholder=added.placeholder,
        required_node=added.required_node,
        node_selector=added.node_selector,
        can_preempt=added.can_preempt,
        preemptible=added.preemptible,
        originator=added.originator,
        tags={name: value for name, value in tags.items() if value} or None,
        duration=None if added.duration_ns is None else added.duration_ns / SECOND_NS,
        labels=added.labels,
        constraints=added.constraints,
        terminating=added.terminating,
        partition=added.partition,
    )


def foreign_as_recorded(pod: Foreign | AskAdded, node: str) -> NodeCharged:
    return NodeCharged(
        pod.key,
        node,
        pod.resources,
        foreign=True,
        namespace=pod.namespace,
        pod=pod.pod,
        labels=pod.labels,
        constraints=pod.constraints,
        terminating=pod.terminating,
        partition=pod.partition,
    )


def foreign_as_requested(charged: NodeCharged) -> Foreign:
    return Foreign(
        charged.key,
        charged.node,
        charged.resources,
        namespace=charged.namespace,
        pod=charged.pod,
        labels=charged.labels,
        constraints=charged.constraints,
        terminating=charged.terminating,
        partition=charged.partition,
    )

"""From partitions to the text of a file that reads back as them."""

from typing import Any

import msgspec

from hindcast.core.config.names import ROOT
from hindcast.core.config.quantities import format_quantity
from hindcast.core.config.rules import fixed_path
from hindcast.core.model.config import Config, PartitionConfig, QueueSpec, Rule, Template
from hindcast.core.model.resources import Quantities

_Entries = dict[str, Any]


def write_config(config: Config) -> str:
    """As JSON, which is YAML. What a queue inherits is written out."""
    partitions = [_partition(name, partition) for name, partition in config.items()]
    return msgspec.json.format(msgspec.json.encode({"partitions": partitions})).decode()


def _given(**entries: Any) -> _Entries:
    return {key: value for key, value in entries.items() if value}


def _partition(name: str, partition: PartitionConfig) -> _Entries:
    spec = partition.spec
    # A rule may name a queue that has children, as long as that does not say `parent: true`.
    targets = {path for path, continues in map(fixed_path, spec.rules) if not continues}
    queues: dict[str, _Entries] = {}
    for path, queue in partition.queues.items():
        parent, _, own_name = path.rpartition(".")
        queues[path] = _queue(own_name, queue, marked_parent=not queue.leaf and path not in targets)
        if parent:
            queues[parent].setdefault("queues", []).append(queues[path])
    return _given(
        name=name,
        nodesortpolicy=_given(type=spec.node_sort, resourceweights=spec.resource_weights),
        preemption={"enabled": spec.preemption, "quotapreemptionenabled": spec.quota_preemption},
        placementrules=list(map(_rule, spec.rules)),
        queues=[queues[ROOT]],
    )


def _rule(rule: Rule) -> _Entries:
    only = rule.filter
    return _given(
        name=rule.name,
        create=rule.create,
        value=rule.value,
        parent=rule.parent and _rule(rule.parent),
        filter=only and _given(type="deny" if only.deny else "allow", users=only.users, groups=only.groups),
    )


def _queue(name: str, queue: QueueSpec, marked_parent: bool) -> _Entries:
    limits = [
        _given(
            users=limit.users,
            groups=limit.groups,
            maxresources=_quantities(limit.max_resources),
            maxapplications=limit.max_applications,
        )
        for limit in queue.limits
    ]
    return _given(
        name=name,
        parent=marked_parent,
        **_inheritable(queue),
        submitacl=queue.submit_acl,
        adminacl=queue.admin_acl,
        limits=limits,
        childtemplate=queue.template and _inheritable(queue.template),
    )


def _inheritable(spec: QueueSpec | Template) -> _Entries:
    return _given(
        resources=_given(guaranteed=_quantities(spec.guaranteed), max=_quantities(spec.max_resources)),
        maxapplications=spec.max_applications,
        properties=spec.properties,
    )


def _quantities(quantities: Quantities | None) -> dict[str, str]:
    return {name: format_quantity(name, amount) for name, amount in (quantities or {}).items()}

"""The queue tree."""

from collections import defaultdict

from hindcast.core.config.properties import queue_policy
from hindcast.core.config.quantities import tightest
from hindcast.core.model.books import levels
from hindcast.core.model.resources import Quantities
from hindcast.core.model.state import Partition, Queue
from hindcast.core.scheduler.ordering import NO_PRIORITY, reported_priority
from hindcast.core.yunikorn.rest.apps import highest_priority, listed
from hindcast.core.yunikorn.rest.fields import Json, go_duration, percentages, present


def maximum(queue: Queue) -> Quantities:
    partition = queue.partition
    return (
        partition.units.unpack(partition.capacity) if queue.path == "root" else queue.spec.max_resources or {}
    )


def running_apps(queue: Queue) -> int:
    """YuniKorn's count stops at the limit, so it is the clamped one, plus whatever has leaked."""
    return queue.running.recorded if queue.running.observed else queue.admitted + queue.running.drift


def queue_tree(top: Queue, *, subtree: bool = True) -> Json:
    return _Tree(top.partition).describe(top, subtree) | {"partition": top.partition.name}


class _Tree:
    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._children: dict[str | None, list[Queue]] = defaultdict(list)
        self._priorities: dict[str | None, int] = {}
        below: dict[str | None, list[int]] = defaultdict(list)
        for app in listed(partition, "active"):
            below[app.queue].append(highest_priority(app))
        for path, queue in sorted(partition.queues.items(), reverse=True):  # children before parents
            self._children[queue.parent].insert(0, queue)
            highest = max(below[path], default=NO_PRIORITY)
            self._priorities[path] = reported_priority(highest, queue_policy(queue.spec.properties))
            below[queue.parent].append(self._priorities[path])

    def describe(self, queue: Queue, subtree: bool) -> Json:
        spec, unpack, policy = queue.spec, self._partition.units.unpack, queue_policy(queue.spec.properties)
        children, template = self._children[queue.path], spec.template
        allocated, leaf = unpack(queue.allocated.recorded), spec.leaf and not children
        always = {
            "queuename": queue.path,
            "partition": "",
            "isLeaf": leaf,
            "isManaged": not spec.dynamic,
            "currentPriority": self._priorities[queue.path],
            "prioritySorting": policy.sort_by_priority,
            "preemptionEnabled": policy.preemption != "disabled",
            "isPreemptionFence": policy.preemption == "fence",
            "isPriorityFence": policy.priority_fence,
        }
        return always | present(
            status=queue.state,
            pendingResource=unpack(queue.pending.recorded),
            maxResource=maximum(queue),
            guaranteedResource=spec.guaranteed,
            allocatedResource=allocated,
            preemptingResource=unpack(queue.preempting.recorded),
            headroom=self._headroom(queue),
            properties=spec.properties,
            parent=queue.parent,
            template=template
            and present(
                maxApplications=template.max_applications,
                maxResource=template.max_resources,
                guaranteedResource=template.guaranteed,
                properties=template.properties,
            ),
            children=subtree and [self.describe(child, subtree) for child in children],
            childNames=[child.path for child in children],
            absUsedCapacity=percentages(allocated, maximum(queue)),
            maxRunningApps=spec.max_applications,
            runningApps=running_apps(queue),
            allocatingAcceptedApps=list(queue.slots.entries),
            sortingPolicy="fifo" if leaf and not policy.fair_apps else "fair",
            # The delay of a parent has no effect, and YuniKorn shows the default for it.
            preemptionDelay=go_duration((policy if leaf else queue_policy({})).preemption_delay_ns),
            quotaPreemptionDelay=go_duration(policy.quota_preemption_delay_ns),
            priorityOffset=policy.priority_offset,
        )

    def _headroom(self, queue: Queue) -> Quantities:
        get, headroom = self._partition.units.get, Quantities()
        for level in filter(None, map(self._partition.queues.get, levels(queue.path))):
            left = {name: most - get(level.allocated.recorded, name) for name, most in maximum(level).items()}
            headroom = tightest(headroom, left)
        return headroom

"""Partitions, and the state dump that holds everything."""

from collections import Counter

from hindcast.core.model.state import Partition, State
from hindcast.core.scheduler.ordering import DEFAULT_WEIGHTS
from hindcast.core.yunikorn.rest.apps import StateLogs, application
from hindcast.core.yunikorn.rest.config import configuration, placement_rules
from hindcast.core.yunikorn.rest.fields import CLUSTER_ID, Json, percentages, present, stamp_ns
from hindcast.core.yunikorn.rest.nodes import nodes
from hindcast.core.yunikorn.rest.queues import queue_tree


def partition_info(partition: Partition) -> Json:
    spec, unpack, root = partition.spec, partition.units.unpack, partition.queues.get("root")
    capacity, used = unpack(partition.capacity), unpack(root.allocated.recorded) if root else {}
    states = Counter[str](app.state for app in partition.apps.values())
    always = {
        "clusterId": CLUSTER_ID,
        "name": partition.name,
        "capacity": present(capacity=capacity, usedCapacity=used, utilization=percentages(used, capacity)),
        "nodeSortingPolicy": {
            "type": spec.node_sort,
            "resourceWeights": spec.resource_weights or DEFAULT_WEIGHTS,
        },
        "preemptionEnabled": spec.preemption,
        "quotaPreemptionEnabled": spec.quota_preemption,
    }
    return always | present(
        totalNodes=len(partition.nodes),
        applications={**states, "total": states.total()},
        totalContainers=partition.allocations.recorded,
        state="Active",
        lastStateTransitionTime=partition.created_ns,
    )


def clusters(state: State, started_ns: int | None) -> list[Json]:
    """`started_ns` is None if the scheduler's start was not seen."""
    build = {"rmId": CLUSTER_ID} | present(buildVersion=state.version)
    shared = present(startTime=started_ns, rmBuildInformation=[build], clusterName="kubernetes")
    return [shared | {"partition": name} for name in state.partitions]


def state_dump(state: State, state_logs: StateLogs, started_ns: int | None, now_ns: int) -> Json:
    partitions = state.partitions.values()
    return present(
        timestamp=stamp_ns(now_ns),
        partitions=[partition_info(partition) for partition in partitions],
        applications=[application(app, state_logs) for p in partitions for app in p.apps.values()],
        nodes=[{"partitionName": p.name} | present(nodesInfo=nodes(p)) for p in partitions],
        clusterInfo=clusters(state, started_ns),
        queues=[queue_tree(p.queues["root"]) for p in partitions if "root" in p.queues],
        rmDiagnostics={"empty": "Hindcast holds no state of the resource manager's"},
        config=state.config is not None and configuration(state.config, go_names=True),
        placementRules=[{"partition": p.name, "rules": placement_rules(p)} for p in partitions],
    )

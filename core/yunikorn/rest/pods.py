"""Asks and allocations."""

from hindcast.core.model.state import Pod
from hindcast.core.model.tags import NAMESPACE, POD_NAME, REQUIRED_NODE
from hindcast.core.yunikorn.rest.fields import Json, present


def ask(pod: Pod) -> Json:
    return _shared(pod) | present(
        requiredNodeId=pod.spec.required_node, triggeredPreemption=pod.triggered_preemption
    )


def allocation(pod: Pod) -> Json:
    # In YuniKorn too, `allocationTime` is when the ask was made.
    preempted = pod.releasing == "PREEMPTED_BY_SCHEDULER"
    return _shared(pod) | present(allocationTime=pod.created_ns, nodeId=pod.node, preempted=preempted)


def _shared(pod: Pod) -> Json:
    spec = pod.spec
    tags = {NAMESPACE: spec.namespace, POD_NAME: spec.pod, REQUIRED_NODE: spec.required_node}
    return {"allocationKey": spec.key} | present(
        allocationTags=present(**tags),
        requestTime=pod.created_ns,
        resource=spec.resources,
        priority=str(spec.priority),
        applicationId=pod.app.id,
        placeholder=spec.placeholder,
        taskGroupName=spec.task_group,
        originator=spec.originator,
    )

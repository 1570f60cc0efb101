"""The labels and annotations that YuniKorn gives a meaning to."""

_PREFIX = "yunikorn.apache.org/"

APP_ID = f"{_PREFIX}app-id"
QUEUE = f"{_PREFIX}queue"
USER_INFO = f"{_PREFIX}user.info"
USER_NAME = f"{_PREFIX}username"
ALLOW_PREEMPTION = f"{_PREFIX}allow-preemption"

TASK_GROUPS = f"{_PREFIX}task-groups"
TASK_GROUP_NAME = f"{_PREFIX}task-group-name"
GANG_PARAMETERS = f"{_PREFIX}schedulingPolicyParameters"
PLACEHOLDER = f"internal.{_PREFIX}placeholder"
OLD_PLACEHOLDER = f"{_PREFIX}placeholder"

NAMESPACE_QUOTA = f"{_PREFIX}namespace.quota"
NAMESPACE_MAX_CPU = f"{_PREFIX}namespace.max.cpu"
NAMESPACE_MAX_MEMORY = f"{_PREFIX}namespace.max.memory"
NAMESPACE_GUARANTEED = f"{_PREFIX}namespace.guaranteed"
NAMESPACE_MAX_APPS = f"{_PREFIX}namespace.maxApps"
PARENT_QUEUE = f"{_PREFIX}parentqueue"

# Kubernetes' own, on a claim.
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"

# The reasons with which the shim fails a pod.
APPLICATION_REJECTED = "ApplicationRejected"
GANG_TIMED_OUT = "ResourceReservationTimeout"

"""The tags that YuniKorn gives a meaning to."""

FOREIGN = "foreign"
POD_CREATED = "creationTime"
REQUIRED_NODE = "yunikorn.apache.org/requiredNode"
NAMESPACE = "kubernetes.io/meta/namespace"
POD_NAME = "kubernetes.io/meta/podName"
APP_CREATED = "yunikorn.apache.org/creationTime"
FORCE_CREATE = "application.create.force"
# Ours, where only Kubernetes' objects are known: the queue that the pod names, which may be none.
NAMED_QUEUE = "hindcast/named-queue"

_MOST_DIGITS = 12


def unix_seconds(text: str | None) -> int | None:
    """A creation tag's value. As in YuniKorn, one that is not a number is no tag."""
    if text and text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS:
        return int(text)
    return None

"""The vocabulary of `noted` events. Logs store these values, so none may change."""

from enum import StrEnum


class Topic(StrEnum):
    """What a note is about."""

    ATTEMPT_FAILED = "attempt failed"
    BIND_FAILED = "bind failed"
    COMMIT_ABANDONED = "commit abandoned"  # with a node, that node was removed; else the application
    CONTAINERS_UNLOGGED = "containers left out"
    EXCERPT = "excerpt"
    GANG = "gang"
    GANG_TIMEOUT = "gang timeout"
    HEALTH_CHECK = "health check"
    MASTER = "master"
    MEMBER_TOO_LARGE = "member too large"
    MOVED = "moved"
    NODE_LOST = "node lost"
    NODE_REFUSED = "node refused"
    ORIGINATOR = "originator"
    PARTITIONS = "partitions"
    PASSED_OVER = "passed over"
    REJECTED = "rejected"
    RELEASE_BEFORE_COMMIT = "release before commit"  # the allocation had not learned its node yet
    RELEASING = "releasing"
    STOPPED = "stopped"
    TASK_FAILED = "task failed"
    WAITING = "waiting"


class SlotNote(StrEnum):
    """Texts of `Topic.WAITING` that the console log and the events both give, so that they merge."""

    NO_QUEUE_SLOT = "its queue has reached maxapplications"
    NO_USER_SLOT = "its user or group has reached maxapplications"
    QUEUE_SLOT_FREE = "its queue has a free slot again"
    USER_SLOT_FREE = "its user or group has a free slot again"


class MasterNote(StrEnum):
    """Texts of `Topic.MASTER`: whether YARN will schedule an application's master. The latest holds."""

    ACTIVATED = "its queue activated it"
    NOT_ACTIVATED = "its queue did not activate it"
    QUEUE_LIMIT = "its queue did not activate it, because of the queue's limit on masters"
    USER_LIMIT = "its queue did not activate it, because of the user's limit on masters"
    PARALLEL_LIMIT = "its queue or user has reached max-parallel-apps"
    EMPTY_CLUSTER = "its queue did not activate it, because the cluster had no nodes"
    UNMANAGED = "its master is unmanaged, and runs outside the cluster"

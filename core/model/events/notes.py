"""The vocabulary of `noted` events. Logs store these values, so none may change."""

from enum import StrEnum


class Topic(StrEnum):
    """What a note is about."""

    BIND_FAILED = "bind failed"
    COMMIT_ABANDONED = "commit abandoned"  # with a node, that node was removed; else the application
    EXCERPT = "excerpt"
    GANG = "gang"
    GANG_TIMEOUT = "gang timeout"
    MEMBER_TOO_LARGE = "member too large"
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

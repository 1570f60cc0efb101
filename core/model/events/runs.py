"""What a re-run needs to know about how our own scheduler was driven."""

from hindcast.core.model.events.base import Observation


class SetUp(Observation, frozen=True, tag="set_up"):
    """From here on, these faults are active, and this is who confirms releases."""

    faults: tuple[str, ...] = ()
    builtin_manager: bool = True


class Rested(Observation, frozen=True, tag="rested"):
    """The scheduler cycled until it could decide nothing more."""


class Resumed(Observation, frozen=True, tag="resumed"):
    """The scheduler was not running until now, so the deadlines that it missed are met now."""


class Acknowledged(Observation, frozen=True, tag="acknowledged"):
    """The events from `first_idx` to here answer the HTTP request with this idempotency key."""

    token: str
    digest: str  # of the request's body
    first_idx: int


AnyRunEvent = SetUp | Rested | Resumed | Acknowledged

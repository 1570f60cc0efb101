"""The checks on a request that its types cannot express: ranges, names, and an embedded configuration."""

from collections.abc import Iterable

from msgspec.structs import fields

from hindcast.core.config import check_config
from hindcast.core.config.quantities import MAX_RESOURCE_TYPES, check_resource_type
from hindcast.core.model.config import Settings
from hindcast.core.model.events.requests import (
    AddApp,
    AddNode,
    AnyRequest,
    Ask,
    Configure,
    Foreign,
    Schedule,
    UpdateNode,
)
from hindcast.core.model.resources import COUNT, MAX_QUANTITY, Quantities
from hindcast.core.text.suggest import quoted

# A time plus a few spans must fit in int64 nanoseconds.
MAX_TIME_S = 4_000_000_000
MAX_SPAN_S = 1_000_000_000

FieldPath = tuple[str | int, ...]


class FieldError(Exception):
    """A fault in a request. The reader adds the file and the line."""

    def __init__(self, path: FieldPath, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def within(self, *outer: str | int) -> "FieldError":
        return FieldError((*outer, *self.path), self.cause)

    def __str__(self) -> str:
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return f"field {quoted(name.removeprefix('.'))}: {self.cause}" if name else self.cause


class RequestChecker:
    """Checks the requests of one history, which share a limit on resource types."""

    def __init__(self, resource_types: Iterable[str] = ()) -> None:
        self.resource_types = set(resource_types) - {COUNT}

    def check(self, request: AnyRequest) -> None:
        if request.sender != "outside":
            raise FieldError((), "unknown field 'sender'")
        if isinstance(request, Ask):
            if not request.key:
                raise FieldError(("key",), "must not be empty")
            self._quantities("resources", request.resources)
            if not -(2**31) <= request.priority < 2**31:
                raise FieldError(("priority",), "does not fit in 32 bits")
            if request.duration is not None:
                _check_span(request.duration, "duration")
        elif isinstance(request, (AddNode, UpdateNode)):
            if not request.node:
                raise FieldError(("node",), "must not be empty")
            self._quantities("capacity", request.capacity or {}, lowest=0)
        elif isinstance(request, AddApp):
            if not request.app:
                raise FieldError(("app",), "must not be empty")
            self._quantities("placeholder_ask", request.placeholder_ask or {}, lowest=0)
            _check_span(request.gang_timeout, "gang_timeout")
        elif isinstance(request, Foreign):
            if not request.key:
                raise FieldError(("key",), "must not be empty")
            self._quantities("resources", request.resources)
        elif isinstance(request, Configure):
            _check_configure(request)
        elif isinstance(request, Schedule):
            for position, change in enumerate(request.during):
                try:
                    self.check(change)
                except FieldError as error:
                    raise error.within("during", position) from None

    def _quantities(self, field: str, quantities: Quantities, lowest: int = -MAX_QUANTITY - 1) -> None:
        """A negative ask is well-formed: the scheduler logs its rejection."""
        for name, value in quantities.items():
            if not lowest <= value <= MAX_QUANTITY:
                raise FieldError((field, name), f"must be from {lowest} to {MAX_QUANTITY}")
            if name not in self.resource_types:
                self._add_type(field, name)

    def _add_type(self, field: str, name: str) -> None:
        try:
            check_resource_type(name)
        except ValueError as error:
            raise FieldError((field, name), str(error)) from None
        if len(self.resource_types) >= MAX_RESOURCE_TYPES:
            raise FieldError((field, name), f"one more than the limit of {MAX_RESOURCE_TYPES} resource types")
        self.resource_types.add(name)


def _check_span(seconds: float, *path: str) -> None:
    if not 0 <= seconds <= MAX_SPAN_S:
        raise FieldError(path, f"must be from 0 to {MAX_SPAN_S:,} seconds")


def _check_configure(request: Configure) -> None:
    if errors := check_config(request.config).errors:
        raise FieldError(("config",), "\n  ".join(f"line {e.line} of its text: {e.message}" for e in errors))
    if request.settings is None:
        return
    for field in fields(Settings):
        if field.type is float:
            _check_span(getattr(request.settings, field.name), "settings", field.encode_name)
    if request.settings.queue_sweep_interval_s < 1e-9:
        raise FieldError(("settings", "queue.sweep.interval"), "must be above zero")

"""What a test through YuniKorn's scheduler interface cannot express."""

from collections.abc import Iterable

from msgspec import Struct, to_builtins

from hindcast.core.errors import InputError
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import KINDS
from hindcast.core.model.config import Settings
from hindcast.core.model.events import requests as r
from hindcast.core.model.events import type_of
from hindcast.core.model.tags import APP_CREATED, POD_CREATED
from hindcast.core.workloads.scenario.writer import Timed, format_seconds

# The fields that a test can carry. Any other that is set is refused, so none is ever dropped unseen.
_EXPRESSED: dict[type[r.AnyRequest], str] = {
    r.Configure: "config settings",
    r.AddNode: "node capacity attributes drained",
    r.UpdateNode: "node capacity",
    r.DrainNode: "node",
    r.UndrainNode: "node",
    r.RemoveNode: "node",
    r.AddApp: "app queue user groups tags placeholder_ask gang_style gang_timeout",
    r.RemoveApp: "app",
    r.Ask: "app key resources priority task_group placeholder required_node node_selector node "
    "can_preempt preemptible originator tags duration",
    r.Foreign: "key node resources",
    r.Release: "app key reason",
    r.Schedule: "during",
    r.Restart: "",
    r.Wait: "",
}
_OF_EVERY_REQUEST = ("type", "partition", "sender")
_RECOUNTED = (
    *(kind for kind in KINDS if kind.startswith(("queue.", "user."))),
    *(
        "node.allocated",
        "app.allocated",
        "app.placeholder",
        "app.pending",
        "app.unreplaced",
        "partition.allocations",
    ),
)
_ADJUSTABLE = ("reservation.enabled", "reservation.delay", "completing.timeout")


class Inexpressible(InputError):
    """The scenario is valid, but no such test can play it."""


def require_expressible(scenario: Iterable[Timed]) -> None:
    for number, (at_ns, outer) in enumerate(scenario, 1):
        for request in (outer, *outer.during) if isinstance(outer, r.Schedule) else (outer,):
            if problem := _problem(request):
                raise Inexpressible(
                    f"request {number} ({type_of(request)} at {format_seconds(at_ns)} s) "
                    f"cannot be part of a Go test: {problem}"
                )


def _problem(request: r.AnyRequest) -> str | None:
    if (expressed := _EXPRESSED.get(type(request))) is None:
        return "YuniKorn's scheduler interface has no such request"
    for name in _set_fields(request):
        if name not in (*expressed.split(), *_OF_EVERY_REQUEST):
            return f"YuniKorn's scheduler interface cannot carry its `{name}`"
    if isinstance(request, r.Configure) and request.settings:
        usual = _set_fields(Settings())
        for name, value in _set_fields(request.settings).items():
            if value != usual[name] and name not in _ADJUSTABLE:
                return f"a test cannot change the setting `{name}` in YuniKorn"
    if isinstance(request, r.Ask | r.AddApp):
        for tag in (POD_CREATED, APP_CREATED):
            if tag in (request.tags or ()):
                return f"its tag `{tag}` is a time on the scenario's clock, and the test runs on the real one"
    return None


def _set_fields(struct: Struct) -> dict[str, object]:
    fields: dict[str, object] = to_builtins(struct)
    return fields


def is_recounted(violation: Violation) -> bool:
    """Whether the test's recount would notice such a violation."""
    return violation.book in _RECOUNTED

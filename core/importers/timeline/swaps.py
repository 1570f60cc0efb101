"""Source events of a gang member taking its placeholder's place."""

from hindcast.core.importers.source_events import (
    REPLACED,
    SawSwapDecided,
    SawSwapped,
    SawSwapReversed,
    SwapEvent,
)
from hindcast.core.importers.timeline.endings import refund, release_event
from hindcast.core.importers.timeline.memory import Latest
from hindcast.core.importers.timeline.objects import ensure_app, ensure_node
from hindcast.core.importers.timeline.state import ImportState, handles
from hindcast.core.importers.timeline.usage import learn_user
from hindcast.core.model.events.base import Event
from hindcast.core.model.events.decisions import Allocated, PodChanged, SwapCancelled, SwapStarted
from hindcast.core.model.state import App, Pod


class _Successors(Latest[tuple[str, str]]):
    """The application and the member that were to replace each placeholder that is not known."""


def _placeholder(importer: ImportState, seen: SwapEvent) -> Pod | None:
    pod = importer.partition.pods.get(seen.placeholder_key)
    if pod is None or pod.phase != "allocated":
        return None
    if not pod.spec.placeholder:
        importer.write(seen, PodChanged(pod.key, pod.app.id, placeholder=True))
    return pod


@handles(SawSwapDecided)
def swap_decided(importer: ImportState, seen: SawSwapDecided) -> None:
    real, placeholder = importer.partition.pods.get(seen.key), _placeholder(importer, seen)
    if real and real.phase == "pending" and placeholder and placeholder.releasing is None:
        charge = importer.partition.charges.get(seen.key)
        node = charge.spec.node if charge else placeholder.node
        importer.write(seen, SwapStarted(seen.key, real.app.id, node, seen.placeholder_key))
    else:
        importer.part(_Successors).put(seen.placeholder_key, (seen.app, seen.key))


@handles(SawSwapReversed)
def swap_reversed(importer: ImportState, seen: SawSwapReversed) -> None:
    real = importer.partition.pods.get(seen.key)
    if real and real.phase == "replacing":
        importer.write(seen, SwapCancelled(seen.key, real.app.id))


def _charged_elsewhere(importer: ImportState, seen: SawSwapped, app: App) -> str | None:
    """1.4's events give only a UUID, but a member bound for another node was charged there by key."""
    for key, charge in importer.partition.charges.items():
        if charge.spec.app == app.id and charge.spec.resources == seen.size and key in app.pods:
            importer.learn_alias(seen.key, key)
            return key
    return None


@handles(SawSwapped)
def swapped(importer: ImportState, seen: SawSwapped) -> None:
    partition, placeholder = importer.partition, _placeholder(importer, seen)
    app_id, key = importer.part(_Successors).pop(seen.placeholder_key, (seen.app, ""))
    app = placeholder.app if placeholder else ensure_app(importer, seen, app_id)
    if app is None:
        return
    key = seen.key or key or (placeholder and placeholder.partner) or ""
    if key and key not in partition.pods:
        key = _charged_elsewhere(importer, seen, app) or key
    real, charge = partition.pods.get(key), partition.charges.get(key)
    node = seen.node or (charge.spec.node if charge else placeholder and placeholder.node)
    if node and ensure_node(importer, seen, node) is None:
        node = None
    if charge and (charge.spec.foreign or charge.spec.node != node):
        refund(importer, seen, key)
    size = seen.size or next((pod.spec.resources for pod in (real, placeholder) if pod), None)
    if size and importer.users.charges:
        learn_user(importer, app, size, seen.at_ns)
    events: list[Event] = [release_event(importer, seen, placeholder, REPLACED)] if placeholder else []
    if key and size and (real.phase != "allocated" if real else key not in importer.departed.pods):
        events.append(Allocated(key, app.id, node or None, "replacement", None if real else size))
    if events:
        importer.write_step(seen, *events)

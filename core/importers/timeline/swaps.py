"""Sightings of a gang member taking its placeholder's place."""

from hindcast.core.importers.source_events import REPLACED, Saw, Sighting
from hindcast.core.importers.timeline.endings import refund, release_event
from hindcast.core.importers.timeline.objects import ensure_app, ensure_node
from hindcast.core.importers.timeline.scribe import Scribe, handles
from hindcast.core.importers.timeline.usage import learn_user
from hindcast.core.model.events.base import Event
from hindcast.core.model.events.decisions import Allocated, PodChanged, SwapCancelled, SwapStarted
from hindcast.core.model.state import App, Pod


def _placeholder(scribe: Scribe, s: Sighting) -> Pod | None:
    pod = scribe.partition.pods.get(s.other)
    if pod is None or pod.phase != "allocated":
        return None
    if not pod.spec.placeholder:
        scribe.write(s, PodChanged(pod.key, pod.app.id, placeholder=True))
    return pod


@handles(Saw.SWAP_DECIDED)
def swap_decided(scribe: Scribe, s: Sighting) -> None:
    real, placeholder = scribe.partition.pods.get(s.key), _placeholder(scribe, s)
    if real and real.phase == "pending" and placeholder and placeholder.releasing is None:
        charge = scribe.partition.charges.get(s.key)
        node = charge.spec.node if charge else placeholder.node
        scribe.write(s, SwapStarted(s.key, real.app.id, node, s.other))
    else:
        scribe.successors.put(s.other, (s.app, s.key))


@handles(Saw.SWAP_REVERSED)
def swap_reversed(scribe: Scribe, s: Sighting) -> None:
    real = scribe.partition.pods.get(s.key)
    if real and real.phase == "replacing":
        scribe.write(s, SwapCancelled(s.key, real.app.id))


def _charged_elsewhere(scribe: Scribe, s: Sighting, app: App) -> str | None:
    """1.4's events give only a UUID, but a member bound for another node was charged there by key."""
    for key, charge in scribe.partition.charges.items():
        if charge.spec.app == app.id and charge.spec.resources == s.size and key in app.pods:
            scribe.learn_alias(s.key, key)
            return key
    return None


@handles(Saw.SWAPPED)
def swapped(scribe: Scribe, s: Sighting) -> None:
    partition, placeholder = scribe.partition, _placeholder(scribe, s)
    app_id, key = scribe.successors.pop(s.other, (s.app, ""))
    app = placeholder.app if placeholder else ensure_app(scribe, s, app_id)
    if app is None:
        return
    key = s.key or key or (placeholder and placeholder.partner) or ""
    if key and key not in partition.pods:
        key = _charged_elsewhere(scribe, s, app) or key
    real, charge = partition.pods.get(key), partition.charges.get(key)
    node = s.node or (charge.spec.node if charge else placeholder and placeholder.node)
    if node and ensure_node(scribe, s, node) is None:
        node = None
    if charge and (charge.spec.foreign or charge.spec.node != node):
        refund(scribe, s, key)
    size = s.size or next((pod.spec.resources for pod in (real, placeholder) if pod), None)
    if size and scribe.user_charges:
        learn_user(scribe, app, size, s.at_ns)
    events: list[Event] = [release_event(scribe, s, placeholder, REPLACED)] if placeholder else []
    if key and size and (real.phase != "allocated" if real else key not in scribe.released):
        events.append(Allocated(key, app.id, node or None, "replacement", None if real else size))
    if events:
        scribe.write_step(s, *events)

"""Queues, nodes and applications that a late start hid, made when something first names them."""

from collections.abc import Iterable

from msgspec.structs import replace

from hindcast.core.importers.source_events import Sighting
from hindcast.core.importers.timeline.scribe import Scribe
from hindcast.core.model.books import levels
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events.decisions import AppAdded, AppStateChanged, NodeAdded, QueueSet
from hindcast.core.model.events.observations import Noted
from hindcast.core.model.state import App, Node


def note_partitions(scribe: Scribe, s: Sighting, names: Iterable[str]) -> None:
    """Most records name no partition, so all are imported as one. The log says so."""
    known = len(scribe.partitions)
    scribe.partitions.update(filter(None, names))
    if len(scribe.partitions) > max(known, 1):
        scribe.write(s, Noted("partitions", f"imported as one: {', '.join(sorted(scribe.partitions))}"))


def ensure_queue(scribe: Scribe, s: Sighting, path: str, dynamic: bool = False) -> str:
    """Returns the queue's full path."""
    queues = scribe.partition.queues
    if path in queues:
        return path
    if path.partition(".")[0] != "root":
        path = f"root.{path}"
    for level in reversed(levels(path)):
        queue, leaf = queues.get(level), level == path != "root"
        if queue is None:
            scribe.write(s, QueueSet(level, QueueSpec(leaf=leaf, dynamic=dynamic and leaf)))
        elif queue.spec.leaf and not leaf:
            scribe.write(s, QueueSet(level, replace(queue.spec, leaf=False)))
    return path


def ensure_node(scribe: Scribe, s: Sighting, name: str) -> Node | None:
    """None for a node that has been removed: a late line does not bring it back."""
    nodes = scribe.partition.nodes
    if name not in nodes and name and name not in scribe.gone_nodes:
        scribe.write(s, NodeAdded(name))
    return nodes.get(name)


def ensure_app(scribe: Scribe, s: Sighting, name: str) -> App | None:
    """None for an application that has been removed."""
    apps = scribe.partition.apps
    if name not in apps and name and name not in scribe.gone_apps:
        accepted = AppStateChanged(name, "Accepted", "at least: its arrival was not captured")
        scribe.write_step(s, AppAdded(name, user=s.user or None), accepted)
    return apps.get(name)

"""Queues, nodes and applications that a late start hid, made when something first names them."""

from collections.abc import Iterable

from msgspec.structs import replace

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.timeline.state import ImportState
from hindcast.core.model.books import levels
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events.decisions import AppAdded, AppStateChanged, NodeAdded, QueueSet
from hindcast.core.model.events.notes import Topic
from hindcast.core.model.events.observations import Noted, Observed
from hindcast.core.model.state import App, Node


def note_partitions(importer: ImportState, seen: SourceEvent, names: Iterable[str]) -> None:
    """Most records name no partition, so all are imported as one. The log says so."""
    known = len(importer.partition_names)
    importer.partition_names.update(filter(None, names))
    if len(importer.partition_names) > max(known, 1):
        importer.write(
            seen,
            Noted(Topic.PARTITIONS.value, f"imported as one: {', '.join(sorted(importer.partition_names))}"),
        )


def ensure_queue(importer: ImportState, seen: SourceEvent, path: str, dynamic: bool = False) -> str:
    """Returns the queue's full path."""
    queues = importer.partition.queues
    if path in queues:
        return path
    if path.partition(".")[0] != "root":
        path = f"root.{path}"
    for level in reversed(levels(path)):
        queue, leaf = queues.get(level), level == path != "root"
        if queue is None:
            importer.write(seen, QueueSet(level, QueueSpec(leaf=leaf, dynamic=dynamic and leaf)))
        elif queue.spec.leaf and not leaf:
            importer.write(seen, QueueSet(level, replace(queue.spec, leaf=False)))
    return path


def ensure_node(importer: ImportState, seen: SourceEvent, name: str) -> Node | None:
    """None for a node that has been removed: a late line does not bring it back."""
    nodes = importer.partition.nodes
    if name not in nodes and name and name not in importer.departed.nodes:
        importer.write(seen, NodeAdded(name))
    return nodes.get(name)


def ensure_app(importer: ImportState, seen: SourceEvent, name: str, user: str = "") -> App | None:
    """None for an application that has been removed."""
    apps = importer.partition.apps
    if name not in apps and name and name not in importer.departed.apps:
        accepted = AppStateChanged(name, "Accepted", "at least: its arrival was not captured")
        importer.write_step(seen, AppAdded(name, user=user or None), accepted)
    return apps.get(name)


def note_version(importer: ImportState, seen: SourceEvent, version: str | None) -> None:
    """For a scheduler whose start was not seen, or was seen by a source that names no version."""
    if version and importer.state.version is None:
        importer.write(seen, Observed("scheduler version", version=version))

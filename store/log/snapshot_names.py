"""What exists in a snapshot, read without building the state, which would take several times the memory.

These structs follow the layout in `core/snapshot.py`, and skip all but the names.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct

from hindcast.core import snapshot
from hindcast.core.model.books import BookKey
from hindcast.core.model.state import State


class _SpecNames(Struct, gc=False):
    key: str = ""
    app: str | None = None


class _NameRow(Struct, array_like=True, gc=False):
    name: str


class _SpecRow(Struct, array_like=True, gc=False):
    spec: _SpecNames


class _PartitionNames(Struct):
    books: list[tuple[BookKey, Raw, Raw, Raw]]
    nodes: list[_NameRow]
    queues: list[_NameRow]
    apps: list[_SpecRow]
    pods: list[_SpecRow]
    charges: list[_SpecRow]


class _SnapshotNames(Struct):
    state: list[list[Raw]]
    partitions: list[_PartitionNames]


class _ClusterNames(Struct):
    pods: dict[str, Raw] = {}
    nodes: dict[str, Raw] = {}


def names_in(data: snapshot.Buffer) -> Iterator[tuple[str, str]]:
    """Each pod, node, application and queue, as its kind and its name. Some come more than once."""
    saved = msgspec.json.decode(data, type=_SnapshotNames)
    state = dict(zip(snapshot.saved_fields(State), saved.state[0], strict=True))
    cluster = msgspec.json.decode(state["cluster"], type=_ClusterNames)
    yield from (("pod", key) for key in cluster.pods)
    yield from (("node", name) for name in cluster.nodes)
    for partition in saved.partitions:
        yield from (("pod", row.spec.key) for row in (*partition.pods, *partition.charges))
        yield from (("app", row.spec.app or "") for row in partition.apps)
        yield from (("node", row.name) for row in partition.nodes)
        yield from (("queue", row.name) for row in partition.queues)
        for (scope, _, book, _), _, _, entries in partition.books:
            if (scope, book) == ("node", "allocated"):  # an orphan is nowhere else
                yield from (("pod", key) for key in msgspec.json.decode(entries, type=dict[str, Raw]))

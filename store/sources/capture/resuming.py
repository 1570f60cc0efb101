"""Where the scheduler's sources go on, in a log that Kubernetes' sources also write to."""

from hindcast.core.importers.yunikorn.console import line_time
from hindcast.core.importers.yunikorn.event_lines import record_time
from hindcast.core.model.state import State
from hindcast.store.log.location import Location
from hindcast.store.log.reader import open_log

# What only the scheduler's sources write, where there are any.
_TYPES = (
    *("started", "observed", "noted", "posted", "node_added", "node_removed", "node_charged"),
    *("app_added", "app_state_changed", "app_removed", "ask_added", "ask_removed", "allocated", "released"),
)
_LAST_EVENTS = 1000  # an event may be written some time after the record that it quotes


def scheduler_heard_ns(log: Location, state: State) -> int | None:
    """The scheduler's own stamp on the last of its records that the log holds. None means the log's end.

    The log's clock may be past that, since pods go on changing while the scheduler cannot be reached.
    Skipping the records in between would look like a leak.
    """
    if state.cluster_only or not (state.cluster.pods or state.cluster.nodes):
        return None
    with open_log(log) as reader:
        rows = list(reader.events(types=_TYPES, newest_first=True, limit=_LAST_EVENTS))
        pruned_ns = reader.time_of(reader.first_idx) if reader.first_idx > 1 else 0
    quoted = ((row.source or "", row.body.get("taken_ns") or row.at_ns) for row in rows)
    return max([pruned_ns, *(record_time(text) or line_time(text) or at_ns for text, at_ns in quoted)])

"""The SQL names that users query.

One function defines them all: stored for the present, and temporary for an earlier index, where they
show the log as if it ended there. A stored view ignores temporary ones and would silently read the
present, so each view is built on the tables alone and never on another view.
"""

from hindcast.store.log.database.base import Dialect
from hindcast.store.log.views.books import books, drift, queue_usage_history
from hindcast.store.log.views.moment import Moment


def _shape(column: str, name: str = "resources") -> str:
    return f"(select resources from shapes where shapes.shape_id = s.{column}) as {name}"


_RESOURCES = _shape("shape_id")
_LIMITS = f"{_shape('max_id', 'max_resources')}, {_shape('guaranteed_id', 'guaranteed_resources')}"

# Each has a twin with `_history` added: the columns, and the rows that they come from.
_FACTS = {
    "nodes": (f"node_id, schedulable, {_shape('capacity_id', 'capacity')}", "node_spans"),
    "queues": (f"queue, parent, state, {_LIMITS}, max_applications", "queue_spans"),
    "apps": ("app_id, queue, user_name, group_name, state, holds_slot, counted", "app_spans"),
    "asks": (f"alloc_key, app_id, queue, {_RESOURCES}, priority, placeholder, namespace, pod", "ask_spans"),
    "allocations": (
        f"alloc_key, app_id, node_id, queue, {_RESOURCES}, placeholder, releasing, namespace, pod",
        "allocation_spans",
    ),
    "node_allocations": (f"alloc_key, app_id, node_id, {_RESOURCES}", "listing_spans"),
    "foreign_pods": (f"alloc_key, node_id, {_RESOURCES}", "(select * from charge_spans where is_foreign)"),
    "reservations": ("alloc_key, app_id, node_id", "reservation_spans"),
}


def views(dialect: Dialect, at: int | None = None) -> dict[str, str]:
    """Each view's definition, for the state after event `at`."""
    moment = Moment(dialect, at)
    defined = {"events": _events(moment)}
    for name, (columns, rows) in _FACTS.items():
        defined[name] = f"select {columns}, partition_name from {rows} s where {moment.holds}"
        defined[f"{name}_history"] = _history(moment, columns, rows)
    drift_columns = f"scope, name, nullif(queue, '') as queue, book, {_shape('shape_id', 'excess')}"
    return defined | {
        "books": books(moment),
        "drift": drift(moment),
        "drift_history": _history(moment, drift_columns, "drift_spans"),
        "queue_usage_history": queue_usage_history(moment),
        "waits": _waits(moment),
        "restarts": _restarts(moment),
        "violations": _violations(moment),
    }


def _events(moment: Moment) -> str:
    return f"""
        select idx, step, at_ns, {moment.dialect.time("at_ns")} as time, kind, type,
            nullif(app_id, '') as app_id, nullif(node_id, '') as node_id, nullif(alloc_key, '') as alloc_key,
            {moment.dialect.json("body")} as body, nullif(origin, '') as origin, nullif(source, '') as source
        from event_log {"" if moment.at is None else f"where {moment.reached('idx')}"}
    """


def _history(moment: Moment, columns: str, rows: str) -> str:
    to_idx = moment.once("to_idx", "to_idx")
    return f"""
        select {columns}, partition_name, from_idx, {to_idx} as to_idx,
            {moment.time_of("from_idx")} as from_time, {moment.time_of(to_idx)} as to_time
        from {rows} s where {moment.reached("from_idx")}
    """


def _waits(moment: Moment) -> str:
    # A span that ended with no outcome was only changed, and the next one carries on its wait.
    to_idx = moment.once("to_idx", "to_idx")
    until_ns = f"(select at_ns from event_log where idx = coalesce({to_idx}, {moment.idx}))"
    return f"""
        select alloc_key, app_id, queue, {moment.dialect.time("asked_ns")} as asked_time,
            {moment.time_of(to_idx)} as ended_time,
            coalesce({moment.once("to_idx", "outcome")}, 'waiting') as outcome,
            cast({until_ns} - asked_ns as double precision) / 1000000000 as seconds,
            namespace, pod, partition_name
        from ask_spans
        where {moment.reached("from_idx")} and (outcome is not null or {to_idx} is null)
    """


def _restarts(moment: Moment) -> str:
    return f"select idx, {moment.time_of('r.idx')} as time, version from restart_log r where {moment.reached('idx')}"


def _violations(moment: Moment) -> str:
    return f"""
        select id, invariant, rule, certainty, idx, detected_idx,
            {moment.once("healed_idx", "healed_idx")} as healed_idx,
            {moment.once("healed_idx", "healed_by")} as healed_by,
            message, (select nullif(origin, '') from event_log e where e.idx = v.idx) as origin,
            app_id, node_id, alloc_key, queue, user_name, book, excess, partition_name
        from violation_log v where {moment.reached("detected_idx")}
    """

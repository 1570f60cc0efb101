"""The SQL names that users query.

One function defines them all: stored for the present, and temporary for an earlier index, where they
show the log as if it ended there. A stored view ignores temporary ones and would silently read the
present, so no view here is built on another of them.
"""

from hindcast.store.log.database.base import Dialect
from hindcast.store.log.views.as_of import AsOf, time_views
from hindcast.store.log.views.books import books, drift, queue_usage_history
from hindcast.store.log.views.usage import usage

_ABOUT = {
    "events": "every request, decision and observation, in order",
    "nodes": "the scheduler's nodes",
    "queues": "the queues and their limits",
    "apps": "the applications",
    "asks": "pods that wait for the scheduler",
    "allocations": "pods that the scheduler has placed",
    "node_allocations": "the pods that each node counts, leaked ones included",
    "foreign_pods": "pods that another scheduler placed",
    "reservations": "nodes that are held for a waiting pod",
    "pods": "pods as Kubernetes has them",
    "books": "each total that the scheduler keeps, beside a recount",
    "drift": "the totals that differ from their recount",
    "queue_usage_history": "what each queue held, after every change",
    "usage": "how long each pod held each resource, and whose it was; sum amount_seconds",
    "waits": "each time that a pod waited, and for how long",
    "restarts": "each time that the scheduler started again",
    "violations": "what the checks found, open or healed",
}


def about(view: str) -> str:
    return _ABOUT.get(view) or f"every row that {view.removesuffix('_history')} has had, and when"


def _shape(column: str, name: str = "resources") -> str:
    return f"(select resources from shapes where shapes.shape_id = s.{column}) as {name}"


_RESOURCES = _shape("shape_id")
_LIMITS = f"{_shape('max_id', 'max_resources')}, {_shape('guaranteed_id', 'guaranteed_resources')}"


def _facts() -> dict[str, tuple[str, str]]:
    """Each view's columns, and the rows that they come from. Each has a twin with `_history` added."""
    return {
        "nodes": (f"node_id, schedulable, {_shape('capacity_id', 'capacity')}", "node_spans"),
        "queues": (f"queue, parent, state, {_LIMITS}, max_applications", "queue_spans"),
        "apps": ("app_id, queue, user_name, group_name, state, holds_slot, counted", "app_spans"),
        "asks": (
            f"alloc_key, app_id, queue, {_RESOURCES}, priority, placeholder, namespace, pod",
            "ask_spans",
        ),
        "allocations": (
            f"alloc_key, app_id, node_id, queue, {_RESOURCES}, placeholder, releasing, namespace, pod",
            "allocation_spans",
        ),
        "node_allocations": (f"alloc_key, app_id, node_id, {_RESOURCES}", "listing_spans"),
        "foreign_pods": (
            f"alloc_key, node_id, {_RESOURCES}",
            "(select * from charge_spans where is_foreign)",
        ),
        "reservations": ("alloc_key, app_id, node_id", "reservation_spans"),
        "pods": (
            f"alloc_key, namespace, pod, app_id, queue, scheduler, {_RESOURCES}, node_id, phase, hold, detail",
            "pod_spans",
        ),
    }


def _later_columns(dialect: Dialect) -> dict[str, str]:
    """These come last, so that `select *` gives the first format's columns in their places."""
    return {
        "nodes": f", {dialect.json('labels')} as labels, {dialect.json('taints')} as taints",
        "foreign_pods": ", namespace, pod",
    }


def views(dialect: Dialect, at: int | None = None) -> dict[str, str]:
    """Each view's definition, for the state after event `at`."""
    as_of = AsOf(dialect, at)
    defined = {"events": _events(as_of)}
    for name, (columns, rows) in _facts().items():
        later = _later_columns(dialect).get(name, "")
        defined[name] = f"select {columns}, partition_name{later} from {rows} s where {as_of.holds}"
        defined[f"{name}_history"] = _history(as_of, columns, rows, later)
    drift_columns = f"scope, name, nullif(queue, '') as queue, book, {_shape('shape_id', 'excess')}"
    return defined | {
        "books": books(as_of),
        "drift": drift(as_of),
        "drift_history": _history(as_of, drift_columns, "drift_spans"),
        "queue_usage_history": queue_usage_history(as_of),
        "usage": usage(as_of),
        "waits": _waits(as_of),
        "restarts": _restarts(as_of),
        "violations": _violations(as_of),
    }


def stored_views(dialect: Dialect) -> dict[str, str]:
    return time_views(dialect) | views(dialect)


def _events(as_of: AsOf) -> str:
    return f"""
        select idx, step, at_ns, {as_of.own_time("event_log")} as time, kind, type,
            nullif(app_id, '') as app_id, nullif(node_id, '') as node_id, nullif(alloc_key, '') as alloc_key,
            {as_of.dialect.json("body")} as body, nullif(origin, '') as origin, nullif(source, '') as source
        from event_log {"" if as_of.at is None else f"where {as_of.reached('idx')}"}
    """


def _history(as_of: AsOf, columns: str, rows: str, later: str = "") -> str:
    to_idx = as_of.once("to_idx", "to_idx")
    return f"""
        select {columns}, partition_name, from_idx, {to_idx} as to_idx,
            {as_of.time_of("from_idx")} as from_time, {as_of.time_of(to_idx)} as to_time{later}
        from {rows} s where {as_of.reached("from_idx")}
    """


def _waits(as_of: AsOf) -> str:
    # A span that ended with no outcome was only changed, and the next one carries on its wait.
    to_idx = as_of.once("to_idx", "to_idx")
    until_ns = f"(select at_ns from event_log where idx = coalesce({to_idx}, {as_of.idx}))"
    return f"""
        select alloc_key, app_id, queue, {as_of.own_time("ask_spans")} as asked_time,
            {as_of.time_of(to_idx)} as ended_time,
            coalesce({as_of.once("to_idx", "outcome")}, 'waiting') as outcome,
            cast({until_ns} - asked_ns as double precision) / 1000000000 as seconds,
            namespace, pod, partition_name
        from ask_spans
        where {as_of.reached("from_idx")} and (outcome is not null or {to_idx} is null)
    """


def _restarts(as_of: AsOf) -> str:
    return f"select idx, {as_of.time_of('r.idx')} as time, version from restart_log r where {as_of.reached('idx')}"


def _violations(as_of: AsOf) -> str:
    return f"""
        select id, invariant, rule, certainty, idx, detected_idx,
            {as_of.once("healed_idx", "healed_idx")} as healed_idx,
            {as_of.once("healed_idx", "healed_by")} as healed_by,
            message, (select nullif(origin, '') from event_log e where e.idx = v.idx) as origin,
            app_id, node_id, alloc_key, queue, user_name, book, excess, partition_name
        from violation_log v where {as_of.reached("detected_idx")}
    """

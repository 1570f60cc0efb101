"""Totals, recounted in SQL from the facts.

Pods are expanded into quantities once and summed per application, then per queue and owner, and
only those few rows are repeated for each level of the tree.
"""

from hindcast.core.model.books import SHOWN_IF_WRONG
from hindcast.store.log.views.as_of import AsOf

_BOOK = "partition_name, scope, name, queue, book"


def books(as_of: AsOf) -> str:
    return f"""
        with {_totals(as_of, as_of.holds)}
        select scope, name, nullif(queue, '') as queue, book, resource,
            case when {_is_known(as_of)} then {_recorded(as_of)} end as recorded, recounted, partition_name
        from totals where excess <> 0 or recounted <> 0 and scope || '.' || book <> '{SHOWN_IF_WRONG}'
    """


def drift(as_of: AsOf) -> str:
    """While no book differs, no fact is read."""
    wanted = f"exists (select 1 from drift_spans where {as_of.holds}) and {as_of.holds}"
    return f"""
        with {_totals(as_of, wanted, only=f"({_BOOK}) in (select {_BOOK} from drift_spans where {as_of.holds})")}
        select scope, name, nullif(queue, '') as queue, book, resource,
            {_recorded(as_of)} as recorded, recounted, partition_name
        from totals where excess <> 0 and {_is_known(as_of)}
    """


def _recorded(as_of: AsOf) -> str:
    return as_of.dialect.exact("recounted + excess")


def _is_known(as_of: AsOf) -> str:
    return f"""(
        (scope, book) not in (select scope, book from uncovered_spans where {as_of.holds})
        or ({_BOOK}) in (select {_BOOK} from observed_spans where {as_of.holds})
    )"""


def _totals(as_of: AsOf, wanted: str, only: str = "true") -> str:
    """Common table expressions that end in `totals`, from the facts that satisfy `wanted`."""
    return f"""
        held as (
            select partition_name, app_id, node_id, shape_id, placeholder, releasing
            from allocation_spans where {wanted}
        ),
        members as (
            select partition_name, app_id, queue, user_name, group_name, state, holds_slot, counted
            from app_spans where {wanted}
        ),
        by_app as (
            select partition_name, app_id, book, resource, sum({as_of.dialect.exact("pods * amount")}) as amount
            from (
                select partition_name, app_id, book, shape_id, count(*) as pods
                from (
                    select partition_name, app_id, shape_id,
                        case when placeholder then 'placeholder' else 'allocated' end as book
                    from held
                    union all
                    select partition_name, app_id, shape_id, 'preempting'
                    from held where releasing = 'PREEMPTED_BY_SCHEDULER'
                    union all
                    select partition_name, app_id, shape_id, 'pending' from ask_spans where {wanted}
                ) pods group by 1, 2, 3, 4
            ) sizes join shape_amounts using (shape_id)
            group by 1, 2, 3, 4
        ),
        by_level as (
            select partition_name, ancestor, user_name, group_name, book, resource, sum(amount) as amount
            from (
                select partition_name, queue, user_name, group_name, resource, amount,
                    case book when 'placeholder' then 'allocated' else book end as book
                from by_app join members using (partition_name, app_id)
                union all
                select partition_name, queue, user_name, group_name, 'count', 1, 'slots'
                from members where holds_slot
                union all
                select partition_name, queue, user_name, group_name, 'count', 1, 'running'
                from members where state in ('Starting', 'Running')
                union all
                select partition_name, queue, user_name, group_name, 'count', 1, 'counted'
                from members where counted
            ) shares join queue_ancestors using (queue)
            group by 1, 2, 3, 4, 5, 6
        ),
        on_nodes as (
            select partition_name, node_id, shape_id, 'allocated' as book from held
            where (partition_name, node_id) in (select partition_name, node_id from node_spans where {wanted})
            union all
            select partition_name, node_id, shape_id, case when is_foreign then 'occupied' else 'allocated' end
            from charge_spans where {wanted}
        ),
        entries ({_BOOK}, resource, amount, excess) as (
            select partition_name, 'node', node_id, '', book, resource, amount, 0
            from on_nodes join shape_amounts using (shape_id)
            union all
            select partition_name, 'app', app_id, '', book, resource, amount, 0
            from by_app where book <> 'preempting'
            union all
            select partition_name, 'app', app_id, '', 'unreplaced', 'count', count(*), 0
            from (
                select partition_name, app_id from held where placeholder
                union all
                select partition_name, app_id from ask_spans where placeholder and {wanted}
            ) placeholders group by partition_name, app_id
            union all
            select partition_name, 'queue', ancestor, '', book, resource, amount, 0
            from by_level where book <> 'counted'
            union all {_owners("user")}
            union all {_owners("group")}
            union all {_count("allocations", "held")}
            union all {_count("placeholders", "held where placeholder")}
            union all {_count("reservations", f"reservation_spans where {wanted}")}
            union all
            select {_BOOK}, resource, 0, amount
            from drift_spans join shape_amounts using (shape_id) where {as_of.holds}
        ),
        totals as (
            select {_BOOK}, resource,
                cast(sum(amount) as bigint) as recounted, cast(sum(excess) as bigint) as excess
            from entries where {only} group by {_BOOK}, resource
        )
    """


def _owners(scope: str) -> str:
    return f"""
            select partition_name, '{scope}', {scope}_name, ancestor,
                case book when 'counted' then 'running' else book end, resource, amount, 0
            from by_level where {scope}_name is not null and book in ('allocated', 'counted')"""


def _count(book: str, rows: str) -> str:
    return f"""
            select partition_name, 'partition', partition_name, '', '{book}', 'count', count(*), 0
            from {rows} group by partition_name"""


def queue_usage_history(as_of: AsOf) -> str:
    """What each queue's allocations hold, placeholders included, after every step that changed it.

    A pruned log begins with a row for what was held at the cut.
    """
    running_sum = "sum(change) over (partition by partition_name, queue, resource order by idx)"
    return f"""
        select queue, resource, idx, {as_of.time_of("usage.idx")} as time, amount, partition_name
        from (
            select partition_name, queue, resource, idx, cast({running_sum} as bigint) as amount
            from (
                select partition_name, ancestor as queue, resource, idx, sum(sign * amount) as change
                from (
                    select partition_name, queue, shape_id, sign,
                        case when sign = -1 then to_idx when from_idx < cut then cut else from_idx end as idx
                    from allocation_spans cross join (select 1 as sign union all select -1) signs
                        cross join (select first_idx - 1 as cut from log_head) pruned
                ) moves join queue_ancestors using (queue) join shape_amounts using (shape_id)
                where {as_of.reached("idx")}
                group by partition_name, ancestor, resource, idx
            ) changes where change <> 0
        ) usage
    """

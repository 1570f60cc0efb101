"""Who held what for how long.

Joining the `_history` views by hand goes wrong in two ways: an application has a row for each of its
states, which multiplies its pods, and a pod that still runs has no end, which drops it.
"""

from hindcast.store.log.views.as_of import AsOf


def usage(as_of: AsOf) -> str:
    seconds = "cast(to_ns - from_ns as double precision) / 1000000000"
    return f"""
        select alloc_key, app_id, user_name, queue, namespace, node_id, placeholder, resource, amount,
            {as_of.time_of("from_idx")} as from_time, {as_of.time_of("to_idx")} as to_time,
            {seconds} as seconds, amount * {seconds} as amount_seconds, partition_name
        from ({holdings(as_of)}) holdings join shape_amounts using (shape_id)
    """


def holdings(as_of: AsOf) -> str:
    """Each span of an allocation, cut to the part that the log covers, with the names to charge it to.

    An import can learn a name late, so a span that lacks one takes it from the rest of the same life.
    """
    end_idx = "last_idx" if as_of.at is None else as_of.idx
    return f"""
        select s.partition_name, s.alloc_key, s.app_id, s.shape_id, s.placeholder, s.node_id, s.namespace,
            a.user_name, coalesce(s.queue, a.queue) as queue, s.from_idx, s.to_idx,
            (select at_ns from event_log e where e.idx = s.from_idx) as from_ns,
            (select at_ns from event_log e where e.idx = s.to_idx) as to_ns
        from (
            select partition_name, alloc_key, app_id, shape_id, placeholder, queue,
                coalesce(node_id, max(node_id) over whole) as node_id,
                coalesce(namespace, max(namespace) over whole) as namespace,
                case when from_idx < first_idx then first_idx - 1 else from_idx end as from_idx,
                coalesce({as_of.once("to_idx", "to_idx")}, {end_idx}) as to_idx
            from ({_lives(as_of, "allocation_spans", "alloc_key", "namespace")}) pods cross join log_head
            window whole as (partition by partition_name, alloc_key, life)
        ) s left join (
            select partition_name, app_id, max(user_name) as user_name, max(queue) as queue,
                min(from_idx) as from_idx,
                lead(min(from_idx)) over (partition by partition_name, app_id order by life) as next_idx
            from ({_lives(as_of, "app_spans", "app_id", "user_name")}) apps group by partition_name, app_id, life
        ) a on a.partition_name = s.partition_name and a.app_id = s.app_id
            and a.from_idx < s.to_idx and (a.next_idx is null or a.next_idx >= s.to_idx)
        where s.from_idx < s.to_idx
    """


def _lives(as_of: AsOf, table: str, name: str, owner: str) -> str:
    """A table's spans, numbered by `life`: a new one begins after a break, or with another owner."""
    return f"""
        select *, sum(begins) over (partition by partition_name, {name} order by id) as life
        from (
            select *, case
                when lag(to_idx) over same <> from_idx or lag({owner}) over same <> coalesce({owner}, '') then 1 else 0
            end as begins
            from {table} where {as_of.reached("from_idx")}
            window same as (partition by partition_name, {name} order by id)
        ) marked
    """

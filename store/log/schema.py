"""The tables. Users read the views in `store.log.views`. All but `DURABLE` can be rebuilt from those."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

metadata = MetaData()
DURABLE = frozenset({"event_log", "log_head", "log_base"})

Int64 = BigInteger().with_variant(Integer(), "sqlite")  # only INTEGER makes a key SQLite's row id
Document = JSON().with_variant(JSONB(), "postgresql")
ExactDocument = JSON().with_variant(Text(), "postgresql")  # jsonb would rewrite what was hashed


def _key(name: str, kind: Any = Int64) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in kinds.items()]


def _spans(name: str, *columns: Column[Any]) -> None:
    """A table whose rows hold from one step up to another. An index finds those that hold now."""
    is_open = text("to_idx is null")
    index = Index(f"{name}_open", "to_idx", sqlite_where=is_open, postgresql_where=is_open)
    Table(name, metadata, _key("id"), *_required(from_idx=Int64), *_optional(to_idx=Int64), *columns, index)


def _names(*names: str) -> list[Column[Any]]:
    return _required(**dict.fromkeys(names, Text))


# What is absent is stored as empty, because Python's SQLite driver binds a null several times slower.
Table(
    "event_log",
    metadata,
    _key("idx"),
    *_required(step=Int64, at_ns=Int64),
    *_names("kind", "type", "app_id", "node_id", "alloc_key"),
    *_required(body=ExactDocument, origin=Text, source=Text, hash=LargeBinary),
)
Table(
    "log_head",
    metadata,
    *_required(last_idx=Int64, hash=LargeBinary, epoch=Int64, projections_version=Int64),
    Column("first_idx", Int64, nullable=False, server_default="1"),
    Column("unfinished_job", Text, nullable=False, server_default=""),
    Column("unfinished_idx", Int64, nullable=False, server_default="0"),
)
Table(
    "log_base",
    metadata,
    _key("idx"),
    *_required(step_hash=LargeBinary, kept_hash=LargeBinary, version=Int64),
    *_required(state=LargeBinary, starts=LargeBinary, digest=LargeBinary),
)
Table("snapshots", metadata, _key("idx"), *_required(version=Int64, data=LargeBinary))

# Pods come in few sizes. Each is stored once, as JSON to show and as rows to sum.
Table("shapes", metadata, _key("shape_id"), *_required(resources=Document))
Table("shape_amounts", metadata, _key("shape_id"), _key("resource", Text), *_required(amount=Int64))
Table("queue_ancestors", metadata, _key("queue", Text), _key("ancestor", Text))

_spans(
    "node_spans",
    *_names("partition_name", "node_id"),
    *_required(schedulable=Boolean),
    *_optional(capacity_id=Int64, labels=ExactDocument, taints=ExactDocument),
)
_spans(
    "queue_spans",
    *_names("partition_name", "queue", "state"),
    *_optional(parent=Text, max_id=Int64, guaranteed_id=Int64, max_applications=Int64),
)
_spans(
    "app_spans",
    *_names("partition_name", "app_id", "state"),
    *_optional(queue=Text, user_name=Text, group_name=Text),
    *_required(holds_slot=Boolean, counted=Boolean),
)
_spans(
    "ask_spans",
    *_names("partition_name", "alloc_key", "app_id"),
    *_required(shape_id=Int64, priority=Int64, placeholder=Boolean, asked_ns=Int64),
    *_optional(queue=Text, namespace=Text, pod=Text, outcome=Text),
)
_spans(
    "allocation_spans",
    *_names("partition_name", "alloc_key", "app_id"),
    *_required(shape_id=Int64, placeholder=Boolean),
    *_optional(node_id=Text, queue=Text, releasing=Text, namespace=Text, pod=Text),
)
_spans("reservation_spans", *_names("partition_name", "alloc_key", "app_id", "node_id"))
_spans(
    "listing_spans",
    *_names("partition_name", "node_id", "alloc_key"),
    *_optional(app_id=Text),
    *_required(shape_id=Int64),
)
_spans(
    "charge_spans",
    *_names("partition_name", "alloc_key", "node_id"),
    *_required(shape_id=Int64, is_foreign=Boolean),
    *_optional(namespace=Text, pod=Text),
)
_spans(
    "pod_spans",
    *_names("partition_name", "alloc_key"),
    *_optional(namespace=Text, pod=Text, app_id=Text, queue=Text, scheduler=Text, shape_id=Int64),
    *_optional(node_id=Text, phase=Text, hold=Text, detail=Text),
)
_spans("drift_spans", *_names("partition_name", "scope", "name", "book", "queue"), *_required(shape_id=Int64))
_spans("observed_spans", *_names("partition_name", "scope", "name", "book", "queue"))
_spans("uncovered_spans", *_names("scope", "book"))

# Finds the reply to an idempotency key without an index on the events.
Table("acknowledgement_log", metadata, _key("token", Text), _key("idx"))
Table("restart_log", metadata, _key("idx"), *_optional(version=Text))
Table(
    "violation_log",
    metadata,
    _key("id"),
    *_required(idx=Int64, detected_idx=Int64, body=Text),
    *_names("invariant", "rule", "certainty", "message", "partition_name"),
    *_optional(healed_idx=Int64, healed_by=Text, app_id=Text, node_id=Text, alloc_key=Text, queue=Text),
    *_optional(user_name=Text, book=Text, excess=Document),
)


def shape_columns() -> list[tuple[str, str]]:
    """The table and name of each column that refers to `shapes`."""
    return [
        (name, column.name)
        for name, table in metadata.tables.items()
        for column in table.columns
        if name.endswith("_spans") and column.name.endswith("_id") and isinstance(column.type, BigInteger)
    ]

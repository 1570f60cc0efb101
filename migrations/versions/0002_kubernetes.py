"""The second format: what Kubernetes holds, beside what the scheduler does; and logs that are pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ExactDocument = sa.JSON().with_variant(sa.Text(), "postgresql")
Int64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_WITH_SPANS = "allocation app ask charge drift listing node observed pod queue reservation uncovered"


def upgrade() -> None:
    op.add_column("node_spans", sa.Column("labels", ExactDocument))
    op.add_column("node_spans", sa.Column("taints", ExactDocument))
    op.add_column("charge_spans", sa.Column("namespace", sa.Text()))
    op.add_column("charge_spans", sa.Column("pod", sa.Text()))
    op.create_table(
        "pod_spans",
        sa.Column("id", Int64, autoincrement=False, nullable=False),
        sa.Column("from_idx", Int64, nullable=False),
        sa.Column("to_idx", Int64),
        sa.Column("partition_name", sa.Text(), nullable=False),
        sa.Column("alloc_key", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text()),
        sa.Column("pod", sa.Text()),
        sa.Column("app_id", sa.Text()),
        sa.Column("queue", sa.Text()),
        sa.Column("scheduler", sa.Text()),
        sa.Column("shape_id", Int64),
        sa.Column("node_id", sa.Text()),
        sa.Column("phase", sa.Text()),
        sa.Column("hold", sa.Text()),
        sa.Column("detail", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    _allow_pruning()


def _allow_pruning() -> None:
    op.add_column("log_head", sa.Column("first_idx", Int64, nullable=False, server_default="1"))
    op.add_column("log_head", sa.Column("unfinished_job", sa.Text(), nullable=False, server_default=""))
    op.add_column("log_head", sa.Column("unfinished_idx", Int64, nullable=False, server_default="0"))
    op.create_table(
        "log_base",
        sa.Column("idx", Int64, autoincrement=False, nullable=False),
        sa.Column("step_hash", sa.LargeBinary(), nullable=False),
        sa.Column("kept_hash", sa.LargeBinary(), nullable=False),
        sa.Column("version", Int64, nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.Column("starts", sa.LargeBinary(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("idx"),
    )
    is_open = sa.text("to_idx is null")
    for table in (f"{name}_spans" for name in _WITH_SPANS.split()):
        op.create_index(f"{table}_open", table, ["to_idx"], sqlite_where=is_open, postgresql_where=is_open)

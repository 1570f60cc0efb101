"""The second format: what Kubernetes holds, beside what the scheduler does."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Int64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("node_spans", sa.Column("labels", sa.Text()))
    op.add_column("node_spans", sa.Column("taints", sa.Text()))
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

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
CREATE TABLE acknowledgement_log (
    token TEXT NOT NULL,
    idx INTEGER NOT NULL,
    PRIMARY KEY (token, idx)
);
CREATE TABLE allocation_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    alloc_key TEXT NOT NULL,
    app_id TEXT NOT NULL,
    shape_id INTEGER NOT NULL,
    placeholder BOOLEAN NOT NULL,
    node_id TEXT,
    queue TEXT,
    releasing TEXT,
    namespace TEXT,
    pod TEXT,
    PRIMARY KEY (id)
);
CREATE TABLE app_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    app_id TEXT NOT NULL,
    state TEXT NOT NULL,
    queue TEXT,
    user_name TEXT,
    group_name TEXT,
    holds_slot BOOLEAN NOT NULL,
    counted BOOLEAN NOT NULL,
    PRIMARY KEY (id)
);
CREATE TABLE ask_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    alloc_key TEXT NOT NULL,
    app_id TEXT NOT NULL,
    shape_id INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    placeholder BOOLEAN NOT NULL,
    asked_ns INTEGER NOT NULL,
    queue TEXT,
    namespace TEXT,
    pod TEXT,
    outcome TEXT,
    PRIMARY KEY (id)
);
CREATE TABLE charge_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    alloc_key TEXT NOT NULL,
    node_id TEXT NOT NULL,
    shape_id INTEGER NOT NULL,
    is_foreign BOOLEAN NOT NULL, namespace TEXT, pod TEXT,
    PRIMARY KEY (id)
);
CREATE TABLE drift_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    book TEXT NOT NULL,
    queue TEXT NOT NULL,
    shape_id INTEGER NOT NULL,
    PRIMARY KEY (id)
);
CREATE TABLE event_log (
    idx INTEGER NOT NULL,
    step INTEGER NOT NULL,
    at_ns INTEGER NOT NULL,
    kind TEXT NOT NULL,
    type TEXT NOT NULL,
    app_id TEXT NOT NULL,
    node_id TEXT NOT NULL,
    alloc_key TEXT NOT NULL,
    body JSON NOT NULL,
    origin TEXT NOT NULL,
    source TEXT NOT NULL,
    hash BLOB NOT NULL,
    PRIMARY KEY (idx)
);
CREATE TABLE listing_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    node_id TEXT NOT NULL,
    alloc_key TEXT NOT NULL,
    app_id TEXT,
    shape_id INTEGER NOT NULL,
    PRIMARY KEY (id)
);
CREATE TABLE log_head (
    last_idx INTEGER NOT NULL,
    hash BLOB NOT NULL,
    epoch INTEGER NOT NULL,
    projections_version INTEGER NOT NULL
, first_idx INTEGER DEFAULT '1' NOT NULL, unfinished_job TEXT DEFAULT '' NOT NULL, unfinished_idx INTEGER DEFAULT '0' NOT NULL);
CREATE TABLE node_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    node_id TEXT NOT NULL,
    schedulable BOOLEAN NOT NULL,
    capacity_id INTEGER, labels JSON, taints JSON,
    PRIMARY KEY (id)
);
CREATE TABLE observed_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    book TEXT NOT NULL,
    queue TEXT NOT NULL,
    PRIMARY KEY (id)
);
CREATE TABLE queue_ancestors (
    queue TEXT NOT NULL,
    ancestor TEXT NOT NULL,
    PRIMARY KEY (queue, ancestor)
);
CREATE TABLE queue_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    queue TEXT NOT NULL,
    state TEXT NOT NULL,
    parent TEXT,
    max_id INTEGER,
    guaranteed_id INTEGER,
    max_applications INTEGER,
    PRIMARY KEY (id)
);
CREATE TABLE reservation_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    alloc_key TEXT NOT NULL,
    app_id TEXT NOT NULL,
    node_id TEXT NOT NULL,
    PRIMARY KEY (id)
);
CREATE TABLE restart_log (
    idx INTEGER NOT NULL,
    version TEXT,
    PRIMARY KEY (idx)
);
CREATE TABLE shape_amounts (
    shape_id INTEGER NOT NULL,
    resource TEXT NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (shape_id, resource)
);
CREATE TABLE shapes (
    shape_id INTEGER NOT NULL,
    resources JSON NOT NULL,
    PRIMARY KEY (shape_id)
);
CREATE TABLE snapshots (
    idx INTEGER NOT NULL,
    version INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (idx)
);
CREATE TABLE uncovered_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    scope TEXT NOT NULL,
    book TEXT NOT NULL,
    PRIMARY KEY (id)
);
CREATE TABLE violation_log (
    id INTEGER NOT NULL,
    idx INTEGER NOT NULL,
    detected_idx INTEGER NOT NULL,
    body TEXT NOT NULL,
    invariant TEXT NOT NULL,
    rule TEXT NOT NULL,
    certainty TEXT NOT NULL,
    message TEXT NOT NULL,
    partition_name TEXT NOT NULL,
    healed_idx INTEGER,
    healed_by TEXT,
    app_id TEXT,
    node_id TEXT,
    alloc_key TEXT,
    queue TEXT,
    user_name TEXT,
    book TEXT,
    excess JSON,
    PRIMARY KEY (id)
);
CREATE TABLE pod_spans (
    id INTEGER NOT NULL,
    from_idx INTEGER NOT NULL,
    to_idx INTEGER,
    partition_name TEXT NOT NULL,
    alloc_key TEXT NOT NULL,
    namespace TEXT,
    pod TEXT,
    app_id TEXT,
    queue TEXT,
    scheduler TEXT,
    shape_id INTEGER,
    node_id TEXT,
    phase TEXT,
    hold TEXT,
    detail TEXT,
    PRIMARY KEY (id)
);
CREATE TABLE log_base (
    idx INTEGER NOT NULL,
    step_hash BLOB NOT NULL,
    kept_hash BLOB NOT NULL,
    version INTEGER NOT NULL,
    state BLOB NOT NULL,
    starts BLOB NOT NULL,
    digest BLOB NOT NULL,
    PRIMARY KEY (idx)
);
CREATE INDEX allocation_spans_open ON allocation_spans (to_idx) WHERE to_idx is null;
CREATE INDEX app_spans_open ON app_spans (to_idx) WHERE to_idx is null;
CREATE INDEX ask_spans_open ON ask_spans (to_idx) WHERE to_idx is null;
CREATE INDEX charge_spans_open ON charge_spans (to_idx) WHERE to_idx is null;
CREATE INDEX drift_spans_open ON drift_spans (to_idx) WHERE to_idx is null;
CREATE INDEX listing_spans_open ON listing_spans (to_idx) WHERE to_idx is null;
CREATE INDEX node_spans_open ON node_spans (to_idx) WHERE to_idx is null;
CREATE INDEX observed_spans_open ON observed_spans (to_idx) WHERE to_idx is null;
CREATE INDEX pod_spans_open ON pod_spans (to_idx) WHERE to_idx is null;
CREATE INDEX queue_spans_open ON queue_spans (to_idx) WHERE to_idx is null;
CREATE INDEX reservation_spans_open ON reservation_spans (to_idx) WHERE to_idx is null;
CREATE INDEX uncovered_spans_open ON uncovered_spans (to_idx) WHERE to_idx is null;

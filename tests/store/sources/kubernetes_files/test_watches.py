"""Saved watches as evidence, from the file to the SQL."""

import json

import pytest
import yaml
from support.importing import START, idle, placed, started
from support.kubernetes_files import (
    EVER_PLACED,
    LIFE,
    PLACED,
    WAITS,
    bound,
    deleted,
    event,
    watch,
)
from support.kubernetes_objects import node_json, pod_json, stamp

import hindcast


@pytest.mark.parametrize(
    "text",
    [
        watch(*LIFE),
        "\n".join(json.dumps({"type": change, "object": body}, indent=4) for change, body in LIFE),
        "\n".join(json.dumps(body, indent=4) for _, body in LIFE),
        yaml.safe_dump_all(body for _, body in LIFE),
        "".join(
            json.dumps(body, indent=4) + ("\nerror: unexpected EOF\n" if n == 2 else "\n")
            for n, (_, body) in enumerate(LIFE)
        ),
    ],
    ids=["API", "kubectl with events", "kubectl", "kubectl YAML", "kubectl with errors"],
)
def test_a_watch_alone_gives_placements_and_waits(imported, text):
    rows = imported(text)

    assert rows(PLACED) == [("a", "n1")]
    assert rows(EVER_PLACED) == [("a", "n1"), ("old", "n1")]
    assert rows(WAITS) == [("a", "allocated", 4), ("b", "waiting", 9)]
    assert rows("select distinct queue from allocations") == [("root.shop",)]


def test_a_pod_stays_on_a_node_that_is_deleted_or_unknown(imported):
    node, later = node_json("n1"), node_json("n1", created=600)
    rows = imported(
        watch(
            ("ADDED", node),
            ("ADDED", bound("a")),
            ("ADDED", bound("b", "nowhere")),
            ("DELETED", node),
            ("MODIFIED", bound("a", at=300)),
            ("ADDED", later),
            ("DELETED", deleted(bound("a"), 900)),
        )
    )

    assert rows(PLACED, at=stamp(400)) == [("a", "n1"), ("b", "nowhere")]
    assert rows(PLACED) == [("b", "nowhere")]
    assert hindcast.replay(imported.log).violations == []


def test_what_a_new_list_lacks_has_gone_in_a_gap(imported):
    relisted = [
        ("ERROR", {"kind": "Status", "code": 410}),
        ("ADDED", bound("b")),
        ("ADDED", bound("c", at=9)),
    ]
    first = [("ADDED", bound("a")), ("ADDED", bound("b")), ("MODIFIED", bound("b", at=1))]
    rows = imported(watch(*first, *relisted, ("MODIFIED", bound("c", at=12))))

    assert rows(PLACED) == [("b", "n1"), ("c", "n1")]
    assert [gap.kind for gap in imported.result.gaps] == ["late start", "hole"]


def test_a_gated_pod_asks_only_when_its_gates_have_gone(imported):
    gated = pod_json("a", created=5, schedulingGates=[{"name": "example.com/quota"}])
    freed = pod_json("a", created=5, meta={"managedFields": [{"time": stamp(30)}]})
    rows = imported(watch(("ADDED", node_json("n1")), ("ADDED", gated), ("MODIFIED", freed)))

    assert rows("select pod, hold from pods", at=stamp(10)) == [("a", "scheduling_gate")]
    assert rows("select pod from asks", at=stamp(10)) == []
    assert (rows("select pod from asks"), rows("select hold from pods")) == ([("a",)], [(None,)])


def test_the_placement_rules_of_a_configuration_choose_the_queue(imported, tmp_path):
    rule = {
        "name": "tag",
        "value": "namespace",
        "create": True,
        "parent": {"name": "fixed", "value": "root.ns"},
    }
    root = {"name": "root", "submitacl": "*", "queues": [{"name": "ns", "parent": True}]}
    config = {"partitions": [{"name": "default", "placementrules": [rule], "queues": [root]}]}
    (path := tmp_path / "queues.yaml").write_text(yaml.safe_dump(config))

    assert imported(watch(("ADDED", bound("a"))), config=path)("select queue from apps") == [
        ("root.ns.shop",)
    ]


def test_appending_the_same_watch_adds_nothing(imported):
    imported(watch(*LIFE))
    rows = imported(watch(*LIFE), append=True)

    assert (imported.result.events, rows(PLACED)) == (0, [("a", "n1")])


def test_a_watch_that_outlasts_the_scheduler_s_log_proves_nothing_about_it(imported):
    """The log ends between a placement's two lines, which is no leak however long the cluster goes on."""
    console = [*started(), *placed(1, "a"), idle(2), *placed(3, "b")[:2]]
    later = (START.replace(year=START.year + 1)).isoformat()
    imported(
        "\n".join(console) + "\n",
        watch(("ADDED", node_json("n1") | {"metadata": {"name": "n1", "creationTimestamp": later}})),
    )

    assert [v for v in hindcast.replay(imported.log).violations if v.certainty == "proven"] == []


def test_a_watch_since_a_time_begins_with_what_existed_then(imported):
    gone = [("ADDED", pod_json("gone", created=11)), ("DELETED", pod_json("gone", created=11))]
    held = ("ADDED", event("b", "FailedScheduling", 'persistentvolumeclaim "data" not found', 11))
    rows = imported(watch(*LIFE[:4], *gone, held, *LIFE[4:]), since=stamp(12))

    assert imported.result.start.startswith("2026-03-01T09:00:12")
    assert rows(PLACED, at=stamp(13)) == [("old", "n1")]
    assert rows(WAITS) == [("a", "allocated", 4), ("b", "waiting", 9)]
    assert rows("select hold from pods where pod = 'b'") == [("volume",)]


@pytest.mark.parametrize("appended", [False, True])
def test_what_a_later_watch_does_not_begin_with_has_gone_in_a_gap(imported, appended):
    first = watch(("ADDED", node_json("n0")), *LIFE[:4])
    later = watch(LIFE[0], ("ADDED", bound("a", created=10, at=50)), ("ADDED", pod_json("c", created=60)))
    rows = imported(first) and imported(later, append=True) if appended else imported(first, later)

    assert rows("select pod from pods order by pod") == [("a",), ("c",)]
    assert (rows("select node_id from nodes"), imported.result.gaps[-1].kind) == ([("n1",)], "hole")


@pytest.mark.parametrize("change", ["MODIFIED", "ADDED"])
def test_a_watch_that_goes_on_from_a_version_shows_nothing_to_have_gone(imported, change):
    pod = bound("a", created=10, at=50) if change == "MODIFIED" else pod_json("c", created=50)
    rows = imported(watch(*LIFE[:4]), watch((change, pod)))

    assert ("old", "n1") in rows(PLACED)


def test_whatif_applies_the_new_placement_rules_to_a_cluster_that_never_had_any(imported, tmp_path):
    labelled = {"labels": {"queue": "root.chosen", "applicationId": "etl"}}
    changes = [("ADDED", node_json("n1")), ("ADDED", pod_json("a", created=5))]
    changes += [("ADDED", pod_json("b", created=6, meta=labelled))]
    imported(watch(*changes))
    by_namespace = {"name": "tag", "value": "namespace", "create": True}
    rules = [{"name": "provided"}, by_namespace | {"parent": {"name": "fixed", "value": "root.ns"}}]
    root = {
        "name": "root",
        "submitacl": "*",
        "queues": [{"name": "ns", "parent": True}, {"name": "chosen"}, {"name": "shop"}],
    }
    config = {"partitions": [{"name": "default", "placementrules": rules, "queues": [root]}]}
    (path := tmp_path / "queues.yaml").write_text(yaml.safe_dump(config))
    runs = hindcast.whatif(imported.log, path, repeats=1, workers=1).runs

    queues = [{row.queue for row in run.queues if row.pods} for run in runs]
    assert queues == [{"root.shop", "root.chosen"}, {"root.ns.shop", "root.chosen"}]

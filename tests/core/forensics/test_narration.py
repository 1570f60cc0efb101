import pytest
from msgspec import json

from hindcast.core.forensics.narration import abbreviate, narrate
from hindcast.core.model.constraints import Constraints, Taint, Toleration
from hindcast.core.model.events import decisions as d
from hindcast.core.model.events import encode_event
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.cluster import NodeSeen, PodSeen
from hindcast.core.model.events.observations import Covered, Posted

SLOT_FREED = Posting("queue", "root.a", "slots", {"count": -1})


@pytest.mark.parametrize(
    ("event", "text"),
    [
        (d.AskAdded("p", "a", {"vcore": 500}, placeholder=True), "p of a: 0.5 vcore; placeholder"),
        (
            d.Released("p", "a", "n", "TIMEOUT", postings=("app",)),
            "p of a on n: TIMEOUT; only the application's total was updated",
        ),
        (
            d.AppRemoved("a", postings=("queue", "app", "user", "group", "partition")),
            "a: the node's total was not updated",
        ),
        (d.Released("p", "a", None, postings=()), "p of a: no total was updated"),
        (
            Posted((Posting("node", "n", "allocated", {"vcore": -500}),), key="p"),
            "p: node n counts 0.5 vcore less in use",
        ),
        (
            d.AppRemoved("a", postings=("node", "app", "user", "group", "partition", SLOT_FREED)),
            "a: queue root.a counts 1 starting application fewer; no other queue was updated",
        ),
        (
            PodSeen(
                "k",
                "etl",
                "load",
                created_ns=1798 * 10**15,
                app="a",
                resources={"vcore": 500},
                priority=0,
                placeholder=False,
                labels={"tier": "batch"},
                constraints=Constraints(tolerations=(Toleration("spot"),)),
                phase="Pending",
                hold="",
                detail="",
            ),
            "k (etl/load) of a: 0.5 vcore; Pending",
        ),
        (PodSeen("k", hold="bind_failed", detail="no\nroute"), 'k: held (bind failed); "no route"'),
        (PodSeen("k", node="n", hold="", detail=""), "k on n: not held"),
        (
            PodSeen("k", labels={"tier": "web"}, constraints=Constraints(node_affinity=())),
            "k: labels tier=web; has node affinity",
        ),
        (
            NodeSeen("n", labels=dict.fromkeys("abcd", "x"), taints=(Taint("gpu", "yes"),), cordoned=False),
            "n: 4 labels; taints gpu=yes:NoSchedule; not cordoned",
        ),
        (Covered(("node.allocated",), ("console log",)), "1 kind of total; sources console log"),
        (d.Configured("a:\n  b: 1\n"), "config (2 lines)"),
    ],
)
def test_narration(event, text):
    assert narrate(json.decode(encode_event(event))) == text


def test_only_uuids_are_abbreviated():
    assert abbreviate("7eb18c72-b449-4f33-9527-1b004d901472 of cron-f015ddab") == "7eb18c72 of cron-f015ddab"

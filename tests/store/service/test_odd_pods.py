"""A commit that fails would fail again after every recovery, so no tenant's text may make one fail."""

import json
import random
import string

from support.kubernetes_objects import YUNIKORN
from support.model_cluster import ModelCluster
from support.serving import assert_sound

from hindcast.core.shim.cache import NAMESPACES
from hindcast.store.service.writer import ServiceRecorder

LONG = "".join(random.Random(1).choices(string.ascii_lowercase, k=9000))  # which does not compress


def queue_of(levels):
    return ".".join(["root", *(LONG[64 * n : 64 * (n + 1)] for n in range(levels))])


def test_no_pod_or_namespace_stops_the_log(location):
    cluster = ModelCluster()
    cluster.configure(placementrules=[{"name": "provided", "create": True}])
    cluster.node("a", cpu="99")
    quota = {f"{YUNIKORN}namespace.quota": json.dumps({LONG: "1"})}
    cluster.put(NAMESPACES, {"metadata": {"name": "shop", "annotations": quota}})
    for n, text in enumerate([LONG, "a\0b"]):
        group = json.dumps([{"name": text, "minMember": 1, "minResource": {"cpu": "1"}}])
        notes = {"app-id": text, "user.info": json.dumps({"user": text}), "task-groups": group}
        cluster.pod(f"odd-{n}", None, "root.odd", {YUNIKORN + key: notes[key] for key in notes})
    for name, levels in (("deep", 15), ("too-deep", 48)):
        cluster.pod(name, name, notes={f"{YUNIKORN}queue": queue_of(levels)})
    for n in range(3):
        cluster.pod(f"huge-{n}", "huge", "root.huge", cpu="9E")
    with ServiceRecorder(location) as recorder:
        cluster.start(recorder.history).run()

    assert {name for name in cluster.placed() if not name.startswith("tg-")} == {"odd-0", "odd-1", "deep"}
    assert "longer than 1,024 characters" in cluster.pods["too-deep"]["status"]["message"]
    assert_sound(location)

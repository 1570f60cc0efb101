"""`serve --kubeconfig` on a real API server, under the account that the manifests give it."""

import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import yaml
from support.control_plane import ALL_PODS, NAMESPACES, NODES, node, pod, pods
from support.paths import ROOT
from support.serving import assert_sound, serve_process
from support.waiting import eventually

import hindcast

OURS = {"schedulerName": "hindcast"}
ZONE = "topology.kubernetes.io/zone"


@pytest.fixture(scope="module")
def kubeconfig(running_control_plane):
    applied = running_control_plane.kubectl("apply", "-f", ROOT / "deploy" / "scheduler.yaml")
    assert "Warning" not in applied.stderr
    return running_control_plane.kubeconfig_of("hindcast", "hindcast-scheduler")


@pytest.fixture
def serving(kubeconfig, monkeypatch):
    monkeypatch.setenv("NAMESPACE", "hindcast")

    @contextmanager
    def start(log, *options):
        with serve_process(log, "--kubeconfig", str(kubeconfig), *options) as started:
            yield started

    return start


def placed(control_plane):
    items = control_plane.items(ALL_PODS)
    return {
        item["metadata"]["name"]: item["spec"]["nodeName"] for item in items if "nodeName" in item["spec"]
    }


def events_of(control_plane, name):
    items = control_plane.items(f"{NAMESPACES}/default/events?fieldSelector=involvedObject.name={name}")
    return " ".join(item["message"] for item in items)


def conditions_of(control_plane, name):
    status = control_plane.get(f"{pods()}/{name}")["status"]
    return [each.get("reason") for each in status.get("conditions", ())]


def test_the_manual_s_gang_waits_survives_a_kill_and_runs(control_plane, serving, tmp_path):
    config, *members = yaml.safe_load_all((ROOT / "deploy" / "examples" / "gang.yaml").read_text())
    control_plane.post(f"{NAMESPACES}/hindcast/configmaps", config)
    control_plane.post(NODES, node("small", cpu="200m"))
    for member in members:
        control_plane.post(pods(), member)
    control_plane.post(
        pods(),
        pod("lost", {"labels": {"queue": "root.training.deeper"}}, OURS | {"nodeSelector": {"a": "b"}}),
    )
    with control_plane.kubelets():
        with serving(log := tmp_path / "log.db") as (_, client):
            eventually(
                lambda: len(placed(control_plane)) == 2 and "gang" in events_of(control_plane, "worker-0")
            )
            assert all(name.startswith("tg-train-workers-") for name in placed(control_plane))
            waiting = {row.pod: row.reason for row in hindcast.waiting(log)}
            assert (waiting["worker-1"], client.is_ready()) == ("gang", True)
            assert client.send_batch({"type": "wait"}).status_code == 409
            eventually(lambda: conditions_of(control_plane, "lost") == ["Unschedulable"])
        evicted = f"{pods()}/{min(placed(control_plane))}"
        control_plane.patch(f"{evicted}/status", {"status": {"phase": "Failed"}})
        with serving(log) as (process, _):
            control_plane.post(NODES, node("second", cpu="100m"))
            eventually(lambda: placed(control_plane).keys() == {"worker-0", "worker-1", "worker-2"})
            eventually(lambda: "Successfully assigned" in events_of(control_plane, "worker-2"))
            process.terminate()
            assert process.wait(30) == 0
    assert_sound(log)


def test_a_volume_is_provisioned_on_the_chosen_node_before_the_bind(control_plane, serving, tmp_path):
    claims, size = f"{NAMESPACES}/default/persistentvolumeclaims", {"storage": "1Gi"}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": "late"}
    storage = {
        "metadata": {"name": "late"},
        "provisioner": "disks.example.com",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    control_plane.post("/apis/storage.k8s.io/v1/storageclasses", storage)
    control_plane.post(
        claims, {"metadata": {"name": "data"}, "spec": common | {"resources": {"requests": size}}}
    )
    for name in "ab":
        control_plane.post(NODES, node(name, {ZONE: name}))
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    control_plane.post(pods(), pod("db", spec=OURS | {"volumes": volumes}, cpu="1"))

    def selected():
        return (
            control_plane.get(f"{claims}/data")["metadata"]
            .get("annotations", {})
            .get("volume.kubernetes.io/selected-node")
        )

    with serving(log := tmp_path / "log.db"):
        eventually(lambda: selected() == "a" and "being provisioned" in events_of(control_plane, "db"))
        control_plane.patch(
            f"{claims}/data", {"metadata": {"annotations": None}}
        )  # its zone has no disks left
        eventually(lambda: selected() == "b")
        assert placed(control_plane) == {}
        terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}]
        disk = {"csi": {"driver": "disks.example.com", "volumeHandle": "1"}, "capacity": size}
        volume = common | disk | {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
        control_plane.post("/api/v1/persistentvolumes", {"metadata": {"name": "disk"}, "spec": volume})
        bound = {
            "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {"volumeName": "disk"},
        }
        control_plane.patch(f"{claims}/data", bound)
        eventually(lambda: placed(control_plane) == {"db": "b"})
    assert_sound(log)


def test_a_bind_that_a_policy_refuses_goes_to_another_node(control_plane, serving, tmp_path):
    admission = "/apis/admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    validation = {
        "expression": "object.target.name != 'barred'",
        "message": "not on this node",
        "reason": "Forbidden",
    }
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    control_plane.post(
        f"{admission}/validatingadmissionpolicies", {"metadata": {"name": "bar"}, "spec": policy}
    )
    binding = {"policyName": "bar", "validationActions": ["Deny"]}
    control_plane.post(
        f"{admission}/validatingadmissionpolicybindings", {"metadata": {"name": "bar"}, "spec": binding}
    )
    for name in ("barred", "open"):
        control_plane.post(NODES, node(name))
    control_plane.post(NODES, node("a-tainted", spec={"taints": [{"key": "sick", "effect": "NoSchedule"}]}))
    control_plane.post(pods(), pod("x", spec=OURS, cpu="1"))

    def is_refused():
        try:
            control_plane.post(
                f"{pods()}/x/binding?dryRun=All", {"metadata": {"name": "x"}, "target": {"name": "barred"}}
            )
        except Exception as error:  # noqa: BLE001
            return "not on this node" in str(error)
        return False

    eventually(is_refused)
    with serving(log := tmp_path / "log.db"):
        eventually(lambda: placed(control_plane) == {"x": "open"})
    assert hindcast.sql(log, "select node_id from events where type = 'rolled_back'").rows == [("barred",)]
    assert_sound(log)


def test_a_standby_takes_over_under_load_and_no_node_is_overcommitted(
    control_plane, serving, postgres_location, psycopg, postgres_url
):
    for n in range(4):
        control_plane.post(NODES, node(f"n{n}", cpu="15"))

    def submit(numbers):
        for n in numbers:
            control_plane.post(
                pods(), pod(f"job-{n}", {"labels": {"applicationId": f"app-{n % 3}"}}, OURS, cpu="1")
            )

    name = postgres_location.rpartition("=")[2]
    with (
        serving(f"{postgres_location}&application_name={name}", "--standby") as (first, client),
        serving(postgres_location, "--standby") as (_, standby),
    ):
        eventually(client.is_ready)
        assert not standby.is_ready()
        with ThreadPoolExecutor(1) as pool:
            load = pool.submit(submit, range(80))
            eventually(lambda: len(placed(control_plane)) >= 5)
            # The writer freezes and loses its lock, so it wakes deposed, with decisions still to make.
            first.send_signal(signal.SIGSTOP)
            with psycopg.connect(postgres_url, autocommit=True) as connection:
                connection.execute(
                    "select pg_terminate_backend(pid) from pg_stat_activity where application_name = %s",
                    [name],
                )
            eventually(standby.is_ready)
            first.send_signal(signal.SIGCONT)
            load.result()
        eventually(lambda: len(placed(control_plane)) >= 60 and not client.is_ready())
        for name in list(placed(control_plane))[:10]:
            control_plane.delete(f"{pods()}/{name}")
        eventually(
            lambda: len(hindcast.waiting(postgres_location)) == 10 and len(placed(control_plane)) >= 60
        )
        assert Counter(placed(control_plane).values()) == {f"n{n}": 15 for n in range(4)}
    assert dict(hindcast.sql(postgres_location, "select pod, node_id from allocations").rows) == placed(
        control_plane
    )
    assert_sound(postgres_location)

"""The recorder as `deploy/` installs it, on a real API server, and its rules in Prometheus' own tool."""

import json
import re
import subprocess
import tomllib

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from support.capturing import LEAKING, ORPHANS, capture_process, console_lines, proven, recorded, rows
from support.control_plane import NODES, node, pod, pods, program
from support.fake_kubelet import ContainerLog, kubelet, scheduler_pod
from support.fake_yunikorn import FakeYuniKorn
from support.paths import RECORDINGS, ROOT
from support.waiting import eventually

DEPLOY = ROOT / "deploy"
MANIFESTS = {each["kind"]: each for each in yaml.safe_load_all((DEPLOY / "recorder.yaml").read_text())}
(CONTAINER,) = MANIFESTS["StatefulSet"]["spec"]["template"]["spec"]["containers"]
RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yaml").read_text())["groups"][0]["rules"]
PANELS = json.loads((DEPLOY / "grafana/recorder.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
ACCOUNT = "system:serviceaccount:hindcast:hindcast-recorder"


def promtool(*arguments, **options):
    command = [program("promtool", part="Promtool"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def installed(control_plane):
    control_plane.add_namespace("yunikorn")
    # A pod that its own namespace would refuse draws a warning.
    control_plane.kubectl("apply", "--warnings-as-errors", "-f", DEPLOY / "recorder.yaml")
    return control_plane


def test_the_rules_fire_when_they_should_and_every_query_is_valid(tmp_path):
    promtool("test", "rules", DEPLOY / "prometheus/alerts.test.yaml")
    promtool("check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yaml")
    as_rules = [{"record": f"panel_{n}", "expr": query} for n, query in enumerate(QUERIES)]
    (tmp_path / "panels.yaml").write_text(json.dumps({"groups": [{"name": "panels", "rules": as_rules}]}))
    promtool("check", "rules", tmp_path / "panels.yaml")


def test_every_alert_is_tested_and_documented():
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    for text in ((DEPLOY / "prometheus/alerts.test.yaml").read_text(), manual):
        assert set(re.findall(r"Hindcast[A-Z]\w+", text)) - {"HindcastError"} == {
            rule["alert"] for rule in RULES
        }


def test_the_image_is_built_from_all_that_a_wheel_needs():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [
        ROOT / name
        for name in ("pyproject.toml", "README.md", *wheel["only-include"], *wheel["force-include"])
    ]
    needed += [path.resolve() for folder in needed for path in folder.rglob("*") if path.is_symlink()]
    lines = re.findall(r"(?m)^COPY (?!--)(.*) \S+$", (DEPLOY / "Dockerfile").read_text())
    copied = [ROOT / name for line in lines for name in line.split()]
    assert [path for path in needed if not any(map(path.is_relative_to, copied))] == []


def test_the_account_may_only_read_and_only_what_it_records(installed):
    def may(verb, resource, namespace="yunikorn", **more):
        asked = {"verb": verb, "resource": resource, "namespace": namespace, **more}
        review = {"spec": {"user": ACCOUNT, "resourceAttributes": asked}}
        return installed.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"][
            "allowed"
        ]

    eventually(lambda: may("get", "pods", subresource="log") and may("watch", "pods"))
    assert not may("get", "pods", "default", subresource="log")
    assert not may("list", "configmaps") and not may("list", "secrets")
    assert not any(may(verb, "pods") for verb in ("create", "patch", "delete"))


def test_under_its_account_it_hears_every_source_and_its_metrics_show_a_leak(installed, tmp_path):
    console, log = ContainerLog(), tmp_path / "flight.db"
    console.lines = console_lines("release-race-master")
    (tmp_path / "token").write_text("secret\n")
    config = (RECORDINGS / "release-race-master/queues.yaml").read_text()
    configmap = {"metadata": {"name": "yunikorn-configs"}, "data": {"queues.yaml": config}}
    installed.post("/api/v1/namespaces/yunikorn/configmaps", configmap)
    with FakeYuniKorn() as yunikorn, kubelet(installed, console) as status:
        yunikorn.buffer, yunikorn.dump = ("first", 0, LEAKING), recorded("release-race-master", "statedump")
        host = node("n")
        installed.post(NODES, host | {"status": host["status"] | status})
        installed.post(pods("yunikorn"), scheduler_pod("n"))
        here = {
            "http://yunikorn-service.yunikorn:9080": yunikorn.url,
            "--in-cluster": f"--kubeconfig={installed.kubeconfig_of('hindcast', 'hindcast-recorder')}",
            "--log=/data/flight.db": f"--log={log}",
            "--host=0.0.0.0": "--host=127.0.0.1",
            "--port=9081": "--port=0",
            "--serve-token-file=/token/token": f"--serve-token-file={tmp_path / 'token'}",
        }
        assert here.keys() <= set(CONTAINER["args"])
        with capture_process(*(here.get(each, each) for each in CONTAINER["args"][1:])) as process:
            url = process.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                installed.post(pods(), pod("new"))
                eventually(lambda: rows(log, "select 1 from pods where pod = 'new'"), seconds=60)
                assert client.get("/metrics").status_code == 401
                for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                    client.get(CONTAINER[probe]["httpGet"]["path"]).raise_for_status()
                client.headers["Authorization"] = "Bearer secret"
                metrics = client.get("/metrics").raise_for_status().text
                assert client.get("/ws/v1/partition/default/nodes").raise_for_status().json()
            process.terminate()
            errors = process.communicate()[1]

    assert (process.returncode, "HTTP 403" in errors) == (0, False), errors
    assert {violation.alloc_key for violation in proven(log)} >= ORPHANS
    samples = [sample for family in text_string_to_metric_families(metrics) for sample in family.samples]
    heard = {s.labels["source"]: s.value for s in samples if s.name.startswith("hindcast_source_last_heard")}
    assert {name for name, at in heard.items() if at} == {
        *("events", "dumps", "console", "pods", "nodes", "pod_events", "configmaps")
    }
    leaks = [s for s in samples if s.name == "hindcast_leaked" and s.labels["book"] == "node.allocated"]
    assert sum(s.value for s in leaks if s.labels["resource"] == "vcore") == 500
    queries = " ".join([*QUERIES, *(rule["expr"] for rule in RULES)])
    assert set(re.findall(r"\b(?:hindcast|yunikorn|process)_\w+", queries)) <= {s.name for s in samples}

import asyncio
import json
import sys

import pytest
from kubernetes.config import incluster_config
from support.control_plane import ALL_PODS, pod, pods, write_kubeconfig
from support.fake_apiserver import FakeApiServer

from hindcast import InputError
from hindcast.store.kubernetes import client
from hindcast.store.kubernetes.client import ApiServer, NoAnswer


@pytest.fixture
def fake():
    with FakeApiServer() as server:
        yield server


def statuses(kubeconfig, *between):
    """Of one request, and of another after each action."""

    async def ask():
        async with ApiServer(kubeconfig) as server:
            found = []
            for action in (lambda: None, *between):
                action()
                found.append((await server.request("GET", ALL_PODS)).status)
            return found

    return asyncio.run(ask())


def test_a_refusal_is_an_answer_and_a_broken_link_is_none(fake, tmp_path):
    async def bind():
        async with ApiServer(fake.kubeconfig(tmp_path)) as server:
            return await server.request("POST", f"{pods()}/a/binding", b"")

    fake.refusals = [429, 0]
    reply = asyncio.run(bind())
    assert (reply.ok, reply.status, reply.message, reply.retry_after_s) == (False, 429, "not now", 1)
    with pytest.raises(NoAnswer, match="/binding"):
        asyncio.run(bind())
    assert len(fake.asked) == 2, "a write is never repeated"


def test_a_token_file_is_read_again_when_its_token_is_refused(fake, tmp_path):
    def rotate():
        fake.token = "newer"
        (tmp_path / "token").write_text("newer\n")

    (tmp_path / "token").write_text(f"{fake.token}\n")
    assert statuses(fake.kubeconfig(tmp_path, {"tokenFile": "token"}), rotate) == [200, 200]


@pytest.mark.parametrize(("expires", "runs"), [("2100-01-01T00:00:00Z", 1), ("2000-01-01T00:00:00Z", 3)])
def test_an_exec_plugin_runs_again_only_when_its_token_has_expired(
    fake, tmp_path, monkeypatch, expires, runs
):
    monkeypatch.setattr(client, "RENEW_SECONDS", 0)
    version = "client.authentication.k8s.io/v1"
    status = {"token": fake.token, "expirationTimestamp": expires}
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    script = f"open('runs', 'a').write('x'); print({credential!r})"
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-S", "-c", script]}
    assert statuses(fake.kubeconfig(tmp_path, {"exec": plugin}), lambda: None) == [200, 200]
    assert (tmp_path / "runs").read_text() == "x" * runs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("- a list", "not a kubeconfig"),
        ("users:\n- token: hunter2\n   x: [", "kubeconfig:3: this is not valid YAML"),
        ("clusters: []", "current-context"),
        (None, "no such file"),
    ],
)
def test_a_bad_kubeconfig_is_named_without_its_secrets(tmp_path, text, message):
    if text is not None:
        (tmp_path / "kubeconfig").write_text(text)
    with pytest.raises(InputError, match=f"(?i){message}") as caught:
        ApiServer(tmp_path / "kubeconfig")
    assert "kubeconfig" in str(caught.value) and "hunter2" not in str(caught.value)


def test_in_cluster_outside_a_pod(monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    with pytest.raises(InputError, match="Outside a pod, give --kubeconfig"):
        ApiServer(None)


def test_in_cluster_uses_the_pods_files_and_reads_a_rotated_token(control_plane, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(control_plane.port))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token := tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(control_plane.certificate))
    monkeypatch.setattr(client, "RELOAD_SECONDS", 0)
    token.write_text("expired")
    valid = json.loads(control_plane.kubeconfig.read_text())["users"][0]["user"]["token"]
    assert statuses(None, lambda: token.write_text(valid)) == [401, 200]


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(fake, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):
        monkeypatch.setenv(name, "socks5://me:hunter2@127.0.0.1:1")
    with pytest.raises(InputError, match="proxy for 127.0.0.1 is unusable") as caught:
        ApiServer(fake.kubeconfig(tmp_path))
    assert "hunter2" not in str(caught.value)


def test_the_real_server_must_have_a_trusted_certificate(control_plane, tmp_path):
    assert statuses(control_plane.kubeconfig) == [200]
    with pytest.raises(NoAnswer, match="CERTIFICATE_VERIFY_FAILED"):
        statuses(write_kubeconfig(tmp_path / "kubeconfig", control_plane.url, {"token": "x"}))


def test_a_pod_is_bound_once_on_the_real_server(control_plane):
    control_plane.post(pods(), pod("a"))
    binding = json.dumps({"metadata": {"name": "a"}, "target": {"name": "n1"}}).encode()

    async def bind_twice():
        async with ApiServer(control_plane.kubeconfig) as server:
            return [await server.request("POST", f"{pods()}/a/binding", binding) for _ in range(2)]

    first, second = asyncio.run(bind_twice())
    assert (first.status, second.status) == (201, 409)
    assert "already assigned" in second.message

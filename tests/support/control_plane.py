"""A real etcd and kube-apiserver on loopback. No controller and no container ever runs."""

import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

import httpx
from support.parts import require
from support.waiting import eventually

NODES, ALL_PODS, NAMESPACES = "/api/v1/nodes", "/api/v1/pods", "/api/v1/namespaces"


def pods(namespace="default"):
    return f"{NAMESPACES}/{namespace}/pods"


def node(name, labels=None, spec=None, **allocatable):
    size = {"cpu": "4", "memory": "16Gi", "pods": "110"} | allocatable
    return {
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name} | (labels or {})},
        "spec": spec or {},
        "status": {
            "capacity": size,
            "allocatable": size,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def pod(name, metadata=None, spec=None, **requests):
    container = {"name": "main", "image": "none", "resources": {"requests": requests, "limits": requests}}
    return {"metadata": {"name": name} | (metadata or {}), "spec": {"containers": [container]} | (spec or {})}


def program(name, part="Kubernetes"):
    """Its path. Without it the test is skipped, or fails if the part is required."""
    found = shutil.which(name, path=os.environ.get("KUBEBUILDER_ASSETS")) or shutil.which(name)
    return os.path.abspath(require(part.upper(), found, f"no {part}: {name} is not installed"))


def make_certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    certificate, key = folder / "tls.crt", folder / "tls.key"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    return certificate, key


def write_kubeconfig(path, server, user, **cluster):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": {"server": server} | cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.write_text(json.dumps(config))
    return path


class ControlPlane:
    """`kubeconfig` is an administrator's, and so are the requests that the methods make."""

    def __init__(self, folder):
        self.folder, self._children = folder, {}
        self._programs = {name: program(name) for name in ("etcd", "kube-apiserver")}
        with ExitStack() as held:
            listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
            self.port, self._etcd_port, self._peer_port = (each.getsockname()[1] for each in listeners)
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, self.key = make_certificate(folder)
        token = secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        self.kubeconfig = self._kubeconfig("admin", token)
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=self.certificate),
            timeout=60,
            trust_env=False,
        )

    def start(self):
        url, peer_url = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
        )
        self.start_apiserver()

    def start_apiserver(self):
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=hindcast-test",
            "--service-account-key-file=tls.key",
            "--service-account-signing-key-file=tls.key",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
            "--kubelet-preferred-address-types=InternalIP",
            # With these on, only controllers could make a namespace take pods, or a new node untainted.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )
        eventually(self._is_ready, seconds=120)

    def kill_apiserver(self):
        """A crash. Started again, it has the same port and objects, and older watches get 410."""
        self._kill("kube-apiserver")

    def stop(self):
        for name in reversed(list(self._children)):
            self._kill(name)
        self._http.close()

    def request(self, method, path, body=None, content_type="application/json"):
        content = None if body is None else json.dumps(body)
        reply = self._http.request(method, path, content=content, headers={"Content-Type": content_type})
        if reply.is_error:
            raise httpx.HTTPStatusError(
                f"{method} {path}: {reply.text}", request=reply.request, response=reply
            )
        return reply.json()

    def get(self, path):
        return self.request("GET", path)

    def items(self, path):
        return self.get(path)["items"]

    def post(self, path, body):
        return self.request("POST", path, body)

    def patch(self, path, body):
        """A JSON merge patch: a list is replaced whole, and None removes a field."""
        return self.request("PATCH", path, body, "application/merge-patch+json")

    def delete(self, path):
        """At once, without waiting for a kubelet."""
        return self.request("DELETE", path, {"gracePeriodSeconds": 0})

    def add_namespace(self, name):
        """One that exists is left as it is: without controllers, none can be deleted."""
        if not any(item["metadata"]["name"] == name for item in self.items(NAMESPACES)):
            self.post(NAMESPACES, {"metadata": {"name": name}})

    def kubectl(self, *arguments):
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}"]
        done = subprocess.run(
            [program("kubectl"), *options, *arguments], check=False, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    def token_of(self, namespace, service_account):
        path = f"{NAMESPACES}/{namespace}/serviceaccounts/{service_account}/token"
        return self.post(path, {"spec": {}})["status"]["token"]

    def kubeconfig_of(self, namespace, service_account):
        return self._kubeconfig(service_account, self.token_of(namespace, service_account))

    def clear(self):
        """Delete the pods, events, ConfigMaps and nodes that a test left."""
        for resource in ("pods", "events", "configmaps"):
            namespaces = {item["metadata"]["namespace"] for item in self.items(f"/api/v1/{resource}")}
            for namespace in namespaces - {"kube-system"}:
                self.delete(f"{NAMESPACES}/{namespace}/{resource}")
        self.delete(NODES)

    @contextmanager
    def kubelets(self):
        """Meanwhile every bound pod starts to run, and every pod that is being deleted goes."""
        stop = threading.Event()

        def tend():
            while not stop.wait(0.1):
                with suppress(httpx.HTTPError):  # the pod has gone, or the server is down
                    for item in self.items(f"{ALL_PODS}?fieldSelector=spec.nodeName!="):
                        path = f"{pods(item['metadata']['namespace'])}/{item['metadata']['name']}"
                        uid = {"uid": item["metadata"]["uid"]}
                        if "deletionTimestamp" in item["metadata"]:
                            self.request("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": uid})
                        elif item["status"]["phase"] == "Pending":
                            self.patch(f"{path}/status", {"metadata": uid, "status": {"phase": "Running"}})

        (thread := threading.Thread(target=tend)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _kubeconfig(self, name, token):
        authority = {"certificate-authority": str(self.certificate)}
        return write_kubeconfig(self.folder / f"{name}.kubeconfig", self.url, {"token": token}, **authority)

    def _spawn(self, name, *flags):
        with (self.folder / f"{name}.log").open("ab") as log:
            command = [self._programs[name], *flags]
            self._children[name] = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def _kill(self, name):
        child = self._children.pop(name)
        child.kill()  # a graceful shutdown would wait a minute for open watches
        child.wait()

    def _is_ready(self):
        for name, child in self._children.items():
            assert child.poll() is None, (self.folder / f"{name}.log").read_text()[-2000:]
        with suppress(httpx.TransportError):
            if all(self._http.get(path).is_success for path in ("/readyz", f"{NAMESPACES}/default")):
                return True
        threading.Event().wait(0.2)
        return False

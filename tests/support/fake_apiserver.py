"""A stand-in for the API server on loopback, which can fail in ways that the real one cannot be made to."""

import json
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.control_plane import write_kubeconfig
from support.fake_kubelet import ContainerLog


class FakeApiServer(ThreadingHTTPServer):
    """Collections are known by the last part of their path, such as `pods`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Routes)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.changed = threading.Condition()
        self.objects = defaultdict(dict)  # by collection and name
        self.history = []  # the collection and watch line of each change; a version is a length of this
        self.oldest_version = 0
        self.token = "secret"
        self.refusals = []  # a status for each of the next requests; 0 hangs up
        self.stalled = False  # watches stay open and say nothing
        self.asked = []  # the collection and query of each request
        self.forbidden = set()  # collections, or `log`
        self.log = ContainerLog()  # of every container
        self.closing = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        with self.changed:
            self.closing, self.log.lines = True, []
            self.changed.notify_all()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # clients hang up

    def kubeconfig(self, folder, user=None):
        return write_kubeconfig(folder / "kubeconfig", self.url, user or {"token": self.token})

    def put(self, collection, item, deleted=False):
        with self.changed:
            name, known = item["metadata"]["name"], self.objects[collection]
            defaults = {"uid": f"uid-{name}", "namespace": "default"}
            item = item | {
                "metadata": defaults | item["metadata"] | {"resourceVersion": str(len(self.history) + 1)}
            }
            change = "DELETED" if deleted else "MODIFIED" if name in known else "ADDED"
            known[name] = item
            if deleted:
                del known[name]
            self.history.append((collection, {"type": change, "object": item}))
            self.changed.notify_all()

    def delete(self, collection, name):
        self.put(collection, self.objects[collection][name], deleted=True)

    def restart(self, meanwhile=lambda: None):
        """What is done meanwhile reaches no watch, and the open ones get 410."""
        with self.changed:
            meanwhile()
            self.history.append(("", {}))
            self.oldest_version = len(self.history)
            self.changed.notify_all()


class Routes(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        collection, query = url.path.rpartition("/")[2], dict(parse_qsl(url.query))
        server.asked.append((collection, query))
        if self.headers["Authorization"] != f"Bearer {server.token}":
            self.reply(401, {"message": "Unauthorized"})
        elif collection in server.forbidden:
            self.reply(403, {"message": f"{collection} is forbidden"})
        elif server.refusals:
            if status := server.refusals.pop(0):
                self.reply(status, {"message": "not now"})
        elif collection == "log":
            server.log.answer(self, query)
        elif "watch" in query:
            self.reply(200)
            self.watch(collection, int(query["resourceVersion"]), float(query["timeoutSeconds"]))
        else:
            with server.changed:
                items, version = (
                    list(filter(self.selects, server.objects[collection].values())),
                    len(server.history),
                )
            start = int(query.get("continue", 0))
            end = start + int(query.get("limit", len(items)))
            metadata = {"resourceVersion": str(version), "continue": str(end) if end < len(items) else ""}
            kind = {"pods": "Pod", "nodes": "Node", "events": "Event", "configmaps": "ConfigMap"}[collection]
            self.reply(200, {"kind": f"{kind}List", "metadata": metadata, "items": items[start:end]})

    do_POST = do_GET

    def selects(self, item):
        url, about = urlsplit(self.path), item["metadata"]
        field, _, name = dict(parse_qsl(url.query)).get("fieldSelector", "").partition("=")
        is_elsewhere = "/namespaces/" in url.path and f"/namespaces/{about['namespace']}/" not in url.path
        return not is_elsewhere and (field != "metadata.name" or about["name"] == name)

    def watch(self, collection, version, seconds):
        server, deadline = self.server, time.monotonic() + seconds
        while not server.closing:
            with server.changed:
                if not server.changed.wait_for(
                    lambda seen=version: (
                        server.closing or (len(server.history) > seen and not server.stalled)
                    ),
                    None if server.stalled else deadline - time.monotonic(),
                ):
                    return
                if version < server.oldest_version:
                    return self.send({"type": "ERROR", "object": {"code": 410, "message": "too old"}})
                changes, version = server.history[version:], len(server.history)
            for line in (
                line for kind, line in changes if kind == collection and self.selects(line["object"])
            ):
                self.send(line)

    def reply(self, status, body=None):
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        if body is not None:
            self.send(body)

    def send(self, document):
        self.wfile.write(json.dumps(document).encode() + b"\n")

    def log_message(self, *arguments):
        pass

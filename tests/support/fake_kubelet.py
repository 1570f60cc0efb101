"""A container's log as a kubelet gives it, behind a real API server or inside the stand-in for one."""

import ssl
import threading
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from hindcast.core.importers.yunikorn.console import line_time


class ContainerLog:
    def __init__(self):
        self.lines, self.previous = [], None
        self.streams = 0  # raise it to hang up on those that are open
        self.stalled = 0  # streams up to this one stay open and say nothing

    def restart(self):
        self.previous, self.lines = self.lines, []

    def rotate(self):
        self.lines = []

    def answer(self, request, query):
        lines = self.previous if query.get("previous") == "true" else self.lines
        request.send_response(400 if lines is None else 200)
        request.end_headers()
        lines, sent = [] if lines is None else lines, 0
        if "tailLines" in query:
            sent = max(0, len(lines) - int(query["tailLines"]))
        elif "sinceTime" in query:
            since_ns = int(datetime.fromisoformat(query["sinceTime"]).timestamp()) * 10**9
            sent = next((n for n, line in enumerate(lines) if (line_time(line) or 0) >= since_ns), len(lines))
        follows = query.get("follow") == "true"
        self.streams = stream = self.streams + follows
        while True:
            if not (follows and stream <= self.stalled):
                more = lines[sent:]
                request.wfile.write("".join(f"{line}\n" for line in more).encode())
                sent += len(more)
            threading.Event().wait(0.01 * follows)
            if not follows or self.streams != stream or lines is not self.lines:
                return


class Routes(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.log.answer(self, dict(parse_qsl(urlsplit(self.path).query)))

    def log_message(self, *arguments):
        pass


@contextmanager
def kubelet(control_plane, log):
    """The status of a node whose kubelet serves this log for every container."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(control_plane.certificate, control_plane.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Routes) as server:
        server.socket, server.log = context.wrap_socket(server.socket, True), log
        server.handle_error = lambda *request: None  # clients hang up
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield {
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
            }
        finally:
            log.streams += 1
            server.shutdown()


def scheduler_pod(node, name="yunikorn-scheduler-5d9c-x7k2p", restarts=0):
    containers = [
        {"name": each, "image": "none"} for each in ("yunikorn-scheduler-web", "yunikorn-scheduler-k8s")
    ]
    return {
        "metadata": {"name": name, "namespace": "yunikorn"},
        "spec": {"nodeName": node, "containers": containers},
        "status": {"containerStatuses": [{"name": "yunikorn-scheduler-k8s", "restartCount": restarts}]},
    }

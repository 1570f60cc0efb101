"""A stand-in for YuniKorn's REST API on loopback, whose ring buffer the test fills."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.waiting import eventually


class FakeYuniKorn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Routes)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.buffer = "first", 0, []  # instance, lowest ID, every record so far
        self.dump = None
        self.beside_dump = {}  # by the last part of the route
        self.tracking = True
        self.response_size = 10_000
        self.capacity = None  # of a buffer that has wrapped, to imitate what YuniKorn then appends to a page
        self.before_batch = lambda: None
        self.token = None
        self.status = {}  # by route: an error to give instead
        self.drop_after = 250  # live records on one stream
        self.stalled = False  # streams stay open and say nothing
        self.streamed = 0
        self.asked = []  # the route and query of each request
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # clients hang up

    def produce(self, records):
        for start in range(0, len(records), 50):
            self.buffer[2].extend(records[start : start + 50])
            time.sleep(0.005)

    def wait_until_read(self):
        """Until the client has twice found nothing new, and so has written what it had."""
        since, wanted = len(self.asked), ("batch", {"start": len(self.buffer[2]), "count": 1000})
        eventually(lambda: self.asked[since:].count(wanted) >= 2)


class Routes(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        route, query = url.path.rpartition("/")[2], {k: int(v) for k, v in parse_qsl(url.query)}
        server.asked.append((route, query))
        if route == "batch":
            server.before_batch()
        instance, lowest, records = server.buffer
        if server.token and self.headers["Authorization"] != f"Bearer {server.token}":
            self.reply(401, {})
        elif route in server.status:
            self.reply(server.status[route], {})
        elif route in ("batch", "stream") and not server.tracking:
            self.reply(500, {"status_code": 500, "message": "Event tracking is disabled"})
        elif route == "batch":
            start, highest = query["start"], max(len(records) - 1, 0)
            end = min(start + min(query["count"], server.response_size), highest + 1)
            page = records[start:end] if start >= lowest else []
            if page and server.capacity and end < (lap := highest + 1 - (highest + 1) % server.capacity):
                page += records[lap : highest + 1]
            header = {"InstanceUUID": instance, "LowestID": lowest, "HighestID": highest}
            self.reply(200, header | {"EventRecords": page or None})
        elif route == "stream":
            self.reply(200, {"InstanceUUID": instance})
            self.stream(max(lowest, len(records) - query["count"]), records)
        elif url.path == "/ws/v1/fullstatedump" and server.dump:
            self.reply(200, server.dump)
        elif route in server.beside_dump:
            self.reply(200, server.beside_dump[route])
        else:
            self.reply(404, {})

    def stream(self, first, records):
        server, live = self.server, len(records)
        for n in range(first, live + server.drop_after):
            while n >= len(records) or server.stalled:
                if server.closing.wait(0.005) or server.buffer[2] is not records:
                    return
            self.wfile.write(json.dumps(records[n]).encode() + b"\n")
            server.streamed += n >= live
        self.wfile.write(b'{"type":2,"objectID":"cut')

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")

    def log_message(self, *arguments):
        pass

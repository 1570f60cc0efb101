"""A service to talk to, in this process or in one of its own, and clients that keep it busy."""

import itertools
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
from support.waiting import eventually

import hindcast
from hindcast.cli.server.app import Server, choose_address
from hindcast.store.log.retention import Retention
from hindcast.store.service.service import open_service

PARTITION = "/ws/v1/partition/default"
NODE = {"type": "add_node", "node": "n", "capacity": {"vcore": 10**9}}
APP = {"type": "add_app", "app": "a", "queue": "root.default", "user": "ana"}


def ask(key, **more):
    return {"type": "ask", "app": "a", "key": key, "resources": {"vcore": 1}, **more}


class Client(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, timeout=30, trust_env=False, verify=False)

    def send_batch(self, *requests, key=None):
        return self.post("/v1/requests", json=requests, headers={"Idempotency-Key": key} if key else {})

    def apply(self, *requests, key=None):
        return self.send_batch(*requests, key=key).raise_for_status().json()

    def read(self, path, **parameters):
        return self.get(path, params=parameters or None).raise_for_status().json()

    def is_ready(self):
        return self.get("/readyz").status_code == 200


@contextmanager
def served(location, at=None, token=None, keep=None, **options):
    """A client of a server on a thread. It collects the server's `warnings` and `violations`."""
    warnings, violations, ready = [], [], threading.Event()
    with open_service(
        location, at, warnings.append, violations.append, retention=keep and Retention(keep), **options
    ) as service:
        server = Server(service, choose_address("127.0.0.1", 0, token), token)
        thread = threading.Thread(target=server.serve_until_stopped, args=[ready.set])
        thread.start()
        try:
            assert ready.wait(30)
            with Client(server.url) as client:
                client.warnings, client.violations = warnings, violations
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serve_process(location, *options, stderr=None):
    """The real command, and a client of it."""
    program = [sys.executable, "-c", "from hindcast.cli.main import app; app()"]
    command = [*program, "serve", str(location), "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        try:
            announcement = process.stdout.readline()
            assert announcement.startswith("Serving ")
            with Client(announcement.split()[-1]) as client:
                yield process, client
        finally:
            process.kill()


class Load:
    """Clients that each ask for a pod, release it, and repeat a batch until it is answered."""

    def __init__(self, url, clients=6):
        self.url, self.answers, self.statuses = url, {}, set()
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._work, args=[n], daemon=True) for n in range(clients)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *failure):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def wait_for_answers(self, more):
        target = len(self.answers) + more
        eventually(lambda: len(self.answers) >= target)

    @staticmethod
    def batch(key):
        client, number = key.split("-")
        return ask(key), {"type": "release", "app": "a", "key": f"{client}-{int(number) - 1}"}

    def _work(self, name):
        with Client("") as client:
            for key in (f"{name}-{number}" for number in itertools.count()):
                while key not in self.answers:
                    if self._stop.is_set():
                        return
                    self._try(client, key)

    def _try(self, client, key):
        client.base_url = self.url
        try:
            reply = client.send_batch(*self.batch(key), key=key)
            self.statuses.add(reply.status_code)
            if reply.status_code == 200:
                self.answers[key] = reply.json()
                return
        except httpx.TransportError:
            pass
        self._stop.wait(0.05)


def asked_keys(location):
    return [key for (key,) in hindcast.sql(location, "select alloc_key from events where type = 'ask'").rows]


def assert_sound(location):
    hindcast.verify(location)
    again = hindcast.rerun(location)
    assert (again.divergence, again.violations) == (None, [])

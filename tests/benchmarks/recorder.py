"""Measures `capture` against a stand-in that plays a watch, since a real API server here is slower than it.

    python tests/benchmarks/recorder.py [--pods 50000] [--rate 1000] [--seconds 60] [--keep 1m]

The stand-in lists that many running pods on 1,000 nodes. Then pods are created, bound, started and deleted at
`rate` changes a second in all, so that the number alive stays the same. The recorder is held to one core, and
its metrics are scraped at every sample. At the end it is killed and started again. It runs on Linux.
"""

import argparse
import asyncio
import json
import os
import re
import sqlite3
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx
from aiohttp import web

NODES = 1000
SAMPLES = 10
CHANGES_OF_A_POD = 4


def pod_template():
    """About 4 kB, as a Spark executor is. The fields in percent signs are filled in."""
    size = {"cpu": "500m", "memory": "2Gi"}
    env = [{"name": f"SPARK_SETTING_{n}", "value": "x" * 40} for n in range(20)]
    container = {
        "name": "main",
        "image": "spark",
        "env": env,
        "resources": {"requests": size, "limits": size},
    }
    fields = {
        "f:spec": {f'k:{{"name":"SPARK_SETTING_{n}"}}': {"f:name": {}, "f:value": {}} for n in range(20)}
    }
    about = {
        "name": "job-%(app)d-exec-%(number)d",
        "namespace": "team-%(team)d",
        "uid": "%(uid)s",
        "resourceVersion": "%(version)d",
        "creationTimestamp": "%(time)s",
        "labels": {
            "spark-app-selector": "job-%(app)d",
            "spark-role": "executor",
            "spark-exec-id": "%(number)d",
        },
        "ownerReferences": [{"kind": "Pod", "name": "job-%(app)d-driver", "uid": "driver-%(app)d"}],
        "managedFields": [{"manager": "spark", "time": "%(time)s", "fieldsV1": fields}],
    }
    tolerations = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
        for key in ("not-ready", "unreachable")
    ]
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": "%(time)s"}
        for kind in ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    ]
    spec = {"containers": [container], "nodeName": "%(node)s", "tolerations": tolerations}
    return json.dumps(
        {"metadata": about, "spec": spec, "status": {"phase": "%(phase)s", "conditions": conditions}}
    )


class StandIn:
    def __init__(self, pods, rate):
        self.pods, self.rate, self.changes = pods, rate, 0
        self._template, self._began = pod_template(), None
        self._time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def pod(self, number, phase="Running", bound=True):
        return self._template % {
            "number": number,
            "app": number // 50,
            "team": number // 50 % 20,
            "phase": phase,
            "uid": uuid.UUID(int=number),
            "version": self.changes + 1,
            "time": self._time,
            "node": f"node-{number % NODES}" * bound,
        }

    def next_change(self):
        oldest, stage = divmod(self.changes, CHANGES_OF_A_POD)
        self.changes += 1
        if stage == 3:
            return "DELETED", self.pod(oldest)
        phase = "Running" if stage == 2 else "Pending"
        return "MODIFIED" if stage else "ADDED", self.pod(self.pods + oldest, phase, bound=stage > 0)

    async def answer(self, request):
        if "watch" in request.query:
            return await self.watch(request)
        items, start = [], int(request.query.get("continue", 0))
        count = {"/api/v1/pods": self.pods, "/api/v1/nodes": NODES}.get(request.path, 0)
        end = min(count, start + int(request.query["limit"]))
        for n in range(start, end):
            node = {
                "metadata": {"name": f"node-{n}"},
                "status": {"allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110"}},
            }
            items.append(
                self.pod(self.changes // CHANGES_OF_A_POD + n)
                if request.path.endswith("pods")
                else json.dumps(node)
            )
        about = json.dumps({"resourceVersion": "1", "continue": str(end) * (end < count)})
        return web.Response(text=f'{{"metadata": {about}, "items": [{",".join(items)}]}}')

    async def watch(self, request):
        response = web.StreamResponse()
        await response.prepare(request)
        end = time.monotonic() + int(request.query["timeoutSeconds"])
        while time.monotonic() < end:
            await asyncio.sleep(0.01)
            if request.path == "/api/v1/pods" and self._began:
                self._time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
                due = min(self.rate, int((time.monotonic() - self._began) * self.rate) - self.changes)
                lines = ('{"type": "%s", "object": %s}\n' % self.next_change() for _ in range(due))  # noqa: UP031
                await response.write("".join(lines).encode())
        return response

    def begin(self):
        self._began = time.monotonic()

    def skip_ahead(self):
        """No more changes come, and the next list has one newer pod. Returns how many there have been then."""
        self._began, self.changes = None, (self.changes // CHANGES_OF_A_POD + 2) * CHANGES_OF_A_POD
        return self.pods + self.changes // CHANGES_OF_A_POD


def usage(pid):
    """CPU seconds, and the MiB that are resident now and at their peak."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    status = Path(f"/proc/{pid}/status").read_text()
    now, peak = (int(re.search(rf"{name}:\s*(\d+)", status)[1]) // 1024 for name in ("VmRSS", "VmHWM"))
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), now, peak


def pods_recorded(log):
    """One more than the number of the newest pod in the log."""
    newest = "select alloc_key from events where type = 'ask_added' order by idx desc limit 1"
    with closing(sqlite3.connect(log)) as database:
        return sum(uuid.UUID(key).int + 1 for (key,) in database.execute(newest))


async def measure(options, folder):
    stand_in, app, log = StandIn(options.pods, options.rate), web.Application(), folder / "flight.db"
    app.router.add_get("/{path:.*}", stand_in.answer)
    await (runner := web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    kubeconfig = {
        "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    command = ["hindcast", "capture", f"--kubeconfig={folder / 'kubeconfig'}", f"--log={log}", "--port=0"]
    command += [f"--keep={options.keep}"] * bool(options.keep)
    with recording(command) as recorder:
        url = await list_pods(recorder, log, options.pods, "First start")
        stand_in.begin()
        await take_samples(recorder, url, log, options)
    with recording(command) as recorder:
        await list_pods(recorder, log, stand_in.skip_ahead(), "Restart")
    await runner.cleanup()


@contextmanager
def recording(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as recorder:
        try:
            os.sched_setaffinity(recorder.pid, [max(os.sched_getaffinity(0))])
            yield recorder
        finally:
            recorder.kill()


async def list_pods(recorder, log, count, title):
    url = (await asyncio.to_thread(recorder.stdout.readline)).split()[-1]
    while await asyncio.to_thread(pods_recorded, log) < count:
        await asyncio.sleep(0.5)
    cpu_s, resident, peak = usage(recorder.pid)
    print(
        f"{title}: the pods are listed after {cpu_s:.1f} s of CPU, in {resident} MiB; the peak is {peak} MiB"
    )
    return url


async def take_samples(recorder, url, log, options):
    print("seconds  behind s  share of a core  MiB  peak MiB  log MiB")
    began = time.monotonic()
    before = began, usage(recorder.pid)[0]
    for sample in range(1, SAMPLES + 1):
        await asyncio.sleep(began + sample * options.seconds / SAMPLES - time.monotonic())
        await asyncio.to_thread(httpx.get, f"{url}/metrics", timeout=60, trust_env=False)
        changes = (await asyncio.to_thread(pods_recorded, log) - options.pods) * CHANGES_OF_A_POD
        now, (cpu_s, resident, peak) = time.monotonic(), usage(recorder.pid)
        behind, share = now - began - changes / options.rate, (cpu_s - before[1]) / (now - before[0])
        disk = sum(path.stat().st_size for path in log.parent.glob(f"{log.name}*")) >> 20
        print(f"{now - began:7.0f} {behind:9.1f} {share:16.2f} {resident:4} {peak:9} {disk:8}", flush=True)
        before = now, cpu_s


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pods", type=int, default=50_000)
    parser.add_argument("--rate", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--keep")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(parser.parse_args(), Path(folder)))

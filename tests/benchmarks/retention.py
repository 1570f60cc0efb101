"""Shows disk and memory levelling off: `serve --keep 1m` under steady load, for ten times that period.

    python tests/benchmarks/retention.py NEW_LOG     a path, or a Postgres URL

Every batch starts a job of a new size and ends an older one, and Prometheus scrapes every five seconds.
"""

import os
import re
import subprocess
import sys
import time

import httpx

import hindcast

PERIOD_S, PERIODS = 60, 10
JOBS_A_SECOND, LIVE_JOBS = 20, 200


def batch(number):
    app = f"job-{number}"
    return [
        {"type": "add_app", "app": app, "queue": "root.default", "user": f"user-{number}"},
        {"type": "ask", "app": app, "key": app, "resources": {"vcore": 100, "memory": 2**20 + number}},
        {"type": "remove_app", "app": f"job-{number - LIVE_JOBS}"},
    ]


def disk_bytes(log):
    if "://" not in log:
        return os.path.getsize(log) + os.path.getsize(f"{log}-wal")
    tables = "pg_class where relnamespace = current_schema()::regnamespace and relkind = 'r'"
    return hindcast.sql(log, f"select sum(pg_total_relation_size(oid)) from {tables}").rows[0][0]


def play(client, log):
    node = {"type": "add_node", "node": "n", "capacity": {"vcore": 10**6, "memory": 2**40}}
    client.post("/v1/requests", json=[node]).raise_for_status()
    print("minute   written      held  disk MiB  memory MiB  slowest reply ms")
    began, slowest = time.monotonic(), 0
    for number in range(1, PERIODS * PERIOD_S * JOBS_A_SECOND + 1):
        time.sleep(max(0, began + number / JOBS_A_SECOND - time.monotonic()))
        reply = client.post("/v1/requests", json=batch(number), headers={"Idempotency-Key": str(number)})
        slowest = max(slowest, reply.raise_for_status().elapsed.total_seconds())
        if number % (5 * JOBS_A_SECOND) == 0:
            metrics = client.get("/metrics").raise_for_status().text
        if number % (PERIOD_S * JOBS_A_SECOND) == 0:
            memory = float(re.search(r"(?m)^process_resident_memory_bytes (.*)", metrics)[1])
            [(written, held)] = hindcast.sql(log, "select max(idx), count(*) from events").rows
            sizes = f"{disk_bytes(log) / 2**20:9.1f} {memory / 2**20:11.1f}"
            minute = number // (PERIOD_S * JOBS_A_SECOND)
            print(f"{minute:6} {written:9,} {held:9,} {sizes} {slowest * 1000:17.0f}", flush=True)
            slowest = 0


def main(log):
    command = ["hindcast", "serve", log, "--port", "0", "--keep", f"{PERIOD_S}s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(
                base_url=server.stdout.readline().split()[-1], trust_env=False, timeout=60
            ) as client:
                play(client, log)
        finally:
            server.terminate()
    print(f"verified: {hindcast.verify(log).events:,} events")


if __name__ == "__main__":
    main(sys.argv[1])

"""The API server's part of `capture --once`. Each function returns why any source could not be read."""

import asyncio
from contextlib import aclosing
from pathlib import Path
from typing import Any

import msgspec

from hindcast.core.config.wrapping import CONFIG_MAP_NAMES
from hindcast.store.kubernetes.client import REPLY_SECONDS, ApiFailure, ApiServer, Query
from hindcast.store.kubernetes.watch import list_pages
from hindcast.store.sources.capture.cluster import find_scheduler
from hindcast.store.sources.capture.console import unless_gone
from hindcast.store.sources.capture.scheduler_pod import SchedulerName, SchedulerPod
from hindcast.store.sources.capture.scrubbing import scrubbed
from hindcast.store.sources.capture.status import CONFIGMAPS, CONSOLE, NODES, POD_EVENTS, PODS
from hindcast.store.sources.capture.watches import ABOUT_PODS, ALL_EVENTS, ALL_NODES, ALL_PODS, named

RETRY_SECONDS = 5.0


def save_objects(server: ApiServer, scheduler: SchedulerName, folder: Path) -> dict[str, str]:
    async def items(path: str, kind: str, query: Query | None = None) -> list[bytes]:
        found: list[bytes] = []
        async for page in list_pages(server, path, dict[str, Any], RETRY_SECONDS, query):
            found = [] if page.first else found
            typed = ({"apiVersion": "v1", "kind": kind} | scrubbed(item) for item in page.objects)
            found += map(msgspec.json.encode, typed)
        return found

    async def configmaps() -> list[bytes]:
        path = scheduler.path_of("configmaps")
        return [item for name in CONFIG_MAP_NAMES for item in await items(path, "ConfigMap", named(name))]

    async def save() -> dict[str, str]:
        async with server:
            lists = {
                PODS: items(ALL_PODS, "Pod"),
                NODES: items(ALL_NODES, "Node"),
                POD_EVENTS: items(ALL_EVENTS, "Event", ABOUT_PODS),
                CONFIGMAPS: configmaps(),
            }
            outcomes = await asyncio.gather(*lists.values(), return_exceptions=True)
        missing = {}
        for source, outcome in zip(lists, outcomes, strict=True):
            if isinstance(outcome, ApiFailure):
                missing[source] = str(outcome)
            elif isinstance(outcome, BaseException):
                raise outcome
            elif outcome:
                listed = {"apiVersion": "v1", "kind": "List", "items": list(map(msgspec.Raw, outcome))}
                (folder / f"{source.replace('_', '-')}.json").write_bytes(msgspec.json.encode(listed))
        return missing

    return asyncio.run(save())


def save_console(
    server: ApiServer, scheduler: SchedulerName, is_expected: bool, folder: Path
) -> dict[str, str]:
    async def copy(pod: SchedulerPod, query: Query, path: Path) -> None:
        lines: list[bytes] = []
        try:
            query = {"container": pod.container, **query}
            async with aclosing(server.lines(pod.log_path, query, REPLY_SECONDS)) as stream:
                async for more in stream:
                    lines += more
        finally:
            if lines:
                path.write_bytes(b"\n".join([*lines, b""]))

    async def save() -> dict[str, str]:
        async with server:
            if not (pod := await find_scheduler(server, scheduler, RETRY_SECONDS)):
                return {CONSOLE: scheduler.not_found} if is_expected else {}
            if pod.restarts:
                with unless_gone():
                    await copy(pod, {"previous": "true"}, folder / "scheduler-previous.log")
            await copy(pod, {}, folder / "scheduler.log")
            return {}

    try:
        return asyncio.run(save())
    except ApiFailure as failure:
        return {CONSOLE: str(failure)}

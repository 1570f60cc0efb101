import asyncio
from contextlib import aclosing

import pytest
from msgspec import Struct
from support.control_plane import ALL_PODS, pod, pods
from support.fake_apiserver import FakeApiServer

from hindcast.store.kubernetes import client, watch
from hindcast.store.kubernetes.client import ApiServer
from hindcast.store.kubernetes.watch import ListPage, Watch


class Metadata(Struct):
    name: str
    generation: int = 0


class Named(Struct):
    metadata: Metadata


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.002)
    monkeypatch.setattr(watch, "LEAST_WATCH_SECONDS", 0)
    monkeypatch.setattr(watch, "PAGE_OBJECTS", 2)


@pytest.fixture
def fake():
    with FakeApiServer() as server:
        server.put("pods", pod("a"))
        yield server


def follow(kubeconfig, until, after=None):
    """The story of a watch: `[` and `]` round a list, and `+name` or `-name` for a change.

    `after` maps parts of the story to what is done, once, when they are heard.
    """
    story, problems, after = [], [], dict(after or {})

    async def listen():
        async with asyncio.timeout(30), ApiServer(kubeconfig) as server:
            pods = Watch(server, ALL_PODS, Named, lambda *failed: problems.append(failed), problems.append)
            async with aclosing(pods.batches()) as batches:
                async for batch in batches:
                    if isinstance(batch, ListPage):
                        parts = [
                            *"[" * batch.first,
                            *(o.metadata.name for o in batch.objects),
                            *"]" * batch.last,
                        ]
                    else:
                        parts = ["+-"[deleted] + each.metadata.name for each, deleted in batch.objects]
                    story.extend(parts)
                    for part in parts:
                        after.pop(part, lambda: None)()
                    if until in story and not isinstance(batch, ListPage):
                        return

    asyncio.run(listen())
    return " ".join(story), problems


def test_pages_and_then_changes_from_the_real_server(control_plane):
    for name in "abc":
        control_plane.post(pods(), pod(name))
    after = {
        "]": lambda: control_plane.post(pods(), pod("d")),
        "+d": lambda: control_plane.delete(f"{pods()}/a"),
    }
    story, problems = follow(control_plane.kubeconfig, "-a", after)
    assert (story.replace(" +a", ""), problems) == ("[ a b c ] +d -a", [])


def test_refusals_and_broken_links_lose_nothing(fake, tmp_path):
    def upset():
        fake.refusals = [0, 0, 403, 500, 429]
        fake.put("pods", pod("b"))

    story, problems = follow(fake.kubeconfig(tmp_path), "+b", {"]": upset})
    assert story == "[ a ] +b"
    assert [failure.status for failure, _ in problems[-3:]] == [403, 500, 429]
    assert [delay_s >= 1 for _, delay_s in problems[-3:]] == [False, False, True]


def test_a_version_that_is_too_old_brings_a_new_list(fake, tmp_path):
    after = {
        "]": lambda: fake.put("pods", pod("b")),
        "+b": lambda: fake.restart(lambda: (fake.delete("pods", "a"), fake.put("pods", pod("c")))),
    }
    story, problems = follow(fake.kubeconfig(tmp_path), "c", after)
    assert (story, [failure.status for failure, _ in problems]) == ("[ a ] +b [ b c ]", [410])


def test_a_dead_link_is_noticed_and_the_watch_goes_on_from_its_version(fake, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "GRACE_SECONDS", 0.1 - watch.WATCH_SECONDS)
    monkeypatch.setattr(watch, "backoff", lambda: iter(lambda: setattr(fake, "stalled", False) or 0, None))
    fake.stalled = True
    story, problems = follow(fake.kubeconfig(tmp_path), "+b", {"]": lambda: fake.put("pods", pod("b"))})
    assert story == "[ a ] +b"
    assert "nothing was heard for 0.1 s" in str(problems[0][0])


def test_silence_after_an_outage_may_be_a_restored_etcd_and_brings_a_new_list(fake, tmp_path, monkeypatch):
    def restore():
        fake.history.clear()
        fake.refusals, fake.objects["pods"] = [503], {"older": pod("older")}

    monkeypatch.setattr(watch, "WATCH_SECONDS", 0)
    assert follow(fake.kubeconfig(tmp_path), "older", {"]": restore})[0] == "[ a ] [ older ]"


def test_an_unreadable_object_is_named_and_holds_up_no_other(fake, tmp_path):
    def add():
        fake.put("pods", pod("odd", {"generation": "many"}))
        fake.put("pods", pod("b"))

    story, (problem,) = follow(fake.kubeconfig(tmp_path), "+b", {"]": add})
    assert story == "[ a ] +b"
    assert "odd: Expected `int`" in problem

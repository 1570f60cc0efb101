"""The page's routes, without a browser."""

import csv
import re

import pytest
from support.browsing import Page, browsed
from support.paths import ROOT
from support.sample_logs import HEALED_IDX, LAST_IDX, SECOND, healthy_steps, leaking_steps, write_log
from support.serving import NODE, served

import hindcast
from hindcast.cli.server.page import cluster_views, cursor, event_views, sql_view, visit
from hindcast.core.model.events.decisions import NodeAdded
from hindcast.core.model.events.observations import YARN_SOURCE, Covered
from hindcast.store.log.recorder import Recorder

KEY = '"><script>alert(1)</script><b onclick=x>&#\x1b\u202e{{ 7 * 7 }}'
SHOWN_KEY = r'"><script>alert(1)</script><b onclick=x>&#\x1b\u202e{{ 7 * 7 }}'
QUICK_VIEWS = ("/queues", "/nodes", "/applications", "/events", "/sql?q=select * from books", "/search?q=p")
ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select {} from n"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with browsed(write_log(tmp_path_factory.mktemp("page") / "log.db", leaking_steps(KEY))) as client:
        yield client


@pytest.mark.parametrize(
    ("path", "parameters"),
    [
        ("/", {}),
        ("/waiting", {"at": 10}),
        ("/events", {"key": KEY}),
        ("/changes", {"since": 0, "at": 12}),
        ("/sql", {"q": "select alloc_key from allocations_history"}),
        ("/search", {"q": "p"}),
        ("/object", {"kind": "pod", "name": KEY}),
        ("/object", {"kind": "node", "name": "n2"}),
        ("/finding", {"id": 3}),
        ("/report.html", {}),
    ],
)
def test_names_stay_text_and_nothing_comes_from_elsewhere(client, path, parameters):
    page = client.view(path, **parameters)
    assert SHOWN_KEY in page.text or "etl/load" in page.text
    assert not page.attributes & {"onclick", "style"}
    assert not {"\x1b", "\u202e"} & set(page.text)
    assert all(link.startswith(("./", "#", "https://issues.apache.org/")) for link in page.links)


def test_the_policy_is_strict_and_another_site_can_only_link(client):
    for path in ("/", "/static/main.js", "/finding?id=99", "/result.csv?q=select 1"):
        policy = client.get(path).headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    for destination, status in (("document", 200), ("image", 403), ("empty", 403)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert client.get("/sql?q=select 1", headers=headers).status_code == status
    assert client.get("/", headers={"Host": "elsewhere.example"}).status_code == 403
    assert client.get("/static/routes.py").status_code == 404
    assert client.send_batch(NODE).status_code == 409


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/?at=99", "Index 99 is out of range"),
        ("/?at=teatime", "'teatime' is neither"),
        ("/nodes?from=15&to=13", "Nothing of the log lies between"),
        ("/nodes?skip=-1", "expected a whole number"),
        ("/finding?id=99", "no finding with the number 99"),
        ("/object?kind=cat&name=x", "Unknown kind 'cat'"),
        ("/reproduction.jsonl?id=1&fault=X", "No experiment reproduced"),
    ],
)
def test_a_bad_address_gets_a_page_that_names_the_cause(client, path, message):
    reply = client.get(path)
    assert reply.status_code == 400
    assert message in Page(reply.text).text


def test_an_object_that_is_not_there_yet_or_at_all_says_so(client):
    assert (
        "Go to event 18, where it first appears" in client.view("/object", kind="node", name="n3", at=5).text
    )
    assert "did you mean 'app-" in client.view("/object", kind="application", name="app-x").text


def test_paging_either_way_passes_every_event_once(client, monkeypatch):
    monkeypatch.setattr(event_views, "_PAGE_EVENTS", 5)
    monkeypatch.setattr(event_views, "_BEFORE_THE_CURSOR", 2)
    for at, button in ((0, "later"), (LAST_IDX, "earlier")):
        seen, links = [], [f"./events?at={at}"]
        while links:
            text = client.get(links[0][1:].replace("&amp;", "&")).text
            seen += map(int, re.findall(r'title="Move the cursor here">(\d+)<', text))
            links = re.findall(f'id="{button}" href="([^"]*)"', text)
        assert sorted(seen) == list(range(1, LAST_IDX + 1))


def test_sql_only_reads_and_is_bounded_in_time_and_rows(client, monkeypatch):
    assert "it must only read" in client.view("/sql", q="delete from event_log").text
    assert "The first 500 rows" in client.view("/sql", q=ENDLESS.format("i")).text
    monkeypatch.setattr(sql_view, "MOST_CSV_ROWS", 1000)
    refused = client.get("/result.csv", params={"q": ENDLESS.format("i")})
    assert (refused.status_code, "limit of 1,000 rows" in refused.text) == (400, True)
    monkeypatch.setattr(sql_view, "MOST_SECONDS", 0.05)
    assert "0.05 s" in client.view("/sql", q=ENDLESS.format("count(*)")).text


def test_the_csv_is_at_the_cursor_and_runs_no_formula(client):
    reply = client.get("/result.csv", params={"q": "select '=1+1' as f, count(*) as n from asks", "at": 10})
    assert list(csv.reader(reply.text.splitlines())) == [["f", "n"], ["'=1+1", "2"]]


def test_every_query_of_the_cookbook_is_offered():
    manual = (ROOT / "docs" / "cookbook.md").read_text(encoding="utf-8")
    assert [recipe.sql for recipe in sql_view.cookbook()] == re.findall(r"(?s)```sql\n(.*?)\n```", manual)


def test_a_pruned_log_is_shown_from_where_it_begins(location):
    hindcast.prune(write_log(location, leaking_steps()), before=LAST_IDX)
    with browsed(location) as client:
        for path in QUICK_VIEWS:
            assert f"Event {LAST_IDX} of {LAST_IDX}" in client.view(path).text
        assert "wrong since event 17" in client.view("/nodes").text
        report = client.view("/report.html").text
        assert "The order of events" in report and "00:00:10Z was pruned" in report
        assert "was pruned" in client.get("/queues?at=3").text


def test_an_empty_log_is_not_called_clean(tmp_path):
    with Recorder(tmp_path / "log.db") as recorder:
        recorder.flush()
        with browsed(tmp_path / "log.db") as client:
            assert all("Event 0 of 0" in client.view(path).text for path in QUICK_VIEWS)
            assert "nothing was checked" in (verdict := client.view("/").text)
            assert "was checked after every step" not in verdict


def test_yarns_requests_are_unknown_and_not_zero(tmp_path):
    steps = [[Covered(("node.allocated",), (YARN_SOURCE,))], *healthy_steps()[1:]]
    with browsed(write_log(tmp_path / "log.db", steps)) as client:
        text = client.view("/").text
    assert "2 containers placed" in text and "vcore in use" in text
    assert "pods pending" not in text and "Pending" not in text


@pytest.mark.parametrize(("text", "listed"), [("", 2), ("ETL/lo", 1), ("root.a", 1), ("nobody's", 0)])
def test_waiting_pods_are_filtered_by_any_of_their_names(client, text, listed):
    assert sum("kind=pod" in link for link in client.view("/waiting", at=10, q=text).links) == listed


def test_changes_offers_earlier_moments_and_puts_wrong_totals_first(client):
    assert f"./changes?since={HEALED_IDX - 1}" in client.view("/changes").links
    text = client.view("/changes", since=HEALED_IDX - 1).text
    assert text.index("Totals that differ") < text.index("Objects")


def test_findings_are_paged(client, monkeypatch):
    monkeypatch.setattr(cluster_views.paged, "__defaults__", (1,))
    first, second = client.view("/"), client.view("/", skip=1)
    assert "./?skip=1" in first.links
    assert "healed at" in first.text and "healed at" not in second.text


def test_a_long_log_is_charted_again_only_once_it_has_grown_visibly(tmp_path, monkeypatch):
    location, charted, timeline = write_log(tmp_path / "log.db", healthy_steps()), [], cursor.timeline
    monkeypatch.setattr(visit, "_SMALL_LOG_EVENTS", 0)
    monkeypatch.setattr(
        cursor, "timeline", lambda log, *rest: charted.append(log.last_idx) or timeline(log, *rest)
    )
    with browsed(location) as client, Recorder(location, append=True) as recorder:
        for at_ns in (10 * SECOND, 10 * SECOND + 1, 11 * SECOND):
            recorder.history.record(at_ns, NodeAdded(f"n{at_ns}"))
            recorder.history.end_step()
            recorder.flush()
            assert f"n{at_ns}" in client.view("/nodes").text
    assert charted == [13, 15]


def test_a_log_that_is_served_as_of_an_event_ends_there(tmp_path):
    with served(write_log(tmp_path / "log.db", leaking_steps()), at=12) as client:
        text = Page(client.get("/").text).text
        assert "Event 12 of 12" in text and "Nothing is wrong" in text
        assert client.get("/?at=13&end=18").status_code == 400


def test_a_token_from_a_browser_only_reads(tmp_path):
    with served(tmp_path / "live.db", token="s3cret") as client:
        challenge = client.get("/", headers={"Accept": "text/html"})
        assert (challenge.status_code, challenge.headers["www-authenticate"][:5]) == (401, "Basic")
        assert client.get("/static/main.js", auth=("", "wrong")).status_code == 401
        assert client.get("/", headers={"Authorization": "Basic ="}).status_code == 401
        assert client.get("/nodes", auth=("anyone", "s3cret")).status_code == 200
        assert client.post("/v1/requests", json=[NODE], auth=("anyone", "s3cret")).status_code == 401

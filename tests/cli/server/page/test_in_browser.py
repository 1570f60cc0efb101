"""The page's main uses, in headless Chromium, on the demo's recording of a real leak."""

import re
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import pytest
from support.browsing import browsed, chromium
from support.paths import ROOT
from support.serving import NODE, served

import hindcast

LEAKED_POD, BLOCKED_POD, NODE_WITH_LEAK = "ml/train-1-b", "ml/after-the-leak", "gpu-1"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture(scope="module")
def log(browser, tmp_path_factory):
    location = tmp_path_factory.mktemp("browser") / "incident.db"
    hindcast.import_files(sorted((ROOT / "store" / "demo").glob("*.gz")), location)
    return location


@pytest.fixture(scope="module")
def cause(log):
    return hindcast.bisect(log).event


@pytest.fixture(scope="module")
def url(log):
    with browsed(log) as client:
        yield str(client.base_url)


@contextmanager
def tab(browser, url, **options):
    """It fails if a script does, or if the page asks for anything that its policy forbids."""
    problems = []
    with browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield page
    assert problems == []


@pytest.fixture
def page(browser, url):
    with tab(browser, url) as page:
        yield page


def parameters(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def point_on_timeline(page, share):
    box = page.locator("#track").bounding_box()
    return box["x"] + share * box["width"], box["y"] + 0.6 * box["height"]


def test_from_the_verdict_to_the_evidence_and_a_reproduction_that_works(page, expect, cause, tmp_path):
    page.goto("/")
    verdict = page.locator(".verdict")
    for words in (
        "has leaked 32 GiB memory",
        f"event {cause.idx}",
        BLOCKED_POD,
        "YUNIKORN-3481",
        "Restarting",
    ):
        expect(verdict).to_contain_text(words)
    page.get_by_text("See the evidence").click()
    expect(page.locator("#books")).to_contain_text(f"node {NODE_WITH_LEAK}: in use")
    expect(page.locator("#order .blamed pre")).to_contain_text(cause.source[-40:])
    with page.expect_download() as download:
        page.get_by_text("Download the reproduction").click()
    download.value.save_as(scenario := tmp_path / download.value.suggested_filename)
    assert hindcast.run(scenario, tmp_path / "again.db", faults=["YUNIKORN-3481"]).violations
    page.go_back()
    expect(verdict).to_contain_text("Whom it blocks")


def test_typing_and_keys_move_every_view_and_back_undoes_it(page, expect, cause):
    page.goto("/nodes")
    position, leak = page.locator("#position"), page.locator(f'.map .proven[data-name="{NODE_WITH_LEAK}"]')
    page.keyboard.press("t")
    page.keyboard.type(f"{cause.idx - 1}\n")
    expect(position).to_contain_text(f"Event {cause.idx - 1} of")
    expect(leak).to_have_count(0)
    page.keyboard.press("ArrowRight")
    expect(leak).to_have_count(1)
    page.keyboard.press("2")
    expect(page.locator("main")).to_contain_text(f"wrong since event {cause.idx}")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    expect(position).to_contain_text(f"Event {cause.idx - 2} of")
    page.keyboard.press("]")
    expect(position).to_contain_text(f"Event {cause.idx} of")
    page.go_back()
    expect(position).to_contain_text(f"Event {cause.idx - 2} of")
    page.fill("#at", "teatime")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("'teatime' is neither")
    page.fill("#at", cause.time)
    page.keyboard.press("Enter")
    expect(page.locator("#at")).not_to_be_focused()
    assert parameters(page) == {"at": cause.time}


def test_dragging_and_zooming_give_an_address_that_shows_the_same(page, expect, log):
    page.goto("/queues")
    expect(page.locator("#timeline .chart")).to_be_visible()
    start, middle = (point_on_timeline(page, share) for share in (0.2, 0.5))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*middle, steps=4)
    page.mouse.up()
    expect(page.locator("body")).not_to_have_class("moving")
    assert float(page.locator("#needle").get_attribute("x")[:-1]) == pytest.approx(50, abs=0.5)
    ((idx,),) = hindcast.sql(log, "select max(idx) from events", at=parameters(page)["at"]).rows
    expect(page.locator("h1")).to_have_text(f"Queues after event {idx}")
    page.mouse.wheel(0, -600)
    page.wait_for_url(re.compile("from=.*to="))
    assert parameters(page)["from"] < parameters(page)["at"] < parameters(page)["to"]
    expect(page.locator("[aria-busy]")).to_have_count(0)
    shown = page.locator("body").inner_text()
    page.reload()
    assert page.locator("body").inner_text() == shown
    page.keyboard.press("0")
    page.wait_for_url(lambda url: "from=" not in url)
    page.go_back()
    page.go_back()
    page.go_back()
    assert parameters(page) == {}


def test_a_search_finds_a_pod_which_says_why_it_waits_and_what_it_touches(page, expect):
    page.goto("/waiting")
    expect(page.get_by_role("row", name=BLOCKED_POD)).to_contain_text("held by a leak")
    page.keyboard.press("/")
    page.keyboard.type(f"{BLOCKED_POD}\n")
    expect(page.locator("h1")).to_contain_text(f"Pod {BLOCKED_POD}")
    expect(page.locator("#explanation")).to_contain_text("by a recount there is room")
    page.locator(".touches").get_by_text(NODE_WITH_LEAK).click()
    expect(page.locator("#life")).to_contain_text(LEAKED_POD)
    page.keyboard.press("3")
    page.locator('.map [data-name="worker-1"]').click()
    expect(page.locator("h1")).to_have_text("Node worker-1")


def test_back_returns_to_the_same_row_of_a_long_list(page, expect):
    page.goto("/events?at=600")
    link = page.get_by_role("link", name="pod", exact=True).last
    link.scroll_into_view_if_needed()
    link.click()
    expect(page.locator("h1")).to_contain_text("Pod")
    page.go_back()
    expect(page.locator(".events")).to_be_visible()
    expect(link).to_be_in_viewport()


def test_the_timeline_tells_the_time_that_a_click_would_go_to(page, expect):
    page.goto("/queues")
    expect(page.locator("#timeline .chart")).to_be_visible()
    page.mouse.move(*(point := point_on_timeline(page, 0.5)))
    expect(page.locator("#pointer text")).to_be_visible()
    told = page.locator("#pointer text").text_content()
    page.mouse.click(*point)
    page.wait_for_url(f"**/queues?at=*T{told.replace(':', '*')}.*")


def test_events_are_filtered_and_two_moments_compared(page, expect, cause):
    page.goto(f"/events?at={cause.idx}")
    page.fill("#filter-key", LEAKED_POD)
    page.select_option("#filter-type", "released")
    expect(page.locator(".events tr")).to_have_count(2)
    expect(page.locator(".events")).to_contain_text("causes a finding")
    page.get_by_role("link", name="Changes").click()
    expect(page.get_by_role("row", name="removed allocation")).to_contain_text(LEAKED_POD)
    page.get_by_text("Since the cursor").click()
    page.keyboard.press(">")
    expect(page.get_by_role("row", name="added ask")).to_contain_text(BLOCKED_POD)


def test_sql_follows_the_cursor_and_keeps_what_is_being_typed(page, expect, cause):
    page.goto("/sql")
    page.get_by_role("link", name="Orphans").click()
    expect(page.locator("#result")).to_contain_text(NODE_WITH_LEAK)
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    assert cause.alloc_key in download.value.path().read_text()
    page.fill("#query", "select 6 * 7\nas answer")
    page.click("#to-start")
    expect(page.locator("#result")).to_contain_text("no rows")
    page.press("#query", "Control+Enter")
    expect(page.locator("#result table")).to_have_text(re.compile(r"answer\s*42"))


def test_every_view_and_the_report_fit_a_phone_in_the_dark(browser, url, expect, log, tmp_path):
    hindcast.report(log, tmp_path / "report.html")
    views = ["", "queues", "nodes", "waiting", "applications", "events", "changes?since=0", "finding?id=1"]
    views += ["sql?q=select * from events", "search?q=spark", "object?kind=queue&name=root"]
    with tab(browser, url, viewport={"width": 360, "height": 740}, color_scheme="dark") as page:
        for view in (*(f"/{view}" for view in views), (tmp_path / "report.html").as_uri()):
            page.goto(view)
            expect(page.locator("[aria-busy]")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") == 360, view
            background = page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert max(map(int, re.findall(r"\d+", background))) < 64


def test_a_growing_log_is_followed_with_a_token_until_its_server_stops(browser, expect, tmp_path):
    credentials = {"username": "me", "password": "s3cret"}
    with tab(browser, None, http_credentials=credentials) as page:
        with served(tmp_path / "live.db", token="s3cret") as client:
            client.headers["Authorization"] = "Bearer s3cret"
            page.goto(f"{client.base_url}/nodes")
            expect(page.locator("main")).to_contain_text("There is no node")
            page.keyboard.press("f")
            expect(page.locator("#follow")).to_have_text("Following")
            client.apply(NODE)
            expect(page.locator("main h2").first).to_contain_text("1 node")
        expect(page.locator("#notice")).to_contain_text("does not answer")

"""The web page of a log, served in this process, and a real browser to look at it with."""

import os
import shutil
from contextlib import contextmanager
from html.parser import HTMLParser

import pytest
from support.serving import Client
from support.waiting import eventually

from hindcast.cli.server.app import choose_address, serving_read_only


class Page(HTMLParser):
    """What a reader would see, and every tag, attribute and link that would act."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.links, self.text = set(), set(), [], ""
        self.feed(markup)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        if self.lasttag != "style":
            self.text += data


class PageClient(Client):
    def view(self, path, **parameters):
        """Once its background jobs are done."""

        def finished():
            page = Page(
                self.get(path, params=parameters or None, follow_redirects=True).raise_for_status().text
            )
            return "aria-busy" not in page.attributes and page

        return eventually(finished, seconds=60)


@contextmanager
def browsed(location, token=None):
    address = choose_address("127.0.0.1", 0, token)
    with serving_read_only(location, address, token) as server, PageClient(server.url) as client:
        yield client


def no_browser(reason):
    if os.environ.get("HINDCAST_REQUIRE_BROWSER") == "1":
        pytest.fail(f"a browser is required, but {reason}")
    pytest.skip(f"no browser: {reason}")


@contextmanager
def chromium():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        no_browser("playwright is not installed")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        no_browser("chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser

"""Times `browse` in a real browser, from the command's start and from each move of the cursor.

    python tests/benchmarks/browsing.py LOG

A move is a click on the timeline. It is answered when the view has been replaced and painted, and complete
when the parts that are worked out in the background are there too. Memory is the sum of the peaks of the
server and of its worker processes, so this needs Linux. Exits 1 if a target is missed.
"""

import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

MOVES = 11
FIRST_VIEW_S, MOVE_S, MEMORY_MIB = 2, 0.5, 1024
VIEWS = (
    "",
    "queues",
    "nodes",
    "applications",
    "events",
    "waiting",
    "changes",
    "sql?q=select count(*) from asks",
)
NEXT_VIEW = """() => { window.nextView = new Promise((painted) => document.addEventListener(
    "swapped", () => requestAnimationFrame(() => setTimeout(painted)), { once: true })); }"""


def complete(page):
    page.locator("[aria-busy]").first.wait_for(state="detached", timeout=300_000)


def time_moves(page, url, choices):
    """The median seconds until a move is answered, and until it is complete."""
    page.goto(url)
    complete(page)
    track, answered, completed = page.locator("#track").bounding_box(), [], []
    for _ in range(MOVES):
        page.evaluate(NEXT_VIEW)
        start = time.perf_counter()
        page.mouse.click(track["x"] + choices.random() * track["width"], track["y"] + track["height"] / 2)
        page.evaluate("window.nextView")
        answered.append(time.perf_counter() - start)
        complete(page)
        completed.append(time.perf_counter() - start)
    return statistics.median(answered), statistics.median(completed)


def peak_mib(pid):
    process = Path(f"/proc/{pid}")
    own = next(int(line.split()[1]) for line in (process / "status").open() if line.startswith("VmHWM"))
    children = [child for path in process.glob("task/*/children") for child in path.read_text().split()]
    return own / 1024 + sum(map(peak_mib, children))


def main(log):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        with subprocess.Popen(["hindcast", "browse", log, "--no-open"], stdout=subprocess.PIPE) as server:
            try:
                url = server.stdout.readline().decode().split()[-1]
                page.goto(url)
                first_s = time.perf_counter() - start
                page.locator("#timeline .chart").wait_for(timeout=300_000)
                print(f"first view {first_s:.2f} s, with its timeline {time.perf_counter() - start:.2f} s")
                page.goto(f"{url}search?q=root")
                choices, slowest_s = random.Random(1), 0
                for view in (*VIEWS, page.url.removeprefix(url)):
                    answered_s, complete_s = time_moves(page, url + view, choices)
                    slowest_s = max(slowest_s, answered_s)
                    name = view.partition("?")[0] or "verdict"
                    print(f"{name:13} answered in {answered_s:.2f} s, complete in {complete_s:.2f} s")
                mib = peak_mib(server.pid)
                print(f"peak memory {mib:.0f} MiB")
            finally:
                server.terminate()
    return first_s > FIRST_VIEW_S or slowest_s > MOVE_S or mib > MEMORY_MIB


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1]))

import os
import signal
import subprocess
import sys

import pytest
from support.browsing import PageClient
from support.command import hindcast
from support.sample_logs import leaking_steps, write_log
from support.waiting import eventually


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_it_opens_the_browser_changes_nothing_and_ends_quietly(tmp_path, ending):
    log, opened = write_log(tmp_path / "log.db", leaking_steps()), tmp_path / "opened"
    before = log.read_bytes()
    with subprocess.Popen(
        [sys.executable, "-c", "from hindcast.cli.main import app; app()", "browse", log],
        env=os.environ | {"BROWSER": f"sh -c 'echo $0 > {opened}' %s"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            url = process.stdout.readline().split()[-1]
            eventually(lambda: opened.exists() and opened.read_text() == f"{url}\n")
            with PageClient(url) as client:
                # Its workers are still starting, or at work, when the signal comes.
                assert "The scheduler has leaked" in client.get("/").text
            (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)  # as Ctrl-C does
            assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)
        finally:
            process.kill()
    assert log.read_bytes() == before


def test_a_missing_log_is_not_created(tmp_path):
    assert "no such log" in hindcast("browse", tmp_path / "none.db", "--no-open", status=2).stderr
    assert not list(tmp_path.iterdir())

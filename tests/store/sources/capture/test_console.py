from contextlib import contextmanager

import pytest
from support.capturing import LEAKING, ORPHANS, console_lines, placements, proven, rows, running_capture
from support.control_plane import node, pod
from support.fake_kubelet import scheduler_pod
from support.paths import RECORDINGS
from support.waiting import eventually

from hindcast import import_files
from hindcast.core.importers.yunikorn.console import line_time
from hindcast.store.sources.capture import ordering

LINES = console_lines("healthy-master")
LATER_LINES = [line.replace(line[:4], str(int(line[:4]) + 1), 1) for line in LINES[:300]]  # a year on
HISTORY = "select type, app_id, node_id, alloc_key from events where kind = 'decision' order by idx"


@pytest.fixture
def following(api, kubeconfig, log):
    """Gives a function that writes lines to the console, and waits until that many are read in all."""
    api.put("pods", scheduler_pod("n"))

    @contextmanager
    def following(url=None):
        with running_capture(url, log, kubeconfig=kubeconfig) as run:

            def write(lines, read):
                api.log.lines += lines
                eventually(lambda: run.status.sources["console"].records >= read)

            run.write = write
            yield run

    return following


def imported(tmp_path, lines):
    (tmp_path / "scheduler.log").write_text("\n".join(lines))
    import_files(tmp_path / "scheduler.log", tmp_path / "imported.db")
    return tmp_path / "imported.db"


def test_each_line_is_read_once_across_a_dropped_link_and_a_dead_one(api, following, log, tmp_path):
    with following() as run:
        run.write(LINES[:300], 300)
        api.log.streams += 1
        run.write(LINES[300:600], 600)
        api.log.stalled = api.log.streams
        run.write(LINES[600:900], 900)

    assert (run.status.sources["console"].records, run.result.gaps, run.warnings) == (900, [], [])
    assert rows(log, HISTORY) == rows(imported(tmp_path, LINES[:900]), HISTORY) != []


def test_lines_that_were_rotated_away_are_a_gap(api, following, log):
    resumed = next(
        n for n, line in enumerate(LINES) if (line_time(line) or 0) > line_time(LINES[299]) + 2 * 10**9
    )
    with following() as run:
        run.write(LINES[:300], 300)
        api.log.rotate()
        run.write(LINES[resumed : resumed + 300], 600)

    assert [(gap.kind, "kubelet" in gap.reason) for gap in run.result.gaps] == [("hole", True)]
    assert (run.status.gaps["scheduler"], proven(log)) == (1, [])


def test_a_restarted_container_is_read_to_its_end_and_then_the_new_one(api, following, log):
    with following() as run:
        run.write(LINES[:300], 300)
        api.log.stalled, api.forbidden = api.log.streams, {"log"}
        api.log.lines += LINES[300:400]
        api.log.restart()
        api.put("pods", scheduler_pod("n", restarts=1))
        eventually(lambda: run.warnings)
        api.forbidden = set()
        run.write(LATER_LINES, 700)

    assert (run.status.sources["console"].records, run.status.scheduler_restarts) == (700, 1)
    assert "hole" not in [gap.kind for gap in run.result.gaps]


def test_a_new_pod_is_followed_once_the_old_one_is_gone(api, following, log):
    with following() as run:
        run.write(LINES[:300], 300)
        api.delete("pods", scheduler_pod("n")["metadata"]["name"])
        eventually(lambda: "No scheduler runs as yunikorn/yunikorn-scheduler" in "".join(run.warnings))
        api.log.rotate()
        api.put("pods", scheduler_pod("n", "yunikorn-scheduler-new"))
        run.write(LATER_LINES, 600)

    assert rows(log, "select origin from events where type = 'started' order by idx desc")[0][0].startswith(
        "pod/yunikorn/yunikorn-scheduler-new:"
    )


def test_the_console_and_the_events_give_what_their_files_would(api, yunikorn, following, log, tmp_path):
    api.log.lines, yunikorn.buffer = console_lines("release-race-master"), ("first", 0, LEAKING)
    with following(yunikorn.url) as run:
        eventually(lambda: {v.alloc_key for v in run.told} >= ORPHANS)
        eventually(lambda: rows(log, "select 1 from pods"))

    files = [
        RECORDINGS / "release-race-master" / name for name in ("scheduler.log.gz", "events-batch.json.gz")
    ]
    import_files(files, tmp_path / "imported.db")
    assert rows(log, HISTORY) == rows(tmp_path / "imported.db", HISTORY)
    assert [v.message for v in proven(log)] == [v.message for v in proven(tmp_path / "imported.db")]


def test_what_the_scheduler_did_while_only_pods_were_recorded_is_not_skipped_later(
    api, yunikorn, kubeconfig, log, tmp_path, monkeypatch
):
    monkeypatch.setattr(ordering, "LONGEST_WAIT_SECONDS", 0.3)
    api.put("nodes", node("n"))
    options = {"kubeconfig": kubeconfig, "scheduler_pod": "none"}
    yunikorn.produce(LEAKING[:500])
    with running_capture(yunikorn.url, log, **options):
        yunikorn.wait_until_read()
        yunikorn.status["batch"] = yunikorn.status["stream"] = 503
        api.put("pods", pod("a"))
        eventually(lambda: rows(log, "select 1 from pods"))
    yunikorn.status.clear()
    yunikorn.produce(LEAKING[500:1000])
    with running_capture(yunikorn.url, log, **options):
        yunikorn.wait_until_read()

    with running_capture(yunikorn.url, tmp_path / "unbroken.db"):
        yunikorn.wait_until_read()
    assert placements(log) == placements(tmp_path / "unbroken.db")

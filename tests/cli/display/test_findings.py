"""What `bisect` and `replay` tell a person."""

import json
import shlex
import subprocess

import pytest
from support.command import hindcast
from support.sample_logs import healthy_steps, imported_steps, leaking_steps, write_log


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "my log.db", leaking_steps())


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_bisect_tells_the_whole_story_once(log):
    shown = lines(hindcast("bisect", log, "--open", status=1))
    assert shown[:2] == ["First bad event: 17", "Node n2 lists p2, but no application holds it."]
    for line in (
        "Source scheduler.log:17",
        "Status still open when the log ends, 1 s later",
        "Leaked 1 GiB memory, 1.5 vcore of node capacity and of queue quota",
        "12 -4 s scheduler.log:12 allocated p2 of app-b on n2",
        "> 17 scheduler.log:17 released p2 of app-b on n2: only the application's and partition's totals were updated",
        "node n2: in use memory 1 GiB 0 +1 GiB",
        "queue root.b: in use memory 1 GiB 0 +1 GiB",
        "1 other finding",
    ):
        assert line in shown


def test_the_suggested_commands_run_in_a_shell_and_names_stay_text(tmp_path):
    steps = leaking_steps("\x1b[2J[/bold]")
    log = write_log(tmp_path / "it's $(touch x) `y`.db", steps)
    shown = hindcast("bisect", log, "--open", status=1).stdout
    assert "\x1b" not in shown and r"\x1b[2J[/bold]" in shown
    commands = [
        line for line in shown.splitlines() if line.lstrip().startswith(("hindcast sql", "hindcast diff"))
    ]
    assert len(commands) == 2
    for command in commands:
        script = f"hindcast() {{ printf '%s\\0' \"$@\"; }}; {command}"
        words = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True).split("\0")[:-1]
        assert words == shlex.split(command)[1:] and words[1] == str(log)
        assert r"\x1b[2J" in hindcast(*words).stdout


def test_a_filter_that_matches_nothing_is_no_clean_verdict(log):
    assert lines(hindcast("bisect", log, "--node", "n3"))[0] == (
        "No proven violation matches the filters, but the log has others."
    )


@pytest.mark.parametrize("command", ["bisect", "replay"])
def test_a_clean_verdict_claims_only_what_was_checked(command, tmp_path):
    own = lines(hindcast(command, write_log(tmp_path / "own.db", healthy_steps())))
    assert own[:3] == ["No proven violation in 12 events.", "", "Look further"]
    imported = lines(hindcast(command, write_log(tmp_path / "imported.db", imported_steps())))
    assert imported[0] == "No proven violation in 11 events, as far as they could be checked."
    assert imported[2].startswith("Not checked: queue usage, user usage,")
    assert "The records have 1 gap, at event 2: the capture starts late." in imported
    table = lines(hindcast(*shlex.split(imported[-1])[1:]))
    assert "Nodes: in use checked at every change" in table
    assert "Queues: in use not checked: no imported file reports it" in table
    assert "Gap at event 2 the capture starts late" in table


def test_replay_lists_a_line_a_cause_and_exits_1_even_if_it_healed(log):
    shown = lines(hindcast("replay", log, status=1))
    assert shown[0] == "2 proven findings in 18 events, 1 still open."
    assert [line.split(" node ")[0] for line in shown if " lists " in line] == [
        "13 proven healed at event 15",
        "17 proven open",
    ]
    hindcast("replay", log, "--to", 15, status=1)


def test_a_search_says_that_it_is_one(log):
    shown = hindcast(
        "bisect", log, "--sql", "select node_id from nodes where node_id = 'n2'", status=1
    ).stdout
    assert "First bad event: 5" in shown and "binary search" in shown


def test_json_has_the_documented_fields(log):
    found = json.loads(hindcast("bisect", log, "--json", status=1).stdout)
    assert (found["idx"], found["event"]["type"], found["violation"]["node_id"]) == (13, "released", "n1")
    replayed = json.loads(hindcast("replay", log, "--to", 12, "--json").stdout)
    assert replayed.items() >= {"events": 12, "violations": [], "divergence": None}.items()

"""A time that one command prints is accepted by every option that takes one, and means the same event."""

import json
import re
import shutil

import pytest
import typer
from support.command import hindcast
from support.paths import CLUSTERS, DATA

from hindcast.cli.main import MODULES, app
from hindcast.core.text.times import clock, moment, time_span_ns
from hindcast.store.service.service import open_service

DUMP = CLUSTERS / "slots-1.8.0" / "statedump.json.gz"
CONSOLE = CLUSTERS / "slots-1.8.0" / "scheduler.log.gz"
PRINTED = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|[\d.]+ s\b")
# Each option, with what else its command needs. These mean the last event by that time.
UP_TO = {
    "waiting --at": (),
    "explain --at": ("root",),
    "sql --at": ("select * from allocations",),
    "events --to": (),
    "replay --to": (),
    "bisect --good": (),
    "bisect --bad": (),
    "usage --from": (),
    "usage --to": (),
    "whatif --from": ("--load", "100%", "--repeats", 1, "--workers", 1),
}
TESTED_APART = {
    "serve --at",
    "diff N",
    "diff M",
    "events --from",
    "prune --before",
    "import --since",
    "import --until",
}


@pytest.fixture(scope="module", params=["imported", "scenario"])
def log(request, tmp_path_factory):
    log = tmp_path_factory.mktemp("times") / "log.db"
    if request.param == "imported":
        hindcast("import", CONSOLE, "--log", log)
    else:
        hindcast("run", DATA / "incidents" / "YUNIKORN-3530.gang-timeout.jsonl", "--log", log)
    return log


@pytest.fixture(scope="module")
def middle(log):
    """A time as `events` prints it, with the first and the last event that have it."""
    rows = [
        (int(line.split()[0]), PRINTED.search(line)[0])
        for line in hindcast("events", log).stdout.splitlines()[1:]
    ]
    time = rows[len(rows) // 2][1]
    alike = [idx for idx, printed in rows if printed == time]
    return time, alike[0], alike[-1]


def test_no_option_that_takes_a_time_is_left_out():
    root = typer.main.get_command(app)
    taking = {
        f"{name} {parameter.opts[0] if parameter.param_type_name == 'option' else parameter.metavar}"
        for name in MODULES
        for parameter in root.get_command(None, name).params
        if re.search(r"(8601|this|or) time\b", parameter.help or "")
    }
    assert taking == UP_TO.keys() | TESTED_APART


@pytest.mark.parametrize("option", UP_TO)
def test_a_printed_time_gives_what_its_last_event_gives(log, middle, option):
    (command, flag), (time, _, last) = option.split(), middle
    by_time, by_index = (
        hindcast(command, log, *UP_TO[option], flag, at, "--json").stdout for at in (time, last)
    )
    assert by_time == by_index


def test_diff_and_a_time_copied_with_its_full_stop(log, middle):
    time, _, last = middle
    assert hindcast("diff", log, time, f"{time}.").stdout.strip().endswith(f"events {last} and {last}.")


def test_serving_as_of_a_time(log, middle):
    time, _, last = middle
    with open_service(log, time, print, print, None, None, False) as service:
        assert service.end_idx == last


def test_a_list_or_a_pruned_log_from_a_time_has_every_event_at_that_time(log, middle, tmp_path):
    time, first, _ = middle
    assert json.loads(hindcast("events", log, "--from", time, "--json").stdout)[0]["idx"] == first
    pruned = hindcast("prune", shutil.copy(log, tmp_path), "--before", time, "--json")
    assert json.loads(pruned.stdout)["first_idx"] == first


@pytest.mark.parametrize(
    "command", [("waiting",), ("explain", "root"), ("usage",)], ids=lambda words: words[0]
)
def test_other_commands_print_times_in_that_form(log, command):
    shown = hindcast(command[0], log, *command[1:]).stdout
    assert not re.search(r"(?<![T\d:])\d\d:\d\d:\d\d", shown), "a time without its date"
    hindcast("sql", log, "select 1", "--at", PRINTED.search(shown)[0])


def test_an_import_up_to_a_printed_time_keeps_the_record_whose_nanoseconds_were_not_printed(tmp_path):
    stream = CLUSTERS / "edge-1.8.0" / "events-stream.jsonl.gz"
    early = hindcast(
        "import", stream, "--until", "2026-12-26T09:05:10Z", "--log", tmp_path / "early.db"
    ).stdout
    period = re.search(r"Period: +(\S+) to (\S+)", early)
    again = hindcast(
        "import", stream, "--since", period[1], "--until", period[2], "--log", tmp_path / "again.db"
    )
    assert again.stdout.replace("again.db", "early.db") == early


def test_seconds_on_a_scenarios_clock_mean_nothing_in_a_real_log(tmp_path):
    hindcast("import", DUMP, "--log", tmp_path / "log.db")
    assert (
        "is a time in a scenario" in hindcast("waiting", tmp_path / "log.db", "--at", "80 s", status=2).stderr
    )


@pytest.mark.parametrize("at_ns", [0, 1, 2_000_000_001, 61_500_999_999, 300 * 10**9, 1798277393744514031])
def test_a_printed_time_stands_for_the_nanosecond_that_it_came_from(at_ns):
    first, last = time_span_ns(moment(at_ns))
    assert first <= at_ns <= last
    assert time_span_ns(clock(at_ns))[0] == at_ns // 10**9 * 10**9

"""What holds for every command: help, exit statuses, and no traceback."""

import filecmp
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support.command import hindcast
from support.paths import RECORDINGS
from support.sample_logs import leaking_steps, write_log

from hindcast.cli.main import MODULES

PROGRAM = [sys.executable, "-c", "from hindcast.cli.main import app; app(prog_name='hindcast')"]
READERS = {
    "bisect": [],
    "copy": ["copy.db"],
    "diff": [1, 2],
    "events": [],
    "rebuild": [],
    "replay": [],
    "report": ["--out", "page.html"],
    "sql": ["select count(*) from events"],
    "upgrade": [],
    "verify": [],
}


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_log(tmp_path / "log.db", leaking_steps("pød"))


@pytest.mark.parametrize("name", MODULES)
def test_help_has_an_example(name):
    assert f"hindcast {name}" in hindcast(name, "--help").stdout.partition("Example")[2]


def test_help_lists_every_command_once():
    assert sorted(re.findall(r"(?m)^  ([a-z]+)  +[A-Z]", hindcast("--help").stdout)) == sorted(MODULES)


def test_a_crash_does_not_read_as_a_finding(log, monkeypatch):
    monkeypatch.setattr("hindcast.store.api.bisect.bisect", None)
    assert "TypeError" in hindcast("bisect", log, status=70).stderr


def test_help_imports_nothing_heavy():
    timed = [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"]
    done = subprocess.run(timed, capture_output=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "hindcast.cli.options" in imported
    assert not imported & {"sqlalchemy", "alembic", "rich", "matplotlib", "httpx", "hindcast.core.history"}


def test_the_shell_can_complete_a_command():
    words = {"_HINDCAST_COMPLETE": "complete_bash", "COMP_WORDS": "hindcast bis", "COMP_CWORD": "1"}
    assert subprocess.check_output(PROGRAM, env=os.environ | words, text=True) == "bisect\n"


def test_a_misspelt_command_gets_a_suggestion():
    assert "Did you mean 'bisect'" in hindcast("bisct", status=2).stderr


@pytest.mark.parametrize("name", READERS)
def test_every_result_is_available_as_json_and_for_a_person(name, log):
    status = int(name in ("bisect", "replay"))
    assert json.loads(hindcast(name, log, *READERS[name], "--json", status=status).stdout)
    log.with_name("copy.db").unlink(missing_ok=True)
    assert hindcast(name, log, *READERS[name], status=status).stdout.strip()


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def make_foreign(log):
    log.unlink()
    run_sql(log, "create table recipes (name text)")


HARM = {
    "empty": lambda log: log.write_bytes(b""),
    "text": lambda log: log.write_text("2026-03-01 INFO not a database\n" * 200),
    "foreign": make_foreign,
    "cut short": lambda log: log.write_bytes(log.read_bytes()[:6000]),
    "too new": lambda log: run_sql(log, "update alembic_version set version_num = '9999'"),
}


@pytest.mark.parametrize("harm", HARM)
def test_a_file_that_is_no_usable_log_exits_3_and_is_left_alone(harm, log):
    HARM[harm](log)
    before = log.read_bytes()
    for name, arguments in READERS.items():
        result = hindcast(name, log, *arguments, status=3)
        assert (result.stdout, result.stderr.startswith(f"error: {log}")) == ("", True), name
        assert log.read_bytes() == before
    assert os.listdir() == ["log.db"]


@pytest.mark.parametrize("name", READERS)
def test_a_missing_log_exits_2_and_is_not_created(name, log):
    assert "absent.db" in hindcast(name, "absent.db", *READERS[name], status=2).stderr
    assert os.listdir() == ["log.db"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sql", "select * from jobs"], "no such table: jobs"),
        (["sql", "delete from event_log"], "log.db"),
        (["sql", "select 1", "--csv", "--json"], "choose one"),
        (["sql", "select 1", "--at", 19], "index 19 is out of range: the last event is 18"),
        (["replay", "--to", -1], "index -1 is out of range"),
        (["events", "--from", 99, "--json"], "index 99 is out of range"),
        (["diff", 1, "noon"], "'noon' is neither"),
        (["report", "--out", "absent/page.html"], "absent/page.html: cannot be written"),
        (["copy", "log.db"], "log.db"),
        (["copy", "-"], "a log needs the name of a file"),
        (["replay", "--rerun", "--fault", "3481"], "did you mean 'YUNIKORN-3481'"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(arguments, message, log):
    result = hindcast(arguments[0], log, *arguments[1:], status=2)
    assert message in result.stderr and result.stdout == ""
    assert "18 events" in hindcast("verify", log).stdout


def test_a_schedulers_own_log_is_sent_to_import(log):
    HARM["text"](log)
    assert "hindcast import" in hindcast("bisect", log, status=3).stderr


def test_a_folder_that_cannot_be_written_is_named_as_the_cause(log, monkeypatch):
    # Root may write anywhere, so the two symptoms are arranged instead.
    log.with_name("copy.db-lock").mkdir()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    assert "no permission to write in its folder" in hindcast("copy", log, "copy.db", status=3).stderr


@pytest.mark.parametrize(
    "command",
    [["report", "log.db"], ["shrink", "log.db"], ["simulate"], ["convert", "jobs.json"]],
    ids=lambda command: command[0],
)
@pytest.mark.parametrize("name", ["scheduler.log.gz", "events-stream.jsonl.gz", "queues.yaml"])
def test_an_output_never_replaces_the_evidence(command, name, log):
    evidence = RECORDINGS / "healthy-master" / name
    shutil.copy(evidence, name)
    assert f"{name}: exists and is not a" in hindcast(*command, "--out", name, status=2).stderr
    assert filecmp.cmp(evidence, name, shallow=False)


def test_an_output_replaces_an_earlier_one(log):
    log.with_name("jobs.json").write_text(
        '{"num.nodes": 1} {"job.start.ms": 0, "job.tasks": [{"container.duration.ms": 5}]}'
    )
    for name in ("page", "page", "scenario.yaml.gz", "scenario.yaml.gz"):
        hindcast(*(["report", log] if name == "page" else ["convert", "jobs.json"]), "--out", name)


def test_a_password_is_never_printed_wherever_the_url_is_put(log, psycopg):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://ops:s3cret@127.0.0.1:{closed.getsockname()[1]}/logs"
        for arguments, status in (
            (["replay", url], 3),
            (["copy", log, url], 3),
            (["replay", log, url], 2),
            (["replay", log, f"--to={url}"], 2),
            (["report", log, "--out", url], 2),
            ([url], 2),
        ):
            output = hindcast(*arguments, status=status).output
            assert "s3cret" not in output and "127.0.0.1" in output


def test_a_closed_pipe_is_quiet_and_no_finding(log):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, "events", log], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_output_is_utf8_in_any_locale(log):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    output = subprocess.check_output([*PROGRAM, "events", log, "--to", "10", "--json"], env=ascii_only)
    assert json.loads(output)[-1]["alloc_key"] == "pød"


@pytest.mark.parametrize(
    "error", [MemoryError(), ImportError("x.so: failed to map segment from shared object")]
)
def test_running_out_of_memory_is_not_called_a_bug(tmp_path, monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr("hindcast.store.log.reader.open_log", fail)
    said = hindcast("replay", tmp_path / "log.db", status=2).output
    assert "memory ran out" in said
    assert "bug" not in said

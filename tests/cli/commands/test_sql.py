import json
import subprocess
import sys

import pytest
from support.command import hindcast
from support.small_log import write

from hindcast.store.log.database.sqlite import Sqlite
from hindcast.store.log.views import views

QUERY = "-- Who ran?\r\nselect alloc_key, 'é' as note\r\nfrom allocations_history;\r\n"
ANSWER = [{"alloc_key": "k", "note": "é"}]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write(tmp_path_factory.mktemp("sql") / "log.db")


def piped(text, *arguments):
    command = [sys.executable, "-c", "from hindcast.cli.main import app; app()", "sql", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE).communicate(
        text.encode()
    )[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_query_is_read_from_a_file_as_editors_save_it(log, tmp_path, encoding):
    (path := tmp_path / "query.sql").write_bytes(QUERY.encode(encoding))

    assert json.loads(hindcast("sql", log, "--file", path, "--json").stdout) == ANSWER
    assert json.loads(hindcast("sql", log, path, "--json").stdout) == ANSWER
    assert "not both" in hindcast("sql", log, "select 1", "--file", path, status=2).stderr


def test_a_query_is_read_from_standard_input(log):
    assert json.loads(piped(QUERY, log, "--json")) == ANSWER


def test_without_a_query_the_views_are_listed(log):
    listed = {row["view"]: row for row in json.loads(piped("", log, "--json"))}

    assert list(listed) == list(views(Sqlite.dialect))
    assert listed["restarts"]["columns"] == "idx, time, version"
    assert all(
        row["view"].endswith("_history") for row in listed.values() if row["rows"].startswith("every row")
    )

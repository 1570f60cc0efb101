"""Output needs no manual: it keeps to an operator's words, and the commands that it suggests work."""

import json
import re
import shlex
from typing import get_args

import pytest
from support import yarn_logs
from support.command import hindcast
from support.kubernetes_objects import node_json, pod_json
from support.paths import DATA, ROOT
from typer.testing import CliRunner

from hindcast.cli.main import MODULES, app
from hindcast.core.model.events.base import BookName
from hindcast.core.model.resources import COUNT
from hindcast.core.text.book_names import book_excess, book_label

OUR_OWN_TERMS = re.compile(
    r"(?i)\b(books?|booked|postings?|folds?|folded|invariants?|readings?|at rest|onto)\b"
)
QUOTED = re.compile(r"--invariant|select .* from .*")
FIRST_COMMANDS = {
    "import": ("import", ROOT / "store" / "demo"),
    "scenario": ("run", DATA / "incidents" / "YUNIKORN-3530.gang-timeout.jsonl", "--fault", "YUNIKORN-3530"),
}


def own_terms(text):
    return OUR_OWN_TERMS.findall(QUOTED.sub("", text))


@pytest.mark.parametrize("first", FIRST_COMMANDS)
def test_the_suggestions_lead_from_the_first_command_to_a_ticket(first, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs, done = [hindcast(*FIRST_COMMANDS[first], "--log", "my log.db").stdout], set()
    for shown in outputs:
        assert own_terms(shown) == [], shown
        for line in re.findall(r"(?m)^    hindcast (.*'my log.db'.*)", shown):
            if line not in done and not line.startswith("browse"):
                done.add(line)
                result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
                assert result.exit_code in (0, 1), f"{line}\n{result.output}"
                if not line.startswith(("sql", "events")):  # these show names that are stored
                    outputs.append(result.stdout)
    assert {line.split()[0] for line in done} >= {"bisect", "diagnose", "diff", "events", "shrink", "report"}


@pytest.mark.parametrize("command", MODULES)
def test_help_needs_no_glossary(command):
    assert own_terms(hindcast(command, "--help").stdout) == []


def test_kubernetes_objects_alone_get_no_clean_verdict(tmp_path):
    objects, log = tmp_path / "objects.json", tmp_path / "log.db"
    objects.write_text(json.dumps({"items": [node_json("n1"), pod_json("web")]}))
    shown = [hindcast("import", objects, "--log", log).stdout]
    shown += [hindcast(command, log).stdout for command in ("replay", "bisect", "diagnose")]
    for text in shown:
        assert "no scheduler's records, so no leak can show" in text and "hindcast usage" in text
        assert "No proven violation" not in text
    for report in (tmp_path / "report.html", tmp_path / "ticket.md"):
        hindcast("report", log, "--out", report)
        assert "so no leak can show" in report.read_text(encoding="utf-8")


def test_a_yarn_log_is_not_asked_for_kubernetes_files_even_once_redacted(tmp_path):
    (tmp_path / "rm.log").write_text("\n".join(yarn_logs.written(yarn_logs.job("3.4.1"))))
    shown = hindcast("import", tmp_path / "rm.log", "--log", tmp_path / "log.db").stdout
    hindcast("copy", tmp_path / "log.db", tmp_path / "public.db", "--redact")
    shown += hindcast("replay", tmp_path / "public.db").stdout
    shown += hindcast("replay", tmp_path / "public.db", "--coverage").stdout
    assert "Not checked: " in shown
    assert not re.search("pod list|really run|fullstatedump", shown)


def test_unrelated_files_in_a_folder_get_one_warning(tmp_path):
    (folder := tmp_path / "evidence").mkdir()
    (folder / "nodes.json").write_text(json.dumps({"items": [node_json("n1")]}))
    for name in ("notes.txt", "todo.md"):
        (folder / name).write_text("The cluster is full.\n")
    assert hindcast("import", folder, "--log", tmp_path / "log.db").stderr == (
        f"warning: {folder}: skipped 2 files in no format that Hindcast reads: notes.txt and todo.md.\n"
    )


def test_every_total_has_a_name_of_its_own():
    assert len(set(map(book_label, get_args(BookName)))) == len(get_args(BookName))


@pytest.mark.parametrize(
    ("book", "excess", "text"),
    [
        ("running", {COUNT: -2}, "2 running applications too few"),
        (
            "allocated",
            {"vcore": 500, "memory": -1024},
            "0.5 vcore too much and 1 KiB memory too little in use",
        ),
    ],
)
def test_a_wrong_total_says_which_way_it_is_wrong(book, excess, text):
    assert book_excess(book, excess) == text

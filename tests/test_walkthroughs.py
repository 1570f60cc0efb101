"""The pages that show a session at the terminal: each command runs, and prints what the page says."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.command import hindcast
from support.paths import RECORDINGS, ROOT

FIND_SOMETHING = ("bisect", "compare")


def follow(name):
    page = (ROOT / name).read_text(encoding="utf-8")
    sessions = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    commands = re.findall(r"(?ms)^\$ hindcast ([^\n]*)\n(.*?)(?=^\$ |\Z)", sessions)
    assert commands
    for line, shown in commands:
        words = shlex.split(line)
        printed = hindcast(*words, status=int(words[0] in FIND_SOMETHING)).stdout
        pattern = ".*".join(re.escape(part.strip("\n")) for part in shown.split("..."))
        assert re.fullmatch(pattern, printed.rstrip("\n"), re.DOTALL), f"{line}\n{printed}"
    return page


@pytest.fixture
def evidence(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RECORDINGS / "release-race-1.6.3", tmp_path / "evidence"))


def test_the_readme_shows_real_output(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "store" / "demo", tmp_path / "evidence"))
    follow("README.md")


def test_the_tutorial_ends_with_attachments_that_hide_every_name(evidence):
    follow("docs/tutorial.md")
    assert "YUNIKORN-3481" in Path("report.html").read_text(encoding="utf-8")
    for attachment in ("report.html", "reproduction.jsonl", "evidence.db", "ticket.md", "leak_test.go"):
        assert not re.search(rb"worker-c|cron-f015|7eb18c72|deployer", Path(attachment).read_bytes())


def test_the_worked_fault_is_the_real_one(tmp_path, monkeypatch):
    incidents = Path("tests/data/incidents")
    shutil.copytree(ROOT / incidents, tmp_path / incidents)
    monkeypatch.chdir(tmp_path)
    page = follow("docs/adding-a-fault.md")
    for quoted in ("core/faults/yunikorn_2978.py", incidents / "YUNIKORN-2978.reserved-elsewhere.jsonl"):
        assert (ROOT / quoted).read_text(encoding="utf-8") in page

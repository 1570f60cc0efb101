"""The pages that show a session at the terminal: each command runs as written, and prints what the page says."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support.command import hindcast
from support.paths import ROOT

FIND_SOMETHING = ("bisect", "compare", "replay", "simulate")
# The known bugs show single lines, and have a test of their own.
PAGES = [
    str(path.relative_to(ROOT))
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if "```console" in path.read_text(encoding="utf-8") and path.name != "faults.md"
]
CHECKED_FURTHER = ("docs/fixing.md", "docs/adding-a-fault.md")


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    """The examples run at the top of a clone."""
    for folder in ("store", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)


def shell(line):
    return subprocess.run(["bash", "-ec", line], capture_output=True, text=True, check=True).stdout


def run(line):
    """The shell expands every line, but `hindcast` runs in this process, which is quicker."""
    if not line.startswith("hindcast "):
        return shell(line)
    words = shlex.split(shell(f"printf '%q ' {line}"))[1:]
    return hindcast(*words, status=int(words[0] in FIND_SOMETHING)).stdout


def follow(name):
    page = (ROOT / name).read_text(encoding="utf-8")
    sessions = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    commands = re.findall(r"(?ms)^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", sessions)
    assert commands
    for line, shown in commands:
        printed = run(line)
        pattern = ".*".join(re.escape(part.strip("\n")) for part in shown.split("..."))
        assert re.fullmatch(pattern, printed.rstrip("\n"), re.DOTALL), f"{line}\n{printed}"
    return page


@pytest.mark.parametrize("name", [name for name in PAGES if name not in CHECKED_FURTHER])
def test_the_page_shows_real_output(name):
    follow(name)


def test_the_tickets_attachments_hide_every_name():
    follow("docs/fixing.md")
    names = rb"gpu-1|train-1|9eb98efa|after-the-leak"
    assert re.search(names, Path("private.db").read_bytes())
    assert "YUNIKORN-3481" in Path("report.html").read_text(encoding="utf-8")
    for attachment in ("report.html", "reproduction.jsonl", "evidence.db", "ticket.md", "leak_test.go"):
        assert not re.search(names, Path(attachment).read_bytes())


def test_the_worked_fault_is_the_real_one():
    page = follow("docs/adding-a-fault.md")
    for quoted in (
        "core/faults/yunikorn_2978.py",
        "tests/data/incidents/YUNIKORN-2978.reserved-elsewhere.jsonl",
    ):
        assert (ROOT / quoted).read_text(encoding="utf-8") in page

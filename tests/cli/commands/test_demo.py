import shlex
from pathlib import Path

from support.command import hindcast


def test_the_demo_finds_the_real_orphan_and_its_commands_give_what_it_showed(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    shown = hindcast("demo").stdout
    assert "lists ml/train-1-b, but no application holds it" in shown
    assert "9eb98efa-4d5c-4f3e-ac81-bad83965d380" in shown
    assert "synthetic workload" in shown

    commands = [shlex.split(line)[2:] for line in shown.splitlines() if line.startswith("$ hindcast")]
    assert shown.splitlines()[-1].split() == ["hindcast", "browse", commands[0][-1]]
    assert [command[0] for command in commands] == ["import", "bisect", "sql"]
    Path(commands[0][-1]).unlink()
    for command in commands:
        printed = hindcast(*command, status=int(command[0] == "bisect")).stdout
        assert (printed.partition("\nLook further")[0] if command[0] == "import" else printed) in shown

"""The manual stays true: its examples run, and it misses no command, flag, field, name or page."""

import re
import tomllib
from typing import get_args

import msgspec
import pytest
from support import surface
from support.paths import RECORDINGS, ROOT

import hindcast
from hindcast.cli.main import MODULES
from hindcast.core.explain.answers import WaitingReason
from hindcast.core.model.events import AnyEvent, type_of

PAGES = sorted((ROOT / "docs").glob("*.md"))


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language):
    """Each code block, by the heading above it."""
    sections = re.split(r"(?m)^#+ (.*)\n", page(name))[1:]
    return {
        heading: found[1]
        for heading, text in zip(sections[::2], sections[1::2], strict=True)
        if (found := re.search(rf"```{language}\n(.*?)```", text, re.DOTALL))
    }


def cookbook_answers(log):
    hindcast.import_files(RECORDINGS / "release-race-master" / "events-stream.jsonl.gz", log)
    # Nothing waits at the end of the recording, so such a query is put to its middle.
    return {
        name: hindcast.sql(log, query).rows or hindcast.sql(log, query, at=1000).rows
        for name, query in blocks("cookbook.md", "sql").items()
    }


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    return cookbook_answers(tmp_path_factory.mktemp("cookbook") / "log.db")


def test_every_cookbook_query_has_an_answer_and_the_leaks_are_the_real_ones(answers):
    assert len(answers) == page("cookbook.md").count("```sql")
    assert [name for name, rows in answers.items() if not rows] == []
    assert [row[:3] for row in answers["Orphans"]] == [
        ("worker-c-1fb17", "7934f0b8-b48b-4075-8c9c-20ef167774ef", "cron-6eb4fff8"),
        ("worker-c-6cad4", "5b6e48b0-85e9-451c-9b3a-953c4dc1d327", "cron-5aded3ca"),
    ]
    assert ("vcore", 2, 500) in answers["Capacity lost on nodes"]


def test_the_cookbook_gives_the_same_answers_on_postgres(answers, postgres_location):
    for name, rows in cookbook_answers(postgres_location).items():
        assert sorted(rows, key=str) == sorted(answers[name], key=str), name


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    exec(blocks("python-api.md", "python")["Python API"], {})  # noqa: S102
    assert "no application holds it" in capsys.readouterr().out


@pytest.mark.parametrize("name", MODULES)
def test_every_command_is_documented_with_exactly_its_flags(name):
    synopses = re.findall(rf"(?m)^\| `({name}\b.*?)`", page("commands.md"))
    real = {line.split()[-1] for line in surface.commands() if line.split()[1] == name and " --" in line}
    assert synopses
    assert set(re.findall(r"--[a-z-]+", " ".join(synopses))) == real - {"--json"}


def test_every_example_uses_only_flags_that_its_command_has():
    real = {(line.split()[1], line.split()[-1]) for line in surface.commands()}
    text = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *PAGES))
    examples = re.findall(r"(?m)(?:^\s*|\$ |`|-- |&& )hindcast ([a-z]+)([^`\n&;#]*)", text)
    used = {(name, flag) for name, rest in examples for flag in re.findall(r" (--[a-z-]+)", rest)}
    assert len(used) > 30
    assert used - real == set()


def test_every_reason_for_waiting_is_documented():
    rows = re.findall(r"(?m)^\|[^|]*", page("waiting.md") + page("yarn.md"))
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == set(get_args(WaitingReason))


def test_the_architecture_lists_the_layers_that_are_enforced():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["importlinter"]
    for package in ("core", "store"):
        (layers,) = (c["layers"] for c in contracts["contracts"] if c["name"] == f"layers of {package}")
        table = page("architecture.md").split(f"| In `{package}` | Job |\n")[1].split("\n\n")[0]
        layer_of = {name: n for n, layer in enumerate(reversed(layers)) for name in layer.split(" | ")}
        listed = re.findall(r"(?m)^\| `(\w+)`", table)
        assert sorted(listed) == sorted(layer_of)
        assert listed == sorted(listed, key=layer_of.get)


@pytest.mark.parametrize("event", get_args(AnyEvent), ids=type_of)
def test_every_event_is_documented_with_its_fields(event):
    described = page("scenarios.md" if event.kind == "request" else "events.md")
    rows = re.findall(rf"(?m)^\|[^|]*`{type_of(event)}`.*", described)
    named = set(re.findall(r"`(\w+)`", described if event.kind == "request" else " ".join(rows)))
    assert rows
    assert {field.encode_name for field in msgspec.structs.fields(event)} - named <= {
        "partition",
        "postings",
        "sender",
    }


@pytest.mark.parametrize("name", hindcast.__all__)
def test_every_public_name_exists_and_is_documented(name):
    assert callable(getattr(hindcast, name))
    assert re.search(rf"(?m)^\|.* `{name}[(`]", page("python-api.md"))


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [path.name for path in PAGES if f"(docs/{path.name})" not in readme] == []


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", ROOT / "tests/data/README.md", *PAGES], ids=lambda path: path.name
)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?://)([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"

"""One self-contained Go test for YuniKorn's core: a scenario's statements inside `harness.go.tmpl`."""

import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from msgspec import Struct

from hindcast.core.gotest.statements import go_statements
from hindcast.core.workloads.scenario.writer import Timed
from hindcast.store.files.outputs import write_bytes
from hindcast.store.files.reading import FilePath, display_name

PACKAGE = "pkg/scheduler/tests"
_RACE_ATTEMPTS = 10
_LONGEST_MS = 480_000  # `go test` gives up after ten minutes


class GoTest(Struct, frozen=True):
    path: str
    name: str  # of the test function
    attempts: int  # more than one if it has a race
    seconds: float  # an estimate of how long it takes to pass

    @property
    def place(self) -> str:
        """Where it goes in a checkout of the core, under a name that Go takes for a test's."""
        return f"{PACKAGE}/{_stem(self.path).lstrip('._')}_test.go"

    @property
    def command(self) -> str:
        return f"go test ./{PACKAGE} -count=1 -run '^{self.name}$'"


def write_go_test(path: FilePath, scenario: Sequence[Timed]) -> GoTest:
    """Every name in the file is made from the file's own, so that several such tests can share a package."""
    statements = go_statements(scenario)
    words = re.findall(r"[A-Za-z0-9]+", _stem(path))
    stem = "".join(word.capitalize() for word in words) or "Scenario"
    attempts = min(_RACE_ATTEMPTS, _LONGEST_MS // statements.duration_ms) if statements.races else 1
    test = GoTest(display_name(path), f"TestReplay{stem}", attempts, attempts * statements.duration_ms / 1000)
    text = Template((files(__name__) / "harness.go.tmpl").read_text(encoding="utf-8")).substitute(
        test=test.name,
        command=test.command,
        rm=f"replay{stem}RM",
        attempts=attempts,
        statements="\n".join(line and f"\t\t{line}" for line in statements.lines),
    )
    write_bytes(path, text.encode())
    return test


def _stem(path: FilePath) -> str:
    return Path(path).stem.removesuffix("_test")

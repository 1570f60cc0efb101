"""The questions that several commands lead to, each with the command that answers it."""

from hindcast.core.forensics.coverage import Coverage
from hindcast.core.text.shell import command_line

NextStep = tuple[str, str]
LONGEST_WAITS = "select * from waits order by seconds desc limit 10"


def to_bisect(log: str, *filters: str) -> NextStep:
    return "Which event caused it?", command_line("bisect", log, *filters)


def to_diagnose(log: str) -> NextStep:
    return "Is it a known bug, and what can be done?", command_line("diagnose", log)


def to_check(log: str) -> NextStep:
    return "Did the scheduler leak anything, and when?", command_line("bisect", log)


def to_waiting(log: str) -> NextStep:
    return "What is waiting, and why?", command_line("waiting", log)


def to_browse(log: str) -> NextStep:
    return "Look around in a web browser:", command_line("browse", log)


def to_coverage(log: str, coverage: Coverage | None) -> list[NextStep]:
    if coverage is None or coverage.cluster_only:
        return []
    return [("What exactly was checked?", command_line("replay", log, "--coverage"))]


def without_a_scheduler(log: str) -> list[NextStep]:
    """What a log of Kubernetes' objects alone is good for."""
    return [
        to_waiting(log),
        ("Who used what?", command_line("usage", log, "--by", "namespace")),
        ("Would fewer nodes do?", command_line("whatif", log, "--nodes", "80%")),
    ]

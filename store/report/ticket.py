"""The text of a ticket, in Markdown. Whatever comes from the log goes in a code span or block, and stays text."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from hindcast.core.diagnosis.candidates import Candidate
from hindcast.core.forensics.coverage import NO_SCHEDULER
from hindcast.core.forensics.findings import (
    BOOK_COLUMNS,
    Finding,
    book_rows,
    describe_leak,
    verdict,
    what_is_wrong,
)
from hindcast.core.forensics.narration import narrate
from hindcast.core.text.shell import command_line
from hindcast.core.text.wording import plural, printable
from hindcast.core.workloads.scenario.writer import request_line
from hindcast.store.execution.progress import Progress
from hindcast.store.forensics.details import coverage_of, finding_details
from hindcast.store.forensics.diagnosis import Diagnosis, Match, SchedulerVersions, diagnose_findings
from hindcast.store.log.reader import EventRow, Log

_MOST_EXPERIMENTS = 5
_MOST_ROWS = 30
_MOST_REQUESTS = 100
_LONGEST_LINE = 1_000


def ticket(log: Log, found: Sequence[Finding], progress: Progress, scheduler_version: str | None) -> str:
    """A ticket is about one bug, so the first finding is told in full and the others are listed."""
    diagnosis = diagnose_findings(
        log, found, scheduler_version=scheduler_version, most_experiments=_MOST_EXPERIMENTS, progress=progress
    )
    coverage = coverage_of(log, log.last_idx)
    versions = SchedulerVersions(log, scheduler_version)
    version = versions.at(found[0].violation.idx if found else log.last_idx)
    unstated = "The sources do not state it." if coverage else "Hindcast's own scheduler wrote this log."
    blocks = [
        f"# {_code(what_is_wrong(found[0].violation)) if found else 'No finding'}",
        NO_SCHEDULER
        if coverage and coverage.cluster_only and not found
        else verdict(found, log.last_idx, imported=coverage is not None),
        "## Version",
        _code(version) if version else unstated,
    ]
    if found:
        blocks += _finding(log, found[0], diagnosis)
    if found[1:]:
        rows = [
            (
                f.violation.idx,
                f.violation.certainty,
                f.status,
                _named_bugs(f, diagnosis),
                what_is_wrong(f.violation),
            )
            for f in found[1:]
        ]
        blocks += ["## Other findings", *_table(("event", "certainty", "status", "bug", "what"), rows)]
    if coverage and coverage.gaps:
        gaps = [(gap.idx, gap.reason) for gap in coverage.gaps]
        blocks += ["## Gaps in the records", *_table(("event", "what is missing"), gaps)]
    return "\n\n".join([*blocks, "Written by `hindcast report`."]) + "\n"


def _finding(log: Log, finding: Finding, diagnosis: Diagnosis) -> Iterator[str]:
    details, violation = finding_details(log, finding), finding.violation
    matches, candidates = _diagnosed(finding, diagnosis)
    unknown = next((entry for entry in diagnosis.unknown if entry.violation is violation), None)
    yield "## Symptom"
    status = finding.status if finding.last_healed else "still open when the log ends"
    yield f"This is {violation.certainty} at event {violation.detected_idx} ({details.detected.time}), and {status}."
    yield _block(dict.fromkeys(what_is_wrong(v) for v in finding.violations[:_MOST_ROWS]))
    if leak := describe_leak(finding.violations):
        yield f"Leaked: {_code(leak)}."
    if finding.books:
        yield from _table(BOOK_COLUMNS, list(book_rows(finding)))

    yield "## Order of events"
    shown = {row.idx: row for row in (*(unknown.events[-_MOST_ROWS:] if unknown else ()), *details.nearby)}
    events = [shown[idx] for idx in sorted(shown)]
    yield f"The violation is blamed on event {violation.idx}."
    rows = [(row.idx, row.time, row.type, narrate(row.body)[:_LONGEST_LINE]) for row in events]
    yield from _table(("event", "time", "type", "what"), rows, most=len(rows))
    if lines := list(_source_lines(events)):
        yield from ("## The lines that show it", _block(lines))

    yield "## Known bugs"
    for match in matches:
        yield from _bug(match, "Hindcast's model of this bug reproduces the violation.")
    for candidate in candidates:
        yield from _bug(candidate, candidate.how_sure)
    for ruled_out in diagnosis.ruled_out:
        if ruled_out.violation in finding.violations:
            yield f"{ruled_out.fault} has such symptoms too. {ruled_out.reason}"
    if not (matches or candidates):
        yield "No bug in Hindcast's catalogue fits."
    yield "## Reproduction"
    yield from _reproduction(matches[0]) if matches else [_why_no_reproduction(finding, diagnosis)]


def _diagnosed(finding: Finding, diagnosis: Diagnosis) -> tuple[list[Match], list[Candidate]]:
    own = {id(violation) for violation in finding.violations}
    return (
        [match for match in diagnosis.matches if id(match.violation) in own],
        [candidate for candidate in diagnosis.candidates if id(candidate.violation) in own],
    )


def _named_bugs(finding: Finding, diagnosis: Diagnosis) -> str:
    matches, candidates = _diagnosed(finding, diagnosis)
    return ", ".join(
        [*(match.fault for match in matches), *(f"{c.fault} ({c.confidence})" for c in candidates)]
    )


def _bug(entry: Match | Candidate, how_sure: str) -> Iterator[str]:
    link = entry.advice.link
    yield f"**{f'[{entry.fault}]({link})' if link else entry.fault}: {entry.title}.** {how_sure}"
    facts = [f"Affected: {entry.affected}.", entry.advice.fix]
    if isinstance(entry, Candidate):
        evidence = entry.evidence
        sides = (("For", evidence.for_), ("Against", evidence.against), ("Not known", evidence.unknown))
        facts += [f"{side}: {' '.join(sentences)}" for side, sentences in sides if sentences]
    yield "\n".join(f"- {fact}" for fact in facts)


def _reproduction(match: Match) -> Iterator[str]:
    yield (
        f"These {plural(len(match.requests), 'request')} show the violation on Hindcast's model of the scheduler "
        f"with {match.fault} switched on, and not without. They were not run on the scheduler's own code."
    )
    yield _block(map(request_line, match.requests[:_MOST_REQUESTS]), "json")
    if match.requests[_MOST_REQUESTS:]:
        yield f"Only the first {_MOST_REQUESTS} are shown. `hindcast shrink` writes them all."
    if match.assumptions:
        yield from ("They were derived from the records, with these assumptions:", _block(match.assumptions))
    yield "Saved as `reproduction.jsonl`, they run with:"
    commands = [command_line("run", "reproduction.jsonl", "--log", "reproduced.db", "--fault", match.fault)]
    if match.fault.startswith("YUNIKORN-"):
        commands.append(command_line("export", "reproduction.jsonl", "--go-test", "reproduction_test.go"))
    yield _block(commands, "sh")


def _why_no_reproduction(finding: Finding, diagnosis: Diagnosis) -> str:
    if not finding.proven:
        return "There is none, because the finding is only suspected. A second state dump can confirm it."
    incomplete = any(entry.incomplete for entry in diagnosis.unknown if entry.violation is finding.violation)
    reason = (
        "the records may not hold its cause" if incomplete else "no model of a known bug gives this violation"
    )
    return f"There is none, because {reason}. `hindcast shrink --out-log` keeps the events that show it."


def _source_lines(events: Iterable[EventRow]) -> Iterator[str]:
    for origin, source in dict.fromkeys((row.origin or "", row.source) for row in events):
        if source:
            yield f"# {os.path.basename(origin)}"
            cut = source[:_LONGEST_LINE] + ("..." if source[_LONGEST_LINE:] else "")
            yield from cut.replace("\t", "  ").splitlines()


def _table(header: Sequence[str], rows: Sequence[Sequence[object]], most: int = _MOST_ROWS) -> Iterator[str]:
    def cell(value: object) -> str:
        return _code(value).replace("|", "\\|") if isinstance(value, str) and value else str(value)

    lines = [header, ["---"] * len(header), *([cell(value) for value in row] for row in rows[:most])]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if rows[most:]:
        yield f"There are {len(rows) - most:,} more."


def _code(text: str) -> str:
    fence, padding = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def _block(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(map(printable, lines))
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


def _fence(text: str, shortest: int) -> str:
    """More backticks than the text has in a row."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])

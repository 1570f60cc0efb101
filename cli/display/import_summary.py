"""The summary that ends `import` and `capture`: what was covered, and what could be checked."""

from typing import TYPE_CHECKING

from hindcast.cli.display.next_steps import to_browse, to_check, to_coverage, to_waiting, without_a_scheduler
from hindcast.cli.output import mention_rest, paragraph, say, suggest
from hindcast.core.text.wording import plural

if TYPE_CHECKING:
    from hindcast.store.sources.importing import Recorded, SourceGap

_GAPS_SHOWN = 20


def show_coverage(result: "Recorded", log: str) -> None:
    say(f"Added {plural(result.events, 'event')} to {log}.", bold=True)
    if result.start is None:
        return
    say(f"Period:  {result.start} to {result.end}")
    say(f"Gaps:    {len(result.gaps) or 'none'}")
    gaps = list(dict.fromkeys(f"{_period(gap)}: {gap.reason}" for gap in result.gaps))
    for gap in gaps[:_GAPS_SHOWN]:
        say(f"  {gap}")
    mention_rest(len(gaps) - _GAPS_SHOWN)
    if coverage := result.coverage:
        for text in coverage.summary():
            paragraph(text, "")
        if not (coverage.of_yarn or coverage.cluster_only) and "queue.allocated" in coverage.unchecked:
            say("To check more, import a state dump (/ws/v1/fullstatedump) with these files.")


def suggest_first_steps(result: "Recorded", log: str) -> None:
    if result.coverage is None:
        return
    steps = without_a_scheduler(log) if result.coverage.cluster_only else [to_check(log), to_waiting(log)]
    suggest(*steps, to_browse(log), *to_coverage(log, result.coverage))


def _period(gap: "SourceGap") -> str:
    if gap.start is None:
        return f"before {gap.end}"
    return f"at {gap.end}" if gap.start == gap.end else f"{gap.start} to {gap.end}"

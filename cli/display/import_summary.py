"""The summary that ends `import` and `capture`: what was covered, and what could be checked."""

from typing import TYPE_CHECKING

from hindcast.cli.output import print_columns, say
from hindcast.core.text.wording import plural

if TYPE_CHECKING:
    from hindcast.store.sources.importing import Recorded

_GAPS_SHOWN = 20


def show_coverage(result: "Recorded", log: str) -> None:
    say(f"Added {plural(result.events, 'event')} to {log}.", bold=True)
    if result.start is None:
        return
    say(f"Period:      {result.start} to {result.end}")
    say(f"Gaps:        {len(result.gaps) or 'none'}")
    for gap in result.gaps[:_GAPS_SHOWN]:
        period = f"{gap.start} to {gap.end}" if gap.start else f"before {gap.end}"
        say(f"  {gap.kind}, {period}: {gap.reason}")
    if len(result.gaps) > _GAPS_SHOWN:
        say(f"  and {len(result.gaps) - _GAPS_SHOWN:,} more; --json lists them all")
    if result.coverage:
        print_columns((), result.coverage.lines())

"""The pods that wait, for a person: by reason, and within that those that wait alike together."""

from itertools import groupby
from operator import attrgetter

from hindcast.cli.display.next_steps import LONGEST_WAITS
from hindcast.cli.output import heading, paragraph, print_columns, say, suggest
from hindcast.core.explain.waiting import HEADINGS, WaitingPod
from hindcast.core.model.resources import to_ns
from hindcast.core.text.shell import command_line
from hindcast.core.text.times import moment
from hindcast.core.text.wording import duration, plural
from hindcast.store.api.waiting import WaitingAt

_MOST_DETAILS, _MOST_PODS = 10, 5


def show_waiting(result: WaitingAt, log: str, at: str | None) -> None:
    pods, when = result.pods, f"event {result.idx}, {moment(result.at_ns)}"
    noun = "application" if pods and all(pod.alloc_key == pod.app_id for pod in pods) else "pod"  # YARN's
    count = f"{plural(len(pods), noun)} {'was' if len(pods) == 1 else 'were'}" if pods else "No pod was"
    say(f"{count} waiting after {when}.", bold=True)
    is_whole = True
    for reason, group in groupby(pods, attrgetter("reason")):
        alike: dict[tuple[str, bool, bool], list[WaitingPod]] = {}
        for pod in group:
            alike.setdefault((pod.detail, pod.leak, pod.deadlock), []).append(pod)
        heading(f"{HEADINGS[reason]}: {plural(sum(map(len, alike.values())), noun)}")
        ranked = sorted(alike.values(), key=lambda its: (not (its[0].leak or its[0].deadlock), -len(its)))
        for its in ranked[:_MOST_DETAILS]:
            _show_alike(its)
        if rest := sum(map(len, ranked[_MOST_DETAILS:])):
            say(f"  ...and {rest:,} more, with other details.")
        is_whole &= not rest and len(max(ranked, key=len)) <= _MOST_PODS
    if result.cannot_know:
        heading("What this log cannot tell")
        for text in result.cannot_know:
            paragraph(text, "  - ")
    if pods:
        position = () if at is None else ("--at", result.idx)
        worst = max(pods, key=lambda pod: (pod.leak, pod.deadlock, pod.seconds))
        steps = [
            (f"Why exactly does {_name(worst)} wait?", command_line("explain", log, _name(worst), *position))
        ]
        if not is_whole:
            steps.append(("List them all:", command_line("waiting", log, *position, "--json")))
        suggest(*steps)
    else:
        suggest(("What waited longest, at any time?", command_line("sql", log, LONGEST_WAITS)))


def _show_alike(pods: list[WaitingPod]) -> None:
    first = pods[0]
    leak = " A leak is the cause." if first.leak else ""
    deadlock = " This is a deadlock: those that hold what it needs are waiting too." if first.deadlock else ""
    paragraph(first.detail + leak + deadlock, color="red" if leak or deadlock else None)
    rows = [(duration(to_ns(pod.seconds)), pod.queue, _name(pod)) for pod in pods[:_MOST_PODS]]
    print_columns((), rows, indent=4)
    if len(pods) > _MOST_PODS:
        say(f"    ...and {len(pods) - _MOST_PODS:,} more")


def _name(pod: WaitingPod) -> str:
    return f"{pod.namespace}/{pod.pod}" if pod.namespace and pod.pod else pod.alloc_key

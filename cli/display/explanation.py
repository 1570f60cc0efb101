"""An explanation, for a person: the answer first, then the evidence."""

import os
from collections.abc import Iterator, Sequence

from hindcast.cli.display.next_steps import NextStep, to_bisect
from hindcast.cli.display.violations import PodNames, in_words, names_in
from hindcast.cli.output import heading, mention_rest, paragraph, print_columns, say, suggest
from hindcast.core.explain.answers import Chapter, Explanation, Reason, Spell, WaitingAsk
from hindcast.core.explain.waiting import HEADINGS
from hindcast.core.forensics.findings import findings
from hindcast.core.forensics.narration import abbreviate
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.text.shell import command_line
from hindcast.core.text.times import moment
from hindcast.core.text.wording import duration, plural, quantities
from hindcast.store.api.explain import Explained
from hindcast.store.log.reader import Log

_MOST_LISTED = 5
_FILTERS = {"pod": "--key", "application": "--app", "node": "--node"}


def show_explained(result: Explained, log: Log, sources: bool) -> None:
    if len(result.objects) > 1:
        say(f"{len(result.objects)} objects have this name; --kind and --partition pick one.")
    for position, told in enumerate(result.objects):
        if position or len(result.objects) > 1:
            say()
        _show(told, result, log, sources)


def _show(told: Explanation, result: Explained, log: Log, sources: bool) -> None:
    where = "" if told.partition == DEFAULT_PARTITION else f" in partition {told.partition}"
    name, facts, names = told.name, dict(told.facts), names_in(log, _violations_of(told))
    if told.kind == "pod" and (name := facts.pop("Pod", "") or names.get(name, name)) != told.name:
        facts = {"UID": told.name, **facts}
    say(f"{told.kind.capitalize()} {name}{where} {told.summary}.", bold=True)
    print_columns((), [("As of", f"event {result.idx}, {moment(result.at_ns)}"), *facts.items()], indent=2)
    for wait in told.waits:
        _show_wait(wait, names, alone=told.kind == "pod" or wait.key == told.name)
    if told.other_asks:
        say()
        say(
            f"Not shown: {plural(told.other_asks, 'more waiting pod')}, of other sizes or held by something else."
        )
    if told.waited:
        heading("It had to wait for")
        _show_spells(told.waited)
    if found := findings(told.violations):
        heading("What is wrong with it")
        for finding in found[:_MOST_LISTED]:
            more = len(finding.violations) - 1
            related = f" (and {plural(more, 'related violation')})" if more else ""
            paragraph(f"{_violation(finding.violation, finding.status, names)}{related}", "  - ")
        mention_rest(len(found) - _MOST_LISTED)
    _show_story(told.story, sources)
    if told.cannot_know:
        heading("What this imported log cannot tell")
        for text in told.cannot_know:
            paragraph(text, "  - ")
    suggest(*dict.fromkeys(_next_steps(told, log.name)))


def _show_wait(wait: WaitingAsk, names: PodNames, alone: bool) -> None:
    if alone:
        heading(f"Why it waits: {HEADINGS[wait.reason][0].lower()}{HEADINGS[wait.reason][1:]}")
    elif wait.key == wait.app:  # one of YARN's, which waits for its master
        who = f"{wait.asks:,} applications wait" if wait.asks > 1 else "1 application waits"
        heading(f"Why {who} (the oldest: {wait.app}, for {duration(wait.waited_ns)})")
    else:
        oldest = f"{abbreviate(wait.key)} of {wait.app}, {quantities(wait.resources)}, for {duration(wait.waited_ns)}"
        heading(
            f"Why {wait.asks:,} pods wait (the oldest: {oldest})"
            if wait.asks > 1
            else f"Why 1 pod waits ({oldest})"
        )
    for position, reason in enumerate(wait.reasons):
        _show_reason(reason, names, f"  {position + 1}. " if len(wait.reasons) > 1 else "  ")
    if wait.spells:
        _show_since(wait, alone)
    if wait.preemption:
        paragraph(abbreviate(wait.preemption), "  Preemption: ")
    if wait.source_said:
        say("  The scheduler itself said:")
    for remark in wait.source_said:
        paragraph(
            f'"{abbreviate(remark.text).replace(chr(10), " ").strip()}" ({_place(remark.idx, remark.origin)})',
            "  - ",
        )


def _show_since(wait: WaitingAsk, alone: bool) -> None:
    *earlier, latest = wait.spells
    if wait.reasons[0].cause not in ("nothing", "unknown"):
        paragraph(f"{_since(latest)}, it has waited for {latest.waited_for}.", "  Since ")
        if earlier and alone:
            say("  Before that it waited for:")
            _show_spells(earlier, indent=4)
    elif earlier:
        paragraph(f"{_since(latest)}, it waited for {earlier[-1].waited_for}.", "  Until ")


def _show_reason(reason: Reason, names: PodNames, opening: str) -> None:
    paragraph(abbreviate(reason.text), opening, "red" if reason.leak else None)
    bullet = " " * len(opening) + "- "
    for detail in reason.details:
        paragraph(abbreviate(detail), bullet)
    for violation in reason.violations[:_MOST_LISTED]:
        paragraph(f"The leak: {_violation(violation, 'open', names)}", bullet)
    if len(reason.violations) > _MOST_LISTED:
        paragraph(f"...and {len(reason.violations) - _MOST_LISTED:,} more.", bullet)


def _place(idx: int, origin: str | None) -> str:
    return f"event {idx}, {os.path.basename(origin)}" if origin else f"event {idx}"


def _violation(violation: Violation, status: str, names: PodNames) -> str:
    return f"{in_words(violation, names)} ({violation.certainty}, {status}; caused by {_place(violation.idx, violation.origin)})"


def _since(spell: Spell) -> str:
    return (
        f"event {spell.from_idx}{' or earlier' if spell.or_earlier else ''}, {duration(spell.lasted_ns)} ago"
    )


def _show_spells(spells: Sequence[Spell], indent: int = 2) -> None:
    totals: dict[str, list[Spell]] = {}
    for spell in spells:
        totals.setdefault(spell.waited_for, []).append(spell)
    rows = []
    for waited_for, alike in totals.items():
        lasted = ("over " if alike[0].or_earlier else "") + duration(sum(spell.lasted_ns for spell in alike))
        times = f", in {len(alike):,} spells" if len(alike) > 1 else ""
        rows.append((waited_for, lasted, f"from event {alike[0].from_idx}{times}"))
    print_columns((), rows, indent=indent)


def _show_story(story: Sequence[Chapter], sources: bool) -> None:
    rows: list[tuple[object, ...]] = []
    for chapter in story:
        if counts := [f"{count:,} {tag}" for tag, count in chapter.left_out_before.items()]:
            more = ", ..." if counts[_MOST_LISTED:] else ""
            total = plural(sum(chapter.left_out_before.values()), "event")
            rows.append(("", "...", "", "", f"({total}: {', '.join(counts[:_MOST_LISTED])}{more})"))
        origin = os.path.basename(chapter.origin or "")
        rows.append(
            (
                ">" if chapter.blamed else "",
                chapter.idx,
                moment(chapter.at_ns),
                origin,
                abbreviate(chapter.text),
            )
        )
        if sources and chapter.source:
            rows.append(("", "", "", "", "| " + chapter.source.replace("\t", "  ")))
    heading("Its story" + (" (> marks the cause of a violation)" if any(c.blamed for c in story) else ""))
    header = ("", "event", "time", "source", "what")
    if not any(chapter.origin for chapter in story):
        header, rows = (*header[:3], header[4]), [(*row[:3], row[4]) for row in rows]  # type: ignore[assignment]
    print_columns(header, rows, right=("time",))


def _violations_of(told: Explanation) -> list[Violation]:
    """Those that keep it waiting come first."""
    return [
        *(v for wait in told.waits for reason in wait.reasons for v in reason.violations),
        *told.violations,
    ]


def _next_steps(told: Explanation, log: str) -> Iterator[NextStep]:
    if proven := [v for v in _violations_of(told) if v.certainty == "proven"]:
        v = proven[0]
        filters = (("--app", v.app_id), ("--node", v.node_id), ("--queue", v.queue))
        yield to_bisect(log, *next(((flag, name) for flag, name in filters if name), ()))
    if told.kind in _FILTERS and any(chapter.left_out_before for chapter in told.story):
        yield "List all its events:", command_line("events", log, _FILTERS[told.kind], told.name)
    for life in told.earlier_lives[-_MOST_LISTED:]:
        command = command_line("explain", log, life.name, "--at", life.last_idx)
        yield f"An earlier {told.kind} had this name, from event {life.first_idx}:", command

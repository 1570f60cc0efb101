"""The limits that hold an ask, with their figures, and whether a leak is behind them."""

from collections.abc import Iterator

from hindcast.core.explain.answers import Reason
from hindcast.core.explain.blocked import headroom_cap
from hindcast.core.explain.context import ExplainContext
from hindcast.core.explain.phrases import out_of, part, shortfall, some, spelled, unconfirmed
from hindcast.core.forensics.findings import findings
from hindcast.core.model.books import Book
from hindcast.core.model.resources import COUNT
from hindcast.core.model.state import RUNNING, App, Pod
from hindcast.core.rules import limits
from hindcast.core.rules.limits import Cap, recorded, recounted
from hindcast.core.text.wording import quantities, quantity


def count_reasons(context: ExplainContext, app: App) -> Iterator[Reason]:
    """If a leak fills the first limit, a second may be really full."""
    if first := limits.app_count_blocker(app, recorded):
        yield _count_reason(context, first, app)
        if (real := limits.app_count_blocker(app, recounted)) not in (None, first):
            assert real is not None
            yield _count_reason(context, real, app)


def resource_reasons(context: ExplainContext, pod: Pod) -> Iterator[Reason]:
    """Every maximum that it would exceed, since raising one is no use while another holds."""
    if first := headroom_cap(pod):
        caps = limits.caps_on(pod.app)
        for cap in dict.fromkeys((first, *caps.owners, *caps.queues)):
            if limits.is_reached(cap, pod.app.partition, pod.size, recorded):
                yield _resource_reason(context, cap, pod)


def blame_leak(context: ExplainContext, reason: Reason, books: list[Book], recount: str) -> None:
    """For a reason that a recount would lift. On an import, that may be only an update under way."""
    reason.violations = [finding.violation for finding in findings(context.leaks_in(books))]
    reason.leak = bool(reason.violations)
    if not reason.leak:
        verdict = "The scheduler's totals are being updated, or have just leaked"
    elif any(violation.certainty == "proven" for violation in reason.violations):
        verdict = "A leak is the reason"
    else:
        verdict = "A suspected leak is the reason"
    foreseen = None if reason.leak else context.hindsight(books)
    reason.details[:0] = [f"{verdict}: {recount}.", *filter(None, [foreseen])]


def _count_reason(context: ExplainContext, cap: Cap, app: App) -> Reason:
    partition, details = app.partition, []
    if cap.slots is None:
        books, used = [cap.book], cap.book.recorded
        text = f"{cap} is {cap.limit:,}, and the count stands at {used:,}."
        running = [
            a.id for a in partition.apps.values() if a.counted and cap.book in a.owner_books("running")
        ]
        recount = f"{cap.book.recounted:,}"
    else:
        books, admitted = [cap.book, cap.slots], partition.queues[cap.queue].admitted
        used = admitted + cap.slots.recorded
        text = (
            f"{cap} is {cap.limit:,}, and no slot is free: "
            f"the queue counts {admitted:,} running and {cap.slots.recorded:,} starting."
        )
        running = [
            a.id
            for a in partition.apps.values()
            if a.state in RUNNING and cap.book in a.queue_books("running")
        ]
        recount = f"{cap.book.recounted:,} running and {context.without_leaks(cap.slots):,} starting"
        holders = {name: partition.apps.get(name) for name in cap.slots.entries}
        if stale := [name for name, holder in holders.items() if not (holder and holder.holds_slot)]:
            details.append(f"Never given back by: {some(stale)}.")
        if starting := [name for name in holders if name not in stale]:
            details.append(f"Starting, with a placeholder or a reservation: {some(starting)}.")
    if running:
        details.append(f"Running: {some(running)}.")
    reason = Reason(
        "application-limit",
        text,
        details,
        cap.setting,
        cap.queue,
        limit={COUNT: cap.limit},
        used={COUNT: used},
    )
    if not limits.is_reached(cap, partition, 0, context.without_leaks):
        blame_leak(context, reason, books, f"a recount finds {recount}, which leaves a slot")
    return reason


def _resource_reason(context: ExplainContext, cap: Cap, pod: Pod) -> Reason:
    partition, units = pod.app.partition, pod.app.partition.units
    limited = [name for name in pod.spec.resources if units.mask([name]) & cap.lanes]
    short = shortfall(pod, cap.limit - cap.book.recorded, limited)
    limit, used, asked = (part(units, amount, short) for amount in (cap.limit, cap.book.recorded, pod.size))
    figures = f"it needs {spelled(asked)}, with {out_of(used, limit)} in use ({quantities(short)} short)"
    reason = Reason("resource-limit", f"{cap} is reached: {figures}.", limit=limit, used=used, short=short)
    if limits.is_cluster_size(cap):
        reason.cause, reason.text, name = (
            "cluster-full",
            f"The cluster is full: {figures}.",
            "the whole cluster",
        )
    else:
        reason.setting, reason.queue, name = cap.setting, cap.queue, str(cap)
    if never := shortfall(pod, cap.limit, limited):
        wanted, allowed = (spelled(part(units, amount, never)) for amount in (pod.size, cap.limit))
        reason.text = f"It needs {wanted}, and {name} is only {allowed}, so it would not fit even alone."
        return reason
    users = [app for app in partition.apps.values() if cap.book in app.real_books]
    reason.details = [
        *_largest_users(users, next(iter(short))),
        *unconfirmed((held for app in users for held in app.pods.values()), short),
    ]
    if not limits.is_reached(cap, partition, pod.size, context.without_leaks):
        really = spelled(part(units, context.without_leaks(cap.book), short))
        blame_leak(context, reason, [cap.book], f"a recount finds only {really} in use, which leaves room")
    return reason


def _largest_users(apps: list[App], resource: str) -> list[str]:
    held = {
        app.id: app.partition.units.get(app.allocated.recounted + app.placeholder.recounted, resource)
        for app in apps
    }
    ranked = sorted(held.items(), key=lambda item: (-item[1], item[0]))
    named = [f"{app} ({quantity(resource, amount)})" for app, amount in ranked if amount]
    return [f"In use by: {some(named)}."] if named else []

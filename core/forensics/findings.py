"""One cause is one finding, however many books it touches.

A raced release leaves an orphan on a node and a surplus on every queue above it: five violations,
but one thing to fix. Violations have the same cause when they blame the same event, when they name the
same allocation at the same time, or when one is a symptom of the other: an application goes astray on
its wrong books, or an ask waits for room that a leak has taken from a quota or a node.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.invariants.evidence import OLDER_THAN_LOG
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import levels
from hindcast.core.model.resources import Quantities
from hindcast.core.text.book_names import book_excess, book_name, owner_name
from hindcast.core.text.wording import figure, plural, quantities

BOOK_COLUMNS = ("total", "resource", "scheduler says", "should be", "from this cause")
_HEADLINE_RANK = {"references": 0, "totals": 2}  # an orphan says most, a wrong number least
_SYMPTOMS = ("app-state", "stuck")
_WIDEST_SCOPE_LAST = ("node", "app", "queue", "user", "group", "partition")


class Finding(Struct, frozen=True):
    """The violations that have one cause."""

    violation: Violation  # the one that names the cause best
    violations: list[Violation]

    @property
    def proven(self) -> bool:
        return self.violation.certainty == "proven"

    @property
    def last_healed(self) -> Violation | None:
        """The violation whose healing ended the finding, or None while it is open."""
        alike = [v for v in self.violations if v.certainty == self.violation.certainty]
        if any(v.healed_idx is None for v in alike):
            return None
        return max(alike, key=lambda v: v.healed_idx or 0)

    @property
    def status(self) -> str:
        healed = self.last_healed
        if healed is None:
            return "open"
        return f"{'cleared by the restart' if healed.healed_by else 'healed'} at event {healed.healed_idx}"

    @property
    def books(self) -> list[Violation]:
        """Those that measure a wrong book, from the node's outwards."""

        def order(violation: Violation) -> tuple[int, int]:
            scope = (violation.book or "").partition(".")[0]
            return _WIDEST_SCOPE_LAST.index(scope), -len(violation.queue or "")

        by_book: dict[Hashable, list[Violation]] = {}
        for v in self.violations:
            if v.excess:
                by_book.setdefault((v.partition, v.book, v.book_owner, v.queue), []).append(v)
        return sorted(map(_summed, by_book.values()), key=order)


def _summed(parts: list[Violation]) -> Violation:
    """One book's violations as one: those that are open if any is, as the book stood at the last of them."""
    parts = [part for part in parts if part.healed_idx is None] or parts
    excess: Counter[str] = Counter()
    for part in parts:
        excess.update(part.excess or {})
    return replace(max(parts, key=attrgetter("id")), excess=dict(excess))


def precedence(violation: Violation) -> tuple[bool, int, bool, bool, int, int]:
    """Proven before suspected, then the earliest cause, then an open one, then the most telling."""
    vague, rank = violation.alloc_key is None, _HEADLINE_RANK.get(violation.invariant, 1)
    return (
        violation.certainty != "proven",
        violation.idx,
        violation.healed_idx is not None,
        vague,
        rank,
        violation.id,
    )


def _headline(group: list[Violation]) -> Violation:
    """One that is still open, if an equally certain one is."""
    return min(group, key=lambda v: (v.certainty != "proven", v.healed_idx is not None, precedence(v)))


def findings(violations: Iterable[Violation]) -> list[Finding]:
    """Proven findings first, each kind in the order of its causes."""
    groups: list[list[Violation]] = []
    offered: dict[Hashable, list[tuple[Violation, list[Violation]]]] = {}
    for violation in sorted(violations, key=lambda v: (v.idx, *precedence(v))):
        earlier = (pair for link in _links(violation, seeking=True) for pair in offered.get(link, ()))
        group = next((group for other, group in earlier if _open_at(other, violation.idx)), None)
        if group is None:
            groups.append(group := [])
        group.append(violation)
        for link in _links(violation, seeking=False):
            offered.setdefault(link, []).append((violation, group))
    groups.sort(key=lambda group: min(map(precedence, group)))
    return [Finding(_headline(group), group) for group in groups]


def _links(violation: Violation, seeking: bool) -> Iterator[Hashable]:
    yield violation.idx
    if violation.alloc_key:
        yield "allocation", violation.partition, violation.alloc_key
    if violation.app_id and (violation.invariant in _SYMPTOMS if seeking else violation.book):
        yield "application", violation.partition, violation.app_id
    if seeking and violation.invariant == "idle":
        yield from (("queue", violation.partition, level) for level in levels(violation.queue))
        yield "node", violation.partition, violation.node_id
        yield "app", violation.partition, violation.app_id
    elif not seeking and violation.book and max((violation.excess or {}).values(), default=0) > 0:
        scope = violation.book.partition(".")[0]
        if scope in ("user", "group"):
            yield "queue", violation.partition, violation.queue
        else:
            yield scope, violation.partition, violation.book_owner


def _open_at(violation: Violation, idx: int) -> bool:
    return violation.healed_idx is None or violation.healed_idx >= idx


def _leaked(violations: Iterable[Violation]) -> dict[str, Quantities]:
    """What open, proven violations add to each kind of book. A queue's is counted once, at root."""
    totals: dict[str, Counter[str]] = {}
    for v in violations:
        if v.book and v.excess and v.certainty == "proven" and v.healed_idx is None:
            by_level = v.book.startswith(("queue.", "user.", "group."))
            if v.queue == "root" or not by_level:
                totals.setdefault(v.book, Counter()).update(v.excess)
    return {kind: dict(total) for kind, total in totals.items()}


def describe_leak(violations: Iterable[Violation]) -> str:
    """The capacity and slots that nobody can use, or nothing if there are none."""
    totals = {
        kind: {name: amount for name, amount in excess.items() if amount > 0}
        for kind, excess in _leaked(violations).items()
    }
    places: dict[str, list[str]] = {}
    for kind, place in (("node", "node capacity"), ("queue", "queue quota"), ("user", "user quota")):
        if lost := totals.get(f"{kind}.allocated"):
            places.setdefault(quantities(lost), []).append(place)
    parts = [f"{amount} of {' and of '.join(names)}" for amount, names in places.items()]
    if slots := sum(totals.get("queue.slots", {}).values()):
        parts.append(plural(slots, "application slot"))
    for owner in ("user", "group"):
        if slots := sum(totals.get(f"{owner}.running", {}).values()):
            parts.append(f"{plural(slots, 'application slot')} of a {owner}")
    return "; ".join(parts)


def what_is_wrong(violation: Violation) -> str:
    """Its message in an operator's words. Logs store the message, so that keeps the checker's own terms."""
    v = violation
    if v.rule != "drift" or not (v.book and v.book_owner and v.excess):
        # A sentence gets a capital letter, so it must not begin with a name.
        noun = {v.app_id: "application ", v.alloc_key: "pod "}.get(v.message.partition(" ")[0], "")
        return noun + v.message.replace(" is still waiting at rest,", " is still waiting,")
    scope, _, book = v.book.partition(".")
    cause = v.alloc_key or (v.app_id if scope != "app" else None)
    return (
        f"{owner_name(scope, v.book_owner, v.queue)} counts {book_excess(book, v.excess)}"
        + (f", because of {cause}" if cause else "")
        + OLDER_THAN_LOG * v.message.endswith(OLDER_THAN_LOG)
    )


def book_rows(finding: Finding) -> Iterator[tuple[str, ...]]:
    """A table of `BOOK_COLUMNS`, as the books stood when each difference was established."""
    for v in finding.books:
        notes = [v.certainty] * (v.certainty != "proven") + ["healed"] * (v.healed_idx is not None)
        name = book_name(v.book or "", v.book_owner or "", v.queue)
        name += f" ({', '.join(notes)})" if notes else ""
        for resource, excess in (v.excess or {}).items():
            says, should = ((side or {}).get(resource, 0) for side in (v.recorded, v.recounted))
            off_by = f"{'+' if excess > 0 else ''}{figure(resource, excess)}"
            yield name, resource, figure(resource, says), figure(resource, should), off_by
            name = ""


def verdict(found: Sequence[Finding], events: int, imported: bool) -> str:
    """One sentence, which claims no more than was checked."""
    proven = [finding for finding in found if finding.proven]
    suspected = (
        f" {plural(len(found) - len(proven), 'suspected finding')}." if len(found) > len(proven) else ""
    )
    if proven:
        still_open = sum(finding.last_healed is None for finding in proven)
        how_many = f"{still_open:,}" if still_open else "none"
        count = plural(len(proven), "proven finding")
        return f"{count} in {plural(events, 'event')}, {how_many} still open.{suspected}"
    scope = ", as far as they could be checked" if imported else ""
    return f"No proven violation in {plural(events, 'event')}{scope}.{suspected}"

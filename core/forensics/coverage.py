"""How much a verdict is worth: which books an imported log let us check, and where it has gaps."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from hindcast.core.model.books import KINDS
from hindcast.core.model.events import Record
from hindcast.core.model.events.decisions import Started
from hindcast.core.model.events.observations import REAL_PODS, Covered, Gap, Observed

EVENT_TYPES = ("covered", "gap", "observed", "started")
_WHOLE = 0.99  # sources that were saved together still start and end moments apart


class KnownGap(Struct, frozen=True):
    idx: int
    reason: str


class Coverage(Struct, frozen=True):
    """Books are named by kind, such as `node.allocated`."""

    followed: dict[str, float]  # those whose every change was reported, with the share of the time
    sampled: list[str]  # those known only from totals, such as a state dump's
    unchecked: list[str]
    gaps: list[KnownGap]
    pods: bool  # whether allocations were compared with the pods that really run

    def lines(self) -> list[tuple[str, str]]:
        """Labelled sentences for a person."""
        partly = {kind: share for kind, share in self.followed.items() if share < _WHOLE}
        parts = [
            ("Checked at every change", _listed(kind for kind in self.followed if kind not in partly)),
            (
                "Checked part of the time",
                "; ".join(f"{_listed([kind])} ({share:.0%})" for kind, share in partly.items()),
            ),
            ("Checked only at a reading", _listed(self.sampled)),
            ("Not reported, not checked", _listed(self.unchecked)),
            ("Not judged on an import", "whether waiting work could have run (stuck, idle, starved)"),
            (
                "Compared with the real pods",
                "yes" if self.pods else "no; that takes a pod list, a watch or a state dump",
            ),
        ]
        return [(label, text) for label, text in parts if text]


def coverage(records: Iterable[Record], end_ns: int) -> Coverage | None:
    """From a log's events of `EVENT_TYPES`. None if it is our own history, where all is known."""
    spans: Counter[str] = Counter()
    read: set[str] = set()
    gaps, pods, heard = [], False, False
    changes: list[tuple[int, tuple[str, ...]]] = []
    for record in records:
        match record.event:
            case Covered(books=books, sources=sources):
                if sources and not heard:
                    changes.clear()  # Kubernetes' sources may begin long before the scheduler's
                heard |= bool(sources)
                changes.append((record.at_ns, books))
            case Gap(reason=reason):
                gaps.append(KnownGap(record.idx, reason))
            case Started(restart=True):
                gaps.append(KnownGap(record.idx, "the scheduler restarted, and its books began again empty"))
            case Observed(source=source, readings=readings):
                pods |= source == REAL_PODS
                read.update(f"{reading.scope}.{reading.book}" for reading in readings)
    if not changes:
        return None
    ends = [at_ns for at_ns, _ in changes[1:]] + [end_ns]
    for (start_ns, books), until_ns in zip(changes, ends, strict=True):
        spans.update(dict.fromkeys(books, until_ns - start_ns))
    whole_ns = end_ns - changes[0][0]
    followed = {k: round(spans[k] / whole_ns, 4) if whole_ns else 1.0 for k in KINDS if k in spans}
    others = [kind for kind in KINDS if kind not in followed]
    sampled = [kind for kind in others if kind in read]
    return Coverage(followed, sampled, [kind for kind in others if kind not in read], gaps, pods)


def _listed(kinds: Iterable[str]) -> str:
    """`node allocated; queue slots, running`."""
    by_scope: dict[str, list[str]] = {}
    for kind in kinds:
        scope, _, book = kind.partition(".")
        by_scope.setdefault(scope, []).append(book)
    return "; ".join(f"{scope} {', '.join(books)}" for scope, books in by_scope.items())

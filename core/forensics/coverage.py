"""How much a verdict is worth: which books an imported log let us check, and where it has gaps."""

from collections import Counter
from collections.abc import Container, Iterable

from msgspec import Struct

from hindcast.core.model.books import KINDS
from hindcast.core.model.events import Record
from hindcast.core.model.events.decisions import Started
from hindcast.core.model.events.observations import REAL_PODS, YARN_SOURCE, Covered, Gap, Observed
from hindcast.core.text.book_names import book_label, scope_noun
from hindcast.core.text.wording import listed, plural

EVENT_TYPES = ("covered", "gap", "observed", "started")
_WHOLE = 0.99  # sources that were saved together still start and end moments apart
_RESTARTED = "the scheduler restarted, and began counting from nothing"
NO_SCHEDULER = (
    "This log has Kubernetes' pods and nodes but no scheduler's records, so no leak can show in it."
)
GOOD_FOR = (
    "It can tell which pods waited and why, who used what, and what other queues or nodes would change."
)
# A leak in one of these keeps work from running, so a summary names them. It only counts the rest.
_MAIN_TOTALS = {
    "node.allocated": "node usage",
    "queue.allocated": "queue usage",
    "user.allocated": "user usage",
    "queue.slots": "applications per queue",
    "queue.running": "applications per queue",
    "user.running": "applications per user",
}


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
    of_yarn: bool = False  # which has no pods to compare with

    @property
    def cluster_only(self) -> bool:
        """Whether the log has Kubernetes' objects and nothing from a scheduler."""
        return not (self.followed or self.sampled)

    def summary(self) -> list[str]:
        """A sentence or two on where a leak could hide. `lines` has it all."""
        if self.cluster_only:
            return [NO_SCHEDULER, GOOD_FOR]
        partly = [*self._followed_in_part(), *self.sampled]
        unchecked = _main_totals(self.unchecked)
        if lesser := len(set(self.unchecked) - _MAIN_TOTALS.keys()):
            unchecked.append(plural(lesser, "minor total"))
        if not (self.pods or self.of_yarn):
            unchecked.append("whether the scheduler's pods really run")
        sentences = [f"Not checked: {listed([*unchecked, 'whether waiting work could have run'])}."]
        if names := _main_totals(partly):
            sentences.append(f"Checked only part of the time: {listed(names)}.")
        return sentences

    def lines(self) -> list[tuple[str, str]]:
        """Each total with how well it was checked, and then the other checks."""
        partly = self._followed_in_part()
        how = (
            dict.fromkeys(self.followed, "checked at every change")
            | {
                kind: f"checked at every change, for {share:.0%} of the time"
                for kind, share in partly.items()
            }
            | dict.fromkeys(self.sampled, "checked only when the scheduler stated it, as in a state dump")
            | dict.fromkeys(self.unchecked, "not checked: no imported file reports it")
        )
        lines = [(_title(kind), how[kind]) for kind in KINDS]
        if not (self.of_yarn or self.cluster_only):
            unchecked = "not checked: that takes a pod list, a watch or a state dump"
            lines.append(("Whether the scheduler's pods really run", "checked" if self.pods else unchecked))
        return [*lines, ("Whether waiting work could have run", "not checked in any imported log")]

    def _followed_in_part(self) -> dict[str, float]:
        return {kind: share for kind, share in self.followed.items() if share < _WHOLE}


class CoverageTally:
    """Takes a log's events of `EVENT_TYPES`, in order, in as many parts as they come."""

    def __init__(self) -> None:
        self._changes: list[tuple[int, tuple[str, ...]]] = []  # from when which books were followed
        self._read: set[str] = set()
        self._gaps: list[KnownGap] = []
        self._pods = self._heard = self._of_yarn = False

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            match record.event:
                case Covered(books=books, sources=sources):
                    if sources and not self._heard:
                        self._changes.clear()  # Kubernetes' sources may begin long before the scheduler's
                    self._heard |= bool(sources)
                    self._of_yarn |= YARN_SOURCE in sources
                    self._changes.append((record.at_ns, books))
                case Gap(reason=reason):
                    self._gaps.append(KnownGap(record.idx, reason))
                case Started(restart=True):
                    self._gaps.append(KnownGap(record.idx, _RESTARTED))
                case Observed(source=source, readings=readings):
                    self._pods |= source == REAL_PODS
                    self._read.update(f"{reading.scope}.{reading.book}" for reading in readings)

    def until(self, end_ns: int) -> Coverage | None:
        """None if it is our own history, where all is known."""
        if not self._changes:
            return None
        spans: Counter[str] = Counter()
        ends = [at_ns for at_ns, _ in self._changes[1:]] + [end_ns]
        for (start_ns, books), until_ns in zip(self._changes, ends, strict=True):
            spans.update(dict.fromkeys(books, until_ns - start_ns))
        whole_ns = end_ns - self._changes[0][0]
        followed = {k: round(spans[k] / whole_ns, 4) if whole_ns else 1.0 for k in KINDS if k in spans}
        sampled = [kind for kind in KINDS if kind not in followed and kind in self._read]
        unchecked = [kind for kind in KINDS if kind not in followed and kind not in self._read]
        return Coverage(followed, sampled, unchecked, list(self._gaps), self._pods, self._of_yarn)


def coverage(records: Iterable[Record], end_ns: int) -> Coverage | None:
    tally = CoverageTally()
    tally.add(records)
    return tally.until(end_ns)


def _main_totals(kinds: Container[str]) -> list[str]:
    return list(dict.fromkeys(name for kind, name in _MAIN_TOTALS.items() if kind in kinds))


def _title(kind: str) -> str:
    """`Queues: running applications`."""
    scope, _, book = kind.partition(".")
    return f"{scope_noun(scope).capitalize()}s: {book_label(book)}"

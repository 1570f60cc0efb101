"""Where two logs of one workload first decide differently, and how their violations differ."""

from collections import Counter
from collections.abc import Hashable

from msgspec import Struct

from hindcast.core.invariants.violations import Violation
from hindcast.core.replay.rerun import first_divergence
from hindcast.store.forensics.divergence import Divergence, describe
from hindcast.store.log.reader import LogOrLocation, open_log


class Compared(Struct, frozen=True):
    divergence: Divergence | None  # `recorded` is the first log's decision, `decided` the second's
    only_in_first: list[Violation]
    only_in_second: list[Violation]
    in_both: int


def compare(first: LogOrLocation, second: LogOrLocation) -> Compared:
    """Violations are matched by rule and object, since indexes shift once the logs differ."""
    with open_log(first) as one, open_log(second) as other:
        if one.first_idx != other.first_idx:
            raise max(one, other, key=lambda log: log.first_idx).pruned(
                "the beginning, which the other log has,"
            )
        difference = first_divergence(one.records(sources=False), other.records(sources=False))
        ones, others = one.violations(), other.violations()
    only_in_first = _without(ones, others)
    return Compared(
        describe(difference), only_in_first, _without(others, ones), len(ones) - len(only_in_first)
    )


def _identity(v: Violation) -> Hashable:
    return v.invariant, v.rule, v.certainty, v.partition, v.book, v.book_owner, v.app_id, v.alloc_key, v.queue


def _without(violations: list[Violation], others: list[Violation]) -> list[Violation]:
    unmatched, left = Counter(map(_identity, others)), []
    for violation in violations:
        unmatched[_identity(violation)] -= 1
        if unmatched[_identity(violation)] < 0:
            left.append(violation)
    return left

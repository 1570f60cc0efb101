"""A reproduction must show the very violation that it is meant to explain."""

import pytest
from msgspec.structs import replace

from hindcast.core.forensics.shrinking.sameness import shows
from hindcast.core.invariants.violations import Violation

LEAK = Violation(
    invariant="totals",
    rule="drift",
    message="",
    app_id="a",
    node_id="n",
    alloc_key="p",
    queue="root.q",
    book="queue.allocated",
    book_owner="root.q",
    excess={"vcore": 1000},
)


def test_the_same_leak_may_be_found_at_another_index_and_on_another_node():
    assert shows([LEAK], [replace(LEAK, id=7, idx=70, node_id="other", message="in other words")])


@pytest.mark.parametrize(
    "difference",
    [
        {"excess": {"vcore": 2000}},
        {"excess": {"vcore": -1000}},
        {"excess": {"vcore": 1000, "memory": 1}},
        {"book": "queue.pending"},
        {"book_owner": "root", "queue": "root"},
        {"alloc_key": "other"},
        {"app_id": "other"},
        {"certainty": "suspected"},
    ],
    ids=str,
)
def test_another_leak_is_no_reproduction(difference):
    assert not shows([LEAK], [replace(LEAK, **difference)])

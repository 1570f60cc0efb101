from itertools import count

from hindcast.core.forensics.findings import describe_leak, findings, verdict
from hindcast.core.invariants.violations import Violation

ids = count(1)


def violation(idx, invariant="totals", **fields):
    return Violation(id=next(ids), invariant=invariant, rule="", message="", idx=idx, **fields)


def grouped(*violations):
    return [sorted(v.idx for v in finding.violations) for finding in findings(violations)]


def test_one_event_is_one_finding_led_by_the_violation_that_names_the_allocation():
    commit, orphan = violation(5, "commit", alloc_key="p"), violation(5, "references", alloc_key="p")
    (finding,) = findings([violation(5), violation(5, alloc_key="p"), commit, orphan])
    assert (finding.violation, len(finding.violations)) == (orphan, 4)


def test_two_leaks_in_one_book_stay_two_findings():
    shared = {"book": "queue.allocated", "queue": "root", "app_id": "a"}
    assert grouped(violation(5, alloc_key="p", **shared), violation(9, alloc_key="q", **shared)) == [[5], [9]]


def test_an_allocation_joins_violations_only_while_the_first_is_open():
    later = violation(9, alloc_key="p")
    assert grouped(violation(5, alloc_key="p"), later) == [[5, 9]]
    assert grouped(violation(5, alloc_key="p", healed_idx=7), later) == [[5], [9]]
    assert grouped(violation(5, alloc_key="p", partition="other"), later) == [[5], [9]]


def test_symptoms_join_the_wrong_book_of_their_application():
    book = violation(5, app_id="a", book="app.placeholder")
    symptoms = violation(8, "app-state", app_id="a"), violation(9, "stuck", app_id="b")
    assert grouped(book, *symptoms) == [[5, 8], [9]]


def test_an_idle_ask_joins_the_leak_that_took_its_room():
    leak = violation(5, book="queue.slots", book_owner="root.a", excess={"count": 1})
    below, beside = violation(8, "idle", queue="root.a.x"), violation(9, "idle", queue="root.b")
    assert grouped(leak, below, beside) == [[5, 8], [9]]


def test_proven_findings_come_first_and_stay_open_until_every_book_heals():
    proven, suspected = findings(
        [violation(2, certainty="suspected"), violation(5, healed_idx=7), violation(5)]
    )
    assert (proven.violation.idx, proven.status, suspected.proven) == (5, "open", False)
    assert (
        verdict([proven, suspected], 10, True)
        == "1 proven finding in 10 events, 1 still open. 1 suspected finding."
    )


def test_a_leak_counts_once_however_deep_its_queue_and_only_while_open_and_proven():
    def excess(book, queue=None, **fields):
        return violation(5, book=book, queue=queue, excess={"vcore": 500}, **fields)

    leaks = [
        *(excess("queue.allocated", queue) for queue in ("root", "root.a", "root.a.b")),
        *(excess("node.allocated") for _ in range(2)),
        excess("node.allocated", healed_idx=9),
        excess("node.allocated", certainty="suspected"),
        violation(6, book="queue.slots", queue="root", excess={"count": 1}),
    ]
    assert describe_leak(leaks) == "1 vcore of node capacity; 0.5 vcore of queue quota; 1 application slot"


def test_the_headline_is_a_violation_that_is_still_open():
    from_release = {"idx": 5, "alloc_key": "p", "message": ""}
    on_removed_node = Violation(id=1, invariant="references", rule="orphan", healed_idx=9, **from_release)
    in_queue = Violation(id=2, invariant="totals", rule="drift", **from_release)

    assert [finding.violation for finding in findings([on_removed_node, in_queue])] == [in_queue]

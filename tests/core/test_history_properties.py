"""Whatever the history, the incremental checks and the snapshots agree with doing it all from scratch."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from support.histories import books_of, full_recount, histories, play

from hindcast.core.history import History
from hindcast.core.invariants import references
from hindcast.core.model.events import decode_event, encode_event

many = settings(max_examples=150, deadline=None)


@many
@given(histories())
def test_incremental_recount_equals_a_full_one(steps):
    history = History()
    for step in steps:
        play([step], history)
        assert books_of(history.state, "recounted") == full_recount(history.state)


@many
@given(histories())
def test_every_drift_is_accounted_for_by_open_or_settling_violations(steps):
    history = History()
    for step in steps:
        play([step], history)
        drift = Counter(books_of(history.state, "recorded"))
        drift.subtract(full_recount(history.state))
        totals, explained = history.checker.totals, Counter()
        for book, parts in [*totals.settling.items(), *totals.filed.items()]:
            for part in parts:
                explained.update(
                    {(*book.key, name): n for name, n in history.state.units.unpack(part.amount).items()}
                )
        assert {key: n for key, n in explained.items() if n} == {key: n for key, n in drift.items() if n}


@many
@given(histories())
def test_incremental_reference_checks_equal_a_full_scan(steps):
    history = History()
    for step in steps:
        play([step], history)
        broken = set()
        for partition in history.state.partitions.values():
            broken |= {
                ("unlisted", pod.key) for pod in partition.pods.values() if references.check_allocation(pod)
            }
            for book in partition.books.values():
                listed = book.entries if book.scope == "node" else ()
                broken |= {
                    ("orphan", key) for key in listed if references.check_listing(partition, book, key)
                }
        tracker = history.checker.tracker
        known = [*tracker.open.values(), *(unsettled.draft for unsettled in tracker.unsettled.values())]
        assert {(found.rule, found.alloc_key) for found in known if found.invariant == "references"} == broken


@many
@given(histories(), st.integers(0, 80))
def test_snapshot_plus_tail_equals_a_full_fold(steps, cut):
    whole = play(steps)
    resumed = play(steps[cut:], History.restore(play(steps[:cut]).snapshot()))
    assert resumed.violations() == whole.violations()
    for column in ("recorded", "recounted", "drift"):
        assert books_of(resumed.state, column) == books_of(whole.state, column)


@many
@given(histories())
def test_skimming_stored_events_equals_recording_them(steps):
    recorded, rows = History(), []
    recorded.listeners.append(lambda step, _: rows.extend(step))
    play(steps, recorded)
    skimmed = History()
    skimmed.skim((row.idx, row.step, row.at_ns, decode_event(encode_event(row.event))) for row in rows)
    assert skimmed.violations() == recorded.violations()
    assert books_of(skimmed.state, "recorded") == books_of(recorded.state, "recorded")

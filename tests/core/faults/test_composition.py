"""Faults that strike one decision each leave their own damage."""

import pytest
from support.paths import DATA
from support.scheduling import Run, cores

from hindcast.core.faults import known_faults
from hindcast.core.faults.fault import Fault, PostingError
from hindcast.core.faults.seams import carry_out, left_behind
from hindcast.core.model.events import requests as r
from hindcast.core.model.events.base import Posting
from hindcast.core.model.events.decisions import Released

ONE, BACK = cores(1), cores(-1)
LEAF, ROOT = (Posting("queue", path, "allocated", BACK) for path in ("root.default", "root"))


class Misposting(Fault):
    def __init__(self, **error):
        self.error = PostingError(**error)

    def mispost(self, state, decision, step):
        return self.error

    def left_behind(self, pod, node):
        return self.error.extra


def drift_after_a_release(*faults):
    run = Run().at(0, r.AddNode("n", cores(4)), r.AddApp("a", "root.default"), r.Ask("a", "p", ONE))
    history = run.history
    history.record(0, carry_out(faults, history.state, Released("p", "a", "n"), ()))
    history.end_step()
    return {(v.book, v.book_owner): v.excess for v in history.violations() if v.invariant == "totals"}


@pytest.mark.parametrize("order", [1, -1])
def test_the_damage_of_two_faults_adds_up(order):
    keeps_node = Misposting(skipped=("node",))
    refunds_app_twice = Misposting(extra=(Posting("app", "a", "allocated", BACK),))
    assert drift_after_a_release(*[keeps_node, refunds_app_twice][::order]) == {
        ("node.allocated", "n"): ONE,
        ("app.allocated", "a"): BACK,
    }


def test_a_right_posting_is_made_once_and_only_if_no_fault_skips_it():
    leaf_only, root_only = (Misposting(skipped=("queue",), still_made=(kept,)) for kept in (LEAF, ROOT))
    assert drift_after_a_release(leaf_only, leaf_only) == {("queue.allocated", "root"): ONE}
    assert drift_after_a_release(leaf_only, root_only) == {
        ("queue.allocated", "root"): ONE,
        ("queue.allocated", "root.default"): ONE,
    }


def test_a_dropped_proposal_keeps_what_each_fault_leaves():
    assert left_behind([Misposting(extra=(LEAF,)), Fault(), Misposting(extra=(ROOT,))], None, None) == (
        LEAF,
        ROOT,
    )
    assert left_behind([Fault()], None, None) is None


@pytest.mark.parametrize("path", sorted((DATA / "incidents").glob("*.jsonl")), ids=lambda path: path.stem)
def test_a_fault_shows_with_all_the_others_on(path):
    def damage(faults):
        return {(v.rule, v.book, v.book_owner) for v in Run(faults).play(path).history.violations()}

    assert damage([path.name.split(".")[0]]) <= damage(known_faults())

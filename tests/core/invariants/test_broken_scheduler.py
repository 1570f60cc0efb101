"""The checker is a second opinion: with any one rule broken in the scheduler, `simulate` says so."""

import re
import sys

import pytest
from support.constraints import CASES, LABELS, with_only

from hindcast.core.rules import limits, nodes
from hindcast.core.scheduler import reservations
from hindcast.core.scheduler.index.nodes import SortedNodes
from hindcast.core.scheduler.outcomes import Proposal
from hindcast.core.simulation.trial import try_scenario
from hindcast.store.api.simulate import scenario_of

SEEDS = 300


def replace_everywhere(monkeypatch, function, broken):
    """Modules import functions by name, so each one's own reference has to change."""
    for name, module in list(sys.modules.items()):
        if name.startswith("hindcast.core.") and getattr(module, function.__name__, None) is function:
            monkeypatch.setattr(module, function.__name__, broken)


def ignoring(setting, scope):
    def breaks(right):
        return lambda cap, *rest: (cap.setting, cap.book.scope) != (setting, scope) and right(cap, *rest)

    return limits.is_reached, breaks


def any_node_for_a_required_one(right):
    def broken(context, search, pod):
        others = (other for other in pod.app.partition.nodes.values() if other.id != pod.spec.required_node)
        fitting = (other for other in others if other.schedulable and nodes.has_room(pod, other))
        return Proposal(pod, other) if (other := next(fitting, None)) else right(context, search, pod)

    return broken


def one_too_few(right):
    return lambda cap, *rest: right(cap._replace(limit=cap.limit - 1) if not cap.lanes else cap, *rest)


# The function, what to make of it, and what the violation must say.
BREAKS = {
    "queue maximum": (*ignoring("resources.max", "queue"), "resources.max of root."),
    "cluster size": (limits.cluster_cap, lambda right: lambda *_: None, "resources.max of root forbids"),
    "queue maxapplications": (*ignoring("maxapplications", "queue"), "although maxapplications of"),
    "user resources": (*ignoring("limits.maxresources", "user"), "limits.maxresources of .* for user"),
    "group resources": (*ignoring("limits.maxresources", "group"), "limits.maxresources of .* for group"),
    "user applications": (*ignoring("limits.maxapplications", "user"), "maxapplications of .* for user"),
    "group applications": (*ignoring("limits.maxapplications", "group"), "maxapplications of .* for group"),
    "choice of group": (limits.configured_group, lambda right: lambda app: "", "is charged to no group"),
    "parent's limits": (limits.path_of, lambda right: lambda app: right(app)[:1], "forbids it"),
    "selector": (nodes.label_refusal, lambda right: lambda ask, node: None, "its selector wants zone"),
    "required node": (reservations.try_required_node, any_node_for_a_required_one, "it requires node-"),
    "room": (nodes.has_room, lambda right: lambda pod, node: True, "has no room"),
    "too strict a count": (limits.is_reached, one_too_few, "still waiting at rest"),
    "too strict a selector": (
        nodes.label_refusal,
        lambda right: lambda ask, node: "node selector" if ask.node_selector else right(ask, node),
        "still waiting at rest",
    ),
}


def verdict(seed):
    failure = try_scenario(scenario_of(seed)).failure
    return failure.message if failure else ""


@pytest.mark.parametrize("rule", BREAKS)
def test_simulation_finds_the_broken_rule(rule, monkeypatch):
    function, breaks, complaint = BREAKS[rule]
    with monkeypatch.context() as patch:
        replace_everywhere(patch, function, breaks(function))
        seed = next((seed for seed in range(SEEDS) if re.search(complaint, verdict(seed))), None)
    assert seed is not None, f"not found in {SEEDS} seeds"
    assert verdict(seed) == ""


def any_node(search, pod):
    return search.in_order()[0]


def no_node(search, pod):
    return None


@pytest.mark.parametrize("name", CASES)
def test_the_checker_sees_each_constraint_misjudged_either_way(name, monkeypatch):
    """The scheduler is made to accept each node that it should refuse, and to refuse each other."""
    for node in LABELS:
        allowed = node in CASES[name].allowed.split()
        with monkeypatch.context() as patch:
            patch.setattr(SortedNodes, "first_fit", no_node if allowed else any_node)
            found = with_only(node, CASES[name]).history.violations()
        assert [(v.invariant, v.node_id) for v in found] == [("idle" if allowed else "commit", node)]

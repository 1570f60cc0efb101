"""The constraints that keep an ask off nodes, in words."""

from collections.abc import Iterable

from hindcast.core.explain.phrases import some
from hindcast.core.model.constraints import Constraints, NodeAffinity, PodTerm, Requirement, Selector
from hindcast.core.model.state import Node, Pod
from hindcast.core.rules.nodes import Refusal, untolerated
from hindcast.core.text.wording import taint_text

# Each follows a count of nodes.
REFUSED_FOR: dict[Refusal, str] = {
    "node selector": "not matching its node selector",
    "node affinity": "not matching its node affinity",
    "taint": "with a taint that it does not tolerate",
    "volume affinity": "out of reach of its volumes",
    "failed bind": "avoided after a failed bind",
    "host port": "with its host port taken",
    "pod affinity": "not near the pods that its affinity requires",
    "pod anti-affinity": "near a pod that its anti-affinity forbids",
    "another pod's anti-affinity": "near a pod whose anti-affinity forbids it",
    "topology spread": "ruled out by its topology spread",
}
_SIGNS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}


def rule_behind(refusal: Refusal, pod: Pod, nodes: Iterable[Node]) -> str:
    """The constraint itself, much as `kubectl` would show it. The nodes are some that it refused."""
    rules = pod.spec.constraints or Constraints()
    match refusal:
        case "node selector":
            wanted = (pod.spec.node_selector or {}).items()
            return ", ".join(f"{key}={one if isinstance(one, str) else '|'.join(one)}" for key, one in wanted)
        case "node affinity":
            return _affinity(rules.node_affinity)
        case "volume affinity":
            return _affinity(rules.volume_affinity)
        case "taint":
            return some(
                dict.fromkeys(taint_text(taint) for node in nodes if (taint := untolerated(rules, node)))
            )
        case "failed bind":
            return some(rules.avoided_nodes)
        case "host port":
            return some([f"{each.port}/{each.protocol}" for each in rules.host_ports])
        case "pod affinity":
            return _terms(rules.pod_affinity)
        case "pod anti-affinity":
            return _terms(rules.pod_anti_affinity)
        case "topology spread":
            return "; ".join(
                f"{_pods(each.selector)} over {each.topology_key}, maxSkew {each.max_skew}"
                for each in rules.spread
            )
    return "its labels are " + (
        some([f"{key}={value}" for key, value in (pod.spec.labels or {}).items()]) or "none"
    )


def _affinity(affinity: NodeAffinity | None) -> str:
    return " or ".join(", ".join(map(_requirement, term)) for term in affinity or ()) or "it allows no node"


def _terms(terms: Iterable[PodTerm]) -> str:
    return "; ".join(f"{_pods(term.selector)} in the same {term.topology_key}" for term in terms)


def _pods(selector: Selector | None) -> str:
    if selector is None:
        return "no pod"
    return f"pods with {', '.join(map(_requirement, selector))}" if selector else "any pod"


def _requirement(test: Requirement) -> str:
    if test.operator in _SIGNS:
        return f"{test.key}{_SIGNS[test.operator]}{'|'.join(test.values)}"
    return test.key if test.operator == "Exists" else f"!{test.key}"

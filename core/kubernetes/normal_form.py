"""A pod's and a node's placement rules, from Kubernetes' many spellings to the model's one."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TypeGuard, get_args

from hindcast.core.kubernetes.objects import (
    Expression,
    LabelSelector,
    NodeSelectorTerms,
    PodAffinitySpec,
    PodObject,
    PodSpec,
    SpreadSpec,
    TaintSpec,
    TolerationSpec,
)
from hindcast.core.kubernetes.sizes import SIDECAR
from hindcast.core.model.constraints import (
    ANY_ADDRESS,
    Constraints,
    Effect,
    HostPort,
    Labels,
    NodeAffinity,
    Operator,
    PodTerm,
    Requirement,
    Selector,
    Spread,
    Taint,
    Toleration,
)

_OPERATORS, _EFFECTS = get_args(Operator), get_args(Effect)


def constraints_of(pod: PodObject) -> Constraints:
    spec, affinity = pod.spec, pod.spec.affinity
    on_nodes = affinity.node_affinity if affinity else None
    spread = (each for each in spec.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule")
    return _shared(
        Constraints(
            node_affinity=node_affinity_of(on_nodes.required if on_nodes else None),
            tolerations=_tolerations(spec.tolerations),
            host_ports=_host_ports(spec),
            pod_affinity=_pod_terms(affinity.pod_affinity if affinity else None),
            pod_anti_affinity=_pod_terms(affinity.pod_anti_affinity if affinity else None),
            spread=tuple(_spread(each, pod.metadata.labels) for each in spread),
        )
    )


@lru_cache(maxsize=4096)
def _shared(constraints: Constraints) -> Constraints:
    """Most pods have one of a few sets of rules, and need only one copy of it in memory."""
    return constraints


def node_affinity_of(required: NodeSelectorTerms | None) -> NodeAffinity | None:
    """A term that is empty or malformed matches no node, so it is left out."""
    if required is None:
        return None
    terms = (
        _requirements([*term.match_expressions, *term.match_fields])
        for term in required.node_selector_terms or ()
    )
    return tuple(term for term in terms if term)


def taints_of(taints: Iterable[TaintSpec]) -> tuple[Taint, ...]:
    return tuple(Taint(each.key, each.value, each.effect) for each in taints if _blocks(each.effect))


def _blocks(effect: str) -> TypeGuard[Effect]:
    return effect in _EFFECTS


def _is_operator(operator: str) -> TypeGuard[Operator]:
    return operator in _OPERATORS


def _requirements(expressions: Iterable[Expression]) -> Selector | None:
    requirements = []
    for each in expressions:
        if not _is_operator(each.operator):
            return None
        requirements.append(Requirement(each.key, each.operator, tuple(each.values or ())))
    return tuple(requirements)


def _equalities(labels: Labels) -> Selector:
    return tuple(Requirement(key, values=(value,)) for key, value in sorted(labels.items()))


def _selector(selector: LabelSelector | None) -> Selector | None:
    if selector is None or (tests := _requirements(selector.match_expressions)) is None:
        return None
    return _equalities(selector.match_labels) + tests


def _tolerations(tolerations: Iterable[TolerationSpec]) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(
            each.key or None,
            None if each.operator == "Exists" else each.value,
            each.effect if _blocks(each.effect) else None,
        )
        for each in tolerations
        if each.operator in ("", "Equal", "Exists") and (not each.effect or _blocks(each.effect))
    )


def _host_ports(spec: PodSpec) -> tuple[HostPort, ...]:
    sidecars = (each for each in spec.init_containers if each.restart_policy == SIDECAR)
    return tuple(
        HostPort(port.host_port, port.protocol or "TCP", port.host_ip or ANY_ADDRESS)
        for container in (*spec.containers, *sidecars)
        for port in container.ports
        if 0 < port.host_port < 2**16
    )


def _pod_terms(affinity: PodAffinitySpec | None) -> tuple[PodTerm, ...]:
    return tuple(
        PodTerm(
            term.topology_key,
            _selector(term.label_selector),
            tuple(term.namespaces),
            _selector(term.namespace_selector),
        )
        for term in (affinity.required if affinity else ())
    )


def _spread(spread: SpreadSpec, labels: Labels) -> Spread:
    selector = _selector(spread.label_selector)
    if selector is not None:
        own = _equalities({key: labels[key] for key in spread.match_label_keys if key in labels})
        selector = tuple(dict.fromkeys(selector + own))  # a recent API server has added them already
    return Spread(
        spread.topology_key,
        selector,
        _positive(spread.max_skew),
        _positive(spread.min_domains or 1),
        honor_affinity=spread.node_affinity_policy != "Ignore",
        honor_taints=spread.node_taints_policy == "Honor",
    )


def _positive(number: int) -> int:
    """The API server has checked this, but a file may have been edited since."""
    return min(max(number, 1), 2**31 - 1)

"""Random labels, taints and constraints, drawn from so few names that they often meet."""

from hindcast.core.model.constraints import (
    ANY_ADDRESS,
    NAMESPACE_NAME,
    NODE_NAME,
    Constraints,
    Effect,
    HostPort,
    Labels,
    NodeAffinity,
    PodTerm,
    Requirement,
    Selector,
    Spread,
    Taint,
    Toleration,
)
from hindcast.core.workloads.generated.choices import Feature, SeededChoices

ZONES = ("east", "west")
NAMESPACES = ("default", "shop")
_ROLES = ("web", "db")
_TOPOLOGIES = ("zone", "host")
_EFFECTS: tuple[Effect, ...] = ("NoSchedule", "NoExecute")
_NODE_TESTS = (
    Requirement("zone", "In", ("east",)),
    Requirement("zone", "NotIn", ("east",)),
    Requirement("zone", "Exists"),
    Requirement("disks", "DoesNotExist"),
    Requirement("disks", "Gt", ("2",)),
    Requirement("disks", "Lt", ("10",)),
    Requirement(NODE_NAME, "NotIn", ("node-1",)),
)
_POD_SELECTORS: tuple[Selector | None, ...] = (
    *[(Requirement("role", "In", (role,)),) for role in _ROLES * 3],
    (Requirement("role", "In", _ROLES),),
    (Requirement("role", "NotIn", ("web",)),),
    (Requirement("role", "Exists"), Requirement("canary", "DoesNotExist")),
    (),
    None,
)
_NAMESPACE_SELECTORS = (
    (),
    (Requirement("tier", "In", ("gold",)),),
    (Requirement(NAMESPACE_NAME, "In", ("shop",)),),
)


class GeneratedConstraints:
    def __init__(self, choices: SeededChoices) -> None:
        self._choices, self._drawn = choices, list[Constraints]()
        self.labels_matter = bool({Feature.POD_AFFINITY, Feature.SPREAD} & choices.features)

    def node_labels(self, name: str) -> Labels:
        choices, labels = self._choices, Labels()
        zones_matter = self.labels_matter or {Feature.SELECTORS, Feature.NODE_AFFINITY} & choices.features
        if zones_matter and choices.chance(0.9):
            labels["zone"] = choices.pick(ZONES)
        if self.labels_matter and choices.chance(0.95):
            labels["host"] = name
        if choices.uses(Feature.NODE_AFFINITY, 0.6):
            labels["disks"] = choices.pick(("2", "3", "10", "many"))
        return labels

    def taints(self) -> tuple[Taint, ...]:
        choices = self._choices
        keys = (key for key in ("gpu", "spot") if choices.uses(Feature.TAINTS, 0.12))
        return tuple(Taint(key, choices.pick(("", "yes")), choices.pick(_EFFECTS)) for key in keys)

    def namespace(self) -> str | None:
        return "shop" if self.labels_matter and self._choices.chance(0.2) else None

    def namespace_labels(self) -> Labels:
        return {"tier": "gold"} if self._choices.chance(0.6) else {}

    def pod_labels(self) -> Labels | None:
        choices = self._choices
        if not self.labels_matter or choices.chance(0.15):
            return None
        return {"role": choices.pick(_ROLES)} | ({"canary": ""} if choices.chance(0.15) else {})

    def constraints(self) -> Constraints | None:
        """Often ones that were drawn before, as for the replicas of one deployment."""
        choices = self._choices
        if self._drawn and choices.chance(0.3):
            return choices.recent(self._drawn)
        constraints = Constraints(
            node_affinity=self._node_affinity(0.15),
            tolerations=tuple(self._toleration() for _ in range(2) if choices.uses(Feature.TAINTS, 0.2)),
            host_ports=(self._host_port(),) if choices.uses(Feature.HOST_PORTS, 0.15) else (),
            pod_affinity=tuple(self._term() for _ in range(2) if choices.uses(Feature.POD_AFFINITY, 0.04)),
            pod_anti_affinity=(self._term(),) if choices.uses(Feature.POD_AFFINITY, 0.1) else (),
            spread=tuple(self._spread(key) for key in _TOPOLOGIES if choices.uses(Feature.SPREAD, 0.1)),
            volume_affinity=self._node_affinity(0.04),
            avoided_nodes=(f"node-{choices.between(1, 2)}",)
            if choices.uses(Feature.NODE_AFFINITY, 0.04)
            else (),
        )
        if constraints == Constraints():
            return None
        self._drawn.append(constraints)
        return constraints

    def _node_affinity(self, probability: float) -> NodeAffinity | None:
        choices = self._choices
        if not choices.uses(Feature.NODE_AFFINITY, probability):
            return None
        return tuple(
            tuple(choices.pick(_NODE_TESTS) for _ in range(choices.between(1, 2)))
            for _ in range(choices.pick((0, 1, 1, 1, 1, 2, 2, 2)))
        )

    def _toleration(self) -> Toleration:
        pick = self._choices.pick
        return Toleration(
            pick((None, "gpu", "spot")), pick((None, None, "yes")), pick((None, None, *_EFFECTS))
        )

    def _host_port(self) -> HostPort:
        pick = self._choices.pick
        return HostPort(
            80, pick(("TCP", "TCP", "UDP")), pick((ANY_ADDRESS, ANY_ADDRESS, "10.0.0.1", "10.0.0.2"))
        )

    def _term(self) -> PodTerm:
        choices = self._choices
        return PodTerm(
            choices.pick(_TOPOLOGIES),
            choices.pick(_POD_SELECTORS),
            tuple(choices.some(NAMESPACES, 0.15)),
            choices.pick(_NAMESPACE_SELECTORS) if choices.chance(0.25) else None,
        )

    def _spread(self, key: str) -> Spread:
        choices = self._choices
        return Spread(
            key,
            choices.pick(_POD_SELECTORS),
            max_skew=choices.pick((1, 1, 2)),
            min_domains=choices.pick((1, 1, 3)),
            honor_affinity=choices.chance(0.7),
            honor_taints=choices.chance(0.3),
        )

"""Kubernetes' rules on where a pod may run, in a normal form. Field names are part of the stored format.

Only the rules that can keep a pod off a node are kept. Preferences, `PreferNoSchedule` and
`ScheduleAnyway` are left out, because YuniKorn runs Kubernetes' filters and none of its scoring.
Everything here is immutable and hashable, so that pods with equal rules can share their verdicts.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Labels = dict[str, str]
Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
Effect = Literal["NoSchedule", "NoExecute"]
_Positive = Annotated[int, Meta(ge=1, le=2**31 - 1)]

NODE_NAME = "metadata.name"  # as the key of a requirement on a node, it stands for the node's name
NAMESPACE_NAME = "kubernetes.io/metadata.name"  # a label that every namespace has
ANY_ADDRESS = "0.0.0.0"


class _Rule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class Requirement(_Rule, frozen=True):
    """A test of one label. `NotIn` and `DoesNotExist` hold where the label is missing."""

    key: str
    operator: Operator = "In"
    values: tuple[str, ...] = ()


# All of its requirements must hold, so an empty selector matches everything.
Selector = tuple[Requirement, ...]
# Any one of its selectors must hold, so an empty affinity matches no node.
NodeAffinity = tuple[Selector, ...]


class Taint(_Rule, frozen=True, omit_defaults=False):
    """It is written whole, because SQL shows it, and a default is omitted only if it is the very same object."""

    key: str
    value: str = ""
    effect: Effect = "NoSchedule"


class Toleration(_Rule, frozen=True):
    """A field that is None tolerates any key, value or effect."""

    key: str | None = None
    value: str | None = None
    effect: Effect | None = None


class HostPort(_Rule, frozen=True):
    port: Annotated[int, Meta(ge=1, le=65535)]
    protocol: str = "TCP"
    address: str = ANY_ADDRESS


class PodTerm(_Rule, frozen=True):
    """Some pods, and the node label whose values divide the nodes into domains.

    The pods are sought in `namespaces` and in those that `namespace_selector` matches. With neither,
    they are sought in the namespace of the pod that has the term.
    """

    topology_key: str
    selector: Selector | None = None  # None matches no pod
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None


class Spread(_Rule, frozen=True):
    """A topology spread constraint of the `DoNotSchedule` kind."""

    topology_key: str
    selector: Selector | None = None  # None matches no pod
    max_skew: _Positive = 1
    min_domains: _Positive = 1
    honor_affinity: bool = True  # count only the nodes that the pod's node selector and affinity allow
    honor_taints: bool = False  # count only the nodes whose taints it tolerates


class Constraints(_Rule, frozen=True, cache_hash=True):
    node_affinity: NodeAffinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    pod_affinity: tuple[PodTerm, ...] = ()
    pod_anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    # Where its volumes can be reached. It is apart from `node_affinity` because `spread` ignores it.
    volume_affinity: NodeAffinity | None = None
    avoided_nodes: tuple[str, ...] = ()  # where binding it has just failed

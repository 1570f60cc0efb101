"""Small clusters in which one of Kubernetes' filters decides where a pod may go."""

from typing import NamedTuple

from msgspec.structs import replace
from support.scheduling import Run, cores

from hindcast.core.model.constraints import (
    NAMESPACE_NAME,
    NODE_NAME,
    Constraints,
    HostPort,
    PodTerm,
    Requirement,
    Spread,
    Taint,
    Toleration,
)
from hindcast.core.model.events import requests as r
from hindcast.core.model.tags import NAMESPACE

WEB, DB = ((Requirement("role", "In", (role,)),) for role in ("web", "db"))
LABELS = {
    "a1": {"zone": "a", "host": "a1", "disks": "2"},
    "a2": {"zone": "a", "host": "a2", "disks": "10"},
    "b1": {"zone": "b", "host": "b1", "disks": "many"},
    "bare": {},
}


def cluster(**options):
    nodes = (r.AddNode(name, cores(4), labels) for name, labels in LABELS.items())
    return Run(**options).at(0, *nodes, r.AddApp("app", "root.default"))


def pod(key="pod", role=None, size=1, namespace=None, **rules):
    return r.Ask(
        "app",
        key,
        cores(size),
        tags=namespace and {NAMESPACE: namespace},
        labels=role and {"role": role},
        constraints=Constraints(**rules) if rules else None,
    )


def on(node, role=None, key="", **more):
    return replace(pod(f"on-{node}{key}", role, **more), node=node)


def affinity(*terms):
    return tuple(
        tuple(Requirement(key, operator, tuple(values)) for key, operator, *values in t) for t in terms
    )


def taint(node, *taints):
    return r.UpdateNode(node, taints=taints)


class Case(NamedTuple):
    setting: list
    ask: r.Ask
    allowed: str  # the nodes that Kubernetes would let it run on


EVERYWHERE = "a1 a2 b1 bare"
TAINTED = [taint("a1", Taint("gpu", "yes")), taint("a2", Taint("gpu", "no", "NoExecute"), Taint("spot"))]
PORTS = [on("a1", host_ports=(HostPort(80),)), on("a2", host_ports=(HostPort(80, address="10.0.0.1"),))]
SHOP = [r.SetNamespace("shop", {"tier": "gold"}), on("a1", "db", namespace="shop"), on("b1", "db")]
GOLD = (Requirement("tier", "In", ("gold",)),)
BY_ZONE = (Spread("zone", WEB),)
CASES = {
    "In": Case([], pod(node_affinity=affinity([("zone", "In", "a")])), "a1 a2"),
    "NotIn holds without the key": Case([], pod(node_affinity=affinity([("zone", "NotIn", "a")])), "b1 bare"),
    "Exists": Case([], pod(node_affinity=affinity([("zone", "Exists")])), "a1 a2 b1"),
    "DoesNotExist": Case([], pod(node_affinity=affinity([("zone", "DoesNotExist")])), "bare"),
    "Gt compares numbers": Case([], pod(node_affinity=affinity([("disks", "Gt", "2")])), "a2"),
    "Lt compares numbers": Case([], pod(node_affinity=affinity([("disks", "Lt", "10")])), "a1"),
    "beyond 64 bits": Case([], pod(node_affinity=affinity([("disks", "Lt", str(2**63))])), ""),
    "any term, with all its parts": Case(
        [],
        pod(node_affinity=affinity([("zone", "In", "a"), ("disks", "In", "2")], [(NODE_NAME, "In", "bare")])),
        "a1 bare",
    ),
    "no term": Case([], pod(node_affinity=()), ""),
    "volume": Case([], pod(volume_affinity=affinity([("zone", "In", "b")])), "b1"),
    "failed bind": Case([], pod(avoided_nodes=("a1", "b1")), "a2 bare"),
    "taints": Case(TAINTED, pod(), "b1 bare"),
    "every taint must be tolerated": Case(TAINTED, pod(tolerations=(Toleration("gpu"),)), "a1 b1 bare"),
    "toleration of a value": Case(
        TAINTED, pod(tolerations=(Toleration("gpu", "no"), Toleration("spot"))), "a2 b1 bare"
    ),
    "toleration of an effect": Case(
        TAINTED, pod(tolerations=(Toleration(effect="NoSchedule"),)), "a1 b1 bare"
    ),
    "port on any address": Case(PORTS, pod(host_ports=(HostPort(80),)), "b1 bare"),
    "port on another address": Case(PORTS, pod(host_ports=(HostPort(80, address="10.0.0.2"),)), "a2 b1 bare"),
    "port of another protocol": Case(PORTS, pod(host_ports=(HostPort(80, "UDP"),)), EVERYWHERE),
    "port of a foreign pod": Case(
        [r.Foreign("agent", "b1", cores(1), constraints=Constraints(host_ports=(HostPort(80),)))],
        pod(host_ports=(HostPort(80),)),
        "a1 a2 bare",
    ),
    "affinity": Case([on("a1", "db")], pod(pod_affinity=(PodTerm("zone", DB),)), "a1 a2"),
    "affinity for nobody": Case([], pod(role="web", pod_affinity=(PodTerm("zone", DB),)), ""),
    "the first of its kind": Case([], pod(role="db", pod_affinity=(PodTerm("zone", DB),)), "a1 a2 b1"),
    "one pod must match all terms": Case(
        [on("a1", "db"), on("a2", "web")], pod(pod_affinity=(PodTerm("zone", DB), PodTerm("zone", WEB))), ""
    ),
    "its own namespace": Case(SHOP, pod(pod_affinity=(PodTerm("zone", DB),)), "b1"),
    "named namespaces": Case(SHOP, pod(pod_affinity=(PodTerm("zone", DB, ("shop",)),)), "a1 a2"),
    "selected namespaces": Case(SHOP, pod(pod_affinity=(PodTerm("host", DB, (), GOLD),)), "a1"),
    "a namespace's name is a label": Case(
        SHOP,
        pod(pod_affinity=(PodTerm("host", DB, (), (Requirement(NAMESPACE_NAME, "In", ("default",)),)),)),
        "b1",
    ),
    "anti-affinity": Case([on("a1", "db")], pod(pod_anti_affinity=(PodTerm("zone", DB),)), "b1 bare"),
    "another's anti-affinity": Case(
        [on("a1", pod_anti_affinity=(PodTerm("zone", WEB),))], pod(role="web"), "b1 bare"
    ),
    "spread": Case([on("a1", "web")], pod(role="web", spread=BY_ZONE), "b1"),
    "spread that does not count itself": Case([on("a1", "web")], pod(spread=BY_ZONE), "a1 a2 b1"),
    "spread ignores other namespaces": Case(
        [on("a1", "web", namespace="shop")], pod(role="web", spread=BY_ZONE), "a1 a2 b1"
    ),
    "spread ignores terminating pods": Case(
        [replace(on("a1", "web"), terminating=True)], pod(role="web", spread=BY_ZONE), "a1 a2 b1"
    ),
    "too few domains": Case(
        [on("a1", "web"), on("b1", "web")], pod(role="web", spread=(Spread("zone", WEB, min_domains=3),)), ""
    ),
    "spread counts only the nodes of its affinity": Case(
        [on("a1", "web")],
        pod(role="web", spread=BY_ZONE, node_affinity=affinity([("zone", "In", "a")])),
        "a1 a2",
    ),
    "spread counts nodes that its volume cannot reach": Case(
        [on("a1", "web")],
        pod(role="web", spread=BY_ZONE, volume_affinity=affinity([("zone", "In", "a")])),
        "",
    ),
    "spread counts tainted nodes": Case(
        [on("a1", "web"), taint("b1", Taint("gpu"))], pod(role="web", spread=BY_ZONE), ""
    ),
    "spread that honours taints": Case(
        [on("a1", "web"), taint("b1", Taint("gpu"))],
        pod(role="web", spread=(Spread("zone", WEB, honor_taints=True),)),
        "a1 a2",
    ),
}


def with_only(node, case, **options):
    """The case, with every other node drained. A drained node still counts for affinity and spread."""
    drains = (r.DrainNode(other) for other in LABELS if other != node)
    return cluster(**options).at(1, *case.setting, *drains).at(2, case.ask)

"""Kubernetes' quantities, and the size of a pod."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from hindcast.core.config.quantities import VCORE
from hindcast.core.kubernetes.objects import Amounts, Container, ContainerStatus, PodObject
from hindcast.core.model.resources import COUNT, MAX_QUANTITY, Quantities
from hindcast.core.text.suggest import quoted

PODS = "pods"
SIDECAR = "Always"  # the restart policy that makes an init container one

_SCALES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"\+?(\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE]([+-]?\d{1,3})|([A-Za-z]{0,2}))", re.ASCII)


def to_quantities(amounts: Amounts) -> Quantities:
    """Rounded up, without zeros, and with `cpu` as `vcore` in thousandths. Raises ValueError."""
    converted = (_quantity(name, amount) for name, amount in amounts.items() if name != COUNT)
    return {name: value for name, value in converted if value}


@lru_cache(maxsize=4096)
def _quantity(name: str, amount: str | float) -> tuple[str, int]:
    match = _QUANTITY.fullmatch(str(amount).strip())
    if not match or (match[3] or "") not in _SCALES:
        raise ValueError(f"{quoted(str(amount))} is not a quantity of {name}")
    digits, exponent, suffix = match.groups()
    value = Fraction(digits) * (Fraction(10) ** int(exponent) if exponent else _SCALES[suffix])
    if name == "cpu":
        name, value = VCORE, value * 1000
    return name, min(math.ceil(value), MAX_QUANTITY)


def pod_size(pod: PodObject) -> Quantities:
    """What the pod takes on its node: the most that it needs at any stage of its life. Never change it."""
    spec, status = pod.spec, pod.status
    reported = {
        each.name: each
        for each in (*(status.container_statuses or ()), *(status.init_container_statuses or ()))
    }
    infeasible = status.resize == "Infeasible" or any(
        each.type == "PodResizePending" and each.reason == "Infeasible" for each in status.conditions or ()
    )
    sidecars: Quantities = {}
    starting: Quantities = {}
    for container in spec.init_containers:
        with_sidecars = _sum(sidecars, _container_size(container, reported.get(container.name), infeasible))
        starting = _larger(starting, with_sidecars)
        if container.restart_policy == SIDECAR:
            sidecars = with_sidecars
    running = sidecars
    for container in spec.containers:
        running = _sum(running, _container_size(container, reported.get(container.name), infeasible))
    size = _larger(running, starting)
    if spec.resources:
        size = size | to_quantities(spec.resources.requests)
    return _shared(tuple(_sum(_sum(size, to_quantities(spec.overhead)), {PODS: 1}).items()))


@lru_cache(maxsize=4096)
def _shared(size: tuple[tuple[str, int], ...]) -> Quantities:
    return dict(size)


def _container_size(container: Container, status: ContainerStatus | None, infeasible: bool) -> Quantities:
    """While a resize is under way, the container may have the old size or the new."""
    wanted = to_quantities(container.resources.requests) if container.resources else {}
    if status is None:
        return wanted
    granted = to_quantities(status.allocated_resources)
    if status.resources is None:
        return _larger(wanted, granted)
    granted = _larger(granted, to_quantities(status.resources.requests))
    return granted if infeasible else _larger(wanted, granted)


def _sum(first: Quantities, second: Quantities) -> Quantities:
    return first | {name: min(first.get(name, 0) + value, MAX_QUANTITY) for name, value in second.items()}


def _larger(first: Quantities, second: Quantities) -> Quantities:
    return first | {name: max(first.get(name, 0), value) for name, value in second.items()}

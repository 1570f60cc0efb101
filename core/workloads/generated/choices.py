"""The choices of one seed, and the features that it leaves on.

With everything on, features hide each other: releases keep a cluster from filling, and restarts wipe
what took long to build. So each seed switches a different set off (swarm testing).
"""

from collections.abc import Callable, Sequence
from enum import StrEnum, auto
from typing import TypeVar

_T = TypeVar("_T")


class Feature(StrEnum):
    # The configuration
    PARTITIONS = auto()
    RELOADS = auto()
    RESHAPING = auto()  # queues and partitions come and go, and leaves turn into parents
    DYNAMIC_QUEUES = auto()
    ACLS = auto()
    QUOTAS = auto()
    GUARANTEES = auto()  # and so queue preemption
    QUOTA_PREEMPTION = auto()
    FENCES = auto()
    APP_LIMITS = auto()
    USER_LIMITS = auto()
    SORT_POLICIES = auto()
    BACKOFF = auto()
    LATEST_RESERVATION = auto()
    TIMERS = auto()
    CONTENTION = auto()  # a workload of its own kind, about preemption
    # Nodes
    MEMORY = auto()
    GPUS = auto()
    NODE_CHURN = auto()
    NODE_RESIZES = auto()
    DRAINS = auto()
    FOREIGN_PODS = auto()
    TAINTS = auto()
    RELABELLING = auto()  # of nodes, pods and namespaces
    # Applications and pods
    GANGS = auto()
    PRIORITIES = auto()
    SELECTORS = auto()
    NODE_AFFINITY = auto()
    HOST_PORTS = auto()
    POD_AFFINITY = auto()  # and anti-affinity
    SPREAD = auto()
    REQUIRED_NODES = auto()  # and so required-node preemption
    RECOVERED_PODS = auto()
    CREATION_TIMES = auto()
    DURATIONS = auto()
    POD_RESIZES = auto()
    RELEASES = auto()
    FAILED_BINDS = auto()
    APP_REMOVALS = auto()
    # The resource manager
    RACES = auto()
    RESTARTS = auto()
    MISTAKES = auto()  # reused names, unknown objects and confirmations that nobody asked for


class SeededChoices:
    """`random` gives floats in [0, 1): the one sequence that Python keeps the same in every version."""

    def __init__(self, random: Callable[[], float]) -> None:
        self._random = random
        share = self.pick((0.3, 0.5, 0.7, 0.9))
        self.features = frozenset(feature for feature in Feature if self.chance(share))

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def uses(self, feature: Feature, probability: float = 1) -> bool:
        """Whether to use a feature this time. Never, if it is off."""
        return feature in self.features and self.chance(probability)

    def between(self, low: int, high: int) -> int:
        return low + int(self._random() * (high - low + 1))

    def pick(self, options: Sequence[_T]) -> _T:
        return options[int(self._random() * len(options))]

    def recent(self, options: Sequence[_T]) -> _T:
        """Any of them, but mostly one of the last, which is likely to be in the middle of something."""
        return options[-1 - int(self._random() ** 2 * len(options))]

    def some(self, options: Sequence[_T], probability: float) -> list[_T]:
        return [option for option in options if self.chance(probability)]

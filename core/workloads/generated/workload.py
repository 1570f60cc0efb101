"""A random scenario: a small cluster, and a series of requests to it.

The whole scenario is drawn before any of it runs. So it cannot know which fault is on, and a seed
means the same requests before and after a change to the scheduler.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import get_args

from msgspec.structs import replace

from hindcast.core.model.events import requests as r
from hindcast.core.model.events.base import Termination
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.workloads.generated.choices import Feature, SeededChoices
from hindcast.core.workloads.generated.configs import Configs
from hindcast.core.workloads.generated.constraints import NAMESPACES
from hindcast.core.workloads.generated.contention import Contention
from hindcast.core.workloads.generated.objects import GeneratedObjects
from hindcast.core.workloads.scenario.writer import Timed

_Changes = Sequence[r.Change]
_Move = Callable[[], _Changes]

# The scheduler's own delays are among them, so that requests land on deadlines as well as between.
_PAUSES_NS = (*(n * SECOND_NS for n in (1, 1, 1, 1, 2, 3, 5, 10, 15, 30, 60)), 2 * SECOND_NS + 1)
_LAST_PAUSES_NS = tuple(n * SECOND_NS for n in (40, 100, 100, 1000))


def generate(choices: SeededChoices) -> list[Timed]:
    kind = Contention if choices.uses(Feature.CONTENTION, 0.25) else _Generator
    return list(kind(choices).requests())


class _Generator:
    def __init__(self, choices: SeededChoices) -> None:
        self._choices, self._configs = choices, Configs(choices)
        self._objects = GeneratedObjects(choices, self._configs)
        weighted: tuple[tuple[Feature | None, int, _Move], ...] = (
            (None, 3, self._submit),
            (None, 3, self._ask_for_more),
            (Feature.GANGS, 3, self._objects.new_gang),
            (Feature.GANGS, 3, self._fill_gang),
            (Feature.RELEASES, 4, self._release),
            (Feature.FAILED_BINDS, 1, self._fail_bind),
            (Feature.APP_REMOVALS, 2, self._remove_app),
            (Feature.POD_RESIZES, 1, self._resize_pod),
            (Feature.RECOVERED_PODS, 1, self._force_pod),
            (Feature.FOREIGN_PODS, 1, self._change_foreign_pod),
            (Feature.NODE_CHURN, 2, self._churn_node),
            (Feature.NODE_RESIZES, 1, self._resize_node),
            (Feature.DRAINS, 1, self._drain),
            (Feature.RELABELLING, 2, self._relabel),
            (Feature.RELOADS, 1, lambda: [self._configs.reload()]),
            (Feature.MISTAKES, 1, self._blunder),
        )
        self._moves = [
            move
            for feature, weight, move in weighted
            if feature is None or feature in choices.features
            for _ in range(weight * choices.between(1, 2))
        ]

    def requests(self) -> Iterator[Timed]:
        choices, objects = self._choices, self._objects
        nodes = [objects.new_node() for _ in range(choices.between(1, 5))]
        yield from ((0, request) for request in (self._configs.first(), *nodes, *self._submit()))
        for _ in range(choices.between(8, 40)):
            if choices.chance(0.7):
                objects.now_ns += choices.pick(_PAUSES_NS)
            yield from ((objects.now_ns, request) for request in self._turn())
        yield objects.now_ns + choices.pick(_LAST_PAUSES_NS), r.Wait()

    def _turn(self) -> Iterator[r.AnyRequest]:
        choices = self._choices
        yield from (changes := self._move())
        asks = [change for change in changes if isinstance(change, r.Ask)]
        if asks and choices.uses(Feature.FAILED_BINDS, 0.2):
            yield from [r.Schedule()] * len(asks)
            yield _failed_bind(choices.pick(asks))
        if asks and asks[0].placeholder and choices.chance(0.5):
            yield from [r.Schedule()] * len(asks)
            yield from (members := self._fill_gang_of(asks[0].app))
            asks += members
        if choices.uses(Feature.RACES, 0.5 if asks else 0.2):
            # Single cycles leave swaps and releases unconfirmed, for the race to land on.
            yield from [r.Schedule()] * choices.pick((0, 0, 0, 1, 2))
            yield r.Schedule(
                tuple(change for _ in range(choices.between(1, 2)) for change in self._rival(asks))
            )
        if choices.uses(Feature.RACES) and choices.uses(Feature.NODE_CHURN, 0.05):
            # A node is replaced while work is moving to its successor.
            removal = self._remove_node()
            yield from (self._objects.new_node(), *self._submit(), r.Schedule(tuple(removal)))
        if choices.uses(Feature.RESTARTS, 0.04):
            yield r.Restart()

    def _move(self) -> _Changes:
        return self._choices.pick(self._moves)()

    def _rival(self, asks: list[r.Ask]) -> _Changes:
        """What lands inside a cycle: any move, or one aimed at an ask that the cycle may be placing."""
        choices = self._choices
        if not asks or choices.chance(0.25):
            return self._move()
        ask = asks[0] if choices.chance(0.5) else choices.pick(asks)
        aimed: tuple[tuple[Feature, _Move], ...] = (
            (Feature.RELEASES, lambda: [r.Release(ask.app, ask.key, partition=ask.partition)]),
            (Feature.APP_REMOVALS, lambda: [r.RemoveApp(ask.app, partition=ask.partition)]),
            (Feature.POD_RESIZES, lambda: [replace(ask, resources=self._objects.size())]),
            (Feature.NODE_CHURN, self._remove_node),
            (Feature.DRAINS, self._drain),
            (Feature.RECOVERED_PODS, lambda: [replace(ask, node=self._objects.node_in(ask.partition))]),
            (Feature.FAILED_BINDS, lambda: [_failed_bind(ask)]),
            (Feature.FOREIGN_PODS, lambda: [self._objects.new_foreign_pod()]),
            (Feature.NODE_RESIZES, self._resize_node),
            (Feature.RELABELLING, self._relabel),
            (Feature.RELOADS, lambda: [self._configs.reload()]),
        )
        return choices.pick([move for feature, move in aimed if feature in choices.features] or self._moves)()

    def _submit(self) -> _Changes:
        app = self._objects.new_app()
        return [app, *self._asks(app)]

    def _ask_for_more(self) -> _Changes:
        return self._asks(self._choices.recent(self._objects.apps))

    def _asks(self, app: r.AddApp) -> _Changes:
        # More than ten at once outrun a cycle's attempts to preempt.
        wanted = 12 if self._choices.chance(0.02) else self._choices.between(1, 3)
        return [self._objects.new_pod(app) for _ in range(wanted)]

    def _fill_gang(self) -> _Changes:
        waiting = self._objects.unreplaced
        return self._fill_gang_of(self._choices.recent(waiting).app) if waiting else self._objects.new_gang()

    def _fill_gang_of(self, app: str) -> list[r.Ask]:
        choices, waiting = self._choices, self._objects.unreplaced
        placeholders = choices.some([pod for pod in waiting if pod.app == app], 0.8)
        for placeholder in choices.some(placeholders, 0.9):  # the rest may get a second member later
            waiting.remove(placeholder)
        return [self._objects.new_member(placeholder) for placeholder in placeholders]

    def _release(self) -> _Changes:
        choices, pods = self._choices, self._objects.pods
        pod = choices.pick((choices.pick, choices.recent))(pods)
        if len(pods) > 1 and choices.chance(0.9):
            pods.remove(pod)
        return [r.Release(pod.app, None if choices.chance(0.1) else pod.key, partition=pod.partition)]

    def _fail_bind(self) -> _Changes:
        return [_failed_bind(self._choices.recent(self._objects.pods))]

    def _remove_app(self) -> _Changes:
        choices, objects = self._choices, self._objects
        app = choices.recent(objects.apps)
        removal = r.RemoveApp(app.app, partition=app.partition)
        if len(objects.apps) == 1 or choices.chance(0.2):
            return [removal, app]
        objects.apps.remove(app)
        objects.pods = [pod for pod in objects.pods if pod.app != app.app] or objects.pods
        return [removal]

    def _resize_pod(self) -> _Changes:
        return [replace(self._choices.recent(self._objects.pods), resources=self._objects.size())]

    def _force_pod(self) -> _Changes:
        pod = self._choices.recent(self._objects.pods)
        return [replace(pod, node=self._objects.node_in(pod.partition))]

    def _change_foreign_pod(self) -> _Changes:
        choices, objects = self._choices, self._objects
        if not objects.foreign or choices.chance(0.5):
            return [objects.new_foreign_pod()] * choices.pick((1, 1, 2))  # Kubernetes may update it at once
        pod = choices.pick(objects.foreign)
        if choices.chance(0.4):
            return [replace(pod, resources=objects.size())]
        return [r.Release(key=pod.key, partition=pod.partition)]

    def _churn_node(self) -> _Changes:
        return [self._objects.new_node()] if self._choices.chance(0.6) else self._remove_node()

    def _remove_node(self) -> _Changes:
        nodes = self._objects.nodes
        node = self._choices.pick(nodes)
        removal = r.RemoveNode(node.node, partition=node.partition)
        if len(nodes) == 1 or self._choices.chance(0.2):
            return [removal, node]
        nodes.remove(node)
        return [removal]

    def _resize_node(self) -> _Changes:
        node = self._choices.pick(self._objects.nodes)
        return [r.UpdateNode(node.node, self._objects.capacity(), partition=node.partition)]

    def _relabel(self) -> _Changes:
        choices, rules = self._choices, self._objects.rules
        node, pod = choices.pick(self._objects.nodes), choices.recent(self._objects.pods)
        changes: _Changes = (
            r.UpdateNode(node.node, attributes=rules.node_labels(node.node), partition=node.partition),
            r.UpdateNode(node.node, taints=rules.taints(), partition=node.partition),
            r.SetNamespace(choices.pick(NAMESPACES), rules.namespace_labels(), partition=node.partition),
            replace(pod, labels=rules.pod_labels(), terminating=choices.chance(0.3)),
            replace(pod, constraints=rules.constraints()),
        )
        return [choices.pick(changes)]

    def _drain(self) -> _Changes:
        node = self._choices.pick(self._objects.nodes)
        drain_or_undrain = r.DrainNode if self._choices.chance(0.5) else r.UndrainNode
        return [drain_or_undrain(node.node, partition=node.partition)]

    def _blunder(self) -> _Changes:
        choices, objects = self._choices, self._objects
        pod, app, node = choices.recent(objects.pods), choices.pick(objects.apps), choices.pick(objects.nodes)
        reason: Termination = choices.pick(get_args(Termination))
        blunders: _Changes = (
            node,
            app,
            pod,
            replace(app, user=""),
            replace(pod, app=app.app),
            replace(pod, partition="nowhere"),
            replace(pod, resources={"vcore": choices.pick((0, -1000))}),
            replace(pod, key=f"{pod.key}-x", placeholder=True, task_group=choices.pick((None, "workers"))),
            r.Foreign(pod.key, node.node, pod.resources, partition=pod.partition),
            r.UpdateNode(node.node, {}, partition=node.partition),
            r.Release(pod.app, None, reason, partition=pod.partition),
            *[r.Release(pod.app, pod.key, reason, partition=pod.partition)] * 4,
        )
        return [choices.pick(blunders)]


def _failed_bind(pod: r.Ask) -> r.Release:
    return r.Release(pod.app, pod.key, "SCHEDULING_FAILED_ON_RM", partition=pod.partition)

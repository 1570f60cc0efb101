"""A random scenario about preemption, which the general one seldom reaches more than once.

One queue fills a small cluster, and another that has a guarantee then wants room. Every delay and every
pause is a multiple of one tick, so that timers, turns to preempt and requests often fall together.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from hindcast.core.model.config import Settings
from hindcast.core.model.events import requests as r
from hindcast.core.model.resources import SECOND_NS, Quantities
from hindcast.core.workloads.generated.choices import SeededChoices
from hindcast.core.workloads.scenario.writer import Timed

_TICK_S = 5
_OWED, _GREEDY = "root.team.owed", "root.team.greedy"
_MOVES = ("greedy", "gang", "gang", "owed", "owed", "daemon", "release")
_CLAIMS = ("daemon", "daemon", "owed")  # these follow a gang, to want its room as it times out


class Contention:
    def __init__(self, choices: SeededChoices) -> None:
        self._choices, self._serials = choices, count(1)
        self._nodes = [f"node-{number}" for number in range(1, choices.between(1, 3) + 1)]
        self._asks: list[r.Ask] = []

    def requests(self) -> Iterator[Timed]:
        choices, now_s, move = self._choices, 0, ""
        nodes = [r.AddNode(node, _cores(choices.between(2, 4))) for node in self._nodes]
        nodes.append(
            r.AddNode("drained", _cores(8), drained=True)
        )  # so that root's maximum lets asks reserve
        yield from ((0, request) for request in (self._configure(), *nodes, *self._job(_GREEDY)))
        for _ in range(choices.between(6, 14)):
            now_s += _TICK_S * choices.pick((0, 1, 1, 1, 1, 2))
            move = choices.pick(_CLAIMS if move == "gang" else _MOVES)
            yield from ((now_s * SECOND_NS, request) for request in self._make(move))
        yield (now_s + 10 * _TICK_S) * SECOND_NS, r.Wait()

    def _configure(self) -> r.Configure:
        choices = self._choices
        guarantee = choices.between(2, 5)
        owed = {
            "name": "owed",
            "resources": {"guaranteed": {"vcore": guarantee}},
            "properties": {"preemption.delay": f"{_TICK_S}s"},
        }
        team: dict[str, Any] = {"name": "team", "queues": [owed, {"name": "greedy"}]}
        if choices.chance(0.5):
            team["resources"] = {"max": {"vcore": guarantee + choices.between(0, 2)}}
        root = {"name": "root", "submitacl": "*", "queues": [team]}
        text = msgspec.json.encode({"partitions": [{"name": "default", "queues": [root]}]}).decode()
        timeout_s = choices.pick((_TICK_S, _TICK_S, 7200))
        return r.Configure(text, Settings(reservation_timeout_s=timeout_s, preemption_interval_s=_TICK_S))

    def _make(self, move: str) -> list[r.AnyRequest]:
        choices = self._choices
        match move:
            case "greedy":
                return self._job(_GREEDY)
            case "gang":
                return self._gang()
            case "owed":
                return self._job(_OWED, priority=choices.pick((0, 10, 10)))
            case "daemon":
                return self._job(_GREEDY, required_node=choices.pick(self._nodes))
        ask = choices.pick(self._asks)
        return [r.Release(ask.app, ask.key)]

    def _job(self, queue: str, **fields: Any) -> list[r.AnyRequest]:
        app = r.AddApp(f"app-{next(self._serials)}", queue)
        return [app, *self._new_asks(app, **fields)]

    def _gang(self) -> list[r.AnyRequest]:
        """It lacks a member, so it times out one tick after it starts."""
        app = r.AddApp(f"app-{next(self._serials)}", _GREEDY)
        asks = self._new_asks(app, task_group="workers", placeholder=True)
        whole = {"vcore": sum(ask.resources["vcore"] for ask in asks) + 500}
        return [replace(app, placeholder_ask=whole, gang_timeout=_TICK_S), *asks]

    def _new_asks(self, app: r.AddApp, **fields: Any) -> list[r.Ask]:
        choices = self._choices
        asks = [
            r.Ask(app.app, f"pod-{next(self._serials)}", _cores(choices.pick((1, 1, 1, 2, 3))), **fields)
            for _ in range(choices.between(1, 3))
        ]
        self._asks += asks
        return asks


def _cores(count: int) -> Quantities:
    return {"vcore": 1000 * count}

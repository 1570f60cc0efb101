"""Random queue configurations, valid by construction: a queue is drawn within what its ancestors allow."""

from typing import Any, NamedTuple

import msgspec

from hindcast.core.model.config import Settings
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.model.events.requests import Configure
from hindcast.core.workloads.generated.choices import Feature, SeededChoices

USERS = ("ana", "bob", "eve")
GROUPS = ("dev", "ops")
SECOND_PARTITION = "spare"
DYNAMIC_PARENT = "root.dyn"

_Yaml = dict[str, Any]
_Tree = dict[str, "_Tree"]  # children by name

_TREES: tuple[_Tree, ...] = (
    {"a": {}},
    {"a": {}, "ab": {}},
    {"a": {}, "ab": {}, "default": {}},
    {"p": {"x": {}, "y": {}}},
    {"a": {}, "p": {"x": {}, "y": {}}},
    {"p": {"x": {}, "y": {"deep": {}}}, "q": {"x": {}}},
)


class _Room(NamedTuple):
    """The most that a queue may set. Sizes are in cores, or as many GiB."""

    maximum: int = 16
    guarantee: int = 12
    apps: int = 0  # 0 until an ancestor has a limit; from there down, every level needs one
    user_maximum: int = 8
    user_apps: int = 0


class Configs:
    """The configurations of one workload. They share a tree, so that a reload changes queues in use."""

    def __init__(self, choices: SeededChoices) -> None:
        self._choices, self._tree = choices, choices.pick(_TREES)
        self.partitions = [DEFAULT_PARTITION] + [SECOND_PARTITION] * choices.uses(Feature.PARTITIONS, 0.5)
        self.leaves = _leaves("root", self._tree)

    def first(self) -> Configure:
        return Configure(self._text(self.partitions, self._tree), self._settings())

    def reload(self) -> Configure:
        choices, partitions, tree = self._choices, self.partitions, self._tree
        if choices.uses(Feature.RESHAPING, 0.6):
            partitions, tree = choices.some(partitions, 0.8) or partitions, self._reshaped(tree) or tree
        return Configure(self._text(partitions, tree), self._settings() if choices.chance(0.2) else None)

    def _reshaped(self, tree: _Tree) -> _Tree:
        reshaped: _Tree = {}
        for name in self._choices.some(list(tree), 0.8):
            flipped: _Tree = {} if tree[name] else {"new": {}}
            reshaped[name] = flipped if self._choices.chance(0.2) else self._reshaped(tree[name])
        return reshaped

    def _settings(self) -> Settings:
        choices = self._choices
        settings = Settings("latest" if choices.uses(Feature.LATEST_RESERVATION, 0.9) else "best-fit")
        if not choices.uses(Feature.TIMERS):
            return settings
        return Settings(
            settings.reservation_policy,
            reservations=choices.chance(0.85),
            reservation_delay_s=choices.pick((0, 2, 10)),
            reservation_timeout_s=choices.pick((5, 40, 7200)),
            preemption_interval_s=choices.pick((5, 15)),
            completing_timeout_s=choices.pick((0, 3, 30)),
            expiry_timeout_s=choices.pick((0, 20, 3600)),
            queue_sweep_interval_s=choices.pick((1, 10, 100)),
        )

    def _text(self, partitions: list[str], tree: _Tree) -> str:
        return msgspec.json.encode(
            {"partitions": [self._partition(name, tree) for name in partitions]}
        ).decode()

    def _partition(self, name: str, tree: _Tree) -> _Yaml:
        choices = self._choices
        root: _Yaml = {"name": "root", "submitacl": "ana,bob ops" if choices.uses(Feature.ACLS, 0.3) else "*"}
        room = self._limit_users(root, _Room())
        root["queues"] = self._children(tree, room)
        partition: _Yaml = {"name": name, "queues": [root]}
        if choices.uses(Feature.DYNAMIC_QUEUES):
            root["queues"].append(self._dynamic_parent())
            partition["placementrules"] = self._rules()
        if choices.uses(Feature.SORT_POLICIES, 0.6):
            partition["nodesortpolicy"] = {"type": choices.pick(("fair", "binpacking"))}
            if choices.chance(0.3):
                partition["nodesortpolicy"]["resourceweights"] = {"vcore": choices.between(0, 3), "gpu": 1}
        if choices.uses(Feature.QUOTA_PREEMPTION, 0.9):
            partition["preemption"] = {"quotapreemptionenabled": True}
        elif choices.uses(Feature.FENCES, 0.1):
            partition["preemption"] = {"enabled": False}
        return partition

    def _children(self, tree: _Tree, room: _Room) -> list[_Yaml]:
        share = room._replace(guarantee=room.guarantee // len(tree))
        return [self._queue(name, children, share) for name, children in tree.items()]

    def _queue(self, name: str, children: _Tree, room: _Room) -> _Yaml:
        choices, queue = self._choices, dict[str, Any](name=name)
        room = self._limit_users(queue, self._limit_queue(queue, room))
        if choices.uses(Feature.ACLS, 0.3):
            queue[choices.pick(("submitacl", "adminacl"))] = choices.pick(("eve", " dev", "*"))
        if children:
            queue["queues"] = self._children(children, room)
        return queue

    def _limit_queue(self, queue: _Yaml, room: _Room) -> _Room:
        """Gives a queue or a template its resources and properties. Returns the room left inside it."""
        choices, resources = self._choices, {}
        if choices.uses(Feature.QUOTAS, 0.6):
            maximum = choices.between(min(2, room.maximum), min(10, room.maximum))
            room = room._replace(
                maximum=maximum,
                guarantee=min(room.guarantee, maximum),
                user_maximum=min(room.user_maximum, maximum),
            )
            resources["max"] = self._amount(maximum)
            if choices.uses(Feature.GPUS, 0.2):
                resources["max"]["gpu"] = 0
        if room.guarantee and choices.uses(Feature.GUARANTEES, 0.8):
            room = room._replace(guarantee=choices.between((room.guarantee + 2) // 3, room.guarantee))
            resources["guaranteed"] = self._amount(room.guarantee)
        if room.apps or choices.uses(Feature.APP_LIMITS, 0.5):
            queue["maxapplications"] = apps = choices.between(1, room.apps or 4)
            room = room._replace(apps=apps, user_apps=min(room.user_apps, apps))
        if resources:
            queue["resources"] = resources
        if properties := self._properties():
            queue["properties"] = properties
        return room

    def _limit_users(self, queue: _Yaml, room: _Room) -> _Room:
        choices = self._choices
        if not choices.uses(Feature.USER_LIMITS, 0.4):
            return room
        subjects = [("users", user) for user in choices.some(USERS, 0.3)]
        subjects += (groups := [("groups", group) for group in choices.some(GROUPS, 0.5)])
        subjects += choices.some([("users", "*"), ("groups", "*")] if groups else [("users", "*")], 0.5)
        inside, counts_apps = room, room.user_apps or choices.chance(0.5)
        for kind, name in subjects:
            size = choices.between((room.user_maximum + 2) // 3, room.user_maximum)
            limit: _Yaml = {kind: [name], "maxresources": self._amount(size)}
            inside = inside._replace(user_maximum=min(inside.user_maximum, size))
            if counts_apps:
                limit["maxapplications"] = apps = choices.between(1, room.user_apps or room.apps or 3)
                inside = inside._replace(user_apps=min(inside.user_apps or apps, apps))
            queue.setdefault("limits", []).append(limit)
        return inside

    def _amount(self, size: int) -> _Yaml:
        return (
            {"vcore": size, "memory": f"{size}Gi"}
            if self._choices.uses(Feature.MEMORY, 0.5)
            else {"vcore": size}
        )

    def _properties(self) -> dict[str, str]:
        options = (
            (Feature.SORT_POLICIES, 0.3, "application.sort.policy", ("fair", "fifo")),
            (Feature.SORT_POLICIES, 0.3, "application.sort.priority", ("disabled", "enabled")),
            (Feature.BACKOFF, 0.4, "application.unschedasks.backoff", ("1", "2")),
            (Feature.BACKOFF, 0.3, "application.unschedasks.backoff.delay", ("5s", "1m")),
            (Feature.GUARANTEES, 0.7, "preemption.delay", ("1s", "5s")),
            (Feature.QUOTA_PREEMPTION, 0.8, "quota.preemption.delay", ("1s", "5s", "40s")),
            (Feature.FENCES, 0.2, "preemption.policy", ("fence", "disabled")),
            (Feature.FENCES, 0.2, "priority.policy", ("fence",)),
            (Feature.PRIORITIES, 0.2, "priority.offset", ("-5", "5", "2147483647")),
        )
        choices = self._choices
        return {
            name: choices.pick(values)
            for feature, odds, name, values in options
            if choices.uses(feature, odds)
        }

    def _dynamic_parent(self) -> _Yaml:
        template: _Yaml = {}
        self._limit_queue(template, _Room())
        return {"name": "dyn", "parent": True} | ({"childtemplate": template} if template else {})

    def _rules(self) -> list[_Yaml]:
        choices, parent = self._choices, {"name": "fixed", "value": DYNAMIC_PARENT}
        by_user: _Yaml = {"name": "user", "create": True, "parent": parent}
        if choices.chance(0.3):
            by_user["filter"] = {"type": choices.pick(("allow", "deny")), "groups": [choices.pick(GROUPS)]}
        by_tag = {"name": "tag", "value": "namespace", "create": True, "parent": parent}
        return [{"name": "provided", "create": choices.chance(0.7)}, *choices.some((by_tag, by_user), 0.7)]


def _leaves(path: str, tree: _Tree) -> list[str]:
    return [leaf for name in tree for leaf in _leaves(f"{path}.{name}", tree[name])] or [path]

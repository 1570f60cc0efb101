"""Which queue an application goes to.

Each rule proposes a path. A rule that proposes none, or one that the user cannot use, passes the
application to the next; a path that could never be a queue rejects it at once. Nothing is changed
here: the result lists the dynamic queues that the caller must create or update.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Protocol

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from hindcast.core.config.names import QUEUE_NAME, QUEUE_NAME_RULE, ROOT
from hindcast.core.config.quantities import MAX_RESOURCE_TYPES, check_resource_type, unless_zero
from hindcast.core.model.config import QueueSpec, Rule, Template
from hindcast.core.model.resources import MAX_QUANTITY, Quantities
from hindcast.core.scheduler.acl import Identity, acl_admits, filter_admits
from hindcast.core.text.suggest import quoted

RECOVERY_QUEUE = "root.@recovery@"
DEFAULT_QUEUE = "root.default"
MAX_QUEUE_DEPTH = 50
MAX_QUEUE_PATH_CHARS = 1024  # Postgres must index a path together with each of its ancestors

_WITHOUT_RULES = (Rule("provided"),)


class KnownQueue(Protocol):
    @property
    def spec(self) -> QueueSpec: ...
    @property
    def state(self) -> str: ...


class Placed(Struct, frozen=True):
    path: str
    queues: dict[str, QueueSpec]  # dynamic queues to create or change, parents first


class PlacementRefused(Struct, frozen=True):
    reason: str


class _NoMatch(Exception):
    """The next rule is tried."""


class _Rejected(Exception):
    """No further rule is tried."""


def place(
    rules: tuple[Rule, ...],
    queues: Mapping[str, KnownQueue],
    queue: str,
    user: str,
    groups: tuple[str, ...],
    tags: Mapping[str, str],
) -> Placed | PlacementRefused:
    try:
        return _Placement(queues, queue, Identity(user, groups), tags).run(rules or _WITHOUT_RULES)
    except _Rejected as rejection:
        return PlacementRefused(str(rejection))


def tag_value(tags: Mapping[str, str], name: str) -> str:
    """Application tags ignore the case of their keys. Of keys that differ only so, the least wins."""
    keys = [key for key in tags if key.lower() == name.lower()]
    return tags[min(keys)] if keys else ""


def is_forced(tags: Mapping[str, str]) -> bool:
    return tag_value(tags, "application.create.force") in ("1", "t", "T", "true", "True", "TRUE")


class _Placement(Struct, frozen=True):
    queues: Mapping[str, KnownQueue]
    submitted: str
    who: Identity
    tags: Mapping[str, str]

    def run(self, rules: tuple[Rule, ...]) -> Placed:
        forced, reasons = is_forced(self.tags), []
        for rule in rules:
            try:
                path = self.propose(rule)
                return self.recover() if forced and path == RECOVERY_QUEUE else self.admit(path)
            except _NoMatch as reason:
                reasons.append(f"{rule.name}: {reason}")
        if forced:
            return self.recover()
        if DEFAULT_QUEUE in self.queues:
            try:
                return self.admit(DEFAULT_QUEUE)
            except _NoMatch as reason:
                reasons.append(f"fallback: {reason}")
        raise _Rejected(f"no placement rule matched ({'; '.join(reasons)})")

    def propose(self, rule: Rule) -> str:
        name = self.name_from(rule)
        if not filter_admits(rule.filter, self.who):
            raise _NoMatch(f"its filter excludes {self.who.user}")
        if rule.name == "fixed":
            complete = name.startswith(ROOT)
        else:
            complete = rule.name != "user" and name.startswith(f"{ROOT}.")
            name = name if complete else name.replace(".", "_dot_")
        if not all(map(QUEUE_NAME.fullmatch, name.split("."))):
            raise _Rejected(f"{quoted(name)} cannot name a queue: {QUEUE_NAME_RULE}")
        path = (name if complete else f"{self.parent_from(rule)}.{name}").lower()
        if not rule.create and path not in self.queues:
            raise _NoMatch(f"{path} does not exist")
        return path

    def name_from(self, rule: Rule) -> str:
        if rule.name == "fixed":
            return rule.value
        if rule.name == "user":
            return self.who.user
        if rule.name == "tag" and (value := tag_value(self.tags, rule.value)):
            return value
        if rule.name == "provided" and self.submitted:
            return self.submitted
        raise _NoMatch(f"no tag {rule.value}" if rule.name == "tag" else "no queue was named")

    def parent_from(self, rule: Rule) -> str:
        if rule.parent is None:
            return ROOT
        path = self.propose(rule.parent)
        if not path.startswith(f"{ROOT}."):
            path = f"{ROOT}.{path}"  # as in YuniKorn, even a fixed parent "root" becomes root.root
        if path in self.queues and self.queues[path].spec.leaf:
            raise _Rejected(f"the parent rule gave {path}, which is a leaf")
        return path

    def admit(self, path: str) -> Placed:
        if not path.startswith(f"{ROOT}.") and path != ROOT or path.count(".") > MAX_QUEUE_DEPTH:
            raise _Rejected(f"{quoted(path)} is not a path of at most {MAX_QUEUE_DEPTH} levels below root")
        if len(path) > MAX_QUEUE_PATH_CHARS and path not in self.queues:
            raise _Rejected(f"{quoted(path)} is longer than {MAX_QUEUE_PATH_CHARS:,} characters")
        missing = [level for level in _upwards(path) if level not in self.queues]
        nearest = missing[-1].rpartition(".")[0] if missing else path
        if not missing and not self.queues[path].spec.leaf:
            raise _NoMatch(f"{path} is a parent")
        if not self.may_submit(nearest):
            raise _NoMatch(f"no ACL admits {self.who.user} to {nearest}")
        if missing:
            created = self.create(nearest, missing)
            return Placed(path, created | {path: _with_overrides(created[path], self.tags)})
        if self.queues[path].state == "Draining":
            raise _NoMatch(f"{path} is draining")
        spec = self.queues[path].spec
        changed = _with_overrides(spec, self.tags) if spec.dynamic else spec
        return Placed(path, {} if changed == spec else {path: changed})

    def may_submit(self, path: str) -> bool:
        specs = (self.queues[level].spec for level in _upwards(path))
        return path != RECOVERY_QUEUE and any(
            acl_admits(spec.submit_acl, self.who) or acl_admits(spec.admin_acl, self.who) for spec in specs
        )

    def create(self, parent_path: str, missing: list[str]) -> dict[str, QueueSpec]:
        """`missing` runs from the new leaf upwards."""
        parent, leaf = self.queues[parent_path], missing[0]
        if parent.spec.leaf or parent.state == "Draining":
            why = "a leaf" if parent.spec.leaf else "draining"
            raise _Rejected(f"{leaf} cannot be created: {parent_path} is {why}")
        if any(level.endswith(".@recovery@") for level in missing):
            raise _Rejected(f"{leaf} cannot be created: the name @recovery@ is reserved")
        between = QueueSpec(leaf=False, dynamic=True, template=parent.spec.template)
        return dict.fromkeys(reversed(missing), between) | {leaf: _dynamic_leaf(parent.spec.template)}

    def recover(self) -> Placed:
        if RECOVERY_QUEUE not in self.queues:
            # It takes root's template like any dynamic leaf, but never acts on properties.
            spec = replace(_dynamic_leaf(self.queues[ROOT].spec.template), properties={})
            return Placed(RECOVERY_QUEUE, {RECOVERY_QUEUE: spec})
        if not self.queues[RECOVERY_QUEUE].spec.leaf:
            raise _Rejected(f"{RECOVERY_QUEUE} is a parent")
        return Placed(RECOVERY_QUEUE, {})


def _upwards(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition(".")[0]


def _dynamic_leaf(template: Template | None) -> QueueSpec:
    return QueueSpec(dynamic=True, **msgspec.structs.asdict(template or Template()))


def _with_overrides(spec: QueueSpec, tags: Mapping[str, str]) -> QueueSpec:
    """Applies the quotas that the Kubernetes shim copies from a namespace. Bad values are ignored."""
    applications = tag_value(tags, "namespace.resourcemaxapps")
    if re.fullmatch("[0-9]{1,20}", applications) and 0 < int(applications) <= MAX_QUANTITY:
        spec = replace(spec, max_applications=int(applications))
    maximum = tagged_resource(tag_value(tags, "namespace.resourcequota"))
    guaranteed = tagged_resource(tag_value(tags, "namespace.resourceguaranteed"))
    return replace(spec, max_resources=maximum, guaranteed=guaranteed) if maximum or guaranteed else spec


class _WireQuantity(Struct):
    value: Annotated[int, Meta(ge=0, le=MAX_QUANTITY)] = 0


class _WireResource(Struct):
    resources: Annotated[dict[str, _WireQuantity], Meta(max_length=MAX_RESOURCE_TYPES)] = {}


def tagged_resource(text: str) -> Quantities | None:
    if not text:
        return None
    try:
        wire = msgspec.json.decode(text, type=_WireResource)
        for name in wire.resources:
            check_resource_type(name)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    return unless_zero({name: quantity.value for name, quantity in wire.resources.items()})

"""A partition's queue tree: each queue is checked against those above it and given what it inherits."""

from collections import ChainMap, Counter

from msgspec import Struct

from hindcast.core.config.limits import Allowance, Allowances, Entries, check_limits, read_limits
from hindcast.core.config.names import ACL_NAME, ANYONE, QUEUE_NAME, QUEUE_NAME_RULE, ROOT, split_acl
from hindcast.core.config.properties import inherited, why_ignored
from hindcast.core.config.quantities import excess, tightest, unless_zero
from hindcast.core.config.section import Section
from hindcast.core.model.config import QueueSpec, Template
from hindcast.core.model.resources import Quantities
from hindcast.core.text.suggest import quoted
from hindcast.core.text.yaml_tree import YamlNode

_KEYS = (
    "name",
    "parent",
    "resources",
    "maxapplications",
    "properties",
    "submitacl",
    "adminacl",
    "childtemplate",
    "queues",
    "limits",
)
_RESOURCE_KEYS = ("guaranteed", "max")
_TEMPLATE_KEYS = ("maxapplications", "properties", "resources")


class _Above(Struct, frozen=True):
    """What the ancestors of a queue impose on it and hand to it."""

    max_resources: Quantities
    max_applications: int
    allowances: Allowances
    properties: dict[str, str]
    template: Template | None


class Written(Struct, frozen=True):
    """How a queue was written down. The check of `fixed` rules depends on it."""

    name: str
    marked_parent: bool
    has_children: bool


class QueueTree:
    def __init__(self, partition: Section) -> None:
        self.partition = partition
        self.specs: dict[str, QueueSpec] = {}
        self.written: dict[str, Written] = {}
        top = partition.items("queues")
        if not partition.has("queues"):
            partition.error("has no queues")
        if len(top) == 1 and _name_of(top[0]).lower() == ROOT:
            node = top[0]
        else:
            node = YamlNode(
                {"queues": YamlNode(top, partition.line_of("queues"))}, partition.line_of("queues")
            )
        root = Section(node, ROOT, _KEYS, partition.problems)
        if root.text("name") not in ("", ROOT):
            root.error("the root queue's name must be in lower case", "name")
        self._add(root, ROOT, _Above({}, 0, ChainMap(), {}, None))

    def _add(self, queue: Section, path: str, above: _Above) -> Quantities:
        """Returns what the queue counts for in the sum of its siblings' guarantees."""
        children = queue.items("queues")
        marked_parent = queue.flag("parent") or path == ROOT
        leaf = not children and not marked_parent
        guaranteed, maximum = _resources(queue, path, above)
        applications = _max_applications(queue, above)
        limits = self._root_limits(queue) if path == ROOT else read_limits(queue)
        allowances = check_limits(limits, Allowance(queue.label, maximum, applications), above.allowances)
        template = _template(queue, leaf)
        self.written[path] = Written(queue.text("name") or ROOT, marked_parent, bool(children))
        self.specs[path] = spec = QueueSpec(
            leaf=leaf,
            max_resources=unless_zero(maximum),
            guaranteed=unless_zero(guaranteed),
            max_applications=applications,
            properties=above.properties | _properties(queue),
            submit_acl=_acl(queue, "submitacl"),
            admin_acl=_acl(queue, "adminacl"),
            limits=tuple(limit for _, limit in limits),
            template=None if leaf else template or above.template,
        )
        if not children:
            return guaranteed

        ceiling = tightest(above.max_resources, maximum)
        below = _Above(ceiling, applications, allowances, inherited(spec.properties), spec.template)
        promised = self._add_children(queue, path, children, below)
        for bound, what in ((guaranteed, "its own guarantee"), (ceiling, "the max that applies to it")):
            if over := excess(promised, bound):
                message = f"its children are guaranteed {over[0]} in all, above {what}, {over[1]}"
                queue.error(message, "resources")
                break
        return spec.guaranteed or promised

    def _add_children(
        self, parent: Section, path: str, children: list[YamlNode], above: _Above
    ) -> Quantities:
        promised: Counter[str] = Counter()
        seen: dict[str, str] = {}
        for node in children:
            name = _name_of(node)
            valid = QUEUE_NAME.fullmatch(name)
            label = f"{parent.label}.{name.lower() if valid else quoted(name)}"
            child = Section(node, label, _KEYS, parent.problems)
            if not name:
                if isinstance(node.value, dict):
                    parent.problems.error(node.line, f"{parent.label}: a child queue has no name")
            elif not valid:
                child.error(QUEUE_NAME_RULE + ("; nest it under `queues`" if "." in name else ""), "name")
            elif name.lower() in seen:
                child.error(f"{name!r} repeats its sibling {seen[name.lower()]!r}; case is ignored", "name")
            seen[name.lower()] = name
            promised.update(self._add(child, f"{path}.{name.lower()}", above))
        return promised

    def _root_limits(self, root: Section) -> Entries:
        shared, own = read_limits(self.partition), read_limits(root)
        described = [[(entry.text("limit"), limit) for entry, limit in side] for side in (shared, own)]
        if shared and own and described[0] != described[1]:
            root.error("its limits differ from the partition's; keep one of the two lists", "limits")
        return own or shared


def _name_of(queue: YamlNode) -> str:
    name = queue.value.get("name") if isinstance(queue.value, dict) else None
    return name.value if name and isinstance(name.value, str) else ""


def _resources(queue: Section, path: str, above: _Above) -> tuple[Quantities, Quantities]:
    resources = queue.section("resources", _RESOURCE_KEYS)
    if path == ROOT:
        for key in filter(resources.has, _RESOURCE_KEYS):
            resources.error(f"root is as large as the cluster and takes no {key!r}", key)
        return {}, {}
    guaranteed, maximum = resources.quantities("guaranteed"), resources.quantities("max")
    if over := excess(guaranteed, maximum):
        message = f"guaranteed {over[0]} is above max {over[1]}; lower the guarantee or raise the max"
        resources.error(message, "guaranteed")
    if over := excess(maximum, above.max_resources):
        resources.error(f"max {over[0]} is above an ancestor's max, {over[1]}", "max")
    if maximum and not any(maximum.values()):
        resources.warn("a max of only zeros means unlimited", "max")
    return guaranteed, maximum


def _max_applications(queue: Section, above: _Above) -> int:
    applications, bound = queue.count("maxapplications"), above.max_applications
    if bound and not applications:
        queue.error(f"needs maxapplications from 1 to {bound}, as its parent sets one", "maxapplications")
    elif bound and applications > bound:
        queue.error(f"maxapplications {applications} is above its parent's, {bound}", "maxapplications")
    return applications


def _properties(owner: Section) -> dict[str, str]:
    section = owner.section("properties")
    properties = {key: section.text(key) for key in section.entries}
    for key, value in properties.items():
        if reason := why_ignored(key, value):
            section.warn(reason, key)
    return properties


def _template(queue: Section, leaf: bool) -> Template | None:
    if not queue.has("childtemplate"):
        return None
    section = queue.section("childtemplate", _TEMPLATE_KEYS)
    resources = section.section("resources", _RESOURCE_KEYS)
    applications = section.count("maxapplications")
    properties = {key: value for key, value in _properties(section).items() if value}
    if leaf:
        section.warn("has no effect on a leaf; add `parent: true`")
        return None
    maximum, guaranteed = resources.quantities("max"), resources.quantities("guaranteed")
    if not (applications or properties or maximum or guaranteed):
        return None
    return Template(unless_zero(maximum), unless_zero(guaranteed), applications, properties)


def _acl(queue: Section, key: str) -> str:
    acl = queue.text(key)
    if acl.count(" ") > 1 or len(acl.split()) > 2:
        queue.error(f"{key} {quoted(acl)} may have only one space, between users and groups: 'a,b g,h'", key)
    elif acl.strip() not in ("", ANYONE):
        for kind, names in split_acl(acl).items():
            for name in names:
                if name and names != [ANYONE] and not ACL_NAME[kind].fullmatch(name):
                    queue.warn(f"{key} ignores {quoted(name)}, which is not a valid {kind} name there", key)
    return acl

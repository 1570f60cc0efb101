"""From the text of a file to its partitions."""

import hashlib
import re
from functools import lru_cache

from msgspec import Struct

from hindcast.core.config.problems import ConfigError, Problem, Problems
from hindcast.core.config.queues import QueueTree
from hindcast.core.config.rules import read_rules
from hindcast.core.config.section import Section
from hindcast.core.config.wrapping import MAX_CONFIG_SIZE, TOO_LARGE, unwrap
from hindcast.core.model.config import Config, PartitionConfig, PartitionSpec
from hindcast.core.text.suggest import quoted, unknown
from hindcast.core.text.yaml_tree import YamlError, YamlNode, read_documents

# What YuniKorn uses when it is given an empty configuration.
BUILT_IN_CONFIG = """\
partitions:
- name: default
  placementrules: [{name: tag, value: namespace, create: true}]
  queues: [{name: root, submitacl: '*'}]
"""

# What a scenario gets when it is given none at all.
OPEN_QUEUE_CONFIG = """\
partitions:
- name: default
  queues: [{name: root, submitacl: '*', queues: [{name: default}]}]
"""

YARN_QUEUE_FILE = r"\s*(?=<)(?s:.*?)(?:<allocations\b|<name>\s*yarn\.)"
_NOT_YARN = (
    "this is a YARN configuration, which Hindcast does not read; it takes only YuniKorn's queues.yaml. "
    "A ResourceManager's log can be imported without one"
)

_PARTITION_KEYS = (
    "name",
    "queues",
    "placementrules",
    "limits",
    "preemption",
    "nodesortpolicy",
    "usergroupresolver",
)


class Checked(Struct, frozen=True):
    """Problems are in line order, and their lines are those of the text that was given."""

    text: str  # the queues.yaml itself, out of any wrapping
    config: Config  # empty if there are errors
    errors: list[Problem]
    warnings: list[Problem]


def parse_config(text: str) -> Config:
    """The result is shared between callers, and must not be changed."""
    checked = check_config(text)
    if checked.errors:
        raise ConfigError(checked.errors)
    return checked.config


@lru_cache(maxsize=32)
def check_config(text: str) -> Checked:
    problems, embedded = Problems(), None
    config: Config = {}
    try:
        documents = _documents(text)
        if embedded := unwrap(documents):
            text = embedded.text
            documents = _documents(text)
        if not text.strip():
            problems.warn(1, "the configuration is empty, which selects YuniKorn's built-in one")
        config = _partitions(documents, problems)
    except YamlError as error:
        problems.errors.append(Problem(error.line, error.message))
    except ConfigError as too_many:
        problems.errors = too_many.errors
    errors, warnings = (
        [embedded.locate(p) if embedded else p for p in sorted(dict.fromkeys(found), key=lambda p: p.line)]
        for found in (problems.errors, problems.warnings)
    )
    return Checked(text, {} if errors else config, errors, warnings)


def checksum(text: str) -> str:
    """YuniKorn's fingerprint of a configuration."""
    return hashlib.sha256(re.sub(r"checksum: \w{0,64}", "", text).encode()).hexdigest().upper()


def _documents(text: str) -> list[YamlNode]:
    if len(text) > MAX_CONFIG_SIZE:
        raise YamlError(1, TOO_LARGE)
    if re.match(YARN_QUEUE_FILE, text):
        raise YamlError(1, _NOT_YARN)
    return read_documents(text if text.strip() else BUILT_IN_CONFIG)


def _partitions(documents: list[YamlNode], problems: Problems) -> Config:
    file = Section(
        documents[0] if documents else YamlNode(None, 1), "file", ("partitions", "checksum"), problems
    )
    for ignored in documents[1:]:
        problems.warn(ignored.line, "only the first YAML document is read")
    nodes = file.items("partitions")
    if not nodes and not problems.errors:
        file.error("has no partitions", "partitions")
    config: Config = {}
    seen = set()
    for node in nodes:
        partition = Section(node, "partition", _PARTITION_KEYS, problems)
        name = partition.text("name")
        if name.lower() in ("", "default"):
            name = "default"
        partition.label = f"partition {quoted(name)}"
        if name.lower() in seen:
            partition.error("the name is used twice; case is ignored", "name")
        seen.add(name.lower())
        tree = QueueTree(partition)
        config[name] = PartitionConfig(_partition_spec(partition, tree), tree.specs)
    return config


def _partition_spec(partition: Section, tree: QueueTree) -> PartitionSpec:
    resolver = partition.section("usergroupresolver", ("type",))
    if resolver.text("type") in ("os", "ldap"):
        resolver.warn("Hindcast looks up no groups; it uses those sent with each application", "type")
    preemption = partition.section("preemption", ("enabled", "quotapreemptionenabled"))
    policy = partition.section("nodesortpolicy", ("type", "resourceweights"))
    node_sort = policy.text("type")
    if node_sort not in ("", "fair", "binpacking"):
        policy.error(unknown("type", node_sort, ("fair", "binpacking")), "type")
    section = policy.section("resourceweights")
    weights = {name: section.number(name) for name in section.entries}
    for name, weight in weights.items():
        if weight < 0:
            section.error(f"the weight of {quoted(name)} is negative", name)
    return PartitionSpec(
        node_sort="binpacking" if node_sort == "binpacking" else "fair",
        resource_weights=weights,
        preemption=preemption.flag("enabled", default=True),
        quota_preemption=preemption.flag("quotapreemptionenabled"),
        rules=read_rules(partition, tree.written),
    )

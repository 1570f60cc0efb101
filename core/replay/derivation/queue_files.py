"""Queue configurations for a workload whose placement is already known."""

from collections.abc import Callable, Mapping
from typing import Any

import yaml

from hindcast.core.config import check_config
from hindcast.core.config.quantities import format_quantity
from hindcast.core.model.books import levels
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events.base import DEFAULT_PARTITION
from hindcast.core.text.yaml_tree import YamlNode, read_documents


class _AsWritten(yaml.SafeDumper):
    """Every scalar is text, and stays unquoted: what `y` or `010` means depends on the field."""

    yaml_implicit_resolvers = {
        first: [resolver for resolver in resolvers if resolver[0].endswith(":null")]
        for first, resolvers in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }


def as_placed(config: str) -> str:
    """The same queues and limits, but admitting each application to the queue that it names.

    No source gives the tags that placement rules read, or the groups that access lists do.
    """
    document = _document(config)
    if not document:
        return as_placed(queue_file({}))
    for partition in document["partitions"]:
        partition["placementrules"] = [{"name": "provided", "create": "true"}]
        queues = partition.get("queues") or []
        if len(queues) != 1 or str(queues[0]["name"]).lower() != "root":
            partition["queues"] = queues = [{"name": "root", "queues": queues}]
        queues[0]["submitacl"] = "*"
    return _text(document)


def queue_file(queues: Mapping[str, QueueSpec], partition: str = DEFAULT_PARTITION) -> str:
    """An open configuration with these queues, their ancestors and their quotas."""
    entries: dict[str, dict[str, Any]] = {"root": {"name": "root", "submitacl": "*"}}
    for path in sorted({level for queue in queues for level in levels(queue)} - {"root"}):
        parent, _, name = path.rpartition(".")
        entries[path] = {"name": name, **_limits(queues.get(path, QueueSpec(leaf=False)))}
        entries[parent].pop("parent", None)
        entries[parent].setdefault("queues", []).append(entries[path])
    return _text({"partitions": [{"name": partition, "queues": [entries["root"]]}]})


def pruned(config: str, accept: Callable[[str], bool]) -> None:
    """Offers the configuration without each of its keys and entries in turn. What is accepted stays out."""
    document = _document(config)

    def can_stay_out() -> bool:
        return not check_config(text := _text(document)).errors and accept(text)

    def prune(part: Any) -> None:
        for key in list(part) if isinstance(part, dict) else ():
            value = part.pop(key)
            if key == "name" or not can_stay_out():
                part[key] = value
                prune(value)
        for position in reversed(range(len(part))) if isinstance(part, list) else ():
            value = part.pop(position)
            if not can_stay_out():
                part.insert(position, value)
                prune(value)

    prune(document)


def _limits(spec: QueueSpec) -> dict[str, Any]:
    quotas = {"max": spec.max_resources, "guaranteed": spec.guaranteed}
    fields = {
        "parent": not spec.leaf and "true",
        "maxapplications": spec.max_applications and str(spec.max_applications),
        "resources": {
            kind: {name: format_quantity(name, amount) for name, amount in quota.items()}
            for kind, quota in quotas.items()
            if quota
        },
    }
    return {name: value for name, value in fields.items() if value}


def _document(config: str) -> Any:
    def values(node: YamlNode) -> Any:
        if isinstance(node.value, dict):
            return {key: values(child) for key, child in node.value.items()}
        return list(map(values, node.value)) if isinstance(node.value, list) else node.value

    return next(map(values, read_documents(check_config(config).text)), None)


def _text(document: Any) -> str:
    return yaml.dump(document, Dumper=_AsWritten, sort_keys=False, allow_unicode=True)

"""The configuration, and its placement rules."""

from typing import Any

from hindcast.core.config import check_config, checksum
from hindcast.core.config.names import is_expression
from hindcast.core.config.parser import BUILT_IN_CONFIG
from hindcast.core.config.section import BOOLEANS
from hindcast.core.model.config import Filter, Rule
from hindcast.core.model.state import Partition
from hindcast.core.scheduler.placement import RECOVERY_QUEUE
from hindcast.core.text.yaml_tree import YamlNode, read_documents
from hindcast.core.yunikorn.rest.fields import Json, present

# In JSON, the keys of queues.yaml have their Go spelling. Those not listed only gain a capital.
_GO_NAMES = {
    name.lower(): name
    for name in (
        *("AdminACL", "SubmitACL", "ChildTemplate", "MaxApplications", "MaxResources", "NodeSortPolicy"),
        *("PlacementRules", "QuotaPreemptionEnabled", "ResourceWeights", "UserGroupResolver"),
    )
}
_USERS_OWN_KEYS = ("properties", "guaranteed", "max", "maxresources")
_TYPED_KEYS = ("parent", "create", "enabled", "quotapreemptionenabled", "maxapplications", "resourceweights")


def configuration(text: str, *, go_names: bool) -> Json:
    """The document with its checksum, under the keys of either YuniKorn's JSON or its YAML."""
    documents = read_documents(check_config(text).text) or read_documents(BUILT_IN_CONFIG)
    given: Json = _plain(documents[0], "", go_names)
    return given | {"Checksum" if go_names else "checksum": checksum(text)}


def _plain(node: YamlNode, key: str, go_names: bool) -> Any:
    value = node.value
    if isinstance(value, list):
        return [_plain(item, key, go_names) for item in value]
    if not isinstance(value, dict):
        return _typed(value) if value and key in _TYPED_KEYS else value
    if key in (*_USERS_OWN_KEYS, "resourceweights"):
        return {name: _plain(item, key, go_names) for name, item in value.items()}
    return {
        _GO_NAMES.get(name, name.capitalize()) if go_names else name: _plain(item, name, go_names)
        for name, item in value.items()
    }


def _typed(text: str) -> object:
    import yaml  # most commands read no YAML, and should not wait for it to load

    return BOOLEANS[text] if text in BOOLEANS else yaml.safe_load(text)


def placement_rules(partition: Partition) -> list[Json]:
    recovery = {"name": "recovery", "parameters": {"queue": RECOVERY_QUEUE}}
    return [*map(_rule, partition.spec.rules or (Rule("provided"),)), recovery]


def _rule(rule: Rule) -> Json:
    parameters = {"create": str(rule.create).lower()}
    if rule.name == "tag":
        parameters["tagName"] = rule.value
    elif rule.name == "fixed":
        parameters |= {"queue": rule.value, "qualified": str(rule.value.startswith("root")).lower()}
    return {"name": rule.name, "parameters": parameters} | present(
        filter=rule.filter and _filter(rule.filter), parentRule=rule.parent and _rule(rule.parent)
    )


def _filter(chosen: Filter) -> Json:
    fields: Json = {"type": "deny" if chosen.deny else "allow"}
    for kind, names in (("user", chosen.users), ("group", chosen.groups)):
        fields |= (
            {f"{kind}Exp": names[0]} if is_expression(names) else present(**{f"{kind}List": list(names)})
        )
    return fields

"""Placement rules, checked alone and against the queue tree."""

from typing import Literal

from hindcast.core.config.names import NAME, QUEUE_NAME, QUEUE_NAME_RULE, ROOT, expression, is_expression
from hindcast.core.config.queues import Written
from hindcast.core.config.section import Section
from hindcast.core.model.config import Filter, Rule
from hindcast.core.text.suggest import did_you_mean, quoted, unknown

_KEYS = ("name", "create", "value", "parent", "filter")
_NAMES: tuple[Literal["provided", "user", "tag", "fixed"], ...] = ("provided", "user", "tag", "fixed")


def read_rules(partition: Section, queues: dict[str, Written]) -> tuple[Rule, ...]:
    rules = []
    for number, node in enumerate(partition.items("placementrules"), 1):
        section = Section(node, f"placement rule {number}", _KEYS, partition.problems)
        errors_before = len(partition.problems.errors)
        rules.append(rule := _rule(section))
        if len(partition.problems.errors) == errors_before and (reason := _unreachable(rule, queues)):
            section.error(reason, "value")
    return tuple(rules)


def _rule(section: Section) -> Rule:
    written, value = section.text("name"), section.text("value").lower()
    name = next((name for name in _NAMES if name == written.lower()), None)
    parent = _rule(section.section("parent", _KEYS)) if section.has("parent") else None
    if name is None:
        section.error(unknown("rule name", written, _NAMES), "name")
    elif name in ("fixed", "tag") and not value:
        section.error(f"a {name} rule needs a value")
    elif name == "fixed" and not all(map(QUEUE_NAME.fullmatch, value.split("."))):
        section.error(f"{quoted(value)} is not a queue path; {QUEUE_NAME_RULE}", "value")
    elif name == "fixed" and value.startswith(ROOT) and parent:
        section.error(f"{quoted(value)} starts with 'root', so the rule cannot have a parent", "value")
    return Rule(name or "provided", section.flag("create"), value, parent, _filter(section))


def _filter(rule: Section) -> Filter | None:
    if not rule.has("filter"):
        return None
    section = rule.section("filter", ("type", "users", "groups"))
    action = section.text("type")
    if action.lower() not in ("", "allow", "deny"):
        section.error(unknown("type", action, ("allow", "deny")), "type")
    elif action.lower() == "deny" != action:
        section.warn(f"type {action!r} allows; only lower-case 'deny' denies", "type")
    return Filter(action == "deny", _filter_list(section, "user"), _filter_list(section, "group"))


def _filter_list(section: Section, kind: str) -> tuple[str, ...]:
    key = f"{kind}s"
    entries = section.texts(key)
    malformed = [entry for entry in entries if not NAME[kind].fullmatch(entry)]
    if len(entries) > 1:
        for entry in malformed:
            section.warn(f"ignores {quoted(entry)}: not a {kind} name, and an expression must be alone", key)
    elif malformed and not (is_expression(entries) and expression(entries[0])):
        section.error(f"{quoted(entries[0])} is neither a {kind} name nor a Go regular expression", key)
    return entries


def fixed_path(rule: Rule) -> tuple[str, bool]:
    """The path that a chain's leading fixed rules spell, and whether other rules add to it."""
    path, continues = fixed_path(rule.parent) if rule.parent else ("", False)
    if continues or rule.name != "fixed":
        return path, True
    return rule.value if rule.value.startswith(ROOT) else f"{path or ROOT}.{rule.value}", False


def _unreachable(rule: Rule, queues: dict[str, Written]) -> str:
    """Why the rule's fixed path cannot take applications; empty if it can."""
    path, continues = fixed_path(rule)
    if not path:
        return ""
    walked = ""
    for name in path.split("."):
        if walked and not (queues[walked].has_children or queues[walked].marked_parent):
            return f"{quoted(path)} would lie beneath the leaf {walked}"
        walked = f"{walked}.{name}" if walked else name
        if walked in queues and queues[walked].name == name:
            continue
        if rule.create:
            return ""
        if walked in queues:
            return f"YuniKorn finds {walked} here only if the queue's name is written in lower case"
        advice = did_you_mean(path, queues, cutoff=0.8) or "; add it, or set `create: true`"
        return f"the queue {quoted(path)} does not exist{advice}"
    if continues and not queues[path].marked_parent:
        return f"{path} needs `parent: true`, because the rule places queues beneath it"
    if not continues and queues[path].marked_parent:
        return f"{path} is a parent, and applications run only in leaves"
    return ""

"""Typed access to one mapping of the file. A bad value is reported and read as absent."""

import re
from collections.abc import Sequence

from hindcast.core.config.problems import Problems
from hindcast.core.config.quantities import MAX_RESOURCE_TYPES, check_resource_type, parse_quantity
from hindcast.core.model.resources import MAX_QUANTITY, Quantities
from hindcast.core.text.suggest import quoted, unknown
from hindcast.core.text.yaml_tree import YamlNode

BOOLEANS = {
    spelling(word): value
    for value, words in ((True, "true yes y on"), (False, "false no n off"))
    for word in words.split()
    for spelling in (str.lower, str.title, str.upper)
}


class Section:
    def __init__(self, node: YamlNode, label: str, keys: Sequence[str] | None, problems: Problems) -> None:
        """`label` opens each message about the section. With `keys` None, any key is allowed."""
        self.line, self.label, self.problems = node.line, label, problems
        self.entries = node.value if isinstance(node.value, dict) else {}
        if node.value is not None and not isinstance(node.value, dict):
            self.error(f"expected keys and values, not {_describe(node)}")
        for key in self.entries:
            if keys is not None and key not in keys:
                self.error(unknown("key", key, keys), key)

    def line_of(self, key: str) -> int:
        return self.entries[key].line if key in self.entries else self.line

    def error(self, message: str, key: str = "") -> None:
        self.problems.error(self.line_of(key), f"{self.label}: {message}")

    def warn(self, message: str, key: str = "") -> None:
        self.problems.warn(self.line_of(key), f"{self.label}: {message}")

    def has(self, key: str) -> bool:
        return key in self.entries and self.entries[key].value is not None

    def section(self, key: str, keys: Sequence[str] | None = None) -> "Section":
        node = self.entries.get(key) or YamlNode(None, self.line)
        return Section(node, f"{self.label} {key}", keys, self.problems)

    def items(self, key: str) -> list[YamlNode]:
        if not self.has(key):
            return []
        items = self.entries[key].value
        if isinstance(items, list):
            return [item for item in items if item.value is not None]
        self._expected(key, "a list, each entry starting with '- '")
        return []

    def text(self, key: str) -> str:
        return self._text(self.entries[key], key) if key in self.entries else ""

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self._text(item, key) for item in self.items(key))

    def flag(self, key: str, default: bool = False) -> bool:
        if not self.has(key):
            return default
        node = self.entries[key]
        word = node.value if isinstance(node.value, str) else ""
        # YuniKorn's parser takes a quoted "yes" for a boolean, but not a quoted "true".
        if word in BOOLEANS and (node.plain or word.lower() not in ("true", "false")):
            return BOOLEANS[word]
        self._expected(key, "true or false, without quotes")
        return default

    def count(self, key: str) -> int:
        digits = self._unquoted(key).replace("_", "").removeprefix("+").removesuffix(".0")
        if re.fullmatch("0[0-7]{1,21}", digits):
            return int(digits, 8)
        if re.fullmatch("[0-9]{1,20}", digits) and int(digits) < 2**64:
            return min(int(digits), MAX_QUANTITY)  # SQL has no unsigned type
        if self.has(key):
            self._expected(key, "a whole number, 0 or more, without quotes")
        return 0

    def number(self, key: str) -> float:
        digits = self._unquoted(key)
        if re.fullmatch(r"[+-]?([0-9]{1,30}(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?", digits):
            return float(digits)
        if self.has(key):
            self._expected(key, "a number, without quotes")
        return 0.0

    def quantities(self, key: str) -> Quantities:
        if not self.has(key):
            return {}
        section, quantities = self.section(key), {}
        if len(section.entries) > MAX_RESOURCE_TYPES:
            section.error(f"more than {MAX_RESOURCE_TYPES} resource types")
        for name, node in section.entries.items():
            try:
                check_resource_type(name)
                if isinstance(node.value, list | dict):
                    section._expected(name, "a quantity")
                else:
                    quantities[name] = parse_quantity(name, node.value or "")
            except ValueError as error:
                section.error(f"{quoted(name)}: {error}", name)
            if name in ("cpu", "vcores"):
                section.warn(f"{name!r} does not limit processors; YuniKorn calls them 'vcore'", name)
        return quantities

    def _unquoted(self, key: str) -> str:
        node = self.entries.get(key)
        return node.value if node and node.plain and isinstance(node.value, str) else ""

    def _text(self, node: YamlNode, key: str) -> str:
        if isinstance(node.value, list | dict):
            self.error(f"{quoted(key)} takes text, not {_describe(node)}", key)
            return ""
        if "\0" in key or "\0" in (node.value or ""):
            self.error(f"{quoted(key)} holds a NUL character", key)
        return node.value or ""

    def _expected(self, key: str, expected: str) -> None:
        self.error(f"{quoted(key)} must be {expected}; found {_describe(self.entries[key])}", key)


def _describe(node: YamlNode) -> str:
    if isinstance(node.value, str):
        return quoted(node.value)
    return "a list" if isinstance(node.value, list) else "keys and values"

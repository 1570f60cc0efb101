"""YAML as a tree that remembers its lines, refused early when it is too deep or its aliases too many.

Scalars stay text, because what `y` or `010` means depends on the field. The syntax is libyaml's,
from which YuniKorn's parser is derived.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.text.input_limits import MAX_NESTING
from hindcast.core.text.suggest import quoted

MAX_ALIASED_NODES = 200_000

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


class YamlNode(Struct, frozen=True):
    value: "str | list[YamlNode] | dict[str, YamlNode] | None"
    line: int  # of its key, where it has one
    plain: bool = False  # an unquoted scalar, which may stand for a number or a boolean
    text_line: int = 0  # where a `|` block begins; no other style keeps the lines of its text
    size: int = 1
    height: int = 0


class YamlError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(line, message)
        self.line, self.message = line, message


def read_documents(text: str) -> list[YamlNode]:
    """The documents that are not empty."""
    import yaml  # most commands read no YAML, and should not wait for it to load

    try:
        return list(_Composer(yaml.parse(text, yaml.CBaseLoader)).documents())
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise YamlError(line, f"not valid YAML: {error.reason}") from None
    except UnicodeEncodeError as error:
        raise YamlError(text.count("\n", 0, error.start) + 1, "not valid Unicode") from None


def _syntax_error(error: Any, text: str) -> YamlError:
    lines = text.splitlines() or [""]
    line = min(error.problem_mark.line + 1, len(lines))
    message = f"not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 < line:
        message += f" {error.context} that starts {line - error.context_mark.line - 1} line(s) above"
    content = lines[line - 1]
    indent = content[: len(content) - len(content.lstrip())]
    if indent.strip(" "):
        message += f"; indent with plain spaces, not {indent.strip(' ')[0]!r}"
    elif "\u00a0" in "".join(lines[max(line - 2, 0) : line]):
        message += "; there is a no-break space on this line or the one above"
    elif "alias" in (error.context or ""):
        message += "; put quotes around a value that starts with *"
    else:
        message += f"; the line is {quoted(content.strip())}"
    return YamlError(line, message)


class _Composer:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = ((type(event).__name__, event) for event in events)
        self.anchors: dict[str, YamlNode] = {}
        self.aliased = 0

    def documents(self) -> Iterator[YamlNode]:
        for kind, _ in self.events:
            if kind == "DocumentStartEvent":
                node = self.node(*next(self.events), depth=0)
                if node.value is not None:
                    yield node

    def node(self, kind: str, event: Any, depth: int, key_line: int = 0) -> YamlNode:
        line = key_line or event.start_mark.line + 1
        if kind == "AliasEvent":
            return self.alias(event.anchor, line, depth)
        if kind == "ScalarEvent":
            plain = not event.style and event.tag != "tag:yaml.org,2002:str"
            value = None if plain and event.value in _NULLS else event.value
            node = YamlNode(value, line, plain, event.start_mark.line + 2 if event.style == "|" else 0)
        else:
            _check_depth(depth + 1, line)
            node = self.sequence(line, depth) if kind == "SequenceStartEvent" else self.mapping(line, depth)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def alias(self, anchor: str, line: int, depth: int) -> YamlNode:
        if anchor not in self.anchors:
            raise YamlError(line, f"the alias {quoted(anchor)} has no complete anchor before it")
        node = self.anchors[anchor]
        self.aliased += node.size
        if self.aliased > MAX_ALIASED_NODES:
            raise YamlError(line, f"aliases expand to more than {MAX_ALIASED_NODES:,} values")
        _check_depth(depth + node.height, line)
        return replace(node, line=line)

    def sequence(self, line: int, depth: int) -> YamlNode:
        items = []
        while (entry := next(self.events))[0] != "SequenceEndEvent":
            items.append(self.node(*entry, depth + 1))
        return _collection(items, items, line)

    def mapping(self, line: int, depth: int) -> YamlNode:
        entries: dict[str, YamlNode] = {}
        while (entry := next(self.events))[0] != "MappingEndEvent":
            key = self.node(*entry, depth + 1)
            if not isinstance(key.value, str):
                raise YamlError(key.line, "a key must be text; if this is a {{ template }}, render it first")
            if key.value in entries:
                raise YamlError(key.line, f"the key {quoted(key.value)} is repeated")
            entries[key.value] = self.node(*next(self.events), depth + 1, key.line)
        if merge := entries.pop("<<", None):
            for source in merge.value if isinstance(merge.value, list) else [merge]:
                if not isinstance(source.value, dict):
                    raise YamlError(merge.line, "<< merges only mappings")
                entries = source.value | entries
        return _collection(entries, list(entries.values()), line)


def _collection(value: list[YamlNode] | dict[str, YamlNode], children: list[YamlNode], line: int) -> YamlNode:
    height = 1 + max((child.height for child in children), default=0)
    return YamlNode(value, line, size=1 + sum(child.size for child in children), height=height)


def _check_depth(depth: int, line: int) -> None:
    if depth > MAX_NESTING:
        raise YamlError(line, f"nested more than {MAX_NESTING} levels deep")

"""Finding queues.yaml inside Kubernetes manifests and Helm values."""

import base64
import zlib
from collections.abc import Iterator

from msgspec import Struct

from hindcast.core.config.problems import Problem
from hindcast.core.text.suggest import did_you_mean, quoted
from hindcast.core.text.yaml_tree import YamlError, YamlNode, read_documents

MAX_CONFIG_SIZE = 4 * 2**20  # a ConfigMap holds 1 MiB, perhaps compressed
TOO_LARGE = f"the configuration is larger than {MAX_CONFIG_SIZE // 2**20} MiB"

CONFIG_MAP_NAMES = ("yunikorn-defaults", "yunikorn-configs")  # the later overrides
_WRAPPER_KEYS = frozenset({"kind", "data", "binaryData", "yunikornDefaults", "configuration", "queues.yaml"})


class Embedded(Struct, frozen=True):
    """The text of a queues.yaml, and the value of the user's file that holds it."""

    text: str
    holder: YamlNode

    def locate(self, problem: Problem) -> Problem:
        if self.holder.text_line:
            return Problem(self.holder.text_line + problem.line - 1, problem.message)
        return Problem(self.holder.line, f"line {problem.line} of the embedded text: {problem.message}")


def unwrap(documents: list[YamlNode]) -> Embedded | None:
    """None if the file is a plain queues.yaml."""
    tops = [_entries(document) for document in documents]
    if any("partitions" in top for top in tops):
        return None
    if not any(_precedence(top) >= 0 for top in _flatten(tops)):
        tops = _nested_values(documents) or tops
    if all(_WRAPPER_KEYS.isdisjoint(top) for top in tops):
        return None
    settings: dict[str, tuple[YamlNode, bool]] = {}  # with whether the value is compressed
    for top in sorted(_scheduler_manifests(tops), key=_precedence):
        if "configuration" in top:
            settings["queues.yaml"] = top["configuration"], False
        for entries in (top, _entries(top.get("yunikornDefaults")), _entries(top.get("data"))):
            settings |= {key: (node, False) for key, node in entries.items()}
        for key, node in _entries(top.get("binaryData")).items():
            if key.endswith(".gz"):
                settings[key.removesuffix(".gz")] = node, True

    group = _text(settings["service.policyGroup"][0]) if "service.policyGroup" in settings else ""
    key = f"{group or 'queues'}.yaml"
    if key not in settings:
        advice = did_you_mean(key, settings, cutoff=0.75)
        if not settings:
            advice = "; no document here has the kind 'ConfigMap'"
        raise YamlError(documents[0].line, f"found neither 'partitions' nor an entry {quoted(key)}{advice}")
    node, compressed = settings[key]
    if isinstance(node.value, list | dict):
        raise YamlError(node.line, f"{quoted(key)} must hold text; put | after its colon")
    return Embedded(_inflate(node), YamlNode(None, node.line)) if compressed else Embedded(_text(node), node)


def _nested_values(documents: list[YamlNode]) -> list[dict[str, YamlNode]]:
    """The chart's values under other keys, as an umbrella chart, Flux, Argo CD or helmfile keeps them."""
    found = {_text(node): (node, values) for document in documents for node, values in _find_values(document)}
    if len(found) > 1:
        lines = ", ".join(str(node.line) for node, _ in found.values())
        problem = f"there are different queue configurations at lines {lines}; give a file with only one"
        raise YamlError(documents[0].line, problem)
    return [values for _, values in found.values()]


def _find_values(node: YamlNode) -> Iterator[tuple[YamlNode, dict[str, YamlNode]]]:
    """Each set of values that has queues, after the text of those."""
    if isinstance(node.value, str):
        if node.text_line and "yunikornDefaults:" in node.value:  # values that are themselves held as text
            for document in read_documents("\n" * (node.text_line - 1) + node.value):
                yield from _find_values(document)
        return
    entries = _entries(node)
    settings = _entries(entries.get("yunikornDefaults"))
    if queues := settings.get(f"{_text(settings.get('service.policyGroup')) or 'queues'}.yaml"):
        yield queues, entries
    elif "partitions:" in _text(entries.get("configuration")):
        yield entries["configuration"], entries
    else:
        for child in node.value if isinstance(node.value, list) else entries.values():
            yield from _find_values(child)


def _scheduler_manifests(tops: list[dict[str, YamlNode]]) -> list[dict[str, YamlNode]]:
    """The ConfigMaps that YuniKorn reads; failing those, any ConfigMap or values file."""
    candidates = [top for top in _flatten(tops) if _text(top.get("kind")) in ("", "ConfigMap")]
    return [top for top in candidates if _precedence(top) >= 0] or candidates


def _flatten(tops: list[dict[str, YamlNode]]) -> Iterator[dict[str, YamlNode]]:
    for top in tops:
        items = top["items"].value if "items" in top else None
        yield from map(_entries, items) if isinstance(items, list) else [top]


def _precedence(top: dict[str, YamlNode]) -> int:
    if "yunikornDefaults" in top:
        return 0
    name = _text(_entries(top.get("metadata")).get("name"))
    return CONFIG_MAP_NAMES.index(name) if name in CONFIG_MAP_NAMES else -1


def _inflate(node: YamlNode) -> str:
    inflater = zlib.decompressobj(wbits=31)
    try:
        content = inflater.decompress(base64.b64decode(_text(node)), MAX_CONFIG_SIZE + 1)
        if len(content) > MAX_CONFIG_SIZE:
            raise YamlError(node.line, TOO_LARGE)
        if not inflater.eof:
            raise ValueError("it ends early")
        return content.decode()
    except (ValueError, zlib.error) as error:
        raise YamlError(node.line, f"binaryData must be base64 of gzipped text: {error}") from None


def _entries(node: YamlNode | None) -> dict[str, YamlNode]:
    return node.value if node and isinstance(node.value, dict) else {}


def _text(node: YamlNode | None) -> str:
    return node.value if node and isinstance(node.value, str) else ""

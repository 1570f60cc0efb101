"""YuniKorn's ConfigMaps, which give its queue configuration: among the files of an import, or as they change."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from hindcast.core.config import check_config
from hindcast.core.config.parser import BUILT_IN_CONFIG
from hindcast.core.config.wrapping import CONFIG_MAP_NAMES
from hindcast.core.importers.kubernetes.cluster_events import SawConfig
from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.source_format import DocumentFormat
from hindcast.core.importers.wrappers.documents import Document, Outline
from hindcast.core.kubernetes.objects import ConfigMapObject


def keep_config_map(document: Document, item: Any) -> bool:
    """Set it aside if it is one of YuniKorn's. A list may hold any number of other programs'."""
    if not isinstance(item, dict) or item.get("kind", "ConfigMap") != "ConfigMap":
        return False
    parts = {key: item[key] for key in ("metadata", "data", "binaryData") if isinstance(item.get(key), dict)}
    has_queues = "queues.yaml" in parts.get("data", ()) or "queues.yaml.gz" in parts.get("binaryData", ())
    if not has_queues and parts.get("metadata", {}).get("name") not in CONFIG_MAP_NAMES:
        return False
    document.config_maps.append(parts)
    return True


def queues_of(config_maps: list[dict[str, Any]]) -> str:
    """The queues.yaml that they give together. Raises ValueError with the cause."""
    named: dict[str, dict[str, Any]] = {}
    for found in config_maps:
        name = str(found.get("metadata", {}).get("name"))
        settings: dict[str, Any] = {key: found[key] for key in ("data", "binaryData") if key in found}
        if named.setdefault(name, settings) != settings:
            raise ValueError(f"there are different versions of {name}; choose one with --config")
    manifests = [{"kind": "ConfigMap", "metadata": {"name": name}, **named[name]} for name in named]
    checked = check_config(msgspec.json.encode({"kind": "List", "items": manifests}).decode())
    if checked.errors:
        raise ValueError(checked.errors[0].message)
    return checked.text


def saw_config_maps(
    at_ns: int, origin: str, maps: Sequence[ConfigMapObject], before: str | None
) -> SawConfig | None:
    """None if the queues are as `before`, or have never been configured. Raises ValueError, as `queues_of`."""
    maps = sorted(maps, key=lambda each: CONFIG_MAP_NAMES.index(each.metadata.name))
    settings = {key: value for each in maps for key, value in each.data.items()}
    key = f"{settings.get('service.policyGroup') or 'queues'}.yaml"
    if key in settings or any(f"{key}.gz" in each.binary_data for each in maps):
        config = queues_of(msgspec.to_builtins(maps))
    elif before is None:
        return None
    else:
        config = BUILT_IN_CONFIG
    if config == before:
        return None
    awaits_restart = before is not None and settings.get("service.enableConfigHotRefresh") == "false"
    return SawConfig(at_ns, origin, f"the ConfigMaps' {key} was written", config, awaits_restart)


class ConfigMaps(DocumentFormat):
    """One, or several manifests in one file."""

    id = "configmap"
    title = "YuniKorn's ConfigMap"
    from_scheduler = False
    rank = 0
    path = ""

    def recognises(self, outline: Outline) -> bool:
        return "ConfigMap" in outline.values("kind") or outline.has("data.queues.yaml")

    def read(self, document: Document) -> Iterator[SourceEvent]:
        for item in document.values(self.path):
            is_kept = keep_config_map(document, item)
            document.tally.used += is_kept
            document.tally.ignored += not is_kept
        yield from ()


class ConfigMapList(ConfigMaps):
    id = "configmap-list"
    path = "items.item"

    def recognises(self, outline: Outline) -> bool:
        return "ConfigMap" in outline.values("items.item.kind") or "ConfigMapList" in outline.values("kind")

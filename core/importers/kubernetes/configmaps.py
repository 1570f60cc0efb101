"""The queue configuration that YuniKorn takes from its ConfigMaps, as they change."""

from collections.abc import Sequence

import msgspec

from hindcast.core.config import ConfigError, check_config
from hindcast.core.config.parser import BUILT_IN_CONFIG
from hindcast.core.importers.kubernetes.cluster_events import SawConfig
from hindcast.core.kubernetes.objects import ConfigMapObject

QUEUE_CONFIGMAPS = ("yunikorn-defaults", "yunikorn-configs")  # the later one's keys win


def saw_configmaps(
    at_ns: int, origin: str, maps: Sequence[ConfigMapObject], before: str | None
) -> SawConfig | None:
    """None if it is as `before`, or if nothing has been configured so far.

    Raises `ConfigError` for a configuration that YuniKorn would refuse, which changes nothing.
    """
    maps = sorted(maps, key=lambda each: QUEUE_CONFIGMAPS.index(each.metadata.name))
    settings = {key: value for each in maps for key, value in each.data.items()}
    key = f"{settings.get('service.policyGroup') or 'queues'}.yaml"
    if key in settings or any(f"{key}.gz" in each.binary_data for each in maps):
        items = [{"kind": "ConfigMap", **msgspec.to_builtins(each)} for each in maps]
        checked = check_config(msgspec.json.encode({"kind": "List", "items": items}).decode())
        if checked.errors:
            raise ConfigError(checked.errors, key)
        config = checked.text
    elif before is None:
        return None
    else:
        config = BUILT_IN_CONFIG
    if config == before:
        return None
    awaits_restart = before is not None and settings.get("service.enableConfigHotRefresh") == "false"
    return SawConfig(at_ns, origin, f"the ConfigMaps' {key} was written", config, awaits_restart)

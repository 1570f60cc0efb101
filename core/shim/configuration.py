"""The queues and the shim's own settings, from YuniKorn's two ConfigMaps."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from hindcast.core.config import check_config
from hindcast.core.config.parser import BUILT_IN_CONFIG
from hindcast.core.config.wrapping import CONFIG_MAP_NAMES
from hindcast.core.errors import InputError
from hindcast.core.kubernetes.objects import ConfigMapObject
from hindcast.core.model.events.base import DEFAULT_PARTITION

PAUSE_IMAGE = "registry.k8s.io/pause:3.7"

_IDENTITY_KEYS = {
    "runAsUser": "service.placeholderRunAsUser",
    "runAsGroup": "service.placeholderRunAsGroup",
    "fsGroup": "service.placeholderFsGroup",
}


class ShimConfig(Struct, frozen=True):
    queues: str = BUILT_IN_CONFIG
    reloads: bool = True
    gangs: bool = True
    unique_app_ids: bool = False
    placeholder_image: str = PAUSE_IMAGE
    placeholder_identity: dict[str, int] = {}  # fields of its security context


def read_config_maps(objects: Iterable[ConfigMapObject]) -> ShimConfig:
    """Raises InputError if the queues are not valid."""
    by_name = {each.metadata.name: each for each in objects}
    maps = [by_name[name] for name in CONFIG_MAP_NAMES if name in by_name]
    settings = {key: value.strip() for each in maps for key, value in each.data.items()}
    identity = {name: settings.get(key, "") for name, key in _IDENTITY_KEYS.items()}
    return ShimConfig(
        _queues(maps, f"{settings.get('service.policyGroup') or 'queues'}.yaml"),
        reloads=_flag(settings.get("service.enableConfigHotRefresh"), True),
        gangs=not _flag(settings.get("service.disableGangScheduling"), False),
        unique_app_ids=_flag(settings.get("admissionController.filtering.generateUniqueAppId"), False),
        placeholder_image=settings.get("service.placeholderImage") or PAUSE_IMAGE,
        placeholder_identity={name: int(n) for name, n in identity.items() if n.isdecimal() and len(n) < 11},
    )


def _queues(maps: list[ConfigMapObject], key: str) -> str:
    for each in reversed(maps):
        if (packed := each.binary_data.get(f"{key}.gz")) is not None:
            wrapped = {"kind": "ConfigMap", "binaryData": {"queues.yaml.gz": packed}}
            text = msgspec.json.encode(wrapped).decode()
        elif key in each.data:
            text = each.data[key]
        else:
            continue
        checked, where = check_config(text), f"{key} in the ConfigMap {each.metadata.name}"
        if checked.errors:
            raise InputError(f"{where}, line {checked.errors[0].line}: {checked.errors[0].message}")
        if DEFAULT_PARTITION not in checked.config:
            raise InputError(f"{where} has no partition named {DEFAULT_PARTITION}, where all pods go")
        return checked.text if checked.text.strip() else BUILT_IN_CONFIG
    return BUILT_IN_CONFIG


def _flag(text: str | None, default: bool) -> bool:
    return {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}.get(
        (text or "").lower(), default
    )

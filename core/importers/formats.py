"""Every format that can be imported. To add one, subclass a kind in `source_format.py` and list it here."""

from hindcast.core.importers.kubernetes.config_maps import ConfigMapList, ConfigMaps
from hindcast.core.importers.kubernetes.formats import (
    AuditLog,
    KubernetesEventList,
    NodeList,
    PodList,
    WatchStream,
)
from hindcast.core.importers.source_format import SourceFormat
from hindcast.core.importers.yarn.formats import ResourceManagerLog
from hindcast.core.importers.yunikorn.formats import (
    ClustersReply,
    ConsoleLog,
    EventBatch,
    EventStream,
    HealthCheckReply,
    StateDump,
    UsageReply,
)

# A file is of the first format that recognises it.
FORMATS: tuple[SourceFormat, ...] = (
    ConsoleLog(),
    EventBatch(),
    EventStream(),
    StateDump(),
    UsageReply(),
    HealthCheckReply(),
    ClustersReply(),
    NodeList(),
    PodList(),
    KubernetesEventList(),
    AuditLog(),
    WatchStream(),
    ConfigMapList(),
    ConfigMaps(),
    ResourceManagerLog(),
)

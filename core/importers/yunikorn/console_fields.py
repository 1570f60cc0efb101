"""The fields of the core's console lines, and the table of the lines that are read."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct, defstruct
from msgspec.json import Decoder

from hindcast.core.importers.source_events import Place, SourceEvent
from hindcast.core.model.resources import Quantities

_JSON_NAMES = {
    "app": "appID",
    "application": "applicationID",
    "gang": "AppID",
    "reserving_app": "app",
    "key": "allocationKey",
    "recovered_key": "allocKey",
    "id_1_4": "allocationId",
    "id_1_5": "allocationID",
    "recovered_id_1_4": "allocationUid",
    "refused_key": "askKey",
    "node_id": "nodeID",
    "target": "targetNode",
    "real_node": "allocation nodeID",
    "size": "allocatedResource",
    "pending": "pendingDelta",
    "updated": "updatedResources",
    "requested": "requested resource",
    "placeholder_size": "placeholder resource",
    "placeholder_key": "placeholderKey",
    "placeholder_id": "placeholderID",
    "released_key": "placeholder released allocationKey",
    "released_1_4": "placeholder released uuid",
    "released_1_5": "placeholder released allocationID",
    "real_key": "replacement allocationKey",
    "real_1_4": "replacement allocationId",
    "real_1_5": "replacement allocationID",
    "replacement_node": "replacement nodeID",
    "termination": "terminationType",
    "placed_queue": "placed queue",
    "queue_name": "queueName",
    "partition_name": "partitionName",
    "total": "partitionResource",
    "total_before": "current max",
    "victim": "victimAllocationKey",
    "victim_app": "victimApplicationID",
    "preemptor": "askAllocationKey",
    "style": "gang scheduling style",
    "status": "app status",
}


class Fields(Struct, kw_only=True, gc=False, rename=_JSON_NAMES):
    """The fields of the lines that every pod causes."""

    app: str = ""
    key: str = ""
    id_1_4: str = ""
    id_1_5: str = ""
    uuid: str = ""
    ask: str = ""
    user: str = ""
    node_id: str = ""
    target: str = ""
    size: str = ""
    pending: str = ""
    placeholder: bool | None = None
    termination: str = ""
    destination: str = ""


class RareFields(Fields, kw_only=True, gc=False):
    application: str = ""
    gang: str = ""
    reserving_app: str = ""
    alloc: str = ""
    allocation: str = ""
    recovered_key: str = ""
    recovered_id_1_4: str = ""
    refused_key: str = ""
    node: str = ""
    real_node: str = ""
    updated: str = ""
    requested: str = ""
    placeholder_size: str = ""
    placeholder_key: str = ""
    placeholder_id: str = ""
    released_key: str = ""
    released_1_4: str = ""
    released_1_5: str = ""
    real_key: str = ""
    real_1_4: str = ""
    real_1_5: str = ""
    replacement_node: str = ""
    placed_queue: str = ""
    queue: str = ""
    queue_name: str = ""
    partition_name: str = ""
    total: str = ""
    total_before: str = ""
    victim: str = ""
    victim_app: str = ""
    preemptor: str = ""
    style: str = ""
    status: str = ""
    error: str = ""
    name: str = ""
    description: str = ""
    message: str = ""


class Context:
    """What one line leaves for a later one."""

    def __init__(self) -> None:
        self.request = ("", "", "")  # the release being handled: application, key, termination
        self.confirmed = ""  # the key whose release or swap an earlier line has reported
        self.total: Quantities | None = None  # the partition's capacity


Reader = Callable[[Place, Any, Context], SourceEvent | None]


class ConsoleMessage(NamedTuple):
    decode: Callable[[str], Any]
    read: Reader
    explains: bool  # it changes no book, so a damaged line of this kind is no hole


MESSAGES: dict[str, ConsoleMessage] = {}


def reads(required: str, *messages: str, explains: bool = False) -> Callable[[Reader], Reader]:
    """Register a reader. Its argument `f` gets the line's fields, which must include `required`."""

    def register(reader: Reader) -> Reader:
        fields = [(name, str) for name in required.split()]
        shape = reader.__annotations__["f"]
        strict = defstruct(shape.__name__, fields, bases=(shape,), kw_only=True, gc=False)
        MESSAGES.update(dict.fromkeys(messages, ConsoleMessage(Decoder(strict).decode, reader, explains)))
        return reader

    return register

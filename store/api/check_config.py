"""Validating a queue configuration file."""

from msgspec import Struct

from hindcast.core import config
from hindcast.core.config.problems import Problem
from hindcast.core.errors import InputError
from hindcast.core.model.resources import Quantities
from hindcast.store.files.reading import FilePath, display_name, read_text


class CheckedQueue(Struct, frozen=True):
    partition: str
    queue: str
    leaf: bool
    guaranteed_resources: Quantities | None
    max_resources: Quantities | None
    max_applications: int
    properties: dict[str, str]


class CheckedConfig(Struct, frozen=True):
    queues: list[CheckedQueue]  # none if there are errors
    errors: list[Problem]
    warnings: list[Problem]


def check_config(file: FilePath) -> CheckedConfig:
    """Every error in a queues.yaml, plain or wrapped, and what YuniKorn would silently ignore.

    An invalid file is a result, not an exception.
    """
    try:
        checked = config.check_config(read_text(file))
    except InputError as unreadable:
        return CheckedConfig([], [Problem(0, str(unreadable).removeprefix(f"{display_name(file)}: "))], [])
    queues = [
        CheckedQueue(name, path, q.leaf, q.guaranteed, q.max_resources, q.max_applications, q.properties)
        for name, partition in checked.config.items()
        for path, q in partition.queues.items()
    ]
    return CheckedConfig(queues, checked.errors, checked.warnings)

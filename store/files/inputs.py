"""Reading queue configurations and scenarios."""

from collections.abc import Iterable

from hindcast.core.config import ConfigError, check_config
from hindcast.core.errors import InputError
from hindcast.core.workloads.scenario import reader
from hindcast.core.workloads.scenario.reader import Scenario
from hindcast.store.files.reading import FilePath, display_name, read_lines, read_text


def read_config(path: FilePath) -> str:
    """The validated text of a queues.yaml, out of any ConfigMap or Helm values that hold it."""
    checked = check_config(read_text(path))
    if checked.errors:
        raise ConfigError(checked.errors, display_name(path))
    return checked.text


def read_scenario(path: FilePath, *, start_ns: int = 0, resource_types: Iterable[str] = ()) -> Scenario:
    """Checks the whole file before it returns. The file is read once, so it may be a pipe."""
    name, lines = display_name(path), read_lines(path)
    scenario = Scenario(reader.read_lines(lines, name, start_ns=start_ns, resource_types=resource_types))
    if not scenario:
        raise InputError(f"{name}: holds no requests")
    return scenario

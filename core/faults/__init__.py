"""Models of known bugs. To add one, add a module here that defines a subclass of `Fault`."""

import importlib
import pkgutil
from collections.abc import Collection, Iterable
from functools import cache

from hindcast.core.errors import InputError
from hindcast.core.faults.fault import Fault
from hindcast.core.model.events.observations import YARN_SOURCE
from hindcast.core.text.suggest import did_you_mean


@cache
def known_faults() -> dict[str, Fault]:
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    ours = [kind for kind in Fault.__subclasses__() if kind.__module__.startswith(__name__)]
    return {kind.id: kind() for kind in sorted(ours, key=lambda kind: kind.id)}


def suspects(sources: Collection[str]) -> tuple[str, ...]:
    """The faults that a log with these sources could have. One of our own has none, and could have any."""
    if not sources:
        return tuple(known_faults())
    project = "YARN-" if YARN_SOURCE in sources else "YUNIKORN-"
    return tuple(
        name for name, fault in known_faults().items() if name.startswith(project) and fault.tried_on_imports
    )


def find_faults(ids: str | Iterable[str]) -> tuple[Fault, ...]:
    known, wanted = (
        known_faults(),
        sorted({name.upper() for name in ([ids] if isinstance(ids, str) else ids)}),
    )
    for name in wanted:
        if name not in known:
            hint = did_you_mean(name, known, cutoff=0.45) or "; `hindcast faults` lists them"
            raise InputError(f"there is no fault {name!r}{hint}")
    return tuple(known[name] for name in wanted)

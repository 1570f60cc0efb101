"""Making a failing scenario short and plain: fewer requests, a smaller configuration, rounder times."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from hindcast.core.config import check_config
from hindcast.core.forensics.shrinking.minimise import Minimiser
from hindcast.core.model.config import QueueSpec
from hindcast.core.model.events import requests as r
from hindcast.core.model.events import subjects
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.replay.derivation.queue_files import pruned, queue_file
from hindcast.core.scheduler.placement import DEFAULT_QUEUE
from hindcast.core.workloads.scenario.writer import Timed

_BUDGET = 300_000  # requests scheduled
_MOST_PRUNED_CHARS = 20_000  # each try parses the whole text again


class Simplified(NamedTuple):
    requests: list[Timed]
    minimal: bool  # no single request can go; False if the search ran out of budget


def simplify(requests: list[Timed], still_fails: Callable[[list[Timed]], bool]) -> Simplified:
    """Names and sizes are never changed."""
    search = Minimiser(requests, lambda tried: _names_real_queues(tried) and still_fails(tried), _BUDGET)
    _try_plain_queues(search)
    search.remove((_of(1), _of(0), _of(2), id))
    if not _try_plain_queues(search):
        _prune_configurations(search)
    while any(map(search.attempt, _with_less_during(search.items))):
        pass
    search.remove((id,))
    any(map(search.attempt, _retimed(search.items)))
    search.remove((id,))
    return Simplified(search.items, search.finished)


def _prune_configurations(search: Minimiser[Timed]) -> None:
    for position, (_, request) in enumerate(search.items):
        if isinstance(request, r.Configure) and len(request.config) <= _MOST_PRUNED_CHARS:
            pruned(request.config, partial(_try_config, search, position, request))


def _try_config(search: Minimiser[Timed], position: int, request: r.Configure, text: str) -> bool:
    items = search.items
    return search.attempt(
        [*items[:position], (items[position][0], replace(request, config=text)), *items[position + 1 :]]
    )


def _of(subject: int) -> Callable[[Timed], Hashable]:
    """Groups requests by their application (0), node (1) or pod (2)."""
    return lambda timed: subjects(timed[1])[subject]


def _named_queues(requests: list[Timed]) -> set[str]:
    return {request.queue or DEFAULT_QUEUE for _, request in requests if isinstance(request, r.AddApp)}


def _names_real_queues(requests: list[Timed]) -> bool:
    """Without its configuration an application would fall back to the default queue, and mislead."""
    configured = any(isinstance(request, r.Configure) for _, request in requests)
    return configured or _named_queues(requests) <= {DEFAULT_QUEUE}


def _try_plain_queues(search: Minimiser[Timed]) -> bool:
    """Only the queues that applications name, with no limits."""
    paths = _named_queues(search.items)
    partitions = {request.partition for _, request in search.items if isinstance(request, r.AddApp)}
    if len(partitions) != 1 or not all(path.startswith("root.") for path in paths):
        return False
    plain = queue_file(dict.fromkeys(paths, QueueSpec()), *partitions)
    return not check_config(plain).errors and search.attempt(
        [
            (at_ns, replace(request, config=plain) if isinstance(request, r.Configure) else request)
            for at_ns, request in search.items
        ]
    )


def _with_less_during(requests: list[Timed]) -> Iterator[list[Timed]]:
    for position, (at_ns, request) in enumerate(requests):
        if isinstance(request, r.Schedule):
            for n in range(len(request.during)):
                fewer = replace(request, during=request.during[:n] + request.during[n + 1 :])
                yield [*requests[:position], (at_ns, fewer), *requests[position + 1 :]]


def _retimed(requests: list[Timed]) -> Iterator[list[Timed]]:
    """Rounder times, the plainest first."""
    times = sorted({at_ns for at_ns, _ in requests})
    for step_s in (1, 10, 100):
        new = {at_ns: n * step_s * SECOND_NS for n, at_ns in enumerate(times)}
        yield [(new[at_ns], request) for at_ns, request in requests]
    for unit_ns in (SECOND_NS, SECOND_NS // 1000):
        yield [((at_ns - times[0]) // unit_ns * unit_ns, request) for at_ns, request in requests]

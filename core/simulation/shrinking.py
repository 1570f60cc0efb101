"""Cutting a random scenario down to what its failure needs.

A recorded request is worth keeping as it was sent, but most of what a seed draws is beside the point.
So after the usual search, each race and each optional field is tried without.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from hindcast.core.forensics.shrinking.simplify import simplify
from hindcast.core.model.events import requests as r
from hindcast.core.simulation.trial import try_scenario
from hindcast.core.workloads.scenario.writer import Timed


def shrink_scenario(scenario: list[Timed], faults: Sequence[str], kind: str) -> list[Timed]:
    """A shorter, plainer scenario with the same kind of failure."""

    def fails(candidate: list[Timed]) -> bool:
        failure = try_scenario(candidate, faults).failure
        return failure is not None and failure.kind == kind

    while True:
        scenario = short = simplify(scenario, fails).requests
        for position in reversed(range(len(scenario))):
            scenario = _made_plain(scenario, position, fails)
        if scenario == short:
            return scenario


def _made_plain(scenario: list[Timed], position: int, fails: Callable[[list[Timed]], bool]) -> list[Timed]:
    while plainer := next(filter(fails, _one_step_plainer(scenario, position)), None):
        scenario = plainer
    return scenario


def _one_step_plainer(scenario: list[Timed], position: int) -> Iterator[list[Timed]]:
    at_ns, request = scenario[position]
    for plainer in _plainer(request):
        yield [*scenario[:position], *((at_ns, each) for each in plainer), *scenario[position + 1 :]]


def _plainer(request: r.AnyRequest) -> Iterator[Sequence[r.AnyRequest]]:
    if not isinstance(request, r.Wait):
        yield [r.Wait()]  # perhaps only its time matters
    if isinstance(request, r.Schedule) and request.during:
        yield request.during
    for fields in _with_one_part_less(msgspec.json.decode(msgspec.json.encode(request))):
        try:
            plainer = msgspec.convert(fields, r.AnyRequest)
        except msgspec.ValidationError:
            continue  # that field is required
        # Settings are written out with their defaults, so leaving one out may change nothing.
        if plainer != request:
            yield [plainer]


def _with_one_part_less(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield {other: kept for other, kept in value.items() if other != name}
            yield from (value | {name: less} for less in _with_one_part_less(part) if less)
    elif isinstance(value, list):
        for n, part in enumerate(value):
            yield from ([*value[:n], less, *value[n + 1 :]] for less in _with_one_part_less(part))

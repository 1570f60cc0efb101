"""Seeded random workloads, checked against every invariant."""

from collections.abc import Iterable
from functools import partial
from random import Random
from typing import Any

from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.faults import find_faults
from hindcast.core.invariants.violations import Violation
from hindcast.core.simulation.shrinking import shrink_scenario
from hindcast.core.simulation.trial import try_scenario
from hindcast.core.workloads.generated.choices import SeededChoices
from hindcast.core.workloads.generated.workload import generate
from hindcast.core.workloads.scenario.writer import Timed, request_objects
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.execution.workers import open_executor
from hindcast.store.files.outputs import require_writable, write_scenario
from hindcast.store.files.reading import FilePath

MOST_SEEDS = 10_000_000
_SEEDS_A_TASK = 10
_MOST_TASKS = 10_000


class SeedFinding(Struct, frozen=True):
    """One kind of failure. Everything after `seeds` describes the first seed's shrunk scenario."""

    kind: str
    seed: int
    seeds: list[int]  # all whose first failure is of this kind
    message: str
    violation: Violation | None  # None for a crash
    traceback: str | None
    scenario: list[dict[str, Any]]


class Simulated(Struct, frozen=True):
    seeds: int
    first_seed: int
    faults: list[str]
    requests: int
    events: int
    findings: list[SeedFinding]  # in the order of their first seeds


class _Outcome(Struct, frozen=True):
    seed: int
    requests: int
    events: int
    failure_kind: str | None


def simulate(
    seeds: int = 100,
    *,
    first_seed: int = 0,
    faults: Iterable[str] = (),
    out: FilePath | None = None,
    workers: int | None = None,
    dask: str | None = None,
    progress: Progress = silent,
) -> Simulated:
    """Run one workload for each seed. `out` receives the first finding's scenario, if there is one."""
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"--seeds must be from 1 to {MOST_SEEDS:,}, not {seeds}")
    if not 0 <= first_seed <= 2**63 - seeds:
        raise InputError(f"seeds run from 0 to {2**63 - 1}, so they cannot start at {first_seed}")
    fault_ids = [fault.id for fault in find_faults(faults)]
    if out is not None:
        require_writable(out, "scenario")
    every, size = range(first_seed, first_seed + seeds), max(_SEEDS_A_TASK, seeds // _MOST_TASKS)
    batches = [every[start : start + size] for start in range(0, seeds, size)]
    failed: dict[str, list[int]] = {}
    requests = events = 0
    with open_executor(workers, dask) as execute:
        for outcomes in execute(partial(_try_seeds, fault_ids), batches):
            for outcome in outcomes:
                requests, events = requests + outcome.requests, events + outcome.events
                if outcome.failure_kind is not None:
                    failed.setdefault(outcome.failure_kind, []).append(outcome.seed)
            progress("Simulating", outcomes[-1].seed + 1 - first_seed, seeds)
        shrunk = list(execute(partial(_shrink, fault_ids), list(failed.items())))
    if out is not None and shrunk:
        write_scenario(out, shrunk[0][1])
    return Simulated(seeds, first_seed, fault_ids, requests, events, [finding for finding, _ in shrunk])


def scenario_of(seed: int) -> list[Timed]:
    return generate(SeededChoices(Random(seed).random))


def _try_seeds(faults: list[str], seeds: range) -> list[_Outcome]:
    outcomes = []
    for seed in seeds:
        trial = try_scenario(scenario := scenario_of(seed), faults)
        outcomes.append(
            _Outcome(seed, len(scenario), trial.events, trial.failure.kind if trial.failure else None)
        )
    return outcomes


def _shrink(faults: list[str], failed: tuple[str, list[int]]) -> tuple[SeedFinding, list[Timed]]:
    kind, seeds = failed
    scenario = shrink_scenario(scenario_of(seeds[0]), faults, kind)
    failure = try_scenario(scenario, faults).failure
    lines = request_objects(scenario)
    if failure is None:
        message = "It did not fail again, so the scheduler is not deterministic."
        return SeedFinding(kind, seeds[0], seeds, message, None, None, lines), scenario
    return SeedFinding(
        kind, seeds[0], seeds, failure.message, failure.violation, failure.traceback, lines
    ), scenario

"""Room that the scheduler holds for a pod that has ended, or that runs elsewhere.

A pod that has ended stays ended, so the case grows for as long as the scheduler is heard to hold it.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from hindcast.core.importers.source_events import NODE_BOOK, RealPod, SourceEvent
from hindcast.core.importers.timeline.disputes import (
    POD_SETTLE_NS,
    WORTH_A_MENTION_NS,
    DumpedPods,
    dispute,
    room_held_for,
)
from hindcast.core.importers.timeline.state import ImportState
from hindcast.core.model.events.cluster import ENDED_PHASES
from hindcast.core.model.events.observations import PodDisputed
from hindcast.core.model.state import Charge, Pod


class _Suspect(NamedTuple):
    """An allocation or a foreign pod that, by outside evidence, does not run."""

    seen: SourceEvent
    held: Pod | Charge
    evidence: str
    since_ns: int
    certain: bool
    least_age_ns: int


class _Suspects(dict[str, _Suspect]):
    """By key."""


def _node_of(held: Pod | Charge) -> str | None:
    return held.node if isinstance(held, Pod) else held.spec.node


def suspect(
    importer: ImportState,
    seen: SourceEvent,
    key: str,
    evidence: str,
    since_ns: int,
    *,
    certain: bool = True,
    least_age_ns: int = WORTH_A_MENTION_NS,
) -> None:
    """The pod has not run since then. That matters if the scheduler goes on holding room for it."""
    suspects = importer.part(_Suspects)
    if (held := room_held_for(importer, key)) and (key not in suspects or suspects[key].held is not held):
        suspects[key] = _Suspect(seen, held, evidence, since_ns, certain, least_age_ns)
        importer.deadlines.add(since_ns + POD_SETTLE_NS, partial(_review, importer, key))


def acquit(importer: ImportState, key: str) -> None:
    importer.part(_Suspects).pop(key, None)


def _review(importer: ImportState, key: str, last_chance: bool = False) -> None:
    if (case := importer.part(_Suspects).get(key)) is None:
        return
    held, node = case.held, _node_of(case.held)
    if room_held_for(importer, key) is not held:
        return acquit(importer, key)
    age_ns = importer.heard_ns - max(case.since_ns, held.placed_ns if isinstance(held, Pod) else 0)
    if age_ns < POD_SETTLE_NS and not last_chance:
        return
    acquit(importer, key)
    if age_ns < case.least_age_ns:
        return
    certain, older = case.certain and age_ns >= POD_SETTLE_NS, case.since_ns < importer.trust.late_ns
    if isinstance(held, Pod):
        certain &= held.idx > importer.trust.doubtful_idx or key in importer.part(DumpedPods).in_dump
        problem = f"{held.app.id} holds {key} on {node or 'a node'}, but {case.evidence}"
        event = PodDisputed(key, problem, held.app.id, node, certain, held.placed_idx, older=older)
    else:
        certain &= importer.state.unbroken and NODE_BOOK in importer.state.covered
        problem = f"{node} counts another scheduler's pod {key}, but {case.evidence}"
        event = PodDisputed(key, problem, None, node, certain, older=older)
    dispute(importer, case.seen, event)


def contradiction(held: Pod | Charge, real: RealPod | None, where: str) -> str | None:
    if real is None:
        return f"{where} has no such pod"
    if real.phase in ENDED_PHASES:
        return f"{where} shows that {real.name} has {real.phase}"
    if real.node and _node_of(held) not in (real.node, None):
        return f"{where} shows {real.name} on {real.node}"
    return None


def review_by_later_evidence(importer: ImportState, seen: SourceEvent, pods: Mapping[str, RealPod]) -> None:
    """It overrules earlier evidence of its own kind."""
    for key, case in list(importer.part(_Suspects).items()):
        if type(case.seen) is type(seen) and not contradiction(case.held, pods.get(key), ""):
            acquit(importer, key)
        _review(importer, key)


def review_for_the_last_time(importer: ImportState) -> None:
    for key in list(importer.part(_Suspects)):
        _review(importer, key, last_chance=True)

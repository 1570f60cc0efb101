"""One key in two applications.

If a running pod's application label is changed, the shim sends the pod again, and YuniKorn charges it
to the new application without releasing it from the old one. The log's state holds a key once. So the
second application's pod goes by a stand-in key, `KEY@APP`, and every book follows both charges.
"""

from functools import partial

from hindcast.core.importers.source_events import SourceEvent
from hindcast.core.importers.timeline.disputes import dispute
from hindcast.core.importers.timeline.state import SETTLE_NS, ImportState
from hindcast.core.model.events.observations import PodDisputed
from hindcast.core.model.state import FINISHED, Pod


def is_held_by_another(importer: ImportState, pod: Pod, app_id: str) -> bool:
    """Otherwise the pod's end may have gone unseen, and its key is only being used again."""
    trusted = pod.idx > importer.trust.doubtful_idx and pod.app.state not in FINISHED
    return pod.app.id != app_id and trusted and pod.app.id not in importer.removals.apps


def add_second_holder(importer: ImportState, seen: SourceEvent, key: str, app_id: str) -> str:
    """Returns the stand-in key."""
    stand_in = importer.second_holders.add(key, app_id)
    check = partial(_report, importer, seen, key, stand_in)
    importer.deadlines.add(seen.at_ns + SETTLE_NS, check)
    return stand_in


def _report(importer: ImportState, seen: SourceEvent, key: str, stand_in: str) -> None:
    first, second = importer.partition.pods.get(key), importer.partition.pods.get(stand_in)
    if first and second:
        name = f"{key} ({first.spec.namespace}/{first.spec.pod})" if first.spec.namespace else key
        problem = f"{name} was given to {second.app.id} while {first.app.id} still had it, so it counts twice"
        certain = first.idx > importer.trust.doubtful_idx and importer.heard_ns >= seen.at_ns + SETTLE_NS
        cause_idx = second.placed_idx or second.idx
        older = seen.at_ns <= importer.trust.late_ns
        event = PodDisputed(
            key, problem, first.app.id, first.node, certain, cause_idx, "two-applications", older
        )
        dispute(importer, seen, event)
